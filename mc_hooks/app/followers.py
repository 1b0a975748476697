"""The one list of what follows the store, and the way to bring it up to date."""

import os
import sqlite3
from importlib import import_module

from mc_hooks.base import errorlog, paths, warnings
from mc_hooks.store import schema
from mc_hooks.store.db import Store

# Each module has `advance(db)`, and is imported when it is first needed.
OF_WRITES = {
    "summaries": "memory.summaries",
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


def advance(db: Store, *names: str) -> None:
    """Bring these up to date, or those that follow writes. One that fails stops nothing else."""
    failing = warnings.standing().get(warnings.FOLLOWER, ("", ""))[0]
    for name in names or OF_WRITES:
        try:
            module = (OF_WRITES | OF_REPOSITORIES)[name]
            if ".sources." not in module or os.path.exists(paths.home("sources.yaml")):
                import_module(f"mc_hooks.{module}").advance(db)
        except Exception as error:
            if isinstance(error, sqlite3.Error) and schema.is_damage(error):
                raise  # Whoever opened the store repairs it.
            errorlog.record_once(cause := f"{name}: not up to date: {errorlog.explain(error)}")
            warnings.put(warnings.FOLLOWER, cause, "correct that, then run `mc-hooks drain`")
        else:
            if failing.startswith(f"{name}:"):
                warnings.clear(warnings.FOLLOWER)
