"""Observations, their labels and their search index."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from functools import cache, partial

import orjson

from mc_hooks.base import words
from mc_hooks.base.records import REDACTED, TRANSCRIPT, Json, Observation, fold
from mc_hooks.store import changes, provenance, state
from mc_hooks.store.connection import Database, column
from mc_hooks.store.rows import EACH, each

_COLUMNS = [name for name in Observation.__slots__ if name != "seq"]
_INSERT = (
    f"INSERT INTO observations ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
)
COUNT = """((SELECT ifnull(max(seq), 0) FROM observations)
    - ifnull((SELECT value FROM state WHERE name = 'activity-removed'), 0))"""
"""SQL for the number of observations, which reads none of them."""


def add(db: Database, *observations: Observation) -> list[Observation]:
    """Store and index those whose ids are new, and return them. Call it in a transaction."""
    added = []
    forgotten = {c.subject for c in changes.about(db, (o.id for o in observations), "redacted")}
    file_number = cache(partial(provenance.file_number, db))
    for o in observations:
        if o.id in forgotten:  # On another device, before it got here.
            o.redacted, o.content, o.key, o.labels = True, REDACTED, None, {}
            o.provenance = _redacted_provenance(o.source, o.provenance)
        row = (
            o.id, o.kind, o.content, o.ts, o.source, _dump(provenance.packed(o, file_number)),
            o.session, o.repo, o.agent, o.user, o.task, o.capsule,
            o.key, _dump(o.labels), o.role, o.branch, o.turn, o.redacted,
        )  # fmt: skip
        cursor = db.execute(_INSERT, row)
        if cursor.rowcount and cursor.lastrowid:
            o.seq = cursor.lastrowid
            added.append(o)
    # Indexed afterwards and together: FTS5 writes a segment whenever a trigger runs in between.
    db.executemany(
        "INSERT INTO observation_text (rowid, text) VALUES (?, ?)",
        [(o.seq, searchable(o)) for o in added if not o.redacted],
    )
    labels = [row for o in added for row in _label_rows(o)]
    db.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?)", labels)
    return added


def known(db: Database, ids: Iterable[str]) -> set[str]:
    """Those of these ids that are stored, or were until they were removed as old activity."""
    sql = """SELECT value FROM json_each(?) WHERE value IN (SELECT id FROM observations)
        OR value IN (SELECT id FROM removed_activity)"""
    return set(column(db, sql, each(ids)))


def any_redacted(db: Database, ids: Iterable[str]) -> bool:
    return bool(select(db, f"id IN {EACH} AND redacted", each(ids)))


def redact(db: Database, observation: Observation) -> None:
    o = observation
    if o.redacted:
        return
    _unindex(db, o)
    [stored] = column(db, "SELECT provenance FROM observations WHERE seq = ?", o.seq)
    db.execute(
        """UPDATE observations
        SET redacted = 1, content = ?, provenance = ?, labels = '{}', key = NULL
        WHERE seq = ?""",
        (REDACTED, _dump(_redacted_provenance(o.source, json.loads(stored))), o.seq),
    )


def rewrite(db: Database, before: Observation, o: Observation) -> None:
    """Put masked text in place. The database refuses this outside `store/masking.py`."""
    _unindex(db, before)
    packed = provenance.packed(o, partial(provenance.file_number, db))
    db.execute(
        """UPDATE observations SET (content, provenance, labels, key, agent, user, task)
        = (?, ?, ?, ?, ?, ?, ?) WHERE seq = ?""",
        (o.content, _dump(packed), _dump(o.labels), o.key, o.agent, o.user, o.task, o.seq),
    )
    db.execute("INSERT INTO observation_text (rowid, text) VALUES (?, ?)", (o.seq, searchable(o)))
    db.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?)", _label_rows(o))


def remove(db: Database, activity: list[Observation]) -> None:
    """Remove captured tool activity for good. The database refuses this for anything else."""
    db.executemany("INSERT INTO removed_activity VALUES (?)", [(o.id,) for o in activity])
    for o in activity:
        _unindex(db, o)
    db.execute(f"DELETE FROM observations WHERE seq IN {EACH}", (each(o.seq for o in activity),))
    state.put(db, "activity-removed", str(removed(db) + len(activity)))


def removed(db: Database) -> int:
    return int(state.get(db, "activity-removed") or 0)


def count(db: Database) -> int:
    return int(column(db, f"SELECT {COUNT}")[0])


def last_seq(db: Database) -> int:
    """Return the row number of the observation that was stored last, or 0."""
    return int(column(db, "SELECT ifnull(max(seq), 0) FROM observations")[0])


def get(db: Database, id_: str | None) -> Observation | None:
    return next(iter(select(db, "id = ?", id_)), None)


def of_turns(db: Database, session: str, first: int, last: int) -> list[Observation]:
    """A transcript's messages in these turns, each followed by its tool activity."""
    return select(
        db, "session = ? AND turn BETWEEN ? AND ? ORDER BY turn, seq", session, first, last
    )


def select(db: Database, condition: str, *parameters: object) -> list[Observation]:
    rows = db.execute(f"SELECT * FROM observations WHERE {condition}", parameters)
    return list(from_rows(db, rows))


def from_rows(db: Database, rows: Iterable[sqlite3.Row]) -> Iterator[Observation]:
    for row in rows:
        observation = Observation(**row)
        observation.provenance = provenance.unpacked(db, row)
        observation.labels = json.loads(row["labels"])
        observation.redacted = bool(row["redacted"])
        yield observation


def searchable(o: Observation) -> str:
    if o.source == TRANSCRIPT and "speaker" in o.provenance:
        return words.searchable(f"{o.provenance['speaker']} {o.content}")
    return words.searchable(" ".join([o.content, *sorted(o.labels.values())]))


def _unindex(db: Database, o: Observation) -> None:
    sql = "INSERT INTO observation_text (observation_text, rowid, text) VALUES ('delete', ?, ?)"
    db.execute(sql, (o.seq, searchable(o)))
    db.executemany(
        "DELETE FROM labels WHERE (value, ts, observation, name) = (?, ?, ?, ?)", _label_rows(o)
    )


def _redacted_provenance(source: str, whole: Json) -> Json:
    names = ("file", "uuid") if source == TRANSCRIPT else ()
    return {name: value for name, value in whole.items() if name in names}


def _label_rows(o: Observation) -> list[tuple[str, int, int, str]]:
    return [(fold(value), o.ts, o.seq, fold(name)) for name, value in o.labels.items()]


def _dump(value: Json) -> str:
    try:
        return orjson.dumps(value, default=str).decode()
    except orjson.JSONEncodeError:  # An integer past 64 bits.
        return json.dumps(value, default=str, ensure_ascii=False)
