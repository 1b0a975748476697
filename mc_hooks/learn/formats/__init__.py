"""Readers: each lists its `FORMATS`. The content tells which a file is in, never the name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from mc_hooks.learn.formats import claude_code, streams
from mc_hooks.learn.formats.events import Format, Transcript
from mc_hooks.learn.formats.streams import UnknownFormat as UnknownFormat

_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
# A reader is imported only when its turn comes.
_OF_TEXT = ("chats", "plain")
_OF_JSON = ("claude_code", "codex", "gemini", "copilot", "openclaw", "opencode", "exports")
_HEAD_BYTES = (64 * 1024, 1024 * 1024, 16 * 1024 * 1024)


@contextmanager
def opened(path: Path, *, from_hook: bool = False) -> Iterator[tuple[Format, Transcript]]:
    """A file's format, and the file at its start. A hook's file is Claude Code's if in doubt."""
    found, head = _recognised(path)
    if not (found or from_hook):
        raise UnknownFormat(path)
    found = found or claude_code.FORMATS[0]
    with streams.opened(path) as file:
        resumable = found.resumable and file.seekable()
        yield found, Transcript(file, path.stem, path=path, head=head, resumable=resumable)


def _recognised(path: Path) -> tuple[Format | None, str]:
    """Read more and more of a file's head, until it shows a format."""
    with streams.opened(path) as file:
        data = b""
        for size in _HEAD_BYTES:
            data += file.read(size - len(data))
            head = data.decode("utf-8-sig", "replace")
            # Text comes first: it may quote lines of the others, while they escape what they quote.
            for reader in _OF_JSON if _JSON.match(head) else _OF_TEXT + _OF_JSON:
                for each in import_module(f"{__name__}.{reader}").FORMATS:
                    if each.recognises(head):
                        return each, head
            if len(data) < size:
                break
    return None, ""
