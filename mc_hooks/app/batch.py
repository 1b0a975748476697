"""Extracting in the foreground: what was captured, what it would cost, and what came of it."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from mc_hooks.app import flow
from mc_hooks.base import warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count, dollars
from mc_hooks.base.records import Memory, Window
from mc_hooks.learn import backends, calls, endpoints
from mc_hooks.learn.capture import Capture, naming
from mc_hooks.learn.formats import history
from mc_hooks.learn.recording import Wanted
from mc_hooks.learn.run import Run
from mc_hooks.store import ledger, memories, projects, sessions, transcripts, windows
from mc_hooks.store.db import Store

Progress = Callable[[str, int], AbstractContextManager[Callable[[], object]]]
"""Given a label and a total, it yields the function that counts one more as done."""


class ProjectCost(TypedDict):
    project: str | None
    sessions: int
    windows: int
    tokens: int
    usd: float


@dataclass
class Outcome:
    estimate: calls.Estimate
    by_model: bool
    learned: list[Memory]
    left: list[Window]
    """The batch's windows that are not done."""
    queue: dict[str, int]


class Batch:
    def __init__(self, db: Store, dry_run: bool, progress: Progress) -> None:
        self.db, self.dry_run, self._progress = db, dry_run, progress
        self.run = Run(db, backends.configured(db.settings), endpoints.confinement(), by_hand=True)
        self.found = self.files = self.captured = self.removed = 0
        self.problems: list[str] = []
        self.held_back: list[str] = []
        self.empty: list[str] = []
        self.todo: list[Window] = []

    def capture(
        self, given: Iterable[Path], wanted: Wanted | None = None, *, named: bool = False
    ) -> list[str]:
        """Read files and folders, as history that hooks leave alone. Returns their sessions."""
        given = list(given)
        found = [
            each for path in given for each in (history.under(path) if path.is_dir() else [path])
        ]
        names = list(dict.fromkeys(map(os.path.abspath, found)))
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
        if named:  # Among found files, sessions without a word are common.
            empty = set(map(os.path.abspath, given)).intersection(capture.empty)
            self.problems += [f"{name}: no conversation was found in it" for name in sorted(empty)]
        return [session for name in names for session in transcripts.sessions_in(self.db, name)]

    def take(self, todo: list[Window]) -> None:
        self.todo = todo
        if barred := [window for window in todo if not self.run.may_serve(window)]:
            self.problems.append(
                f"{count(len(barred), 'window')} left alone: their project is switched off, "
                "or this shell has another project's own endpoint or key."
            )
            self.todo = [window for window in todo if self.run.may_serve(window)]

    def costs(self) -> list[ProjectCost]:
        grouped: defaultdict[str | None, list[Window]] = defaultdict(list)
        for window in self.todo:
            grouped[sessions.project_of(self.db, window.session)].append(window)
        return [
            ProjectCost(
                project=projects.name_of(self.db, project),
                sessions=len({window.session for window in group}),
                windows=len(group),
                tokens=(estimate := calls.estimate(self.run.backend, group)).tokens,
                usd=estimate.usd,
            )
            for project, group in grouped.items()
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
        run = self.run
        cost = calls.estimate(run.backend, self.todo).usd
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

    def outcome(self) -> Outcome:
        planned = {window.id for window in self.todo}
        now = windows.matching(self.db, sessions={window.session for window in self.todo})
        return Outcome(
            estimate=calls.estimate(self.run.backend, self.todo),
            by_model=self.run.backend.is_model,
            learned=[memory for id_ in self.run.learned if (memory := memories.get(self.db, id_))],
            left=[w for w in now if w.state != "done" and (w.id in planned or w.splits)],
            queue=ledger.queue(self.db),
        )
