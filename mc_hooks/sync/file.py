"""The file: a header, one line for each row, and an end that counts them."""

import io
import json
import re
from collections.abc import Generator
from itertools import count
from typing import IO, Any, BinaryIO, cast

from mc_hooks.base import files
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import CATEGORIES, KINDS, REDACTED, SCOPES, Json, fingerprint
from mc_hooks.base.secrets import Masker, storable
from mc_hooks.store import transfer
from mc_hooks.store.connection import Database
from mc_hooks.store.rows import insert
from mc_hooks.transcripts import streams

FORMAT = "mc-hooks"
VERSION = 1
MAX_LINE_CHARS = 256 * 1024 * 1024
"""Capture takes lines of 32 MB, and escaping can make one six times as long."""
MAX_NUMBER = 10**14
"""As a time, this is within what every date function takes."""

_TABLES = {
    "project": "projects", "project_key": "project_keys", "capsule": "capsules",
    "observation": "observations", "window": "windows", "memory": "memories",
    "evidence": "evidence", "rival": "rivals", "fix": "fixes", "pin": "pins", "alias": "aliases",
    "mention": "mentions", "relationship": "relationships", "memory_entity": "memory_entities",
}  # fmt: skip
_OBJECTS = ("provenance", "labels")
_FLAGS = ("redacted", "verified")
_CHOICES = {
    "kind": KINDS,
    "category": CATEGORIES,
    "scope": SCOPES,
    "status": ("current", "superseded", "done", "forgotten"),
    "state": ("pending", "done", "unparsed"),
}
_RANGES = {"importance": (1, 10), "confidence": (0, 1)}
# Masking these would break what they tie together.
_REFERENCES = {
    "id", "canonical", "project", "project_id", "repo", "session", "capsule", "fingerprint",
    "memory", "observation", "window", "origin", "claimant", "other", "stamp", *_CHOICES,
}  # fmt: skip
_QUEUED = {"held": True, "again": False, "splits": 0, "attempts": 0, "retry_at": 0}


def lines(db: Database) -> Generator[str]:
    """The store at one moment. It is all ASCII, so no shell or editor can misread it."""
    yield _line({"format": FORMAT, "version": VERSION})
    written = 0
    with transfer.snapshot(db):
        for record, table in _TABLES.items():
            for row in transfer.rows(db, table):
                row |= {name: json.loads(row[name]) for name in _OBJECTS if name in row}
                row |= {name: bool(row[name]) for name in _FLAGS if name in row}
                yield _line({"record": record} | {k: v for k, v in row.items() if v is not None})
                written += 1
    yield _line({"record": "end", "records": written})


def is_export(path: str) -> bool:
    with open(path, "rb") as file:
        return f'"format":"{FORMAT}"'.encode() in file.read(100).replace(b" ", b"")


def read(source: IO[bytes], name: str, into: Database) -> None:
    """Check and mask every line, and put it in an empty store."""
    reader, number = _Reader(into), 1
    head = source.read(4)
    with io.TextIOWrapper(
        streams.rewound(cast(BinaryIO, source), head), files.encoding_of(head), "surrogateescape"
    ) as text:
        try:
            for number in count(1):  # noqa: B007
                if not (line := text.readline(MAX_LINE_CHARS if reader.started else 4096)):
                    break
                if not line.isspace():
                    reader.take(_parse(line) if reader.started else _header(line))
            if not reader.ended:
                raise Problem("the file is cut short" if reader.started else "the file is empty")
        except (Problem, UnicodeError) as error:
            cause = error if isinstance(error, Problem) else "it is not UTF-8 or UTF-16 text"
            raise Problem(f"{name}, line {number}: {cause}. Nothing was imported.") from None


