"""The Markdown vault: a view of the database, for people who would rather read."""

import os

from mc_hooks import errorlog, paths, settings
from mc_hooks.store import vault as books
from mc_hooks.store.connection import Database

_PATIENCE_SECONDS = 10


def root() -> str:
    """`vault-dir`, which may be relative to the home folder."""
    return os.path.realpath(paths.home(os.path.expanduser(settings.text("vault-dir")) or "vault"))


def refresh(db: Database) -> None:
    """Rewrite the notes that changed. A failure is logged, and the next refresh tries again."""
    try:
        if books.is_behind(db, root()):
            from mc_hooks.vault import sync  # It imports yaml.

            for problem in sync.catch_up(db, root(), wait=_PATIENCE_SECONDS).problems[:1]:
                errorlog.record(problem)
    except TimeoutError:  # Another process has a long job in the vault.
        pass
    except Exception as error:
        errorlog.record(error)
