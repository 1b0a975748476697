"""`mc-hook-recall`: put the right memories into the context, or nothing."""

import os
import sys

from mc_hooks.base import off, project
from mc_hooks.base.errors import Problem
from mc_hooks.hooks import event


def main() -> None:
    """Serve one SessionStart, UserPromptSubmit, PostToolUseFailure or SubagentStart event."""
    try:
        if (fields := event.read()) and (output := _answer(fields)):
            os.write(sys.stdout.fileno(), event.as_json(output).encode() + b"\n")
    except BaseException:  # Exit code 2 would erase the user's prompt.
        pass
    os._exit(0)  # Nothing is left to flush, and an orderly exit takes a tenth of the time.


def _answer(fields: dict[str, str]) -> dict[str, object]:
    import sqlite3

    from mc_hooks.recall import injection

    name = fields.get("hook_event_name", "")
    place = project.of_session(
        os.environ.get("CLAUDE_PROJECT_DIR"), fields.get("cwd") or os.getcwd()
    )
    context, warning = "", None
    try:
        if place.is_off():
            for session in event.sessions(fields):
                off.mark(session, for_ever=False)
            return {}
        if name == "SessionStart":
            from mc_hooks.hooks import announce

            warning = announce.start_session(fields)
        context = injection.inject(fields, place)
    except (Problem, sqlite3.DatabaseError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
            warning = f"memory is unavailable: {error}. Run `mc-hooks doctor`."
    output: dict[str, object] = {}
    if context:
        output["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": context}
    if warning and name == "SessionStart":
        output["systemMessage"] = "mc-hooks: " + " ".join(warning.split())
    return output
