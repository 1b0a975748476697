"""Capsules: the observations of one piece of work. Every captured session is one."""

import re
from dataclasses import dataclass

from mc_hooks.base.records import Json, Observation
from mc_hooks.store import changes, observations, projects
from mc_hooks.store.connection import Database
from mc_hooks.store.rows import values_of
from mc_hooks.store.visibility import View

_WORDS = ("intent", "summary")
_INSIDE = "(session = ?1 OR capsule = ?1) AND NOT redacted"


@dataclass(slots=True)
class Capsule:
    id: str
    opened: int
    intent: str | None = None
    summary: str | None = None
    project: str | None = None
    agent: str | None = None
    closed: int | None = None
    turns: int = 0
    """How many transcript messages it has."""


def is_opened_by_hand(id_: str) -> bool:
    return bool(re.fullmatch("c[0-9a-f]{12}", id_))


def get(db: Database, id_: str | None) -> Capsule | None:
    row = db.execute("SELECT * FROM capsules WHERE id = ?", (id_,)).fetchone()
    return Capsule(**row) if row else None


def save(db: Database, capsule: Capsule) -> None:
    """Write it, and log the fields that changed."""
    before = get(db, capsule.id)
    old = values_of(before) if before else {}
    data, words = (
        {name: value for name, value in part.items() if value != old.get(name)}
        for part in parts_of(capsule)
    )
    _write(db, capsule)
    if data or words:
        changes.append(db, [changes.note(db, "described", capsule.id, data, words)])


def overwrite(db: Database, id_: str, fields: Json) -> None:
    """Bring a capsule in line with the log."""
    before = get(db, id_)
    own = {name: value for name, value in fields.items() if name in Capsule.__slots__}
    _write(db, Capsule(id_, turns=before.turns if before else 0, **own))


def parts_of(capsule: Capsule) -> tuple[Json, Json]:
    """Return the fields that the log keeps for good, and those that forgetting can erase."""
    data = values_of(capsule, without=("id", "turns", *_WORDS))
    return data, {name: getattr(capsule, name) for name in _WORDS}


def with_words(db: Database) -> list[tuple[str, Json]]:
    rows = db.execute(f"SELECT * FROM capsules WHERE coalesce({', '.join(_WORDS)}) IS NOT NULL")
    return [(row["id"], {name: row[name] for name in _WORDS if row[name]}) for row in rows]


def _write(db: Database, capsule: Capsule) -> None:
    names = ", ".join(Capsule.__slots__)
    values = ", ".join(f":{name}" for name in Capsule.__slots__)
    db.execute(
        f"""INSERT INTO capsules ({names}) VALUES ({values})
        ON CONFLICT DO UPDATE SET ({names}) = ({values})""",
        values_of(capsule),
    )


OPENING = """(SELECT substr(content, 1, 300) FROM observations
    WHERE session = c.id AND turn <= 3 AND role = 'user' ORDER BY turn LIMIT 1)"""
"""SQL for what the user said first in a capsule `c`. It stands in for an intent."""


def latest(db: Database, view: View, limit: int) -> list[Capsule]:
    sql = """SELECT * FROM capsules WHERE :everything OR project IS NULL OR project = :project
        ORDER BY opened DESC, rowid DESC LIMIT :limit"""
    return [Capsule(**row) for row in db.execute(sql, view.parameters() | {"limit": limit})]


def contents(db: Database, id_: str) -> list[Observation]:
    return observations.select(db, f"{_INSIDE} ORDER BY ts, seq", id_)


def describe(db: Database, capsule: Capsule) -> Json:
    size = db.execute(f"SELECT count(*) FROM observations WHERE {_INSIDE}", (capsule.id,))
    opening = db.execute(f"SELECT {OPENING} FROM (SELECT ? AS id) c", (capsule.id,))
    return values_of(capsule, without=("turns",)) | {
        "type": "session" if capsule.turns else "capsule",
        "status": "closed" if capsule.closed else "open",
        "project": projects.name_of(db, capsule.project),
        "size": size.fetchone()[0],
        "opening": opening.fetchone()[0],
    }


def project_of(db: Database, id_: str) -> str | None:
    capsule = get(db, id_)
    return capsule.project if capsule else None
