"""backfill and observe."""

import os
import pty
import signal
import subprocess
import threading

from tests.kit import (
    Answer,
    Chat,
    home,
    keep_marked,
    make_repo,
    outdates,
    processes,
    wait_until,
)


def months(folder, count):
    for month in range(1, count + 1):
        Chat(folder, at=f"2026-{month:02}-01T10:00:00Z").turn(f"KEEP {folder.name} {month}.")


def test_backfill_shows_the_cost_of_each_project_and_asks_once(mc, shop, tmp_path, model):
    months(shop, 3)
    months(make_repo(tmp_path / "blog"), 2)
    price = {"MC_HOOKS_LLM_PRICE": "1,5"}
    plan = mc.json("backfill", "--dry-run", env=price)["projects"]
    assert sorted((p["project"], p["sessions"], p["windows"]) for p in plan) == [
        ("blog", 2, 2), ("shop", 3, 3),
    ]  # fmt: skip
    assert all(p["tokens"] and p["usd"] for p in plan)
    assert not (home() / "memory.db").exists()
    assert "Estimated cost" in mc("backfill", code=1).stdout
    assert model.requests == []
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    subprocess.run(["mc-hooks", "backfill"], stdin=theirs, check=True, capture_output=True)
    assert len(mc.contents("--all")) == 5
    assert mc.json("backfill", "--yes")["calls"] == 0


def test_backfill_can_be_narrowed_and_capped(mc, shop, tmp_path, model):
    months(shop, 6)
    months(make_repo(tmp_path / "blog"), 6)
    mc("backfill", "--yes", "--project", "blog", "--since", "2026-05-01")
    assert mc.contents("--all") == ["blog 5.", "blog 6."]
    price = {"MC_HOOKS_LLM_PRICE": "100,0"}
    capped = mc.json("backfill", "--yes", "--max-cost", "1", env=price, code=1)
    assert 0 < capped["usd"] <= 1
    assert capped["pending"] == 10 - capped["extracted"] > 0
    mc("backfill", "--yes")
    assert len(mc.contents("--all")) == 12


def test_ctrl_c_loses_nothing_and_the_next_run_resumes(mc, shop, model):
    months(shop, 6)
    model.reply = lambda p: Answer(keep_marked(p), delay=0 if len(model.requests) < 3 else 60)
    command = ["mc-hooks", "backfill", "--yes", "--jobs", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        wait_until(lambda: len(model.requests) == 3)
        run.send_signal(signal.SIGINT)
        assert b"Nothing is lost" in run.communicate(timeout=30)[1]
    model.reply = keep_marked
    mc.hook(Chat(shop).turn("KEEP Live.").event())
    assert len(mc.contents()) == 3
    assert mc.json("backfill", "--yes")["extracted"] == 4
    assert len(mc.contents()) == 7


def test_calls_run_together_and_the_later_statement_still_wins(mc, shop, model):
    old, new = "Staging listens on port 8080.", "Staging listens on port 8081."
    months(shop, 6)
    Chat(shop, at="2026-08-01T10:00:00Z").turn(f"KEEP {new}")
    Chat(shop, at="2026-07-01T10:00:00Z").turn(f"KEEP {old}")
    all_eight = threading.Barrier(8, timeout=30)

    def reply(prompt):
        all_eight.wait()
        return keep_marked(prompt)

    model.reply, model.aside["notes"] = reply, outdates(old, new)
    assert mc.json("backfill", "--yes")["calls"] == 10  # With one for rules, and one for tidying.
    assert [text for text in mc.contents() if "Staging" in text] == [new]


def test_observe_takes_one_file_or_the_active_sessions(mc, shop, model):
    old = Chat(shop).turn("KEEP Old.")
    os.utime(old.path, (0, 0))
    Chat(shop).turn("KEEP Active.")
    for how in (["--active"], ["--compress", old.path], ["--watch", old.path.parent], ["--daemon"]):
        assert mc.json("observe", *how, "--dry-run")["windows"] == 1
    assert (model.requests, (home() / "memory.db").exists()) == ([], False)
    mc("observe", "--active")
    assert mc.contents() == ["Active."]
    mc("observe", "--compress", old.path)
    assert mc.contents() == ["Active.", "Old."]


def test_watching_feeds_in_new_files_until_ctrl_c(mc, tmp_path, model):
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    with subprocess.Popen(["mc-hooks", "observe", "--watch", inbox]) as watcher:
        try:
            for count, text in enumerate(["One.", "Two."], 1):
                (inbox / f"{count}.md").write_text(f"User: KEEP {text}\n\nAssistant: Fine.\n")
                wait_until(lambda text=text: text in mc.contents())
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0


def test_there_is_one_daemon_and_it_stops(mc, chat, model):
    pid = mc.json("observe", "--daemon")["daemon"]
    try:
        assert "already running" in mc("observe", "--daemon", code=1).stderr
        assert mc.json("status")["daemon"] == pid
        chat.turn("KEEP Use tabs.")
        wait_until(lambda: mc.contents() == ["Use tabs."])
    finally:
        assert mc.json("observe", "--stop") == {"stopped": pid}
    wait_until(lambda: not processes(), seconds=10)
    assert mc.json("status")["daemon"] is None
