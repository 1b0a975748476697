"""One person's machines, through a folder or PostgreSQL."""

import json
import random
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from mc_hooks.app.opening import open_store
from mc_hooks.base import errorlog
from mc_hooks.base.records import fingerprint
from mc_hooks.features.sync import checking, parcels, postgres, rounds
from mc_hooks.features.sync.hubs import Folder
from mc_hooks.features.sync.sealing import Sealed
from mc_hooks.memory import apply
from mc_hooks.store import changes as log
from tests.kit import Chat, item, make_repo
from tests.machines import Machine, holding
from tests.postgres import needs_postgres

QUEUE = "The job queue lives in PostgreSQL."
PIN = "The door code of the office is zebra4471."
PORT = "Staging listens on port 8080."


@pytest.fixture
def hub(tmp_path):
    return tmp_path / "dropbox"


@pytest.fixture
def laptop(tmp_path, hub):
    machine = Machine(tmp_path / "laptop")
    machine("sync", "setup", hub, "--yes")
    return machine


@pytest.fixture
def desktop(tmp_path, hub, laptop):
    machine = Machine(tmp_path / "desktop")
    machine.join(hub, laptop)
    return machine


def files_in(hub):
    return {path: path.read_bytes() for path in hub.glob("*/*/c*") if path.is_file()}


def device_of(machine):
    with closing(sqlite3.connect(machine.home / "memory.db")) as db:
        return db.execute("SELECT value FROM state WHERE name = 'device'").fetchone()


def test_setup_says_what_travels_and_asks(mc, hub):
    refused = mc("sync", "setup", hub, code=1)
    assert "quotes" in refused.stderr
    assert "Whole conversations stay" in refused.stderr
    assert not hub.exists()
    assert mc.json("sync", "status") == {"ok": True, "hubs": []}


def test_sessions_exchange_by_themselves_and_conversations_stay(laptop, desktop, hub, model):
    model.reply = {
        "decisions": [item(QUEUE)],
        "summary": {"title": "Pick a queue", "goal": "Choose."},
    }
    chat = Chat(laptop.folder).turn(f"KEEP {QUEUE} My cat is called Marzipan.")
    laptop.hook(chat.event())
    desktop.recall("SessionStart")
    desktop.wait_for_workers()
    assert QUEUE in desktop.recall("UserPromptSubmit", prompt="Where does the job queue live?")
    shown = desktop.json("show", desktop.id_of(QUEUE))
    assert (shown["project"], shown["evidence"][0]["quote"]) == ("shop", QUEUE)
    assert not laptop.on_hub(hub, "Marzipan")
    assert "Pick a queue" in desktop("sessions").stdout

    laptop("config", "set", "sync-conversations", "true")
    laptop("sync")
    desktop("sync")
    [said] = desktop.json("search", "Marzipan", "--only", "observations")
    assert desktop.json("status")["pending"] == 0
    desktop("forget", said["id"])
    desktop("sync")
    laptop("sync")
    assert not laptop.on_hub(hub, "Marzipan") + holding(laptop.home, "Marzipan")


def test_corrections_merge_and_forgotten_text_leaves_the_hub(laptop, desktop, hub):
    port, pin = laptop.remember(PORT), laptop.remember(PIN)
    laptop("sync")
    desktop("sync")
    [parcel] = laptop.on_hub(hub, "zebra4471")
    [path] = hub.glob(f"*/{parcel}*")
    shutil.copy(path, copy := path.with_name(f"{path.stem} (conflicted copy){path.suffix}"))
    laptop("edit", port, "--importance", 3)
    desktop("edit", port, "--content", "Staging listens on port 8081.")
    desktop("forget", pin)
    laptop("sync")
    desktop("sync")
    for machine in (laptop, desktop):
        [memory] = machine.json("list")
        assert (memory["content"], memory["importance"]) == ("Staging listens on port 8081.", 3)
        assert not holding(machine.home, "zebra4471")
    assert not laptop.on_hub(hub, "zebra4471")
    assert not copy.exists()
    settled = files_in(hub)
    assert [(r["sent"], r["received"]) for r in (laptop.sync(), desktop.sync())] == [(0, 0)] * 2
    assert files_in(hub) == settled


