"""Sessions and capsules, their summaries, and the queries that those are built from."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mc_hooks.base import clock, words
from mc_hooks.base.records import JOURNAL, SUMMARY, TRANSCRIPT, Change, Json, Observation, stable_id
from mc_hooks.store import changes, observations, projects
from mc_hooks.store.db import EACH, Store, each, values_of
from mc_hooks.store.recall import SEEN_OBSERVATION, View
from mc_hooks.store.search import Narrowing, Query

PARTS = ("goal", "done", "dropped", "left")
_WORDS = ("intent", "summary")
_INSIDE = "(session = ?1 OR capsule = ?1) AND NOT redacted"


OPENING = """(SELECT substr(content, 1, 300) FROM observations
    WHERE session = c.id AND turn <= 3 AND role = 'user' ORDER BY turn LIMIT 1)"""
"""SQL for what the user said first in a capsule `c`. It stands in for an intent."""

SHORT_ID = 8
"""So many characters of a session's id are enough to name it."""
JOURNAL_DAY = "journal-"
_JOURNAL_DAY = f"'{JOURNAL_DAY}' || date(ts / 1000, 'unixepoch') || ifnull('-' || repo, '')"
"""Journal entries that name no session count as one session for each project and day."""
_SESSION_OF = f"""CASE source WHEN '{TRANSCRIPT}' THEN session
    WHEN '{JOURNAL}' THEN ifnull(session, {_JOURNAL_DAY}) END"""
_AS_OBSERVATIONS = f"""(SELECT *, project AS repo, active AS ts, 'message' AS kind,
    '{SUMMARY}' AS source, NULL AS user, NULL AS task, 0 AS redacted FROM summaries)"""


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
    origin: str | None = None
    """`unattended` for as long as only a script or a schedule has prompted in it."""


def is_opened_by_hand(id_: str) -> bool:
    return bool(re.fullmatch("c[0-9a-f]{12}", id_))


def get(db: Store, id_: str | None) -> Capsule | None:
    row = db.execute("SELECT * FROM capsules WHERE id = ?", (id_,)).fetchone()
    return Capsule(**row) if row else None


def save(db: Store, capsule: Capsule) -> None:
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


def overwrite(db: Store, id_: str, data: Json, words: Json) -> None:
    """Bring a capsule in line with the log, once that has the change which opened it."""
    before = get(db, id_)
    own = {name: value for name, value in (data | words).items() if name in Capsule.__slots__}
    if "opened" in data:
        _write(db, Capsule(id_, turns=before.turns if before else 0, **own))


def parts_of(capsule: Capsule) -> tuple[Json, Json]:
    """Return the fields that the log keeps for good, and those that forgetting can erase."""
    data = values_of(capsule, without=("id", "turns", *_WORDS))
    return data, {name: getattr(capsule, name) for name in _WORDS}


def _write(db: Store, capsule: Capsule) -> None:
    if not db.insert("capsules", values_of(capsule)):
        db.update("capsules", capsule.id, **values_of(capsule, without=("id",)))


def latest(db: Store, view: View, limit: int) -> list[Capsule]:
    sql = """SELECT * FROM capsules WHERE :everything OR project IS NULL OR project = :project
        ORDER BY opened DESC, rowid DESC LIMIT :limit"""
    return [Capsule(**row) for row in db.execute(sql, view.parameters() | {"limit": limit})]


def contents(db: Store, id_: str) -> list[Observation]:
    return observations.select(db, f"{_INSIDE} ORDER BY ts, seq", id_)


def describe(db: Store, capsule: Capsule) -> Json:
    return values_of(capsule, without=("turns",)) | {
        "type": "session" if capsule.turns else "capsule",
        "status": "closed" if capsule.closed else "open",
        "project": projects.name_of(db, capsule.project),
        "size": db.value(f"SELECT count(*) FROM observations WHERE {_INSIDE}", capsule.id),
        "opening": db.value(f"SELECT {OPENING} FROM (SELECT ? AS id) c", capsule.id),
    }


def project_of(db: Store, id_: str) -> str | None:
    capsule = get(db, id_)
    return capsule.project if capsule else None


