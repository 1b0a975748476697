"""What `opencode export` prints."""

from collections.abc import Iterator
from typing import Any

from mc_hooks.base import clock
from mc_hooks.base.records import Json
from mc_hooks.transcripts import documents, outline, tools
from mc_hooks.transcripts.events import (
    Event,
    Message,
    Transcript,
    as_object,
    as_text,
    blocks,
    speech_in,
    text_of,
)
from mc_hooks.transcripts.ids import ContentIds

NAME = "opencode"


def recognises(head: str) -> bool:
    return any(
        each.get("info") == {} and each.get("messages") == [] for each in outline.of_document(head)
    )


def read(source: Transcript) -> Iterator[Event]:
    ids = ContentIds(NAME)
    for export in documents.objects(source, split="messages"):
        about = as_object(export.get("info"))
        for message in blocks(export.get("messages")):
            info = as_object(message.get("info"))
            where = {
                "session": as_text(about.get("id")) or source.name,
                "title": as_text(about.get("title")),
                "folder": as_text(about.get("directory"))
                or as_text(as_object(info.get("path")).get("cwd")),
                "ts": clock.parse(as_object(info.get("time")).get("created")),
            }
            if info.get("role") in ("user", "assistant") and info.get("summary") is not True:
                yield from _parts(message, info, where, ids)


def _parts(message: Json, info: Json, where: dict[str, Any], ids: ContentIds) -> Iterator[Event]:
    for part in blocks(message.get("parts")):
        uuid, text, state = as_text(part.get("id")), speech_in(part), as_object(part.get("state"))
        event_id = f"{where['session']}:{uuid or ids.of(text)}"
        if text and not part.get("synthetic") and not part.get("ignored"):
            yield Message(id=event_id, uuid=uuid, role=info["role"], text=text, **where)
        elif part.get("type") == "tool" and state.get("status") in ("completed", "error"):
            yield tools.finish(
                tools.call(part.get("tool"), state.get("input"), id=event_id, uuid=uuid, **where),
                text_of(state.get("error") or state.get("output")),
                exit_code=as_object(state.get("metadata")).get("exit"),
                failed=state["status"] == "error",
            )
