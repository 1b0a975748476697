"""One run of extraction over a list of windows. No transaction is open during a call.

A call is entered in the ledger at its estimated cost before it starts, and corrected when it ends.
So a crash or a full disk cannot hide it. Only calls run in threads, and never the database.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue
from threading import Thread

from mc_hooks.base import errorlog, warnings
from mc_hooks.base.project import Place
from mc_hooks.base.records import Json, Memory, Window
from mc_hooks.learn import backends, calls, cutting, endpoints, outcome
from mc_hooks.learn import excerpt as excerpts
from mc_hooks.learn.backends.protocol import Backend, CallFailed, Cause, Reply, Request
from mc_hooks.learn.excerpt import Excerpt
from mc_hooks.learn.reply import for_request, object_in
from mc_hooks.store import ledger, projects, sessions, upkeep, windows
from mc_hooks.store.db import Store
from mc_hooks.store.ledger import Entry

_RAISE_BUDGET = "raise the budget with `mc-hooks config set daily-budget-usd N`"


@dataclass
class Run:
    db: Store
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
    overlapped: bool = False
    """Windows were extracted side by side, and could not see each other's memories."""
    _failures: int = 0
    _outage_aside: bool = False
    _allowed: dict[str | None, bool] = field(default_factory=dict)

    def extract(self, todo: list[Window]) -> None:
        queue = deque(window.id for window in todo if self.may_serve(window))
        flying: list[Window] = []
        finished: SimpleQueue[tuple[Excerpt, Entry | None, Reply | Exception]] = SimpleQueue()

        def fly(excerpt: Excerpt, entry: Entry | None, request: Request) -> None:
            finished.put((excerpt, entry, self._try(request)))

        try:
            while flying or (queue and not self.stopped):
                if queue and not self.stopped and len(flying) < self.jobs:
                    if excerpt := self._prepare(queue, flying):
                        request = excerpt.request(self.db.settings)
                        entry = self._enter(request)
                        # A daemon thread, unlike an executor's, does not hold up Ctrl-C.
                        Thread(target=fly, args=(excerpt, entry, request), daemon=True).start()
                        flying.append(excerpt.window)
                        self.overlapped |= len(flying) > 1
                    continue
                excerpt, entry, answer = finished.get()
                flying.remove(excerpt.window)
                result = self._settle(entry, answer)
                if isinstance(result, CallFailed):
                    self._failed(excerpt.window, result)
                    continue
                try:
                    retries = self._finish(excerpt, result)
                except Exception as error:
                    calls.not_stored(self.db, excerpt.window, error)
                    raise
                queue.extendleft(window.id for window in reversed(retries))
        finally:
            self.backend.close()

    def ask_aside(self, text: str, rule: Json) -> Json | None:
        """Return the masked, valid part of a reply, or None if the call must wait.

        Such work can always be done later, so it is no failure of the run.
        """
        request = Request(text, for_request(rule))
        cost = self.price(request)
        in_budget = self.confirmed or not cost or cost <= calls.left_today(self.db)
        if self.stopped or self._outage_aside or not in_budget or self.usd + cost > self.max_cost:
            return None
        try:
            answer = self.ask(request).text
        except CallFailed as failure:
            errorlog.record(failure)
            if failure.cause is Cause.REQUEST:  # Asking again would give the same.
                return {}
            self._outage_aside = failure.outage
            calls.pause(self.db, endpoints.name_of(self.confined_to), failure)
            return None
        if "{" not in answer:
            errorlog.record("a reply was unreadable, and `mc-hooks extract --again` asks anew")
        found: Json = self.db.mask.json(object_in(answer, rule))
        return found

    def ask(self, request: Request, *, past_budget: bool = False) -> Reply:
        """One call that is about no window. It is recorded, and counts against the budget.

        It raises CallFailed for a failure, a refusal, and a call that the run cannot afford.
        """
        if not past_budget and not self._can_afford(self.price(request)):
            raise CallFailed(Cause.LIMIT, self.stopped or "", fix=_RAISE_BUDGET)
        try:
            result = self._settle(self._enter(request), self._try(request))
        finally:
            self.backend.close()
        if isinstance(result, CallFailed):
            raise result
        if result.unusable:
            detail = f"the reply of {self.backend.name} was {result.unusable}"
            raise CallFailed(Cause.REQUEST, detail, fix=backends.ANOTHER_MODEL)
        return result

    def may_serve(self, window: Window) -> bool:
        return self.may_send(sessions.project_of(self.db, window.session))

    def may_send(self, project: str | None) -> bool:
        if project not in self._allowed:
            self._allowed[project] = not projects.is_off(self.db, project) and (
                not self.backend.is_model
                or endpoints.may_serve(self.db, self.confined_to, project, by_hand=self.by_hand)
            )
        return self._allowed[project]

    def price(self, request: Request) -> float:
        return self.backend.price(calls.tokens_of(request))

    def _enter(self, request: Request) -> Entry | None:
        name, guess = self.backend.name, (calls.tokens_of(request), self.price(request))
        if self.backend.is_model:
            return ledger.record_call(self.db, name, *guess, confirmed=self.confirmed)
        return None

    def _try(self, request: Request) -> Reply | Exception:
        try:
            return backends.ask(self.backend, request)
        except CallFailed as failure:
            if failure.maybe_paid and not failure.paid:
                failure.paid = Reply("", tokens=calls.tokens_of(request), cost=self.price(request))
            return failure
        except Exception as error:
            return error

    def _settle(self, entry: Entry | None, result: Reply | Exception) -> Reply | CallFailed:
        if not isinstance(result, Reply | CallFailed):
            raise result
        if entry:
            self._allowed.clear()  # A project may have been switched off during the call.
            if bill := (result if isinstance(result, Reply) else result.paid):
                self.calls += 1
                self.usd += bill.cost
                ledger.correct_call(self.db, entry, bill.tokens, bill.cost)
            else:
                ledger.cancel_call(self.db, entry)
        return result

    def _prepare(self, queue: deque[str], flying: list[Window]) -> Excerpt | None:
        """Close the next window to new conversation, and gather what goes with it."""
        with self.db.transaction():
            window = windows.get(self.db, queue.popleft())
            if not window or window.state != "pending" or not self.may_serve(window):
                return None
            if not self._can_afford(calls.estimate(self.backend, [window, *flying]).usd):
                return None
            window.trigger = window.trigger or "manual"
            excerpt = excerpts.load(self.db, window)
            # It may have been cut for a larger model.
            limit = cutting.window_chars(self.db.settings)
            too_big = excerpt and window.chars > limit and excerpts.halves(excerpt)
            window.state = "pending" if excerpt else "done"
            for each in too_big or [window]:
                windows.save(self.db, each)
        queue.extendleft(each.id for each in reversed(too_big or ()))
        return excerpts.with_known(self.db, excerpt) if excerpt and not too_big else None

    def _can_afford(self, cost: float) -> bool:
        if self.usd + cost > self.max_cost:
            self.stopped = f"The next call could pass --max-cost ${self.max_cost:g}."
        elif cost and not self.confirmed and calls.left_today(self.db) <= 0:
            self.stopped = "Today's budget is spent."
            cause = "the daily budget stopped extraction. Nothing is lost"
            warnings.put(warnings.BUDGET, cause, f"run `mc-hooks drain --yes`, or {_RAISE_BUDGET}")
        return not self.stopped

    def _finish(self, excerpt: Excerpt, reply: Reply) -> list[Window]:
        with self.db.transaction():
            learned, retries = outcome.apply(self.db, excerpt, reply, self.backend.name)
            if self.backend.is_model:
                upkeep.await_rules(self.db, excerpt.window.session)
            calls.succeeded(self.db, endpoints.name_of(self.confined_to))
        self.learned |= {memory.id: memory for memory in learned}
        self._failures = 0
        self.done += excerpt.window.state == "done"
        if len(retries) != 2:
            self.on_window()
        return retries

    def _failed(self, window: Window, failure: CallFailed) -> None:
        calls.failed(self.db, window, failure)
        self.error = str(failure)
        self._failures += 1
        refused = failure.cause is Cause.REQUEST
        patience = calls.REFUSALS_IN_A_ROW if refused else calls.FAILURES_IN_A_ROW
        if not self.stopped and (failure.outage or self._failures >= patience):
            self.stopped = f"Extraction stopped. To go on, {failure.fix}."
            calls.pause(self.db, endpoints.name_of(self.confined_to), failure)
