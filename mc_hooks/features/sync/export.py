"""Exports: a header, one line for each row, and an end that counts them.

An import goes into a scratch store first, so a bad file changes nothing."""

import json
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import IO

from mc_hooks.base import files
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.base.records import OF_PROJECTS, Change, Json, Memory, fingerprint
from mc_hooks.features.sync import conversations, hubs, sharing
from mc_hooks.features.sync.checking import Checker
from mc_hooks.memory import apply, cleanup, forget, seeding
from mc_hooks.store import changes as log
from mc_hooks.store import ledger, transfer
from mc_hooks.store.db import Store, values_of
from mc_hooks.store.schema import copy_of

FORMAT = "mc-hooks"
VERSION = 3
"""Version 1 had no changes, and 2 fewer kinds. A row that no change accounts for gets one."""
MAX_LINE_CHARS = 256 * 1024 * 1024
"""Capture takes lines of 32 MB, and escaping can make one six times as long."""

_TABLES = {
    "project": "projects", "project_key": "project_keys", "capsule": "capsules",
    "observation": "observations", "window": "windows", "memory": "memories",
    "evidence": "evidence", "rival": "rivals", "fix": "fixes", "pin": "pins", "alias": "aliases",
    "mention": "mentions", "relationship": "relationships", "memory_entity": "memory_entities",
    "change": "changes",
}  # fmt: skip
_OBJECTS = ("provenance", "labels", "data", "words")
_FLAGS = ("redacted", "verified")
_QUEUED = {"held": True, "again": False, "splits": 0, "attempts": 0, "retry_at": 0}


def lines(db: Store) -> Generator[str]:
    """The store at one moment. It is all ASCII, so no shell or editor can misread it."""
    with transfer.snapshot(db):
        yield from _file({record: transfer.rows(db, table) for record, table in _TABLES.items()})


def conversation(db: Store, session: str) -> Generator[str]:
    """One session. What is not extracted yet is left to the machine that captured it."""
    windows = transfer.rows(db, "windows", session=session)
    return _file(
        {
            "capsule": transfer.rows(db, "capsules", id=session),
            "observation": transfer.rows(db, "observations", session=session),
            "window": (window for window in windows if window["state"] != "pending"),
        }
    )


def shareable(db: Store, project: str) -> Generator[str]:
    """What a team would get of a project."""

    def row_of(memory: Memory) -> Json:
        fixed = {"scope": "project", "project_id": project, "status": "current", "verified": True}
        own = {"id": memory.id, "fingerprint": fingerprint(memory.content), "confirmations": 1}
        return own | fixed | sharing.as_shared(db, memory).model_dump(exclude={"rivals"})

    with transfer.snapshot(db):
        keys = transfer.rows(db, "project_keys", project=project)
        records = {
            "project": transfer.rows(db, "projects", id=project),
            "project_key": (k for k in keys if not k["key"].startswith(("dir:", "remote:/"))),
            "memory": map(row_of, sharing.of_project(db, project)),
        }
        yield from _file(records)


def _file(records: Mapping[str, Iterable[Json]]) -> Generator[str]:
    yield _line({"format": FORMAT, "version": VERSION})
    written = 0
    for record, rows in records.items():
        for row in rows:
            row |= {name: json.loads(row[name]) for name in _OBJECTS if name in row}
            row |= {name: bool(row[name]) for name in _FLAGS if name in row}
            yield _line({"record": record} | {k: v for k, v in row.items() if v is not None})
            written += 1
    yield _line({"record": "end", "records": written})


def is_export(path: str) -> bool:
    with open(path, "rb") as file:
        return f'"format":"{FORMAT}"'.encode() in file.read(100).replace(b" ", b"")


