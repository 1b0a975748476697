"""The reply's schema. One file drives both the request and the validation."""

import json
from contextlib import suppress
from functools import cache
from math import isnan
from typing import Any

from mc_hooks.base import files, paths
from mc_hooks.base.records import Json

MAX_ITEMS = 200
"""The most items that are read from one list."""
_CATCH_ALLS = ("unknown", "related_to")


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


def clean_summary(summary: object) -> Json | None:
    return _valid(summary, schema()["properties"]["summary"]) or None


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
