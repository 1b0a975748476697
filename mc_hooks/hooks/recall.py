"""`mc-hook-recall`: put the right memories into Claude Code's context, or nothing."""

import os
import sys

from mc_hooks.hooks import event
from mc_hooks.recall import toolindex

Output = dict[str, object]


def main() -> None:
    """Serve one event from stdin."""
    try:
        if (fields := event.read()) and (output := answer(fields)):
            os.write(sys.stdout.fileno(), event.as_json(output).encode() + b"\n")
    except BaseException:  # Exit code 2 would erase the user's prompt.
        pass
    os._exit(0)  # Nothing is left to flush, and an orderly exit takes a tenth of the time.


def answer(fields: dict[str, str]) -> Output:
    """The hook's output for an event. A failure is logged, and never raised."""
    name = fields.get("hook_event_name", "")
    try:
        if name == "PreToolUse" and not _may_need_memory(fields):
            return {}
        from mc_hooks.hooks import answers

        specific, warning = answers.to(name, fields)
    except Exception as error:
        specific, warning = {}, _log(error)
    output: Output = {"hookSpecificOutput": {"hookEventName": name, **specific}} if specific else {}
    if warning and name == "SessionStart":
        output["systemMessage"] = "mc-hooks: " + " ".join(warning.split())
    return output


def _may_need_memory(fields: dict[str, str]) -> bool:
    """Most tool calls end here, before the database or any heavy module is loaded."""
    index, command = toolindex.Index(), fields.get("tool_input.command", "")
    if index.has_guard_for(command):
        return True
    if not (hits := index.hits(command, event.file_of(fields))):
        return False
    from mc_hooks.recall.injected import Context

    return not hits <= Context(fields.get("session_id", ""), fields.get("agent_id", "")).holds()


def _log(error: Exception) -> str | None:
    """Log a failure, and return the warning for it. A database that is only busy is none."""
    import sqlite3
    import traceback

    from mc_hooks.base import errorlog, warnings
    from mc_hooks.base.errors import Problem

    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return None
    cause = str(error)
    # `doctor` finds a broken setting, file or database by itself, but it cannot repeat a crash.
    if code == sqlite3.SQLITE_ERROR and not isinstance(error, Problem):
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} ({frame.filename}:{frame.lineno})"
        warnings.put(warnings.RECALL, f"the recall hook crashed: {cause}", "report it as a bug")
    errorlog.record_once(f"the recall hook failed: {cause}")
    return f"memory is unavailable: {cause}. Run `mc-hooks doctor`."
