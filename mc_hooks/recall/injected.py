"""What each session was given: one small file each, so that recall never waits to write."""

import os
import time

from mc_hooks.base import paths

KEEP_DAYS = 90
_CLEARED = "cleared"


def in_context(session: str, agent: str) -> set[str]:
    """The ids that this session, or one of its subagents, has been given and still holds."""
    ids: set[str] = set()
    for _, whose, event, given in _entries(paths.session_file("recalled", session)):
        if whose == agent:
            ids = set() if event == _CLEARED else ids | set(given)
    return ids


def record(session: str, agent: str, event: str, ids: list[str]) -> None:
    try:
        paths.folder("recalled")
        with open(paths.session_file("recalled", session), "a", encoding="utf-8") as file:
            file.write(f"{int(time.time() * 1000)} {agent} {event} {' '.join(ids)}\n")
    except OSError:  # A full disk is no reason to hold a memory back.
        pass


def clear(session: str, agent: str) -> None:
    record(session, agent, _CLEARED, [])


def history(id_: str, enough: int | None = None) -> list[dict[str, object]]:
    """When, where and on what event a memory was injected, oldest first.

    It reads the latest sessions first, and stops once it has `enough`.
    """
    found: list[tuple[int, str, str]] = []
    for entry in sorted(_files(), key=lambda entry: -entry.stat().st_mtime):
        lines = _entries(entry.path, holding=id_)
        found += [(ts, entry.name, event) for ts, _, event, ids in lines if id_ in ids]
        if enough and len(found) >= enough:
            break
    return [{"ts": ts, "session": session, "event": event} for ts, session, event in sorted(found)]


def prune() -> None:
    for entry in _files():
        if entry.stat().st_mtime < time.time() - KEEP_DAYS * 86400:
            os.unlink(entry.path)


def _files() -> list[os.DirEntry[str]]:
    return list(os.scandir(paths.home("recalled"))) if os.path.isdir(paths.home("recalled")) else []


def _entries(path: str, holding: str = "") -> list[tuple[int, str, str, list[str]]]:
    try:
        with open(path, "rb", buffering=0) as file:
            text = file.readall().decode("utf-8", "replace")
    except OSError:
        return []
    rows = [line.split() for line in text.split("\n")] if holding in text else []
    return [
        (int(row[0]), row[1], row[2], row[3:])
        for row in rows
        if len(row) > 2 and row[0].isdecimal()
    ]
