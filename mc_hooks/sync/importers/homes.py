"""Which of our projects another tool means, and whether it may be written to."""

import os
from functools import cached_property

from mc_hooks.base import off, settings
from mc_hooks.base.project import Place, here
from mc_hooks.base.secrets import Masker
from mc_hooks.store import capsules, erase, projects
from mc_hooks.store.connection import Database
from mc_hooks.sync.importers import claude_folders
from mc_hooks.sync.importers.contents import Item

OFF, FORGOTTEN = "switched off", "forgotten or changed here"


class LeftOut(Exception):
    """An item is not imported, for the reason given."""


class Homes:
    def __init__(self, db: Database) -> None:
        self._db, self._here = db, here()
        self._found: dict[tuple[str, str | None], str | None] = {}

    def of(self, item: Item) -> str | None:
        """Return an item's project, or None for a global one. Call it in a transaction."""
        project = None
        if item.project:
            key = item.project, capsules.project_of(self._db, item.session or "")
            if key not in self._found:
                self._found[key] = self._register(*key)
            if not (project := self._found[key]):
                raise LeftOut(OFF)
        if item.session and item.ts <= off.until(item.session):
            raise LeftOut(OFF)
        if item.ts <= erase.cutoff(self._db, item.session or "", project):
            raise LeftOut(FORGOTTEN)
        return project

    def _register(self, given: str, of_session: str | None) -> str | None:
        """Return None if the project is switched off."""
        db = self._db
        if os.path.isabs(given) or given[1:3] == ":\\":
            return self._at(Place(given))
        name = Masker().text(given)
        named = projects.with_name(db, name)
        if of_session in named:
            return None if self._is_off(of_session) else of_session
        if self._here.name == name and (self._here.git or projects.find(db, self._here)):
            return self._at(self._here)
        if name in self._names_switched_off or any(map(self._is_off, named)):
            return None
        return named[0] if len(named) == 1 else projects.register_name(db, name)

    def _is_off(self, project: str | None) -> bool:
        return projects.is_off(self._db, project)

    def _at(self, place: Place) -> str | None:
        if projects.is_off(self._db, place) or projects.why_held_back(self._db, place):
            return None
        return projects.register(self._db, place)

    @cached_property
    def _names_switched_off(self) -> set[str]:
        """A project that was always switched off is not in the store."""
        listed = map(os.path.expanduser, settings.texts("disabled-projects"))
        places = [self._here, *map(Place, [*listed, *claude_folders.all_folders()])]
        return {place.name for place in places if projects.is_off(self._db, place)}
