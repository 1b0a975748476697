"""Entities and their relationships. Call the writers in a transaction."""

import sqlite3
from dataclasses import dataclass

from mc_hooks.base.records import Json, fold
from mc_hooks.store.db import EACH, Store, each
from mc_hooks.store.recall import EVERYTHING, View

_SEEN = "(:everything OR project IS NULL OR project = :project)"
_NAMING = """labels INDEXED BY labels_naming
    WHERE name IN ('', 'person', 'project', 'tool', 'service', 'concept', 'org')"""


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
    key: str
    name: str
    type: str = "unknown"
    first_seen: int = 0
    context: str = ""
    project: str | None = None
    """Where the context comes from."""


def key_of(db: Store, name: str) -> str:
    """The key that a name goes by, after any merges."""
    return db.value("SELECT entity FROM aliases WHERE alias = ?", fold(name)) or fold(name)


def aliases_of(db: Store, key: str) -> list[str]:
    return db.column("SELECT alias FROM aliases WHERE entity = ?", key)


def of_origin(db: Store, origin: str) -> Json:
    """Return the mentions and relationships that came from one window or observation."""
    own = "WHERE origin = ? ORDER BY 1, 2, 3"
    named = db.execute(f"SELECT entity, name, type, context FROM mentions {own}", (origin,))
    links = db.execute(f"SELECT source, target, type, context FROM relationships {own}", (origin,))
    return {"mentions": list(map(dict, named)), "relationships": list(map(dict, links))}


def save(db: Store, origin: str, data: Json, words: Json) -> None:
    """Put these mentions and relationships in place of the origin's."""
    shared = {"origin": origin, "project": data["project"]}
    for table in ("mentions", "relationships"):
        db.delete(table, "origin", origin)
    # Of two names that were merged, the one that stayed comes first, and so is kept.
    for mention in sorted(words.get("mentions", []), key=lambda m: _was_merged(db, m)):
        own = {"entity": key_of(db, mention["entity"]), "ts": data.get("mentioned", 0)}
        db.insert("mentions", mention | shared | own)
    for link in words.get("relationships", []):
        ends = {end: key_of(db, link[end]) for end in ("source", "target")}
        if ends["source"] != ends["target"]:
            db.insert("relationships", link | shared | ends)


def _was_merged(db: Store, mention: Json) -> bool:
    return key_of(db, mention["entity"]) != str(mention["entity"])


def is_named_by_a_memory(db: Store, key: str) -> bool:
    return bool(db.column("SELECT memory FROM memory_entities WHERE entity = ? LIMIT 1", key))


def of_memory(db: Store, memory: str) -> list[str]:
    return db.column("SELECT entity FROM memory_entities WHERE memory = ?", memory)


def set_aliases(db: Store, kept_as: dict[str, str]) -> tuple[list[str], list[str]]:
    """Make these the entities' other names. Returns the origins and memories to file anew."""
    before = dict(db.execute("SELECT * FROM aliases").fetchall())
    db.execute("DELETE FROM aliases")
    db.executemany("INSERT INTO aliases VALUES (?, ?)", kept_as.items())
    keys = each(before.get(name, name) for name, _ in kept_as.items() ^ before.items())
    return (
        db.column(f"SELECT DISTINCT origin FROM mentions WHERE entity IN {EACH}", keys),
        db.column(f"SELECT memory FROM memory_entities WHERE entity IN {EACH}", keys),
    )


def profile(db: Store, key: str, view: View = EVERYTHING, type_: str = "") -> Profile | None:
    """Return an entity's name, type and context. It has `type_` if an early mention says so.

    Only a few mentions are read, because each `remember` adds one.
    """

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
        key, name, typed["type"], earliest["ts"], described["context"], described["project_name"]
    )


def get(db: Store, name: str, view: View) -> Entity | None:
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


def entities(db: Store, view: View) -> list[Entity]:
    """Return the entities in a view, in the order of their keys."""
    sql = f"SELECT DISTINCT entity FROM mentions WHERE {_SEEN} ORDER BY 1"
    keys = db.column(sql, **view.parameters())
    return [entity for key in keys if (entity := get(db, key, view))]


def named(db: Store, key: str) -> Profile | None:
    """Return what its mentions say of an entity, or else what a label does."""
    if known := profile(db, key):
        return known
    sql = f"""SELECT name
        FROM {_NAMING} AND value IN (SELECT ?1 UNION SELECT alias FROM aliases WHERE entity = ?1)"""
    row = db.execute(f"{sql} LIMIT 1", (key,)).fetchone()
    return row and Profile(key, key, row["name"] or "unknown")


def is_known(db: Store, key: str) -> bool:
    """Return whether it is an entity, or the value of any label."""
    return bool(named(db, key) or db.value("SELECT 1 FROM labels WHERE value = ?", key))


def neighbours(db: Store, key: str, *, outgoing: bool, limit: int) -> list[tuple[Profile, str]]:
    """The entities at the other end of its relationships, each with the relationship's type."""
    near, far = ("source", "target") if outgoing else ("target", "source")
    sql = f"SELECT DISTINCT {far}, type FROM relationships WHERE {near} = ? ORDER BY 1, 2 LIMIT ?"
    return [
        (named(db, other) or Profile(other, other), type_)
        for other, type_ in db.execute(sql, (key, limit)).fetchall()
    ]


def keys_starting(db: Store, prefix: str, after: str, limit: int) -> list[str]:
    """Those that were mentioned or are labels, in order. It leaps from each key to the next."""
    following = f"""min(
        ifnull((SELECT min(entity) FROM mentions WHERE entity {{0}}), :end),
        ifnull((SELECT min(value) FROM {_NAMING} AND value {{0}}), :end))"""
    sql = f"""WITH RECURSIVE keys (key) AS (
            SELECT {following.format(">= max(:prefix, :after)")}
            UNION ALL SELECT {following.format("> key")} FROM keys WHERE key < :end)
        SELECT key FROM keys WHERE key > :after AND key < :end
        AND key NOT IN (SELECT alias FROM aliases) LIMIT :limit"""
    given = {"prefix": prefix, "after": after, "end": prefix + "\U0010ffff", "limit": limit}
    return [key for (key,) in db.execute(sql, given)]


def aliases_starting(db: Store, prefix: str) -> dict[str, str]:
    """Return the names that were merged away, each with its entity's key."""
    sql = "SELECT alias, entity FROM aliases WHERE alias BETWEEN ? AND ?"
    return dict(db.execute(sql, (prefix, prefix + "\U0010ffff")).fetchall())
