"""The objects in JSON Lines and in large JSON documents, streamed in bounded memory.

Formats are told apart by the objects' outlines, so that nothing nested or quoted can mislead.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import orjson

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.learn.formats import streams
from mc_hooks.learn.formats.events import Transcript
from mc_hooks.learn.formats.values import as_object

MAX_LINE_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 200
_BLANK = b" \t\r\n\0\xef\xbb\xbf"  # With the bytes of a byte order mark.

_MAX_LINES = 200
_MAX_TOKENS = 200_000
_LINE = re.compile(r"\S.*")
_RECORD = re.compile(r'[\0\ufeff]*\{\s*"')
_DOCUMENT = re.compile(r"\s*[\[{]")
_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)"?(\s*:)?|[][{}]')

MAX_OBJECT_BYTES = 128 * 1024 * 1024

_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_HIGH, _LOW = rb"\\u[dD][89abAB][0-9a-fA-F]{2}", rb"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPE = re.compile(rb"(\\\\|%b%b)|%b|%b" % (_HIGH, _LOW, _HIGH, _LOW))
_ESCAPE_BYTES = b"\\u0123456789abcdefABCDEF"


def in_lines(source: Transcript) -> Iterator[tuple[int, Json]]:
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


def object_in(text: str | bytes) -> Json:
    """The object that a text is, or else an empty one."""
    return as_object(parse(text if isinstance(text, bytes) else text.encode("utf-8", "replace")))


def _loads(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        pass
    try:  # The slow way takes invalid UTF-8, lone surrogates and raw control characters.
        return json.loads(line.strip(b"\0").decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError):
        return None


def outlines_of_lines(head: str) -> Iterator[Json]:
    """The records of JSON Lines."""
    for line in islice(_LINE.finditer(head), _MAX_LINES):
        if line[0].startswith(("```", "~~~")) or line[0].rstrip() == "[":
            return  # What follows is a sample in Markdown, or the items of an array.
        if _RECORD.match(line[0]):
            yield from islice(_outlines(line[0]), 1)


def outlines_of_document(head: str) -> Iterator[Json]:
    """The object that is a JSON document, or the objects in its array."""
    return _outlines(head if _DOCUMENT.match(head) else "")


def _outlines(text: str) -> Iterator[Json]:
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


def in_document(source: Transcript, *, split: str | None = None) -> Iterator[Json]:
    """The document if it is an object, else each object in its array, one at a time.

    An object whose array under `split` follows its other fields comes once for each item.
    """
    from ijson import ObjectBuilder

    builder, too_deep, size = ObjectBuilder(), 0, 0
    stack = builder.containers
    for length, tokens in _parsed(source):
        size += length
        if size > MAX_OBJECT_BYTES:
            raise Problem(f"one conversation in the export is over {MAX_OBJECT_BYTES >> 20} MB")
        for kind, value in tokens:
            step = _STEPS.get(kind, 0)
            if too_deep or len(stack) + step > MAX_DEPTH:
                source.skipped += not too_deep
                too_deep += step
            elif stack or kind == "start_map":
                # The parser can give floats itself, but then fails on integers past 64 bits.
                builder.event(kind, float(value) if isinstance(value, Decimal) else value)
                top = builder.value
                if not stack or (step < 0 and stack[-1] is top.get(split) and len(top) > 1):
                    size = 0
                    yield top
                    if stack:
                        stack[-1].clear()


def _parsed(source: Transcript) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    """Each chunk's size and tokens. The tokens before a fault come out before it is raised."""
    import ijson

    tokens = ijson.sendable_list()
    parser = ijson.basic_parse_coro(tokens, multiple_values=True)
    for chunk in chain(_without_lone_surrogates(streams.recoded(source.file)), [None]):
        fault = None
        try:
            parser.close() if chunk is None else parser.send(chunk)
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            # Only the first line: the rest quotes the export, which is not masked yet.
            reason = re.split(r"\n|\\n", str(error))[0]
            fault = "is cut short" if chunk is None else f"is corrupt ({reason})"
        yield len(chunk or b""), tokens
        tokens.clear()
        if fault:
            raise Problem(f"the export {fault}. What came before was read. Export it again.")


def _without_lone_surrogates(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Replace escaped lone surrogates, which make the parser fail or drop what follows."""
    held = b""
    for chunk in chunks:
        text = held + chunk
        whole = text.rstrip(_ESCAPE_BYTES)  # No escape may be cut in two.
        if len(text) - len(whole) > 8 * streams.CHUNK:
            whole = text
        held = text[len(whole) :]
        if whole:
            yield _ESCAPE.sub(lambda escape: escape[1] or rb"\ufffd", whole)
    if held:
        yield held
