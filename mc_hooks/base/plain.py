"""Other programs' values as plain JSON data, within limits."""

import json
import math
import sys
from collections.abc import Mapping
from typing import Any

from mc_hooks.base.secrets import MAX_DEPTH

MAX_CONTAINERS = 100_000
_GAP = "[…]"
_PUNCTUATION = 4
"""What JSON spends around a value, at most."""

MAX_CHARS = 1_000_000


def cut(
    value: object, *, containers: int = MAX_CONTAINERS, chars: int = sys.maxsize
) -> tuple[Any, bool]:
    """As much of a value as fits, and whether any was left out.

    Mask before limiting `chars`: half a secret is no longer recognised.
    """
    truncated = False

    def take(item: object, depth: int) -> Any:
        nonlocal containers, chars, truncated
        chars -= _PUNCTUATION
        if not isinstance(item, Mapping | list | tuple | set):
            text = _spelling(item)
            room, chars = max(0, chars), chars - len(text)
            truncated |= len(text) > room
            return item if _is_json_atom(item) and len(text) <= room else text[:room]
        containers -= 1
        if containers < 0 or depth >= MAX_DEPTH:
            truncated, chars = True, chars - len(_GAP)
            return _GAP
        named = isinstance(item, Mapping)
        kept = {}
        for key, each in item.items() if isinstance(item, Mapping) else enumerate(item):
            if chars <= 0:
                truncated = True
                break
            name = take(_spelling(key), depth) if named else key
            kept[name] = take(each, depth + 1)
        return kept if named else list(kept.values())

    return take(value, 0), truncated


def as_text(value: object) -> str:
    """A JSON value for people to read."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_json_atom(item: object) -> bool:
    if isinstance(item, float):
        return math.isfinite(item)
    return item is None or (isinstance(item, int) and item.bit_length() < 1024)


def _spelling(item: object) -> str:
    try:
        return str(item)
    except Exception:  # Another program's object, or an integer too long to print.
        return f"<{type(item).__name__}>"
