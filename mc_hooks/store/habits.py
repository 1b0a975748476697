"""What the search for habits reads, and how far it has come. A project of None is no project."""

from collections.abc import Iterable, Iterator

from mc_hooks.base.records import Memory, Observation
from mc_hooks.store import memories, observations
from mc_hooks.store.db import EACH, Store, each

# Only windows that a model has read: nobody has agreed to send the others.
_EXTRACTED = """windows w JOIN capsules c ON c.id = w.session
    AND w.state != 'pending' AND w.extractor != 'rules'
    AND (c.project IS ?1 OR c.project IN (SELECT id FROM projects WHERE canonical = ?1))"""


def extracted_chars(db: Store, project: str | None, overhead: int) -> int:
    """How much extraction has sent for a project, with this overhead for each window."""
    sql = f"SELECT total(w.chars + ?2) FROM {_EXTRACTED}"
    return int(db.column(sql, project, overhead)[0])


def spent_chars(db: Store, project: str | None) -> int:
    sql = "SELECT total(chars) FROM habit_spending WHERE project = ?"
    return int(db.column(sql, project or "")[0])


def set_spent_chars(db: Store, project: str | None, chars: int) -> None:
    db.execute("REPLACE INTO habit_spending VALUES (?, ?)", (project or "", chars))


def unsearched_windows(db: Store, project: str | None) -> list[str]:
    """Oldest first."""
    sql = f"""SELECT w.id FROM {_EXTRACTED}
        WHERE w.id NOT IN (SELECT window FROM habit_windows) ORDER BY w.ts, w.first_turn"""
    return db.column(sql, project)


def searched_windows(db: Store, project: str | None) -> list[str]:
    """Newest first."""
    sql = f"""SELECT w.id FROM {_EXTRACTED}
        WHERE w.id IN (SELECT window FROM habit_windows) ORDER BY w.ts DESC, w.first_turn DESC"""
    return db.column(sql, project)


def mark_searched(db: Store, windows: Iterable[str]) -> None:
    db.executemany("REPLACE INTO habit_windows VALUES (?)", [(id_,) for id_ in windows])


def user_messages(db: Store, window: str, after: int) -> Iterator[Observation]:
    """Those that begin in a window, except the evidence of memories that no longer hold."""
    sql = """SELECT o.* FROM windows w JOIN observations o ON o.session = w.session
            AND o.turn BETWEEN w.first_turn + (w.first_offset > 0) AND w.last_turn
        WHERE w.id = ? AND o.role = 'user' AND NOT o.redacted AND o.ts > ? AND NOT EXISTS (
            SELECT 1 FROM evidence e JOIN memories m ON m.id = e.memory
            WHERE e.observation = o.id AND m.status = 'superseded')
        ORDER BY o.turn"""
    return observations.from_rows(db, db.execute(sql, (window, after)).fetchall())


def quoted(db: Store, ids: Iterable[str]) -> set[str]:
    """Those of these observations that are evidence for a memory."""
    sql = f"SELECT observation FROM evidence WHERE verified AND observation IN {EACH}"
    return set(db.column(sql, each(ids)))


def last_forgotten(db: Store, project: str | None) -> int:
    """When a preference that applied to this project was last forgotten, or 0."""
    sql = """SELECT ifnull(max(closed), 0) FROM memories WHERE category = 'preferences'
        AND status = 'forgotten' AND (project_id IS NULL OR project_id = ?)"""
    return int(db.column(sql, project)[0])


def repeatable(db: Store, project: str | None, limit: int) -> list[Memory]:
    """The memories that a habit may repeat: preferences first, and then the most often stated."""
    condition = """status = 'current' AND verified AND branch IS NULL AND author IS NULL
        AND (project_id IS NULL OR project_id = ?)
        ORDER BY category != 'preferences', confirmations DESC, ts DESC, content LIMIT ?"""
    return memories.select(db, condition, project, limit)