@dataclass(slots=True)
class Written:
    """What a model made of a session's conversation, up to the time `through`."""

    through: int = -1
    branch: str | None = None
    title: str = ""
    goal: str = ""
    done: str = ""
    dropped: str = ""
    left: str = ""
    topics: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.through >= 0

    def parts(self) -> dict[str, str]:
        return {name: text for name in PARTS if (text := getattr(self, name))}


@dataclass(slots=True)
class Outline:
    """What can be told of a session without a model, up to the time `active`."""

    active: int = -1
    branch: str | None = None
    asked: str = ""
    last_asked: str = ""
    closing: str = ""
    journal: str = ""
    files: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Session:
    """All that the change log says of a session. Its summary is made from this."""

    id: str
    capsule: Capsule | None
    written: Written
    outline: Outline
    times_scrubbed: int
    """How often forgetting has cleared what was written and outlined."""
    forgotten_until: int


def read(db: Store, id_: str) -> Session:
    described = "FROM changes WHERE subject = ? AND kind = 'described'"
    note = f"""SELECT json_extract(words, ?) AS note {described} AND note NOT NULL
        ORDER BY +clock DESC, id DESC LIMIT 1"""
    written = Written(**json.loads(db.value(note, "$.written", id_) or "{}"))
    outline = Outline(**json.loads(db.value(note, "$.outline", id_) or "{}"))
    scrubbed = db.value(f"SELECT max(json_extract(data, '$.generation')) {described}", id_) or 0
    return Session(id_, get(db, id_), written, outline, scrubbed, forgotten_until(db, id_))


@dataclass(slots=True)
class Summary:
    """A session as it is listed, searched and handed on."""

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


def summary(db: Store, id_: str) -> Summary | None:
    """Return the summary with this id, or that of the session with this id."""
    row = db.execute("SELECT * FROM summaries WHERE id = ?1 OR session = ?1", (id_,)).fetchone()
    return _from_row(row) if row else None


def sessions_starting_with(db: Store, prefix: str) -> list[str]:
    sql = "SELECT session FROM summaries WHERE session BETWEEN ? AND ? LIMIT 2"
    return db.column(sql, prefix, prefix + "\U0010ffff")


def latest_summaries(
    db: Store, view: View, narrowing: Narrowing, limit: int = -1, *, holding: str = ""
) -> Iterator[Summary]:
    """By last activity. `holding` is text that their files must have."""
    sql = f"""SELECT * FROM {_AS_OBSERVATIONS} o
        WHERE {SEEN_OBSERVATION} AND {narrowing.observations()} AND instr(files, :holding)
        ORDER BY active DESC, seq DESC LIMIT :limit"""
    given = view.parameters() | values_of(narrowing) | {"holding": holding, "limit": limit}
    return map(_from_row, db.execute(sql, given))


def matching(db: Store, query: Query) -> dict[int, Summary]:
    """Return those with any of the terms, by row number."""
    sql = f"""SELECT o.* FROM summary_text t JOIN {_AS_OBSERVATIONS} o ON o.seq = t.rowid
        WHERE summary_text MATCH :query AND {SEEN_OBSERVATION} AND {query.narrowing.observations()}
        ORDER BY bm25(summary_text) LIMIT :limit"""
    return {row["seq"]: _from_row(row) for row in db.execute(sql, query.parameters())}


def save_summary(db: Store, session: str, summary: Summary | None) -> None:
    """Replace or remove a session's summary. Call it in a transaction."""
    old = db.execute("SELECT * FROM summaries WHERE session = ?", (session,)).fetchone()
    if old and _from_row(old) == summary:
        return
    if old:
        db.index("summary_text", [(old["seq"], searchable(old))], remove=True)
        db.delete("summaries", "seq", old["seq"])
    if summary:
        lists = {"files": "\n".join(summary.files), "topics": "\n".join(summary.topics)}
        row = values_of(summary) | lists | {"id": id_of(session)}
        db.index("summary_text", [(db.insert("summaries", row), searchable(row))])


def searchable(row: Json | sqlite3.Row) -> str:
    """Its words, without the labels that every summary has."""
    parts = (line.partition(": ")[2] for line in row["content"].split("\n"))
    return words.searchable(" ".join([row["title"], row["topics"], *parts]))


