"""The short form in which a captured observation's provenance is stored.

`file` is a row of `provenance_files`, `role` is left to its column, and an argument that repeats
the first of `paths` is `[]`. The rest is as it is shown, so SQL can read `paths` and `command`.
"""

import json
import sqlite3
from collections.abc import Callable

from mc_hooks.base.records import TRANSCRIPT, Json, Observation
from mc_hooks.store.connection import Database, column


def file_number(db: Database, path: str) -> int:
    db.execute("INSERT OR IGNORE INTO provenance_files (path) VALUES (?)", (path,))
    return int(column(db, "SELECT number FROM provenance_files WHERE path = ?", path)[0])


def packed(o: Observation, number_of: Callable[[str], int]) -> Json:
    if o.source != TRANSCRIPT or "file" not in o.provenance:
        return o.provenance
    short: Json = o.provenance | {"file": number_of(str(o.provenance["file"]))}
    if o.role and short.get("role") == o.role:
        del short["role"]
    if path := _first_path(short):
        short["arguments"] = {k: [] if v == path else v for k, v in short["arguments"].items()}
    return short


def unpacked(db: Database, row: sqlite3.Row | Json) -> Json:
    found: Json = json.loads(row["provenance"])
    if row["source"] != TRANSCRIPT or not isinstance(found.get("file"), int):
        return found
    sql = "SELECT path FROM provenance_files WHERE number = ?"
    found["file"] = next(iter(column(db, sql, str(found["file"]))), found["file"])
    if row["role"] and not row["redacted"]:
        found.setdefault("role", row["role"])
    if path := _first_path(found):
        found["arguments"] = {k: path if v == [] else v for k, v in found["arguments"].items()}
    return found


def _first_path(provenance: Json) -> object:
    """None unless there are arguments too. An imported provenance can have any shape."""
    paths = provenance.get("paths")
    usable = paths and isinstance(paths, list) and isinstance(provenance.get("arguments"), dict)
    return provenance["paths"][0] if usable else None
