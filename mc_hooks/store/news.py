"""What an open session has not heard yet. The hooks ask, so each query is bounded."""

from mc_hooks.store import recall
from mc_hooks.store.db import Store
from mc_hooks.store.recall import NOT_BEING_FORGOTTEN, STALE, TRUSTED, Row

_NEWEST = 1000


def taught(db: Store, session: str) -> list[Row]:
    """Return what was learned in a session, newest first, each with one that it `replaced`."""
    sql = f"""SELECT m.id, m.content, m.confirmations, (
            SELECT other FROM rivals CROSS JOIN memories old ON old.id = other
            WHERE claimant = m.id AND old.superseded_by = m.id) AS replaced
        FROM (SELECT DISTINCT memory FROM evidence WHERE session = ?) e
        CROSS JOIN memories m ON m.id = e.memory
        WHERE {TRUSTED} AND {NOT_BEING_FORGOTTEN} ORDER BY m.ts DESC, m.seq DESC"""
    return db.execute(sql, (session,)).fetchall()


def corrected(db: Store, ids: list[str]) -> list[Row]:
    """Return those that were ever `corrected`, with when, or no longer hold. Newest first."""
    sql = f"""SELECT *, (SELECT ifnull(max(ts), 0) FROM changes WHERE subject = m.id
            AND kind IN ('reworded', 'retired', 'reopened')) AS corrected
        FROM memories m WHERE id IN ({", ".join("?" * len(ids))})
            AND (corrected OR +status != 'current') ORDER BY ts DESC"""
    return db.execute(sql, ids).fetchall()


def text_of(db: Store, id_: str) -> str:
    sql = """SELECT content FROM memories WHERE id = ?1
        UNION ALL SELECT content FROM observations WHERE id = ?1"""
    return db.value(sql, id_) or ""


def ids_starting_with(db: Store, start: str) -> list[str]:
    """Fewer than five characters name nothing."""
    sql = "SELECT id FROM memories WHERE length(?1) > 4 AND id BETWEEN ?1 AND ?1 || '~'"
    return db.column(sql, start)


def successor(db: Store, memory: Row) -> Row | None:
    """Return the memory that holds in place of this one, which may be itself."""
    row: Row | None = memory
    passed = set()
    while row and row["superseded_by"] and row["id"] not in passed:
        passed.add(row["id"])
        row = recall.by_id(db, row["superseded_by"])
    return row if row and row["status"] == "current" and row["verified"] else None


def was_merged(db: Store, id_: str) -> bool:
    """Return whether it was last retired because another memory says the same."""
    sql = """SELECT json_extract(data, '$.into') FROM changes
        WHERE subject = ? AND kind = 'retired' ORDER BY clock DESC LIMIT 1"""
    return any(db.column(sql, id_))


def awaits_review(db: Store, project: str | None) -> bool:
    """Return whether a memory of the project is stale or doubted, or a recent one unverified."""
    current = "SELECT 1 FROM memories m WHERE +m.project_id = ?1 AND +m.status = 'current'"
    doubted = """m.fingerprint IN (SELECT other FROM conflicts c CROSS JOIN memories n
        ON n.id = memory WHERE NOT dismissed AND n.fingerprint = c.fingerprint
        AND n.status = 'current')"""
    doubts = ("m.seq > ?2 AND NOT m.verified", STALE, doubted)
    sql = " UNION ALL ".join(f"{current} AND {doubt}" for doubt in doubts) + " LIMIT 1"
    return bool(db.column(sql, project, recall.size(db) - _NEWEST))
