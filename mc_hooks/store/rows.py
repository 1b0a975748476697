"""Between rows and dataclasses whose fields have the columns' names."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from mc_hooks.store.connection import Database

EACH = "(SELECT value FROM json_each(?))"
"""SQL for a list of any length, passed through `each`."""


def each(values: Iterable[object]) -> str:
    return json.dumps(list(values))


def values_of(record: Any, *, without: tuple[str, ...] = ()) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__slots__ if name not in without}


def insert(
    db: Database, table: str, row: Mapping[str, Any], *, replace: bool = False
) -> int | None:
    """The new row's number, or None if the row was there already."""
    statement = "REPLACE" if replace else "INSERT OR IGNORE"
    sql = f"{statement} INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    cursor = db.execute(sql, tuple(row.values()))
    return cursor.lastrowid if cursor.rowcount else None
