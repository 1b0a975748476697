"""Summaries of sessions, their search index, and the queries that they are built from."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mc_hooks.base import clock, words
from mc_hooks.base.records import JOURNAL, SUMMARY, TRANSCRIPT, Json, Observation, stable_id
from mc_hooks.store import changes, observations, state
from mc_hooks.store.connection import Database, column
from mc_hooks.store.filters import Narrowing
from mc_hooks.store.rows import EACH, each, insert, values_of
from mc_hooks.store.visibility import SEEN_OBSERVATION, View

SHORT_ID = 8
"""So many characters of a session's id are enough to name it."""
_CURSOR = "summaries-cursor"
JOURNAL_DAY = "journal-"
_JOURNAL_DAY = f"'{JOURNAL_DAY}' || date(ts / 1000, 'unixepoch') || ifnull('-' || repo, '')"
"""Journal entries that name no session count as one session for each project and day."""
_SESSION_OF = f"""CASE source WHEN '{TRANSCRIPT}' THEN session
    WHEN '{JOURNAL}' THEN ifnull(session, {_JOURNAL_DAY}) END"""
_AS_OBSERVATIONS = f"""(SELECT *, project AS repo, active AS ts, 'message' AS kind,
    '{SUMMARY}' AS source, NULL AS user, NULL AS task, 0 AS redacted FROM summaries)"""


@dataclass(slots=True)
class Summary:
    session: str
    project: str | None
    branch: str | None
    agent: str | None
    opened: int
    active: int
    """The time of the session's last activity."""
    title: str
    content: str
    """One line for each part, such as `Left: the tests`."""
    files: list[str]
    topics: list[str]
    by_model: bool

    def as_observation(self) -> Observation:
        return Observation(
            id=id_of(self.session),
            kind="message",
            content=f"{self.title}\n{self.content}".strip(),
            ts=self.active,
            source=SUMMARY,
            provenance={"title": self.title, "by_model": self.by_model},
            session=self.session,
            repo=self.project,
            agent=self.agent,
            branch=self.branch,
        )


def id_of(session: str) -> str:
    return stable_id(SUMMARY, session)


def get(db: Database, id_: str) -> Summary | None:
    """Return the summary with this id, or that of the session with this id."""
    row = db.execute("SELECT * FROM summaries WHERE id = ?1 OR session = ?1", (id_,)).fetchone()
    return _from_row(row) if row else None


def sessions_starting_with(db: Database, prefix: str) -> list[str]:
    sql = "SELECT session FROM summaries WHERE session BETWEEN ? AND ? LIMIT 2"
    return column(db, sql, prefix, prefix + "\U0010ffff")


def latest(
    db: Database, view: View, narrowing: Narrowing, limit: int = -1, *, holding: str = ""
) -> Iterator[Summary]:
    """By last activity. `holding` is text that their files must have."""
    sql = f"""SELECT * FROM {_AS_OBSERVATIONS} o
        WHERE {SEEN_OBSERVATION} AND {narrowing.observations()} AND instr(files, :holding)
        ORDER BY active DESC, seq DESC LIMIT :limit"""
    given = view.parameters() | narrowing.parameters() | {"holding": holding, "limit": limit}
    return map(_from_row, db.execute(sql, given))


def matching(
    db: Database, terms: list[str], view: View, narrowing: Narrowing, limit: int
) -> dict[int, Summary]:
    """Return those with any of the terms, by row number."""
    sql = f"""SELECT o.* FROM summary_text t JOIN {_AS_OBSERVATIONS} o ON o.seq = t.rowid
        WHERE summary_text MATCH :query AND {SEEN_OBSERVATION} AND {narrowing.observations()}
        ORDER BY bm25(summary_text) LIMIT :limit"""
    query = " OR ".join(map(words.phrase, terms))
    given = view.parameters() | narrowing.parameters() | {"query": query, "limit": limit}
    return {row["seq"]: _from_row(row) for row in db.execute(sql, given)}


def save(db: Database, session: str, summary: Summary | None) -> None:
    """Replace or remove a session's summary. Call it in a transaction."""
    old = db.execute("SELECT * FROM summaries WHERE session = ?", (session,)).fetchone()
    if old and _from_row(old) == summary:
        return
    if old:
        sql = "INSERT INTO summary_text (summary_text, rowid, text) VALUES ('delete', ?, ?)"
        db.execute(sql, (old["seq"], searchable(old)))
        db.execute("DELETE FROM summaries WHERE seq = ?", (old["seq"],))
    if summary:
        lists = {"files": "\n".join(summary.files), "topics": "\n".join(summary.topics)}
        row = values_of(summary) | lists | {"id": id_of(session)}
        entry = insert(db, "summaries", row), searchable(row)
        db.execute("INSERT INTO summary_text (rowid, text) VALUES (?, ?)", entry)


def searchable(row: Json | sqlite3.Row) -> str:
    """Its words, without the labels that every summary has."""
    parts = (line.partition(": ")[2] for line in row["content"].split("\n"))
    return words.searchable(" ".join([row["title"], row["topics"], *parts]))


