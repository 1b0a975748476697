"""What earlier releases stored opens whole, and what they exported imports."""

import json
import shutil
from operator import itemgetter

import pytest

from mc_hooks.features.sync.hubs import Folder
from mc_hooks.features.sync.sealing import Sealed
from mc_hooks.store.db import VERSION
from tests.kit import Chat, daily_log, files_holding, home, item, make_repo, sql
from tests.postgres import needs_postgres
from tests.released import CLIENT_REMOTE, Release

FORGOTTEN = "The zanzibar deal ends in May."
MEMORIES, ENTITIES, SESSIONS = "list --all --history", "entities --all", "sessions --all"


def rows(export):
    """An export's records, without the log and the fields that the release lacks."""
    records = [json.loads(line) for line in export.splitlines()[1:-1]]
    # The release gave the second of three wordings a copy of the first one's evidence.
    second = next(r["id"] for r in records if "8081" in r.get("content", "") and "scope" in r)
    for record in (record for record in records if record["record"] == "memory"):
        record["edited"] = "edited" in record  # It can be a millisecond off the edit's evidence.
        if record["status"] == "forgotten":  # The release read the clock anew for each wording.
            record["closed"] = "closed" in record
        for name in ("commands", "paths", "guard", "wording_of"):
            record.pop(name, None)
        record.pop("confirmations") if record["id"] == second else None
        if record["status"] == "forgotten":  # Its wordings now share one time and confidence.
            record |= {"closed": bool(record["closed"]), "confidence": None}
    copied = {"memory": second, "extractor": "remember"}.items()
    kept = (r for r in records if r["record"] != "change" and not copied <= r.items())
    return {json.dumps(record, sort_keys=True) for record in kept}


def known_to(expected, found):
    """Return `found` without the fields that were added after `expected` was printed."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {name: known_to(expected[name], found[name]) for name in expected if name in found}
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return list(map(known_to, expected, found))
    return found


def assert_prints(mc, printed, *commands):
    for command in commands or printed:
        expected, found = printed[command], mc.json(*command.split())
        if command == MEMORIES:  # Those of one moment come in the order of their arrival.
            expected, found = (sorted(each, key=itemgetter("id")) for each in (expected, found))
        assert expected and known_to(expected, found) == expected, command


def assert_exports_all_of(mc, export):
    """Each record of a release's export is still exported, with every field that it had."""
    now = [json.loads(line) for line in mc("export").stdout.splitlines()]
    before = [json.loads(line) for line in export.splitlines()[1:-1]]
    assert before and [old for old in before if all(known_to(old, r) != old for r in now)] == []


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def release(shop):
    return Release("ea6e4f1", shop)


@pytest.fixture
def populated(shop):
    release = Release("24872eb", shop)
    release.restore()
    return release


@pytest.fixture
def export(populated):
    return populated.text("store.jsonl")


def test_a_populated_store_migrates_whole(mc, export):
    assert sql("PRAGMA user_version") == [(2,)]
    notes = {path: path.read_text() for path in (home() / "vault").rglob("*.md")}
    assert rows(mc("export").stdout) == rows(export)
    assert {path: path.read_text() for path in (home() / "vault").rglob("*.md")} == notes
    assert list((home() / "backups").glob("*.db"))


def test_an_old_export_adds_nothing_to_its_own_store(mc, export):
    assert mc.json("import", "-", stdin=export)["memories"] == 0
    assert rows(mc("export").stdout) == rows(export)


def test_what_an_old_store_forgot_is_not_learned_again(mc, model, populated, export):
    release = populated
    model.reply = {"decisions": [item(FORGOTTEN)]}
    mc("import", "-", stdin=export)
    mc("extract", release.folder / "first.jsonl", "--again", "--yes")
    assert model.requests and files_holding("zanzib") == []


def test_an_old_export_undoes_no_later_correction(mc, export):
    mc("unpin", mc.id_of("Indent with tabs."))
    mc("reopen", mc.id_of("Ship the audit."))
    mc("forget", mc.id_of("Staging runs on port 8082."))
    mc("import", "-", stdin=export)
    assert files_holding("port 808") == []
    assert not mc.json("show", mc.id_of("Indent with tabs."))["pinned"]
    assert "Ship the audit." in mc.contents()


def test_an_old_export_imports_whole_into_a_new_store(mc, export):
    shutil.rmtree(home())
    mc("import", "-", stdin=export)
    assert rows(mc("export").stdout) == rows(export)


def test_a_store_of_format_2_shows_what_its_release_showed(mc, shop):
    release = Release("24872eb", shop)
    release.restore()
    printed = release.printed()
    wordings = {memory["content"]: memory for memory in printed[MEMORIES]}
    del wordings["Staging runs on port 8081."]["confirmations"]  # `rows` says why these differ.
    del wordings["Staging runs on port 8082."]["edited"]
    assert_prints(mc, printed)


def test_a_store_of_format_12_opens_whole(mc, release):
    release.restore()
    assert sql("PRAGMA user_version") == [(12,)]
    notes = files_in(home() / "vault")
    mc("drain")
    assert_prints(mc, release.printed())
    assert_exports_all_of(mc, release.text("store.jsonl"))
    assert files_in(home() / "vault") == notes
    mc("vault", "rebuild")
    assert files_in(home() / "vault") == notes


