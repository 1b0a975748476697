"""What each session was given: one small file each, so that recall never waits to write.

A line is `TIME AGENT EVENT ID...`, and then, after tabs, the moment, the number of characters and
each id's reason. It holds no word of a prompt, a command or a memory.
"""

import os
import time

from mc_hooks.base import paths

KEEP_DAYS = 90
MAIN_AGENT = "-"
USER = "user"
"""In place of a subagent, it stands for what the session's user has been told."""
_CLEARED = "cleared"
_LOOKED_UP = "looked-up"
_TASK = "task"
_TOGETHER_MS = 2000
_texts: dict[str, tuple[int, str]] = {}
"""The size and text of each file. They only grow, so a server need not read them all again."""


class Entry:
    """One line of the file. Its moment, characters and reasons may be missing."""

    def __init__(self, session: str, line: str) -> None:
        head, self.moment, characters, *self.reasons = (line + "\t\t").split("\t")
        ts, self.agent, self.event, *self.ids = head.split()
        self.session, self.ts, self.characters = session, int(ts), int(characters or 0)

    def to_json(self) -> dict[str, object]:
        reasons = dict(zip(self.ids, self.reasons, strict=False))
        return {
            "ts": self.ts,
            "session": self.session,
            "subagent": None if self.agent == MAIN_AGENT else self.agent,
            "event": self.event,
            "moment": self.moment or None,
            "characters": self.characters,
            "memories": [{"id": id_, "reason": reasons.get(id_) or None} for id_ in self.ids],
        }


class Context:
    """The context of a session's agent, or of one of its subagents."""

    def __init__(self, session: str, agent: str = "") -> None:
        self.session = session
        self.agent = "".join(filter(str.isalnum, agent)) or MAIN_AGENT

    def holds(self, at: float = float("inf")) -> set[str]:
        """The ids that it was given and the keys that it looked up, since it was last cleared."""
        ids: set[str] = set()
        for entry in self._entries():
            if entry.agent == self.agent and entry.event != _TASK and entry.ts < at:
                ids = set() if entry.event == _CLEARED else ids | set(entry.ids)
        return ids

    def marks(self) -> list[tuple[str, str]]:
        """The marks that the session and its subagents have left, each with its guard's key."""
        words = (word for e in self._entries() if e.event == _LOOKED_UP for word in e.ids)
        return [(mark, key) for mark, _, key in (word.partition("#") for word in words) if key]

    def mark(self, marks: list[tuple[str, str]]) -> bool:
        return bool(marks) and self._append(" ".join([_LOOKED_UP, *map("#".join, marks)]))

    def record(self, event: str, moment: str, reasons: dict[str, str], characters: int) -> bool:
        """`event` is the coding agent's own name for it. Returns whether the line was written."""
        head = " ".join([event, *reasons])
        return self._append("\t".join([head, moment, str(characters), *reasons.values()]))

    def record_look_up(self, keys: set[str]) -> None:
        self._append(" ".join([_LOOKED_UP, *keys]))

    def first_time(self, keys: list[str]) -> list[str]:
        """Return those that it does not hold yet. From now on it does."""
        held = self.holds() if keys else set()
        if new := [key for key in keys if key not in held]:
            self.record_look_up(set(new))
        return new

    def record_task(self, ids: set[str]) -> None:
        """Note what a task calls for: the event that starts its subagent does not carry it."""
        self._append(" ".join([_TASK, *ids]))

    def latest_tasks(self) -> set[str]:
        """Subagents that start together cannot be told apart, so each gets what all call for."""
        tasks = [entry for entry in self._entries() if entry.event == _TASK]
        return {id_ for each in tasks if tasks[-1].ts - each.ts < _TOGETHER_MS for id_ in each.ids}

    def clear(self) -> None:
        self._append(_CLEARED)

    def _entries(self) -> list[Entry]:
        return _entries(paths.session_file("recalled", self.session)) if self.session else []

    def _append(self, text: str) -> bool:
        try:
            paths.folder("recalled")
            with open(paths.session_file("recalled", self.session), "ab") as file:
                file.write(f"{int(time.time() * 1000)} {self.agent} {text}\n".encode())
        except OSError:  # A full disk is no reason to hold a memory back.
            return False
        return True


def of_session(session: str) -> list[Entry]:
    """What was recalled into a session, oldest first."""
    return _injections(paths.session_file("recalled", session))


def looked_up(session: str) -> set[str]:
    """The keys that were looked up for a session. The ids of its hand-offs are among them."""
    entries = _entries(paths.session_file("recalled", session))
    return {key for entry in entries if entry.event == _LOOKED_UP for key in entry.ids}


def since(ts: int) -> list[Entry]:
    """What was recalled into any session from this time on, oldest first."""
    files = (file.path for file in _files() if file.stat().st_mtime + 1 >= ts / 1000)
    found = [entry for path in files for entry in _injections(path) if entry.ts >= ts]
    return sorted(found, key=lambda entry: entry.ts)


def history(id_: str, enough: int | None = None) -> list[dict[str, object]]:
    """When, where and on what event a memory was injected, oldest first.

    It reads the latest sessions first, and stops once it has `enough`.
    """
    found: list[Entry] = []
    for file in sorted(_files(), key=lambda file: -file.stat().st_mtime):
        size = file.stat().st_size
        if _texts.get(file.path, (-1, ""))[0] != size:
            _texts[file.path] = size, paths.text_of(file.path)
        if id_ in _texts[file.path][1]:
            found += [entry for entry in _injections(file.path) if id_ in entry.ids]
        if enough and len(found) >= enough:
            break
    found.sort(key=lambda entry: entry.ts)
    return [
        {"ts": each.ts, "session": each.session, "event": each.event, "moment": each.moment or None}
        for each in found
    ]


def prune() -> None:
    for entry in _files():
        if entry.stat().st_mtime < time.time() - KEEP_DAYS * 86400:
            os.unlink(entry.path)


def _files() -> list[os.DirEntry[str]]:
    return list(os.scandir(paths.home("recalled"))) if os.path.isdir(paths.home("recalled")) else []


def _injections(path: str) -> list[Entry]:
    return [entry for entry in _entries(path) if entry.event not in (_CLEARED, _LOOKED_UP, _TASK)]


def _entries(path: str) -> list[Entry]:
    found = []
    for line in paths.text_of(path).split("\n"):
        try:
            found.append(Entry(os.path.basename(path), line))
        except ValueError:  # The end of the file, or a line that a full disk cut short.
            continue
    return found
