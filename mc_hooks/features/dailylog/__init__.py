"""`observations/YYYY-MM-DD.jsonl`: every extraction, as the model gave it.

The pipeline's records are committed to the change log first, so this one catches up after a
crash, and each has an id, so it never gets one twice.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path

from mc_hooks.base import clock, files, paths
from mc_hooks.base.locks import lock
from mc_hooks.base.records import Json
from mc_hooks.store import changes
from mc_hooks.store.db import MAX_LAG, Store

_CURSOR = "daily log cursor"
_WAITING = "seq > ? AND seq <= ? AND kind = 'extracted' AND words != '{}'"
_TAIL_BYTES = 4 * 1024 * 1024


def append(entry: Json) -> None:
    with lock("log"):
        _append(entry)


def flush(db: Store) -> None:
    """Write the records that wait in the change log, and take their text out of it."""
    cursor, last = int(db.state(_CURSOR) or 0), changes.position(db)
    if 0 <= last - cursor <= MAX_LAG and not changes.select(db, _WAITING, cursor, last):
        return
    with lock("log"):
        waiting = changes.select(db, f"{_WAITING} ORDER BY seq", cursor, last)
        for change in waiting:
            _append(change.words)
            change.words = {}
        with db.transaction():
            changes.rewrite(db, waiting)
            db.set_state(_CURSOR, str(last))


def rewrite(change: Callable[[Json], Json]) -> None:
    """Pass every record through `change`. Lines that are not records go."""
    with lock("log"):
        for leftover in Path(paths.home("observations")).glob("*.tmp"):
            leftover.unlink()
        for path in all_files():
            before = path.read_text("utf-8-sig", "replace")
            after = "".join(
                _line(change(entry)) for entry in map(_parse, before.split("\n")) if entry
            )
            if after != before:
                files.write_text(path, after)


def all_files() -> list[Path]:
    return sorted(Path(paths.home("observations")).glob("*.jsonl"))


def extractions_in(path: Path) -> list[object]:
    return [entry.get("extraction") for entry in _entries(path)]


def replace_extractions(path: Path, extractions: list[object]) -> None:
    """Replace those that `extractions_in` returned. Records that were added since then stay."""
    with lock("log"):
        entries = _entries(path)
        for entry, extraction in zip(entries, extractions, strict=False):
            entry["extraction"] = extraction
        files.write_text(path, "".join(map(_line, entries)))


def _entries(path: Path) -> list[Json]:
    return list(filter(None, map(_parse, path.read_text("utf-8-sig", "replace").split("\n"))))


def _append(entry: Json) -> None:
    day = clock.day(clock.parse(entry["timestamp"]) or clock.now())
    with Path(paths.folder("observations"), f"{day}.jsonl").open("a+b") as file:
        start = file.seek(max(0, file.tell() - _TAIL_BYTES))
        tail = file.read()
        if tail and not tail.endswith(b"\n"):  # A crash tore the last line.
            tail = tail[: tail.rfind(b"\n") + 1]
            file.truncate(start + len(tail))
        if "id" not in entry or entry["id"].encode() not in tail:
            file.write(_line(entry).encode())
            file.flush()
            os.fsync(file.fileno())


def _line(entry: Json) -> str:
    # Escaped, because some readers take these three for the ends of lines.
    breaks = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    return json.dumps(entry, ensure_ascii=False, default=str).translate(breaks) + "\n"


def _parse(line: str) -> Json | None:
    try:
        entry = json.loads(line)
    except ValueError:
        return None
    return entry if isinstance(entry, dict) else None
