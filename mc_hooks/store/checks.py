"""What this machine found out about memories: which are stale, and which are contradicted."""

from mc_hooks.store.connection import Database, column, has_table
from mc_hooks.store.recall import Row

_STAMP = "m.fingerprint || m.ts || m.project_id || ifnull(m.branch, '')"
_OWN = f"c.memory = m.id AND c.stamp = {_STAMP} AND m.status = 'current'"
COLUMNS = ", ".join(
    f"(SELECT {name} FROM checks c WHERE {_OWN}) AS {name}" for name in ("stale", "renamed")
)
"""SQL for what was found about the memory `m`."""
STALE = f"""m.id IN (SELECT memory FROM checks WHERE stale IS NOT NULL)
    AND EXISTS (SELECT 1 FROM checks c WHERE {_OWN})"""
"""SQL for the memories `m` that are stale."""


def findings(db: Database, rows: list[Row]) -> dict[str, tuple[str | None, str | None]]:
    """Return `stale` and `renamed` for those of these memories that have either."""
    numbers = ", ".join(str(row["seq"]) for row in rows if row["category"] != "observation")
    if not numbers or not has_table(db, "checks"):
        return {}
    sql = f"""SELECT m.id, stale, renamed FROM memories m CROSS JOIN checks c ON {_OWN}
        WHERE m.seq IN ({numbers}) AND ifnull(stale, renamed) IS NOT NULL"""
    return {id_: (stale, renamed) for id_, stale, renamed in db.execute(sql)}


def projects(db: Database) -> list[str]:
    sql = """SELECT id FROM projects p
        WHERE EXISTS (SELECT 1 FROM memories WHERE project_id = p.id AND status = 'current')"""
    return column(db, sql)


def to_check(db: Database, project: str, *, only_new: bool) -> list[Row]:
    """Return a project's memories with their last check. `departures` is None if there is none."""
    sql = f"""SELECT m.id, m.content, m.paths, m.ts, m.branch, {_STAMP} AS stamp,
            c.departures, c.stale, c.renamed
        FROM memories m LEFT JOIN checks c ON {_OWN}
        WHERE m.project_id = ? AND m.status = 'current' AND m.category != 'milestones'
        AND (NOT ? OR c.memory IS NULL)"""
    return db.execute(sql, (project, only_new)).fetchall()


def of_stale(db: Database, project: str) -> list[tuple[str, str]]:
    """Return the departures and the reason of each of a project's stale memories."""
    sql = f"""SELECT departures, stale FROM checks c INDEXED BY checks_stale CROSS JOIN memories m
        WHERE stale IS NOT NULL AND {_OWN} AND m.project_id = ?"""
    return db.execute(sql, (project,)).fetchall()


def new_paths(db: Database, id_: str) -> list[str]:
    """Return where the renamed files of a memory are now."""
    sql = """SELECT substr(json_extract(value, '$[1]'), length('file ') + 1) AS path
        FROM checks, json_each(departures) WHERE memory = ? AND path IS NOT NULL"""
    return column(db, sql, id_)


def save(db: Database, memory: Row, departed: str, stale: str | None, renamed: str | None) -> None:
    """Save a check, unless the memory was changed or forgotten while git was being asked."""
    sql = f"""REPLACE INTO checks SELECT id, ?2, ?3, ?4, ?5 FROM memories m
        WHERE id = ?1 AND {_STAMP} = ?2 AND status = 'current'"""
    db.execute(sql, (memory["id"], memory["stamp"], departed, stale, renamed))


def vouch(db: Database, id_: str) -> None:
    """Count nothing that has left the repository so far against this memory."""
    sql = f"""REPLACE INTO checks SELECT id, {_STAMP}, '{{}}', NULL, NULL FROM memories m
        WHERE id = ? AND project_id IS NOT NULL"""
    db.execute(sql, (id_,))


def add_conflict(db: Database, id_: str, other: str, *, dismissed: bool = False) -> None:
    sql = """INSERT INTO conflicts SELECT id, fingerprint, ?2, ?3 FROM memories WHERE id = ?1
        ON CONFLICT DO UPDATE SET dismissed = max(dismissed, ?3)"""
    db.execute(sql, (id_, other, dismissed))


def conflicts(db: Database, *, dismissed: bool) -> set[tuple[str, str]]:
    """Return each memory that still has the same text, and the hash of what it contradicts."""
    sql = """SELECT memory, other FROM conflicts c CROSS JOIN memories m
        ON m.id = c.memory AND m.fingerprint = c.fingerprint WHERE dismissed = ?"""
    return {(memory, other) for memory, other in db.execute(sql, (dismissed,))}


def prune(db: Database) -> None:
    """Delete the checks that no longer count, because they may hold forgotten names."""
    db.execute(f"DELETE FROM checks AS c WHERE NOT EXISTS (SELECT 1 FROM memories m WHERE {_OWN})")
    forgotten = "SELECT id FROM memories WHERE status = 'forgotten'"
    db.execute(f"DELETE FROM conflicts WHERE memory IN ({forgotten})")
