"""Finding the JSON in a model's reply, however it is wrapped, and whether or not it ends."""

import json
import re
from collections.abc import Iterator

from mc_hooks.base.records import Json
from mc_hooks.extract import schema
from mc_hooks.llm.protocol import MAX_REPLY_BYTES

MAX_DEPTH = 64
_MAX_CANDIDATES = 20
_MAX_REPAIR_CHARS = 32_000
_OPENING = re.compile(r"""\{\s{0,200}(?:["'/]|\w{1,40}\s?:)""")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+("?)|[{}\[\]]|,(?=\s*+[}\]])', re.DOTALL)


def parse_extraction(raw_output: str) -> Json | None:
    """The valid items in a reply, or None unless it has at least one of the expected lists."""
    return read(raw_output)[0]


def read(reply: str) -> tuple[Json | None, bool]:
    """The extraction, and whether the reply was cut off. If so, it has only the whole items."""
    if not isinstance(reply, str) or len(reply) > MAX_REPLY_BYTES:
        return None, False
    best: tuple[Json | None, bool] = None, False
    for text, cut_off in _candidates(after_thinking(reply)):
        found = _extraction_in(_loads(text, repair=not cut_off))
        if found and any(found.values()):
            return found, cut_off
        if found or best[0] is None:  # An empty one may be the model repeating the template.
            best = found, cut_off
    return best


def after_thinking(reply: str) -> str:
    """Some local models think aloud first, and may run out of tokens while at it."""
    return reply.partition("</think>")[2] if reply.lstrip().startswith("<think>") else reply


def _candidates(reply: str) -> Iterator[tuple[str, bool]]:
    position = 0
    for _ in range(_MAX_CANDIDATES):
        if not (opening := _OPENING.search(reply, position)):
            return
        text, end = _scan(reply, opening.start())
        yield text, end is None
        position = opening.end() if end is None else end


def _scan(reply: str, start: int) -> tuple[str, int | None]:
    """The object at `start` without trailing commas, and its end.

    If it has no end, the text is closed after the last whole item of a list.
    """
    kept: list[str] = []
    closers: list[str] = []
    position, whole = start, (0, "")
    for token in _TOKEN.finditer(reply, start):
        kept += [reply[position : token.start()], "" if token[0] == "," else token[0]]
        position = token.end()
        if token[0] in "{[":
            closers.append("}" if token[0] == "{" else "]")
            if len(closers) > MAX_DEPTH:
                return "", len(reply)
        elif token[0] in "}]":
            closers.pop()
            if not closers:
                return "".join(kept), position
        if token[1] != "" and (closers == ["}", "]"] or (closers == ["}"] and token[0] == "]")):
            whole = len(kept), "".join(reversed(closers))
    return "".join(kept[: whole[0]]) + whole[1], None


def _loads(text: str, *, repair: bool) -> object:
    try:
        return json.loads(text, strict=False)
    except ValueError:
        if not repair or len(text) > _MAX_REPAIR_CHARS:
            return None
    import json_repair

    try:
        return json_repair.loads(text)
    except (ValueError, RecursionError):
        return None


def _extraction_in(value: object) -> Json | None:
    if isinstance(value, dict) and "content" in value:
        return None  # An item, whose `entities` is no list of ours.
    wrapped = next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else None
    return schema.clean(value) or schema.clean(wrapped)