def test_files_that_are_late_cut_or_lost_do_no_harm(laptop, desktop, hub, tmp_path):
    port = laptop.remember(PORT)
    laptop("sync")
    [(first, whole)] = files_in(hub).items()
    laptop("edit", port, "--content", QUEUE)
    laptop("sync")
    first.write_bytes(whole[:-20])
    assert "not arrived whole" in desktop.sync()["waiting"][0]
    assert any("not arrived whole" in cause for cause in desktop.faults())
    laptop("sync")  # It notices the damage.
    assert desktop.sync()["waiting"] == []
    assert desktop.contents() == [QUEUE]

    shutil.rmtree(hub)
    desktop.remember(PIN)
    assert "not there" in desktop("sync", code=1).stderr
    [status] = desktop.json("sync", "status")["hubs"]
    assert status["unsent"] and "not there" in status["error"]
    hub.mkdir()
    desktop("sync")  # The laptop never returns.
    third = Machine(tmp_path / "third")
    third.join(hub, desktop)
    assert third.contents() == [PIN, QUEUE]


@pytest.mark.parametrize("whole_disk", [False, True])
def test_a_cloned_home_becomes_a_device_of_its_own(laptop, hub, tmp_path, whole_disk):
    pin = laptop.remember(PIN)
    laptop("sync")
    clone = Machine(tmp_path / "clone")
    shutil.copytree(laptop.home, clone.home)
    if whole_disk:  # Then nothing on the machine shows that it is a copy.
        file = clone.home / "memory.db"
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            same = f"{file.stat().st_ino} {str(file)!a}"
            db.execute("UPDATE state SET value = ? WHERE name LIKE 'device_s file'", (same,))
    laptop.remember(PORT)
    clone.remember(QUEUE)
    clone("forget", pin)
    for machine in (laptop, clone, laptop, clone):
        machine("sync")
    assert laptop.contents() == clone.contents() == [PORT, QUEUE]
    assert device_of(laptop) != device_of(clone)
    assert not laptop.on_hub(hub, "zebra4471")


def test_one_bad_change_or_a_newer_peer_stops_nothing_else(laptop, desktop, hub, monkeypatch):
    laptop.remember(PORT)
    laptop("sync")
    sealed = Sealed(Folder(str(hub)), laptop.key())
    body = sealed.read(laptop.on_hub(hub, PORT)[0], 1 << 20)
    stated = next(c for c in map(json.loads, body.splitlines()) if c.get("kind") == "stated")
    key = "ghp_" + "a1B2" * 9
    given = [
        stated | {"id": "1", "kind": "dreamt"},
        stated | {"id": "2", "subject": "m2", "author": "team:ana"},
        stated | {"id": "3", "subject": "m3", "clock": 10**17},
        stated | {"id": "4", "subject": "m4", "words": {"content": "x" * (1 << 20)}},
        stated | {"id": "5", "subject": "m5", "clock": 8 * 10**16, "words": {"content": key}},
    ]
    lines = [b"[[[\n", *(json.dumps(change).encode() + b"\n" for change in given)]
    sealed.write(*parcels.pack("0" * 12, "changes", lines))
    monkeypatch.setattr(parcels, "VERSION", 2)
    sealed.write(*parcels.pack("1" * 12, "changes", []))
    waiting = " ".join(desktop.sync()["waiting"])
    assert "5 changes refused" in waiting
    assert "Upgrade" in waiting
    assert len(desktop.contents()) == 2
    assert not holding(desktop.home, key)
    desktop("edit", "m5", "--content", QUEUE)  # A wrong clock does not have the last word.
    desktop("sync")
    laptop("sync")
    assert laptop.contents() == [PORT, QUEUE]


