"""A trigger's conditions, such as `level == error`: reading one, and testing an event with it."""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Observation, fold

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


class Condition(NamedTuple):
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


def parse(text: object) -> Condition:
    if not (match := _CONDITION.fullmatch(str(text).strip())):
        raise Problem(f"a condition is a field, one of {' '.join(_TESTS)}, and a value")
    field, test, value = match[1].lower(), match[2].lower(), match[3]
    if len(value) > 1 and value[0] == value[-1] in "'\"":
        value = value[1:-1]
    if test in _ORDERINGS and _number(value) is None:
        raise Problem(f"{test} compares numbers, and {value!r:.60} is not one")
    return Condition(field, test, value)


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
