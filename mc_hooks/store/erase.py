"""The queries behind `forget`: finding what goes, and getting its bytes out of the file."""

from collections.abc import Iterable

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import EARLIER_TURNS, Memory, Observation
from mc_hooks.store import memories, observations
from mc_hooks.store.connection import Database, column
from mc_hooks.store.rows import EACH, each


def of_session(db: Database, session: str) -> tuple[list[Observation], list[Memory]]:
    """Its observations, and the memories that came from it alone."""
    alone = """id IN (SELECT memory FROM evidence WHERE session = ?1)
        AND NOT EXISTS (SELECT 1 FROM evidence WHERE memory = m.id AND session != ?1)"""
    said = observations.select(db, "session = ?1 OR capsule = ?1", session)
    return said, memories.select(db, alone, session)


def of_project(db: Database, project: str) -> tuple[list[Observation], list[Memory]]:
    said = observations.select(db, "repo IN (SELECT id FROM projects WHERE canonical = ?)", project)
    return said, memories.select(db, "project_id = ?", project)


def repeating(db: Database, session: str, text: str) -> list[Observation]:
    """A session's observations that hold this very text."""
    holds = "session = ?1 AND (instr(lower(content), lower(?2)) OR instr(provenance, ?2))"
    return observations.select(db, holds, session, text)


def still_holding(db: Database, text: str) -> list[str]:
    """The ids of what was not forgotten, and has this text too."""
    sql = """SELECT id FROM memories WHERE instr(content, ?1)
        UNION ALL SELECT id FROM observations WHERE instr(content, ?1) LIMIT 20"""
    return column(db, sql, text)


def windows_over(db: Database, observation: Observation) -> list[str]:
    """The windows that showed it to a model: its own, and the next, as context."""
    sql = "SELECT id FROM windows WHERE session = ?1 AND first_turn <= ?2 + ?3 AND last_turn >= ?2"
    return column(db, sql, observation.session, observation.turn, EARLIER_TURNS)


def detach(db: Database, ids: Iterable[str]) -> None:
    """Drop every copy of these observations' words."""
    listed = (each(ids),)
    db.execute(f"UPDATE evidence SET quote = NULL WHERE observation IN {EACH}", listed)
    db.execute(f"DELETE FROM fixes WHERE observation IN {EACH}", listed)
    db.execute(f"DELETE FROM pins WHERE id IN {EACH}", listed)
    db.execute(f"DELETE FROM mentions WHERE origin IN {EACH}", listed)


def scrub_windows(db: Database, ids: Iterable[str]) -> None:
    """Drop what a model wrote about these windows, except entities that a memory still names."""
    listed = (each(ids),)
    db.execute(f"UPDATE windows SET reply = NULL WHERE id IN {EACH}", listed)
    db.execute(
        f"UPDATE evidence SET quote = NULL WHERE observation IS NULL AND window IN {EACH}", listed
    )
    db.execute(f"DELETE FROM relationships WHERE origin IN {EACH}", listed)
    db.execute(
        f"""DELETE FROM mentions WHERE origin IN {EACH}
        AND entity NOT IN (SELECT entity FROM memory_entities)""",
        listed,
    )
    db.execute(f"UPDATE mentions SET context = '' WHERE origin IN {EACH}", listed)


def scrub_text(db: Database, text: str) -> None:
    """Drop this text from the notes that hang on no observation."""
    for table, name, blank in (
        ("mentions", "context", ""),
        ("relationships", "context", ""),
        ("windows", "reply", None),
        ("capsules", "intent", None),
        ("capsules", "summary", None),
    ):
        db.execute(f"UPDATE {table} SET {name} = ? WHERE instr({name}, ?)", (blank, text))


def scrub_capsules(db: Database, *, session: str | None = None, project: str | None = None) -> None:
    sql = "UPDATE capsules SET intent = NULL, summary = NULL WHERE id = ? OR project = ?"
    db.execute(sql, (session, project))
    for table in ("mentions", "relationships"):
        db.execute(
            f"""DELETE FROM {table}
            WHERE project = ? OR origin IN (SELECT id FROM windows WHERE session = ?)""",
            (project, session),
        )


def compact(db: Database) -> None:
    """Deleted text lingers in index segments, free pages and the WAL, until this is done."""
    for index in ("observation_text", "memory_text"):
        # With a single segment, `optimize` does nothing, and its delete markers keep their terms.
        db.execute(f"INSERT INTO {index} (rowid, text) VALUES (-1, 'x')")
        db.execute(f"INSERT INTO {index} ({index}, rowid, text) VALUES ('delete', -1, 'x')")
        db.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    db.execute("PRAGMA temp_store = FILE")  # VACUUM makes a whole copy.
    db.execute("VACUUM")
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise Problem(
            "It is forgotten, but another program is reading memory.db, so old bytes remain in the "
            "file. Close that program and run the same command again."
        )
