"""What another tool's store holds, in our terms. Nothing here is masked yet."""

from collections import Counter
from dataclasses import dataclass, field

from mc_hooks.base.records import Json


@dataclass(slots=True, kw_only=True)
class Item:
    project: str | None
    """An absolute folder, or else a name. It is None for a global item."""
    ts: int
    session: str | None = None


@dataclass(slots=True, kw_only=True)
class Note(Item):
    text: str
    category: str
    importance: int
    title: str = ""
    branch: str | None = None
    key: str = ""
    """What identifies it while its text is rewritten. Without a key, the text does."""
    earlier: list[str] = field(default_factory=list)
    """The texts of the notes that it replaced."""
    entities: list[str] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class Mention(Item):
    extraction: Json
    """An entity or a relationship, as `memory.entities.mention` takes it."""
    key: str


@dataclass(slots=True, kw_only=True)
class Summary(Item):
    session: str
    started: int
    parts: dict[str, str]
    """Its `title`, its `goal`, what was `done` and what is `left`."""


@dataclass
class Contents:
    notes: list[Note] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many notes were passed over, by reason."""
    problems: list[str] = field(default_factory=list)


def text_of(value: object) -> str:
    """Any field of another tool's may be missing, or of another type."""
    return value.strip() if isinstance(value, str) else ""
