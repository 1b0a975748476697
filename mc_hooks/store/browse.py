"""The console's queries. Each reads one page from an index, so the store's size hardly matters."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeVar

from mc_hooks.base import words
from mc_hooks.base.records import CATEGORIES, Json, Memory, Observation
from mc_hooks.store import graph, memories, observations, pins
from mc_hooks.store.capsules import OPENING
from mc_hooks.store.connection import Database
from mc_hooks.store.rows import EACH, each

T = TypeVar("T")
Cursor = tuple[int, int]
"""The sort key and the row number at which a page ended."""

PAGE = 40
NEWEST = (2**62, 2**62)
GLOBAL = "global"
"""The project filter for memories that have none."""
_FEW = 2000
_ENDING = 7
_NAMING = """labels INDEXED BY labels_naming
    WHERE name IN ('', 'person', 'project', 'tool', 'service', 'concept', 'org')"""
_LIVING = "'current', 'superseded', 'done', 'retired'"
STATUSES = {
    "current": "m.status = 'current' AND m.verified IN (0, 1)",
    "pinned": f"m.id IN {pins.ACTIVE}",
    "unverified": "m.status = 'current' AND m.verified = 0",
    "superseded": "m.status = 'superseded' AND m.verified IN (0, 1)",
    "done": "m.status = 'done' AND m.verified IN (0, 1)",
    "retired": "m.status = 'retired' AND m.verified IN (0, 1)",
    "forgotten": "m.status = 'forgotten' AND m.verified IN (0, 1)",
    "any": f"m.status IN ({_LIVING}) AND m.verified IN (0, 1)",
}


@dataclass(slots=True)
class Page(Generic[T]):
    items: list[T]
    next: Cursor | None


def memory_page(
    db: Database, *, query: str, project: str, category: str, status: str, before: Cursor | None
) -> Page[Memory]:
    """Newest first: by when they were said, or for a search by when they were stored."""
    wanted = f"{STATUSES[status]} AND m.category IN (SELECT value FROM json_each(:categories))"
    source = "memories m"
    if status != "pinned":
        source += " INDEXED BY memories_newest" + "_in_project" * bool(project)
    if project:
        wanted += " AND m.project_id IS :project"
    given = _from(before or NEWEST) | {
        "categories": each([category] if category else CATEGORIES),
        "project": None if project == GLOBAL else project,
        "match": _match(db, query),
    }
    if not query.strip():
        sql = f"""SELECT m.ts, m.seq FROM {source} WHERE {wanted} AND (m.ts, m.seq) < (:ts, :seq)
            ORDER BY m.ts DESC, m.seq DESC"""
    else:
        # If the filter leaves few memories, a set of those is cheaper than a look-up for each hit.
        filtered = f"SELECT m.seq FROM {source} WHERE {wanted}"
        many = db.execute(f"{filtered} LIMIT 1 OFFSET {_FEW}", given).fetchone()
        looked_up = f"EXISTS (SELECT 1 FROM memories m WHERE m.seq = t.rowid AND {wanted})"
        sql = f"""SELECT 0, t.rowid FROM memory_text(:match) t WHERE t.rowid < :seq
            AND {looked_up if many else f"+t.rowid IN ({filtered})"} ORDER BY t.rowid DESC"""
    found = _page(db, sql, given)
    in_order = f"""SELECT {memories.COLUMNS} FROM json_each(?) j
        CROSS JOIN memories m ON m.seq = j.value"""
    rows = db.execute(in_order, (each(found.items),))
    return Page([memories.from_row(row) for row in rows], found.next)


def projects(db: Database) -> dict[str, str]:
    """Each project's name, by its id."""
    sql = "SELECT id, name FROM projects WHERE id = canonical ORDER BY name COLLATE NOCASE"
    return dict(db.execute(sql).fetchall())


def around(db: Database, said: Observation) -> list[Observation]:
    """An observation, with the two messages before and after it."""
    if said.turn is None:
        return [said]
    near = """session = ? AND turn BETWEEN ? AND ? AND (role IS NOT NULL OR seq = ?)
        ORDER BY turn, seq"""
    return observations.select(db, near, said.session, said.turn - 2, said.turn + 2, said.seq)


def entity_keys(db: Database, prefix: str, after: str, limit: int) -> list[str]:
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


