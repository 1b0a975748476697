"""Readers: each lists its `FORMATS`. The content tells which a file is in, never the name."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from mc_hooks.base.errors import Problem
from mc_hooks.learn.formats import claude_code, streams
from mc_hooks.learn.formats.events import Format, Transcript

_NOT_JSON = r'\A(?!\s*(?:\[\s*)?\{\s*")'
# A reader is imported and asked only if its sign is in the file's head.
# Text comes first: it may quote lines of the others, while they escape what they quote.
_SIGNS = {
    "chats": _NOT_JSON,
    "plain": _NOT_JSON,
    "gemini": '"projectHash"',
    "copilot": r'"session\.start"',
    "codex": '"(?:payload|record_type|instructions|git)"',
    "claude_code": "",
    "openclaw": "",
    "opencode": "",
    "exports": "",
}
_HEAD_BYTES = (64 * 1024, 1024 * 1024, 16 * 1024 * 1024)


class UnknownFormat(Problem):
    pass


@contextmanager
def opened(path: Path, *, from_hook: bool = False) -> Iterator[tuple[Format, Transcript]]:
    """A file's format, and the file at its start. A hook's file is Claude Code's if in doubt."""
    with io.BufferedReader(io.FileIO(str(path)), streams.CHUNK) as raw:
        if file := streams.unpacked(raw):
            head = b""
            for size in _HEAD_BYTES:
                head += file.read(size - len(head))
                text = head.decode("utf-8-sig", "replace")
                if found := next(_recognising(text), None):
                    file = streams.rewound(file, head)
                    source = Transcript(file, path.stem, path=path, head=text)
                    source.resumable = found.resumable and file.seekable()
                    yield found, source
                    return
                if len(head) < size:
                    break
    if not from_hook:
        raise UnknownFormat(f"{path} is in no known transcript format")
    with open(path, "rb") as file:
        yield claude_code.FORMATS[0], Transcript(file, path.stem, resumable=True)


def _recognising(head: str) -> Iterator[Format]:
    for reader in (name for name, sign in _SIGNS.items() if re.search(sign, head)):
        listed = import_module(f"{__name__}.{reader}").FORMATS
        yield from (each for each in listed if each.recognises(head))
