"""The queries behind `forget` and `mask`, and the record of what is left to erase."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from mc_hooks.base import words
from mc_hooks.base.matching import Digests, digest
from mc_hooks.base.records import Change, Memory, Observation
from mc_hooks.store import changes, memories, observations, sessions
from mc_hooks.store.db import EACH, Store, each
from mc_hooks.store.projects import FAMILY, canonical

_CANDIDATES = 200
_PAGE = 1000

ANYWHERE = "*"
"""The origin of what `mask` takes out, which any record of any age may have held."""


class Text(NamedTuple):
    """Anything that holds text, with the way to put other text in its place."""

    kind: str
    id: str
    text: Any
    save: Callable[[Any], None]
    outline_of: str | None = None
    """The session, if the text has its outline."""


class Erasure(NamedTuple):
    """What was forgotten or masked, and must leave every place."""

    texts: list[str]
    origins: set[str]
    """The windows, observations and sessions whose notes go whatever they say."""
    holds: Callable[[str], bool]
    """Whether a text has one of those, even in other words."""
    since: float
    """No file from before this time can hold it."""


class Holder(Protocol):
    """A place that holds text."""

    def texts(self, db: Store) -> Iterable[Text]:
        """Return what `mask` must read there, because it follows from nothing else."""

    def erase(self, db: Store, erasure: Erasure) -> list[str]:
        """Clear the place. Return the files that hold the text and only the user may change."""


def of_session(db: Store, session: str) -> list[Observation]:
    return observations.select(db, "session = ?1 OR capsule = ?1 ORDER BY turn, seq", session)


def all_of(db: Store, kind: str, id_: str) -> tuple[list[Observation], list[Memory]]:
    """Return what a session or a project holds, and the memories that come from it alone."""
    if kind == "session":
        alone = """id IN (SELECT memory FROM evidence WHERE session = ?1)
            AND NOT EXISTS (SELECT 1 FROM evidence WHERE memory = m.id AND session != ?1)"""
        return of_session(db, id_), memories.select(db, alone, id_)
    project = canonical(db, id_)
    said = observations.select(db, "repo IN (SELECT id FROM projects WHERE canonical = ?)", project)
    return said, memories.select(db, "project_id = ?", project)


def notes_of(db: Store, kind: str, id_: str, until: int) -> tuple[list[str], list[str]]:
    """Return the capsules of a session or a project, and the origins of its entities."""
    given = (id_, None, until) if kind == "session" else (None, canonical(db, id_), until)
    origins = """SELECT origin FROM mentions WHERE project = ?2 AND ts <= ?3
        UNION SELECT id FROM windows WHERE session = ?1 AND ts <= ?3
        UNION SELECT id FROM observations WHERE session = ?1 AND key IS NOT NULL AND ts <= ?3"""
    own = "SELECT id FROM capsules WHERE id = ? OR project = ? AND opened <= ?"
    return db.column(own, *given), db.column(origins, *given)


def with_any_of(db: Store, terms: Iterable[str]) -> list[Memory | Observation]:
    """Return the memories, observations and summaries that best match these words."""
    query = " OR ".join(map(words.phrase, terms)) or '""'
    best = f"seq IN (SELECT rowid FROM {{0}}(?) ORDER BY rank LIMIT {_CANDIDATES})"
    told = db.column(f"SELECT id FROM summaries WHERE {best.format('summary_text')}", query)
    return [
        *memories.select(db, best.format("memory_text"), query),
        *observations.select(db, best.format("observation_text"), query),
        *(each.as_observation() for id_ in told if (each := sessions.summary(db, id_))),
    ]


def sessions_with(db: Store, word: str) -> int:
    """Count the sessions that have a word. For a very common word, any high number will do."""
    sql = f"""SELECT max(count(DISTINCT ifnull(session, id)), count(*) / 50) FROM observations
        WHERE seq IN (SELECT rowid FROM observation_text(?) LIMIT {_CANDIDATES})"""
    return int(db.value(sql, words.phrase(word)))


def sessions_saying(db: Store, text: str, project: str | None) -> list[str]:
    """Return the sessions of a project, or of any, in which one observation has all these words."""
    sql = f"""SELECT DISTINCT session FROM observations
        WHERE seq IN (SELECT rowid FROM observation_text(:words))
        AND session NOT NULL AND (:project IS NULL OR +repo IN {FAMILY})"""
    return db.column(sql, words=_every_word(text), project=project)


def memories_with_all(db: Store, text: str) -> list[str]:
    """Return the memories that have every word of a text, in their own or in their cues."""
    sql = """SELECT ifnull(wording_of, id) FROM memories
        WHERE seq IN (SELECT rowid FROM memory_text(?))"""
    return db.column(sql, _every_word(text))


def _every_word(text: str) -> str:
    return " ".join(map(words.phrase, words.terms(text))) or '""'


def memories_from(db: Store, origins: Iterable[str]) -> list[str]:
    """Return the memories that are not forgotten, and came from these observations or windows."""
    sql = f"""WITH origins AS {EACH} SELECT ifnull(wording_of, id) FROM memories
        WHERE +status != 'forgotten' AND id IN (
            SELECT memory FROM evidence WHERE observation IN origins
            UNION SELECT memory FROM evidence WHERE window IN origins)"""
    return db.column(sql, each(origins))


def retired_into(db: Store, ids: Iterable[str]) -> list[Memory]:
    """Return the memories that were merged into these, and are still retired."""
    merged = f"""status = 'retired' AND id IN (SELECT subject FROM changes c
        WHERE kind = 'retired' AND json_extract(data, '$.into') IN {EACH} AND NOT EXISTS (
            SELECT 1 FROM changes WHERE subject = c.subject AND kind = 'reopened'
            AND +clock > c.clock))"""
    return memories.select(db, merged, each(ids))


def last_exchange(db: Store, session: str) -> list[Observation]:
    """Return what a session has from the user's last message on."""
    since = """session = ?1 AND turn >= ifnull((SELECT turn FROM observations
        WHERE session = ?1 AND +role = 'user' ORDER BY turn DESC LIMIT 1), 0) ORDER BY turn, seq"""
    return observations.select(db, since, session)


