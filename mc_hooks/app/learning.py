"""Capturing conversation by hand."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mc_hooks.app.core import Core

if TYPE_CHECKING:
    from mc_hooks.app.batch import Batch, Progress


class Learning(Core):
    def batch(self, progress: Progress) -> Batch:
        from mc_hooks.app.batch import Batch

        return Batch(self._db, self.dry_run, progress)

    def unread_history(self) -> int:
        """Return how many transcripts on this machine have never been read."""
        from mc_hooks.learn.formats import history
        from mc_hooks.store import transcripts

        return sum(not transcripts.get(self._db, str(path)).size for path in history.find())
