"""What `sources.yaml` may hold: sources and their triggers."""

import operator
import os
import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator as After
from pydantic import AnyHttpUrl, BaseModel, Field, PlainValidator, TypeAdapter, model_validator
from pydantic import BeforeValidator as Before

from mc_hooks.base import clock, keys, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json, Observation, fold
from mc_hooks.features.sources import declared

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
    if name not in declared.CONNECTORS:
        raise ValueError(f"a connector is one of {', '.join(declared.CONNECTORS)}")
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
    when: Annotated[list[Annotated[Any, _checked(parse)]], Before(_listed)] = []
    count: int = Field(default=1, ge=1, le=declared.MAX_COUNT)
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
        if self.name in declared.RESERVED:
            raise ValueError(f"the names {', '.join(declared.RESERVED)} are taken by mc-hooks")
        allowed = declared.CONNECTORS[self.connector]
        if others := self.config.model_fields_set - set(allowed):
            raise ValueError(f"{min(others)!r} is not one of {', '.join(allowed)}")
        if "path" in allowed and not self.config.path:
            raise ValueError(f"a {self.connector} source needs `path` in its `config`")
        if self.connector == "reference" and self.triggers:
            raise ValueError("a reference source has no events for a trigger to watch")
        if self.connector == "memory":
            self.config.key = self.config.key or declared.FALLBACK_KEY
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
