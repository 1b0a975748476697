"""What the commands that extract in the foreground share: capture, ask, run, report."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from mc_hooks.app import flow
from mc_hooks.app.opening import open_store, scratch_store
from mc_hooks.base import clock, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count, dollars
from mc_hooks.base.records import Json, Window
from mc_hooks.cli import output
from mc_hooks.cli.output import complain, say
from mc_hooks.learn import backends, calls, endpoints
from mc_hooks.learn.capture import Capture, naming
from mc_hooks.learn.formats import history
from mc_hooks.learn.recording import Wanted
from mc_hooks.learn.run import Run
from mc_hooks.store import ledger, memories, projects, sessions, transcripts, windows
from mc_hooks.store.db import Store

_LISTED = 40


@contextmanager
def batch(*, dry_run: bool = False, as_json: bool = False) -> Iterator["Batch"]:
    with scratch_store() if dry_run else open_store() as db:
        yield Batch(db, dry_run, as_json)


class Batch:
    def __init__(self, db: Store, dry_run: bool, as_json: bool) -> None:
        self.db, self._dry_run, self._as_json = db, dry_run, as_json
        self.run = Run(db, backends.configured(db.settings), endpoints.confinement(), by_hand=True)
        self.files = self.captured = self.removed = 0
        self.problems: list[str] = []
        self.held_back: list[str] = []
        self.empty: list[str] = []
        self.todo: list[Window] = []
        self._plan: Json = {}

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
        try:
            with output.progress("Reading", len(names)) as advance:
                for name in names:
                    try:
                        capture.read(name)
                        self.files += 1
                    except (OSError, Problem) as error:
                        self.problems.append(naming(name, error))
                    advance()
        finally:
            if not self._dry_run:
                capture.save_cursors()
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

    def show_plan(self, *, each_window: bool = False) -> None:
        """Sessions, windows, tokens and cost for each project."""
        grouped: defaultdict[str | None, list[Window]] = defaultdict(list)
        for window in self.todo:
            grouped[sessions.project_of(self.db, window.session)].append(window)
        rows = [
            {
                "project": projects.name_of(self.db, project),
                "sessions": len({w.session for w in group}),
            }
            | asdict(calls.estimate(self.run.backend, group))
            for project, group in grouped.items()
        ]
        listed = [
            {"session": w.session, "date": clock.day(w.ts), "chars": w.chars} for w in self.todo
        ]
        self._plan = {"projects": rows} | ({"plan": listed} if each_window else {})
        if self._as_json or not rows:
            return
        if each_window:
            output.table(
                ["Session", "Date", "Characters"],
                [[w.session, clock.day(w.ts), f"{w.chars:,}"] for w in self.todo],
            )
            say()
        output.table(
            ["Project", "Sessions", "Windows", "Tokens", "Estimated cost"],
            [
                [
                    str(r["project"] or "(none)"),
                    *(f"{r[n]:,}" for n in ("sessions", "windows", "tokens")),
                    dollars(r["usd"]),
                ]
                for r in self._plan["projects"]
            ],
        )

    def extract(
        self, *, yes: bool, always_ask: bool = False, jobs: int = 1, max_cost: float | None = None
    ) -> None:
        """Ask if need be, then extract. What the user agrees to is not charged to the budget."""
        run = self.run
        cost = calls.estimate(run.backend, self.todo).usd
        run.confirmed = yes
        if self.todo and not yes and (always_ask or cost > max(0, calls.left_today(self.db))):
            beyond = "" if always_ask else ", more than is left of today's budget"
            run.confirmed = output.confirm(
                f"Extract {count(len(self.todo), 'window')} with {backends.describe(run.backend)}? "
                f"That is about {dollars(cost)}{beyond}."
            )
            if not run.confirmed:
                run.stopped = "Nothing was extracted."
                return
        run.jobs = jobs if backends.is_model(run.backend) else 1
        run.max_cost = math.inf if max_cost is None else max_cost
        flow.reopen(self.db, self.todo)
        with output.progress("Extracting", len(self.todo)) as run.on_window:
            flow.by_hand(run, self.todo)

    def finish(self, *, extracting: bool = True) -> None:
        """Report, and exit 1 if work was left undone."""
        run, estimate = self.run, calls.estimate(self.run.backend, self.todo)
        extracting &= not self._dry_run
        planned = {window.id for window in self.todo}
        left = [
            window
            for window in windows.matching(self.db, sessions={w.session for w in self.todo})
            if window.state != "done" and (window.id in planned or window.splits)
        ]
        learned = [memory for id_ in run.learned if (memory := memories.get(self.db, id_))]
        undone = extracting and bool(left or run.stopped)
        if self._as_json:
            counts = {"files": self.files, "observations": self.captured, "windows": len(self.todo)}
            done = {
                "extracted": run.done,
                "calls": run.calls,
                "usd": run.usd,
                "memories": len(learned),
            }
            details = {
                "backend": run.backend.name,
                "dry_run": self._dry_run,
                "estimate": asdict(estimate),
                "learned": [memory.to_json() for memory in learned],
                "stopped": run.stopped,
                "error": run.error,
                "problems": self.problems,
                "empty": self.empty,
                "held_back": self.held_back,
                "removed_activity": self.removed,
            }
            output.emit(counts | done | ledger.queue(self.db) | self._plan | details)
        else:
            if self.removed:
                removed = count(self.removed, "observation")
                say(f"Removed {removed} of tool activity older than keep-activity-days.")
            for memory in learned[:_LISTED]:
                output.say_memory(memory)
            if len(learned) > _LISTED:
                say(f"… and {len(learned) - _LISTED:,} more: `mc-hooks list --all`")
            if learned:
                say()
            say(self._summary(extracting, len(learned), estimate))
        if self.empty and not self.problems:
            files = count(len(self.empty), "file")
            complain(f"No conversation was found in {files}, such as {self.empty[0]}.")
        for problem in (*self.held_back, *self.problems):
            complain(problem)
        if undone:
            self._explain(left)
        raise SystemExit(undone or bool(self.problems))

    def _summary(self, extracting: bool, learned: int, estimate: calls.Estimate) -> str:
        run = self.run
        read = f"{count(self.captured, 'new observation')}, "
        if not extracting:
            then = "Nothing was written." if self._dry_run else "`mc-hooks drain` extracts them."
            cost = f"about {dollars(estimate.usd)} with {run.backend.name}"
            return f"{read}{count(estimate.windows, 'window')}, {cost}. {then}"
        if not self.todo:
            return f"{read}nothing to extract."
        how = (
            f"{count(run.calls, 'call')} to {run.backend.name}, {dollars(run.usd)}."
            if backends.is_model(run.backend)
            else "The rules back end is not a model: it keeps only explicit statements."
        )
        return f"{read}{count(run.done, 'window')} extracted, {count(learned, 'memory')}. {how}"

    def _explain(self, left: list[Window]) -> None:
        unparsed = sum(window.state == "unparsed" for window in left)
        for line in filter(None, [self.run.error, self.run.stopped]):
            complain(line)
        if pending := len(left) - unparsed:
            complain(
                f"{count(pending, 'window')} still pending. "
                "Nothing is lost: `mc-hooks drain` goes on."
            )
        if unparsed:
            complain(
                f"{count(unparsed, 'reply')} could not be read: `mc-hooks extract --again` retries."
            )
