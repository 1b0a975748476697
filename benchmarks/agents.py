"""What a long session costs a new turn, in the formats of the other agents."""

import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from benchmarks.rig import Figure, ratio
from tests.learn.formats.growing import (
    GEMINI,
    OpenCode,
    append,
    codex_turn,
    gemini_turn,
    hook,
)
from tests.learn.formats.samples import codex_meta

TURNS = 2000
_numbers = count(step=2)


def measure() -> Iterator[Figure]:
    database = OpenCode(2, Path.home())
    database.db.execute(
        "CREATE INDEX by_seq ON session_message (session_id, seq)"
    )  # As OpenCode's.

    def opencode(session: str) -> Path:
        for number, role in enumerate(("user", "assistant"), next(_numbers)):
            database.put(number, role, f"text {number}", session=session)
        return database.path

    agents = {
        "Codex": _in_a_file("codex", codex_meta, codex_turn),
        "Gemini CLI": _in_a_file("gemini", lambda id_: GEMINI | {"sessionId": id_}, gemini_turn),
        "OpenCode": opencode,
    }
    for name, add_turn in agents.items():
        yield f"{name}: a turn after {TURNS:,}, against one after 1", _compare(add_turn), "<= 1.5"


def _in_a_file(agent: str, header: Callable, turn: Callable) -> Callable[[str], Path]:
    def add_turn(session: str) -> Path:
        path = Path.home() / f"{agent}-{session}.jsonl"
        if not path.exists():
            append(path, header(path.stem))
        append(path, *turn(next(_numbers)))
        return path

    return add_turn


def _compare(add_turn: Callable[[str], Path]) -> float:
    """Capture alone, without the start of the worker's process."""

    def seconds(session: str) -> float:
        path, start = add_turn(session), time.perf_counter()
        assert hook(path, session)
        return time.perf_counter() - start

    for _ in range(TURNS):
        add_turn("old")
    seconds("old")
    seconds("s1")
    return ratio(lambda: seconds("old"), lambda: seconds("s1"), runs=15)
