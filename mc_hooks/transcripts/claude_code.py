"""Claude Code's transcripts. The only format that is read on from a cursor."""

import re
from collections.abc import Iterator
from typing import Any

from mc_hooks.base import clock, tags
from mc_hooks.base.records import Json, stable_id
from mc_hooks.transcripts import lines, outline, tools
from mc_hooks.transcripts.events import (
    Event,
    Message,
    Source,
    ToolUse,
    as_object,
    as_text,
    blocks,
    speech_in,
    text_of,
)

NAME = "claude-code"

_BOOKKEEPING = (
    "summary", "file-history-snapshot", "queue-operation", "permission-mode", "last-prompt",
    "custom-title", "ai-title", "attachment", "progress", "system",
)  # fmt: skip
_MACHINE_TAG = tags.named(
    r"system-reminder|task-notification|command-name|command-message|local-command-\w+"
    r"|bash-input|bash-stdout|bash-stderr|ide_\w+|user-prompt-submit-hook|teammate-message"
    r"|mc-hooks-memory"
)
_WRAPPER_TAG = re.compile(r"</?(?:command-args|user-memory-input)>")
_NOTICES = (
    "[Request interrupted by user",
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
)
_REJECTIONS = ("The user doesn't want to proceed", "The user doesn't want to take this action")
_REASON = re.compile(r"(?:the user said|reason for the rejection):\s*(.*)", re.DOTALL)
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\n?")


def recognises(head: str) -> bool:
    """An empty file counts: it is a session that has only just begun."""
    return not head.strip() or any(
        "parentUuid" in record
        or {"type", "sessionId"} <= record.keys()
        or (record.get("type") in ("user", "assistant") and "message" in record)
        or record.get("type") in _BOOKKEEPING
        for record in outline.of_lines(head)
    )


def read(source: Source) -> Iterator[Event]:
    waiting = tools.Waiting()
    for offset, record in lines.objects(source):
        if record.get("type") not in ("user", "assistant", "attachment"):
            continue
        if record.get("isSidechain"):
            continue
        role, said = message_in(record)
        for block in blocks(as_object(record.get("message")).get("content")):
            if block.get("type") == "tool_result":
                if call := waiting.pop(block.get("tool_use_id")):
                    yield _answered(call, block)
            elif block.get("type") == "tool_use" and record["type"] == "assistant":
                where = _whereabouts(record, source, offset)
                call = tools.call(block.get("name"), block.get("input"), **where)
                call.id += f":{block.get('id')}"
                yield from waiting.add(block.get("id"), call, offset)
        if said:
            yield Message(role=role, text=said, **_whereabouts(record, source, offset))
        if said and record["type"] == "user" and "toolUseResult" not in record:
            yield from waiting.abandoned()
    source.unanswered = waiting.offset()


def message_in(record: Json) -> tuple[str, str]:
    """Who speaks in a line, and what they say: nothing, if it is machine text."""
    message = as_object(record.get("message"))
    if record.get("isSidechain") or record.get("isMeta") or record.get("isCompactSummary"):
        return "", ""
    if record.get("type") == "assistant":
        text = speech_in(message.get("content"))
        machine = record.get("isApiErrorMessage") or text == "No response requested."
        return "assistant", "" if machine else text
    attachment = as_object(record.get("attachment"))
    queued = attachment.get("type") == "queued_command" and not attachment.get("isMeta")
    if queued and attachment.get("commandMode", "prompt") == "prompt":
        content = attachment.get("prompt")
    elif record.get("type") == "user":
        content = message.get("content")
    else:
        return "", ""
    if as_object(record.get("origin") or attachment.get("origin")).get("kind", "human") != "human":
        return "", ""
    parts = (_users_words(block, record) for block in blocks(content))
    return "user", "\n\n".join(dict.fromkeys(filter(None, parts)))


def _users_words(block: Json, record: Json) -> str:
    if block.get("type") == "text":
        text = _without_machine_text(as_text(block.get("text")) or "")
        return "" if text.startswith(_NOTICES) else text
    if block.get("type") != "tool_result":
        return ""
    if answers := as_object(as_object(record.get("toolUseResult")).get("answers")):
        return "\n".join(f"(Asked: {question}) {answer}" for question, answer in answers.items())
    reason = as_text(record.get("userFeedback") or block.get("userFeedback")) or ""
    if not reason and block.get("is_error"):
        result = text_of(block.get("content"))
        reason = (
            found[1] if result.startswith(_REJECTIONS) and (found := _REASON.search(result)) else ""
        )
    canned = reason.startswith("The user wants to clarify these questions")
    return "" if canned else _without_machine_text(reason)


def _without_machine_text(text: str) -> str:
    return text and _WRAPPER_TAG.sub("", tags.without(_MACHINE_TAG, text)).strip()


def _whereabouts(record: Json, source: Source, offset: int) -> dict[str, Any]:
    session = as_text(record.get("sessionId")) or source.name
    uuid = as_text(record.get("uuid"))
    place = as_text(record.get("timestamp")) or str(offset)  # A re-save moves the offset.
    return {
        "id": uuid or stable_id(session, place, str(record.get("message"))),
        "uuid": uuid,
        "session": session,
        "ts": clock.parse(record.get("timestamp")),
        "folder": as_text(record.get("cwd")),
        "branch": as_text(record.get("gitBranch")),
    }


def _answered(call: ToolUse, result: Json) -> ToolUse:
    output = text_of(result.get("content"))
    if output.startswith(_REJECTIONS):  # It never ran.
        call.command = call.diff = None
        call.output = "Rejected by the user."
        return call
    call.failed = bool(result.get("is_error"))
    code = _EXIT_CODE.match(output) if call.failed else None
    call.output = output[code.end() :] if code else output
    if call.command:
        call.exit_code = int(code[1]) if code else int(call.failed)
    return call
