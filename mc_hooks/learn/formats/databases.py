"""Other programs' SQLite databases. They are only ever read."""

import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from mc_hooks.base.errors import Problem
from mc_hooks.learn.formats.events import Event
from mc_hooks.learn.formats.objects import MAX_LINE_BYTES

Marks = dict[str, int]
"""How far a session has been read. Reading moves them."""


def connect(path: Path, *, leave_no_trace: bool = False) -> sqlite3.Connection:
    """Plain `mode=ro` is safest beside a writer, but it writes the -wal and -shm files."""
    file = path.resolve()
    has_wal, has_index = (os.path.exists(f"{file}-{side}") for side in ("wal", "shm"))
    if os.access(file.parent, os.W_OK) and not leave_no_trace:
        db = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)
    elif has_wal and has_index:
        db = sqlite3.connect(f"{file.as_uri()}?mode=ro&readonly_shm=1", uri=True)
    elif has_wal:  # A copy that nobody uses. Without locks, the WAL's index can stay in memory.
        system = "win32" if os.name == "nt" else "unix"
        db = sqlite3.connect(f"{file.as_uri()}?mode=ro&vfs={system}-none", uri=True)
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
    else:
        db = sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)
    db.row_factory = sqlite3.Row
    db.text_factory = lambda data: data.decode(errors="replace")
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 4 * MAX_LINE_BYTES)
    return db


class AgentDatabase:
    def __init__(self, path: str) -> None:
        self._file = Path(path)
        self._db: sqlite3.Connection | None = None
        listed = self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        self.tables = {row["name"] for row in listed}

    def rows(self, sql: str, *given: object) -> Iterator[dict[str, Any]]:
        try:
            self._db = self._db or connect(self._file)
            yield from map(dict, self._db.execute(sql, given))
        except sqlite3.Error as error:
            self.close()
            raise Problem(f"the database cannot be read ({error})") from None

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None


class DatabaseFormat(Protocol):
    """A module in this package."""

    NAME: str

    def sessions(self, db: AgentDatabase) -> dict[str, int]:
        """When each of the user's sessions last changed."""

    def read_session(self, db: AgentDatabase, session: str, marks: Marks) -> Iterator[Event]:
        """The events that follow the marks. A few earlier ones may come again."""


def format_of(db: AgentDatabase) -> DatabaseFormat | None:
    from mc_hooks.learn.formats import openclaw, opencode  # They import this module.

    if {"session", "message", "part"} <= db.tables or "session_v2" in db.tables:
        return opencode
    return openclaw if "transcript_events" in db.tables else None
