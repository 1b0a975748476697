"""A team on a real PostgreSQL server."""

import json

import psycopg
import pytest
from click.testing import CliRunner

from mc_hooks.app.opening import open_store
from mc_hooks.cli import cli
from mc_hooks.features.review import questions
from mc_hooks.features.sync import postgres, team_hub
from mc_hooks.memory import apply
from mc_hooks.store import changes as log
from mc_hooks.store.recall import EVERYTHING
from tests.host import EXTRACTION, WAIT_FOR_WORKER, needs_claude, run_with_claude
from tests.kit import git, item, make_repo
from tests.machines import REMOTE, Machine, holding
from tests.postgres import needs_postgres, run_sql

QUEUE = "The job queue lives in PostgreSQL."
PIN = "The staging vault opens with zebra4471."
PORT = "Staging listens on port 8080."
NEW_PORT = "Staging listens on port 8081."
BODIES = "SELECT body FROM mc_hooks.memories WHERE body IS NOT NULL"
INSERT = "INSERT INTO mc_hooks.memories (project, author, id, clock, body) VALUES (%s,%s,%s,1,%s)"


@pytest.fixture
def admin(server, mc):
    url = server.database()
    mc("team", "init", url)
    return url


@pytest.fixture
def member(admin, mc, tmp_path):
    def add(name, *options, join=True):
        machine = Machine(tmp_path / name)
        machine.url = mc.json("team", "add", name, "--admin", admin)["url"]
        if join:
            machine("team", "join", machine.url, "--yes", *options)
        return machine

    return add


@pytest.fixture
def two_homes(member, tmp_path):
    """One member's laptop and desktop, which share a folder and have both joined."""
    laptop, desktop = member("ana"), Machine(tmp_path / "desktop")
    laptop("sync", "setup", tmp_path / "dropbox", "--yes")
    desktop.join(tmp_path / "dropbox", laptop)
    desktop("team", "join", laptop.url, "--yes")
    return laptop, desktop


def listed(machine):
    return {memory["content"]: memory["author"] for memory in machine.json("list")}


def sync(*machines):
    for machine in machines:
        machine("sync")


def remember_personal_things(machine, tmp_path):
    """Each has the word `private`."""
    machine.remember("I like private tabs.", "--type", "preference", "--scope", "project")
    machine.remember("I owe a private report.", "--type", "commitment")
    machine.remember("A private client pays late.", cwd=make_repo(tmp_path / "other"))
    git(machine.folder, "switch", "-c", "idea")
    machine.remember("A private experiment is under way.", "--scope", "branch")
    reworded = machine.remember("A private first wording.")
    machine("edit", reworded, "--content", QUEUE, "--guard", "private-guard")
    return machine.remember("My private editor is ed.", "--scope", "global")


def body(content, **fields):
    fixed = {"category": "facts", "importance": 5, "confidence": 0.5, "ts": 1}
    return json.dumps(fixed | {"content": content} | fields)


@needs_postgres
def test_only_the_projects_knowledge_is_shared_unasked(member, server, admin, tmp_path):
    ana, ben = member("ana", join=False), member("owner")
    remember_personal_things(ana, tmp_path)
    asked = ana("team", "join", ana.url, code=1).stderr
    assert QUEUE in asked
    assert "private" not in asked
    assert QUEUE not in server.dump(admin)
    ana("team", "join", ana.url, "--yes")
    assert "private" not in server.dump(admin)
    ben.remember(PORT)
    sync(ben, ana)
    assert listed(ben) == {QUEUE: "ana", PORT: None}
    assert listed(ana)[PORT] == "owner"
    assert ben.contents(cwd=tmp_path / "other") == []


@needs_postgres
def test_a_personal_memory_that_is_shared_stays_its_authors(member, tmp_path):
    ana, ben = member("ana"), member("owner")
    editor = remember_personal_things(ana, tmp_path)
    ana("share", editor)
    ben("sync")
    theirs = ben.json("show", ben.id_of("My private editor is ed."))
    assert (theirs["scope"], theirs["author"]) == ("project", "ana")
    assert "ana's" in ben("edit", theirs["id"], "--guard", "ed", code=1).stderr
    assert "ana's" in ben("share", theirs["id"], code=1).stderr


