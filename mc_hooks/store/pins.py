"""Pins put a memory or an observation first, for good or until a time."""

from mc_hooks.store.connection import Database, column

ACTIVE = (
    "(SELECT id FROM pins WHERE until IS NULL OR until > (julianday('now') - 2440587.5) * 864e5)"
)
"""SQL for the ids that are pinned now."""


def pin(db: Database, id_: str, until: int | None) -> None:
    db.execute("REPLACE INTO pins VALUES (?, ?)", (id_, until))


def unpin(db: Database, id_: str) -> bool:
    return db.execute("DELETE FROM pins WHERE id = ?", (id_,)).rowcount > 0


def active(db: Database) -> set[str]:
    return set(column(db, f"SELECT * FROM {ACTIVE}"))
