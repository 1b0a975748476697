"""Capsules: the observations of one piece of work. Every captured session is one."""

from dataclasses import dataclass

from mc_hooks.store.connection import Database
from mc_hooks.store.rows import values_of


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


def get(db: Database, id_: str | None) -> Capsule | None:
    row = db.execute("SELECT * FROM capsules WHERE id = ?", (id_,)).fetchone()
    return Capsule(**row) if row else None


def save(db: Database, capsule: Capsule) -> None:
    db.execute(
        """INSERT INTO capsules
        VALUES (:id, :opened, :intent, :summary, :project, :agent, :closed, :turns)
        ON CONFLICT DO UPDATE SET (opened, intent, summary, project, agent, closed, turns)
            = (:opened, :intent, :summary, :project, :agent, :closed, :turns)""",
        values_of(capsule),
    )
