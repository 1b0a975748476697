"""`cursors.json`: how far each transcript has been read. A wrong cursor costs only a re-read."""

import json
import os

from mc_hooks.base import clock, files, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.base.records import Json

KEEP_DAYS = 30


def load_cursors() -> dict[str, Json]:
    """`{path: {"offset", "updated"}}`, or `{}` if the file is missing or corrupt."""
    try:
        stored = json.loads(files.read_text(paths.home("cursors.json")))
    except (OSError, ValueError, RecursionError, Problem):
        return {}
    entries = stored.items() if isinstance(stored, dict) else ()
    return {
        path: entry
        for path, entry in entries
        if isinstance(entry, dict) and type(entry.get("offset")) is int and entry["offset"] >= 0
    }


def save_cursors(cursors: dict[str, Json]) -> None:
    """Replace the file atomically, without the entries that were untouched for 30 days."""
    oldest = clock.now() - KEEP_DAYS * clock.DAY
    kept = {
        path: entry
        for path, entry in cursors.items()
        if (updated := clock.parse(entry.get("updated"))) is None or updated >= oldest
    }
    files.write_text(os.path.join(paths.folder(), "cursors.json"), json.dumps(kept))


def get_cursor(transcript_path: str | os.PathLike[str]) -> int:
    """The offset to read on from: 0 for a transcript that was never seen."""
    return int(load_cursors().get(os.fspath(transcript_path), {}).get("offset", 0))


def set_cursor(transcript_path: str | os.PathLike[str], offset: int) -> None:
    """Persist an offset, and clear the failure count."""
    set_cursors({os.fspath(transcript_path): offset})


def set_cursors(offsets: dict[str, int]) -> None:
    now = clock.iso(clock.now())
    with lock("cursors"):
        moved = {path: {"offset": offset, "updated": now} for path, offset in offsets.items()}
        save_cursors(load_cursors() | moved)


def record_failure(transcript_path: str | os.PathLike[str], offset: int) -> int:
    """How many times in a row reading has now failed at this offset. The cursor does not move."""
    with lock("cursors"):
        cursors = load_cursors()
        entry = cursors.setdefault(os.fspath(transcript_path), {"offset": 0})
        before = entry.get("failures") if entry.get("failed_at") == offset else 0
        count = (before if isinstance(before, int) else 0) + 1
        entry.update(failures=count, failed_at=offset, updated=clock.iso(clock.now()))
        save_cursors(cursors)
    return count
