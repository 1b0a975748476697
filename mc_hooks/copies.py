"""What is derived from the database, and has to follow it."""

from mc_hooks import vault
from mc_hooks.recall import study
from mc_hooks.sources import triggers
from mc_hooks.store import dailylog
from mc_hooks.store.connection import Database


def refresh(db: Database) -> None:
    """Call it after every change, outside any transaction."""
    dailylog.flush(db)
    study.refresh(db)
    triggers.evaluate(db)
    vault.refresh(db)
