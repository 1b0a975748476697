"""The Markdown vault: a view of the database, for people who would rather read."""

import os
from functools import partial

from mc_hooks.base import paths
from mc_hooks.base.matching import Phrases
from mc_hooks.features.vault import tables
from mc_hooks.store.db import Store
from mc_hooks.store.erase import Erasure, Text


def root(db: Store) -> str:
    """`vault-dir`, which may be relative to the home folder."""
    given = os.path.expanduser(db.settings.text("vault-dir"))
    return os.path.realpath(paths.home(given or "vault"))


def advance(db: Store) -> None:
    """Rewrite the notes that changed."""
    if tables.is_behind(db, root(db)):
        from mc_hooks.features.vault import update  # Seldom needed, and slow to import.

        update.in_passing(db, root(db)).log()


def texts(db: Store) -> list[Text]:
    """The notes follow from the store, but for what a model wrote in a reflection."""

    def replace(week: str, before: str, after: str) -> None:
        sql = "UPDATE vault_reflections SET summary = ? WHERE week = ? AND summary = ?"
        db.execute(sql, (after, week, before))
        tables.change_everything(db)

    written = db.execute("SELECT week, summary FROM vault_reflections WHERE summary NOT NULL")
    return [Text("notes", week, text, partial(replace, week, text)) for week, text in written]


def erase(db: Store, erasure: Erasure) -> list[str]:
    from mc_hooks.features.vault import update

    return update.erase(db, root(db), Phrases(erasure.texts))
