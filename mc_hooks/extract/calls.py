"""Model calls in flight, and their entries in the ledger. Every call is made here.

A call is entered at its estimated cost before it starts, and corrected when it ends. So a crash or
a full disk cannot hide it. Only the calls run in threads: the database stays on the caller's.
"""

import threading
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Generic, TypeVar

from mc_hooks import llm
from mc_hooks.extract import budget
from mc_hooks.llm.protocol import Backend, CallFailed, Reply, Request
from mc_hooks.store import ledger
from mc_hooks.store.connection import Database

Tag = TypeVar("Tag")


@dataclass
class Spent:
    calls: int = 0
    usd: float = 0.0


@dataclass
class _Call(Generic[Tag]):
    tag: Tag
    estimate: Reply
    entry: ledger.Entry | None


class Calls(Generic[Tag]):
    def __init__(self, db: Database, backend: Backend, spent: Spent, *, confirmed: bool) -> None:
        self._db, self._backend, self._spent, self._confirmed = db, backend, spent, confirmed
        self._finished: SimpleQueue[tuple[_Call[Tag], Reply | Exception]] = SimpleQueue()
        self.in_flight: list[Tag] = []

    def start(self, tag: Tag, request: Request) -> None:
        tokens = budget.tokens_of(request)
        call = _Call(tag, Reply("", tokens=tokens, cost=self._backend.price(tokens)), None)
        if llm.is_model(self._backend):
            call.entry = ledger.record_call(
                self._db, self._backend.name, tokens, call.estimate.cost, confirmed=self._confirmed
            )
        self.in_flight.append(tag)
        # A daemon thread, unlike an executor's, does not hold up Ctrl-C.
        threading.Thread(target=self._ask, args=(call, request), daemon=True).start()

    def next_finished(self) -> tuple[Tag, Reply | CallFailed]:
        call, result = self._finished.get()
        self.in_flight = [other for other in self.in_flight if other is not call.tag]
        if isinstance(result, Reply):
            self._enter(call, result)
        elif isinstance(result, CallFailed):
            self._enter(call, result.paid or (call.estimate if result.maybe_paid else None))
        else:
            raise result
        return call.tag, result

    def _enter(self, call: _Call[Tag], bill: Reply | None) -> None:
        if call.entry and bill:
            self._spent.calls += 1
            self._spent.usd += bill.cost
            ledger.correct_call(self._db, call.entry, bill.tokens, bill.cost)
        elif call.entry:
            ledger.cancel_call(self._db, call.entry)

    def _ask(self, call: _Call[Tag], request: Request) -> None:
        try:
            self._finished.put((call, llm.ask(self._backend, request)))
        except Exception as error:
            self._finished.put((call, error))
