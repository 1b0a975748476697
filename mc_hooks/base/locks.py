"""Locks between processes. The system releases them when their holder dies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import BaseFileLock, FileLock, Timeout

from mc_hooks.base import paths


def lock(name: str, *, reentrant: bool = False) -> BaseFileLock:
    paths.folder("locks")
    return FileLock(paths.home("locks", f"{name}.lock"), is_singleton=reentrant)


@contextmanager
def next_in_line(name: str, line: str = "", *, timeout: float = -1) -> Iterator[bool]:
    """Wait for a lock, unless another process is waiting already and will do the work for both.

    It yields whether the lock is held.
    """
    running = lock(name)
    with ExitStack() as held:
        with suppress(Timeout), lock(f"{name}-waiting{line}").acquire(blocking=False):
            held.enter_context(running.acquire(timeout=timeout, poll_interval=0.01))
        yield running.is_locked