def any_forgotten_since(db: Store, ts: int) -> bool:
    sql = "SELECT 1 FROM changes WHERE clock >= ? AND kind IN ('forgotten', 'redacted')"
    return bool(db.value(sql, ts * 1000))


def first_stored(db: Store, ids: Iterable[str]) -> float:
    """Return a time before which the store had none of these memories, messages or sessions."""
    sql = f"""WITH ids AS {EACH} SELECT min(ts) FROM (
        SELECT min(ts, clock / 1000) AS ts FROM changes WHERE subject IN ids
        UNION ALL SELECT ts FROM observations WHERE id IN ids)"""
    first = db.value(sql, each(ids))
    return math.inf if first is None else float(first)


def add(db: Store, origin: str | None, text: str | None = None) -> None:
    """Note the id of something whose notes must go, and a text that must leave every file."""
    db.execute("INSERT INTO erasures (text, origin) VALUES (?, ?)", (text, origin))


def is_unfinished(db: Store) -> bool:
    return bool(db.value("SELECT 1 FROM erasures"))


def unfinished(db: Store) -> tuple[list[str], set[str], int]:
    """Return the noted texts and origins, and the mark to pass to `compact`."""
    rows = db.execute("SELECT * FROM erasures ORDER BY seq").fetchall()
    texts = list(dict.fromkeys(row["text"] for row in rows if row["text"]))
    return texts, {row["origin"] for row in rows if row["origin"]}, rows[-1]["seq"] if rows else 0


def set_cutoff(db: Store, kind: str, id_: str, ts: int, *, finished: bool) -> None:
    """A later one stays, and one that is finished is not begun again."""
    sql = """INSERT INTO cutoffs VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT DO UPDATE SET ts = ?3, finished = ?4 WHERE (?3, ?4) > (ts, finished)"""
    db.execute(sql, (kind, id_, ts, finished))


