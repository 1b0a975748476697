"""A trigger as it is declared, and the conditions that it puts on an event."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json, Observation, fold
from mc_hooks.sources.document import Value

MAX_COUNT = 1000

_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
    "contains": operator.contains,
}
_ORDERINGS = (">=", "<=", ">", "<")
_CONDITION = re.compile(r"([\w.@-]++) *+(==?|!=|[<>]=?|contains(?= )) *+(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Condition:
    """`level == error`. It never holds for an event that lacks the field."""

    field: str
    test: str
    value: str

    def holds(self, event: Observation) -> bool:
        # `remember` keeps a caller's own fields one level down.
        own = event.provenance.get("fields")
        places = {"content": event.content, "kind": event.kind}, event.labels, own, event.provenance
        found = next((v for p in places if (v := _look_up(p, self.field)) is not None), None)
        if found is None:
            return False
        numbers = _number(found), _number(self.value)
        if self.test != "contains" and None not in numbers:
            return _TESTS[self.test](*numbers)
        return self.test not in _ORDERINGS and _TESTS[self.test](fold(str(found)), fold(self.value))


@dataclass(frozen=True)
class Trigger:
    name: str
    selector: dict[str, str]
    when: tuple[Condition, ...]
    count: int
    window: int
    cooldown: int
    url: str | None

    def to_json(self) -> Json:
        """With only the URL's host, because the rest is often a secret."""
        return {
            "name": self.name,
            "selector": self.selector,
            "when": [f"{each.field} {each.test} {each.value}" for each in self.when],
            "count": self.count,
            "window": self.window,
            "cooldown": self.cooldown,
            "posts_to": self.url and urlsplit(self.url).hostname,
        }


def read(entry: Value) -> Trigger:
    names = "name", "selector", "when", "count", "window", "cooldown", "url"
    given = entry.fields(*names, required=("name", "selector"))
    if ("count" in given) != ("window" in given):
        raise entry.wrong("`count` and `window` go together")
    if not (selector := given["selector"].labels()):
        raise given["selector"].wrong("a selector needs a label, such as service=checkout")
    conditions = given["when"].items() if "when" in given else []
    return Trigger(
        name=given["name"].read(name_of),
        selector=selector,
        when=tuple(each.read(_condition) for each in conditions),
        count=given["count"].read(_count) if "count" in given else 1,
        window=given["window"].read(clock.duration) if "window" in given else 0,
        cooldown=given["cooldown"].read(_cooldown) if "cooldown" in given else 5 * clock.MINUTE,
        url=given["url"].read(_url) if "url" in given else None,
    )


def name_of(text: str) -> str:
    """The name of a source or a trigger."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", fold(text)):
        raise Problem(f"{text!r:.80} is not a name of up to 64 letters, digits, `_`, `-` and `.`")
    return fold(text)


def _condition(text: str) -> Condition:
    if not (match := _CONDITION.fullmatch(text)):
        raise Problem(f"a condition is a field, one of {' '.join(_TESTS)}, and a value")
    field, test, value = match[1].lower(), match[2].lower(), match[3]
    if len(value) > 1 and value[0] == value[-1] in "'\"":
        value = value[1:-1]
    if test in _ORDERINGS and _number(value) is None:
        raise Problem(f"{test} compares numbers, and {value!r:.60} is not one")
    return Condition(field, test, value)


def _count(text: str) -> int:
    if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= MAX_COUNT):
        raise Problem(f"a count is a whole number from 1 to {MAX_COUNT:,}")
    return int(text)


def _cooldown(text: str) -> int:
    if text in ("0", "0s") or (length := clock.duration(text)) < 1000:
        raise Problem("the shortest cooldown is 1s")
    return length


def _url(text: str) -> str:
    try:
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text
    except ValueError:
        pass
    raise Problem("this is not an http:// or https:// address")


def _look_up(place: object, field: str) -> object:
    """`http.status` is a key of that name, or else `status` inside `http`."""
    if not isinstance(place, dict):
        return None
    lowered = {name.lower(): value for name, value in place.items()}
    outer, _, inner = field.partition(".")
    return lowered[field] if field in lowered else _look_up(lowered.get(outer), inner)


def _number(value: object) -> float | None:
    try:
        return float(str(value))
    except ValueError:
        return None
