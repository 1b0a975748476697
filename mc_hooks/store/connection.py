"""Connections and transactions."""

import os
import sqlite3
import time

from mc_hooks.base import paths
from mc_hooks.base.errors import Problem

Database = sqlite3.Connection

VERSION = 12
"""The number of the last migration."""
BUSY_SECONDS = 30
_TURN_SECONDS = 1.0
_PAUSE_SECONDS = 0.11
"""A writer that waits for the lock tries again every tenth of a second."""
OLDEST_SQLITE = (3, 35)


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise Problem(
            f"this Python has SQLite {sqlite3.sqlite_version}, and mc-hooks needs 3.35 or later. "
            "Reinstall it with `uv tool install --reinstall --managed-python`."
        )


def connect(path: str) -> Database:
    check_sqlite()
    db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
    db.row_factory = sqlite3.Row
    return db


def peek() -> Database | None:
    """The store for a hook: it never creates, migrates or waits. None if there is none yet."""
    if not os.path.exists(paths.home("memory.db")):
        return None
    db = connect(paths.home("memory.db"))
    db.execute("PRAGMA busy_timeout = 50")
    db.execute("PRAGMA temp_store = MEMORY")
    return db if version_of(db) else None


def cache_more(db: Database) -> None:
    """For a large batch, whose scattered writes would otherwise each read their pages again."""
    db.execute("PRAGMA cache_size = -100000")


def version_of(db: Database) -> int:
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > VERSION:
        raise Problem(
            f"{paths.home('memory.db')} is from a newer release of mc-hooks (format {found}; "
            f"this one reads up to {VERSION}). It is untouched. Upgrade mc-hooks."
        )
    return found


def has_table(db: Database, name: str) -> bool:
    """Hooks never migrate, so they ask before reading a table that an older store lacks."""
    return bool(column(db, "SELECT 1 FROM sqlite_master WHERE name = ?", name))


class transaction:
    """`with transaction(db):` takes the write lock first, and commits all or nothing. It nests."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._outermost = not db.in_transaction

    def __enter__(self) -> "transaction":
        if self._outermost:
            self._db.execute("BEGIN IMMEDIATE")
        self._began = time.monotonic()
        return self

    def let_others_write(self) -> None:
        """In long work whose steps stand alone, commit now and then, and give the lock up."""
        if self._outermost and time.monotonic() - self._began > _TURN_SECONDS:
            self._db.execute("COMMIT")
            time.sleep(_PAUSE_SECONDS)
            self.__enter__()

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._outermost and self._db.in_transaction:
            self._db.execute("ROLLBACK" if failure else "COMMIT")


class savepoint:
    """`with savepoint(db):`, in a transaction, undoes its own part alone if that fails."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def __enter__(self) -> None:
        self._db.execute("SAVEPOINT part")

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._db.in_transaction:
            if failure:
                self._db.execute("ROLLBACK TO part")
            self._db.execute("RELEASE part")


def column(db: Database, sql: str, *parameters: object) -> list[str]:
    return [row[0] for row in db.execute(sql, parameters)]
