"""The Markdown vault: rebuilding it, routing memories to its folders, and reflecting."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from mc_hooks.app.core import Core
from mc_hooks.base.errors import Problem

if TYPE_CHECKING:
    from mc_hooks.features.vault.reflect import Findings
    from mc_hooks.features.vault.routing import Destination, Route
    from mc_hooks.features.vault.update import Rebuilt
    from mc_hooks.learn.run import Run


class Vault(Core):
    def rebuild_vault(self) -> Rebuilt:
        from mc_hooks.features.vault import root, update

        return update.rebuild(self._db, root(self._db))

    def routes(self) -> list[Route]:
        from mc_hooks.features.vault import tables

        return tables.routes(self._db)

    def add_route(self, pattern: str, folder: str) -> Route:
        """A pattern that is there already gets the new folder, and becomes the newest."""
        from mc_hooks.features.vault import routing, tables

        pattern = routing.checked_pattern(self._db, pattern.strip())
        folder = routing.checked_folder(folder.strip())
        with self._db.transaction():
            tables.set_route(self._db, pattern, folder)
        return pattern, folder

    def remove_route(self, pattern: str) -> None:
        from mc_hooks.features.vault import tables

        with self._db.transaction():
            if pattern.strip() not in dict(self.routes()):
                raise Problem(f"there is no route {pattern!r}; `mc-hooks route list` shows them")
            tables.set_route(self._db, pattern.strip(), None)

    def test_route(
        self, text: str, category: str | None, importance: int | None
    ) -> tuple[str, Destination]:
        """Return the folder that a text would go to, and why."""
        from mc_hooks.features.vault import routing, tables
        from mc_hooks.store import memories

        for known in memories.saying(self._db, text):
            if known.status == "current":
                category, importance = category or known.category, importance or known.importance
        to = routing.destination(self.routes(), text, category, importance or 5)
        return to.folder or tables.FOLDERS["session"], to

    def reflect(self, days: int, confirm: Callable[[str], bool], yes: bool) -> tuple[Findings, Run]:
        """Return what was found, and the run that says what its summary cost."""
        from mc_hooks.features.vault.reflect import gather, reflect
        from mc_hooks.learn import backends, endpoints
        from mc_hooks.learn.run import Run

        backend = backends.configured(self.settings)
        run = Run(self._db, backend, endpoints.confinement(), by_hand=True, confirmed=yes)
        return gather(self._db, days) if self.dry_run else reflect(run, days, confirm), run
