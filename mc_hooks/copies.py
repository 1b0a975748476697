"""The copies that follow the change log, each by a cursor of its own."""

from mc_hooks import vault
from mc_hooks.recall import study
from mc_hooks.sources import triggers
from mc_hooks.store import dailylog
from mc_hooks.store.connection import Database


def refresh(db: Database) -> None:
    """Bring them up to date. `open_store` does so when it closes."""
    dailylog.flush(db)
    study.refresh(db)
    triggers.evaluate(db)
    vault.refresh(db)
