"""When to try again, and what the user is told meanwhile."""

import sqlite3
from contextlib import suppress

from mc_hooks.base import clock, errorlog, warnings
from mc_hooks.base.records import Window
from mc_hooks.extract import budget
from mc_hooks.llm.protocol import CallFailed, Cause
from mc_hooks.store import state, windows
from mc_hooks.store.connection import Database, transaction

FIRST_WAIT = clock.MINUTE // 2
LONGEST_WAIT = clock.HOUR
FAILURES_IN_A_ROW = 3
"""This many end a run: it is an outage, whatever the errors say."""
REFUSALS_IN_A_ROW = 10
THEN_DRAIN = "then run `mc-hooks drain`"


def failed(db: Database, window: Window, failure: CallFailed) -> None:
    """Postpone the window and warn the user. It stays pending however often it fails."""
    errorlog.record(failure)
    _postpone(db, window.id, failure.retry_after)
    # A small test call that works says nothing about these two.
    is_about_window = failure.cause in (Cause.REQUEST, Cause.TIMEOUT)
    warnings.put(
        warnings.WINDOW if is_about_window else warnings.BACKEND,
        f"extraction is failing: {failure}. Nothing is lost",
        f"{failure.fix}, {THEN_DRAIN}",
    )


def not_stored(db: Database, window: Window, error: Exception) -> None:
    """A reply was paid for and lost. The next worker must not pay for it again at once."""
    cause = f"a reply could not be stored: {errorlog.explain(error)}"
    warnings.put(warnings.WINDOW, cause, f"check that the disk has room, {THEN_DRAIN}")
    with suppress(sqlite3.Error):
        _postpone(db, window.id)


def _postpone(db: Database, window_id: str, retry_after: int = 0) -> None:
    """Keep hooks from sending a window for a while, longer each time."""
    with transaction(db):
        if window := windows.get(db, window_id):
            window.attempts += 1
            window.retry_at = clock.now() + _wait(window.attempts, retry_after)
            windows.save(db, window)


def pause(db: Database, route: str, failure: CallFailed) -> None:
    """Keep hooks from calling at all for a while, longer each time."""
    with transaction(db):
        outages = int(state.get(db, f"outages {route}") or 0) + 1
        state.put(db, f"outages {route}", str(outages))
        state.put(db, f"paused {route}", str(clock.now() + _wait(outages, failure.retry_after)))


def is_paused(db: Database, route: str) -> bool:
    return clock.now() < int(state.get(db, f"paused {route}") or 0)


def succeeded(db: Database, route: str) -> None:
    for name in (f"outages {route}", f"paused {route}"):
        state.put(db, name, None)
    warnings.clear(warnings.BACKEND)


def clear_outdated_warnings(db: Database) -> None:
    """Take back the warnings about work that has since been done or forgotten."""
    if not warnings.standing():
        return
    pending = windows.pending(db)
    if not any(window.attempts for window in pending):
        warnings.clear(warnings.BACKEND, warnings.WINDOW)
    if all(window.held for window in pending) or budget.left_today(db) > 0:
        warnings.clear(warnings.BUDGET)


def _wait(failures: int, retry_after: int) -> int:
    doubled = min(LONGEST_WAIT, FIRST_WAIT << min(failures - 1, 10))
    return max(doubled, min(retry_after * 1000, clock.DAY))
