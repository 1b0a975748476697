"""The copies that follow the change log, each by a cursor of its own."""

from mc_hooks.features import dailylog, vault
from mc_hooks.features.sources import triggers
from mc_hooks.recall import study
from mc_hooks.store.db import Store


def refresh(db: Store) -> None:
    """Bring them up to date. `open_store` does so when it closes."""
    dailylog.flush(db)
    study.refresh(db)
    triggers.evaluate(db)
    vault.refresh(db)
