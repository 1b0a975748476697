"""What every reader yields and is, with the ids and tool calls that they all share."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from mc_hooks.base.records import Json, fold, stable_id
from mc_hooks.learn.formats.values import as_object, as_text, blocks

_KEY_CHARS = 12

_MAX_WAITING_CALLS = 256
_SHELLS = (
    "bash", "powershell", "shell", "shell_command", "local_shell",
    "exec", "exec_command", "run_terminal", "run_shell_command",
)  # fmt: skip
_EDITORS = (
    "edit", "multiedit", "edit_file", "write", "write_file", "notebookedit", "replace", "create",
)  # fmt: skip
_PATHS = ("file_path", "filePath", "notebook_path", "absolute_path", "path")
_OLD = ("old_string", "oldString", "oldText", "old_str")
_NEW = ("new_string", "newString", "newText", "new_str", "content", "new_source", "file_text")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)


@dataclass(slots=True, kw_only=True)
class Event:
    id: str
    """The source's own id. It is the same whenever and wherever this event is read again."""
    session: str
    ts: int | None = None
    folder: str | None = None
    branch: str | None = None
    remote: str | None = None
    title: str | None = None
    uuid: str | None = None
    """The id to show in provenance, where `id` had to add something to be unique."""
    alias: str | None = None
    """Another id, under which an earlier read of the unfinished file may have stored this."""
    unattended: bool = False
    """The host says that a script or a schedule prompted, and not a person."""


@dataclass(slots=True, kw_only=True)
class Message(Event):
    role: str
    """`user` or `assistant`."""
    text: str
    speaker: str | None = None


@dataclass(slots=True, kw_only=True)
class ToolUse(Event):
    """A call together with its result, whole. Capture masks it and cuts it to size."""

    name: str
    arguments: Json = field(default_factory=dict)
    output: str = ""
    failed: bool = False
    exit_code: int | None = None
    command: str | None = None
    diff: str | None = None
    paths: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Transcript:
    """An open transcript, as UTF-8 bytes."""

    file: BinaryIO
    name: str
    """The file's name without its suffix: the session's id, if the content gives none."""
    offset: int = 0
    """The end of the last whole line that was read."""
    unanswered: int | None = None
    """The start of the first line that must be read again, such as a call without its result."""
    skipped: int = 0
    """Lines and values that were broken or past a limit."""
    counted: int = 0
    """An earlier read has counted the skipped lines before this offset."""
    path: Path = Path()
    head: str = ""
    """The text at its start, from which its format was told."""
    resumable: bool = False
    """Whether the next read can start where this one ends."""
    state: Json = field(default_factory=dict)
    """What a reader keeps for the next read. It must hold no message text."""


class Format(NamedTuple):
    name: str
    recognises: Callable[[str], bool]
    """Whether a file that starts with this text is in this format."""
    read: Callable[[Transcript], Iterator[Event]]
    """Its conversation and tool activity in order, without machine text."""
    resumable: bool = False


class ContentIds:
    """Ids made from words, not positions, so that they survive a re-save, a replay or growth."""

    def __init__(self, root: str, earlier: str = "") -> None:
        self.root = root
        self.keys: list[str] = []
        """A short hash for each message. A later read gets them as `earlier`, with spaces."""
        self._earlier = earlier
        self._previous = ""
        self._seen: Counter[str] = Counter()

    def of(self, *parts: str) -> str:
        return self._numbered(stable_id(self.root, *parts))

    def of_message(self, role: str, text: str) -> str:
        """The id includes the message before, since two forks may say "yes" to different things."""
        previous, self._previous = self._previous, fold(text)
        key = stable_id(self.root, role, previous, self._previous)
        self.keys.append(key[-_KEY_CHARS:])
        return self._numbered(key)

    def follow(self, text: str) -> None:
        """Go on after a message that an earlier read counted."""
        self._previous = fold(text)

    def _numbered(self, key: str) -> str:
        self._seen[key] += 1
        return stable_id(key, str(self._seen[key] + self._earlier.count(key[-_KEY_CHARS:])))


def call(name: Any, arguments: Any, **whereabouts: Any) -> ToolUse:
    """A call with its paths and its command or diff, but no result yet."""
    given = as_object(arguments)
    use = ToolUse(name=as_text(name) or "unknown", arguments=given, **whereabouts)
    use.paths = [given[key] for key in _PATHS if key in given and as_text(given[key])]
    kind = use.name.lower()
    if kind in _SHELLS:
        use.command = _command(given.get("command") or given.get("cmd"))
    elif kind in _EDITORS:
        use.diff = "\n".join(_diff(edit) for edit in blocks(given.get("edits")) or [given])
    elif kind in ("apply_patch", "patch"):
        use.diff = _first(given, ("input", "patch", "patchText"))
    if "*** " in (patch := use.diff or use.command or ""):
        use.paths += [path.strip() for path in _PATCHED.findall(patch)]
    return use


def finish(use: ToolUse, output: str, *, exit_code: Any = None, failed: Any = False) -> ToolUse:
    use.output = output
    if type(exit_code) is int and abs(exit_code) < 2**32:
        use.exit_code = exit_code
    use.failed = bool(failed or use.exit_code)
    return use


class Waiting:
    """Calls whose results are yet to come. At the end of a file they wait for the next read."""

    def __init__(self) -> None:
        self._calls: dict[str | None, tuple[int, ToolUse]] = {}

    def add(self, call_id: Any, use: ToolUse, offset: int = 0) -> list[ToolUse]:
        """Returns the calls that were given up to make room."""
        dropped = self.abandoned() if len(self._calls) >= _MAX_WAITING_CALLS else []
        self._calls[as_text(call_id)] = offset, use
        return dropped

    def get(self, call_id: Any) -> ToolUse | None:
        return self._calls.get(as_text(call_id), (0, None))[1]

    def calls(self) -> list[ToolUse]:
        return [use for _, use in self._calls.values()]

    def pop(self, call_id: Any) -> ToolUse | None:
        return self._calls.pop(as_text(call_id), (0, None))[1]

    def abandoned(self) -> list[ToolUse]:
        """Remove and return all calls. After a new prompt, they will never be answered."""
        calls, self._calls = self.calls(), {}
        return calls

    def offset(self) -> int | None:
        return min((offset for offset, _ in self._calls.values()), default=None)


def _command(value: Any) -> str | None:
    match value:
        case [str(), "-c" | "-lc" | "-Command", str(script)]:
            return script
        case [*words]:
            return shlex.join(word for word in words if isinstance(word, str)) or None
    return as_text(value)


def _diff(edit: Json) -> str:
    sides = (("-", _first(edit, _OLD)), ("+", _first(edit, _NEW)))
    return "\n".join(f"{sign} " + text.replace("\n", f"\n{sign} ") for sign, text in sides if text)


def _first(given: Json, keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if key in given and (text := as_text(given[key])):
            return text
    return None
