"""JSON Lines, streamed in bounded memory, and the keys that a file starts with.

Formats are told apart by this, so that nothing nested or quoted can pass for another format.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import orjson

from mc_hooks.base.records import Json
from mc_hooks.learn.formats import streams
from mc_hooks.learn.formats.events import Transcript

MAX_LINE_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 200
_BLANK = b" \t\r\n\0\xef\xbb\xbf"  # With the bytes of a byte order mark.

_MAX_LINES = 200
_MAX_TOKENS = 200_000
_LINE = re.compile(r"\S.*")
_RECORD = re.compile(r'[\0\ufeff]*\{\s*"')
_DOCUMENT = re.compile(r"\s*[\[{]")
_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)"?(\s*:)?|[][{}]')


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
        return json.loads(line.strip(b"\0").decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError):
        return None


def of_lines(head: str) -> Iterator[Json]:
    """The records of JSON Lines."""
    for line in islice(_LINE.finditer(head), _MAX_LINES):
        if line[0].startswith(("```", "~~~")) or line[0].rstrip() == "[":
            return  # What follows is a sample in Markdown, or the items of an array.
        if _RECORD.match(line[0]):
            yield from islice(_objects(line[0]), 1)


def of_document(head: str) -> Iterator[Json]:
    """The object that is a JSON document, or the objects in its array."""
    return _objects(head if _DOCUMENT.match(head) else "")


def _objects(text: str) -> Iterator[Json]:
    """Strings keep their start, containers are emptied, and other values become None."""
    found: Json = {}
    depth, key = 0, ""
    for token in islice(_TOKEN.finditer(text), _MAX_TOKENS):
        mark = text[token.start()]
        if depth == 0:
            depth = int(mark == "{")
        elif mark in "{[":
            if depth == 1:
                found[key] = {} if mark == "{" else []
            depth += 1
        elif mark in "}]":
            depth -= 1
            if depth == 0:
                yield found
                found = {}
        elif depth == 1 and token[2]:
            key = token[1]
            found[key] = None
        elif depth == 1:
            found[key] = token[1][:100]
    if found:
        yield found