@needs_postgres
def test_a_teammates_memory_is_not_synced_or_exported_as_ones_own(member, tmp_path):
    ana, ben = member("ana"), member("owner")
    ana.remember(QUEUE)
    ben.remember(PORT)
    sync(ana, ben)
    assert listed(ben) == {QUEUE: "ana", PORT: None}
    ben("sync", "setup", tmp_path / "dropbox", "--yes")
    assert ben.on_hub(tmp_path / "dropbox", PORT)
    assert not ben.on_hub(tmp_path / "dropbox", QUEUE)
    assert QUEUE not in ben("export").stdout + ben("export", "--project", ".").stdout


def test_exporting_a_project_gives_what_a_team_would_get(tmp_path):
    ana, ben = Machine(tmp_path / "ana"), Machine(tmp_path / "ben")
    remember_personal_things(ana, tmp_path)
    exported = ana("export", "--project", ana.folder).stdout
    assert "private" not in exported
    assert str(tmp_path) not in exported
    ben("import", "-", stdin=exported)
    assert ben.contents() == ben.contents("--all") == [QUEUE]


@needs_postgres
@pytest.mark.parametrize("way", ["edit", "unshare", "forget", "replace", "leave"])
def test_what_an_author_takes_back_leaves_the_hub_and_every_machine(member, server, admin, way):
    ana, ben = member("ana"), member("ben")
    pin = ana.remember(PIN)
    sync(ana, ben)
    assert holding(ben.home, "zebra4471")
    commands = {
        "edit": ("edit", pin, "--content", PORT),
        "replace": ("remember", PORT, "--replaces", pin),
        "leave": ("team", "leave"),
    }
    ana(*commands.get(way, (way, pin)))
    sync(ana, ben)
    assert "zebra4471" not in server.dump(admin)
    assert not holding(ben.home, "zebra4471")
    assert ben.contents() == ([PORT] if way in ("edit", "replace") else [])


@needs_postgres
def test_the_same_thing_is_one_memory_until_each_author_takes_it_back(member):
    ana, ben, cy = member("ana"), member("ben"), member("cy", "--manual")
    anas, bens = ana.remember(PORT), ben.remember(PORT.lower())
    cy.remember(QUEUE)
    sync(ana, cy, ben, cy)
    [shown] = ben.json("list")
    assert (shown["id"], shown["author"], shown["authors"]) == (bens, None, ["ben", "ana"])
    assert [m["authors"] for m in cy.json("list") if m["author"]] == [["ana", "ben"]]
    recalled = cy.recall("UserPromptSubmit", prompt="Which port does staging listen on?")
    assert recalled.count("8080") == 1
    assert "(from ana, ben)" in recalled
    ana("forget", anas)
    sync(ana, ben, cy)
    assert [(m["id"], m["authors"]) for m in ben.json("list")] == [(bens, [])]
    assert listed(cy) == {PORT.lower(): "ben", QUEUE: None}
    cy("team", "leave")
    assert not holding(cy.home, "8080")


@needs_postgres
def test_others_can_hide_a_memory_or_state_a_rival(member, monkeypatch):
    ana, ben = member("ana"), member("ben")
    ana.remember(PORT)
    pin = ana.remember(PIN)
    sync(ana, ben)
    ben("forget", ben.id_of(PIN))
    ben("edit", ben.id_of(PORT), "--content", NEW_PORT)
    ana("edit", pin, "--importance", 10)
    ana.remember(PORT)  # Saying it later does not outrank Ben's own word.
    sync(ben, ana, ben)
    assert listed(ben) == {NEW_PORT: None}
    assert not holding(ben.home, "zebra4471")
    assert listed(ana) == {PORT: None, PIN: None}
    for machine, other in ((ana, "ben"), (ben, "ana")):
        [asked] = machine.json("review")
        assert {asked["content"], asked["rival"]["content"]} == {PORT, NEW_PORT}
        assert (asked["author"], asked["rival"]["author"]) == (None, other)

    monkeypatch.setenv("MC_HOOKS_HOME", str(ana.home))
    with open_store() as db:
        questions.decide(db, questions.items(db, EVERYTHING)[0], "yield")
    sync(ana, ben)
    assert ana.json("review") == ben.json("review") == []
    assert ana.contents() == [NEW_PORT, PIN]
    assert [memory["authors"] for memory in ben.json("list")] == [[]]