def test_a_change_that_cannot_be_applied_stops_no_other(laptop, desktop, monkeypatch):
    broken = laptop.remember(PIN)
    laptop.remember(PORT)
    laptop("sync")
    real = apply.replay

    def replay(id_, changes):
        if id_ == broken:
            raise KeyError("scope")
        return real(id_, changes)

    monkeypatch.setattr(apply, "replay", replay)
    monkeypatch.setenv("MC_HOOKS_HOME", str(desktop.home))
    with open_store() as db:
        rounds.run(db)
    assert desktop.contents() == [PORT]
    assert broken in desktop.json("status")["last_error"]


def tangled_changes(seed):
    """Yield well-formed changes of any kind, in which three ids and three texts play every part."""
    chance = random.Random(seed)
    ids, texts = ([f"{start}{seed}x{n}" for n in range(3)] for start in ("m", "Text "))
    values = {"category": ["facts"], "scope": ["project"], "importance": [5], "confidence": [0.5]}
    values |= {"content": texts, "spared": [[id_] for id_ in ids]}
    values |= dict.fromkeys(["fingerprint", "wording"], tuple(map(fingerprint, texts)))
    values |= dict.fromkeys(["verified", "affirms", "alone", "chosen"], (True, False))
    values |= dict.fromkeys(["ts", "clock", "before"], range(30))
    optional = {"content?", "project_id?", "as?", "wording?", "spared?", "window?", "observation?"}

    def filled(fields):
        names = [f.rstrip("?") for f in fields.split() if f in optional or not f.endswith("?")]
        kept = [name for name in names if name not in ("wording", "as") or chance.random() < 0.5]
        return {name: chance.choice(values.get(name, ids)) for name in kept}

    kinds = [
        *checking._CHANGES,
        *["stated"] * 14,
        *["reworded", "merged", "forgotten", "named"] * 4,
    ]
    for number, kind in enumerate(chance.choices(kinds, k=16)):
        data, words = map(filled, checking._CHANGES[kind])
        fixed = {"id": f"{seed}-{number}", "kind": kind, "device": "other", "author": "owner"}
        yield fixed | filled("subject ts clock") | {"data": data, "words": words}


def test_well_formed_nonsense_from_a_hub_settles():
    checker = checking.Checker()
    with open_store() as db:
        for seed in range(30):
            for change in tangled_changes(seed):
                apply.receive(db, [checker.change(change)])
        assert log.waiting(db, 1) == []
    assert errorlog.latest(5) == []


def test_a_project_that_is_off_sends_nothing_until_it_is_on(laptop, hub, tmp_path):
    client = make_repo(tmp_path / "confidential-client")
    laptop.remember(PIN, cwd=client)
    laptop.remember(PORT)
    laptop("config", "disable", client)
    laptop("sync")
    assert laptop.on_hub(hub, PORT)
    assert not laptop.on_hub(hub, "zebra4471") + laptop.on_hub(hub, "confidential-client")
    laptop("config", "enable", client)
    laptop("sync")
    assert laptop.on_hub(hub, "zebra4471")
    laptop("sync", "off")
    laptop.remember(QUEUE)
    laptop("sync")
    assert not laptop.on_hub(hub, QUEUE)


def test_small_parcels_are_joined_and_a_kill_at_any_write_loses_nothing(
    laptop, desktop, hub, monkeypatch
):
    from mc_hooks.client import Client

    monkeypatch.setenv("MC_HOOKS_HOME", str(laptop.home))
    monkeypatch.chdir(laptop.folder)
    texts = [f"Service {number} listens on port {9000 + number}." for number in range(20)]

    def sync(dying_in=None, after=False):
        real = getattr(Folder, dying_in or "write")

        def die(*arguments):
            if after:
                real(*arguments)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, open_store() as db:
            if dying_in:
                patch.setattr(Folder, dying_in, die)
            try:
                rounds.run(db)
            except KeyboardInterrupt:
                return True

    deaths = 0
    for number, text in enumerate(texts):
        Client().remember(text)
        deaths += bool(sync("write", after=number % 2)) + bool(sync("delete", after=number % 3))
        sync()
    assert deaths > len(texts)
    assert len(files_in(hub)) < 16
    desktop("sync")
    assert desktop.contents() == sorted(texts)
    assert all(memory["confirmations"] == 1 for memory in desktop.json("list"))


