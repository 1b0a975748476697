"""Capturing conversation by hand. Each use case returns a `Batch`, to be shown and extracted."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from mc_hooks.app.core import Core
from mc_hooks.base import warnings

if TYPE_CHECKING:
    from pathlib import Path

    from mc_hooks.app.batch import Batch, Progress


class Learning(Core):
    def backfill(self, since: int | None, project: str | None, progress: Progress) -> Batch:
        """Capture the past sessions of every assistant. `project` is a folder or a name."""
        from mc_hooks.base.project import Place
        from mc_hooks.learn.formats import history
        from mc_hooks.store import projects, sessions, windows

        db, batch, folder = self._db, self._batch(progress), os.path.expanduser(project or "")
        target = Place(folder) if os.path.isabs(folder) or os.path.isdir(folder) else None

        def wanted(ts: int, place: Place | None) -> bool:
            ours = place and (project == place.name or (target and place.is_same_project(target)))
            return ts >= (since or 0) and bool(ours or not project)

        def is_chosen(id_: str | None) -> bool:
            return bool(id_) and (
                projects.name_of(db, id_) == project
                or id_ == (target and projects.find(db, target))
            )

        found = [path for path in history.find() if path.stat().st_mtime * 1000 >= (since or 0)]
        captured = batch.capture(found, wanted)
        todo = windows.matching(db, sessions=captured, state="pending", since=since)
        batch.take(
            [w for w in todo if not project or is_chosen(sessions.project_of(db, w.session))]
        )
        return batch

    def unread_history(self) -> int:
        """Return how many transcripts on this machine have never been read."""
        from mc_hooks.learn.formats import history
        from mc_hooks.store import transcripts

        return sum(not transcripts.get(self._db, str(path)).size for path in history.find())

    def capture_active(
        self, files: Iterable[Path], folders: Iterable[Path], everywhere: bool, progress: Progress
    ) -> Batch:
        """Capture these files, and what changed lately in these folders or in every assistant's."""
        from mc_hooks.app import watch
        from mc_hooks.learn.formats import history
        from mc_hooks.store import windows

        batch = self._batch(progress)
        followed = [path for folder in folders for path in history.under(folder)]
        active = watch.active([*followed, *(history.find() if everywhere else ())])
        captured = batch.capture([*files, *active])
        batch.take(windows.matching(self._db, sessions=captured, state="pending"))
        return batch

    def extract(
        self,
        paths: Sequence[Path],
        progress: Progress,
        *,
        again: bool = False,
        sessions: Sequence[str] = (),
        since: int | None = None,
        until: int | None = None,
    ) -> Batch:
        """Capture these files and folders. With none, take what is pending."""
        from mc_hooks.store import transcripts, windows

        db, batch = self._db, self._batch(progress)
        stored = {path: transcripts.sessions_in(db, os.path.abspath(path)) for path in paths}
        captured = batch.capture(
            (path for path in paths if path.exists() or not (again and stored[path])), named=True
        )
        captured += [id_ for ids in stored.values() for id_ in ids]
        chosen = list(sessions) or (captured if paths else None)
        batch.problems += [
            f"There is no session {id_!r}." for id_ in sessions if not windows.last_of(db, id_)
        ]
        state = None if again else "pending"
        found = windows.matching(db, sessions=chosen, since=since, until=until, state=state)
        has_model = batch.run.backend.is_model
        if again and chosen is None and since is None and until is None:
            poor = [w for w in found if w.state == "unparsed" or w.extractor == "rules"]
            found = poor if has_model else []
        elif again and not has_model and any(w.extractor not in (None, "rules") for w in found):
            found = [w for w in found if w.extractor in (None, "rules")]
            lost = "What a model extracted was left alone: `rules` would only lose it."
            batch.problems.append(lost)
        batch.take(found)
        return batch

    def drain(self, progress: Progress) -> Batch:
        """Capture what the hooks have spooled, and take all that is pending."""
        from mc_hooks.app import flow
        from mc_hooks.base.locks import lock
        from mc_hooks.store import observations, windows

        db, batch = self._db, self._batch(progress)
        with lock("worker"):
            removed_before = observations.removed(db)
            batch.captured = flow.catch_up(db)
            batch.removed = observations.removed(db) - removed_before
            if unread := warnings.standing().get(warnings.TRANSCRIPT):
                batch.problems.append(warnings.line(*unread))
            batch.take(windows.pending(db))
        return batch

    def _batch(self, progress: Progress) -> Batch:
        from mc_hooks.app.batch import Batch

        return Batch(self._db, self.dry_run, progress)
