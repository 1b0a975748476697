"""Stale and conflicting memories, and moving one into an instruction file."""

from mc_hooks.features.review import tables
from mc_hooks.store.db import Store
from mc_hooks.store.erase import Erasure, Text


def texts(db: Store) -> list[Text]:
    """What a check says was masked, and goes when its memory changes."""
    return []


def erase(db: Store, erasure: Erasure) -> list[str]:
    tables.prune(db)
    return []
