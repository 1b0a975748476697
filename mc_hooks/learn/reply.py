"""A model's reply: its schema, and finding the JSON in it, whether or not that ends."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from math import isnan
from typing import Any, NamedTuple

from mc_hooks.base import files, paths
from mc_hooks.base.records import Json
from mc_hooks.learn.backends.protocol import MAX_REPLY_BYTES

MAX_ITEMS = 200
"""The most items that are read from one list."""
_CATCH_ALLS = ("unknown", "related_to")

MAX_DEPTH = 64
_MAX_CANDIDATES = 20
_MAX_STRAY_QUOTES = 10
_MAX_REPAIR_CHARS = 32_000
_OPENING = re.compile(r"""\{\s{0,200}(?:["'/]|\w{1,40}\s?:)""")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+("?)|[{}\[\]]|,(?=\s*+[}\]])', re.DOTALL)


TEXT = {"type": "string"}
INTEGER = {"type": "integer", "minimum": 0, "maximum": 100_000}


def array(items: Json) -> Json:
    return {"type": "array", "items": items}


def fields(**properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def object_in(reply: str, rule: Json) -> Json:
    """Return the valid part of the first object in a reply that has any, by another schema."""
    found = (_valid(value, rule) for value, _ in _candidates(reply))
    return next((each for each in found if each and any(each.values())), {})


@cache
def schema() -> Json:
    loaded: Json = json.loads(files.read_text(paths.bundled("prompts", "extraction.schema.json")))
    return loaded


def _lists() -> Json:
    """The schema without the summary, which only the call about a session's window asks for."""
    lists = {name: rule for name, rule in schema()["properties"].items() if name != "summary"}
    return schema() | {"properties": lists}


def for_request(node: Any = None) -> Any:
    """The schema as constrained decoding wants it: every key required, no others, no bounds."""
    node = _lists() if node is None else node
    if not isinstance(node, dict):
        return node
    strict = {
        key: for_request(value) for key, value in node.items() if not key.startswith(("min", "max"))
    }
    if "properties" in strict:
        strict |= {"required": list(strict["properties"]), "additionalProperties": False}
    return strict


def clean(extraction: object) -> Json | None:
    """The valid part of an extraction, or None if it has none of the expected lists."""
    return _valid(extraction, _lists()) or None


def _valid(value: Any, rule: Json) -> Any:
    """What a model most likely meant by a value, or None if the schema rejects even that."""
    from jsonschema import Draft202012Validator

    if "$ref" in rule:
        rule = schema()["$defs"][rule["$ref"].rpartition("/")[2]]
    match rule["type"], value:
        case "object", str() if "required" in rule:
            return _valid({rule["required"][0]: value}, rule)
        case "object", dict():
            given = {str(name).strip().lower(): each for name, each in value.items()}
            fields = {n: _valid(given[n], r) for n, r in rule["properties"].items() if n in given}
            value = {name: each for name, each in fields.items() if each is not None}
        case "array", _:
            listed = value[:MAX_ITEMS] if isinstance(value, list) else [value]
            value = [kept for each in listed if (kept := _valid(each, rule["items"]))]
        case "string", {"name": str(name)}:
            return _valid(name, rule)
        case "string", list() if "minLength" not in rule:  # Cues often come as a list.
            return _valid(" ".join(each for each in value if isinstance(each, str)), rule)
        case "string", str() if "enum" in rule:
            value = "_".join(value.lower().replace("-", " ").split())
        case "string", str():
            value = value.strip()
        case "integer" | "number", _:
            with suppress(TypeError, ValueError, OverflowError):
                number = min(max(float(value), rule["minimum"]), rule["maximum"])
                value = None if isnan(number) else number
                value = round(number) if rule["type"] == "integer" else value
    if Draft202012Validator(rule | {"$defs": schema()["$defs"]}).is_valid(value):
        return value
    return next((name for name in rule.get("enum", ()) if name in _CATCH_ALLS), None)


class Reading(NamedTuple):
    extraction: Json | None = None
    cut_off: bool = False
    """If so, the extraction has only the whole items."""
    dropped: int = 0
    """How many items did not fit the schema."""
    summary: Json | None = None


def parse_extraction(raw_output: str) -> Json | None:
    """The valid items in a reply, or None unless it has at least one of the expected lists."""
    return read(raw_output).extraction


def read(reply: str) -> Reading:
    if not isinstance(reply, str) or len(reply) > MAX_REPLY_BYTES:
        return Reading()
    best = Reading()
    for value, cut_off in _candidates(reply):
        found, dropped, summary = _extraction_in(value)
        if found and any(found.values()):
            return Reading(found, cut_off, dropped, summary)
        if found or best.extraction is None:  # An empty one may only repeat the template.
            best = Reading(found, cut_off, max(dropped, best.dropped), summary)
    return best


def after_thinking(reply: str) -> str:
    """Some local models think aloud first, and may run out of tokens while at it."""
    return reply.partition("</think>")[2] if reply.lstrip().startswith("<think>") else reply


def _candidates(reply: str) -> Iterator[tuple[object, bool]]:
    """Each object in a reply, and whether it was cut off."""
    reply, position = after_thinking(reply), 0
    for _ in range(_MAX_CANDIDATES):
        if not (opening := _OPENING.search(reply, position)):
            return
        text, end = _scan(reply, opening.start())
        if end is None and (whole := _despite_stray_quote(reply[opening.start() :])):
            yield whole, False
        yield _loads(text, repair=end is not None), end is None
        position = opening.end() if end is None else end


def _despite_stray_quote(text: str) -> object:
    """An object that seems to have no end only because a quote in it was not escaped.

    json_repair would run the string on into the next items, so the quote is escaped here.
    """
    body, brace, after = text.rpartition("}")
    if not body.rstrip().endswith("]") or '"' in after or "{" in after:
        return None
    text = body + brace
    for _ in range(_MAX_STRAY_QUOTES):
        try:
            return json.loads(text, strict=False)
        except json.JSONDecodeError as error:
            if "delimiter" not in error.msg or error.pos == len(text):
                break
            quote = text.rfind('"', 0, error.pos)
            text = text[:quote] + "\\" + text[quote:]
        except (ValueError, RecursionError):
            break
    return None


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


def _extraction_in(value: object) -> tuple[Json | None, int, Json | None]:
    """The lists in a value or in its one field, how many items were dropped, and the summary."""
    if not isinstance(value, dict) or "content" in value:
        return None, 0, None  # An item's `entities` is no list of ours.
    for lists in (value, *(value.values() if len(value) == 1 else ())):
        if found := clean(lists):
            given = {name.strip().lower(): each for name, each in lists.items()}
            summary = _valid(given.pop("summary", None), schema()["properties"]["summary"]) or None
            offered = sum(map(_count_items, given.values()))
            return found, max(0, offered - sum(map(len, found.values()))), summary
    return None, 0, None


def _count_items(given: object) -> int:
    """Blank items only repeat the template, so they do not count."""
    items = given if isinstance(given, list) else [given] if isinstance(given, dict) else []
    return sum(not _is_blank(item) for item in items)


def _is_blank(item: object) -> bool:
    texts = map(item.get, ("content", "name", "source")) if isinstance(item, dict) else ()
    return not item or "" in texts
