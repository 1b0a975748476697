"""The summaries that open a session. Hooks import this, so it stays light."""

from mc_hooks.store.connection import Database, has_table
from mc_hooks.store.recall import Row


def exists(db: Database) -> bool:
    return has_table(db, "summaries")


def latest(db: Database, project: str, branch: str | None, since: int, without: str) -> list[Row]:
    """Return the latest sessions on a branch, newest first, other than the session `without`."""
    sql = """SELECT * FROM summaries WHERE project = ? AND active >= ? AND branch IS ?
        AND session != ? ORDER BY active DESC, seq DESC LIMIT 10"""
    return db.execute(sql, (project, since, branch, without)).fetchall()


def of_session(db: Database, session: str) -> Row | None:
    sql = "SELECT * FROM summaries WHERE session = ?"
    found: Row | None = db.execute(sql, (session,)).fetchone()
    return found
