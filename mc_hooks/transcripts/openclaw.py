"""OpenClaw's sessions."""

import re
from collections.abc import Iterator
from typing import Any

from mc_hooks.base import clock, tags
from mc_hooks.base.records import Json
from mc_hooks.transcripts import lines, outline, tools
from mc_hooks.transcripts.events import (
    Event,
    Message,
    ToolUse,
    Transcript,
    as_object,
    as_text,
    blocks,
    speech_in,
    text_of,
)
from mc_hooks.transcripts.ids import ContentIds

NAME = "openclaw"

_RESET = "A new session was started via /new or /reset"
_MACHINE_TAG = tags.named("active_memory_plugin")
_WRAPPING = re.compile(
    r"\s*(?:\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]*\]"
    r"|(?P<header>Conversation info|Sender)\b[^\n]*+\s*```json\s(?P<json>.*?)\n```"
    r"|Untrusted context \(metadata[^\n]*)",
    re.DOTALL,
)
_SENDER = re.compile(r'"name"\s*:\s*"([^"\\]+)"')


def recognises(head: str) -> bool:
    return any(
        (record.get("type") == "session" and "id" in record)
        or (record.get("type") == "message" and record.get("message") == {})
        for record in outline.of_lines(head)
    )


def read(source: Transcript) -> Iterator[Event]:
    session, folder = source.name.partition(".jsonl")[0], None
    ids, waiting = ContentIds(NAME), tools.Waiting()
    for _, record in lines.objects(source):
        if record.get("type") == "session":
            session, folder = as_text(record.get("id")) or session, as_text(record.get("cwd"))
        message = as_object(record.get("message"))
        role, content = message.get("role"), message.get("content")
        if record.get("type") != "message" or message.get("model") == "delivery-mirror":
            continue
        uuid, text = as_text(record.get("id")), speech_in(content)
        entry = f"{session}:{uuid or ids.of(text)}"
        ts = clock.parse(record.get("timestamp")) or clock.parse(message.get("timestamp"))
        where: dict[str, Any] = {"session": session, "folder": folder, "ts": ts, "uuid": uuid}
        if role == "user":
            yield from waiting.abandoned()
            speaker, text = _unwrapped(text)
            if text and not text.startswith(_RESET):
                yield Message(id=entry, role=role, text=text, speaker=speaker, **where)
        elif role == "assistant":
            if text:
                yield Message(id=entry, role=role, text=text, **where)
            calls = (block for block in blocks(content) if block.get("type") == "toolCall")
            for number, block in enumerate(calls):
                name, given = block.get("name"), block.get("arguments")
                use = tools.call(name, given, id=f"{entry}:{number}", **where)
                yield from waiting.add(block.get("id"), use)
        elif role == "toolResult" and (call := waiting.pop(message.get("toolCallId"))):
            yield _answered(call, message)


def _unwrapped(text: str) -> tuple[str | None, str]:
    """The sender's name and words, without what the gateway puts before them."""
    speaker, position, text = None, 0, tags.without(_MACHINE_TAG, text)
    while wrapping := _WRAPPING.match(text, position):
        position = wrapping.end()
        if wrapping["header"] == "Sender" and (name := _SENDER.search(wrapping["json"])):
            speaker = name[1]
    return speaker, text[position:].strip()


def _answered(call: ToolUse, result: Json) -> ToolUse:
    details = as_object(result.get("details"))
    return tools.finish(
        call,
        text_of(result.get("content")),
        exit_code=details.get("exitCode"),
        failed=result.get("isError") or details.get("status") in ("error", "failed"),
    )