@needs_postgres
def test_the_database_itself_keeps_members_in_their_place(member):
    ana, ben, outsider = member("ana"), member("ben"), member("cy", join=False)
    ana.remember(PORT)
    ana("sync")
    count = "SELECT count(*) FROM mc_hooks.memories"
    assert run_sql(ben.url, count) == [(1,)]
    assert run_sql(outsider.url, count) == [(0,)]
    assert run_sql(ben.url, "UPDATE mc_hooks.memories SET body = NULL") == 0
    run_sql(ben.url, INSERT, REMOTE, "ben", "m1", body(QUEUE))
    for statement, *parameters in [
        (INSERT, REMOTE, "ana", "m2", body(PIN)),
        (INSERT, "example.com/other", "ben", "m2", body(PIN)),
        ("UPDATE mc_hooks.memories SET author = 'ana'",),
        ("DELETE FROM mc_hooks.memories",),
        ("UPDATE mc_hooks.heads SET version = 0",),
        ("UPDATE mc_hooks.members SET name = 'ana2'",),
        ("INSERT INTO mc_hooks.agreements VALUES ('cy', %s, 'automatic', 1)", REMOTE),
    ]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            run_sql(ben.url, statement, *parameters)


@needs_postgres
def test_a_member_of_another_project_may_not_join(member, admin, mc):
    outsider = member("cy", join=False)
    narrow = mc.json("team", "add", "cy", "--admin", admin, "--project", "git@example.com:a/b.git")
    assert "may not join" in outsider("team", "join", narrow["url"], "--yes", code=1).stderr


@needs_postgres
def test_a_removed_member_loses_access_at_once_and_leaves_what_they_shared(member, admin, mc):
    ana, ben = member("ana"), member("ben")
    ana.remember(PORT)
    ana("sync")
    count = "SELECT count(*) FROM mc_hooks.memories"
    run_sql(ben.url, INSERT, REMOTE, "ben", "m1", body(QUEUE))
    mc("team", "init", admin)
    with psycopg.connect(ben.url, autocommit=True) as still_open:
        mc("team", "remove", "ben", "--admin", admin)
        with pytest.raises(psycopg.Error):
            assert still_open.execute(count).fetchone() == (0,)
            still_open.execute(INSERT, (REMOTE, "ben", "m3", body(PIN)))
    ben("sync", code=1)
    assert ben.contents() == []
    assert any("ben_" in cause for cause in ben.faults())
    ana("sync")
    assert listed(ana) == {PORT: None, QUEUE: "ben"}


@needs_postgres
def test_a_teammates_rows_are_checked_and_masked(member):
    ana, ben = member("ana"), member("ben")
    own, key = ana.remember(PORT), "ghp_" + "a1B2" * 9
    rows = {
        own: body(NEW_PORT, scope="global", guard="git", ts=10**18, rivals=[["ana", own]]),
        "m1": "[[[",
        "m2": body("x" * 9000),
        "m3": body(f"Deploy with {key}."),
        "m4": body(QUEUE, category="orders"),
    }
    for id_, text in rows.items():
        run_sql(ben.url, INSERT, REMOTE, "ben", id_, text)
    assert "ben" in ana.sync()["waiting"][0]
    assert not holding(ana.home, key)
    assert sorted(listed(ana).values(), key=str) == [None, "ben"]
    assert listed(ana)[PORT] is None
    rival = ana.json("show", ana.id_of(NEW_PORT))
    assert (rival["scope"], rival["guard"], rival["superseded_by"]) == ("project", "", own)
    run_sql(ben.url, "UPDATE mc_hooks.memories SET body = NULL")
    assert ana.sync()["waiting"] == []
    assert listed(ana) == {PORT: None}


