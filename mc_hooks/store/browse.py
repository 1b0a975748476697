"""The console's queries. Each reads one page from an index, so the store's size hardly matters."""

import re
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from mc_hooks.base import words
from mc_hooks.base.records import CATEGORIES, Json, Memory, Observation, fold
from mc_hooks.store import memories, observations, recall, sessions
from mc_hooks.store.db import EACH, Store, each

T = TypeVar("T", covariant=True)
Cursor = tuple[int, int]
"""The sort key and the row number at which a page ended."""

PAGE = 40
MOST = 1000
"""Counting stops here, and so many can be changed at once."""
NEWEST = (2**62, 2**62)
GLOBAL = "global"
"""The project filter for memories that have none."""
_FEW_MEMORIES = 10_000
_FEW_SESSIONS = 2000
_ENDING = 6
_LIVING = "'current', 'superseded', 'done', 'retired'"
# The indexes lead with category, status and verified, so each of these names their values.
STATUSES = {
    "current": "m.status = 'current' AND m.verified IN (0, 1)",
    "pinned": f"m.id IN {recall.PINNED}",
    "shared": "m.id IN (SELECT value FROM json_each(:shared))",
    "stale": recall.STALE,
    "unverified": "m.status = 'current' AND m.verified = 0",
    "superseded": "m.status = 'superseded' AND m.verified IN (0, 1)",
    "done": "m.status = 'done' AND m.verified IN (0, 1)",
    "retired": "m.status = 'retired' AND m.verified IN (0, 1)",
    "forgotten": "m.status = 'forgotten' AND m.verified IN (0, 1)",
    "any": f"m.status IN ({_LIVING}) AND m.verified IN (0, 1)",
}


