"""ChatGPT's data export."""

import re
from collections.abc import Iterator
from typing import Any

from mc_hooks.base import clock
from mc_hooks.base.records import Json, stable_id
from mc_hooks.learn.formats import events, objects
from mc_hooks.learn.formats.events import (
    Event,
    Message,
    ToolUse,
    Transcript,
    as_object,
    as_text,
    lineage,
    text_of,
)

NAME = "chatgpt"

_EMPTY = re.compile(r"(?:\s*\[\s*\])+\s*")
_NODE_FIELD = re.compile(r'"(?:parent|children|author|current_node)"\s*:')
_SPOKEN = ("text", "multimodal_text", "code", None)
_CITATION = re.compile(
    r"【[^【】†]{0,40}†[^【】]{0,200}】|\ue200\w{0,10}cite\ue202[^\ue200\ue201]{0,500}\ue201"
)


def recognises(head: str) -> bool:
    """An export with no conversations counts. `current_node` may lie far past the head."""
    mapped = any(each.get("mapping") == {} for each in objects.outlines_of_document(head))
    return bool(_NODE_FIELD.search(head) if mapped else _EMPTY.fullmatch(head))


def read(source: Transcript) -> Iterator[Event]:
    for conversation in objects.in_document(source):
        yield from _conversation(conversation)


def _conversation(conversation: Json) -> Iterator[Event]:
    title, ts = as_text(conversation.get("title")), clock.parse(conversation.get("create_time"))
    session = as_text(conversation.get("conversation_id")) or as_text(conversation.get("id"))
    session = session or stable_id(title or "", str(ts))
    call: ToolUse | None = None
    for key, node in _thread(conversation):
        message = as_object(node.get("message"))
        content, metadata = as_object(message.get("content")), as_object(message.get("metadata"))
        role = as_object(message.get("author")).get("role")
        text = (text_of(content.get("parts")) or text_of(content.get("text"))).strip()
        ts = clock.parse(message.get("create_time")) or ts
        where: dict[str, Any] = {"session": session, "title": title, "ts": ts}
        where |= {"id": f"{session}:{key}", "uuid": as_text(message.get("id")) or key}
        recipient = as_text(message.get("recipient")) or "all"
        if role == "tool" and call:
            browsed = (as_text(content.get("content_type")) or "").startswith("tether_")
            status = as_object(metadata.get("aggregate_result")).get("status")
            yield events.finish(
                call, "" if browsed else text, failed=status not in ("success", None)
            )
            call = None
        elif role == "assistant" and recipient != "all":
            call = events.call(recipient, {"input": text}, **where)
        elif role in ("user", "assistant") and content.get("content_type") in _SPOKEN:
            text = _CITATION.sub("", text).strip()
            if text and not metadata.get("is_visually_hidden_from_conversation"):
                yield Message(role=role, text=text, **where)


def _thread(conversation: Json) -> list[tuple[str, Json]]:
    """Return the displayed branch or, if none is named, the one that was added last."""
    nodes = as_object(conversation.get("mapping"))
    if thread := lineage(nodes, conversation.get("current_node"), "parent"):
        return thread
    parents = {as_text(as_object(node).get("parent")) for node in nodes.values()}
    return lineage(
        nodes, next((key for key in reversed(nodes) if key not in parents), None), "parent"
    )
