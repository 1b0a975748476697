"""Model calls in flight. Only the calls run in threads: the database stays on the caller's."""

import threading
from queue import SimpleQueue
from typing import Generic, TypeVar

from mc_hooks import llm
from mc_hooks.llm.protocol import Backend, CallFailed, Reply, Request

Tag = TypeVar("Tag")


class Calls(Generic[Tag]):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._finished: SimpleQueue[tuple[Tag, Reply | Exception]] = SimpleQueue()
        self.in_flight: list[Tag] = []

    def start(self, tag: Tag, request: Request) -> None:
        self.in_flight.append(tag)
        # A daemon thread, unlike an executor's, does not hold up Ctrl-C.
        threading.Thread(target=self._call, args=(tag, request), daemon=True).start()

    def next_finished(self) -> tuple[Tag, Reply | CallFailed]:
        tag, result = self._finished.get()
        self.in_flight = [other for other in self.in_flight if other is not tag]
        if not isinstance(result, Reply | CallFailed):
            raise result
        return tag, result

    def _call(self, tag: Tag, request: Request) -> None:
        try:
            self._finished.put((tag, llm.ask(self._backend, request)))
        except Exception as error:
            self._finished.put((tag, error))
