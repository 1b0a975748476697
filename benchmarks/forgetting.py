"""What forgetting one memory writes, and how long forgetting a tenth of a large store takes."""

import json
import os
import random
import shutil
import sqlite3
import statistics
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import replay
from benchmarks.rig import Figure, seconds

MEMORIES = int(os.environ.get("MEMORIES", 50_000))
PROJECTS, PER_SESSION = 10, 50
FORGOTTEN = 20
_MC = [sys.executable, "-m", "mc_hooks"]


def measure() -> Iterator[Figure]:
    yield from _bytes_written()
    _write_history()
    seconds(*_MC, "extract", "history/project-0", "--yes", MC_HOOKS_HOME="filled")
    shutil.copytree("filled", "laptop")  # A second machine, which has just that project.
    seconds(*_MC, "extract", "history", "--yes", MC_HOOKS_HOME="filled")
    yield "Database, MB", Path("filled/memory.db").stat().st_size / 1e6, ""
    forget = ("forget", "--project", "./project-0", "--yes")
    seconds(*_MC, *forget, MC_HOOKS_HOME="laptop")
    seconds(*_MC, "export", "export", MC_HOOKS_HOME="laptop")
    for job, arguments in (
        ("forget --project", forget),
        ("its import", ("import", "export", "-y")),
    ):
        shutil.copytree("filled", "copy")
        took, wait = _beside_a_writer("copy", *arguments)
        shutil.rmtree("copy")
        yield f"{job}: seconds", took, ""
        yield f"{job}: longest wait of a writer, seconds", wait, "<= 2"


def _bytes_written() -> Iterator[Figure]:
    """Forget memories and prompts of a team's real sessions. Every write counts, to any file."""
    history = replay.write_history(Path.home() / "project")
    seconds(*_MC, "extract", history, "--yes", MC_HOOKS_HOME="real")
    store = Path("real/memory.db")
    with closing(sqlite3.connect(store)) as db:
        ids = [id_ for (id_,) in db.execute("SELECT id FROM memories LIMIT ?", (FORGOTTEN // 2,))]
        prompts = db.execute("SELECT id FROM observations WHERE role = 'user' ORDER BY id")
        ids += [id_ for (id_,) in prompts]
    size, shares = store.stat().st_size, []
    for id_ in ids[:FORGOTTEN]:
        before = _written()
        seconds(*_MC, "forget", id_, "--json", MC_HOOKS_HOME="real")
        shares.append((_written() - before) / size)
    yield "Real sessions: the database, MB", size / 1e6, ""
    yield (
        "forget ID: bytes written / the database, median",
        statistics.median(shares),
        "< 0.5",
    )
    yield "forget ID: bytes written / the database, mean", statistics.mean(shares), "< 0.5"
    yield "forget ID: bytes written / the database, most", max(shares), ""


def _written() -> int:
    """Linux counts the bytes of every write, also by the children that have ended."""
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


def _beside_a_writer(home: str, *arguments: str) -> tuple[float, float]:
    """Return how long a command takes, and the longest that another writer waits meanwhile."""
    waits, done = [0.0], threading.Event()

    def write() -> None:
        with closing(sqlite3.connect(f"{home}/memory.db", 600, isolation_level=None)) as db:
            while not done.wait(0.1):
                start = time.perf_counter()
                db.executescript("BEGIN IMMEDIATE; COMMIT")
                waits.append(time.perf_counter() - start)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        took = seconds(*_MC, *arguments, MC_HOOKS_HOME=home)
    finally:
        done.set()
        writer.join()
    return took, max(waits)


def _write_history() -> None:
    dice = random.Random(1)
    words = ["".join(dice.choices("abcdefghijklmnopqrstuvwxyz", k=3 + n % 7)) for n in range(5000)]
    for number in range(MEMORIES // PER_SESSION):
        folder, session = Path(f"project-{number % PROJECTS}").absolute(), str(uuid.uuid4())
        folder.mkdir(exist_ok=True)
        (history := Path("history", folder.name)).mkdir(parents=True, exist_ok=True)
        where = {"type": "user", "sessionId": session, "cwd": str(folder)}
        where["timestamp"] = "2026-01-05T10:00:00Z"
        said = (
            f"We decided to use {' '.join(dice.choices(words, k=8))}." for _ in range(PER_SESSION)
        )
        lines = (where | {"uuid": str(uuid.uuid4()), "message": {"content": text}} for text in said)
        (history / f"{session}.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))
