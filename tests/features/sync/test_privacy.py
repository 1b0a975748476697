"""What reaches a team unasked, and over what connection."""

import pytest

from mc_hooks.app import App
from mc_hooks.app.opening import open_store
from mc_hooks.memory.apply import record
from tests.kit import Chat, git, item, make_repo
from tests.machines import Machine
from tests.postgres import needs_postgres, run_sql

pytestmark = needs_postgres

QUEUE = "The job queue lives in PostgreSQL."
DEAL = "The walrus contract is worth 90k."


@pytest.fixture
def admin(server, mc):
    mc("team", "init", url := server.database())
    return url


def joined(folder, admin, mc):
    machine, added = Machine(folder), mc.json("team", "add", folder.name, "--admin", admin)
    machine.url = added["url"]
    machine("team", "join", machine.url, "--yes")
    return machine


@pytest.fixture
def ana(admin, mc, tmp_path):
    return joined(tmp_path / "ana", admin, mc)


@pytest.fixture
def ben(admin, mc, tmp_path):
    return joined(tmp_path / "ben", admin, mc)


@pytest.fixture
def published(ana, admin):
    def after_a_sync():
        ana("sync")
        sql = "SELECT body::json->>'content' FROM mc_hooks.memories WHERE body IS NOT NULL"
        return sorted(content for (content,) in run_sql(admin, sql))

    return after_a_sync


def test_only_the_users_words_and_fixes_that_worked_go(ana, published, model):
    page, guess = "Deploys must first run the fix script.", "The cache is probably stale."
    fixed, tried = "Tests need the locale package.", "The linter needs more memory."

    def extract(chat, said, reply):
        chat.tool("Bash", {"command": "make test"}, "Exit code 1\nerror: no locale package", True)
        chat.tool("Bash", {"command": "make test"}, "ok")
        chat.tool("Bash", {"command": "make lint"}, "Exit code 1\nerror: linter lacks memory", True)
        model.reply = reply
        ana("extract", chat.assistant(said).path, "--yes")

    reply = {"decisions": [item(QUEUE), item(guess)], "bugs_fixed": [item(fixed), item(tried)]}
    extract(Chat(ana.folder).user(QUEUE), f"{guess} {fixed} {tried}", reply)
    reading = Chat(ana.folder).user("Read up.").tool("WebFetch", {"url": "https://a.example"}, page)
    extract(reading, page, {"bugs_fixed": [item(page)]})
    assert len(ana.contents()) == 5
    assert published() == [fixed, QUEUE]
    ana("share", ana.id_of(guess))
    assert guess in published()


def test_an_import_goes_only_if_the_member_had_sent_it_already(ana, published, tmp_path):
    kim, desktop = Machine(tmp_path / "kim"), Machine(tmp_path / "desktop")
    desktop("team", "join", ana.url, "-y")
    desktop.remember(QUEUE)
    desktop("sync")
    kim.remember(DEAL)
    for other in (kim, desktop):
        ana("import", "-", stdin=other("export").stdout)
    assert (len(ana.contents()), published()) == (2, [QUEUE])
    ana("share", ana.id_of(DEAL))
    assert published() == [QUEUE, DEAL]


def test_narrowing_a_global_memory_does_not_publish_it(ana, published):
    ana("edit", ana.remember(DEAL, "--scope", "global"), "--scope", "project")
    assert published() == []


def test_whatever_takes_an_unshared_memorys_place_is_private(ana, published, model, monkeypatch):
    chat = Chat(ana.folder).turn(f"{DEAL} {QUEUE}")
    model.reply = {"decisions": [item(DEAL), item(QUEUE)]}
    ana("extract", chat.path, "--yes")
    ana("unshare", ana.id_of(DEAL))
    model.reply = {"decisions": [item("Walrus pays 90k.", "worth 90k"), item(QUEUE)]}
    ana("extract", "--again", "--session", chat.session, "--yes")
    assert published() == [QUEUE]
    newer = ana.remember("Walrus pays 95k.", "--replaces", ana.id_of("Walrus pays 90k."))
    assert published() == [QUEUE]
    whole = ana.remember("Walrus pays 95k a year.")
    monkeypatch.setenv("MC_HOOKS_HOME", str(ana.home))
    with open_store() as db:
        record(db, "retired", newer, {"into": whole})
    assert published() == [QUEUE]
    ana("share", whole)
    ana.remember("Walrus pays 99k a year.", "--replaces", whole)
    assert published() == [QUEUE, "Walrus pays 99k a year."]


