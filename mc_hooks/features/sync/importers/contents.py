"""What another tool's store holds, in our terms. Nothing here is masked yet."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from mc_hooks.base import paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.learn.formats import databases

_FIRST_LINES = 50
_MAX_LINE_BYTES = 1 << 20


def all_folders() -> list[str]:
    """Return the folders in which Claude Code has worked."""
    return list(filter(None, map(folder_of, Path(paths.claude("projects")).glob("*/"))))


def folder_of(project: Path) -> str | None:
    """Ask the transcripts in it, and the disk once Claude Code has deleted those."""
    other = None
    for folder in _working_folders(project):
        if paths.claude_slug(folder) == project.name:
            return folder
        other = other or folder
    top = f"{project.name[0]}:/" if project.name[1:3] == "--" and os.name == "nt" else "/"
    return next(_on_disk(Path(top), project.name), other)


def _working_folders(project: Path) -> Iterator[str]:
    for transcript in sorted(project.glob("*.jsonl")):
        with suppress(OSError), transcript.open("rb") as file:
            for line in islice(iter(lambda: file.readline(_MAX_LINE_BYTES), b""), _FIRST_LINES):
                with suppress(ValueError, RecursionError, AttributeError):
                    if isinstance(folder := json.loads(line).get("cwd"), str):
                        yield folder
                        break


def _on_disk(parent: Path, slug: str) -> Iterator[str]:
    with suppress(OSError):
        for child in sorted(parent.iterdir()):
            if (own := paths.claude_slug(str(child))) == slug and child.is_dir():
                yield str(child)
            elif slug.startswith(f"{own}-"):
                yield from _on_disk(child, slug)


def file_at(path: Path, name: str) -> Path:
    """A store is given as its database, or as the folder around that."""
    return path / name if os.path.isdir(path) else path


def read_tables(file: Path, tool: str, wanted: dict[str, set[str]]) -> list[list[Json]]:
    """Return the rows of each table at one moment. A table that needs no column may be absent."""
    try:
        with closing(databases.connect(file, leave_no_trace=True)) as db:
            db.execute("BEGIN")
            return [_rows(db, table, columns) for table, columns in wanted.items()]
    except (sqlite3.Error, Problem) as error:
        raise Problem(f"{file} cannot be read as a {tool} database: {error}") from None


def _rows(db: sqlite3.Connection, table: str, needed: set[str]) -> list[Json]:
    columns = {row["name"] for row in db.execute(f"PRAGMA table_info({table})")}
    if missing := sorted(needed - columns):
        lacking = f"column {table}.{missing[0]}" if columns else f"table {table}"
        raise Problem(f"it has no {lacking}")
    return [dict(row) for row in db.execute(f"SELECT * FROM {table}")] if columns else []


@dataclass(slots=True, kw_only=True)
class Item:
    project: str | None
    """An absolute folder, or else a name. It is None for a global item."""
    ts: int
    session: str | None = None


@dataclass(slots=True, kw_only=True)
class Note(Item):
    text: str
    category: str
    importance: int
    title: str = ""
    branch: str | None = None
    key: str = ""
    """What identifies it while its text is rewritten. Without a key, the text does."""
    earlier: list[str] = field(default_factory=list)
    """The texts of the notes that it replaced."""
    entities: list[str] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class Mention(Item):
    extraction: Json
    """An entity or a relationship, as `memory.entities.mention` takes it."""
    key: str


@dataclass(slots=True, kw_only=True)
class Summary(Item):
    session: str
    started: int
    parts: dict[str, str]
    """Its `title`, its `goal`, what was `done` and what is `left`."""


@dataclass
class Contents:
    notes: list[Note] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many notes were passed over, by reason."""
    problems: list[str] = field(default_factory=list)


def text_of(value: object) -> str:
    """Any field of another tool's may be missing, or of another type."""
    return value.strip() if isinstance(value, str) else ""
