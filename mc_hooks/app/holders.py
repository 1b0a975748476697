"""The one list of the places that hold text."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mc_hooks.base import files, paths, warnings
from mc_hooks.features import dailylog, review, vault
from mc_hooks.store import schema
from mc_hooks.store.db import Store
from mc_hooks.store.erase import Erasure, Holder, Text

_FILE_CLOCK_LAG = 20
"""A file's time comes from a coarser clock, which may be this many milliseconds behind."""


def backups_since(ts: float) -> list[Path]:
    found = filter(Path.is_file, Path(paths.home("backups")).rglob("*"))
    return sorted(path for path in found if path.stat().st_mtime * 1000 >= ts - _FILE_CLOCK_LAG)


class _Leftovers:
    """The error log, the warnings, the backups and any damaged store that was set aside."""

    def texts(self, db: Store) -> Iterator[Text]:
        for path in self._logs():
            text = path.read_text("utf-8", "replace")
            yield Text("logs", path.name, text, partial(files.write_text, path))

    def erase(self, db: Store, erasure: Erasure) -> list[str]:
        for backup in backups_since(erasure.since):
            backup.unlink()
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
