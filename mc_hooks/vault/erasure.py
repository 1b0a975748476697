"""The vault's part of `forget`."""

import os

from mc_hooks import vault
from mc_hooks.base.matching import Phrases
from mc_hooks.store import vault as tables
from mc_hooks.store.connection import Database, transaction
from mc_hooks.vault import update
from mc_hooks.vault.folder import text_of


def erase(db: Database, phrases: Phrases) -> list[str]:
    """Take what was just forgotten out of our notes. Returns the files that still hold its text."""
    with transaction(db):
        for pattern, folder_name in tables.routes(db):
            if phrases.are_in(f"{pattern} {folder_name}"):
                tables.set_route(db, pattern, None)
    update.catch_up(db, vault.root(), sweep=True).log()
    folders = update.folders(db)
    # What could not be rewritten or removed may have the text in a summary's other words.
    behind = [note.path for note in tables.needing(db, "writing")]
    behind += folders[0].strays({note.path for note in tables.all_notes(db)})
    found = [folders[0].root / path for path in behind if folders[0].is_ours(path)]
    for folder in folders:
        files = (folder.root / path for path in folder.paths() if not folder.is_ours(path))
        found += [file for file in files if phrases.are_in(f"{file.name} {text_of(file)}")]
        if os.path.isdir(folder.root) and not os.access(folder.root, os.R_OK | os.X_OK):
            found.append(folder.root)
    return sorted(set(map(str, found)))