def forgotten_until(db: Store, session: str) -> int:
    """Return when the summary itself was forgotten. Nothing from before goes into a new one."""
    return max((c.ts for c in changes.about(db, [id_of(session)], "redacted")), default=-1)


def notes(db: Store) -> list[Change]:
    """Return the changes that hold a session's title, outline or summary."""
    return changes.select(db, "kind = 'described' AND words != '{}'")


def sessions_of(db: Store, origins: Iterable[str]) -> set[str]:
    """Return the sessions that these ids are, or that have them as a window or a summary."""
    sql = f"""WITH origins AS {EACH}
        SELECT id FROM capsules WHERE id IN origins
        UNION SELECT session FROM summaries WHERE id IN origins OR session IN origins
        UNION SELECT session FROM windows WHERE id IN origins"""
    return set(db.column(sql, each(origins)))


def awaits_extraction(db: Store, session: str) -> bool:
    """Return whether the hooks still have something to extract from a session."""
    sql = "SELECT 1 FROM windows WHERE session = ? AND +state = 'pending' AND NOT +held"
    return bool(db.value(sql, session))


def messages(
    db: Store, session: str, role: str, after: int, *, newest_first: bool
) -> Iterator[Observation]:
    sql = f"""SELECT * FROM observations WHERE session = ? AND +role = ? AND ts > ?
        AND NOT redacted ORDER BY turn {"DESC" if newest_first else ""}"""
    return observations.from_rows(db, db.execute(sql, (session, role, after)))


def edits(db: Store, session: str, after: int, last: int) -> list[Observation]:
    """Return the `last` edits of a session, oldest first."""
    condition = """session = ? AND kind = 'file_diff' AND ts > ? AND NOT redacted
        ORDER BY turn DESC, seq DESC LIMIT ?"""
    return observations.select(db, condition, session, after, last)[::-1]


def journal(db: Store, session: str, after: int = -1, last: int = -1) -> list[Observation]:
    """Return the `last` entries of a session's journal or of a capsule, oldest first."""
    inside = f"capsule = ?1 OR session = ?1 AND +source = '{JOURNAL}'"
    if session.startswith(JOURNAL_DAY):
        midnight = f"strftime('%s', substr(?1, {len(JOURNAL_DAY) + 1}, 10)) * 1000"
        inside = f"""source = '{JOURNAL}' AND source != '{TRANSCRIPT}' AND {_SESSION_OF} = ?1
            AND ts >= {midnight} AND ts < {midnight} + {clock.DAY}"""
    condition = f"({inside}) AND +ts > ?2 AND NOT redacted ORDER BY ts DESC, seq DESC LIMIT ?3"
    return observations.select(db, condition, session, after, last)[::-1]


def session_of(db: Store, o: Observation) -> str | None:
    """Return the session whose summary covers an observation."""
    sql = f"SELECT {_SESSION_OF} FROM observations WHERE id = ?"
    return o.session or o.capsule or db.value(sql, o.id) or None


def outdated(db: Store, cursor: changes.Cursor) -> list[str]:
    """Return the sessions that have changed since a cursor."""
    sql = f"""WITH changed AS (SELECT kind, subject FROM changes
            WHERE seq > :logged AND kind IN ('described', 'extracted', 'redacted')),
        touched AS (SELECT source, session, capsule, repo, ts FROM observations
            WHERE seq > :said OR id IN (SELECT subject FROM changed))
        SELECT {_SESSION_OF} FROM touched UNION SELECT capsule FROM touched
        UNION SELECT subject FROM changed WHERE kind = 'described'
        UNION SELECT session FROM windows WHERE id IN (SELECT subject FROM changed)
        UNION SELECT session FROM summaries WHERE id IN (SELECT subject FROM changed)"""
    return list(filter(None, db.column(sql, said=cursor.observation, logged=cursor.change)))


def _from_row(row: sqlite3.Row) -> Summary:
    fields = {name: row[name] for name in Summary.__slots__}
    fields |= {name: row[name].splitlines() for name in ("files", "topics")}
    fields["by_model"] = bool(row["by_model"])
    return Summary(**fields)
