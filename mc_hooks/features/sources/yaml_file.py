"""YAML that people write. Every value is read as text, so `no` and `1.10` stay as typed."""

import io
import re
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML, AliasEvent, MappingNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from mc_hooks.base import validation
from mc_hooks.base.errors import Problem
from mc_hooks.features.sources.declared import MAX_CHARS

MAX_DEPTH = 8
MAX_ALIASES = 100

T = TypeVar("T")


def parse(file: str, text: str, shape: TypeAdapter[T]) -> T:
    """A mistake is a Problem that gives its line and column."""
    if len(text) > MAX_CHARS:
        raise Problem(f"{file} is over the limit of {MAX_CHARS:,} characters")
    yaml = YAML(typ="base", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        given = yaml.load(text)
        if sum(isinstance(event, AliasEvent) for event in yaml.parse(text)) > MAX_ALIASES:
            raise Problem(f"{file} is over the limit of {MAX_ALIASES} aliases")
        return shape.validate_python(given)
    except ValidationError as error:
        mark = _node_at(yaml.compose(text), error.errors()[0]["loc"]).start_mark
        cause = validation.explain(error)
    except MarkedYAMLError as error:
        mark, cause = error.problem_mark, ", ".join(filter(None, [error.context, error.problem]))
    except (YAMLError, ValueError, OverflowError, TypeError) as error:
        raise Problem(f"{file} is not YAML: {' '.join(str(error).split())}") from None
    raise Problem(f"{file}, line {mark.line + 1}, column {mark.column + 1}: {cause}")


def appended(text: str, item: object) -> str:
    """The text of a list with one more item. Its comments stay."""
    if items := _editor().load(text):
        items.append(item)
        return _dump(items)
    return "".join(f"{comment}\n" for comment in re.findall("#.*", text)) + _dump([item])


def without(text: str, index: int) -> str:
    """The text of a list without one item. The comments above the other items stay."""
    items = _editor().load(text)
    # The library counts the comments that follow an item as part of it.
    following = re.split(r"(?m)^ *[^#\s].*", _dump([items.pop(index)]))[-1]
    comments = "\n".join(re.findall("# ?(.*)", following))
    if comments and index < len(items):
        items.yaml_set_comment_before_after_key(index, before=comments)
        return _dump(items)
    return _dump(items) + following.lstrip("\n")


def _editor() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, MAX_CHARS
    return yaml


def _dump(items: object) -> str:
    _editor().dump(items, text := io.StringIO())
    return text.getvalue()


def _node_at(node: Any, steps: tuple[int | str, ...]) -> Any:
    for step in steps:
        if isinstance(node, MappingNode):
            node = next((v for key, v in node.value if str(key.value).lower() == step), node)
        elif isinstance(node, SequenceNode) and isinstance(step, int):
            node = node.value[step]
    return node
