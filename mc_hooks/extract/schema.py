"""The reply's schema. One file drives both the request and the validation."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from mc_hooks.base import files, paths
from mc_hooks.base.records import Json

MAX_ITEMS = 200
"""In one list."""


@cache
def schema() -> Json:
    loaded: Json = json.loads(files.read_text(paths.bundled("prompts", "extraction.schema.json")))
    return loaded


def for_request(node: Any = None) -> Any:
    """The schema as constrained decoding wants it: every key required, no others, no bounds."""
    node = schema() if node is None else node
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
    given = _lower_keys(extraction)
    return {
        name: list(_valid_items(given[name], list_["items"]["$ref"].rpartition("/")[2]))
        for name, list_ in schema()["properties"].items()
        if name in given
    } or None


def _valid_items(given: Any, kind: str) -> Iterator[Json]:
    shape = schema()["$defs"][kind]
    for raw in (given if isinstance(given, list) else [given])[:MAX_ITEMS]:
        fields = {shape["required"][0]: raw} if isinstance(raw, str) else _lower_keys(raw)
        item = {
            name: value
            for name, rule in shape["properties"].items()
            if name in fields and (value := _coerce(fields[name], rule)) is not None
        }
        for error in list(_validator(kind).iter_errors(item)):
            if error.path:  # A bad field costs only itself, unless the item needs it.
                item.pop(str(error.path[0]), None)
                fallback = {"entity_type": "unknown", "relationship_type": "related_to"}
                item |= {name: value for name, value in fallback.items() if name == error.path[0]}
        if all(name in item for name in shape["required"]):
            yield item


def _coerce(value: Any, rule: Json) -> Any:
    """What a model most likely meant by a value of the wrong type."""
    if rule["type"] == "array":
        listed = value if isinstance(value, list) else [value]
        names = (_lower_keys(item).get("name", item) for item in listed[:MAX_ITEMS])
        return [name.strip() for name in names if isinstance(name, str) and name.strip()]
    if rule["type"] == "string":
        if isinstance(value, list) and "minLength" not in rule:  # Cues often come as a list.
            value = " ".join(each for each in value if isinstance(each, str))
        if not isinstance(value, str):
            return None
        return (
            "_".join(value.lower().replace("-", " ").split()) if "enum" in rule else value.strip()
        )
    try:
        number = min(max(float(value), rule["minimum"]), rule["maximum"])
        return None if number != number else round(number) if rule["type"] == "integer" else number
    except (TypeError, ValueError, OverflowError):
        return None


def _lower_keys(value: object) -> Json:
    items = value.items() if isinstance(value, dict) else ()
    return {str(key).strip().lower(): item for key, item in items}


@cache
def _validator(kind: str) -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(schema()["$defs"][kind])
