"""Readers: one file per format, each a `Format`. The content tells which, never the name."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mc_hooks.base.errors import Problem
from mc_hooks.transcripts import (
    chatgpt,
    claude_ai,
    claude_code,
    codex,
    openclaw,
    opencode,
    plain,
    streams,
)
from mc_hooks.transcripts.events import Format, Transcript

# Plain text comes first: it may quote lines of the others, while they escape what they quote.
FORMATS: tuple[Format, ...] = (plain, claude_code, codex, openclaw, opencode, chatgpt, claude_ai)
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
                    yield found, Transcript(streams.rewound(file, head), path.stem)
                    return
                if len(head) < size:
                    break
    raise UnknownFormat(f"{path} is in no known transcript format")
