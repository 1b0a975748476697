"""Entity keys: `service=checkout`, `service=checkout,env=prod`, or a bare name."""

import re
from collections.abc import Mapping

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import ENTITY_TYPES, fold
from mc_hooks.base.secrets import storable

MAX_LABELS = 32
MAX_CHARS = 200
FALLBACK = "agent"
"""The key of a memory that was saved without one."""

_NEXT_LABEL = re.compile(r",(?=[^,=]++=)")


def labels_of(key: str) -> dict[str, str]:
    """A bare name is the label with the name ''."""
    if len(key) > 2 * MAX_LABELS * MAX_CHARS:
        raise Problem(f"a key has at most {MAX_LABELS} labels of {MAX_CHARS} characters")
    pairs = [part.split("=", 1) if "=" in part else ["", part] for part in _NEXT_LABEL.split(key)]
    return checked(dict(pairs))


def checked(labels: object) -> dict[str, str]:
    """Labels from outside, within the limits, with names in lower case and values as text."""
    if not isinstance(labels, Mapping):
        raise Problem('labels are names with values, such as {"service": "checkout"}')
    if len(labels) > MAX_LABELS:
        raise Problem(f"there are {len(labels)} labels, and the limit is {MAX_LABELS}")
    found = {}
    for name, value in labels.items():
        if not isinstance(value, str | int | float):
            raise Problem(f"the label {name!r:.60} needs text or a number as its value")
        text = str(value).lower() if isinstance(value, bool) else storable(str(value)).strip()
        if not text:
            raise Problem(
                f"the label {name!r:.60} has no value"
                if name
                else "a key is a label such as service=checkout, or a name"
            )
        if max(len(str(name)), len(text)) > MAX_CHARS:
            raise Problem(f"a label's name and value have at most {MAX_CHARS} characters each")
        found[fold(storable(str(name)))] = text
    return found


def main_label(labels: Mapping[str, str]) -> tuple[str, str]:
    """The label that says which entity is meant: the first to name one, or else the first."""
    return min(labels.items(), key=lambda label: label[0] not in ("", *ENTITY_TYPES))


def entity_of(key: str) -> tuple[str, str]:
    """The entity's name and type."""
    name, value = main_label(labels_of(key))
    return value, name if name in ENTITY_TYPES else "unknown"


def key_of(labels: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" if name else value for name, value in labels.items())
