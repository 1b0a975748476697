"""Switching a project off or on."""

from contextlib import closing

from mc_hooks.base import settings, switch, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.memory.opening import open_store
from mc_hooks.setup import config
from mc_hooks.store import projects
from mc_hooks.store.connection import transaction
from mc_hooks.store.database import empty_database, exists


def switch_project(place: Place, *, on: bool) -> list[str]:
    """Switch a project on or off. Returns the entries of those that it replaced, which stay off."""
    with open_store() if exists() else closing(empty_database()) as db:
        ours = switch.entries_for(place, projects.keys(db, projects.find(db, place)))
        entries = settings.texts("disabled-projects")
        replaced = switch.keep_replaced_off(ours) if on else []
        entries = [e for e in entries if e not in ours] + replaced if on else [*entries, place.root]
        config.store({"disabled-projects": list(dict.fromkeys(entries)) or None})
        switch.refresh_notes(ours if on else [])
        if on and projects.is_off(db, place):
            raise Problem(
                f"{place.name} is still off: by a {switch.MARKER} file in or above one of its "
                "folders, or by another entry in disabled-projects"
            )
    if on and switch.suspect(place):  # The user has now said that it is a project of its own.
        with open_store() as db, transaction(db):
            projects.register(db, place)
    warnings.clear(warnings.HELD)
    return replaced