@dataclass(slots=True, frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    next: Cursor | None
    total: int | None = None
    """How many there are on all pages, up to `MOST + 1`. Only a first page has it."""


@dataclass(slots=True, frozen=True)
class Filters:
    query: str = ""
    project: str = ""
    category: str = ""
    status: str = "current"
    shared: Sequence[str] = ()
    """The ids that teams get, for that status."""


def memory_page(
    db: Store, filters: Filters, before: Cursor | None = None, size: int = PAGE
) -> Page[Memory]:
    """Return the newest first: by when they were said, or for a search by when they were stored."""
    wanted = f"{STATUSES[filters.status]} AND m.category IN (SELECT value FROM json_each(:kinds))"
    source = "memories m"
    if filters.status in ("pinned", "shared", "stale"):  # These few are looked up by their ids.
        wanted = wanted.replace("m.category", "+m.category")
        wanted += " AND +m.project_id IS :project" if filters.project else ""
    elif filters.project:
        source += " INDEXED BY memories_newest_in_project"
        wanted += " AND m.project_id IS :project"
    else:
        source += " INDEXED BY memories_newest"
    project = None if filters.project == GLOBAL else filters.project
    given = _from(before or NEWEST) | {
        "kinds": each([filters.category] if filters.category else CATEGORIES),
        "project": project,
        "shared": each(filters.shared),
    }
    filtered = f"SELECT m.seq FROM {source} WHERE {wanted}"
    if filters.query.strip():
        within = f" AND {words.phrase(recall.project_term(project))}" if filters.project else ""
        text = "(SELECT content FROM memories WHERE seq = t.rowid)"
        match, has_words = _match("memory_text", text, filters.query)
        given["match"] = match + within
        # If the filter leaves few memories, a set of those is cheaper than a look-up for each hit.
        many = db.execute(f"{filtered} LIMIT 1 OFFSET {_FEW_MEMORIES}", given).fetchone()
        looked_up = f"EXISTS (SELECT 1 FROM memories m WHERE m.seq = t.rowid AND {wanted})"
        sql = f"""SELECT 0, t.rowid FROM memory_text(:match) t WHERE t.rowid < :seq
            AND {looked_up if many else f"+t.rowid IN ({filtered})"} {has_words}
            ORDER BY t.rowid DESC LIMIT {size + 1 if before else MOST + 1}"""
        rows = db.execute(sql, given).fetchall()
        total = len(rows)
    else:
        sql = f"""SELECT m.ts, m.seq FROM {source} WHERE {wanted} AND (m.ts, m.seq) < (:ts, :seq)
            ORDER BY m.ts DESC, m.seq DESC LIMIT {size + 1}"""
        rows = db.execute(sql, given).fetchall()
        counted = f"SELECT count(*) FROM ({filtered} LIMIT {MOST + 1})"
        total = db.execute(counted, given).fetchone()[0]
    found = _page(rows, size)
    in_order = f"""SELECT {memories.COLUMNS} FROM json_each(?) j
        CROSS JOIN memories m ON m.seq = j.value"""
    items = [memories.from_row(row) for row in db.execute(in_order, (each(found.items),))]
    return Page(items, found.next, None if before else total)


def rules(db: Store, project: str) -> list[Memory]:
    """Return the user's preferences and guarded memories that hold there, most often said first."""
    condition = """status = 'current' AND verified AND author IS NULL
        AND (category = 'preferences' OR guard != '') AND (?1 = '' OR ifnull(project_id, ?1) = ?1)
        ORDER BY project_id, confirmations DESC, ts DESC"""
    return memories.select(db, condition, project)


def pinned_observations(db: Store, filters: Filters) -> list[Observation]:
    """Return those that pass the filters. An observation has no category."""
    if filters.status != "pinned" or filters.category:
        return []
    whose = f"ifnull((SELECT canonical FROM projects WHERE id = repo), '{GLOBAL}')"
    condition = f"id IN {recall.PINNED} AND ? IN ('', {whose}) ORDER BY ts DESC"
    found, typed = observations.select(db, condition, filters.project), fold(filters.query).split()
    return [said for said in found if all(word in fold(said.content) for word in typed)]


def projects(db: Store) -> dict[str, str]:
    """Return each project's name by its id. Those that share a name also have their place."""
    sql = """SELECT id, iif(count(*) OVER (PARTITION BY name) = 1, name, name || ' (' || ifnull((
            SELECT substr(key, instr(key, ':') + 1) FROM project_keys
            WHERE project = p.id AND key NOT LIKE 'name:%' ORDER BY key LIKE 'dir:%', key
        ), id) || ')')
        FROM projects p WHERE id = canonical ORDER BY name COLLATE NOCASE, 2"""
    return dict(db.execute(sql).fetchall())


def around(db: Store, said: Observation) -> list[Observation]:
    """An observation, with the two messages before and after it."""
    if said.turn is None:
        return [said]
    near = """session = ? AND turn BETWEEN ? AND ? AND (role IS NOT NULL OR seq = ?)
        ORDER BY turn, seq"""
    return observations.select(db, near, said.session, said.turn - 2, said.turn + 2, said.seq)


def session_page(
    db: Store, *, query: str, project: str, agent: str, since: int, before: Cursor | None
) -> Page[Json]:
    """Return sessions by last activity. An empty capsule has no summary, and goes by its start."""
    given = _from(before or NEWEST) | {"project": project, "agent": agent, "since": since}
    tests = "".join(f" AND {name} = :{name}" for name in ("project", "agent") if given[name])
    source, found_by = "summaries", ""
    if query.strip():
        text = "(SELECT title || ' ' || content FROM summaries WHERE seq = t.rowid)"
        match, has_words = _match("summary_text", text, query)
        id_ = query.strip()
        last = id_ + "\U0010ffff" if len(id_) >= sessions.SHORT_ID else id_
        given |= {"match": match, "id": id_, "last": last}
        hits = f"""SELECT rowid FROM summary_text(:match) t WHERE 1 {has_words}
            UNION ALL SELECT seq FROM summaries WHERE session BETWEEN :id AND :last"""
        # Few hits are looked up and sorted. Among many, walking by time fills a page sooner.
        many = db.execute(f"{hits} LIMIT 1 OFFSET {_FEW_SESSIONS}", given).fetchone()
        source = "summaries" if many else "summaries NOT INDEXED"
        found_by = f"AND {'+seq' if many else 'seq'} IN ({hits})"
    sql = f"""SELECT active, 2 * seq AS place, session AS id, title, content, project, agent, branch
        FROM {source} WHERE active BETWEEN :since AND :ts AND (active, 2 * seq) < (:ts, :seq)
        {tests} {found_by} ORDER BY active DESC, seq DESC LIMIT {PAGE + 1}"""
    rows = db.execute(sql, given).fetchall()
    given |= {"since": rows[PAGE]["active"]} if rows[PAGE:] else {}
    sql = f"""SELECT opened AS active, 2 * rowid + 1 AS place, id, ifnull(intent, id) AS title,
            '' AS content, project, agent, NULL AS branch
        FROM capsules c WHERE opened BETWEEN :since AND :ts AND (opened, place) < (:ts, :seq)
        {tests} AND turns = 0 AND instr(lower(title), lower(:query))
        AND NOT EXISTS (SELECT 1 FROM summaries WHERE session = c.id)
        ORDER BY opened DESC, rowid DESC LIMIT {PAGE + 1}"""
    rows += db.execute(sql, given | {"query": query.strip()})
    rows.sort(key=lambda row: (row["active"], row["place"]), reverse=True)
    return Page([dict(row) for row in rows[:PAGE]], _page(rows).next)


def agents(db: Store) -> list[str]:
    """Return the agents that have sessions. It leaps from each name to the next."""
    sql = """WITH RECURSIVE names (name) AS (SELECT '' UNION ALL
            SELECT (SELECT min(agent) FROM summaries WHERE agent > name) FROM names
            WHERE name NOT NULL)
        SELECT name FROM names WHERE name > ''"""
    return db.column(sql)


def contents_page(db: Store, capsule: str, after: Cursor | None) -> Page[Observation]:
    """Oldest first."""
    sql = f"""SELECT ts, seq FROM observations WHERE (session = :id OR capsule = :id)
        AND (ts, seq) > (:ts, :seq) ORDER BY ts, seq LIMIT {PAGE + 1}"""
    found = _page(db.execute(sql, _from(after or (-1, 0)) | {"id": capsule}).fetchall())
    return Page(
        observations.select(db, f"seq IN {EACH} ORDER BY ts, seq", each(found.items)), found.next
    )


def learnt_in(db: Store, session: str) -> list[Memory]:
    latest = "id IN (SELECT memory FROM evidence WHERE session = ?) ORDER BY ts DESC"
    return memories.select(db, latest, session)


def _from(cursor: Cursor) -> Json:
    return {"ts": cursor[0], "seq": cursor[1]}


def _match(index: str, text: str, query: str) -> tuple[str, str]:
    """Every word must be there, but any of them may be only the start of one.

    The index has stems, and "runn" has run past that of "running". So the index is asked for less
    than was typed. Returns that query, and the SQL that checks its hit `t` against the `text`.
    """
    wanted, checks = [], ""
    for term in words.terms(query[:200]) or [""]:
        begun = words.phrase(term).removesuffix("*") + "*"
        if re.fullmatch("[a-z]{4,}", term):
            checks += f""" AND (' ' || lower({text}) GLOB '*[^a-z]{term}*'
                OR +t.rowid IN (SELECT rowid FROM {index}('{begun}')))"""
            begun = f'({begun} OR "{term[: max(3, len(term) - _ENDING)]}"*)'
        wanted.append(begun)
    return " AND ".join(wanted), checks


def _page(rows: list[sqlite3.Row], size: int = PAGE) -> Page[int]:
    """Each row starts with its cursor. The items are the row numbers."""
    last = rows[size - 1] if rows[size:] else None
    return Page([row[1] for row in rows[:size]], (last[0], last[1]) if last else None)
