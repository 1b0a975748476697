"""The `rules` back end on model-labelled messages, each of which has a phrase it looks for."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import Figure
from mc_hooks.base.settings import Settings
from mc_hooks.learn.backends.protocol import Request
from mc_hooks.learn.backends.rules import Rules
from mc_hooks.learn.reply import parse_extraction


def measure() -> Iterator[Figure]:
    for half, target in (("tune", "none"), ("heldout", ">= 0.90")):
        lines = Path(__file__).with_name(f"{half}.jsonl").read_text("utf-8").splitlines()
        results = [(case["keep"], keeps(case["text"])) for case in map(json.loads, lines)]
        right = [wanted for wanted, kept in results if kept]
        found = [kept for wanted, kept in results if wanted]
        yield f"{half}: precision, of {len(right)} messages kept", statistics.mean(right), target
        yield f"{half}: recall, of {len(found)} durable statements", statistics.mean(found), "none"


def keeps(message: str) -> bool:
    reply = Rules(Settings()).complete(Request("", None, [message]))
    return any(parse_extraction(reply.text).values())
