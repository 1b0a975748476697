"""Gemini CLI's sessions: JSON Lines, or one JSON document in older releases."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mc_hooks.base import authorship, clock, files
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json, stable_id
from mc_hooks.learn.formats import events, objects
from mc_hooks.learn.formats.events import Event, Format, Message, ToolUse, Transcript
from mc_hooks.learn.formats.values import as_object, as_text, blocks, text_of

_MACHINE_TAG = authorship.named("hook_context|session_context|state_snapshot")
_MACHINE_TEXT = re.compile(
    r"(?:System: )?Please continue\.\Z|/[\w:-]+\Z|I ran the following shell command:\n"
    r"|This is the Gemini CLI\. We are setting up"
)
_ATTACHED_FILES = "--- Content from referenced "
_WRAPPER = re.compile(r"\A<untrusted_context>\n|\n</untrusted_context>\Z")
# Only the lines at the end are Gemini's own: the command may print anything.
_FOOTER = re.compile(r"(?:Exit Code|Signal|Background PIDs|Process Group PGID): (.*)")


def recognises(head: str) -> bool:
    return _is_document(head) or any(map(_is_header, objects.outlines_of_lines(head)))


def read(source: Transcript) -> Iterator[Event]:
    """A message is written again whenever it changes, so only finished parts are taken."""
    if _is_document(source.head):
        source.resumable = False
        records = objects.in_document(source, split="messages")
    else:
        records = (record for _, record in objects.in_lines(source))
    state, folder, seen = source.state, _folder(source), set()
    for record in records:
        if _is_header(record):
            state.setdefault("first", as_text(record["sessionId"]))
            state["subagent"] = record.get("kind") == "subagent"  # Its "user" is another agent.
        if state.get("subagent"):
            return
        if session := as_text(as_object(record.get("$set", record)).get("sessionId")):
            state["session"] = session  # A resumed session may get a new id.
        where = {"session": state.get("session", source.name), "folder": folder}
        for message in blocks(record.get("messages", record)):
            for event in _events(message, state.get("first") or source.name, where):
                if event.id not in seen:
                    seen.add(event.id)
                    yield event


def _is_header(record: Json) -> bool:
    return {"sessionId", "projectHash"} <= record.keys()


def _is_document(head: str) -> bool:
    first = next(objects.outlines_of_document(head), {})
    return _is_header(first) and "messages" in first


def _folder(source: Transcript) -> str | None:
    with suppress(OSError, Problem):
        return files.read_text(source.path.parent.parent / ".project_root", 4096).strip() or None
    return None


def _events(message: Json, root: str, where: dict[str, Any]) -> Iterator[Event]:
    kind, uuid = message.get("type"), as_text(message.get("id"))
    if kind not in ("user", "gemini"):
        return
    role, ts = "user" if kind == "user" else "assistant", clock.parse(message.get("timestamp"))
    # `displayContent` is what was typed, without the files and commands that it brought in.
    parts = blocks(message.get("displayContent") or message.get("content"))
    text = text_of([part for part in parts if not part.get("thought")])
    text = authorship.without(
        _MACHINE_TAG, text.partition(_ATTACHED_FILES)[0] if kind == "user" else text
    )
    id_, where = f"{root}:{uuid or stable_id(str(ts), text)}", where | {"ts": ts, "uuid": uuid}
    if text and not (role == "user" and _MACHINE_TEXT.match(text)):
        yield Message(id=id_, role=role, text=text, **where)
    for number, call in enumerate(blocks(message.get("toolCalls"))):
        if call.get("status") in ("success", "error"):
            use_id = f"{id_}:{as_text(call.get('id')) or number}"
            use = events.call(call.get("name"), call.get("args"), id=use_id, **where)
            yield _answered(use, call)


def _answered(use: ToolUse, call: Json) -> ToolUse:
    part = next(iter(blocks(call.get("result"))), {})
    response = as_object(as_object(part.get("functionResponse")).get("response"))
    output = text_of(response.get("error") or response.get("output") or part)
    rows = _WRAPPER.sub("", authorship.without(_MACHINE_TAG, output)).split("\n")
    code = 0 if use.command and call["status"] == "success" else None
    while use.command and rows and (footer := _FOOTER.fullmatch(rows[-1])):
        if rows.pop().startswith("Exit") and re.fullmatch(r"-?\d{1,9}", footer[1]):
            code = int(footer[1])
    output = "\n".join(rows).removeprefix("Output: ")
    return events.finish(use, output, exit_code=code, failed=call["status"] == "error")


FORMATS = [Format("gemini", recognises, read, resumable=True)]
