"""When to try again, and what the user is told meanwhile."""

from mc_hooks.base import clock, errorlog
from mc_hooks.base.records import Window
from mc_hooks.base.secrets import Masker
from mc_hooks.llm.protocol import CallFailed
from mc_hooks.store import state, windows
from mc_hooks.store.connection import Database, transaction

FIRST_WAIT = clock.MINUTE // 2
LONGEST_WAIT = clock.HOUR
FAILURES_IN_A_ROW = 3
"""This many end a run: it is an outage, whatever the errors say."""
REFUSALS_IN_A_ROW = 10


def failed(db: Database, window: Window, failure: CallFailed) -> None:
    """The window stays pending, for ever if need be."""
    errorlog.record(failure)
    with transaction(db):
        window.attempts += 1
        window.retry_at = clock.now() + _wait(window.attempts, failure)
        windows.save(db, window)
        warn(db, f"extraction is failing ({Masker().text(str(failure), 160)}). Nothing is lost. "
                 "Run `mc-hooks doctor`, then `mc-hooks drain`.")  # fmt: skip


def pause(db: Database, route: str, failure: CallFailed) -> None:
    """Keep hooks from calling at all for a while, longer each time."""
    with transaction(db):
        outages = int(state.get(db, f"outages {route}") or 0) + 1
        state.put(db, f"outages {route}", str(outages))
        state.put(db, f"paused {route}", str(clock.now() + _wait(outages, failure)))


def is_paused(db: Database, route: str) -> bool:
    return clock.now() < int(state.get(db, f"paused {route}") or 0)


def succeeded(db: Database, route: str) -> None:
    for name in (f"outages {route}", f"paused {route}"):
        state.put(db, name, None)


def warn(db: Database, message: str | None) -> None:
    """The line that the next session starts with. None takes it back."""
    state.put(db, "warning", message)


def _wait(failures: int, failure: CallFailed) -> int:
    doubled = min(LONGEST_WAIT, FIRST_WAIT << min(failures - 1, 10))
    return max(doubled, min(failure.retry_after * 1000, clock.DAY))
