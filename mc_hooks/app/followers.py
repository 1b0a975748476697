"""The one list of what follows the store, and the one list of the places that hold text."""

import shutil
import sqlite3
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from mc_hooks.base import errorlog, files, paths, warnings
from mc_hooks.features import dailylog, review, vault
from mc_hooks.store import schema
from mc_hooks.store.db import Store
from mc_hooks.store.erase import Erasure, Holder, Text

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
            import_module("mc_hooks." + (OF_WRITES | OF_REPOSITORIES)[name]).advance(db)
        except Exception as error:
            if isinstance(error, sqlite3.Error) and schema.is_damage(error):
                raise  # Whoever opened the store repairs it.
            errorlog.record_once(cause := f"{name}: not up to date: {errorlog.explain(error)}")
            warnings.put(warnings.FOLLOWER, cause, "correct that, then run `mc-hooks drain`")
        else:
            if failing.startswith(f"{name}:"):
                warnings.clear(warnings.FOLLOWER)


class _Leftovers:
    """The error log, the warnings, the backups and any damaged store that was set aside."""

    def texts(self, db: Store) -> Iterator[Text]:
        for path in self._logs():
            text = path.read_text("utf-8", "replace")
            yield Text("logs", path.name, text, partial(files.write_text, path))

    def erase(self, db: Store, erasure: Erasure) -> list[str]:
        shutil.rmtree(paths.home("backups"), ignore_errors=True)
        if erasure.origins:  # A server's error may quote any part of what it was sent.
            for path in self._logs():
                path.unlink()
            for topic, (_, fix) in warnings.standing().items():
                if topic in (warnings.BACKEND, warnings.WINDOW):
                    warnings.put(topic, "extraction is failing. Nothing is lost", fix)
        return list(map(str, schema.damaged_files()))

    def _logs(self) -> list[Path]:
        return list(Path(paths.home()).glob("errors.log*"))


HOLDERS: tuple[Holder, ...] = (_Leftovers(), dailylog, review, vault)
"""Beside the store's own tables. `forget` and `mask` both go through all of them."""
