"""Observations, their labels and their search index.

`file` is a row of `provenance_files`, `role` is left to its column, and an argument that repeats
the first of `paths` is `[]`. The rest is as it is shown, so SQL can read `paths` and `command`.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

import orjson

from mc_hooks.base import words
from mc_hooks.base.records import EARLIER_TURNS, REDACTED, TRANSCRIPT, Json, Observation, fold
from mc_hooks.store import changes
from mc_hooks.store.db import EACH, Store, each, values_of

COUNT = """((SELECT ifnull(max(seq), 0) FROM observations)
    - ifnull((SELECT value FROM state WHERE name = 'activity-removed'), 0))"""
"""SQL for the number of observations, which reads none of them."""

# A memory is tied to the files that were edited between a prompt and the reply that it quotes.
_LED_TO_EVIDENCE = """SELECT 1 FROM evidence e CROSS JOIN observations said
    ON said.id = e.observation AND +said.turn > observations.turn
    WHERE e.session = ?1 AND NOT EXISTS (
        SELECT 1 FROM observations prompt WHERE prompt.session = ?1 AND +prompt.role = 'user'
        AND prompt.turn > observations.turn AND prompt.turn <= said.turn)"""
# The newest row stays, because SQLite would use its number again, and cursors have passed that.
_UNNEEDED = f"""session = ?1 AND ts <= ?2
    AND source = '{TRANSCRIPT}' AND kind != 'message' AND NOT redacted
    AND seq < (SELECT max(seq) FROM observations)
    AND id NOT IN (SELECT id FROM pins)
    AND NOT EXISTS (SELECT 1 FROM evidence WHERE observation = observations.id)
    AND NOT EXISTS (SELECT 1 FROM fixes WHERE observation = observations.id)
    AND NOT EXISTS (
        SELECT 1 FROM windows w WHERE w.session = ?1 AND w.state != 'done'
        AND observations.turn BETWEEN w.first_turn - {EARLIER_TURNS} AND w.last_turn)
    AND NOT (kind = 'file_diff' AND EXISTS ({_LED_TO_EVIDENCE}))"""


def _file_number(db: Store, path: str) -> int:
    db.execute("INSERT OR IGNORE INTO provenance_files (path) VALUES (?)", (path,))
    return int(db.value("SELECT number FROM provenance_files WHERE path = ?", path))


def _row(o: Observation, number_of: Callable[[str], int]) -> Json:
    texts = {"provenance": _dump(_packed(o, number_of)), "labels": _dump(o.labels)}
    return values_of(o, without=("seq",)) | texts


def _packed(o: Observation, number_of: Callable[[str], int]) -> Json:
    if o.source != TRANSCRIPT or "file" not in o.provenance:
        return o.provenance
    short: Json = o.provenance | {"file": number_of(str(o.provenance["file"]))}
    if o.role and short.get("role") == o.role:
        del short["role"]
    if path := _first_path(short):
        short["arguments"] = {k: [] if v == path else v for k, v in short["arguments"].items()}
    return short


def unpacked(db: Store, row: sqlite3.Row | Json) -> Json:
    found: Json = json.loads(row["provenance"])
    if row["source"] != TRANSCRIPT or not isinstance(found.get("file"), int):
        return found
    sql = "SELECT path FROM provenance_files WHERE number = ?"
    found["file"] = db.value(sql, str(found["file"])) or found["file"]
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


def add(db: Store, *observations: Observation) -> list[Observation]:
    """Store and index those whose ids are new, and return them. Call it in a transaction."""
    added = []
    forgotten = {c.subject for c in changes.about(db, (o.id for o in observations), "redacted")}
    file_number = cache(partial(_file_number, db))
    for o in observations:
        if o.id in forgotten:  # On another device, before it got here.
            o.redacted, o.content, o.key, o.labels = True, REDACTED, None, {}
            o.provenance = _redacted_provenance(o.source, o.provenance)
        if seq := db.insert("observations", _row(o, file_number)):
            o.seq = seq
            added.append(o)
    # Indexed afterwards and together: FTS5 writes a segment whenever a trigger runs in between.
    _index(db, [o for o in added if not o.redacted])
    return added


def known(db: Store, ids: Iterable[str]) -> set[str]:
    """Those of these ids that are stored, or were until they were removed as old activity."""
    sql = """SELECT value FROM json_each(?) WHERE value IN (SELECT id FROM observations)
        OR value IN (SELECT id FROM removed_activity)"""
    return set(db.column(sql, each(ids)))


def any_redacted(db: Store, ids: Iterable[str]) -> bool:
    return bool(select(db, f"id IN {EACH} AND redacted", each(ids)))


def redact(db: Store, o: Observation) -> None:
    _unindex(db, [o])
    stored = json.loads(db.value("SELECT provenance FROM observations WHERE seq = ?", o.seq))
    kept = _dump(_redacted_provenance(o.source, stored))
    db.update(
        "observations", o.id, redacted=1, content=REDACTED, provenance=kept, labels="{}", key=None
    )


def rewrite(db: Store, before: Observation, o: Observation) -> None:
    """Put masked text in place. The database refuses this outside `store/erase.py`."""
    _unindex(db, [before])
    db.update("observations", o.id, **_row(o, partial(_file_number, db)))
    _index(db, [o])


def remove_activity(db: Store, session: str, until: int) -> None:
    """Remove a session's tool activity up to a time, for good. Call it in a transaction."""
    if old := select(db, _UNNEEDED, session, until):
        db.executemany("INSERT INTO removed_activity VALUES (?)", [(o.id,) for o in old])
        _unindex(db, old)
        db.execute(f"DELETE FROM observations WHERE seq IN {EACH}", (each(o.seq for o in old),))
        db.set_state("activity-removed", str(removed(db) + len(old)))