@needs_postgres
def test_postgresql_as_the_hub_even_after_a_restore(server, tmp_path):
    url = server.database()
    laptop, desktop = Machine(tmp_path / "laptop"), Machine(tmp_path / "desktop")
    pin = laptop.remember(PIN)
    said = laptop("sync", "setup", url, "--yes")
    backup = server.dump(url)
    assert "zebra4471" not in backup

    def has_pin():
        with postgres.connect(url) as connection:
            return laptop.on_hub(postgres.ParcelTable(connection), "zebra4471")

    laptop("forget", pin)
    laptop.remember(PORT)
    laptop("sync")
    server.restore(url, backup)
    assert has_pin()
    laptop("sync")
    assert not has_pin()

    password_file = tmp_path / "pgpass"
    password_file.write_text("*:*:*:admin:admin-secret\n")
    password_file.chmod(0o600)
    bare = url.replace(":admin-secret", "")
    desktop.join(bare, laptop, env={"PGPASSFILE": str(password_file)})
    assert desktop.contents() == [PORT]
    assert "SSL" in desktop("sync", "setup", f"{url}?sslmode=require", "--yes", code=1).stderr

    shown = [said, laptop("sync", "status"), laptop("doctor", code=None), laptop("export")]
    for mistyped in ("admin-secret@x", "admin-secret/x", "admin-secret%zz", "admin-secret2"):
        shown.append(laptop("sync", "setup", url.replace("admin-secret", mistyped), "-y", code=1))
    assert not any("admin-secret" in result.stdout + result.stderr for result in shown)
    assert holding(laptop.home, "admin-secret") == ["hubs.json"]
    assert stat.S_IMODE((laptop.home / "hubs.json").stat().st_mode) == 0o600


def test_a_title_leaves_the_hub_when_it_is_forgotten_after_masking(laptop, hub):
    capsule = laptop("capsule", "open", "--intent", "Plan the Marzipan launch").stdout.strip()
    laptop("log", "Staging opens with wombatgoulash.", "--capsule", capsule)
    laptop.sync()
    laptop("config", "set", "secret-patterns", "wombatgoulash")
    laptop("mask", "--yes")
    laptop.sync()
    assert laptop.on_hub(hub, "Marzipan")
    laptop("forget", "--session", capsule, "--yes")
    laptop.sync()
    assert not laptop.on_hub(hub, "Marzipan")


def test_only_a_machine_with_the_key_reads_the_hub(laptop, hub, tmp_path):
    laptop.remember(PIN)
    laptop("sync")
    assert laptop.on_hub(hub, "zebra4471") and not holding(hub, "zebra4471")
    key = laptop.key()
    assert not holding(hub, key)
    desktop, before = Machine(tmp_path / "desktop"), files_in(hub)
    desktop.remember(PORT)
    assert "sync key" in desktop("sync", "setup", hub, "--yes", code=1).stderr
    assert "has no key" in desktop.warning()
    desktop.wait_for_workers()
    assert "another key" in desktop("sync", "setup", hub, "--key", "0" * 64, "-y", code=1).stderr
    (typo := hub.with_name("typo")).mkdir()
    assert "no hub to join" in desktop("sync", "setup", typo, "--key", key, "-y", code=1).stderr
    assert "64 letters" in desktop("sync", "setup", hub, "--key", key[1:], "-y", code=1).stderr
    assert (desktop.contents(), files_in(hub)) == ([PORT], before)
    desktop("sync", "setup", hub, "--key", f"{key.upper()}\r\n", "--yes")
    laptop("sync")
    assert laptop.contents() == desktop.contents() == [PORT, PIN]


