"""`observations/YYYY-MM-DD.jsonl`: every extraction, as the model gave it.

The pipeline's records are committed to the change log first, so this one catches up after a
crash, and each has an id, so it never gets one twice.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from mc_hooks.base import clock, files, paths
from mc_hooks.base.locks import lock
from mc_hooks.base.matching import text_in
from mc_hooks.base.records import CATEGORIES, Json
from mc_hooks.store import changes, memories
from mc_hooks.store.db import Store
from mc_hooks.store.erase import Erasure, Text

_WAITING = "seq > ? AND seq <= ? AND kind = 'extracted' AND words != '{}'"
_TAIL_BYTES = 4 * 1024 * 1024


def append(entry: Json) -> None:
    with lock("log"):
        _append(entry)


def advance(db: Store) -> None:
    """Write the records that wait in the change log, and take their text out of it."""
    cursor = changes.Cursor(db, "daily log")
    span = cursor.change, cursor.last_change
    if not cursor.lags and not changes.select(db, _WAITING, *span):
        return
    with lock("log"):
        waiting = changes.select(db, f"{_WAITING} ORDER BY seq", *span)
        for change in waiting:
            _append(change.words)
            change.words = {}
        with db.transaction():
            changes.rewrite(db, waiting)
            cursor.move()


def texts(db: Store) -> Iterator[Text]:
    for path in _files():
        extractions = [entry.get("extraction") for entry in _entries(path)]
        yield Text("logs", path.name, extractions, partial(_replace_extractions, path))


def erase(db: Store, erasure: Erasure) -> list[str]:
    """Lines that are not records go too."""
    advance(db)
    with lock("log"):
        for leftover in Path(paths.home("observations")).glob("*.tmp"):
            leftover.unlink()
        for path in _files():
            after = "".join(_line(_scrubbed(db, entry, erasure)) for entry in _entries(path))
            if after != path.read_text("utf-8-sig", "replace"):
                files.write_text(path, after)
    return []


def _scrubbed(db: Store, entry: Json, erasure: Erasure) -> Json:
    """Return a daily log record without the text. An affected window keeps only its memories."""

    def is_affected(part: object) -> bool:
        return entry.get("window") in erasure.origins or erasure.holds(text_in(part))

    def cleared(name: str, items: list[object]) -> Iterator[object]:
        for item in items:
            content = item.get("content") if isinstance(item, dict) else item
            if not is_affected(item):
                yield item
            elif name in CATEGORIES and isinstance(content, str):
                if all(memory.status == "forgotten" for memory in memories.saying(db, content)):
                    continue
                if isinstance(item, dict):
                    item = {k: v for k, v in item.items() if k not in ("quote", "cues", "entities")}
                yield item

    if not (isinstance(extraction := entry.get("extraction"), dict) and is_affected(extraction)):
        return entry
    kept = {
        name: list(cleared(name, value)) if isinstance(value, list) else value
        for name, value in extraction.items()
        if isinstance(value, list) or not is_affected(value)
    }
    return entry | {"extraction": kept}


def _files() -> list[Path]:
    return sorted(Path(paths.home("observations")).glob("*.jsonl"))


def _replace_extractions(path: Path, extractions: list[object]) -> None:
    """Records that were added since these were read stay."""
    with lock("log"):
        entries = list(_entries(path))
        for entry, extraction in zip(entries, extractions, strict=False):
            entry["extraction"] = extraction
        files.write_text(path, "".join(map(_line, entries)))


def _entries(path: Path) -> Iterator[Json]:
    for line in path.read_text("utf-8-sig", "replace").split("\n"):
        with suppress(ValueError):
            if (entry := json.loads(line)) and isinstance(entry, dict):
                yield entry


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
