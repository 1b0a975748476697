"""The Markdown vault: rebuilding it, routing memories to its folders, and reflecting."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from mc_hooks.app.core import Core
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import dollars

if TYPE_CHECKING:
    from mc_hooks.base.records import Memory
    from mc_hooks.features.vault.routing import Destination, Route
    from mc_hooks.features.vault.update import Report


class Rebuilt(NamedTuple):
    path: str
    notes: int
    edited: list[str]
    report: Report


class Reflected(NamedTuple):
    week: str
    path: str | None
    summary: str | None
    """It is empty if the model's reply was of no use."""
    sections: dict[str, list[Memory]]
    backend: str
    calls: int
    usd: float
    problems: list[str]


class Vault(Core):
    def rebuild_vault(self) -> Rebuilt:
        from mc_hooks.features.vault import root, tables, update

        report = update.rebuild(self._db, root(self._db))
        folder = update.folders(self._db)[0]
        edited = sorted(str(folder.root / path) for path in folder.edited())
        return Rebuilt(str(folder.root), len(tables.all_notes(self._db)), edited, report)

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
        from mc_hooks.features.vault import routing, update
        from mc_hooks.store import memories

        for known in memories.saying(self._db, text):
            if known.status == "current":
                category, importance = category or known.category, importance or known.importance
        to = routing.destination(self.routes(), text, category, importance or 5)
        return to.folder or update.FOLDERS["session"], to

    def reflect(self, days: int, confirm: Callable[[str], bool], *, yes: bool) -> Reflected:
        """`confirm` is asked before a call that costs more than is left of today's budget."""
        from mc_hooks.features.vault import reflect, root, tables, update
        from mc_hooks.learn import backends, endpoints
        from mc_hooks.learn.run import Run

        db, backend, path, problems = self._db, backends.configured(self.settings), None, []
        run = Run(db, backend, endpoints.confinement(), by_hand=True, confirmed=yes)

        def agrees(cost: float) -> bool:
            return confirm(
                f"Write a summary with {backend.describe()}? "
                f"That is about {dollars(cost)}, more than is left of today's budget."
            )

        found = reflect.gather(db, days) if self.dry_run else reflect.reflect(run, days, agrees)
        week, summary = found.record.week, found.record.summary
        if not self.dry_run:
            problems = update.advance(db, root(db)).problems
            if (note := tables.first_page(db, "reflection", week)) and not problems:
                path = f"{root(db)}/{note.path}"
        if cause := run.error or run.stopped:
            again = "There is no summary yet: run `mc-hooks reflect` again."
            problems.append(f"{cause.rstrip('.')}. {again}")
        spent = backend.name, run.calls, run.usd
        return Reflected(week, path, summary, found.sections, *spent, problems)
