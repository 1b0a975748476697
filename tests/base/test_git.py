"""Git is asked about repositories that are not ours, and may print any name."""

import os
import shutil

import pytest

from mc_hooks.base.project import Place
from tests.kit import git, make_repo


def work_on(mc, shop, branch):
    git(shop, "switch", "-c", branch)
    (shop / "cart.py").write_text("total = 1\n")
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Add a cart")
    mc("remember", "The cart flag is on.", "--scope", "branch")
    git(shop, "switch", "main")


@pytest.mark.parametrize("branch", ["fix\u3000login", "fix\u2028login\u00a0"])
def test_a_branch_with_unicode_spaces_in_its_name_is_followed(mc, shop, branch):
    work_on(mc, shop, branch)
    assert [memory["branch"] for memory in mc.json("list", "--all")] == [branch]
    git(shop, "merge", "--squash", branch)
    git(shop, "commit", "-m", "Take the cart")
    git(shop, "branch", "-D", branch)
    mc("drain")
    assert [memory["scope"] for memory in mc.json("list")] == ["project"]


def test_the_programs_that_a_repository_names_are_not_run(mc, shop, tmp_path):
    work_on(mc, shop, "cart")
    git(shop, "merge", "--squash", "cart")
    git(shop, "commit", "-m", "Take the cart")
    (shop / ".git" / "info" / "attributes").write_text("* diff=shown filter=shown\n")
    (shop / "cart.py").write_text("total = 2\n")
    programs = "diff.shown.textconv diff.shown.command diff.external filter.shown.clean"
    for setting in f"{programs} filter.shown.smudge core.fsmonitor core.pager".split():
        git(shop, "config", setting, f"touch {tmp_path / 'ran'}; cat")
    mc("drain")
    assert [memory["scope"] for memory in mc.json("list")] == ["project"]
    assert not (tmp_path / "ran").exists()


def test_the_variables_of_a_git_hook_point_at_no_other_repository(shop, tmp_path, monkeypatch):
    first = Place(str(shop)).first_commit()
    git(tmp_path, "init", "empty")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "empty" / ".git"))
    assert Place(str(shop)).first_commit() == first != ""


def test_a_mirror_does_not_change_the_remote(tmp_path):
    repo = make_repo(tmp_path / "client", "git@example.com:acme/shop.git")
    git(repo, "remote", "set-url", "--add", "origin", "git@example.org:mirror/shop.git")
    assert Place(str(repo)).remote == "example.com/acme/shop"


def test_another_users_repository_is_read_only_once_git_trusts_it(mc, shop, tmp_path):
    work_on(mc, shop, "cart")
    git(shop, "merge", "--squash", "cart")
    git(shop, "commit", "-m", "Take the cart")
    # Only root can give a folder away, so git's own switch for tests stands in for that.
    (wrapper := tmp_path / "wrapped/git").parent.mkdir()
    real = shutil.which("git")
    wrapper.write_text(f'#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec "{real}" "$@"\n')
    wrapper.chmod(0o755)
    (settings := tmp_path / "gitconfig").touch()
    env = {"PATH": f"{wrapper.parent}:{os.environ['PATH']}", "GIT_CONFIG_GLOBAL": str(settings)}
    assert [memory["scope"] for memory in mc.json("list", "--all", env=env)] == ["branch"]
    settings.write_text(f"[safe]\n\tdirectory = {shop}\n")
    assert [memory["scope"] for memory in mc.json("list", "--all", env=env)] == ["project"]
