"""One quick pass that tells which rules are worth trying on a text."""

import re
from collections import defaultdict
from functools import cache

from mc_hooks.base.secrets import names, places

_WITHOUT_STOP = "seed"
_HINTS = sorted({*names.HINTS, *places.HINTS} - {_WITHOUT_STOP})
_STOPS = "-5kpcgbu_:"
"""Few and rare characters, such that every other hint has one."""


def hints_in(lowered: str) -> set[str]:
    finder, hints = _finder()
    found = {_WITHOUT_STOP} if _WITHOUT_STOP in lowered else set()
    for match in finder.finditer(lowered):
        found.add(hints[(match.lastindex or 0) - 1])
    return found


@cache
def _finder() -> tuple[re.Pattern[str], list[str]]:
    """A pattern that stops at few characters, and the hint of each group."""
    by_character = defaultdict(list)
    for hint in _HINTS:
        by_character[next(stop for stop in _STOPS if stop in hint)].append(hint)
    branches = []
    for character, hints in by_character.items():
        rests = (re.escape(h.partition(character)[2]) + f"(?<={re.escape(h)})()" for h in hints)
        branches.append(f"{re.escape(character)}(?:{'|'.join(rests)})")
    return re.compile("|".join(branches)), [h for hints in by_character.values() for h in hints]