@needs_postgres
def test_late_commits_a_restart_and_a_restore_lose_nothing(member, server, admin):
    ana, ben, cy = member("ana"), member("ben"), member("cy")
    pin = ana.remember(PIN)
    with psycopg.connect(cy.url) as slow:
        slow.execute(INSERT, (REMOTE, "cy", "m1", body(QUEUE)))
        sync(ana, ben)
        assert ben.contents() == [PIN]
    backup = server.dump(admin)
    ana("forget", pin)
    ana.remember(PORT)
    sync(ana, ben)
    assert ben.contents() == [PORT, QUEUE]

    server.stop()
    try:
        ben.remember("Releases are cut on Mondays.")
        assert "Nothing is lost" in ben("sync", code=1).stderr
    finally:
        server.start()
    server.restore(admin, backup)
    sync(ben, ana, ben, cy)
    assert "zebra4471" not in server.dump(admin)
    assert ana.contents() == ben.contents() == ["Releases are cut on Mondays.", PORT, QUEUE]
    assert cy.contents() == ["Releases are cut on Mondays.", PORT]


@needs_postgres
def test_a_members_stale_machine_does_not_share_again_what_was_forgotten(member, tmp_path):
    ana, ben, desktop = member("ana"), member("ben"), Machine(tmp_path / "desktop")
    pin = ana.remember(PIN)
    desktop("import", "-", stdin=ana("export").stdout)
    ana("sync")
    ana("forget", pin)
    ana("sync")
    desktop("team", "join", ana.url, "--yes")
    ben("sync")
    assert ben.contents() == []


@needs_postgres
def test_the_latest_join_decides_on_every_machine_even_after_a_restore(two_homes, server, admin):
    laptop, desktop = two_homes
    desktop.remember(PORT)
    sync(desktop)
    backup = server.dump(admin)
    [(before,)] = run_sql(admin, "SELECT agreed FROM mc_hooks.agreements")
    laptop("team", "leave")
    laptop("team", "join", laptop.url, "--manual", "--yes")
    laptop.remember(PIN)
    sync(laptop, desktop)
    with postgres.connect(laptop.url) as hub:  # An exchange that began before the join.
        team_hub.Project(hub, REMOTE).write([team_hub.Row("m1", 1, body(PIN))], before)
    assert run_sql(admin, BODIES) == []
    assert desktop.json("team", "status")["manual"]
    server.restore(admin, backup)
    sync(desktop)
    assert run_sql(admin, BODIES) == []
    desktop("team", "join", laptop.url, "--yes")
    sync(laptop)
    assert len(run_sql(admin, BODIES)) == 2


@needs_postgres
def test_leaving_holds_on_every_machine(two_homes, member, admin):
    (laptop, desktop), ben = two_homes, member("ben")
    ben.remember(QUEUE)
    desktop.remember(PORT)
    sync(ben, desktop)
    laptop("team", "leave")
    laptop.remember(PIN)
    sync(laptop)
    assert "left this team on another machine" in desktop("sync").stdout
    assert "left this team on another machine" in desktop("team", "status").stdout
    assert len(run_sql(admin, BODIES)) == 1
    assert run_sql(laptop.url, BODIES) == []
    assert desktop.contents() == [PORT, PIN]
    assert not holding(desktop.home, QUEUE) + holding(desktop.home, laptop.url)


@needs_postgres
def test_without_the_hub_changes_wait_and_leaving_is_refused(member, server, admin):
    ana = member("ana")
    pin = ana.remember(PIN)
    ana.remember(PORT)
    assert ana.sync()["unsent"] == 0
    server.stop()
    try:
        ana("unshare", pin)
        ana.remember("I like tabs.", "--type", "preference", "--scope", "project")
        assert "1 change waiting" in ana("team", "status").stdout
        checks = ana.json("doctor", code=None)["checks"]
        [check] = [each for each in checks if "postgresql://" in each["detail"]]
        assert "wait for the hub" in check["fix"]
        assert "--force" in ana("team", "leave", code=1).stderr
    finally:
        server.start()
    ana("team", "leave")
    assert run_sql(admin, BODIES) == []


@needs_postgres
def test_a_member_whose_password_was_renewed_is_told_and_joins_again(member, admin, mc):
    ana = member("ana")
    sync(ana)
    renewed = mc.json("team", "add", "ana", "--admin", admin)["url"]
    assert "password was renewed" in ana("sync", code=1).stderr
    ana("team", "join", renewed, "--yes")