def test_pins_guards_and_search_work_after_the_upgrade(mc, release):
    release.restore()
    mc("install")
    assert "Indent with tabs." in mc.recall("SessionStart")
    assert mc.json("show", mc.id_of("Indent with tabs."))["pinned"]
    assert "Never force a push." in mc("recall", "--command", "git push --force").stdout
    assert "Releases are cut on Fridays." in mc("search", "releases", "--only", "memories").stdout
    assert "KeyError" in mc("search", "weekday", "--only", "observations").stdout


def test_what_was_forgotten_stays_forgotten_after_the_upgrade(mc, release, model):
    release.restore()
    model.reply = {"decisions": [item(FORGOTTEN)]}
    mc("extract", release.folder / "first.jsonl", "--again", "--yes")
    assert model.requests and files_holding("zanzib") == []


def test_a_project_stays_switched_off_after_the_upgrade(mc, release, tmp_path):
    release.restore()
    client = make_repo(tmp_path / "client", CLIENT_REMOTE)
    assert "switched off" in mc("remember", "It is quokkazar.", cwd=client, code=1).stderr
    mc.hook(Chat(client).turn("We decided to use quokkazar.").event())
    assert files_holding("quokkazar") == []


def test_no_trigger_fires_again_after_the_upgrade(mc, release):
    def firings():
        items = mc.json("timeline", "service=checkout")["items"]
        return [each["id"] for each in items if each["type"] == "trigger"]

    release.restore()
    fired = release.printed()["timeline service=checkout --all"]["items"][-1]["id"]
    mc("drain")
    mc("remember", "The pool is large.", "--key", "service=checkout")
    assert firings() == [fired]
    mc("remember", "The cache has a leak.", "--key", "service=checkout")
    assert len(firings()) == 2


@pytest.mark.parametrize("commit", ["24872eb", "ea6e4f1"])
def test_no_line_of_the_daily_log_is_written_twice_after_the_upgrade(mc, chat, model, commit):
    Release(commit, chat.folder).restore()
    before = daily_log()
    mc("drain")
    assert len(before) == 2 and daily_log() == before
    mc.hook(chat.turn("KEEP Invoices go out on Tuesdays.").event())
    [added] = [entry for entry in daily_log() if entry not in before]
    assert "Tuesdays" in json.dumps(added) and len(daily_log()) == 3


def test_an_export_of_version_2_imports_whole(mc, release):
    mc("import", release.folder / "store.jsonl")
    assert_prints(mc, release.printed(), MEMORIES, ENTITIES, "capsule list --all")
    assert_exports_all_of(mc, release.text("store.jsonl"))


def test_imported_sessions_read_as_they_did_where_they_were_exported(mc, release):
    mc("import", release.folder / "store.jsonl")
    assert_prints(mc, release.printed(), SESSIONS)


def test_a_new_machine_gets_all_that_two_others_left_in_a_sync_folder(mc, release):
    mc("sync", "setup", release.folder / "folder", "--yes")
    assert mc.json("sync")["hubs"][0]["waiting"] == []
    printed = release.printed("laptop")
    for memory in printed[MEMORIES]:
        if memory["edited"] or memory["wording_of"]:
            del memory["cues"]  # They now stay with a memory when it is reworded.
    assert_prints(mc, printed, MEMORIES, ENTITIES, SESSIONS)
    assert mc.json("show", mc.id_of("Use postgres for reports."))["pinned"]
    for pet in ("Marzipan", "Biscuit"):  # One from each machine's conversation.
        assert mc.json("search", pet, "--only", "observations")
    assert files_holding("zanzib") == []


def test_an_upgraded_machine_goes_on_syncing_where_it_stopped(mc, release):
    release.restore("laptop")
    before = files_in(hub := release.folder / "folder")
    [report] = mc.json("sync")["hubs"]
    assert (report["sent"], report["received"], report["waiting"]) == (0, 0, [])
    assert_prints(mc, release.printed("laptop"))
    sealed = Sealed(Folder(str(hub)), mc("sync", "key").stdout)
    after = b"".join(sealed.read(name, 1 << 20) for name in sealed.listing())
    lines = [line for body in before.values() for line in body.splitlines()]
    assert [line for line in lines if line not in after and b'"format"' not in line] == []
    assert not any(b"Marzipan" in body or b"{" in body for body in files_in(hub).values())
    mc("remember", "Invoices go out on Tuesdays.")
    assert mc.json("sync")["hubs"][0]["sent"]
    assert len(list(hub.glob("mc-hooks/" + "?" * 12))) == 2


@needs_postgres
def test_a_new_member_gets_what_a_team_hub_of_schema_1_holds(mc, release, server):
    server.restore(admin := server.database(), release.text("team.sql"))
    mc("team", "join", mc.json("team", "add", "newcomer", "--admin", admin)["url"], "--yes")
    mc("sync")
    listed = [(memory["content"], memory["author"]) for memory in mc.json("list")]
    assert listed == [("Deploys need two approvals.", "veteran")]


def test_a_hook_that_meets_an_old_store_has_it_migrated(mc, shop):
    Release("24872eb", shop).restore()
    assert mc.recall("SubagentStart", agent_id="first") == ""
    mc.wait_for_workers()
    assert "Indent with tabs." in mc.recall("SubagentStart", agent_id="second")


def test_hooks_do_not_keep_starting_a_migration(mc, shop):
    Release("24872eb", shop).restore()
    (home() / "migration-started").touch()
    assert mc.recall("SubagentStart", agent_id="first") == ""
    mc.wait_for_workers()
    assert sql("PRAGMA user_version") == [(2,)]


def test_install_migrates_the_store(mc, shop):
    Release("24872eb", shop).restore()
    mc("install")
    assert sql("PRAGMA user_version") == [(VERSION,)]