def test_a_merged_project_gives_the_team_nothing(ana, published, tmp_path):
    notes = make_repo(tmp_path / "notes")
    ana.remember(DEAL, cwd=notes)
    ana("projects", "merge", notes, ana.folder)
    ana.remember("I am interviewing elsewhere.", cwd=notes)
    ana.remember(QUEUE)
    assert published() == [QUEUE]


def test_a_clone_with_a_new_remote_gives_the_old_team_nothing(ana, published, model):
    model.reply = {"decisions": [item(QUEUE)]}
    ana("extract", Chat(ana.folder).turn(QUEUE).path, "--yes")
    git(ana.folder, "remote", "set-url", "origin", "https://example.org/rival/app.git")
    model.reply = {"decisions": [item(DEAL)]}
    ana("extract", Chat(ana.folder).turn(DEAL).path, "--yes")
    ana.remember("The rival launches in May.")
    assert len(ana.contents()) == 3
    assert published() == [QUEUE]


def test_a_global_memory_is_shared_and_taken_back_without_a_folder(ana, published, monkeypatch):
    id_ = ana.remember(QUEUE, "--scope", "global")
    monkeypatch.setenv("MC_HOOKS_HOME", str(ana.home))
    for shared in (True, False):
        with App() as app:
            app.share(id_, shared=shared)
        assert bool(published()) is bool(ana.json("show", id_)["shared_with"]) is shared


def test_yielding_to_a_teammate_copies_nothing(ana, ben, published):
    theirs = ben.remember("Staging listens on port 8080.")
    ben("sync")
    ana("sync")
    old = ana.id_of("Staging listens on port 8080.")
    ana.remember("Staging listens on port 9090.", "--replaces", old)
    [question] = ana.json("review")
    ana("review", question["id"], "--decide", "yield")
    assert published() == ["Staging listens on port 8080."]
    ben("edit", theirs, "--content", "Staging listens on port 8081.")
    ben("sync")
    assert published() == ana.contents() == ["Staging listens on port 8081."]


def test_keeping_a_teammates_stale_memory_copies_nothing(ana, ben, published):
    (ana.folder / "settings.py").write_text("PORT = 1")
    git(ana.folder, "add", ".")
    git(ana.folder, "commit", "-m", "Add settings")
    theirs = ben.remember("The port is set in `settings.py`.")
    ben("sync")
    ana("sync")
    ana("review")
    git(ana.folder, "rm", "settings.py")
    git(ana.folder, "commit", "-m", "Drop settings")
    [question] = ana.json("review")
    ana("review", question["id"], "--decide", "keep")
    assert ana.json("review") == []
    ben("unshare", theirs)
    assert published() == ana.contents() == []


def test_an_agent_that_confirms_a_memory_does_not_make_it_the_users(ana, published, model):
    model.reply = {"decisions": [item(DEAL, "never said")]}
    ana("extract", Chat(ana.folder).turn("Hello there.").path, "--yes")
    ana("review", ana.id_of(DEAL), "--decide", "keep", env={"CLAUDE_CODE_SESSION_ID": "one"})
    assert published() == []


def test_choosing_between_two_teammates_copies_nothing(ana, ben, published, admin, mc, tmp_path):
    cy = joined(tmp_path / "cy", admin, mc)
    ben.remember(old := "Staging listens on port 8080.")
    ben("sync"), cy("sync")
    cy.remember(new := "Staging listens on port 9090.", "--replaces", cy.id_of(old))
    cy("sync"), ana("sync")
    question, *_ = ana.json("review")
    ana("review", question["key"], "--decide", "replace")
    assert published() == [old, new]
    assert (ana.contents(), ana.json("review")) == ([question["content"]], [])
