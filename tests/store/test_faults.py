"""Crashes, bad disks and bad databases, on real processes."""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from mc_hooks.store import schema
from mc_hooks.store.db import VERSION, Store
from mc_hooks.store.schema import damaged_files
from tests.kit import (
    OUTSIDE,
    Answer,
    Chat,
    daily_log,
    home,
    keep_marked,
    needs,
    processes,
    sql,
)


def assert_nothing_lost_or_doubled(mc, said):
    mc("drain", "--yes")
    listed = mc.json("list")
    assert sorted(memory["content"] for memory in listed) == sorted(said)
    assert {memory["confirmations"] for memory in listed} <= {1}
    logged = [i["content"] for entry in daily_log() for i in entry["extraction"]["decisions"]]
    assert sorted(logged) == sorted(said)
    assert sql("PRAGMA integrity_check") == [("ok",)]
    assert mc.json("status")["pending"] == 0


def kill_workers():
    for pid in processes(b"mc_hooks.worker"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_any_order_of_conversation_hooks_crashes_and_outages(mc, shop, model):
    class Life(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            shutil.rmtree(home(), ignore_errors=True)
            self.chats, self.said, self.unwritten = [Chat(shop), Chat(shop)], [], [b"", b""]
            model.reply = keep_marked

        @rule(which=st.integers(0, 1), torn=st.sampled_from([0, 1, 40]))
        def append(self, which, torn):
            self.said.append(f"Rule {len(self.said)}.")
            data = self.unwritten[which] + self.chats[which].line("user", f"KEEP {self.said[-1]}")
            self.chats[which].write(data[: len(data) - torn])
            self.unwritten[which] = data[len(data) - torn :]

        @rule(which=st.integers(0, 1), name=st.sampled_from(["Stop", "PreCompact", "SessionEnd"]))
        def hook(self, which, name):
            mc.hook(self.chats[which].event(name), wait=False)

        @rule(which=st.integers(0, 1), after=st.floats(0, 0.9))
        def crash(self, which, after):
            self.append(which, 0)
            self.hook(which, "PreCompact")
            time.sleep(after)
            kill_workers()

        @rule(reply=st.sampled_from([keep_marked, Answer(status=529), Answer(drop=True)]))
        def outage(self, reply):
            model.reply = reply

        @rule()
        def drain(self):
            mc("drain", code=None)

        def teardown(self):
            model.reply = keep_marked
            for chat, rest in zip(self.chats, self.unwritten, strict=True):
                mc.hook(chat.write(rest).event("Stop"), wait=False)
            assert_nothing_lost_or_doubled(mc, self.said)
            mc.wait_for_workers()

    run_state_machine_as_test(Life, settings=settings(max_examples=6, stateful_step_count=10))


@pytest.mark.slow
def test_kill_9_at_random_moments_from_the_databases_creation_on(mc, shop, model):
    dice, said = random.Random(3), [f"Rule {number}." for number in range(12)]
    for text in said:
        folder = Chat(shop).turn(f"KEEP {text}").path.parent
    for _ in range(6):
        shutil.rmtree(home(), ignore_errors=True)
        for longest in (0.01, 0.15, 0.5):
            with subprocess.Popen(
                ["mc-hooks", "extract", folder], stdout=subprocess.DEVNULL
            ) as run:
                while not (home() / "memory.db").exists():
                    time.sleep(0.001)
                time.sleep(dice.uniform(0, longest))
                run.kill()
        mc("extract", folder)
        assert_nothing_lost_or_doubled(mc, said)
        assert damaged_files() == []


def test_a_full_disk_loses_nothing(mc, chat, model):
    mc.hook(chat.turn("KEEP One.").event())
    chat.turn("KEEP Two. " + "word " * 60_000)
    for size in (0, 200_000):

        def fill(size=size):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        options = {"preexec_fn": fill, "capture_output": True, "text": True}
        hook = subprocess.run(["mc-hook-observe"], input=json.dumps(chat.event()), **options)
        assert (hook.returncode, hook.stdout, hook.stderr) == (0, "", "")
        mc.wait_for_workers()
        drain = subprocess.run(["mc-hooks", "drain"], **options)
        assert drain.returncode == 1
        assert "memory.db" in drain.stderr
        assert "Traceback" not in drain.stderr
    assert_nothing_lost_or_doubled(mc, ["One.", "Two."])


UNSHARE, MOUNT = (shutil.which(tool, path=OUTSIDE["PATH"]) for tool in ("unshare", "mount"))


@needs(UNSHARE and MOUNT, "unshare and mount")
def test_a_read_only_home_loses_nothing(mc, chat, model):
    mc.hook(chat.turn("KEEP One.").event())
    event = json.dumps(chat.turn("KEEP Two.").event())
    script = f'{MOUNT} -o bind,ro "$0" "$0" && mc-hook-observe && ! mc-hooks drain'
    result = subprocess.run(
        [UNSHARE, "-rm", "sh", "-c", script, home()], input=event, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, "")
    assert str(home()) in result.stderr
    assert "Traceback" not in result.stderr
    assert_nothing_lost_or_doubled(mc, ["One.", "Two."])


def test_a_locked_database_holds_up_no_hook(mc, chat, model):
    mc.hook(chat.turn("KEEP One.").event())
    with contextlib.closing(sqlite3.connect(home() / "memory.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        mc.hook(chat.turn("KEEP Two.").event(), wait=False)
        assert "One." in mc.recall("SessionStart")
        db.execute("ROLLBACK")
    assert_nothing_lost_or_doubled(mc, ["One.", "Two."])


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_database_is_set_aside_and_reported(mc, chat, model, start):
    mc.hook(chat.turn("KEEP One.").event())
    path = home() / "memory.db"
    damaged = path.read_bytes()[:start].ljust(path.stat().st_size, b"\x7f")
    path.write_bytes(damaged)
    mc.hook(chat.turn("KEEP Two.").event())
    [aside] = damaged_files()
    assert aside.read_bytes() == damaged
    assert mc.contents() == ["One.", "Two."]
    assert aside.name in mc("status").stdout
    assert aside.name in mc("doctor", code=1).stdout


def test_a_database_from_a_newer_release_is_refused_by_name(mc, chat, model):
    mc.hook(chat.turn("KEEP One.").event())
    sql(f"PRAGMA user_version = {VERSION + 1}")
    before = (home() / "memory.db").read_bytes()
    mc.hook(chat.turn("KEEP Two.").event())
    assert "newer release" in mc("list", code=1).stderr
    assert "newer release" in mc.hook(chat.event("SessionStart"), name="mc-hook-recall")
    assert (home() / "memory.db").read_bytes() == before
    sql(f"PRAGMA user_version = {VERSION}")
    assert_nothing_lost_or_doubled(mc, ["One.", "Two."])


def test_a_migration_backs_up_first_and_is_all_or_nothing(mc, chat, model, tmp_path):
    mc.hook(chat.turn("KEEP One.").event())
    assert max(int(path.name[:4]) for path in schema.MIGRATIONS.glob("*.sql")) == VERSION
    (tmp_path / f"{VERSION + 1:04}_next.sql").write_text("DROP TABLE memories; SELECT no_such()")
    db = Store(str(home() / "memory.db"))
    with contextlib.closing(db), pytest.raises(sqlite3.OperationalError):
        schema.migrate(db, tmp_path)
    assert mc.contents() == ["One."]
    [backup] = (home() / "backups").glob("*.db")
    shutil.move(backup, home() / "memory.db")
    assert mc.contents() == ["One."]
