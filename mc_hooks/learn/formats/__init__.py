"""Readers: each is a `Format`. The content tells which, never the name."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mc_hooks.base import authorship
from mc_hooks.base.errors import Problem
from mc_hooks.learn.formats import (
    chats,
    claude_code,
    codex,
    copilot,
    exports,
    gemini,
    openclaw,
    opencode,
    plain,
    streams,
)
from mc_hooks.learn.formats.databases import AgentDatabase, DatabaseFormat
from mc_hooks.learn.formats.events import Event, Format, Message, ToolUse, Transcript

# Text comes first: it may quote lines of the others, while they escape what they quote.
FORMATS: tuple[Format, ...] = (
    *chats.FORMATS,
    plain,
    gemini,
    copilot,
    codex,
    claude_code,
    openclaw,
    opencode,
    *exports.FORMATS,
)
DATABASE_FORMATS: tuple[DatabaseFormat, ...] = (opencode, openclaw)
_RESUMABLE = (claude_code, codex, copilot, gemini)
_INJECTED = authorship.named("mc-hooks-memory")
_ESCAPED_TAG = re.compile(r"&lt;(/?mc-hooks-memory)&gt;")
_HEAD_BYTES = (64 * 1024, 1024 * 1024, 16 * 1024 * 1024)


class UnknownFormat(Problem):
    pass


@contextmanager
def opened(path: Path) -> Iterator[tuple[Format, Transcript]]:
    """A file's format, and the file at its start."""
    with io.BufferedReader(io.FileIO(str(path)), streams.CHUNK) as raw:
        if file := streams.unpacked(raw):
            head = b""
            for size in _HEAD_BYTES:
                head += file.read(size - len(head))
                text = head.decode("utf-8-sig", "replace")
                if found := next((each for each in FORMATS if each.recognises(text)), None):
                    source = Transcript(
                        streams.rewound(file, head), path.stem, path=path, head=text
                    )
                    source.resumable = found in _RESUMABLE and file.seekable()
                    yield found, source
                    return
                if len(head) < size:
                    break
    raise UnknownFormat(f"{path} is in no known transcript format")


@contextmanager
def opened_database(path: str) -> Iterator[tuple[DatabaseFormat, AgentDatabase]]:
    with closing(AgentDatabase(path)) as db:
        if not (found := next((each for each in DATABASE_FORMATS if each.owns(db)), None)):
            raise UnknownFormat(f"{path} is a database in no known transcript format")
        yield found, db


def without_injected(events: Iterable[Event]) -> Iterator[Event]:
    """Recalled memories must not be learned again, wherever an agent saved them."""
    for event in events:
        if isinstance(event, ToolUse):
            event.output = _not_injected(event.output)
        elif isinstance(event, Message):
            event.text = _not_injected(event.text)
        yield event


def _not_injected(text: str) -> str:
    if "mc-hooks-memory" not in text:
        return text
    return authorship.without(_INJECTED, _ESCAPED_TAG.sub(r"<\1>", text))
