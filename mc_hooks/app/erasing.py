"""Taking text out of everything: forgetting and masking."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from mc_hooks import agents
from mc_hooks.app.core import Core
from mc_hooks.base import paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Memory

if TYPE_CHECKING:
    from mc_hooks.memory.forget import Forgotten, Selection
    from mc_hooks.memory.masking import Report


class Erasing(Core):
    def select(
        self, *ids: str, session: str | None = None, project: str | None = None
    ) -> Selection:
        """Return all that forgetting these items, a session or a project would erase."""
        from mc_hooks.app.holders import backups_since
        from mc_hooks.learn import spool
        from mc_hooks.memory import forget
        from mc_hooks.recall import scope
        from mc_hooks.store import erase

        db, asking = self._db, agents.session() if self.place else None
        spoken_in = [session] if session else forget.sessions_of(db, ids)
        spool.capture_now(db, [*spoken_in, asking or ""])  # The last turn may hold the text too.
        if project:
            selection = forget.select_project(db, scope.known_project(db, project))
        elif session:
            selection = forget.select_session(db, session)
        else:
            selection = forget.select_ids(db, *ids, asked_in=asking)
        selection.backups = list(
            map(str, backups_since(erase.first_stored(db, selection.origins())))
        )
        return selection

    def forget(self, selection: Selection, *, by_user: bool = True) -> Forgotten:
        from mc_hooks.features.review.promote import files_saying
        from mc_hooks.memory import forget
        from mc_hooks.recall import scope

        if not by_user and any(memory.guard for memory in selection.remembered):
            raise Problem("only the user can forget a memory that has a guard")
        db = self._db
        homes = [scope.home_of(db, id_) for id_ in {m.project_id for m in selection.remembered}]
        result = forget.forget(db, selection)
        places = {place.folder: place for place in (self.place, *homes) if place}.values()
        saying = (files_saying(at, item.content) for at in places for item in selection.named)
        result.instruction_files = sorted({path for found in saying for path in found})
        result.still_in += result.instruction_files
        result.unreached = self._tell_hubs(selection.remembered)
        return result

    def mask(self, *, preview: bool = False) -> Report:
        """Mask the secrets in what is stored, by the present rules."""
        from mc_hooks.memory import masking

        if preview:
            return masking.preview(self._db)
        report = masking.mask(self._db)
        self._tell_hubs()  # After a failure, the next exchange does it.
        return report

    def _tell_hubs(self, changed: list[Memory] | None = None) -> list[str]:
        """Returns why any hub was not reached."""
        if not os.path.exists(paths.hubs()):
            return []
        from mc_hooks.features.sync import rounds

        return rounds.tell(self._db, changed)
