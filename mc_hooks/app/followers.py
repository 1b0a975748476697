"""The one list of what follows the store, and the way to bring it up to date."""

import sqlite3
from importlib import import_module

from mc_hooks.base import errorlog, warnings
from mc_hooks.features import sources
from mc_hooks.store import schema
from mc_hooks.store.db import Store

# Each module has `advance(db)`, and is imported when it is first needed.
OF_WRITES = {
    "summaries": "memory.summaries",
    "stale marks": "features.review",
    "daily log": "features.dailylog",
    "recall": "recall.study",
    "triggers": "features.sources.triggers",
    "vault": "features.vault",
}
OF_REPOSITORIES = {
    "branches": "memory.branches",
    "review": "features.review.staleness",
    "commits": "features.sources.commits",
}
_ONLY_IF_DECLARED = {"triggers": b"trigger", "commits": b"git"}


def advance(db: Store, *names: str) -> None:
    """Bring these up to date, or those that follow writes. One that fails stops nothing else."""
    failing = warnings.standing().get(warnings.FOLLOWER, ("", ""))[0]
    for name in names or OF_WRITES:
        try:
            if name not in _ONLY_IF_DECLARED or sources.may_declare(_ONLY_IF_DECLARED[name]):
                import_module(f"mc_hooks.{(OF_WRITES | OF_REPOSITORIES)[name]}").advance(db)
        except Exception as error:
            if isinstance(error, sqlite3.Error) and schema.is_damage(error):
                raise  # Whoever opened the store repairs it.
            errorlog.record_once(error, opening := f"{name}: not up to date: ")
            cause = opening + errorlog.explain(error)
            warnings.put(warnings.FOLLOWER, cause, "correct that, then run `mc-hooks drain`")
        else:
            if failing.startswith(f"{name}:"):
                warnings.clear(warnings.FOLLOWER)
