"""Which moment of recall each of Claude Code's events is, and what the hook answers."""

import os

from mc_hooks.base import off, project, switch
from mc_hooks.hooks import event
from mc_hooks.recall import toolindex
from mc_hooks.recall.injected import Context
from mc_hooks.recall.moments import Recall
from mc_hooks.store import projects
from mc_hooks.store.connection import peek


def to(name: str, fields: dict[str, str]) -> tuple[dict[str, str], str | None]:
    """The fields of the event's `hookSpecificOutput`, and any warning for the user."""
    place = project.of_session(
        os.environ.get("CLAUDE_PROJECT_DIR"), fields.get("cwd") or os.getcwd()
    )
    if switch.is_off(place):
        return _rule_out(fields)
    agent = fields.get("agent_id") or ("subagent" if name == "SubagentStart" else "")
    context = Context(fields.get("session_id", ""), agent)
    if name == "SubagentStart" or fields.get("source") in ("compact", "clear"):
        context.clear()
    warning = None
    if name == "SessionStart":
        from mc_hooks.hooks import announce

        warning = announce.start_session(fields)
    if not (db := peek()):
        return {}, warning
    try:
        if projects.is_off(db, place):  # The store knows the project's other folders.
            return _rule_out(fields)
        return _serve(name, fields, Recall(db, place, context.holds()), context), warning
    finally:
        db.close()


def _rule_out(fields: dict[str, str]) -> tuple[dict[str, str], None]:
    for session in event.sessions(fields):
        off.mark(session, for_ever=False)
    return {}, None


def _serve(name: str, fields: dict[str, str], here: Recall, context: Context) -> dict[str, str]:
    if name == "SessionStart":
        notes = here.opening()
    elif name == "SubagentStart":
        notes = here.subagent()
    elif name == "UserPromptSubmit":
        notes = here.prompt(fields.get("prompt", ""), lambda: _turn_before(fields))
    elif name == "PostToolUseFailure":
        notes = here.failure(fields.get("error", ""))
    elif name == "PreToolUse":
        command, file = fields.get("tool_input.command", ""), event.file_of(fields)
        hits = toolindex.Index().hits(command, file)
        held = here.guard(command, context.guards_used())
        # A guard that left no record would hold the command for ever.
        if context.session and held.record(context, name):
            return {"permissionDecision": "deny", "permissionDecisionReason": held.text}
        if hits <= context.holds():
            return {}
        notes = here.command(command) if command else here.file(file)
        context.record_look_up(hits)
    else:
        return {}
    notes.record(context, name)
    return {"additionalContext": notes.text} if notes.text else {}


def _turn_before(fields: dict[str, str]) -> tuple[str, str]:
    from mc_hooks.hooks import tail

    return tail.last_turn(fields.get("transcript_path", ""))
