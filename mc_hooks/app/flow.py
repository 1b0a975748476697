"""The steps from capture to extraction, for the worker and for commands."""

from contextlib import suppress

from filelock import Timeout

from mc_hooks.app.followers import OF_REPOSITORIES, OF_WRITES, advance
from mc_hooks.app.opening import open_store
from mc_hooks.base import clock, errorlog, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.base.project import Place
from mc_hooks.base.records import Window
from mc_hooks.base.secrets import Masker
from mc_hooks.learn import backends, calls, endpoints, retelling, spool, tidying, user_rules
from mc_hooks.learn.run import Run
from mc_hooks.recall import injected
from mc_hooks.store import erase, upkeep, windows
from mc_hooks.store.db import Store

_ROUND = 5
LONGEST_WAIT = 10 * clock.MINUTE
"""Conversation this old is extracted on a Stop, however little there is."""


def unattended(confined_to: Place | None) -> None:
    """Capture, and extract what is due within the budget. Call it under the worker's lock."""
    with open_store() as db:
        catch_up(db)
        try:
            _extract_due(db, confined_to)
            calls.clear_outdated_warnings(db)
        except Problem as problem:
            errorlog.record(problem)
            fix = f"correct that, {calls.THEN_DRAIN}"
            warnings.put(warnings.BACKEND, f"extraction is failing: {problem}", fix)
        advance(db, "branches", "review")  # A branch may just have got its first memory.


def catch_up(db: Store) -> int:
    """Everything that needs no model. Call it under the worker's lock."""
    Masker(db.settings)  # A bad pattern stops all capture, and is not one bad transcript.
    captured = spool.take_in(db)
    warnings.clear(warnings.CAPTURE)
    advance(db, *OF_REPOSITORIES, *OF_WRITES)  # A session may open before the model has answered.
    injected.prune()
    spool.remove_old_activity(db)
    return captured


def by_hand(run: Run, todo: list[Window]) -> None:
    """Extract these windows now. History has a lock of its own, so hooks go on meanwhile."""
    for held, name in ((False, "worker"), (True, "history")):
        if lane := [window for window in todo if bool(window.held) == held]:
            with lock(name):
                run.extract(lane)
    with lock("history"):
        _keep_up(run)
    advance(run.db, "branches", "review")
    calls.clear_outdated_warnings(run.db)


def reopen(db: Store, done: list[Window]) -> None:
    """Queue windows for another extraction, which will replace their results."""
    with db.transaction():
        for window in done:
            if window.state != "pending":
                window.state, window.trigger, window.splits = "pending", "again", 0
                window.held = window.again = True
                windows.save(db, window)
                upkeep.read_again(db, window.session, window.first_turn)


def _keep_up(run: Run) -> None:
    """Bring the list of the user's rules up to date, and then tidy what is new."""
    if run.backend.is_model:
        with suppress(Timeout), lock("upkeep").acquire(blocking=run.by_hand):
            user_rules.learn(run)
            tidying.tidy(run)
            retelling.retell(run)


def _extract_due(db: Store, confined_to: Place | None) -> None:
    run: Run | None = None
    tried: set[str] = set()
    while not calls.is_paused(db, endpoints.name_of(confined_to)):
        now = clock.now()
        windows.make_ripe_due(
            db, min_chars=db.settings.number("min-window-chars"), older_than=now - LONGEST_WAIT
        )
        due = [w for w in windows.pending(db, held=False) if w.trigger and w.retry_at <= now]
        if not (due := [window for window in due if window.id not in tried][:_ROUND]):
            if run or upkeep.due_for_rules(db, every=False) or erase.to_retell(db):
                _keep_up(run or Run(db, backends.configured(db.settings), confined_to))
            return
        tried |= {window.id for window in due}
        run = run or Run(db, backends.configured(db.settings), confined_to)
        run.extract(due)
        advance(db, "summaries")
        if run.stopped:
            return
        if spool.entries():  # A long queue must not keep new conversation from being captured.
            spool.take_in(db)
            advance(db, "summaries")
