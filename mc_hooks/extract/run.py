"""One run of extraction over a list of windows. No transaction is open during a call."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from mc_hooks import llm
from mc_hooks.base import errorlog
from mc_hooks.base.project import Place
from mc_hooks.base.records import Memory, Window
from mc_hooks.capture import cutting
from mc_hooks.extract import backoff, budget, endpoints, outcome, reconcile
from mc_hooks.extract import excerpt as excerpts
from mc_hooks.extract.calls import Calls
from mc_hooks.extract.excerpt import Excerpt
from mc_hooks.llm.protocol import Backend, CallFailed, Reply, Request
from mc_hooks.store import capsules, dailylog, ledger, memories, projects, windows
from mc_hooks.store.connection import Database, transaction


@dataclass
class Run:
    db: Database
    backend: Backend
    confined_to: Place | None = None
    by_hand: bool = False
    confirmed: bool = False
    """The user agreed to the cost, so the daily budget neither stops this run nor pays for it."""
    max_cost: float = math.inf
    jobs: int = 1
    on_window: Callable[[], object] = lambda: None

    learned: dict[str, Memory] = field(default_factory=dict)
    done: int = 0
    calls: int = 0
    usd: float = 0.0
    stopped: str | None = None
    """Why the run ended early."""
    error: str | None = None
    _failures: int = 0
    _allowed: dict[str | None, bool] = field(default_factory=dict)

    def extract(self, todo: list[Window]) -> None:
        queue, calls = deque(w.id for w in todo if self.may_serve(w)), Calls[Excerpt](self.backend)
        overlapped = False
        try:
            while calls.in_flight or (queue and not self.stopped):
                if queue and not self.stopped and len(calls.in_flight) < self.jobs:
                    if excerpt := self._prepare(queue, calls.in_flight):
                        calls.start(excerpt, excerpt.request())
                        overlapped |= len(calls.in_flight) > 1
                    continue
                excerpt, result = calls.next_finished()
                if isinstance(result, CallFailed):
                    self._failed(excerpt.window, result)
                else:
                    retries = self._finish(excerpt, result, overlapped)
                    queue.extendleft(window.id for window in reversed(retries))
        finally:
            self.backend.close()
        if self.done and not (self.stopped or self.error):
            backoff.warn(self.db, None)

    def reconcile(self) -> None:
        waiting = [m for m in memories.unreconciled(self.db) if self.may_send(m.project_id)]
        if not waiting or not llm.is_model(self.backend):
            return
        groups, calls = deque(reconcile.groups(self.db, waiting)), Calls[list[Memory]](self.backend)
        complete = True
        try:
            while calls.in_flight or groups:
                if groups and len(calls.in_flight) < self.jobs:
                    group = groups.popleft()
                    if complete := complete and self._can_afford(self.backend.price((4000, 400))):
                        calls.start(group, reconcile.request(group))
                    continue
                group, result = calls.next_finished()
                if isinstance(result, CallFailed):
                    errorlog.record(result)
                    self.error, complete = str(result), False
                    continue
                with transaction(self.db):
                    self._record(result)
                    reconcile.apply(self.db, group, result.text)
        finally:
            self.backend.close()
        with transaction(self.db):
            memories.mark_unreconciled(self.db, (m.id for m in waiting if complete), settled=True)

    def ask(self, request: Request) -> Reply:
        """One call that is about no window, entered in the ledger. It raises CallFailed."""
        try:
            reply = llm.ask(self.backend, request)
        finally:
            self.backend.close()
        self._record(reply)
        return reply

    def may_serve(self, window: Window) -> bool:
        return self.may_send(capsules.project_of(self.db, window.session))

    def may_send(self, project: str | None) -> bool:
        if project not in self._allowed:
            roots = {Place(folder).root for folder in projects.folders(self.db, project)}
            off = any(Place(root).is_off() for root in roots)
            self._allowed[project] = not off and (
                not llm.is_model(self.backend)
                or endpoints.may_serve(self.db, self.confined_to, project, by_hand=self.by_hand)
            )
        return self._allowed[project]

    def _prepare(self, queue: deque[str], in_flight: list[Excerpt]) -> Excerpt | None:
        """Close the next window to new conversation, and gather what goes with it."""
        with transaction(self.db):
            window = windows.get(self.db, queue.popleft())
            if not window or window.state != "pending":
                return None
            under_way = [window, *(each.window for each in in_flight)]
            if not self._can_afford(budget.estimate(self.backend, under_way).usd):
                return None
            window.trigger = window.trigger or "manual"
            excerpt = excerpts.load(self.db, window)
            # It may have been cut for a larger model.
            too_big = excerpt and window.chars > cutting.window_chars() and excerpts.halves(excerpt)
            window.state = "pending" if excerpt else "done"
            for each in too_big or [window]:
                windows.save(self.db, each)
        queue.extendleft(each.id for each in reversed(too_big or ()))
        return excerpts.with_known(self.db, excerpt) if excerpt and not too_big else None

    def _can_afford(self, cost: float) -> bool:
        if self.usd + cost > self.max_cost:
            self.stopped = f"The next call could pass --max-cost ${self.max_cost:g}."
        elif cost and not self.confirmed and budget.left_today(self.db) <= 0:
            self.stopped = "Today's budget is spent."
            backoff.warn(
                self.db,
                "the daily budget stopped extraction. Nothing is lost. Run `mc-hooks drain --yes`, "
                "or raise it with `mc-hooks config set daily-budget-usd N`.",
            )
        return not self.stopped

    def _finish(self, excerpt: Excerpt, reply: Reply, overlapped: bool) -> list[Window]:
        with transaction(self.db):
            self._record(reply)
            learned, retries = outcome.apply(self.db, excerpt, reply, self.backend.name)
            memories.mark_unreconciled(self.db, (memory.id for memory in learned if overlapped))
            backoff.succeeded(self.db, endpoints.name_of(self.confined_to))
        dailylog.flush(self.db)
        self.learned |= {memory.id: memory for memory in learned}
        self._failures = 0
        self.done += excerpt.window.state == "done"
        if len(retries) != 2:
            self.on_window()
        return retries

    def _record(self, reply: Reply) -> None:
        if llm.is_model(self.backend):
            self.calls, self.usd = self.calls + 1, self.usd + reply.cost
            ledger.record_call(
                self.db, self.backend.name, reply.tokens, reply.cost, confirmed=self.confirmed
            )

    def _failed(self, window: Window, failure: CallFailed) -> None:
        backoff.failed(self.db, window, failure)
        self.error = str(failure)
        self._failures += 1
        patience = backoff.REFUSALS_IN_A_ROW if failure.refused else backoff.FAILURES_IN_A_ROW
        if not self.stopped and (failure.outage or self._failures >= patience):
            self.stopped = "The model cannot be reached."
            backoff.pause(self.db, endpoints.name_of(self.confined_to), failure)
