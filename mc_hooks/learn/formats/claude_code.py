"""Claude Code's transcripts."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from mc_hooks.base import authorship, clock
from mc_hooks.base.records import Json, stable_id
from mc_hooks.learn.formats import events, objects
from mc_hooks.learn.formats.events import Event, Format, Message, ToolUse, Transcript
from mc_hooks.learn.formats.values import as_object, as_text, blocks, speech_in, text_of

_MAX_QUEUED = 256


_BOOKKEEPING = (
    "summary", "file-history-snapshot", "queue-operation", "permission-mode", "last-prompt",
    "custom-title", "ai-title", "attachment", "progress", "system",
)  # fmt: skip
_SCRIPTED = ("sdk-cli", "mcp", "claude-code-github-action")
_WRAPPER_TAG = re.compile(r"</?(?:command-args|user-memory-input)>")
_COMMAND_NAME = re.compile(r"<command-name>/?([^<\s]{1,200})</command-name>\s*")
_BARE_COMMAND = re.compile(r"/[\w:-]+")
_OUR_OPENING = "You keep the long-term memory of a coding assistant."
_OUR_ENDING = "</conversation>\n\nReply with the JSON object."
_REJECTIONS = ("The user doesn't want to proceed", "The user doesn't want to take this action")
_REASON = re.compile(r"(?:the user said|reason for the rejection):\s*(.*)", re.DOTALL)
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\n?")


class Queue:
    """It takes `queue-operation` lines, and gives back the user lines that were never written."""

    def __init__(self) -> None:
        self._queued: deque[Json] = deque(maxlen=_MAX_QUEUED)
        self.delivered: deque[Json] = deque(maxlen=_MAX_QUEUED)
        self._dequeued = False
        self._busy_since: int | None = None

    def offset(self) -> int | None:
        """Where reading must start again to rebuild the queue. None if it is empty."""
        return self._busy_since if self._queued or self.delivered else None

    def apply(self, record: Json, offset: int, session: str) -> None:
        operation, content = record.get("operation"), record.get("content")
        if operation == "enqueue":
            if self.offset() is None:
                self._busy_since = offset
            when = as_text(record.get("timestamp"))
            uuid = stable_id(session, when or str(offset), text_of(content))
            about = {"type": "user", "uuid": uuid, "sessionId": session, "timestamp": when}
            self._queued.append(about | {"message": {"content": content}})
        elif operation == "popAll":
            self._queued.clear()
        elif operation in ("remove", "dequeue") and self._queued:
            line = _matching(self._queued, content) or self._queued[0]
            self._queued.remove(line)
            if operation == "dequeue":
                self._dequeued = True
            else:
                self.delivered.append(line | {"timestamp": record.get("timestamp")})

    def attached(self, content: object) -> str | None:
        """An attachment stands in for a queued message. Returns the id that it would have had."""
        if line := _matching(self.delivered, content):
            self.delivered.remove(line)
        elif line := _matching(self._queued, content):  # Its `remove` is still to come.
            line["message"] = {"content": None}
        elif self.delivered:
            self.delivered.popleft()
        return line["uuid"] if line else None

    def before_reply(self, record: Json) -> list[Json]:
        """What was delivered before this line of Claude's. The log can run ahead of the turn."""
        self._dequeued = False
        if self.delivered and _is_earlier(record, self.delivered[0]):
            return []
        return self._take_delivered()

    def before_prompt(self, record: Json) -> list[Json]:
        """Return what was delivered before a prompt. Older queued messages were lost in a quit."""
        while self._queued and not self._dequeued and _is_earlier(self._queued[0], record):
            self._queued.popleft()
        return self._take_delivered()

    def _take_delivered(self) -> list[Json]:
        delivered = list(self.delivered)
        self.delivered.clear()
        return delivered


def _matching(lines: deque[Json], content: object) -> Json | None:
    text = text_of(content)
    return next((x for x in lines if text and text_of(x["message"]["content"]) == text), None)


def _is_earlier(one: Json, other: Json) -> bool:
    first, second = clock.parse(one.get("timestamp")), clock.parse(other.get("timestamp"))
    return first is not None and second is not None and first < second


def recognises(head: str) -> bool:
    """An empty file counts: it is a session that has only just begun."""
    return not head.strip() or any(
        "parentUuid" in record
        or {"type", "sessionId"} <= record.keys()
        or (record.get("type") in ("user", "assistant") and "message" in record)
        or record.get("type") in _BOOKKEEPING
        for record in objects.outlines_of_lines(head)
    )


