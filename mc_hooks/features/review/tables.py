"""What this machine found out about memories: which are stale, and which are contradicted."""

from mc_hooks.store.db import Store
from mc_hooks.store.recall import OWN_CHECK, STAMP, Row


def projects(db: Store) -> list[str]:
    sql = """SELECT id FROM projects p
        WHERE EXISTS (SELECT 1 FROM memories WHERE project_id = p.id AND status = 'current')"""
    return db.column(sql)


def to_check(db: Store, project: str, *, only_new: bool) -> list[Row]:
    """Return a project's memories with their last check. `departures` is None if there is none."""
    sql = f"""SELECT m.id, m.content, m.paths, m.ts, m.edited, m.branch, {STAMP} AS stamp,
            c.departures, c.stale, c.renamed
        FROM memories m LEFT JOIN checks c ON {OWN_CHECK}
        WHERE m.project_id = ? AND m.status = 'current' AND m.category != 'milestones'
        AND (NOT ? OR c.memory IS NULL)"""
    return db.execute(sql, (project, only_new)).fetchall()


def of_stale(db: Store, project: str) -> list[tuple[str, str]]:
    """Return the departures and the reason of each of a project's stale memories."""
    sql = f"""SELECT departures, stale FROM checks c INDEXED BY checks_stale CROSS JOIN memories m
        WHERE stale IS NOT NULL AND {OWN_CHECK} AND m.project_id = ?"""
    return db.execute(sql, (project,)).fetchall()


def save(db: Store, memory: Row, departed: str, stale: str | None, renamed: str | None) -> None:
    """Save a check, unless the memory was changed or forgotten while git was being asked."""
    sql = f"""REPLACE INTO checks SELECT id, ?2, ?3, ?4, ?5 FROM memories m
        WHERE id = ?1 AND {STAMP} = ?2 AND status = 'current'"""
    db.execute(sql, (memory["id"], memory["stamp"], departed, stale, renamed))


def vouch(db: Store, id_: str) -> None:
    """Count nothing that has left the repository so far against this memory."""
    sql = f"""REPLACE INTO checks SELECT id, {STAMP}, '{{}}', NULL, NULL FROM memories m
        WHERE id = ? AND project_id IS NOT NULL"""
    db.execute(sql, (id_,))


def conflicts(db: Store, *, dismissed: bool) -> set[tuple[str, str]]:
    """Return each memory that still has the same text, and the hash of what it contradicts."""
    sql = """SELECT memory, other FROM conflicts c CROSS JOIN memories m
        ON m.id = c.memory AND m.fingerprint = c.fingerprint WHERE dismissed = ?"""
    return {(memory, other) for memory, other in db.execute(sql, (dismissed,))}


def ask_again(db: Store, key: str) -> bool:
    """Take back what a decision on this item left here. Returns whether it had left anything."""
    id_, _, other = key.rpartition("-")
    before = db.total_changes
    if other == "stale":
        db.execute("DELETE FROM checks WHERE memory = ? AND stale IS NULL", (id_,))
    dismissed = "memory = ? AND dismissed AND substr(other, 1, 8) = ?"
    db.execute(f"UPDATE conflicts SET dismissed = 0 WHERE {dismissed}", (id_, other))
    return db.total_changes > before


def prune(db: Store) -> None:
    """Delete the checks that no longer count, because they may hold forgotten names."""
    db.execute(
        f"DELETE FROM checks AS c WHERE NOT EXISTS (SELECT 1 FROM memories m WHERE {OWN_CHECK})"
    )
    forgotten = "SELECT id FROM memories WHERE status = 'forgotten'"
    db.execute(f"DELETE FROM conflicts WHERE memory IN ({forgotten})")
