"""The queries behind listing and search."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import log

from mc_hooks.base import words
from mc_hooks.base.records import TRANSCRIPT, Memory, Observation
from mc_hooks.store import memories, observations
from mc_hooks.store.db import EACH, Store, each, values_of
from mc_hooks.store.recall import PINNED, SEEN_MEMORY, SEEN_OBSERVATION, View


@dataclass(slots=True, frozen=True)
class Narrowing:
    session: str | None = None
    agent: str | None = None
    user: str | None = None
    task: str | None = None
    kind: str | None = None
    source: str | None = None
    since: int | None = None
    until: int | None = None
    include_redacted: bool = False
    history: bool = False
    """Also memories that are superseded, done, or hidden here by a narrower one."""

    def observations(self) -> str:
        """SQL that an observation `o` must meet."""
        tests = self._equal("o", "session", "agent", "user", "task", "kind", "source")
        tests += self._in_time("o")
        return " AND ".join([*tests, "1" if self.include_redacted else "NOT o.redacted"])

    def memories(self) -> str:
        """SQL that a memory `m` must meet. It has the session, agent and user of its evidence."""
        tests = self._in_time("m")
        origin = self._equal("e", "session") + self._equal("o", "agent", "user", "task", "source")
        if origin:
            tests.append(
                f"""EXISTS (SELECT 1 FROM evidence e
                LEFT JOIN observations o ON o.id = e.observation
                WHERE e.memory = m.id AND {" AND ".join(origin)})"""
            )
        if self.kind:
            tests.append("0")
        if not self.history:
            tests.append("m.status = 'current'")
        return " AND ".join([*tests, "1" if self.include_redacted else "m.status != 'forgotten'"])

    def _equal(self, table: str, *names: str) -> list[str]:
        return [f"{table}.{name} = :{name}" for name in names if getattr(self, name)]

    def _in_time(self, table: str) -> list[str]:
        bounds = {f"{table}.ts >= :since": self.since, f"{table}.ts <= :until": self.until}
        return [test for test, bound in bounds.items() if bound is not None]


@dataclass(slots=True, frozen=True)
class Query:
    """A question, its terms, where to look, and how many candidates of each kind to take."""

    question: str
    terms: list[str]
    view: View
    narrowing: Narrowing
    limit: int

    def parameters(self) -> dict[str, object]:
        own = {"query": " OR ".join(map(words.phrase, self.terms)), "limit": self.limit}
        return self.view.parameters() | values_of(self.narrowing) | own


def list_memories(db: Store, view: View, narrowing: Narrowing) -> list[Memory]:
    sql = f"""SELECT {memories.COLUMNS} FROM memories m
        WHERE {SEEN_MEMORY} AND {narrowing.memories()} ORDER BY m.ts DESC, m.seq DESC"""
    rows = db.execute(sql, view.parameters() | values_of(narrowing))
    return [memories.from_row(row) for row in rows]


def find_memories(db: Store, query: Query) -> dict[int, Memory]:
    """Those with any of the terms, by row number."""
    sql = f"""SELECT {memories.COLUMNS} FROM memory_text t CROSS JOIN memories m ON m.seq = t.rowid
        WHERE memory_text MATCH :query AND {query.narrowing.memories()} AND {SEEN_MEMORY}
        ORDER BY m.id IN {PINNED} DESC, bm25(memory_text) LIMIT :limit"""
    return {row["seq"]: memories.from_row(row) for row in db.execute(sql, query.parameters())}


def find_observations(db: Store, query: Query) -> list[Observation]:
    source = "observation_text(:query) t CROSS JOIN observations o ON o.seq = t.rowid"
    return _best(db, query, source, f"o.id IN {PINNED} DESC, bm25(observation_text)")


def recent_observations(db: Store, query: Query) -> list[Observation]:
    """What was written on purpose comes before what was captured."""
    return _best(db, query, "observations o", f"o.source = '{TRANSCRIPT}', o.ts DESC")


def redacted_observations(db: Store, query: Query) -> list[Observation]:
    return _best(db, query, "(SELECT * FROM observations WHERE redacted) o", "o.ts DESC")


def messages_at(
    db: Store, places: Iterable[tuple[str, int]], narrowing: Narrowing
) -> list[Observation]:
    """The messages at these sessions and turns."""
    sql = f"""SELECT o.seq FROM json_each(:places) p CROSS JOIN observations o
        ON o.session = json_extract(p.value, '$[0]') AND o.turn = json_extract(p.value, '$[1]')
        WHERE o.role IS NOT NULL AND {narrowing.observations()}"""
    return _load(db, db.execute(sql, values_of(narrowing) | {"places": each(places)}))


def followed_by_a_tool(db: Store, seqs: Iterable[int]) -> set[int]:
    """Those of these messages after which the agent called a tool."""
    sql = f"""SELECT seq FROM observations o WHERE seq IN {EACH} AND EXISTS (
        SELECT 1 FROM observations WHERE session = o.session AND turn = o.turn AND role IS NULL)"""
    return {seq for (seq,) in db.execute(sql, (each(seqs),))}


def strengths(
    db: Store, index: str, term: str, seqs: Iterable[int]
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


def _best(db: Store, query: Query, source: str, order: str) -> list[Observation]:
    sql = f"""SELECT o.seq FROM {source} WHERE {SEEN_OBSERVATION}
        AND {query.narrowing.observations()} ORDER BY {order} LIMIT :limit"""
    return _load(db, db.execute(sql, query.parameters()))


def _load(db: Store, rows: Iterable[tuple[int]]) -> list[Observation]:
    return observations.select(db, f"seq IN {EACH}", each(seq for (seq,) in rows))
