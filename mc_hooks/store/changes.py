"""The change log. Call the writers in a transaction."""

import os
from collections.abc import Iterable

import orjson

from mc_hooks.base import clock
from mc_hooks.base.records import OWNER, Change, Json, Kind
from mc_hooks.store.db import EACH, Store, each

_COLUMNS = ", ".join(Change.__slots__)
_MAX_LAG = 100
_DRIFT = 10 * clock.MINUTE
"""Clocks that are right may differ by this much."""
_POSITION = """coalesce((SELECT min(seq) - 1 FROM changes WHERE NOT applied),
    (SELECT max(seq) FROM changes), 0)"""
"""SQL for the place in the log up to which everything is applied."""


class Cursor:
    """How far a follower has read the log and the observations, and where both end just now."""

    def __init__(self, db: Store, name: str) -> None:
        self._db, self._name = db, name
        sql = f"""SELECT ifnull(change, 0), ifnull(observation, 0), ifnull(restarts, 0),
            {_POSITION}, (SELECT ifnull(max(seq), 0) FROM observations)
            FROM (SELECT ? AS name) LEFT JOIN cursors USING (name)"""
        row: tuple[int, int, int, int, int] = db.execute(sql, (name,)).fetchone()
        self.change, self.observation, self._restarts, self.last_change, self.last_observation = row

    @property
    def lags(self) -> bool:
        """It may stay a little behind rows that mean nothing to it, to spare a write each time."""
        behind = self.last_change - self.change + self.last_observation - self.observation
        return not 0 <= behind <= _MAX_LAG

    def changed(self) -> list[tuple[Kind, str]]:
        """Return each kind and subject that was applied since."""
        sql = """SELECT kind, subject FROM changes WHERE seq > ? AND seq <= ?
            GROUP BY kind, +subject ORDER BY min(seq)"""
        return list(map(tuple, self._db.execute(sql, (self.change, self.last_change))))

    def move(self) -> None:
        """Do this last, so that a crash leaves the work to be redone. A restart meanwhile wins."""
        sql = """INSERT INTO cursors VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET change = ?2, observation = ?3 WHERE restarts = ?4"""
        self._db.execute(sql, (self._name, self.last_change, self.last_observation, self._restarts))

    def restart(self) -> None:
        """Have everything read again."""
        sql = """INSERT INTO cursors VALUES (?, 0, 0, 1)
            ON CONFLICT DO UPDATE SET change = 0, observation = 0, restarts = restarts + 1"""
        self._db.execute(sql, (self._name,))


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
    now = clock.now()
    return Change(
        id=os.urandom(10).hex(),
        kind=kind,
        subject=subject,
        ts=now if ts is None else ts,
        clock=max(now * 1000, last_clock(db) + 1),
        device=db.state("device") or "",
        author=OWNER,
        data=data or {},
        words=words or {},
    )


def horizon(db: Store, ts: int) -> int | None:
    """Return the time beyond which dates are wrong, if a clock ran ahead in the log before `ts`."""
    now = clock.now()
    sql = "SELECT max(clock), (SELECT max(clock) FROM changes WHERE clock <= ?) FROM changes"
    last, last_right = db.execute(sql, (now * 1000,)).fetchone()
    is_ahead = (last or 0) > (now + _DRIFT) * 1000
    return now + _DRIFT if is_ahead and (last_right or 0) // 1000 < ts <= now else None


def is_after(db: Store, ts: int, mark: int) -> bool:
    """A mark in the future was made by a wrong clock, and holds back only what came before that."""
    return ts > mark or (mark > clock.now() and mark > (horizon(db, ts) or mark))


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


def erase_words(db: Store, ids: Iterable[str]) -> None:
    db.executemany("UPDATE changes SET words = '{}' WHERE id = ? AND words != '{}'", zip(ids))


def about(db: Store, subjects: Iterable[str], kind: Kind | None = None) -> list[Change]:
    """Return those to these subjects that count, in the order on which every device agrees."""
    condition = f"subject IN {EACH} AND kind IN (ifnull(?, kind), 'undone') ORDER BY +clock, id"
    found = select(db, condition, each(subjects), kind)
    undone = {change.data["change"] for change in found if change.kind == "undone"}
    return [change for change in found if change.id not in undone and kind in (None, change.kind)]


def last_clock(db: Store) -> int:
    return int(db.value("SELECT ifnull(max(clock), 0) FROM changes"))


def between(db: Store, after: int, last: int) -> list[Change]:
    """Return what this device logged between two readings of the clock."""
    return select(db, "clock > ? AND clock <= ? AND +device = ?", after, last, db.state("device"))


def of_kind(db: Store, kind: Kind) -> list[Change]:
    return select(db, "kind = ? ORDER BY +clock, id", kind)


def waiting(db: Store, limit: int) -> list[Change]:
    return select(db, "NOT applied ORDER BY seq LIMIT ?", limit)


def any_waiting(db: Store, subjects: Iterable[str]) -> bool:
    sql = f"SELECT 1 FROM changes WHERE subject IN {EACH} AND NOT +applied"
    return bool(db.value(sql, each(subjects)))


def mark_applied(db: Store, changes: Iterable[Change]) -> None:
    db.executemany("UPDATE changes SET applied = 1 WHERE id = ?", ((c.id,) for c in changes))


def select(db: Store, condition: str, *parameters: object) -> list[Change]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM changes WHERE {condition}", parameters)
    return [Change(*row[:-2], *map(orjson.loads, row[-2:])) for row in rows]


def _dump(value: Json) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
