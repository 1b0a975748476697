"""Extracting in the foreground: what was captured, what it would cost, and what came of it."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Self

from mc_hooks.app import flow
from mc_hooks.base import warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.base.phrases import count, dollars
from mc_hooks.base.project import Place
from mc_hooks.base.records import Json, Memory, Window
from mc_hooks.learn import backends, calls, endpoints
from mc_hooks.learn.capture import Capture, naming
from mc_hooks.learn.formats import history
from mc_hooks.learn.recording import Wanted
from mc_hooks.learn.run import Run
from mc_hooks.store import ledger, memories, observations, projects, sessions, transcripts, windows
from mc_hooks.store.db import Store

Progress = Callable[[str, int], AbstractContextManager[Callable[[], object]]]
"""Given a label and a total, it yields the function that counts one more as done."""


class Batch:
    """One of the `of_` methods captures and chooses its windows. They can then be extracted."""

    def __init__(self, db: Store, dry_run: bool, progress: Progress) -> None:
        self.db, self.dry_run, self._progress = db, dry_run, progress
        self.run = Run(db, backends.configured(db.settings), endpoints.confinement(), by_hand=True)
        self.found = self.files = self.captured = self.removed = 0
        self.problems: list[str] = []
        self.held_back: list[str] = []
        self.empty: list[str] = []
        self.todo: list[Window] = []

    def of_history(self, since: int | None, project: str | None) -> Self:
        """Capture the past sessions of every assistant. `project` is a folder or a name."""
        db, folder = self.db, os.path.expanduser(project or "")
        target = Place(folder) if os.path.isabs(folder) or os.path.isdir(folder) else None

        def wanted(ts: int, place: Place | None) -> bool:
            ours = place and (project == place.name or (target and place.is_same_project(target)))
            return ts >= (since or 0) and bool(ours or not project)

        def is_chosen(window: Window) -> bool:
            id_ = sessions.project_of(db, window.session)
            at_target = target and projects.find(db, target)
            return bool(id_) and (id_ == at_target or projects.name_of(db, id_) == project)

        found = [path for path in history.find() if path.stat().st_mtime * 1000 >= (since or 0)]
        captured = self._capture(found, wanted)
        todo = windows.matching(db, sessions=captured, state="pending", since=since)
        return self._take(list(filter(is_chosen, todo)) if project else todo)

    def of_active(self, files: Iterable[Path], folders: Iterable[Path], everywhere: bool) -> Self:
        """Capture these files, and what changed lately in these folders or in every assistant's."""
        followed = [path for folder in folders for path in history.under(folder)]
        active = history.active([*followed, *(history.find() if everywhere else ())])
        captured = self._capture([*files, *active])
        return self._take(windows.matching(self.db, sessions=captured, state="pending"))

    def of_paths(
        self,
        paths: Sequence[Path],
        *,
        again: bool,
        sessions: Sequence[str],
        since: int | None,
        until: int | None,
    ) -> Self:
        """Capture these files and folders. With none, take what is pending."""
        db, has_model = self.db, self.run.backend.is_model
        stored = {path: transcripts.sessions_in(db, os.path.abspath(path)) for path in paths}
        present = [path for path in paths if path.exists() or not (again and stored[path])]
        captured = self._capture(present) + [id_ for ids in stored.values() for id_ in ids]
        # Among the files in a folder, sessions without a word are common.
        for name in sorted(set(map(os.path.abspath, present)).intersection(self.empty)):
            self.problems.append(f"{name}: no conversation was found in it")
        missing = (id_ for id_ in sessions if not windows.last_of(db, id_))
        self.problems += [f"There is no session {id_!r}." for id_ in missing]
        chosen = list(sessions) or (captured if paths else None)
        state = None if again else "pending"
        found = windows.matching(db, sessions=chosen, since=since, until=until, state=state)
        if again and chosen is None and since is None and until is None:
            poor = [w for w in found if w.state == "unparsed" or w.extractor == "rules"]
            found = poor if has_model else []
        elif again and not has_model and any(w.extractor not in (None, "rules") for w in found):
            found = [w for w in found if w.extractor in (None, "rules")]
            lost = "What a model extracted was left alone: `rules` would only lose it."
            self.problems.append(lost)
        return self._take(found)

    def of_spool(self) -> Self:
        """Capture what the hooks have spooled, and take all that is pending."""
        with lock("worker"):
            removed_before = observations.removed(self.db)
            self.captured = flow.catch_up(self.db)
            self.removed = observations.removed(self.db) - removed_before
            if unread := warnings.standing().get(warnings.TRANSCRIPT):
                self.problems.append(warnings.line(*unread))
            return self._take(windows.pending(self.db))

    def _capture(self, given: list[Path], wanted: Wanted | None = None) -> list[str]:
        """Read files and folders, as history that hooks leave alone. Returns their sessions."""
        found = (history.under(path) if path.is_dir() else [path] for path in given)
        names = list(dict.fromkeys(os.path.abspath(each) for some in found for each in some))
        capture = Capture(self.db, held=True, wanted=wanted)
        with self._progress("Reading", len(names)) as advance:
            for name in names:
                try:
                    capture.read(name)
                    self.files += 1
                except (OSError, Problem) as error:
                    self.problems.append(naming(name, error))
                advance()
        self.found += len(names)
        self.captured += capture.added
        self.empty += capture.empty
        self.held_back += [warnings.line(*each) for each in capture.held_back.items()]
        return [session for name in names for session in transcripts.sessions_in(self.db, name)]

    def _take(self, todo: list[Window]) -> Self:
        self.todo = list(filter(self.run.may_serve, todo))
        if barred := len(todo) - len(self.todo):
            self.problems.append(
                f"{count(barred, 'window')} left alone: their project is switched off, "
                "or this shell has another project's own endpoint or key."
            )
        return self

    def estimate(self) -> calls.Estimate:
        return calls.estimate(self.run.backend, self.todo)

    def costs(self) -> list[Json]:
        """The estimate for each project, with its number of sessions."""
        grouped: defaultdict[str | None, list[Window]] = defaultdict(list)
        for window in self.todo:
            grouped[sessions.project_of(self.db, window.session)].append(window)
        return [
            {"project": projects.name_of(self.db, id_), "sessions": len({w.session for w in own})}
            | asdict(calls.estimate(self.run.backend, own))
            for id_, own in grouped.items()
        ]

    def extract(
        self,
        confirm: Callable[[str], bool],
        *,
        yes: bool,
        always_ask: bool = False,
        jobs: int = 1,
        max_cost: float | None = None,
    ) -> None:
        """Ask if need be, then extract. What the user agrees to is not charged to the budget."""
        run, cost = self.run, self.estimate().usd
        run.confirmed = yes
        if self.todo and not yes and (always_ask or cost > max(0, calls.left_today(self.db))):
            beyond = "" if always_ask else ", more than is left of today's budget"
            run.confirmed = confirm(
                f"Extract {count(len(self.todo), 'window')} with {run.backend.describe()}? "
                f"That is about {dollars(cost)}{beyond}."
            )
            if not run.confirmed:
                run.stopped = "Nothing was extracted."
                return
        run.jobs = jobs if run.backend.is_model else 1
        run.max_cost = math.inf if max_cost is None else max_cost
        flow.reopen(self.db, self.todo)
        with self._progress("Extracting", len(self.todo)) as run.on_window:
            flow.by_hand(run, self.todo)

    def learned(self) -> list[Memory]:
        return memories.get_all(self.db, self.run.learned)

    def left(self) -> list[Window]:
        """Its windows that are not done."""
        planned = {window.id for window in self.todo}
        now = windows.matching(self.db, sessions={window.session for window in self.todo})
        return [w for w in now if w.state != "done" and (w.id in planned or w.splits)]

    def queue(self) -> dict[str, int]:
        return ledger.queue(self.db)
