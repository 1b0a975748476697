"""Reading another tool's SQLite file, while it may be in use, without touching its folder."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json


def file_at(path: Path, name: str) -> Path:
    """A store is given as its database, or as the folder around that."""
    return path / name if os.path.isdir(path) else path


def read_tables(file: Path, tool: str, wanted: dict[str, set[str]]) -> list[list[Json]]:
    """Return the rows of each table at one moment. A table that needs no column may be absent."""
    try:
        with closing(_connect(file.resolve())) as db:
            db.execute("BEGIN")
            return [_rows(db, table, columns) for table, columns in wanted.items()]
    except (sqlite3.Error, Problem) as error:
        raise Problem(f"{file} cannot be read as a {tool} database: {error}") from None


def _connect(file: Path) -> sqlite3.Connection:
    """Plain `mode=ro` would create the -wal and -shm files, and write to the latter."""
    has_wal, has_index = (os.path.exists(f"{file}-{side}") for side in ("wal", "shm"))
    if has_wal and has_index:
        db = sqlite3.connect(f"{file.as_uri()}?mode=ro&readonly_shm=1", uri=True)
    elif has_wal:  # A copy that nobody uses. Without locks, the WAL's index can stay in memory.
        db = sqlite3.connect(f"{file.as_uri()}?mode=ro&vfs=unix-none", uri=True)
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
    else:
        db = sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)
    db.row_factory = sqlite3.Row
    db.text_factory = lambda data: data.decode(errors="replace")
    return db


def _rows(db: sqlite3.Connection, table: str, needed: set[str]) -> list[Json]:
    columns = {row["name"] for row in db.execute(f"PRAGMA table_info({table})")}
    if missing := sorted(needed - columns):
        lacking = f"column {table}.{missing[0]}" if columns else f"table {table}"
        raise Problem(f"it has no {lacking}")
    return [dict(row) for row in db.execute(f"SELECT * FROM {table}")] if columns else []
