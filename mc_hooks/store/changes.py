"""The change log. Call the writers in a transaction."""

import os
import sqlite3
from collections.abc import Iterable

import orjson

from mc_hooks.base import clock
from mc_hooks.base.records import OWNER, Change, Json, Kind
from mc_hooks.store.db import EACH, Store, each

_COLUMNS = ", ".join(Change.__slots__)


def new(
    db: Store,
    kind: Kind,
    subject: str,
    data: Json | None = None,
    words: Json | None = None,
    *,
    ts: int | None = None,
) -> Change:
    """Make a change of this device's. It is not in the log yet."""
    last, device = db.execute(
        "SELECT (SELECT max(clock) FROM changes), value FROM state WHERE name = 'device'"
    ).fetchone()
    now = clock.now()
    return Change(
        id=os.urandom(10).hex(),
        kind=kind,
        subject=subject,
        ts=now if ts is None else ts,
        clock=max(now * 1000, (last or 0) + 1),
        device=device,
        author=OWNER,
        data=data or {},
        words=words or {},
    )


def note(
    db: Store,
    kind: Kind,
    subject: str,
    data: Json | None = None,
    words: Json | None = None,
    *,
    scrubs: bool = False,
) -> Change:
    """Make a change to a note. One that `scrubs` replaces all that the note said before."""
    earlier = about(db, [subject], kind)
    generation = max((c.data.get("generation", 0) for c in earlier), default=0) + scrubs
    kept = {name: value for name, value in (data or {}).items() if value is not None}
    return new(db, kind, subject, kept | {"generation": generation}, words)


def append(db: Store, changes: Iterable[Change]) -> None:
    """Log those that are new. They wait there until they are applied."""
    rows = (
        (c.id, c.kind, c.subject, c.ts, c.clock, c.device, c.author, _dump(c.data), _dump(c.words))
        for c in changes
    )
    db.executemany(f"INSERT OR IGNORE INTO changes ({_COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?)", rows)


def rewrite(db: Store, changes: Iterable[Change]) -> None:
    """Save what is left of these changes' words."""
    rows = ((_dump(change.data), _dump(change.words), change.id) for change in changes)
    db.executemany("UPDATE changes SET data = ?, words = ? WHERE id = ?", rows)


def about(db: Store, subjects: Iterable[str], kind: Kind | None = None) -> list[Change]:
    """Return the changes to these subjects, in the order on which every device agrees."""
    condition = f"subject IN {EACH} AND kind = ifnull(?, kind) ORDER BY +clock, id"
    return select(db, condition, each(subjects), kind)


def of_kind(db: Store, kind: Kind) -> list[Change]:
    return select(db, "kind = ? ORDER BY +clock, id", kind)


def waiting(db: Store, limit: int) -> list[Change]:
    return select(db, "NOT applied ORDER BY seq LIMIT ?", limit)


def any_waiting(db: Store, subjects: Iterable[str]) -> bool:
    sql = f"SELECT 1 FROM changes WHERE subject IN {EACH} AND NOT +applied"
    return bool(db.execute(sql, (each(subjects),)).fetchone())


def mark_applied(db: Store, changes: Iterable[Change]) -> None:
    db.executemany("UPDATE changes SET applied = 1 WHERE id = ?", ((c.id,) for c in changes))


def position(db: Store) -> int:
    """Return the place in the log up to which everything is applied."""
    sql = """SELECT coalesce((SELECT min(seq) - 1 FROM changes WHERE NOT applied),
        (SELECT max(seq) FROM changes), 0)"""
    return int(db.execute(sql).fetchone()[0])


def since(db: Store, cursor: int) -> tuple[list[tuple[Kind, str]], int]:
    """Return each kind and subject that was applied after a cursor, and the next cursor."""
    last = position(db)
    sql = """SELECT kind, subject FROM changes WHERE seq > ? AND seq <= ?
        GROUP BY kind, +subject ORDER BY min(seq)"""
    return [(kind, subject) for kind, subject in db.execute(sql, (cursor, last))], last


def select(db: Store, condition: str, *parameters: object) -> list[Change]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM changes WHERE {condition}", parameters)
    return [from_row(row) for row in rows]


def from_row(row: sqlite3.Row) -> Change:
    change = Change(*row)
    change.data, change.words = orjson.loads(row["data"]), orjson.loads(row["words"])
    return change


def _dump(value: Json) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