def test_a_file_that_was_not_written_with_the_key_is_not_taken(laptop, desktop, hub):
    laptop.remember(PORT)
    laptop("sync")
    [name], [(path, sealed)] = laptop.on_hub(hub, PORT), files_in(hub).items()
    plain = Sealed(Folder(str(hub)), laptop.key()).read(name, 1 << 20)
    Folder(str(hub)).write(name, plain)
    path.write_bytes(sealed[:50] + sealed[50:].swapcase())
    waiting = " ".join(desktop.sync()["waiting"])
    assert "not arrived whole" in waiting and "no encryption" in waiting
    assert desktop.contents() == []


def test_losing_the_key_loses_nothing(laptop, hub, tmp_path):
    laptop.remember(PORT)
    laptop("sync")
    lost = laptop.key()
    (laptop.home / "hubs.json").unlink()
    assert "empty the hub" in laptop("sync", "setup", hub, "--yes", code=1).stderr
    shutil.rmtree(hub / "mc-hooks")
    laptop("sync")
    (desktop := Machine(tmp_path / "desktop")).join(hub, laptop)
    assert laptop.key() != lost
    assert laptop.contents() == desktop.contents() == [PORT]


def test_two_machines_that_each_made_a_key_agree_on_one(laptop, hub, tmp_path):
    desktop, offline = Machine(tmp_path / "desktop"), tmp_path / "offline"
    desktop.remember(PORT)
    desktop("sync", "setup", offline, "--yes")
    shutil.copytree(offline, hub, dirs_exist_ok=True)
    desktop("sync", "setup", hub, "--yes")
    assert "another key" in laptop.sync()["waiting"][0]
    desktop.join(hub, laptop)
    assert (laptop.sync()["waiting"], laptop.contents()) == ([], [PORT])


@pytest.mark.parametrize("switched_off", [False, True])
def test_forgetting_reaches_what_a_machine_that_is_gone_wrote(laptop, desktop, hub, switched_off):
    laptop("config", "set", "sync-conversations", "true")
    laptop.remember(PORT)
    laptop.hook(Chat(laptop.folder).turn("My cat is called Marzipan.").event())
    pin = laptop.remember(PIN)
    laptop("sync")
    desktop("sync")
    [said] = desktop.json("search", "Marzipan", "--only", "observations")
    if switched_off:
        desktop("sync", "off")
    desktop.remember(QUEUE)
    desktop("forget", pin, said["id"], "--yes")
    assert not desktop.on_hub(hub, "zebra4471") + desktop.on_hub(hub, "Marzipan")
    assert desktop.on_hub(hub, PORT)
    assert bool(desktop.on_hub(hub, QUEUE)) is not switched_off
    laptop("sync")
    assert not desktop.on_hub(hub, "zebra4471") + holding(laptop.home, "zebra4471")


def test_what_is_masked_leaves_every_machine_and_stays_out(laptop, desktop, hub):
    laptop("config", "set", "sync-conversations", "true")
    laptop.hook(Chat(laptop.folder).turn("The safe opens with wombatgoulash today.").event())
    laptop.remember(PIN)
    laptop("sync")
    desktop.remember("The cleaners also use zebra4471 at night.")
    desktop("sync")
    before = files_in(hub)
    laptop("config", "set", "secret-patterns", r"(?<=office is )zebra\d+|wombat\w+")
    laptop("mask", "--yes")
    laptop("sync")
    late = {path: body for path, body in files_in(hub).items() if path not in before}
    for path in late:  # The deletions arrive before the new files.
        path.unlink()
    desktop("sync")
    for path, body in late.items():
        path.write_bytes(body)
    for machine in (desktop, laptop, desktop):
        machine("sync")
    for secret in ("zebra4471", "wombatgoulash"):
        assert not holding(laptop.home, secret) + holding(desktop.home, secret)
        assert not laptop.on_hub(hub, secret)
    assert laptop.contents() == desktop.contents()
    assert PIN.replace("zebra4471", "[masked]") in desktop.contents()
    assert desktop.json("search", "safe", "--only", "observations")
