"""Claude Code's transcripts. The only format that is read on from a cursor."""

import re
from collections.abc import Iterator
from typing import Any

from mc_hooks import clock
from mc_hooks.records import Json, stable_id
from mc_hooks.transcripts import lines
from mc_hooks.transcripts.events import (
    Event,
    Source,
    Talk,
    ToolUse,
    as_object,
    as_text,
    blocks,
    diff_of,
    text_of,
)

NAME = "claude-code"

_MAX_WAITING_CALLS = 256
_SIGN = re.compile(r'"type"\s*:\s*"(?:user|assistant)"|"(?:sessionId|parentUuid|leafUuid)"\s*:')
_MACHINE_TAG = re.compile(
    r"<(system-reminder|task-notification|command-name|command-message|local-command-\w+"
    r"|bash-input|bash-stdout|bash-stderr|ide_\w+|user-prompt-submit-hook|teammate-message"
    r"|mc-hooks-memory)(?: [^<>]{0,300})?>"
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
    return head.lstrip()[:1] not in ("#", "") and bool(_SIGN.search(head))


def read(source: Source) -> Iterator[Event]:
    waiting: dict[str, tuple[int, ToolUse]] = {}
    for offset, record in lines.objects(source):
        if record.get("type") not in ("user", "assistant", "attachment"):
            continue
        if record.get("isSidechain"):
            continue
        role, said = talk_in(record)
        for block in blocks(as_object(record.get("message")).get("content")):
            if block.get("type") == "tool_result":
                if pair := waiting.pop(str(block.get("tool_use_id")), None):
                    yield _answered(pair[1], block)
            elif block.get("type") == "tool_use" and record["type"] == "assistant":
                call = _call(block, _whereabouts(record, source, offset))
                waiting[str(block.get("id"))] = offset, call
        if said:
            yield Talk(role=role, text=said, **_whereabouts(record, source, offset))
        # A new prompt means that the calls before it will never be answered.
        prompted = said and record["type"] == "user" and "toolUseResult" not in record
        if prompted or len(waiting) > _MAX_WAITING_CALLS:
            yield from (call for _, call in waiting.values())
            waiting.clear()
    source.unanswered = min((offset for offset, _ in waiting.values()), default=None)


def talk_in(record: Json) -> tuple[str, str]:
    """Who speaks in a line, and what they say: nothing, if it is machine text."""
    message = as_object(record.get("message"))
    if record.get("isSidechain") or record.get("isMeta") or record.get("isCompactSummary"):
        return "", ""
    if record.get("type") == "assistant":
        texts = [b for b in blocks(message.get("content")) if b.get("type") == "text"]
        text = text_of(texts).strip()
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
    kept, position, unclosed = [], 0, set()
    for tag in _MACHINE_TAG.finditer(text):
        if tag.start() < position or tag[1] in unclosed:
            continue
        if (end := text.find(f"</{tag[1]}>", tag.end())) < 0:
            unclosed.add(tag[1])  # Someone is talking about the tag.
            continue
        kept.append(text[position : tag.start()])
        position = end + len(tag[1]) + 3
    return _WRAPPER_TAG.sub("", "".join([*kept, text[position:]])).strip()


def _whereabouts(record: Json, source: Source, offset: int) -> dict[str, Any]:
    session = as_text(record.get("sessionId")) or source.name
    uuid = as_text(record.get("uuid"))
    return {
        "id": uuid or stable_id(session, str(offset), str(record.get("message"))),
        "uuid": uuid,
        "session": session,
        "ts": clock.parse(record.get("timestamp")),
        "folder": as_text(record.get("cwd")),
        "branch": as_text(record.get("gitBranch")),
    }


def _call(block: Json, whereabouts: dict[str, Any]) -> ToolUse:
    given = as_object(block.get("input"))
    call = ToolUse(name=str(block.get("name")), arguments=given, **whereabouts)
    call.id += f":{block.get('id')}"
    call.paths = [
        p for key in ("file_path", "notebook_path", "path") if (p := as_text(given.get(key)))
    ]
    if call.name in ("Bash", "PowerShell"):
        call.command = as_text(given.get("command"))
    elif call.name in ("Edit", "MultiEdit"):
        edits = blocks(given.get("edits")) or [given]
        call.diff = "\n".join(diff_of(e.get("old_string"), e.get("new_string")) for e in edits)
    elif call.name in ("Write", "NotebookEdit"):
        call.diff = diff_of(None, given.get("content") or given.get("new_source"))
    return call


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
