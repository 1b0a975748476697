"""Small named values, such as a count or a cursor."""

from mc_hooks.store.connection import Database, column

MAX_LAG = 100
"""A cursor may stay behind this many rows that mean nothing to it, to spare a write each time."""


def get(db: Database, name: str) -> str | None:
    return next(iter(column(db, "SELECT value FROM state WHERE name = ?", name)), None)


def put(db: Database, name: str, value: str | None) -> None:
    if value is None:
        db.execute("DELETE FROM state WHERE name = ?", (name,))
    else:
        db.execute("REPLACE INTO state VALUES (?, ?)", (name, value))
