"""Readers: one file per format, each a `Format`. The content tells which, never the name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mc_hooks.errors import Problem
from mc_hooks.transcripts import claude_code
from mc_hooks.transcripts.events import Format, Source

FORMATS: tuple[Format, ...] = (claude_code,)
_HEAD_BYTES = 256 * 1024


class UnknownFormat(Problem):
    pass


@contextmanager
def opened(path: Path) -> Iterator[tuple[Format, Source]]:
    """A file's format, and the file at its start."""
    with path.open("rb", buffering=1024 * 1024) as file:
        head = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
        file.seek(0)
        found = next((each for each in FORMATS if each.recognises(head)), None)
        if found is None:
            raise UnknownFormat(f"{path} is in no known transcript format")
        yield found, Source(file, path.stem)
