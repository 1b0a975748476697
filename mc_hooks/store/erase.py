"""The queries behind `forget` and `mask`: finding text, and getting its bytes out of the file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from mc_hooks.base import words
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import EARLIER_TURNS, Change, Memory, Observation, Window
from mc_hooks.store import changes, memories, observations, schema, windows
from mc_hooks.store.db import BUSY_SECONDS, EACH, Store, each
from mc_hooks.store.projects import FAMILY

_CANDIDATES = 200

_PAGE = 1000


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


class Holder(Protocol):
    """A place that holds text."""

    def texts(self, db: Store) -> Iterable[Text]:
        """Return what `mask` must read there, because it follows from nothing else."""

    def erase(self, db: Store, erasure: Erasure) -> list[str]:
        """Clear the place. Return the files that hold the text and only the user may change."""


def of_session(db: Store, session: str) -> list[Observation]:
    return observations.select(db, "session = ?1 OR capsule = ?1 ORDER BY turn, seq", session)


def only_from_session(db: Store, session: str) -> list[Memory]:
    alone = """id IN (SELECT memory FROM evidence WHERE session = ?1)
        AND NOT EXISTS (SELECT 1 FROM evidence WHERE memory = m.id AND session != ?1)"""
    return memories.select(db, alone, session)


def of_project(db: Store, project: str) -> tuple[list[Observation], list[Memory]]:
    said = observations.select(db, "repo IN (SELECT id FROM projects WHERE canonical = ?)", project)
    return said, memories.select(db, "project_id = ?", project)


def notes_of(db: Store, kind: str, id_: str) -> tuple[list[str], list[str]]:
    """Return the capsules of a session or a project, and the origins of its entities."""
    given = (id_ if kind == "session" else None, id_ if kind == "project" else None)
    origins = """SELECT origin FROM mentions WHERE project = ?2
        UNION SELECT id FROM windows WHERE session = ?1
        UNION SELECT id FROM observations WHERE session = ?1 AND key IS NOT NULL"""
    own = "SELECT id FROM capsules WHERE id = ? OR project = ?"
    return db.column(own, *given), db.column(origins, *given)


def with_any_of(db: Store, terms: Iterable[str]) -> list[Memory | Observation]:
    """Return the memories and observations that best match these words."""
    query = " OR ".join(map(words.phrase, terms)) or '""'
    best = f"seq IN (SELECT rowid FROM {{0}}(?) ORDER BY rank LIMIT {_CANDIDATES})"
    return [
        *memories.select(db, best.format("memory_text"), query),
        *observations.select(db, best.format("observation_text"), query),
    ]


def sessions_with(db: Store, word: str) -> int:
    """Count the sessions that have a word. For a very common word, any high number will do."""
    sql = f"""SELECT max(count(DISTINCT ifnull(session, id)), count(*) / 50) FROM observations
        WHERE seq IN (SELECT rowid FROM observation_text(?) LIMIT {_CANDIDATES})"""
    return int(db.execute(sql, (words.phrase(word),)).fetchone()[0])


def windows_over(db: Store, observation: Observation) -> list[str]:
    """Return the windows that showed it to a model: its own, and the next, as context."""
    sql = "SELECT id FROM windows WHERE session = ?1 AND first_turn <= ?2 + ?3 AND last_turn >= ?2"
    return db.column(sql, observation.session, observation.turn, EARLIER_TURNS)


def add(db: Store, *, text: str | None, origin: str | None) -> None:
    """Note a text that must leave every file, and the id of something whose notes must go."""
    db.execute("INSERT INTO erasures (text, origin) VALUES (?, ?)", (text, origin))


def is_unfinished(db: Store) -> bool:
    return bool(db.execute("SELECT 1 FROM erasures").fetchone())


def unfinished(db: Store) -> tuple[list[str], set[str], int]:
    """Return the noted texts and origins, and the mark to pass to `compact`."""
    rows = db.execute("SELECT * FROM erasures ORDER BY seq").fetchall()
    texts = list(dict.fromkeys(row["text"] for row in rows if row["text"]))
    return texts, {row["origin"] for row in rows if row["origin"]}, rows[-1]["seq"] if rows else 0


def set_cutoff(db: Store, kind: str, id_: str, ts: int, *, finished: bool) -> None:
    db.execute("REPLACE INTO cutoffs VALUES (?, ?, ?, ?)", (kind, id_, ts, finished))


def unfinished_cutoffs(db: Store) -> list[tuple[str, str, int]]:
    return db.execute("SELECT kind, id, ts FROM cutoffs WHERE NOT finished").fetchall()


def cutoff(db: Store, session: str, project: str | None) -> int:
    """Return the time up to which the user has forgotten this session or its project."""
    sql = f"""SELECT ifnull(max(ts), -1) FROM cutoffs
        WHERE kind = 'session' AND id = :session OR kind = 'project' AND id IN {FAMILY}"""
    return int(db.execute(sql, {"session": session, "project": project}).fetchone()[0])


def entity_notes(db: Store) -> list[tuple[str, str, str]]:
    """Return the origin, entity and context of each mention and relationship."""
    sql = """SELECT origin, entity, context FROM mentions
        UNION SELECT origin, source, context FROM relationships"""
    return db.execute(sql).fetchall()


def kept_replies(db: Store) -> list[tuple[str, str]]:
    return db.execute("SELECT id, reply FROM windows WHERE reply NOT NULL").fetchall()


def drop_replies(db: Store, windows: Iterable[str]) -> None:
    db.execute(f"UPDATE windows SET reply = NULL WHERE id IN {EACH}", (each(windows),))


def compact(db: Store, mark: int) -> None:
    """Get deleted text out of index segments, free pages and the WAL, and delete its erasures."""
    db.execute("UPDATE erasures SET text = NULL, origin = NULL WHERE seq <= ?", (mark,))
    for index in schema.NAMES:
        # With a single segment, `optimize` does nothing, and its delete markers keep their terms.
        db.execute(f"INSERT INTO {index} (rowid, text) VALUES (-1, 'x')")
        db.execute(f"INSERT INTO {index} ({index}, rowid, text) VALUES ('delete', -1, 'x')")
        db.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    db.execute("PRAGMA temp_store = FILE")  # VACUUM makes a whole copy.
    db.execute("VACUUM")
    _empty_wal(db)
    db.execute("DELETE FROM erasures WHERE seq <= ?", (mark,))


def _empty_wal(db: Store) -> None:
    db.execute("PRAGMA busy_timeout = 500")  # Writers wait for as long as a checkpoint does.
    try:
        for _ in range(6):
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                return
    finally:
        db.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")
    raise Problem(
        "It is forgotten, but another program is reading memory.db, so old bytes remain in the "
        "file. They go with the first mc-hooks command after you close that program."
    )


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


def windows_on(db: Store, message: Observation) -> list[Window]:
    sql = "SELECT id FROM windows WHERE session = ? AND ? BETWEEN first_turn AND last_turn"
    ids = db.column(sql, message.session, message.turn)
    return [window for id_ in ids if (window := windows.get(db, id_))]


def apply_again(db: Store, ids: list[str]) -> None:
    """Move changes to the end of the log, where the tables and every copy follow them anew."""
    end = "(SELECT max(seq) + 1 FROM changes)"
    # A parcel must still be found by its changes, so that a later `forget` rewrites it.
    in_parcels = f"""UPDATE parcel_changes SET change = {end}
        WHERE change = (SELECT seq FROM changes WHERE id = ?)"""
    for id_ in ids:
        db.execute(in_parcels, (id_,))
        db.execute(f"UPDATE changes SET applied = 0, seq = {end} WHERE id = ?", (id_,))
