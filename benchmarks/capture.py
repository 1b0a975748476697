"""The time and memory that capture takes, and what a long past costs a new turn."""

import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from benchmarks import generate, public
from benchmarks.rig import Figure, ratio, seconds
from mc_hooks.agents import claude_code
from mc_hooks.hooks.event import note
from tests.kit import Chat

BARE_LOOP = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def measure() -> Iterator[Figure]:
    home = Path.home()
    path = public.repeated(home / "real.jsonl", 100)
    figure = ratio(
        lambda: seconds(*_capture(path), MC_HOOKS_HOME=uuid.uuid4().hex),
        lambda: seconds(sys.executable, "-c", BARE_LOOP, path),
        runs=5,
    )
    yield "100 MB of public transcripts, against a bare json.loads loop", figure, "<= 3"
    for megabytes in (50, 500):
        chat = generate.transcript(home, megabytes)
        os.environ["MC_HOOKS_HOME"] = str(home / str(megabytes))
        peak = subprocess.check_output([sys.executable, "-c", PEAK, *_capture(chat.path)])
        yield f"Peak memory of capture at {megabytes} MB, in MB", int(peak) / 1024, "< 100"
    yield "A new turn after 500 MB, against one on a new home", _new_turn(chat, "500"), "<= 1.5"
    os.environ["MC_HOOKS_HOME"] = str(home / "many")
    for _ in range(5000):
        note(claude_code.AGENT.read(Chat(home).turn(generate.prose(40)).event()), "session-end")
    figure = _new_turn(Chat(home), "many")
    yield "A new turn with 5,000 known transcripts, likewise", figure, "<= 1.5"


def _capture(path: Path) -> list[str]:
    return ["mc-hooks", "extract", "--capture-only", str(path)]


def _new_turn(chat: Chat, store: str) -> float:
    def worker(chat: Chat, store: str) -> float:
        """The whole process that a hook detaches, from its start to its exit."""
        os.environ["MC_HOOKS_HOME"] = str(Path.home() / store)
        chat.turn(generate.prose(40), generate.prose(190))
        note(claude_code.AGENT.read(chat.event("Stop")), "precompact")
        return seconds(sys.executable, "-m", "mc_hooks.worker")

    worker(chat, store)
    return ratio(
        lambda: worker(chat, store), lambda: worker(Chat(Path.home()), uuid.uuid4().hex), runs=11
    )