def forget_phrase(db: Store, text: str, project: str | None, ts: int) -> None:
    """Have capture drop the exchanges that had said this by now, in a project or anywhere."""
    set_cutoff(db, "phrase", f"{digest(text)}/{project or ''}", ts, finished=True)


def forgotten_phrases(db: Store, project: str | None, since: int) -> Digests:
    sql = f"""SELECT substr(id, 1, instr(id, '/') - 1), ts FROM cutoffs
        WHERE kind = 'phrase' AND ts >= :since
        AND (id GLOB '*/' OR substr(id, instr(id, '/') + 1) IN {FAMILY}) ORDER BY ts"""
    return Digests(map(tuple, db.execute(sql, {"project": project, "since": since})))


def unfinished_cutoffs(db: Store) -> list[tuple[str, str, int]]:
    return db.execute("SELECT kind, id, ts FROM cutoffs WHERE NOT finished").fetchall()


def cutoff(db: Store, session: str, project: str | None) -> int:
    """Return the time up to which the user has forgotten this session or its project."""
    sql = f"""SELECT ifnull(max(ts), -1) FROM cutoffs
        WHERE kind = 'session' AND id = :session OR kind = 'project' AND id IN {FAMILY}"""
    return int(db.value(sql, session=session, project=project))


def set_to_retell(db: Store, session: str, *, owed: bool) -> None:
    db.set_state(f"retell {session}", session if owed else None)


def to_retell(db: Store) -> list[str]:
    """Return the sessions whose summary a model is yet to write again."""
    return db.column("SELECT value FROM state WHERE name GLOB 'retell *'")


def entity_notes(db: Store) -> list[tuple[str, str, str]]:
    """Return the origin, entity and context of each mention and relationship."""
    sql = """SELECT origin, entity, context FROM mentions
        UNION SELECT origin, source, context FROM relationships"""
    return db.execute(sql).fetchall()


def kept_replies(db: Store) -> list[tuple[str, str]]:
    return db.execute("SELECT id, reply FROM windows WHERE reply NOT NULL").fetchall()


def drop_replies(db: Store, windows: Iterable[str]) -> None:
    db.execute(f"UPDATE windows SET reply = NULL WHERE id IN {EACH}", (each(windows),))


def all_observations(db: Store) -> Iterator[Observation]:
    last = 0
    while page := observations.select(db, f"seq > ? ORDER BY seq LIMIT {_PAGE}", last):
        yield from (each for each in page if not each.redacted)
        last = page[-1].seq


def all_changes(db: Store) -> Iterator[Change]:
    last = ""
    while page := changes.select(db, f"id > ? AND words != '{{}}' ORDER BY id LIMIT {_PAGE}", last):
        yield from page
        last = page[-1].id


def replace_reply(db: Store, window: str, before: str, after: str) -> None:
    db.execute("UPDATE windows SET reply = ? WHERE id = ? AND reply = ?", (after, window, before))


@contextmanager
def observations_unguarded(db: Store) -> Iterator[None]:
    """The trigger is back before the transaction ends, so no other connection ever misses it."""
    [guard] = db.column("SELECT sql FROM sqlite_master WHERE name = 'observations_are_immutable'")
    db.execute("DROP TRIGGER observations_are_immutable")
    yield
    db.execute(guard)


def apply_again(db: Store, ids: list[str]) -> None:
    """Move changes to the end of the log, where the tables and every copy follow them anew."""
    end = "(SELECT max(seq) + 1 FROM changes)"
    # A parcel must still be found by its changes, so that a later `forget` rewrites it.
    in_parcels = f"""UPDATE parcel_changes SET change = {end}
        WHERE change = (SELECT seq FROM changes WHERE id = ?)"""
    for id_ in ids:
        db.execute(in_parcels, (id_,))
        db.execute(f"UPDATE changes SET applied = 0, seq = {end} WHERE id = ?", (id_,))