def removed(db: Store) -> int:
    return int(db.state("activity-removed") or 0)


def count(db: Store) -> int:
    return int(db.value(f"SELECT {COUNT}"))


def get(db: Store, id_: str | None) -> Observation | None:
    return next(iter(select(db, "id = ?", id_)), None)


def of_turns(db: Store, session: str, first: int, last: int) -> list[Observation]:
    """A transcript's messages in these turns, each followed by its tool activity."""
    return select(
        db, "session = ? AND turn BETWEEN ? AND ? ORDER BY turn, seq", session, first, last
    )


def select(db: Store, condition: str, *parameters: object) -> list[Observation]:
    rows = db.execute(f"SELECT * FROM observations WHERE {condition}", parameters)
    return list(from_rows(db, rows))


def from_rows(db: Store, rows: Iterable[sqlite3.Row]) -> Iterator[Observation]:
    for row in rows:
        observation = Observation(**row)
        observation.provenance = unpacked(db, row)
        observation.labels = json.loads(row["labels"])
        observation.redacted = bool(row["redacted"])
        yield observation


def searchable(o: Observation) -> str:
    if o.source == TRANSCRIPT and "speaker" in o.provenance:
        return words.searchable(f"{o.provenance['speaker']} {o.content}")
    return words.searchable(" ".join([o.content, *sorted(o.labels.values())]))


def _index(db: Store, said: list[Observation]) -> None:
    db.index("observation_text", [(o.seq, searchable(o)) for o in said])
    db.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?)", _label_rows(said))


def _unindex(db: Store, said: list[Observation]) -> None:
    db.index("observation_text", [(o.seq, searchable(o)) for o in said], remove=True)
    sql = "DELETE FROM labels WHERE (value, ts, observation, name) = (?, ?, ?, ?)"
    db.executemany(sql, _label_rows(said))


def _redacted_provenance(source: str, whole: Json) -> Json:
    names = ("file", "uuid") if source == TRANSCRIPT else ()
    return {name: value for name, value in whole.items() if name in names}


def _label_rows(said: list[Observation]) -> list[tuple[str, int, int, str]]:
    return [
        (fold(value), o.ts, o.seq, fold(name)) for o in said for name, value in o.labels.items()
    ]


def _dump(value: Json) -> str:
    try:
        return orjson.dumps(value, default=str).decode()
    except orjson.JSONEncodeError:  # An integer past 64 bits.
        return json.dumps(value, default=str, ensure_ascii=False)


def all_sessions(db: Store) -> list[str]:
    return db.column("SELECT id FROM capsules")
