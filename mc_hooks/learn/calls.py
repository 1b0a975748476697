"""Calls to a model: what they cost, whether they may be made, and when to try again."""

import math
import sqlite3
from contextlib import suppress
from dataclasses import dataclass

from mc_hooks.base import clock, errorlog, warnings
from mc_hooks.base.records import Window
from mc_hooks.learn import prompt
from mc_hooks.learn.backends.protocol import Backend, CallFailed, Cause, Request
from mc_hooks.store import ledger, windows
from mc_hooks.store.db import Store

CHARS_PER_TOKEN = 3.5
_AROUND_CONVERSATION_CHARS = 4000  # The schema, known memories, earlier conversation and activity.
_UPKEEP = 1.3
"""The calls for the user's rules and for tidying add about this much to extraction's."""
_REPLY_TOKENS = 400

FIRST_WAIT = clock.MINUTE // 2
LONGEST_WAIT = clock.HOUR
FAILURES_IN_A_ROW = 3
"""This many end a run: it is an outage, whatever the errors say."""
REFUSALS_IN_A_ROW = 10
THEN_DRAIN = "then run `mc-hooks drain`"


@dataclass(slots=True)
class Estimate:
    windows: int
    tokens: int
    usd: float


def estimate(backend: Backend, windows: list[Window]) -> Estimate:
    if not backend.is_model:
        return Estimate(len(windows), 0, 0.0)
    overhead = len(prompt.instructions(backend.settings)) + _AROUND_CONVERSATION_CHARS
    sent = math.ceil(sum(window.chars + overhead for window in windows) * _UPKEEP / CHARS_PER_TOKEN)
    received = _REPLY_TOKENS * len(windows)
    return Estimate(len(windows), sent + received, backend.price((sent, received)))


def tokens_of(request: Request) -> tuple[int, int]:
    """A guess at the tokens in and out of one call."""
    return math.ceil(len(request.prompt) / CHARS_PER_TOKEN), _REPLY_TOKENS


def left_today(db: Store) -> float:
    spent: float = ledger.spend(db, clock.midnight())["budgeted_usd"]
    return db.settings.number("daily-budget-usd") - spent


def failed(db: Store, window: Window, failure: CallFailed) -> None:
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


def not_stored(db: Store, window: Window, error: Exception) -> None:
    """A reply was paid for and lost. The next worker must not pay for it again at once."""
    cause = f"a reply could not be stored: {errorlog.explain(error)}"
    warnings.put(warnings.WINDOW, cause, f"check that the disk has room, {THEN_DRAIN}")
    with suppress(sqlite3.Error):
        _postpone(db, window.id)


def _postpone(db: Store, window_id: str, retry_after: int = 0) -> None:
    """Keep hooks from sending a window for a while, longer each time."""
    with db.transaction():
        if window := windows.get(db, window_id):
            window.attempts += 1
            window.retry_at = clock.now() + _wait(window.attempts, retry_after)
            windows.save(db, window)


def pause(db: Store, route: str, failure: CallFailed) -> None:
    """Keep hooks from calling at all for a while, longer each time."""
    with db.transaction():
        outages = int(db.state(f"outages {route}") or 0) + 1
        db.set_state(f"outages {route}", str(outages))
        db.set_state(f"paused {route}", str(clock.now() + _wait(outages, failure.retry_after)))


def is_paused(db: Store, route: str) -> bool:
    return clock.now() < int(db.state(f"paused {route}") or 0)


def succeeded(db: Store, route: str) -> None:
    for name in (f"outages {route}", f"paused {route}"):
        db.set_state(name, None)
    warnings.clear(warnings.BACKEND)


def outdated_warnings(db: Store) -> list[str]:
    """Return those whose work is done or forgotten. Only a call shows that a back end works."""
    if not warnings.standing():
        return []
    pending = windows.pending(db)
    is_over = {
        warnings.WINDOW: not any(window.attempts for window in pending),
        warnings.BUDGET: all(window.held for window in pending) or left_today(db) > 0,
    }
    return [topic for topic in is_over if is_over[topic]]


def clear_outdated_warnings(db: Store) -> None:
    warnings.clear(*outdated_warnings(db))


def _wait(failures: int, retry_after: int) -> int:
    doubled = min(LONGEST_WAIT, FIRST_WAIT << min(failures - 1, 10))
    return max(doubled, min(retry_after * 1000, clock.DAY))
