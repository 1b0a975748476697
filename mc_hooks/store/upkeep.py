"""How far the list of rules and tidying have come, and what they read. None is no project."""

from mc_hooks.base import clock
from mc_hooks.base.records import Memory
from mc_hooks.store import memories
from mc_hooks.store.db import Store

_OWN = "m.status = 'current' AND m.verified AND m.author IS NULL"
_UNTIDIED = f"""{_OWN} AND NOT EXISTS (
    SELECT 1 FROM tidied WHERE memory = m.id AND fingerprint = m.fingerprint)"""


def await_rules(db: Store, session: str, *, due: bool = False) -> None:
    """Have a session read for rules: at once if it is `due`, else when it has gone quiet."""
    sql = """INSERT INTO rule_reading (session, due, waits) VALUES (?1, ?2, 1)
        ON CONFLICT DO UPDATE SET due = max(due, ?2), waits = 1"""
    db.execute(sql, (session, due))


def due_for_rules(db: Store, *, every: bool) -> dict[str | None, dict[str, tuple[int, int]]]:
    """Return each project's sessions, oldest first, with the last turn read and the last to read.

    Only what a model has extracted counts: nobody has agreed to send the rest.
    """
    sql = """SELECT c.project, r.session, r.turn, max(w.last_turn)
        FROM rule_reading r CROSS JOIN capsules c ON c.id = r.session
        CROSS JOIN windows w ON w.session = r.session
        WHERE r.waits AND w.state != 'pending' AND w.extractor != 'rules' AND (? OR NOT w.held)
        AND (?1 OR r.due OR ? > (SELECT active FROM summaries WHERE session = r.session))
        AND NOT EXISTS (SELECT 1 FROM windows WHERE session = r.session
            AND +state = 'pending' AND trigger IS NOT NULL AND NOT +held)
        GROUP BY r.session ORDER BY c.opened"""
    due: dict[str | None, dict[str, tuple[int, int]]] = {}
    for project, session, first, last in db.execute(sql, (every, clock.now() - clock.HOUR)):
        due.setdefault(project, {})[session] = first, last
    return due


def mark_read(db: Store, session: str, turn: int, *, due: bool) -> None:
    sql = "UPDATE rule_reading SET turn = ?1, due = due AND ?2, waits = ?2 WHERE session = ?3"
    db.execute(sql, (turn, due, session))


def read_again(db: Store, session: str, turn: int) -> None:
    sql = "UPDATE rule_reading SET turn = min(turn, ? - 1) WHERE session = ?"
    db.execute(sql, (turn, session))


def rules(db: Store, project: str | None) -> list[Memory]:
    """Return the user's preferences that apply in a project, the most often said first."""
    applying = f"""{_OWN} AND category = 'preferences' AND branch IS NULL
        AND (project_id IS NULL OR project_id = ?) ORDER BY confirmations DESC, ts DESC"""
    return memories.select(db, applying, project)


def last_forgotten(db: Store, project: str | None) -> int:
    """Return when a preference that applied to this project was last forgotten, or 0."""
    sql = """SELECT ifnull(max(closed), 0) FROM memories WHERE category = 'preferences'
        AND status = 'forgotten' AND (project_id IS NULL OR project_id = ?)"""
    return int(db.value(sql, project))


def sessions_between(db: Store, project: str | None, start: int, end: int) -> int:
    sql = "SELECT count(*) FROM capsules WHERE project IS ? AND opened > ? AND opened <= ?"
    return int(db.value(sql, project, start, end))


def is_fixed(db: Store, memory: Memory) -> bool:
    """Return whether the user has edited, pinned, guarded or reopened it. No model changes it."""
    is_marked = memory.edited or memory.guard or memory.id in memories.pinned(db)
    return bool(is_marked or memories.history(db, memory.id, "reopened"))


def untidy_projects(db: Store) -> list[str | None]:
    sql = f"SELECT project_id FROM memories m WHERE {_UNTIDIED} GROUP BY 1 ORDER BY max(ts) DESC"
    return list(db.column(sql))


def untidied(db: Store, project: str | None, limit: int) -> list[Memory]:
    newest = f"project_id IS ? AND {_UNTIDIED} ORDER BY ts DESC LIMIT ?"
    return memories.select(db, newest, project, limit)


def latest(db: Store, project: str | None, limit: int) -> list[Memory]:
    newest = f"project_id IS ? AND {_OWN} ORDER BY ts DESC LIMIT ?"
    return memories.select(db, newest, project, limit)


def mark_tidied(db: Store, tidied: list[Memory]) -> None:
    sql = "REPLACE INTO tidied SELECT id, fingerprint FROM memories WHERE id = ?"
    db.executemany(sql, [(memory.id,) for memory in tidied])
