"""Parcels on the user's own hub, and the tables in which this device keeps track of them.

A parcel is a file of changes, or of one conversation. It is named by its device and its hash, and
is never changed, only replaced. So two machines never write one name, and a file that is half
copied is known for what it is. Call the tables' writers in a transaction.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

import orjson

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import OWNER, Change, Json
from mc_hooks.store import changes as log
from mc_hooks.store.db import EACH, Store, each

VERSION = 1
MAX_BYTES = 64 * 1024 * 1024
MAX_CHANGE_BYTES = 1024 * 1024
_NAME = re.compile(r"[0-9a-f]{12}/(changes|conversation)-([0-9a-f]{24})\.jsonl")

_IN_NO_PARCEL = "NOT EXISTS (SELECT 1 FROM parcel_changes WHERE change = seq)"
_IN_PARCELS = f"seq IN (SELECT change FROM parcel_changes WHERE parcel IN {EACH})"


class Hub(Protocol):
    def listing(self) -> Mapping[str, int | None]:
        """Return the size of everything that is there, by name. A placeholder has none."""

    def read(self, name: str, limit: int) -> bytes: ...

    def write(self, name: str, body: bytes) -> None: ...

    def delete(self, name: str) -> None: ...


def kind_of(name: str) -> str | None:
    """Return `changes` or `conversation`, or None for a file that is not a parcel."""
    match = _NAME.fullmatch(name)
    return match[1] if match else None


def is_whole(name: str, body: bytes) -> bool:
    return name.endswith(f"-{_hash(body)}.jsonl")


def pack(device: str, kind: str, lines: Iterable[bytes]) -> tuple[str, bytes]:
    """Return a name that was never used before, and the body."""
    header = {"format": "mc-hooks-sync", "version": VERSION, "nonce": os.urandom(8).hex()}
    body = b"".join([orjson.dumps(header) + b"\n", *lines])
    return f"{device}/{kind}-{_hash(body)}.jsonl", body


def fetch(hub: Hub, name: str, size: int | None) -> bytes:
    """Return what follows the header."""
    if size is None:
        raise Problem("iCloud has not downloaded it. Choose Download Now in the Finder")
    if size > MAX_BYTES:
        raise Problem(f"it is over {MAX_BYTES >> 20} MB")
    body = hub.read(name, MAX_BYTES)
    if not is_whole(name, body):
        raise Problem("it has not arrived whole")
    header, _, rest = body.partition(b"\n")
    if parse(header).get("version") != VERSION:
        raise Problem("it is in a newer format. Upgrade mc-hooks here")
    return rest


def parse(line: bytes) -> Json:
    if len(line) > MAX_CHANGE_BYTES:
        raise Problem(f"it is over {MAX_CHANGE_BYTES >> 20} MB")
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        value = None
    if not isinstance(value, dict):
        raise Problem("it is not a JSON object")
    return value


def _hash(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:24]


@dataclass(slots=True)
class Parcel:
    id: int
    name: str
    size: int
    mine: bool
    changes: int
    stale: bool
    session: str | None
    problem: str | None


def known(db: Store) -> dict[str, Parcel]:
    return {row["name"]: Parcel(*row) for row in db.execute("SELECT * FROM parcels")}


def add(
    db: Store,
    name: str,
    size: int,
    changes: Collection[str] = (),
    *,
    mine: bool = False,
    session: str | None = None,
    problem: str | None = None,
    stale: bool = False,
) -> None:
    """Note a parcel, and the ids of the changes in it. A stale one has words that are lost here."""
    sql = """INSERT INTO parcels (name, size, mine, changes, session, problem, stale)
        VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (name)
        DO UPDATE SET problem = excluded.problem, stale = stale OR excluded.stale RETURNING id"""
    [parcel] = db.column(sql, name, size, mine, len(changes), session, problem, stale)
    sql = f"INSERT OR IGNORE INTO parcel_changes SELECT ?, seq FROM changes WHERE id IN {EACH}"
    db.execute(sql, (parcel, each(changes)))


def remove(db: Store, parcel: Parcel) -> None:
    db.execute("DELETE FROM parcel_changes WHERE parcel = ?", (parcel.id,))
    db.execute("DELETE FROM parcels WHERE id = ?", (parcel.id,))


def contents(db: Store, parcels: Iterable[Parcel]) -> list[str]:
    """Return the ids of the changes in these parcels."""
    sql = f"SELECT id FROM changes WHERE {_IN_PARCELS} ORDER BY seq"
    return db.column(sql, each(p.id for p in parcels))


def only_in(db: Store, parcels: list[Parcel]) -> list[str]:
    """Return the ids of the changes that no other parcel holds."""
    sql = f"""SELECT id FROM changes WHERE {_IN_PARCELS} AND NOT EXISTS (
        SELECT 1 FROM parcel_changes WHERE change = seq AND parcel NOT IN {EACH}) ORDER BY seq"""
    return db.column(sql, *[each(p.id for p in parcels)] * 2)


def unsent(db: Store) -> list[str]:
    """Return the ids of the user's changes since the last exchange that are in no parcel."""
    cursor = log.Cursor(db, "own machines")
    sql = f"""SELECT id FROM changes WHERE seq > ? AND seq <= ?
        AND kind != 'extracted' AND author = '{OWNER}' AND {_IN_NO_PARCEL} ORDER BY seq"""
    return db.column(sql, cursor.change, cursor.last_change)


def changes(db: Store, ids: Iterable[str]) -> list[Change]:
    return log.select(db, f"id IN {EACH} ORDER BY seq", each(ids))


def sessions_after(db: Store, observation: int, change: int) -> list[str]:
    """Return the conversations that have grown, or been extracted, since these cursors."""
    sql = """SELECT session FROM observations WHERE seq > ? AND +session IS NOT NULL
        UNION SELECT session FROM changes CROSS JOIN windows ON windows.id = subject
        WHERE seq > ? AND kind = 'extracted'"""
    return list(filter(None, db.column(sql, observation, change)))
