"""The Markdown vault: a view of the database, for people who would rather read."""

import os

from mc_hooks.base import errorlog, paths
from mc_hooks.features.vault import tables
from mc_hooks.store.db import Store


def root(db: Store) -> str:
    """`vault-dir`, which may be relative to the home folder."""
    given = os.path.expanduser(db.settings.text("vault-dir"))
    return os.path.realpath(paths.home(given or "vault"))


def refresh(db: Store) -> None:
    """Rewrite the notes that changed. A failure is logged, and the next refresh tries again."""
    try:
        if tables.is_behind(db, root(db)):
            from mc_hooks.features.vault import update  # Seldom needed, and slow to import.

            update.in_passing(db, root(db)).log()
    except Exception as error:
        errorlog.record(error)