def read(source: Transcript) -> Iterator[Event]:
    waiting, queue = events.Waiting(), Queue()
    own_call: int | None = None
    latest: Json = {}
    latest_offset = source.offset
    for offset, record in objects.in_lines(source):
        kind = record.get("type")
        if kind == "queue-operation":
            # Reading goes on from the line before, because that one names the folder and branch.
            queue.apply(record, latest_offset, as_text(record.get("sessionId")) or source.name)
        if kind not in ("user", "assistant", "attachment") or record.get("isSidechain"):
            continue
        latest, latest_offset = record, offset
        content = blocks(as_object(record.get("message")).get("content"))
        is_prompt = kind == "user" and not _has_results(content) and not record.get("isMeta")
        role, said = ("", "") if _is_wordless(record, content) else message_in(record)
        alias = None
        if kind == "assistant":
            if delivered := queue.before_reply(record):
                yield from _typed_ahead(delivered, record, source)
        elif is_prompt:
            yield from _typed_ahead(queue.before_prompt(record), record, source)
        elif (attachment := as_object(record.get("attachment"))).get("type") == "queued_command":
            alias = queue.attached(attachment.get("prompt"))
        if is_prompt and said:  # `claude -p` may have saved a prompt of ours as a session.
            is_ours = said.startswith(_OUR_OPENING) or said.endswith(_OUR_ENDING)
            own_call = offset if is_ours else None
        if own_call is not None:
            continue
        for block in content:
            if block.get("type") == "tool_result":
                if call := waiting.pop(block.get("tool_use_id")):
                    yield _answered(call, block)
            elif block.get("type") == "tool_use" and kind == "assistant":
                where = _whereabouts(record, source, offset)
                call = events.call(block.get("name"), block.get("input"), **where)
                call.id += f":{block.get('id')}"
                yield from waiting.add(block.get("id"), call, offset)
        if said:
            message = Message(role=role, text=said, **_whereabouts(record, source, offset))
            message.alias = alias
            message.unattended |= said.startswith("<scheduled-task")
            yield message
        if said and is_prompt:
            yield from waiting.abandoned()
    # They stay in the queue, because an attachment may still follow.
    yield from _typed_ahead(queue.delivered, latest, source)
    unfinished = (waiting.offset(), queue.offset(), own_call)
    source.unanswered = min((at for at in unfinished if at is not None), default=None)


def _is_wordless(record: Json, content: list[Json]) -> bool:
    """A quick test for most lines: a thought, a call, or a result that holds no user's words."""
    only = content[0].get("type") if len(content) == 1 else None
    if only != "tool_result":
        return only in ("tool_use", "thinking")
    return not (
        content[0].get("is_error")
        or "userFeedback" in content[0]
        or "userFeedback" in record
        or "answers" in as_object(record.get("toolUseResult"))
    )


def _has_results(content: list[Json]) -> bool:
    return any(block.get("type") == "tool_result" for block in content)


def _typed_ahead(lines: Iterable[Json], neighbour: Json, source: Transcript) -> Iterator[Message]:
    """The queue's lines name no folder or branch, so they take those of a line next to them."""
    for line in lines:
        role, said = message_in(line)
        if said and not _BARE_COMMAND.fullmatch(said):
            yield Message(role=role, text=said, **_whereabouts(neighbour | line, source, 0))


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
        return _as_typed(as_text(block.get("text")) or "")
    if block.get("type") != "tool_result":
        return ""
    if answers := as_object(as_object(record.get("toolUseResult")).get("answers")):
        return "\n".join(f"(Asked: {question}) {answer}" for question, answer in answers.items())
    reason = as_text(record.get("userFeedback") or block.get("userFeedback")) or ""
    result = text_of(block.get("content")) if block.get("is_error") and not reason else ""
    if result.startswith(_REJECTIONS) and (found := _REASON.search(result)):
        reason = found[1]
    canned = reason.startswith("The user wants to clarify these questions")
    return "" if canned else _as_typed(reason)


def _as_typed(text: str) -> str:
    """The text without what Claude Code added, and with a slash command spelt as it was typed."""
    words = _WRAPPER_TAG.sub("", authorship.without_machine_text(text)).strip()
    if not (command := _COMMAND_NAME.match(words)):
        return words
    arguments = words[command.end() :]
    # Commands that never reach Claude, such as /exit and /clear, are logged with their name first.
    if not arguments and text.lstrip().startswith("<command-name>"):
        return ""
    return f"/{command[1]} {arguments}".strip()


def _whereabouts(record: Json, source: Transcript, offset: int) -> dict[str, Any]:
    session = as_text(record.get("sessionId")) or source.name
    if not (id_ := (uuid := as_text(record.get("uuid")))):
        place = as_text(record.get("timestamp")) or str(offset)  # A re-save moves the offset.
        id_ = stable_id(session, place, str(record.get("message")))
    return {
        "id": id_,
        "uuid": uuid,
        "session": session,
        "ts": clock.parse(record.get("timestamp")),
        "folder": as_text(record.get("cwd")),
        "branch": as_text(record.get("gitBranch")),
        "unattended": _is_unattended(record),
    }


def _is_unattended(record: Json) -> bool:
    """Scripts and apps both use the SDK, so an app has to say that a person typed."""
    entrypoint = as_text(record.get("entrypoint")) or ""
    if entrypoint in _SCRIPTED or record.get("promptSource") == "system":
        return True
    origin = record.get("origin") or as_object(record.get("attachment")).get("origin")
    return entrypoint.startswith("sdk") and as_object(origin).get("kind") != "human"


def _answered(call: ToolUse, result: Json) -> ToolUse:
    output = text_of(result.get("content"))
    if output.startswith(_REJECTIONS):  # It never ran.
        call.command = call.diff = None
        call.output = "Rejected by the user."
        return call
    code = int(failed := bool(result.get("is_error")))
    if failed and (found := _EXIT_CODE.match(output)):
        output, code = output[found.end() :], int(found[1])
    return events.finish(call, output, exit_code=code if call.command else None, failed=failed)


FORMATS = [Format("claude-code", recognises, read, resumable=True)]
