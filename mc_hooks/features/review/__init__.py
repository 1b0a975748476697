"""Stale and conflicting memories, and moving one into an instruction file."""

from mc_hooks.store.db import Store
from mc_hooks.store.erase import Erasure, Text
from mc_hooks.store.recall import OWN_CHECK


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
