"""The queries behind listing and search."""

from collections.abc import Iterable
from math import log

from mc_hooks.base import words
from mc_hooks.base.records import TRANSCRIPT, Memory, Observation
from mc_hooks.store import memories, observations, pins
from mc_hooks.store.connection import Database
from mc_hooks.store.filters import Narrowing
from mc_hooks.store.rows import EACH, each
from mc_hooks.store.visibility import SEEN_MEMORY, SEEN_OBSERVATION, View


def list_memories(db: Database, view: View, narrowing: Narrowing) -> list[Memory]:
    sql = f"""SELECT {memories.COLUMNS} FROM memories m
        WHERE {SEEN_MEMORY} AND {narrowing.memories()} ORDER BY m.ts DESC, m.seq DESC"""
    rows = db.execute(sql, view.parameters() | narrowing.parameters())
    return [memories.from_row(row) for row in rows]


def find_memories(
    db: Database, terms: list[str], view: View, narrowing: Narrowing, limit: int
) -> dict[int, Memory]:
    """Those with any of the terms, by row number."""
    sql = f"""SELECT {memories.COLUMNS} FROM memory_text t CROSS JOIN memories m ON m.seq = t.rowid
        WHERE memory_text MATCH :query AND {narrowing.memories()} AND {SEEN_MEMORY}
        ORDER BY m.id IN {pins.ACTIVE} DESC, bm25(memory_text) LIMIT :limit"""
    rows = db.execute(sql, _given(terms, view, narrowing, limit))
    return {row["seq"]: memories.from_row(row) for row in rows}


def find_observations(
    db: Database, terms: list[str], view: View, narrowing: Narrowing, limit: int
) -> list[Observation]:
    sql = f"""SELECT o.seq FROM observation_text t CROSS JOIN observations o ON o.seq = t.rowid
        WHERE observation_text MATCH :query AND {SEEN_OBSERVATION} AND {narrowing.observations()}
        ORDER BY o.id IN {pins.ACTIVE} DESC, bm25(observation_text) LIMIT :limit"""
    return _load(db, db.execute(sql, _given(terms, view, narrowing, limit)))


def recent_observations(
    db: Database, view: View, narrowing: Narrowing, limit: int
) -> list[Observation]:
    """What was written on purpose comes before what was captured."""
    sql = f"""SELECT o.seq FROM observations o
        WHERE {SEEN_OBSERVATION} AND {narrowing.observations()}
        ORDER BY o.source = '{TRANSCRIPT}', o.ts DESC LIMIT :limit"""
    return _load(db, db.execute(sql, _given([], view, narrowing, limit)))


def redacted_observations(
    db: Database, view: View, narrowing: Narrowing, limit: int
) -> list[Observation]:
    sql = f"""SELECT o.seq FROM observations o WHERE o.redacted AND {SEEN_OBSERVATION}
        AND {narrowing.observations()} ORDER BY o.ts DESC LIMIT :limit"""
    return _load(db, db.execute(sql, _given([], view, narrowing, limit)))


def messages_at(
    db: Database, places: Iterable[tuple[str, int]], narrowing: Narrowing
) -> list[Observation]:
    """The messages at these sessions and turns."""
    sql = f"""SELECT o.seq FROM json_each(:places) p CROSS JOIN observations o
        ON o.session = json_extract(p.value, '$[0]') AND o.turn = json_extract(p.value, '$[1]')
        WHERE o.role IS NOT NULL AND {narrowing.observations()}"""
    return _load(db, db.execute(sql, narrowing.parameters() | {"places": each(places)}))


def followed_by_a_tool(db: Database, seqs: Iterable[int]) -> set[int]:
    """Those of these messages after which the agent called a tool."""
    sql = f"""SELECT seq FROM observations o WHERE seq IN {EACH} AND EXISTS (
        SELECT 1 FROM observations WHERE session = o.session AND turn = o.turn AND role IS NULL)"""
    return {seq for (seq,) in db.execute(sql, (each(seqs),))}


def strengths(
    db: Database, index: str, term: str, seqs: Iterable[int]
) -> tuple[float, dict[int, float]]:
    """The share of `index`'s rows that have a term, and how strongly each of these rows has it.

    A strength is BM25 without its rarity factor: 1 for one occurrence in a text of average length.
    """
    query = words.phrase(term)
    size = db.execute(f"SELECT count(*) FROM {index}_docsize").fetchone()[0]
    count = db.execute(f"SELECT count(*) FROM {index}(?)", (query,)).fetchone()[0]
    rarity = max(1e-6, log((size - count + 0.5) / (count + 0.5)))  # As FTS5 has it.
    sql = f"SELECT rowid, -bm25({index}) FROM {index}(?) WHERE +rowid IN {EACH}"
    rows = db.execute(sql, (query, each(seqs)))
    return (count + 0.5) / (size + 1), {seq: score / rarity for seq, score in rows}


def _given(terms: list[str], view: View, narrowing: Narrowing, limit: int) -> dict[str, object]:
    query = " OR ".join(map(words.phrase, terms))
    return view.parameters() | narrowing.parameters() | {"query": query, "limit": limit}


def _load(db: Database, rows: Iterable[tuple[int]]) -> list[Observation]:
    return observations.select(db, f"seq IN {EACH}", each(seq for (seq,) in rows))