def read(source: IO[bytes], name: str, into: Store) -> None:
    """Check and mask every line, and put it in an empty store."""
    check, number = Checker(), 0
    fields = {record: transfer.fields(into, table) for record, table in _TABLES.items()}

    def next_line(limit: int = MAX_LINE_CHARS) -> str:
        nonlocal number
        number += 1
        while (line := text.readline(limit)).isspace():
            number += 1
        return line

    def store(record: str, given: Json) -> None:
        if record not in _TABLES:
            raise Problem(f"{record!r:.40} is no kind of record")
        if record == "change":
            row = values_of(check.change(given))
        else:
            row = check.row(record, fields[record], given)
        row |= {column: json.dumps(row[column]) for column in _OBJECTS if column in row}
        if into.insert(_TABLES[record], row | _QUEUED if record == "window" else row) is None:
            raise Problem(f"this {record} is in the file twice")

    with files.open_text(source, "surrogateescape") as text:
        try:
            _check_header(next_line(4096))
            came = 0
            while (given := _parse(next_line())).get("record") != "end":
                store(str(given.pop("record", None)), given)
                came += 1
            if (promised := given.get("records")) != came:
                raise Problem(f"the end counts {promised!s:.20} records, but {came} came")
            if next_line():
                raise Problem("there is more after the end. Import one export at a time")
        except (Problem, UnicodeError) as error:
            cause = error if isinstance(error, Problem) else "it is not UTF-8 or UTF-16 text"
            raise Problem(f"{name}, line {number}: {cause}. Nothing was imported.") from None


def _line(value: Json) -> str:
    return json.dumps(value) + "\n"


def _check_header(line: str) -> None:
    if not line:
        raise Problem("the file is empty")
    try:
        header = _parse(line)
    except Problem:
        header = {}
    if header.get("format") != FORMAT or type(version := header.get("version")) is not int:
        raise Problem("this is not from `mc-hooks export`. `mc-hooks extract` reads transcripts")
    if not 1 <= version <= VERSION:
        raise Problem(
            f"this is format {version}, and this release reads up to {VERSION}. Upgrade it"
        )


def _parse(line: str) -> Json:
    if len(line) >= MAX_LINE_CHARS:
        raise Problem(f"it is over {MAX_LINE_CHARS:,} characters long")
    try:
        value = json.loads(line.encode())  # Bytes that were not text fail to encode.
    except json.JSONDecodeError as error:
        is_whole = line.endswith("\n")
        cause = f"it is not JSON (column {error.pos + 1})" if is_whole else "the file is cut short"
        raise Problem(cause) from None
    except RecursionError:
        raise Problem("it is nested too deeply") from None
    except ValueError as error:
        if isinstance(error, UnicodeError):
            raise
        raise Problem("it has a number of too many digits") from None
    if not isinstance(value, dict):
        raise Problem("it is not a JSON object")
    return value


@dataclass
class Merged:
    observations: int
    memories: int
    forgotten: int
    """How many memories and observations were erased here."""
    pending: int
    still_in: list[str]
    """Notes that hold erased text, and that only the user may change."""


def merge(
    db: Store, source: IO[bytes], name: str, agrees: Callable[[Merged], bool] | None = None
) -> Merged | None:
    """`agrees` is first shown what a copy of the store would gain and lose."""
    with transfer.staging() as theirs, theirs.transaction():
        read(source, name, theirs)
        changes = list(chain(log.select(theirs, "1 ORDER BY seq"), seeding.changes_for(theirs)))
        for change in changes if hubs.load().teams else ():  # Else `team join` will ask.
            if change.kind == "stated":
                change.data["repository"] = sharing.IMPORTED
        if agrees:
            with closing(copy_of(db)) as trial:
                preview = _take(trial, theirs, changes)
            if not agrees(preview):
                return None
        with cleanup.exclusive():
            return replace(_take(db, theirs, changes), still_in=cleanup.finish(db))


def _take(db: Store, theirs: Store, changes: list[Change]) -> Merged:
    before = transfer.counts(db)
    apply.receive(db, (change for change in changes if change.kind in OF_PROJECTS))
    # An extraction in flight would write its window back over the merged one.
    with lock("history"), lock("worker"):
        renamed = conversations.merge(db, theirs)
    apply.receive(db, (_in_our_windows(change, renamed) for change in changes))
    forget.resume(db)  # A whole session or project may have been forgotten there.
    after = transfer.counts(db, among=before)
    return Merged(
        observations=after["observations"] - before["observations"],
        memories=max(0, after["memories"] - before["memories"]),
        forgotten=max(0, after["forgotten"] - before["forgotten"]),
        pending=ledger.queue(db)["pending"],
        still_in=[],
    )


def _in_our_windows(change: Change, renamed: dict[str, str]) -> Change:
    """A window has another id here if the two sides saw different parts of its session."""
    if window := renamed.get(change.data.get("window", "")):
        change = replace(change, data=change.data | {"window": window})
    return replace(change, subject=renamed.get(change.subject, change.subject))
