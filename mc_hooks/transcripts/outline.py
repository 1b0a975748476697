"""The top level of the JSON objects that a file starts with, even if they are cut off.

Formats are told apart by this, so that nothing nested or quoted can pass for another format.
"""

import re
from collections.abc import Iterator
from itertools import islice

from mc_hooks.base.records import Json
from mc_hooks.transcripts.lines import RECORD_START

_MAX_LINES = 200
_MAX_TOKENS = 200_000
_LINE = re.compile(r"\S.*")
_DOCUMENT = re.compile(r"\s*[\[{]")
_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)"?(\s*:)?|[][{}]')


def of_lines(head: str) -> Iterator[Json]:
    """The records of JSON Lines."""
    for line in islice(_LINE.finditer(head), _MAX_LINES):
        if line[0].startswith(("```", "~~~")) or line[0].rstrip() == "[":
            return  # What follows is a sample in Markdown, or the items of an array.
        if start := RECORD_START.match(line[0]):
            yield from islice(_objects(line[0][start.end() :]), 1)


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
