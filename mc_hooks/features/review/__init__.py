"""Stale and conflicting memories, and moving one into an instruction file."""

from mc_hooks.store.db import Store
from mc_hooks.store.erase import Erasure, Text
from mc_hooks.store.recall import OWN_CHECK, STAMP


def advance(db: Store) -> None:
    """A change to a stale memory takes its mark away, so it is checked again at once."""
    sql = f"""SELECT 1 FROM checks c INDEXED BY checks_stale CROSS JOIN memories m ON m.id = memory
        WHERE stale IS NOT NULL AND stamp != {STAMP} AND status = 'current'"""
    if db.value(sql):
        from mc_hooks.features.review import staleness

        staleness.advance(db)


def texts(db: Store) -> list[Text]:
    """What a check says was masked, and goes when its memory changes."""
    return []


def erase(db: Store, erasure: Erasure) -> list[str]:
    """Delete the checks that no longer count, because they may hold forgotten names."""
    counts = f"EXISTS (SELECT 1 FROM memories m WHERE {OWN_CHECK})"
    db.execute(f"DELETE FROM checks AS c WHERE NOT {counts}")
    forgotten = "SELECT id FROM memories WHERE status = 'forgotten'"
    db.execute(f"DELETE FROM conflicts WHERE memory IN ({forgotten})")
    return []
