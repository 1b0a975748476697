"""What every use case stands on: the settings, and the store while it is open."""

from contextlib import ExitStack
from functools import cached_property

from mc_hooks.base import project
from mc_hooks.base.settings import Settings
from mc_hooks.store.db import Store
from mc_hooks.store.recall import EVERYTHING, View


class Core(ExitStack):
    def __init__(self, *, dry_run: bool = False) -> None:
        """A dry run works on a private copy of the store, which vanishes afterwards."""
        super().__init__()
        self.settings, self.dry_run = Settings(), dry_run

    @cached_property
    def _db(self) -> Store:
        from mc_hooks.app.opening import open_store, scratch_store

        return self.enter_context((scratch_store if self.dry_run else open_store)(self.settings))

    def advance(self, *names: str) -> None:
        """Bring these followers up to date. Those that follow writes are when the app closes."""
        from mc_hooks.app import followers

        followers.advance(self._db, *names)

    @cached_property
    def place(self) -> project.Place | None:
        """Where the caller stands. A server sets it to None, and then sees every project."""
        return project.here()

    def _view(self, everything: bool = False, repo: str | None = None) -> View:
        from mc_hooks.recall import scope

        if not (self.place or repo):
            return EVERYTHING
        return scope.view(self._db, everything=everything, repo=repo)
