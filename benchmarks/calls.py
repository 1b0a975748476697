"""What a call sends, and what several in flight gain."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from benchmarks import generate
from benchmarks.rig import Figure, seconds
from tests.kit import Answer, Chat, Model, keep_marked, section

SESSIONS = 96


def measure() -> Iterator[Figure]:
    home = Path.home()
    with pytest.MonkeyPatch.context() as patch, Model(patch) as model:
        model.use("anthropic")
        for _ in range(SESSIONS):
            Chat(home).turn(f"KEEP {generate.prose(12)} {generate.prose(200)}")
        model.reply = lambda prompt: Answer(keep_marked(prompt), delay=0.5)
        one, eight = (
            seconds("mc-hooks", "backfill", "--yes", "--jobs", jobs, MC_HOOKS_HOME=jobs)
            for jobs in ("1", "8")
        )
        yield f"Backfill of {SESSIONS} sessions, speed with 8 calls against 1", one / eight, ">= 5"
        model.requests.clear()
        seconds("mc-hooks", "extract", "--yes", generate.transcript(home, 4).path)
        yield (
            "Most bytes in a call beyond the conversation and known memories",
            max(map(_overhead, model.requests)),
            "< 9,000",
        )


def _overhead(body: dict) -> int:
    """The earlier conversation and the digest of activity count as overhead."""
    prompt = body["messages"][0]["content"]
    sizes = [
        len(json.dumps(part, ensure_ascii=False, separators=(",", ":")).encode())
        for part in (body, section(prompt), section(prompt, "known"))
    ]
    return sizes[0] - sum(sizes[1:])
