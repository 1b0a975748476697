"""What `sources.yaml` may hold, and how it is read and edited."""

import io
import operator
import os
import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import AfterValidator as After
from pydantic import (
    AnyHttpUrl,
    BaseModel,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic import BeforeValidator as Before
from ruamel.yaml import YAML, AliasEvent, MappingNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from mc_hooks.base import clock, keys, paths, validation
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import TRANSCRIPT, Json, Observation, fold
from mc_hooks.features.sources import MAX_CHARS

CONNECTORS = {
    "memory": ("key",),
    "webhook": ("key", "labels", "project"),
    "git": ("path", "key", "labels"),
    "reference": ("path", "key", "labels", "project"),
}
"""Each connector, and what its `config` may hold."""
FIRINGS = "trigger"
"""The source of the observations that record a trigger's firing."""
RESERVED = (TRANSCRIPT, "log", "journal", FIRINGS)
MAX_COUNT = 1000
"""The most events that a trigger can count."""
MAX_DEPTH = 8
MAX_ALIASES = 100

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

_BLANK: tuple[object, ...] = (None, "", "~", "null", [], {})

Text = Annotated[str, Field(pattern=r"^\P{Cc}*\s*$"), After(str.strip)]
T = TypeVar("T")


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


def _condition(text: object) -> Condition:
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


def _checked(convert: Callable[[Any], object]) -> After:
    """Pydantic notes the place of a ValueError, but not that of a Problem."""

    def check(given: Any) -> object:
        try:
            return convert(given)
        except Problem as problem:
            raise ValueError(problem) from None

    return After(check)


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", fold(text)):
        raise Problem(f"{text!r:.80} is not a name of up to 64 letters, digits, `_`, `-` and `.`")
    return fold(text)


def _listed(given: object) -> object:
    return given if isinstance(given, list) else [given]


def _unique(items: list[Any]) -> list[Any]:
    names = [item.name for item in items]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"there is already a {type(items[0]).__name__.lower()} {twice!r}")
    return items


def _connector(name: str) -> str:
    if name not in CONNECTORS:
        raise ValueError(f"a connector is one of {', '.join(CONNECTORS)}")
    return name


def _labels(given: object) -> dict[str, str]:
    """Either `service=checkout` or `{service: checkout}`."""
    return keys.labels_of(given) if isinstance(given, str) else keys.checked(given)


Name = Annotated[Text, _checked(_name)]
Labels = Annotated[Any, _checked(_labels)]
Duration = Annotated[int, PlainValidator(str), _checked(clock.duration)]


class Options(BaseModel, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> Any:
        """Names may have any letter case, and an option that is left blank is not given."""
        if not isinstance(given, dict):
            return {} if given in _BLANK else given
        return {str(name).lower(): value for name, value in given.items() if value not in _BLANK}


class FrontMatter(Options, extra="ignore"):
    labels: Labels = {}


class Trigger(Options):
    name: Name
    selector: Labels
    when: Annotated[list[Annotated[Any, _checked(_condition)]], Before(_listed)] = []
    count: int = Field(default=1, ge=1, le=MAX_COUNT)
    window: Duration = 0
    cooldown: Annotated[Duration, Field(ge=1000)] = 5 * clock.MINUTE
    url: AnyHttpUrl | None = None

    @model_validator(mode="after")
    def _count_has_window(self) -> Self:
        if len({"count", "window"} & self.model_fields_set) == 1:
            raise ValueError("`count` and `window` go together")
        return self

    def to_json(self) -> Json:
        """Only the URL's host is shown, because the rest is often a secret."""
        shown = self.model_dump(exclude={"when", "url"})
        return shown | {"when": [*map(" ".join, self.when)], "posts_to": self.url and self.url.host}


class Config(Options):
    path: Text = ""
    key: Annotated[Labels, After(keys.key_of)] = ""
    labels: Labels = {}
    project: Text = ""


class Source(Options):
    name: Name
    connector: Annotated[Text, After(str.lower), After(_connector)]
    config: Config = Config()
    triggers: Annotated[list[Trigger], Before(_listed), After(_unique)] = []

    @model_validator(mode="after")
    def _suits_its_connector(self) -> Self:
        if self.name in RESERVED:
            raise ValueError(f"the names {', '.join(RESERVED)} are taken by mc-hooks")
        allowed = CONNECTORS[self.connector]
        if others := self.config.model_fields_set - set(allowed):
            raise ValueError(f"{min(others)!r} is not one of {', '.join(allowed)}")
        if "path" in allowed and not self.config.path:
            raise ValueError(f"a {self.connector} source needs `path` in its `config`")
        if self.connector == "reference" and self.triggers:
            raise ValueError("a reference source has no events for a trigger to watch")
        if self.connector == "memory":
            self.config.key = self.config.key or keys.FALLBACK
        return self

    @property
    def key(self) -> str:
        """The key of an event that names none."""
        return str(self.config.key or self.name)

    @property
    def path(self) -> str:
        """A relative path starts at the folder of sources.yaml."""
        return paths.home(os.path.expanduser(self.config.path))

    def to_json(self) -> Json:
        triggers = [trigger.to_json() for trigger in self.triggers]
        return self.model_dump(exclude_defaults=True, exclude={"triggers"}) | {
            "config": self.config.model_dump(exclude_defaults=True),
            "triggers": triggers,
        }


SOURCES: TypeAdapter[list[Source]] = TypeAdapter(
    Annotated[list[Source], Before(lambda given: [] if given in _BLANK else given), After(_unique)]
)
FRONT_MATTER = TypeAdapter(FrontMatter)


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
