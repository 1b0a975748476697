"""The setting `keep-activity-days`."""

from contextlib import suppress

from mc_hooks.base import clock, settings
from mc_hooks.base.errors import Problem
from mc_hooks.store import activity, erase, observations, state
from mc_hooks.store.connection import Database, transaction

_WORTH_COMPACTING = 0.1
"""Compacting rewrites the whole file, so it waits until this share of the rows has gone."""


def remove_old_activity(db: Database) -> None:
    """It looks at every session, so it runs once a day, and again when the setting changes."""
    days = settings.number("keep-activity-days")
    occasion = f"{clock.day(clock.now())} {days}"
    if not days or state.get(db, "activity-checked") == occasion:
        return
    until = max(0, clock.now() - int(days * clock.DAY))
    with transaction(db) as work:
        for session in activity.sessions(db):
            activity.remove(db, session, until)
            work.let_others_write()
        state.put(db, "activity-checked", occasion)
    removed = observations.removed(db)
    since_compacting = removed - int(state.get(db, "activity-compacted") or 0)
    if since_compacting > _WORTH_COMPACTING * observations.count(db):
        with suppress(Problem):  # Another program is reading. The file shrinks when it has done.
            erase.compact(db, mark=0)
        state.put(db, "activity-compacted", str(removed))
