"""What this device knows of the user's own hub: its parcels, and the changes in each.

Call the writers in a transaction.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from mc_hooks.base.records import OWNER, Change
from mc_hooks.store import changes as log
from mc_hooks.store.db import EACH, Store, each

_IN_NO_PARCEL = "NOT EXISTS (SELECT 1 FROM parcel_changes WHERE change = seq)"
_IN_PARCELS = f"seq IN (SELECT change FROM parcel_changes WHERE parcel IN {EACH})"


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
    mine: bool,
    session: str | None = None,
    problem: str | None = None,
) -> None:
    """Note a parcel, and the ids of the changes in it."""
    sql = """INSERT INTO parcels (name, size, mine, changes, session, problem)
        VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (name) DO UPDATE SET problem = excluded.problem RETURNING id"""
    [parcel] = db.column(sql, name, size, mine, len(changes), session, problem)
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


def unsent(db: Store, after: int, until: int) -> list[str]:
    """Return the ids of the user's changes in this part of the log that are in no parcel."""
    sql = f"""SELECT id FROM changes WHERE seq > ? AND seq <= ?
        AND kind != 'extracted' AND author = '{OWNER}' AND {_IN_NO_PARCEL} ORDER BY seq"""
    return db.column(sql, after, until)


def changes(db: Store, ids: Iterable[str]) -> list[Change]:
    return log.select(db, f"id IN {EACH} ORDER BY seq", each(ids))


def logged(db: Store, ids: Iterable[str]) -> set[str]:
    return set(db.column(f"SELECT id FROM changes WHERE id IN {EACH}", each(ids)))


def sessions_after(db: Store, observation: int, change: int) -> list[str]:
    """Return the conversations that have grown, or been extracted, since these cursors."""
    sql = """SELECT session FROM observations WHERE seq > ? AND +session IS NOT NULL
        UNION SELECT session FROM changes CROSS JOIN windows ON windows.id = subject
        WHERE seq > ? AND kind = 'extracted'"""
    return list(filter(None, db.column(sql, observation, change)))
