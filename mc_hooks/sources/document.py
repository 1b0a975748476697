"""YAML that people write. Every value is text, and knows its place for error messages."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import yaml

from mc_hooks.base.errors import Problem
from mc_hooks.sources import keys

MAX_CHARS = 100_000
MAX_DEPTH = 8
MAX_ALIASES = 100

T = TypeVar("T")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Value:
    file: str
    node: yaml.Node

    def wrong(self, message: str) -> Problem:
        return _at(self.file, self.node.start_mark, message)

    def is_empty(self) -> bool:
        return self.node.value in ("", "~", "null", [])

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode) or self.is_empty():
            raise self.wrong("one piece of text belongs here")
        if _CONTROL.search(text := str(self.node.value).strip()):
            raise self.wrong("this has a line break or a control character in it")
        return text

    def read(self, convert: Callable[[str], T]) -> T:
        """Its text through a function, whose Problem gains the place."""
        return self._placed(convert, self.text())

    def items(self) -> list["Value"]:
        """A list. Anything else counts as a list of one."""
        if isinstance(self.node, yaml.SequenceNode):
            return [Value(self.file, item) for item in self.node.value]
        return [] if self.is_empty() else [self]

    def fields(self, *allowed: str, required: Iterable[str] = ()) -> dict[str, "Value"]:
        """A mapping with its names in lower case. If none are listed, any name is allowed."""
        if not isinstance(self.node, yaml.MappingNode) and not self.is_empty():
            raise self.wrong("lines of `name: value` belong here")
        found = {}
        for key, value in [] if self.is_empty() else self.node.value:
            label = Value(self.file, key)
            name = label.text().lower()
            if allowed and name not in allowed:
                raise label.wrong(f"{name!r:.60} is not one of {', '.join(allowed)}")
            if name in found:
                raise label.wrong(f"{name!r:.60} is there twice")
            found[name] = Value(self.file, value)
        if allowed:  # An option that is left blank is not given.
            found = {name: value for name, value in found.items() if not value.is_empty()}
        if missing := [name for name in required if name not in found]:
            raise self.wrong(f"`{missing[0]}` is missing")
        return found

    def labels(self) -> dict[str, str]:
        """Either `service=checkout` or `{service: checkout}`."""
        if isinstance(self.node, yaml.ScalarNode):
            return self.read(keys.labels_of)
        return self._placed(keys.checked, {k: v.text() for k, v in self.fields().items()})

    def _placed(self, convert: Callable[[Any], T], given: object) -> T:
        try:
            return convert(given)
        except Problem as problem:
            raise self.wrong(str(problem)) from None


class _Bounded(yaml.BaseLoader):
    """It only composes nodes, so no tag builds an object, and `no` and `1.10` stay as typed."""

    depth = aliases = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        self.depth += 1
        self.aliases += self.check_event(yaml.AliasEvent)
        if self.depth > MAX_DEPTH or self.aliases > MAX_ALIASES:
            limits = f"the limits are {MAX_DEPTH} levels of nesting and {MAX_ALIASES} aliases"
            raise yaml.MarkedYAMLError(problem=limits, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def parse(file: str, text: str) -> Value:
    if len(text) > MAX_CHARS:
        raise Problem(f"{file} is over the limit of {MAX_CHARS:,} characters")
    try:
        node = yaml.compose(text, _Bounded)
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise _at(file, error.problem_mark, cause) from None
    except yaml.reader.ReaderError as error:
        lines = text[: error.position].split("\n")
        mark = yaml.Mark(file, error.position, len(lines) - 1, len(lines[-1]), None, 0)
        raise _at(file, mark, "a control character is not allowed") from None
    except (ValueError, OverflowError) as error:  # An escape such as "\UFFFFFFFF".
        raise Problem(f"{file} is not YAML: {error}") from None
    return Value(file, node or yaml.ScalarNode("", ""))


def _at(file: str, mark: Any, message: str) -> Problem:
    return Problem(f"{file}, line {mark.line + 1}, column {mark.column + 1}: {message}")
