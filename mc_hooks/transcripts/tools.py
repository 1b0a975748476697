"""Tool calls, which every coding agent spells a little differently."""

import re
import shlex
from typing import Any

from mc_hooks.base.records import Json
from mc_hooks.transcripts.events import ToolUse, as_object, as_text, blocks

_MAX_WAITING_CALLS = 256
_SHELLS = (
    "bash", "powershell", "shell", "shell_command", "local_shell",
    "exec", "exec_command", "run_terminal", "run_shell_command",
)  # fmt: skip
_EDITORS = ("edit", "multiedit", "edit_file", "write", "write_file", "notebookedit", "replace")
_PATHS = ("file_path", "filePath", "notebook_path", "absolute_path", "path")
_OLD = ("old_string", "oldString", "oldText")
_NEW = ("new_string", "newString", "newText", "content", "new_source")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)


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
        calls, self._calls = self._calls, {}
        return [use for _, use in calls.values()]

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
