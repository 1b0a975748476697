"""JSON Lines, streamed in bounded memory."""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from mc_hooks.base.records import Json
from mc_hooks.transcripts import streams
from mc_hooks.transcripts.events import Transcript

MAX_LINE_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 200
RECORD_START = re.compile(r'[^{\["]{0,16}(?=\{\s*")')
"""It passes over a byte order mark or a few stray characters."""
_BLANK = b" \t\r\n\0\xef\xbb\xbf"  # With the bytes of a byte order mark.


def objects(source: Transcript) -> Iterator[tuple[int, Json]]:
    """Each whole line that is an object, with its offset. A half-written last line waits."""
    while line := source.file.readline(MAX_LINE_BYTES):
        start, size, value = source.offset, len(line), None
        if size == MAX_LINE_BYTES and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = source.file.readline(streams.CHUNK)
                size += len(line)
        else:
            value = parse(line)
        if not line.endswith(b"\n"):
            # An editor may leave a whole last line unended. Use it, but do not pass it.
            if isinstance(value, dict):
                yield start, value
            return
        source.offset += size
        if isinstance(value, dict):
            yield start, value
        elif value is None and start >= source.counted and (size > len(line) or line.strip(_BLANK)):
            source.skipped += 1


def parse(line: bytes) -> Any:
    """A line's value, or None if it is not JSON or is nested too deeply."""
    value = _loads(line)
    # `replace` finds a byte several times as fast as `count` does.
    if len(line) - len(line.replace(b"[", b"").replace(b"{", b"")) <= MAX_DEPTH:
        return value
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (level := [each for each in level if isinstance(each, dict | list)]):
            return value
        level = [x for each in level for x in (each.values() if isinstance(each, dict) else each)]
    return None


def _loads(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        pass
    try:  # The slow way takes invalid UTF-8, lone surrogates and raw control characters.
        text = line.decode("utf-8-sig", "replace").strip("\0")
        start = RECORD_START.match(text)
        return json.loads(text[start.end() :] if start else text, strict=False)
    except (ValueError, RecursionError):
        return None
