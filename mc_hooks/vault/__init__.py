"""The Markdown vault: a view of the database, for people who would rather read."""

import os

from mc_hooks.base import errorlog, paths, settings
from mc_hooks.store import vault as tables
from mc_hooks.store.connection import Database


def root() -> str:
    """`vault-dir`, which may be relative to the home folder."""
    return os.path.realpath(paths.home(os.path.expanduser(settings.text("vault-dir")) or "vault"))


def refresh(db: Database) -> None:
    """Rewrite the notes that changed. A failure is logged, and the next refresh tries again."""
    try:
        if tables.is_behind(db, root()):
            from mc_hooks.vault import update  # Seldom needed, and slow to import.

            update.in_passing(db, root()).log()
    except Exception as error:
        errorlog.record(error)
