"""Counts, spend and the last error."""

from mc_hooks.base import clock, errorlog, paths, settings, warnings
from mc_hooks.base.records import Json
from mc_hooks.capture import spool
from mc_hooks.pipeline import watch
from mc_hooks.setup import config
from mc_hooks.store import ledger, totals, windows
from mc_hooks.store.connection import Database
from mc_hooks.store.repair import damaged_files


def status(db: Database) -> Json:
    return totals.counts(db) | condition(db)


def condition(db: Database) -> Json:
    """Return the part of the status whose cost does not grow with the store."""
    return totals.queue(db) | {
        "home": paths.home(),
        "spooled": len(spool.entries()),
        "skipped": totals.count_skipped(db),
        "unparsed_replies": [
            {"id": window.id, "session": window.session, "reply": (window.reply or "")[:200]}
            for window in windows.matching(db, state="unparsed")[:5]
        ],
        "spend": {
            "today": ledger.spend(db, clock.midnight()),
            "last_30_days": ledger.spend(db, clock.midnight() - 29 * clock.DAY),
            "daily_budget_usd": settings.number("daily-budget-usd"),
        },
        "warning": warnings.summary(),
        "warnings": [
            {"topic": topic, "cause": cause, "fix": fix}
            for topic, (cause, fix) in warnings.standing().items()
        ],
        "config": config.misspelt(),
        "last_error": errorlog.last(),
        "damaged": [str(path) for path in damaged_files()],
        "daemon": watch.daemon_pid(),
    }