def entity(db: Database, key: str) -> Json | None:
    """Its name, type and context, from its mentions or else from a label."""
    if known := graph.profile(db, key):
        return {"key": key, "name": known.name, "type": known.type, "context": known.context}
    sql = f"""SELECT ?1 AS key, ?1 AS name, iif(name = '', 'unknown', name) AS type, '' AS context
        FROM {_NAMING} AND value IN (SELECT ?1 UNION SELECT alias FROM aliases WHERE entity = ?1)"""
    row = db.execute(f"{sql} LIMIT 1", (key,)).fetchone()
    return row and dict(row)


def neighbours(db: Database, key: str, *, outgoing: bool, limit: int) -> list[Json]:
    """The entities at the other end of its relationships, each with the `relationship`."""
    near, far = ("source", "target") if outgoing else ("target", "source")
    sql = f"SELECT DISTINCT {far}, type FROM relationships WHERE {near} = ? ORDER BY 1, 2 LIMIT ?"
    return [
        (entity(db, other) or {"key": other, "name": other, "type": "unknown"})
        | {"relationship": type_}
        for other, type_ in db.execute(sql, (key, limit)).fetchall()
    ]


def capsule_page(db: Database, before: Cursor | None) -> Page[Json]:
    """Newest first. `opening` is what the user said first, for those without an intent."""
    sql = """SELECT opened, rowid FROM capsules WHERE (opened, rowid) < (:ts, :seq)
        ORDER BY opened DESC, rowid DESC"""
    found = _page(db, sql, _from(before or NEWEST))
    sql = f"""SELECT c.*, (SELECT name FROM projects WHERE id = c.project) AS project_name,
        {OPENING} AS opening FROM json_each(?) j CROSS JOIN capsules c ON c.rowid = j.value"""
    return Page([dict(row) for row in db.execute(sql, (each(found.items),))], found.next)


def contents_page(db: Database, capsule: str, after: Cursor | None) -> Page[Observation]:
    """Oldest first."""
    sql = """SELECT ts, seq FROM observations WHERE (session = :id OR capsule = :id)
        AND (ts, seq) > (:ts, :seq) ORDER BY ts, seq"""
    found = _page(db, sql, _from(after or (-1, 0)) | {"id": capsule})
    return Page(
        observations.select(db, f"seq IN {EACH} ORDER BY ts, seq", each(found.items)), found.next
    )


def learnt_in(db: Database, session: str) -> list[Memory]:
    latest = f"id IN (SELECT memory FROM evidence WHERE session = ?) ORDER BY ts DESC LIMIT {PAGE}"
    return memories.select(db, latest, session)


def totals(db: Database) -> Json:
    """SQLite counts a whole table without reading its rows, so the rest is taken from that."""
    sql = f"""SELECT {observations.COUNT} AS observations,
        (SELECT count(*) FROM memories) - (SELECT count(*) FROM memories
            WHERE category IN {EACH} AND status IN ('superseded', 'done', 'retired', 'forgotten')
        ) AS memories"""
    return dict(db.execute(sql, (each(CATEGORIES),)).fetchone())


def daily_spend(db: Database, midnights: list[int]) -> list[Json]:
    """For each span between two of these times."""
    sql = """SELECT ?1 AS ts, count(*) AS calls, total(cost) AS usd FROM calls
        WHERE calls.ts >= ?1 AND calls.ts < ?2"""
    return [dict(db.execute(sql, span).fetchone()) for span in pairwise(midnights)]


def _from(cursor: Cursor) -> Json:
    return {"ts": cursor[0], "seq": cursor[1]}


def _match(db: Database, query: str) -> str:
    """Every word must be there, but the last may be half typed."""
    *whole, last = words.terms(query[:200]) or [""]
    started = words.phrase(last).removesuffix("*") + "*"
    # The index has stems, and "authenti" has run past its own, which is "authent".
    stems = [words.phrase(last[:-cut]) for cut in range(1, min(_ENDING, len(last) - 3))]
    sql = "SELECT 1 FROM memory_text(?) LIMIT 1"
    found = (each for each in (started, *stems) if db.execute(sql, (each,)).fetchone())
    return " AND ".join([*map(words.phrase, whole), next(found, started) if stems else started])


def _page(db: Database, sql: str, given: Json) -> Page[int]:
    """`sql` selects cursors, in order. The items are their row numbers."""
    rows = db.execute(f"{sql} LIMIT {PAGE + 1}", given).fetchall()
    return Page([seq for _, seq in rows[:PAGE]], tuple(rows[PAGE - 1]) if rows[PAGE:] else None)
