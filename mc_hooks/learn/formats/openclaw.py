"""OpenClaw's sessions."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from mc_hooks.base import authorship, clock
from mc_hooks.base.records import Json
from mc_hooks.learn.formats import events, objects, streams
from mc_hooks.learn.formats.databases import AgentDatabase, Marks
from mc_hooks.learn.formats.events import ContentIds, Event, Format, Message, Transcript
from mc_hooks.learn.formats.values import as_object, as_text, blocks, speech_in, text_of

NAME = "openclaw"

_POLLS = ("[OpenClaw heartbeat poll]", "Read HEARTBEAT.md if it exists")
_NOTICES = (
    *_POLLS,
    "A new session was started via /new or /reset",
    "Pre-compaction memory flush",
    "An async command you ran earlier has completed",
    "[cron:",
)
_ALL_QUIET = re.compile(r"\A\W*HEARTBEAT_OK\b|\bHEARTBEAT_OK\W{0,8}\Z")
_REPLY_MARK = re.compile(r"\[\[ ?reply_to[^\]]{0,80}\]\]|\ANO_REPLY\Z")
_MAX_HELD = 200
_MACHINE_TAG = authorship.named("active_memory_plugin|relevant-memories")
_WRAPPING = re.compile(
    r"\s*(?:\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]*\]"
    r"|(?P<header>Conversation info|Sender)\b[^\n]*+\s*```json\s(?P<json>.*?)\n```"
    r"|System(?: \(untrusted\))?: \[\d{4}-[^\n]*+(?:\nSystem(?: \(untrusted\))?:[^\n]*+)*+"
    r"|Untrusted context \(metadata[^\n]*)",
    re.DOTALL,
)
_SENDER = re.compile(r'"name"\s*:\s*"([^"\\]+)"')


def recognises(head: str) -> bool:
    return any(
        (record.get("type") == "session" and "id" in record)
        or (record.get("type") == "message" and record.get("message") == {})
        for record in objects.outlines_of_lines(head)
    )


def read(source: Transcript) -> Iterator[Event]:
    records = (record for _, record in objects.in_lines(source))
    return _without_polls(_events(records, source.name.partition(".jsonl")[0]))


def sessions(db: AgentDatabase) -> dict[str, int]:
    sql = "SELECT session_id, max(created_at) AS ts FROM transcript_events GROUP BY 1 ORDER BY 2"
    return {row["session_id"]: row["ts"] for row in db.rows(sql)}


def read_session(db: AgentDatabase, session: str, marks: Marks) -> Iterator[Event]:
    """OpenClaw may rewrite a session, so one that changed is read from its start."""
    rows = "FROM transcript_events WHERE session_id = ?"
    [now] = db.rows(f"SELECT count(*) AS events, max(created_at) AS ts {rows}", session)
    if marks != now:
        records = map(_record, db.rows(f"SELECT * {rows} ORDER BY seq", session))
        yield from _without_polls(_events(records, session))
        marks |= now


def _record(row: Json) -> Json:
    if isinstance(packed := row.get("event_zstd"), bytes):
        return objects.object_in(streams.expanded(packed, objects.MAX_LINE_BYTES))
    return objects.object_in(str(row.get("event_json")))


def _without_polls(events: Iterable[Event]) -> Iterator[Event]:
    """A heartbeat poll is left out with its whole turn, unless the reply has something to say."""
    held: list[Event] = []
    for event in events:
        is_prompt = isinstance(event, Message) and event.role == "user"
        text = event.text if isinstance(event, Message) else ""
        if is_prompt or len(held) > _MAX_HELD:
            yield from _unless_quiet(held)
            held = []
        if held or (is_prompt and (text.startswith(_POLLS) or "HEARTBEAT_OK" in text)):
            held.append(event)
        elif not (is_prompt and text.startswith(_NOTICES)):
            yield event
    yield from _unless_quiet(held)


def _unless_quiet(turn: list[Event]) -> list[Event]:
    said = [event.text for event in turn if isinstance(event, Message)]
    if not said or (said[1:] and _ALL_QUIET.search(said[-1])):
        return []
    if said[0].startswith(_NOTICES):
        return turn[1:] if said[1:] else []
    return turn


def _events(records: Iterable[Json], session: str) -> Iterator[Event]:
    ids, waiting, folder = ContentIds(NAME), events.Waiting(), None
    for record in records:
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
            if text:
                yield Message(id=entry, role=role, text=text, speaker=speaker, **where)
        elif role == "assistant":
            if text := _REPLY_MARK.sub("", text).strip():
                yield Message(id=entry, role=role, text=text, **where)
            calls = (block for block in blocks(content) if block.get("type") == "toolCall")
            for number, block in enumerate(calls):
                name, given = block.get("name"), block.get("arguments")
                use = events.call(name, given, id=f"{entry}:{number}", **where)
                yield from waiting.add(block.get("id"), use)
        elif role == "toolResult" and (call := waiting.pop(message.get("toolCallId"))):
            details = as_object(message.get("details"))
            failed = message.get("isError") or details.get("status") in ("error", "failed")
            code = details.get("exitCode")
            yield events.finish(call, text_of(content), exit_code=code, failed=failed)


def _unwrapped(text: str) -> tuple[str | None, str]:
    """The sender's name and words, without what the gateway puts before them."""
    speaker, position, text = None, 0, authorship.without(_MACHINE_TAG, text)
    while wrapping := _WRAPPING.match(text, position):
        position = wrapping.end()
        if wrapping["header"] == "Sender" and (name := _SENDER.search(wrapping["json"])):
            speaker = name[1]
    return speaker, text[position:].strip()


FORMATS = [Format(NAME, recognises, read)]
