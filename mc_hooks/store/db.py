"""The store: its connection, its transactions and its small named values."""

import _sqlite3 as sqlite3  # The same, without the `datetime` that would slow the hooks.
import os
import time

from mc_hooks.base import paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.settings import Settings

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    from mc_hooks.base.secrets import Masker
    from mc_hooks.store.erase import Holder

VERSION = 16
"""The number of the last migration."""
BUSY_SECONDS = 30
_TURN_SECONDS = 1.0
_PAUSE_SECONDS = 0.11
"""A writer that waits for the lock tries again every tenth of a second."""
OLDEST_SQLITE = (3, 35)

EACH = "(SELECT value FROM json_each(?))"
"""SQL for a list of any length, passed through `each`."""


def check_sqlite() -> None:
    if tuple(map(int, sqlite3.sqlite_version.split("."))) < OLDEST_SQLITE:
        raise Problem(
            f"this Python has SQLite {sqlite3.sqlite_version}, and mc-hooks needs 3.35 or later. "
            "Reinstall it with `uv tool install --reinstall --managed-python`."
        )


class Store(sqlite3.Connection):
    """`memory.db`, with the settings under which it was opened. Hooks load it, so it is light."""

    holders: "Iterable[Holder]"
    """The places that hold text. The app sets them, because only it knows the features."""

    def __init__(self, path: str, settings: Settings | None = None) -> None:
        check_sqlite()
        super().__init__(path, timeout=BUSY_SECONDS, isolation_level=None)
        self.row_factory = sqlite3.Row
        self.execute("PRAGMA secure_delete = ON")
        self.settings = settings or Settings()
        self._mask: Masker | None = None

    @property
    def mask(self) -> "Masker":
        """What every text passes on its way in."""
        if not self._mask:
            from mc_hooks.base.secrets import Masker  # It would slow the hooks.

            self._mask = Masker(self.settings)
        return self._mask

    def transaction(self) -> "_Transaction":
        """Take the write lock first, and commit all or nothing. It nests."""
        return _Transaction(self)

    def column(self, sql: str, *parameters: object, **named: object) -> list[str]:
        return [row[0] for row in self.execute(sql, named or parameters)]

    def value(self, sql: str, *parameters: object, **named: object) -> "Any":
        """Return the first column of the first row, or None if there is no row."""
        row = self.execute(sql, named or parameters).fetchone()
        return row and row[0]

    def insert(self, table: str, row: "Mapping[str, Any]", *, replace: bool = False) -> int | None:
        """Return the new row's number, or None if the row was there already."""
        statement = "REPLACE" if replace else "INSERT OR IGNORE"
        sql = f"{statement} INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        cursor = self.execute(sql, tuple(row.values()))
        return cursor.lastrowid if cursor.rowcount else None

    def update(self, table: str, id_: str, /, **values: object) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        self.execute(f"UPDATE {table} SET {columns} WHERE id = ?", (*values.values(), id_))

    def delete(self, table: str, column: str, value: object) -> None:
        self.execute(f"DELETE FROM {table} WHERE {column} = ?", (value,))

    def index(self, name: str, texts: "Iterable[tuple[Any, str]]", *, remove: bool = False) -> None:
        """Make rows searchable by their numbers. Removing one takes the text that it was given."""
        command = "'delete'" if remove else "NULL"
        self.executemany(
            f"INSERT INTO {name} ({name}, rowid, text) VALUES ({command}, ?, ?)", texts
        )

    def state(self, name: str) -> str | None:
        """Return a small named value, such as a count."""
        found: str | None = self.value("SELECT value FROM state WHERE name = ?", name)
        return found

    def set_state(self, name: str, value: str | None) -> None:
        if value is None:
            self.delete("state", "name", name)
        else:
            self.execute("REPLACE INTO state VALUES (?, ?)", (name, value))

    def cache_more(self) -> None:
        """For a large batch, whose scattered writes would each read their pages again."""
        self.execute("PRAGMA cache_size = -100000")


def peek() -> Store | None:
    """The store for a hook: it never creates, migrates or waits. None if it is absent or old."""
    if not os.path.exists(paths.home("memory.db")):
        return None
    db = Store(paths.home("memory.db"))
    db.execute("PRAGMA busy_timeout = 50")
    db.execute("PRAGMA temp_store = MEMORY")
    if version_of(db) == VERSION:
        return db
    db.close()
    return None


def version_of(db: Store) -> int:
    found: int = db.value("PRAGMA user_version")
    if found > VERSION:
        raise Problem(
            f"{paths.home('memory.db')} is from a newer release of mc-hooks (format {found}; "
            f"this one reads up to {VERSION}). It is untouched. Upgrade mc-hooks."
        )
    return found


class _Transaction:
    def __init__(self, db: Store) -> None:
        self._db = db
        self._outermost = not db.in_transaction

    def __enter__(self) -> "_Transaction":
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


def each(values: "Iterable[object]") -> str:
    import json  # It would slow the hooks.

    return json.dumps(list(values))


def values_of(record: "Any", *, without: tuple[str, ...] = ()) -> "dict[str, Any]":
    return {name: getattr(record, name) for name in record.__slots__ if name not in without}
