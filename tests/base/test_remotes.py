"""One repository is one project, however its remote or its folder is spelt."""

import os
from pathlib import Path

import pytest

from mc_hooks.base.project import Place
from tests.kit import Chat, git, make_repo
from tests.machines import Machine
from tests.postgres import needs_postgres
from tests.released import Release

SSH = """Include hosts/*.conf
Host gh github.work !other
    HostName=ssh.github.com
Host git.example.com
    HostName 10.0.0.5
Host tunnel
    HostName localhost
Match exec "touch ran"
    HostName wrong.example.com
"""
GIT = """[url "git@gh:acme/"] # short
    insteadOf = acme:
[url "https://proxy.example.com/github/"]
    insteadOf = https://github.com/
[includeIf "gitdir:~/"]
    path = more
"""
NAMES = {
    "github.com/acme/shop": [
        "https://github.com/Acme/shop.git", "ssh://git@ssh.github.com:443/acme/shop.git",
        "git@gh:acme/shop", "git@github.work:acme/shop", "acme:shop", "hub:acme/shop.git",
        "https://www.github.com/acme/shop/",
    ],
    "example.com/acme/shop": ["git@example.com-work:acme/shop.git"],
    "git.example.com/acme/shop": [
        "ssh://git@git.example.com:7999/acme/shop.git", "https://git.example.com/scm/acme/shop.git",
        "https://git.example.com/bitbucket/scm/acme/shop.git",
    ],
    "dev.azure.com/acme/web%20team/_git/shop": [
        "https://acme@dev.azure.com/acme/Web%20Team/_git/shop",
        "git@ssh.dev.azure.com:v3/acme/Web%20Team/shop",
        "https://acme.visualstudio.com/DefaultCollection/Web Team/_git/shop",
        "acme@vs-ssh.visualstudio.com:v3/acme/Web%20Team/shop",
    ],
    "dev.azure.com/acme/shop/_git/shop": ["https://dev.azure.com/acme/_git/shop"],
    "gitlab.com/scm/acme/shop": ["git@altssh.gitlab.com:scm/acme/shop.git"],
    "tunnel/acme/shop": ["git@tunnel:acme/shop"],
    "other/acme/shop": ["git@other:acme/shop"],
}  # fmt: skip


def write(name, text):
    (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def sync(*machines):
    for machine in machines * 2:
        machine("sync")


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_each_spelling_of_a_remote_has_one_name(shop, mark, newline):
    write(".ssh/config", mark + SSH.replace("\n", newline))
    write(".ssh/hosts/work.conf", "host example.com-*\n\thostname example.com\n")
    write(".gitconfig", mark + GIT.replace("\n", newline))
    write("more", '[URL "https://github.com/"]\n\tinsteadof = "hub:"\n')
    os.mkfifo(shop / ".git/pipe")
    for name, urls in NAMES.items():
        for url in urls:
            (shop / ".git/config").write_text(f'[include]\npath=pipe\n[remote "x"]\nurl={url}\n')
            assert Place(str(shop)).remote == name, url


def test_the_worktrees_of_a_bare_repository_are_named_after_their_folder(mc, shop, tmp_path):
    git(tmp_path, "clone", "--bare", shop, "kiln/.bare")
    git(tmp_path / "kiln/.bare", "remote", "remove", "origin")
    (tmp_path / "kiln/.git").write_text("gitdir: ./.bare\n")
    git(tmp_path / "kiln", "worktree", "add", "main")
    mc("remember", "The kiln opens at six.", cwd=tmp_path / "kiln/main")
    assert [memory["project"] for memory in mc.json("list", cwd=tmp_path / "kiln")] == ["kiln"]


def test_a_folder_from_elsewhere_is_one_project_and_never_this_one(mc, model):
    folders = {
        "kiln": [r"D:\work\kiln", "d:/Work/kiln/", r"\\?\D:\WORK\kiln"],
        "glaze": [r"\\nas\share\glaze", r"\\?\UNC\NAS\share\glaze", "//nas/share/glaze"],
        "api": [r"\\wsl.localhost\Ubuntu\api", r"\\wsl$\Ubuntu\api"],
        "clay": ["work/clay"],
    }
    for name, spellings in folders.items():
        for number, folder in enumerate(spellings):
            Chat(folder).turn(f"KEEP Shelf {number} of the {name} is full.")
    mc("backfill", "--yes")
    assert mc.contents() == []
    found = {project["name"]: project["memories"] for project in mc.json("projects")}
    assert found == {name: len(spellings) for name, spellings in folders.items()}


@pytest.mark.parametrize("is_one", [True, False])
def test_letter_case_and_accents_matter_only_between_two_folders(mc, tmp_path, is_one):
    (first := tmp_path / "Caf\u00e9").mkdir()
    mc("remember", "The kiln opens at six.", cwd=first)
    # The stored name becomes a second way to the folder, as every spelling is on macOS.
    second = first.rename(tmp_path / "cafe\u0301")
    first.symlink_to(second) if is_one else first.mkdir()
    assert bool(mc.contents(cwd=second)) is is_one


def test_a_released_project_keeps_its_memories_when_its_remote_is_respelt(mc, shop, tmp_path):
    Release("ea6e4f1", shop).restore()
    before = [m["content"] for m in mc.json("list") if m["scope"] == "project"]
    write(".ssh/config", "Host example.com\n  HostName github.com\n")
    clone = make_repo(tmp_path / "clone", "https://github.com/team/shop")
    mc("remember", "The kiln opens at six.", cwd=clone)
    for folder in (shop, clone):
        assert before and {*before, "The kiln opens at six."} <= {*mc.contents(cwd=folder)}


def test_a_switched_off_project_stays_off_when_its_remote_is_respelt(mc, tmp_path):
    first = make_repo(tmp_path / "client", "git@work:acme/client")
    mc("config", "disable", first)
    first.rename(tmp_path / "elsewhere/archived")
    write(".ssh/config", "Host work\n  HostName example.com\n")
    clone = make_repo(tmp_path / "again", "https://example.com/acme/client")
    assert "switched off" in mc("remember", "It pays late.", cwd=clone, code=1).stderr


@needs_postgres
def test_teammates_share_however_they_spell_the_remote(mc, server, tmp_path):
    mc("team", "init", admin := server.database())

    def member(name, url, *allowed):
        git((machine := Machine(tmp_path / name)).folder, "remote", "set-url", "origin", url)
        machine.url = mc.json("team", "add", name, "--admin", admin, *allowed)["url"]
        machine("team", "join", machine.url, "--yes")
        machine.remember(f"The {name} shelf is full.")
        return machine

    # These two join while the alias is still taken for a server's name.
    early = member("early", "git@work:team/shop.git")
    narrow = member("narrow", "git@work:team/shop.git", "--project", "work/team/shop")
    sync(early, narrow)
    write(".ssh/config", "Host work\n  HostName example.com\n")
    late = member("late", "https://example.com/team/shop")
    early("team", "join", early.url, "--yes")
    early.remember("The second shelf is full.")
    sync(early, narrow, late)

    def shelves(machine):
        return " ".join(text.split()[1] for text in machine.contents())

    assert shelves(early) == "early late narrow second"
    assert (shelves(late), shelves(narrow)) == ("early late second", "early narrow second")
    early("team", "leave")
    sync(early, narrow, late)
    assert (shelves(early), shelves(late), shelves(narrow)) == ("early second", "late", "narrow")
