"""Locks between processes. The system releases them when their holder dies."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from mc_hooks.base import paths

if TYPE_CHECKING:
    from filelock import BaseFileLock


def lock(name: str, *, reentrant: bool = False) -> BaseFileLock:
    from filelock import FileLock  # It is slow to import, and reading takes no lock.

    paths.folder("locks")
    return FileLock(paths.home("locks", f"{name}.lock"), is_singleton=reentrant)


@contextmanager
def next_in_line(name: str, line: str = "", *, timeout: float = -1) -> Iterator[bool]:
    """Wait for a lock, unless another process is waiting already and will do the work for both.

    It yields whether the lock is held.
    """
    running = lock(name)
    with ExitStack() as held:
        with suppress(TimeoutError), lock(f"{name}-waiting{line}").acquire(blocking=False):
            held.enter_context(running.acquire(timeout=timeout, poll_interval=0.01))
        yield running.is_locked
