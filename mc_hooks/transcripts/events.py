"""What every reader yields, and what every reader is."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from mc_hooks.base.records import Json


@dataclass(slots=True, kw_only=True)
class Event:
    id: str
    """The source's own id. It is the same whenever and wherever this event is read again."""
    session: str
    ts: int | None = None
    folder: str | None = None
    branch: str | None = None
    remote: str | None = None
    title: str | None = None
    uuid: str | None = None
    """The id to show in provenance, where `id` had to add something to be unique."""
    alias: str | None = None
    """Another id, under which an earlier read of the unfinished file may have stored this."""


@dataclass(slots=True, kw_only=True)
class Message(Event):
    role: str
    """`user` or `assistant`."""
    text: str
    speaker: str | None = None


@dataclass(slots=True, kw_only=True)
class ToolUse(Event):
    """A call together with its result, whole. Capture masks it and cuts it to size."""

    name: str
    arguments: Json = field(default_factory=dict)
    output: str = ""
    failed: bool = False
    exit_code: int | None = None
    command: str | None = None
    diff: str | None = None
    paths: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Transcript:
    """An open transcript, as UTF-8 bytes."""

    file: BinaryIO
    name: str
    """The file's name without its suffix: the session's id, if the content gives none."""
    offset: int = 0
    """The end of the last whole line that was read."""
    unanswered: int | None = None
    """The start of the first line that must be read again, such as a call without its result."""
    skipped: int = 0
    """Lines and values that were broken or past a limit."""
    counted: int = 0
    """An earlier read has counted the skipped lines before this offset."""
    path: Path = Path()
    head: str = ""
    """The text at its start, from which its format was told."""
    resumable: bool = False
    """Whether the next read can start where this one ends."""
    state: Json = field(default_factory=dict)
    """What a reader keeps for the next read. It must hold no message text."""


class Format(Protocol):
    """A module in this package."""

    NAME: str

    def recognises(self, head: str) -> bool:
        """Whether a file that starts with this text is in this format."""

    def read(self, source: Transcript) -> Iterator[Event]:
        """Its conversation and tool activity in order, without machine text."""


def as_text(value: Any) -> str | None:
    """A field that should be a string, or None if it is empty or something else."""
    return value if isinstance(value, str) and value else None


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def blocks(content: Any) -> list[Json]:
    """Message content, which may be a plain string, as a list of blocks."""
    if content is None:
        return []
    items = content if isinstance(content, list) else [content]
    if len(items) == 1 and isinstance(items[0], dict):  # Nearly always, and on a hot path.
        return items
    return [
        {"type": "text", "text": item} if isinstance(item, str) else item
        for item in items
        if isinstance(item, str | dict)
    ]


def text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(text for block in blocks(content) if (text := as_text(block.get("text"))))


def speech_in(content: Any) -> str:
    """The `text` blocks alone, without thinking or tool activity."""
    spoken = [block for block in blocks(content) if block.get("type") == "text"]
    return text_of(spoken).strip() if spoken else ""


def lineage(nodes: Json, leaf: Any, link: str) -> list[tuple[str, Json]]:
    """The ids and nodes from a tree's root to `leaf`. The other branches are abandoned edits."""
    path: dict[str, Json] = {}
    while isinstance(leaf, str) and leaf in nodes and leaf not in path:
        path[leaf] = as_object(nodes[leaf])
        leaf = path[leaf].get(link)
    return list(reversed(path.items()))
