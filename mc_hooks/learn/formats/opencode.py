"""The sessions of OpenCode 1 and 2: in their database, and as their `export` prints them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from mc_hooks.base import clock
from mc_hooks.base.records import Json
from mc_hooks.learn.formats import events, objects
from mc_hooks.learn.formats.databases import AgentDatabase, Marks
from mc_hooks.learn.formats.events import ContentIds, Event, Format, Message, Transcript
from mc_hooks.learn.formats.values import as_object, as_text, blocks, speech_in, text_of

NAME = "opencode"

_SESSION_TABLES = ("session", "session_v2")
_AS_RUN_QUOTES = re.compile(r'"((?:\\"|[^"])*+)"')
"""`opencode run` puts its prompt in quotes, which is the one mark that both versions give."""


def recognises(head: str) -> bool:
    return any(
        each.get("info") == {} and each.get("messages") == []
        for each in objects.outlines_of_document(head)
    )


def read(source: Transcript) -> Iterator[Event]:
    ids = ContentIds(NAME)
    for export in objects.in_document(source, split="messages"):
        about = {"id": source.name} | as_object(export.get("info"))
        about |= as_object(about.get("location"))
        if not about.get("parentID"):  # In a subagent's session, the "user" is another agent.
            for message in blocks(export.get("messages")):
                yield from _events(message | as_object(message.get("info")), about, ids)


def sessions(db: AgentDatabase) -> dict[str, int]:
    return {row["id"]: row["time_updated"] for row in _sessions(db, "1")}


def read_session(db: AgentDatabase, session: str, marks: Marks) -> Iterator[Event]:
    if not (about := next(_sessions(db, "id = ?", session), None)):
        return
    ids = ContentIds(NAME)
    for version, rows in (("v1", _version_1), ("v2", _version_2)):
        for position, message in _finished(rows(db, session, marks.get(version, 0))):
            yield from _events(message, about, ids)
            # A prompt can be queued while the reply before it is written, so only replies count.
            if _role(message) == "assistant":
                marks[version] = position


def _sessions(db: AgentDatabase, test: str, *given: str) -> Iterator[Json]:
    for table in db.tables.intersection(_SESSION_TABLES):
        columns = "id, directory, title, time_updated"
        sql = f"SELECT {columns} FROM {table} WHERE parent_id IS NULL AND {test}"
        yield from db.rows(f"{sql} ORDER BY time_created", *given)


def _version_1(db: AgentDatabase, session: str, since: int) -> Iterator[tuple[int, Json]]:
    if "message" not in db.tables:
        return
    sql = "SELECT * FROM message WHERE session_id = ? AND time_created >= ?"
    for row in db.rows(f"{sql} ORDER BY time_created, id", session, since):
        parts = db.rows("SELECT * FROM part WHERE message_id = ? ORDER BY id", row["id"])
        yield row["time_created"], _data(row) | {"parts": [*map(_data, parts)]}


def _version_2(db: AgentDatabase, session: str, since: int) -> Iterator[tuple[int, Json]]:
    if "session_v2" not in db.tables:
        return
    sql = "SELECT * FROM session_message WHERE session_id = ? AND seq >= ?"
    if "message" in db.tables:  # Version 2 copies the messages of version 1.
        sql += " AND id NOT IN (SELECT id FROM message)"
    for row in db.rows(f"{sql} ORDER BY seq", session, since):
        yield row["seq"], _data(row) | {"type": row["type"]}


def _data(row: Json) -> Json:
    return objects.object_in(str(row["data"])) | {"id": row["id"]}


def _finished(messages: Iterable[tuple[int, Json]]) -> Iterator[tuple[int, Json]]:
    """Leave out a reply that is still being written. One that another follows was broken off."""
    unfinished: list[tuple[int, Json]] = []
    for position, message in messages:
        is_reply = _role(message) == "assistant"
        if is_reply or message.get("type") == "idle":
            yield from unfinished
            unfinished = []
        if unfinished or (is_reply and not as_object(message.get("time")).get("completed")):
            unfinished.append((position, message))
        else:
            yield position, message
    yield from unfinished[1:]


def _role(message: Json) -> Any:
    return message.get("role") or message.get("type")


def _events(message: Json, about: Json, ids: ContentIds) -> Iterator[Event]:
    if _role(message) not in ("user", "assistant") or message.get("summary") is True:
        return
    where: dict[str, Any] = {
        "session": as_text(about.get("id")) or NAME,
        "title": as_text(about.get("title")),
        "folder": as_text(about.get("directory"))
        or as_text(as_object(message.get("path")).get("cwd")),
        "ts": clock.parse(as_object(message.get("time")).get("created")),
    }
    parts = message.get("parts") or message.get("content") or message.get("text")
    for number, part in enumerate(blocks(parts)):
        text, state = speech_in(part), as_object(part.get("state"))
        # Version 1 has an id for each part, and version 2 only one for the message.
        uuid = as_text(part.get("id") if "parts" in message else f"{message.get('id')}:{number}")
        where |= {"id": f"{where['session']}:{uuid or ids.of(text)}", "uuid": uuid}
        if text and not part.get("synthetic") and not part.get("ignored"):
            quoted = _role(message) == "user" and _AS_RUN_QUOTES.fullmatch(text)
            text = quoted[1].replace('\\"', '"') if quoted else text
            yield Message(role=_role(message), text=text, unattended=bool(quoted), **where)
        elif part.get("type") == "tool" and state.get("status") in ("completed", "error"):
            error = as_object(state.get("error")).get("message") or state.get("error")
            yield events.finish(
                events.call(part.get("tool") or part.get("name"), state.get("input"), **where),
                text_of(error or state.get("output") or state.get("content")),
                exit_code=as_object(state.get("metadata")).get("exit"),
                failed=state["status"] == "error",
            )


FORMATS = [Format(NAME, recognises, read)]