def note(db: Database, session: str, name: str) -> Json:
    """Return the `written` or the `outline` note that the change log holds for a session."""
    sql = """SELECT json_extract(words, '$.' || ?) AS note FROM changes
        WHERE subject = ? AND kind = 'described' AND note NOT NULL ORDER BY +clock DESC, id DESC"""
    found: Json = json.loads(next(iter(column(db, sql, name, session)), "{}"))
    return found


def times_scrubbed(db: Database, session: str) -> int:
    """Return how often forgetting has cleared the session's notes."""
    sql = """SELECT ifnull(max(json_extract(data, '$.generation')), 0) FROM changes
        WHERE subject = ? AND kind = 'described'"""
    return int(db.execute(sql, (session,)).fetchone()[0])


def forgotten_until(db: Database, session: str) -> int:
    """Return when the summary itself was forgotten. Nothing from before goes into a new one."""
    return max((c.ts for c in changes.about(db, [id_of(session)], "redacted")), default=-1)


def noted(db: Database) -> list[tuple[str, Json]]:
    """Return each session that has a note in the change log, with that note."""
    sql = """SELECT subject, n.value FROM changes, json_each(words) n
        WHERE kind = 'described' AND n.key IN ('written', 'outline')"""
    return [(session, json.loads(value)) for session, value in db.execute(sql)]


def sessions_of(db: Database, origins: Iterable[str]) -> set[str]:
    """Return the sessions that these ids are, or that have them as a window or a summary."""
    sql = f"""WITH origins AS {EACH}
        SELECT id FROM capsules WHERE id IN origins
        UNION SELECT session FROM summaries WHERE id IN origins OR session IN origins
        UNION SELECT session FROM windows WHERE id IN origins"""
    return set(column(db, sql, each(origins)))


def awaits_extraction(db: Database, session: str) -> bool:
    """Return whether the hooks still have something to extract from a session."""
    sql = "SELECT 1 FROM windows WHERE session = ? AND +state = 'pending' AND NOT +held"
    return bool(db.execute(sql, (session,)).fetchone())


def messages(
    db: Database, session: str, role: str, after: int, *, newest_first: bool
) -> Iterator[Observation]:
    sql = f"""SELECT * FROM observations WHERE session = ? AND +role = ? AND ts > ?
        AND NOT redacted ORDER BY turn {"DESC" if newest_first else ""}"""
    return observations.from_rows(db, db.execute(sql, (session, role, after)))


def edits(db: Database, session: str, after: int) -> list[Observation]:
    condition = "session = ? AND kind = 'file_diff' AND ts > ? AND NOT redacted ORDER BY turn, seq"
    return observations.select(db, condition, session, after)


def journal(db: Database, session: str, after: int = -1, last: int = -1) -> list[Observation]:
    """Return the `last` entries of a session's journal or of a capsule, oldest first."""
    inside = f"capsule = ?1 OR session = ?1 AND +source = '{JOURNAL}'"
    if session.startswith(JOURNAL_DAY):
        midnight = f"strftime('%s', substr(?1, {len(JOURNAL_DAY) + 1}, 10)) * 1000"
        inside = f"""source = '{JOURNAL}' AND source != '{TRANSCRIPT}' AND {_SESSION_OF} = ?1
            AND ts >= {midnight} AND ts < {midnight} + {clock.DAY}"""
    condition = f"({inside}) AND +ts > ?2 AND NOT redacted ORDER BY ts DESC, seq DESC LIMIT ?3"
    return observations.select(db, condition, session, after, last)[::-1]


def session_of(db: Database, observation: Observation) -> str | None:
    """Return the session whose summary covers an observation."""
    if observation.session or observation.capsule:
        return observation.session or observation.capsule
    return next(
        iter(column(db, f"SELECT {_SESSION_OF} FROM observations WHERE id = ?", observation.id)),
        None,
    )


def outdated(db: Database) -> tuple[list[str], str | None]:
    """Return the sessions that have changed, and the mark to pass to `caught_up`, if any."""
    said, logged = map(int, (state.get(db, _CURSOR) or "0 0").split())
    last = observations.last_seq(db)
    position = changes.position(db)
    sql = f"""WITH changed AS (SELECT kind, subject FROM changes
            WHERE seq > :logged AND kind IN ('described', 'extracted', 'redacted')),
        touched AS (SELECT source, session, capsule, repo, ts FROM observations
            WHERE seq > :said OR id IN (SELECT subject FROM changed))
        SELECT {_SESSION_OF} FROM touched UNION SELECT capsule FROM touched
        UNION SELECT subject FROM changed WHERE kind = 'described'
        UNION SELECT session FROM windows WHERE id IN (SELECT subject FROM changed)
        UNION SELECT session FROM summaries WHERE id IN (SELECT subject FROM changed)"""
    rows = db.execute(sql, {"said": said, "logged": logged})
    sessions = [session for (session,) in rows if session]
    is_due = sessions or last - said + position - logged > state.MAX_LAG
    return sessions, f"{last} {position}" if is_due else None


def caught_up(db: Database, mark: str) -> None:
    state.put(db, _CURSOR, mark)


def _from_row(row: sqlite3.Row) -> Summary:
    fields = {name: row[name] for name in Summary.__slots__}
    fields |= {name: row[name].splitlines() for name in ("files", "topics")}
    fields["by_model"] = bool(row["by_model"])
    return Summary(**fields)