@needs_postgres
def test_a_member_who_was_removed_is_told_what_that_means(member, admin, mc):
    ana = member("ana")
    pin = ana.remember(PIN)
    sync(ana)
    statement = mc("team", "remove", "ana", "--admin", admin).stdout.splitlines()[-1]
    assert "hub still has the text" in ana("forget", pin).stderr
    assert "were removed" in ana("team", "status").stdout
    assert any("were removed" in fix for fix in ana.faults().values())
    assert "been removed" in ana("team", "leave", code=1).stderr
    assert not ana.json("team", "leave", "--force")["withdrawn"]
    assert ana.json("team", "status") == {"joined": False}
    assert run_sql(admin, statement) == 1
    assert run_sql(admin, BODIES) == []


@needs_postgres
def test_a_memory_is_shared_again_when_its_rival_is_retracted(member, monkeypatch):
    ana, ben = member("ana"), member("ben")
    old = ana.remember(PORT)
    sync(ana)
    new = ana.remember(NEW_PORT, "--replaces", old)
    sync(ana)
    monkeypatch.setenv("MC_HOOKS_HOME", str(ana.home))
    with open_store() as db:
        [said] = log.about(db, [new], "stated")
        which = {"window": said.data.get("window"), "before": said.clock + 1}
        apply.record(db, "retracted", new, which)
    sync(ana, ben)
    assert ben.contents() == [PORT]


def test_no_usage_error_shows_a_password():
    url = "postgresql://admin:SECRET@host/db"
    for words in [
        (url,),
        (f"--{url}",),
        ("sync", url),
        ("team", "postgresql://admin:a@b SECRET'/@host/db"),
        ("team", "postgresql://host/db?password=SECRET"),
        ("team", "admin:SECRET@host/db"),
        ("team", "add", "ana", url, "--admin", url),
        ("review", "--decide", url),
    ]:
        result = CliRunner().invoke(cli, words)
        assert result.exit_code == 2
        assert "***" in result.output
        assert "SECRET" not in result.output


def test_the_help_of_review_explains_each_decision(mc):
    shown = mc("review", "--help").stdout
    assert all(meaning in shown for meaning in questions.DECISIONS.values())


@needs_postgres
@needs_claude
def test_what_one_person_says_reaches_a_teammates_request_with_no_command(mc, server, tmp_path):
    admin = server.database(by_socket=True)  # Claude Code runs in a network of its own.
    mc("team", "init", admin)
    ana, ben = Machine(tmp_path / "ana"), Machine(tmp_path / "ben")
    for name, machine in {"ana": ana, "ben": ben}.items():
        machine("team", "join", mc.json("team", "add", name, "--admin", admin)["url"], "--yes")
    liking = "I like my private answers short"
    extraction = {"decisions": [item(QUEUE)], "preferences": [item(liking)]}
    rules = [
        {
            "when": {"last_user": EXTRACTION, "last_user_regex": liking},
            "reply": {"text": extraction},
        },
        {"when": {"last_user": EXTRACTION}, "reply": {"text": {"facts": []}}},
    ]

    def session(machine, script):
        settings = f"export MC_HOOKS_LLM_BACKEND=anthropic MC_HOOKS_HOME={machine.home}\n"
        _, requests = run_with_claude(settings + script, rules, machine.folder)
        machine.wait_for_workers()
        return requests

    session(ana, f'mc-hooks install; claude -p "{QUEUE} {liking}." {WAIT_FOR_WORKER}')
    session(ben, 'claude -p "Good morning."')
    requests = session(ben, 'claude -p --continue "Add a retry to the job queue."')
    asked = [json.dumps(r) for r in requests if "Add a retry" in json.dumps(r["messages"])]
    assert f"(from ana) {QUEUE}" in asked[0]
    assert liking in ana.contents()
    dump = server.dump(admin)
    assert QUEUE in dump
    assert not any(personal in dump + asked[0] for personal in (liking, str(ana.folder)))
    assert "Good morning" not in dump


@needs_postgres
def test_masking_again_reaches_both_kinds_of_hub(member, server, admin, tmp_path):
    ana, ben = member("ana"), member("ben")
    ana.remember(PIN)
    ana("sync", "setup", tmp_path / "dropbox", "--yes")
    ben("sync")
    ana("config", "set", "secret-patterns", r"zebra\d+")
    ana("mask", "--yes")
    sync(ana, ben)
    assert "zebra4471" not in server.dump(admin)
    assert not ana.on_hub(tmp_path / "dropbox", "zebra4471") + holding(ben.home, "zebra4471")
    assert len(ben.contents()) == 1
