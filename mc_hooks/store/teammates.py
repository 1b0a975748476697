"""Teammates' memories in this store. Call the writers in a transaction."""

from collections.abc import Iterable

from mc_hooks.base.changes import OWNER, Change
from mc_hooks.base.records import Memory
from mc_hooks.store import memories
from mc_hooks.store.connection import Database, column
from mc_hooks.store.rows import EACH, each


def of_project(db: Database, project: str) -> list[Memory]:
    return memories.select(db, "project_id = ? AND author IS NOT NULL", project)


def counts(db: Database, project: str | None) -> dict[str, int]:
    sql = """SELECT author, count(*) FROM memories WHERE project_id = ? AND author IS NOT NULL
        GROUP BY 1"""
    return dict(db.execute(sql, (project,)).fetchall())


def shared_texts(db: Database, fingerprints: Iterable[str], ids: Iterable[str]) -> list[str]:
    """Return those of these texts, and of these memories' texts, that a teammate has or had."""
    sql = f"""SELECT DISTINCT fingerprint FROM memories WHERE authors != '' AND fingerprint IN (
        SELECT * FROM {EACH} UNION ALL SELECT fingerprint FROM memories WHERE id IN {EACH})"""
    return column(db, sql, each(fingerprints), each(ids))


def with_text(db: Database, fingerprint: str) -> list[Memory]:
    """Return everyone's memories with this text, in an order on which all devices agree."""
    condition = "fingerprint = ? AND +status != 'forgotten' ORDER BY ts, author, id"
    return memories.select(db, condition, fingerprint)


def set_authors(db: Database, id_: str, authors: str) -> None:
    db.execute("UPDATE memories SET authors = ? WHERE id = ?", (authors, id_))


def drop_earlier_versions(db: Database, latest: Change) -> None:
    """A teammate's memory is only its latest version. The user's own changes to it stay."""
    sql = f"DELETE FROM changes WHERE subject = ? AND id != ? AND author != '{OWNER}'"
    db.execute(sql, (latest.subject, latest.id))


def rivals(db: Database) -> list[tuple[str, str]]:
    """Return each claimant and the memory that it contradicts, where one is a teammate's."""
    sql = """SELECT claimant, other FROM rivals
        CROSS JOIN memories a ON a.id = claimant CROSS JOIN memories b ON b.id = other
        WHERE a.author IS NOT b.author AND a.fingerprint != b.fingerprint"""
    return [(claimant, other) for claimant, other in db.execute(sql)]


def may_be_shared(db: Database, project: str) -> list[str]:
    """Return the ids of the user's memories in a project, and of their global ones."""
    sql = """SELECT id FROM memories WHERE (project_id = ? OR project_id IS NULL)
        AND author IS NULL AND wording_of IS NULL ORDER BY seq"""
    return column(db, sql, project)