class _Reader:
    def __init__(self, db: Database) -> None:
        self._db, self._mask = db, Masker()
        self._shapes = {record: transfer.shape(db, table) for record, table in _TABLES.items()}
        self._records = 0
        self.started = self.ended = False

    def take(self, given: Json) -> None:
        record = str(given.pop("record", None))
        if not self.started:
            self.started = True
        elif self.ended:
            raise Problem("there is more after the end. Import one export at a time")
        elif record == "end":
            if (promised := given.get("records")) != self._records:
                raise Problem(f"the end counts {promised!s:.20} records, but {self._records} came")
            self.ended = True
        elif record not in _TABLES:
            raise Problem(f"{record!r:.40} is no kind of record")
        elif insert(self._db, _TABLES[record], self._row(record, given)) is None:
            raise Problem(f"this {record} is in the file twice")
        else:
            self._records += 1

    def _row(self, record: str, given: Json) -> Json:
        shape = self._shapes[record]
        if unknown := given.keys() - shape.keys():
            raise Problem(f"no {record} has a field {min(unknown)!r:.40}")
        row = {name: self._value(name, given.get(name), *shape[name]) for name in shape}
        if record == "observation" and row["redacted"]:
            row |= {"content": REDACTED, "labels": "{}", "key": None}
        if record == "memory":
            if not re.fullmatch(r"[\w-]+", row["id"]):
                raise Problem(f"{row['id']!r:.40} is no memory's id")
            if (row["scope"] == "global") != (row["project_id"] is None):
                raise Problem("a memory has a project_id unless its scope is global")
            living = {"fingerprint": fingerprint(row["content"])}  # Masking may have changed it.
            row |= {"content": REDACTED, "cues": ""} if row["status"] == "forgotten" else living
        return row | _QUEUED if record == "window" else row

    def _value(self, name: str, value: Any, type_: str, required: bool) -> Any:
        if value is None:
            if required:
                raise Problem(f"{name} is missing")
            return None
        if name in _OBJECTS:
            wanted = "an object of texts" if name == "labels" else "an object"
            if isinstance(value, dict) and (
                name != "labels" or all(isinstance(label, str) for label in value.values())
            ):
                return json.dumps(self._mask.json(value))
        elif name in _FLAGS:
            wanted = "true or false"
            if isinstance(value, bool):
                return value
        elif type_ == "TEXT":
            wanted = f"one of {', '.join(_CHOICES[name])}" if name in _CHOICES else "text"
            if isinstance(value, str) and value in _CHOICES.get(name, [value]):
                return storable(value) if name in _REFERENCES else self._mask.text(value)
        else:
            low, high = _RANGES.get(name, (0, MAX_NUMBER))
            wanted = f"a {'whole ' * (type_ != 'REAL')}number from {low} to {high:,}"
            if type(value) in (int, float if type_ == "REAL" else int) and low <= value <= high:
                return value
        raise Problem(f"{name} must be {wanted}")


def _line(value: Json) -> str:
    return json.dumps(value) + "\n"


def _header(line: str) -> Json:
    try:
        header = _parse(line)
    except Problem:
        header = {}
    if header.get("format") != FORMAT or type(version := header.get("version")) is not int:
        raise Problem("this is not from `mc-hooks export`. `mc-hooks extract` reads transcripts")
    if version != VERSION:
        raise Problem(f"this is format {version}, and this release reads {VERSION}. Upgrade it")
    return header


def _parse(line: str) -> Json:
    if len(line) >= MAX_LINE_CHARS:
        raise Problem(f"it is over {MAX_LINE_CHARS:,} characters long")
    try:
        value = json.loads(line.encode())  # Bytes that were not text fail to encode.
    except json.JSONDecodeError as error:
        cut = not line.endswith("\n")
        raise Problem(
            "the file is cut short" if cut else f"it is not JSON (column {error.pos + 1})"
        ) from None
    except RecursionError:
        raise Problem("it is nested too deeply") from None
    except ValueError as error:
        if isinstance(error, UnicodeError):
            raise
        raise Problem("it has a number of too many digits") from None
    if not isinstance(value, dict):
        raise Problem("it is not a JSON object")
    return value
