"""GitHub Copilot CLI's sessions: `events.jsonl`, in a folder for each."""

import re
from collections.abc import Iterator
from typing import Any

from mc_hooks.base import clock
from mc_hooks.base.records import Json, stable_id
from mc_hooks.learn.formats import events, objects
from mc_hooks.learn.formats.events import Event, Format, Message, ToolUse, Transcript
from mc_hooks.learn.formats.values import as_object, as_text

_NOBODY_IS_THERE = "running in non-interactive mode"
"""In the first lines of the system prompt, which are the only mark of `copilot -p`."""
_GUIDANCE = re.compile(r'\n\nTool "[^"\n]+" \w+\. Additional guidance from ')
_FOOTER = re.compile(r"\n?<[^<>\n]* with exit code (-?\d{1,9})>\Z")


def recognises(head: str) -> bool:
    return any(each.get("type") == "session.start" for each in objects.outlines_of_lines(head))


def read(source: Transcript) -> Iterator[Event]:
    """A run's first prompt waits for the system prompt after it, which says who sent it."""
    state, waiting = source.state, events.Waiting()
    prompts: dict[int, Message] = {}
    for offset, record in objects.in_lines(source):
        kind, data = str(record.get("type")), as_object(record.get("data"))
        if record.get("agentId") or data.get("parentToolCallId"):
            continue  # In a subagent's events, the "user" is another agent.
        text, call_id = as_text(data.get("content")) or "", data.get("toolCallId")
        where: dict[str, Any] = {"session": source.path.parent.name} | state.get("where", {})
        where["ts"] = clock.parse(record.get("timestamp"))
        where["id"] = as_text(record.get("id")) or stable_id(where["session"], str(offset))
        if kind in ("session.start", "session.resume", "session.context_changed"):
            context = as_object(data.get("context", data))
            state["where"] = {
                "session": as_text(data.get("sessionId")) or where["session"],
                "folder": as_text(context.get("cwd")) or where.get("folder"),
                "branch": as_text(context.get("branch")),
            }
        elif kind == "system.message":
            state["unattended"] = _NOBODY_IS_THERE in text[:400]
        elif kind == "hook.end" and (reason := as_object(data.get("output")).get("reason")):
            state["feedback"] = stable_id(str(reason))  # It comes back as if the user had typed it.
        elif (
            kind == "user.message" and _is_typed(data) and stable_id(text) != state.get("feedback")
        ):
            yield from waiting.abandoned()
            prompts[offset] = Message(role="user", text=text, **where)
        elif kind.startswith("assistant.") or kind == "session.shutdown":
            for prompt in prompts.values():
                prompt.unattended = state.get("unattended", False)
                yield prompt
            prompts.clear()
            if kind == "assistant.message" and text:
                yield Message(role="assistant", text=text, **where)
        elif kind == "tool.execution_start":
            yield from waiting.add(call_id, _call(data, where), offset)
        elif kind == "tool.execution_complete" and (call := waiting.pop(call_id)):
            yield _answered(call, data)
    source.unanswered = min(prompts, default=waiting.offset())


def _is_typed(message: Json) -> bool:
    """Skills, notifications, schedules and other agents name themselves as its source."""
    return message.get("source") in (None, "user") and not message.get("isAutopilotContinuation")


def _call(data: Json, where: dict[str, Any]) -> ToolUse:
    name, given = data.get("toolName"), data.get("arguments")
    if server := data.get("mcpServerName"):
        name = f"mcp__{server}__{data.get('mcpToolName')}"
    return events.call(name, {"input": given} if isinstance(given, str) else given, **where)


def _answered(call: ToolUse, data: Json) -> ToolUse:
    error, result = as_object(data.get("error")), as_object(data.get("result"))
    said = error.get("message") or result.get("content")
    output, code = _GUIDANCE.split(as_text(said) or "", 1)[0], None
    if call.command and (footer := _FOOTER.search(output)):
        output, code = output[: footer.start()], int(footer[1])
    return events.finish(call, output, exit_code=code, failed=data.get("success") is False)


FORMATS = [Format("copilot", recognises, read, resumable=True)]
