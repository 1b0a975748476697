"""Entities and their relationships. Call the writers in a transaction."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from mc_hooks.base.records import Json, fold
from mc_hooks.store.connection import Database, column
from mc_hooks.store.visibility import EVERYTHING, View

_SEEN = "(:everything OR project IS NULL OR project = :project)"


@dataclass(slots=True)
class Entity:
    key: str
    """Its folded name."""
    name: str
    entity_type: str
    mention_count: int
    context: str
    projects: list[str]
    relationships: list[Json]


@dataclass(slots=True)
class Profile:
    name: str
    type: str
    first_seen: int
    context: str
    project: str | None
    """Where the context comes from."""


def key_of(db: Database, name: str) -> str:
    """The key that a name goes by, after any merges."""
    return next(
        iter(column(db, "SELECT entity FROM aliases WHERE alias = ?", fold(name))), fold(name)
    )


def aliases_of(db: Database, key: str) -> list[str]:
    return column(db, "SELECT alias FROM aliases WHERE entity = ?", key)


def add(db: Database, extraction: Json, *, origin: str, project: str | None, ts: int) -> None:
    """An extraction's entities and relationships. One origin counts as one mention."""

    def mention(name: str, type_: str = "unknown", context: str = "") -> str:
        key = key_of(db, name)
        db.execute(
            """INSERT INTO mentions VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
            SET type = excluded.type, context = excluded.context
            WHERE type = 'unknown' AND excluded.type != 'unknown'""",
            (key, origin, name, type_, context, project, ts),
        )
        return key

    for entity in extraction.get("entities", []):
        mention(entity["name"], entity.get("entity_type", "unknown"), entity.get("context", ""))
    for link in extraction.get("relationships", []):
        ends = mention(link["source"]), mention(link["target"])
        type_, context = link.get("relationship_type", "related_to"), link.get("context", "")
        if ends[0] != ends[1]:
            sql = "INSERT OR IGNORE INTO relationships VALUES (?, ?, ?, ?, ?, ?)"
            db.execute(sql, (*ends, type_, origin, context, project))


def link(db: Database, memory: str, names: Iterable[str]) -> None:
    rows = [(key_of(db, name), memory) for name in names]
    db.executemany("INSERT OR IGNORE INTO memory_entities VALUES (?, ?)", rows)


def of_memory(db: Database, memory: str) -> list[str]:
    return column(db, "SELECT entity FROM memory_entities WHERE memory = ?", memory)


def withdraw(db: Database, origin: str) -> None:
    db.execute("DELETE FROM mentions WHERE origin = ?", (origin,))
    db.execute("DELETE FROM relationships WHERE origin = ?", (origin,))


def merge(db: Database, gone: str, kept: str) -> None:
    """Make two keys one entity, also for later mentions."""
    if gone == kept:
        return
    db.execute("UPDATE aliases SET entity = ? WHERE entity = ?", (kept, gone))
    db.execute("REPLACE INTO aliases VALUES (?, ?)", (gone, kept))
    for table, name in (
        ("mentions", "entity"),
        ("memory_entities", "entity"),
        ("relationships", "source"),
        ("relationships", "target"),
    ):
        db.execute(f"UPDATE OR IGNORE {table} SET {name} = ? WHERE {name} = ?", (kept, gone))
        db.execute(f"DELETE FROM {table} WHERE {name} = ?", (gone,))
    db.execute("DELETE FROM relationships WHERE source = ?1 AND target = ?1", (kept,))


def profile(db: Database, key: str, view: View = EVERYTHING, type_: str = "") -> Profile | None:
    """It reads few mentions, for each `remember` adds one. `type_` wins if one of them agrees."""

    def first(condition: str, among: int = 1) -> sqlite3.Row | None:
        sql = f"""SELECT *, (SELECT name FROM projects WHERE id = project) AS project_name FROM (
                SELECT * FROM mentions WHERE entity = :key AND {_SEEN} AND {condition} LIMIT {among}
            ) ORDER BY type != :type, ts LIMIT 1"""
        given = view.parameters() | {"key": key, "type": type_}
        row: sqlite3.Row | None = db.execute(sql, given).fetchone()
        return row

    if not (earliest := first("1 ORDER BY ts")):
        return None
    typed = first("type != 'unknown' ORDER BY ts", 200 if type_ else 1) or earliest
    described = first("context != '' ORDER BY ts DESC") or earliest
    name = earliest["name"] if fold(earliest["name"]) == key else key  # Else it was merged in.
    return Profile(
        name, typed["type"], earliest["ts"], described["context"], described["project_name"]
    )


def get(db: Database, name: str, view: View) -> Entity | None:
    key = key_of(db, name)
    if not (known := profile(db, key, view)):
        return None
    given = view.parameters() | {"key": key}
    mentions = db.execute(
        f"""SELECT (SELECT name FROM projects WHERE id = project), count(*)
        FROM mentions WHERE entity = :key AND {_SEEN} GROUP BY 1""",
        given,
    ).fetchall()
    links = db.execute(
        f"""SELECT source, target, type AS relationship_type, max(context) AS context
        FROM relationships WHERE (source = :key OR target = :key) AND {_SEEN} GROUP BY 1, 2, 3""",
        given,
    )
    return Entity(
        key=key,
        name=known.name,
        entity_type=known.type,
        mention_count=sum(count for _, count in mentions),
        context=known.context,
        projects=[project for project, _ in mentions if project],
        relationships=[dict(row) for row in links],
    )


def entities(db: Database, view: View, *, after: str = "", limit: int = -1) -> list[Entity]:
    """In the order of their keys."""
    sql = f"""SELECT DISTINCT entity FROM mentions WHERE entity > :after AND {_SEEN}
        ORDER BY 1 LIMIT :limit"""
    keys = db.execute(sql, view.parameters() | {"after": after, "limit": limit}).fetchall()
    return [entity for (key,) in keys if (entity := get(db, key, view))]
