"""The data exports of ChatGPT and Claude.ai."""

import re
from collections.abc import Iterator
from typing import Any

from mc_hooks.base import authorship, clock
from mc_hooks.base.records import Json, stable_id
from mc_hooks.learn.formats import events, objects
from mc_hooks.learn.formats.events import ContentIds, Event, Format, Message, ToolUse, Transcript
from mc_hooks.learn.formats.values import as_object, as_text, blocks, speech_in, text_of

_EMPTY = re.compile(r"(?:\s*\[\s*\])+\s*")
_NODE_FIELD = re.compile(r'"(?:parent|children|author|current_node)"\s*:')
_SPOKEN = ("text", "multimodal_text", "code", None)
_CITATION = re.compile(
    r"【[^【】†]{0,40}†[^【】]{0,200}】|\ue200\w{0,10}cite\ue202[^\ue200\ue201]{0,500}\ue201"
)


_ROLES = {"human": "user", "assistant": "assistant"}
_MACHINE_TAG = authorship.named("antThinking|antArtifact")


def _is_chatgpt(head: str) -> bool:
    """An export with no conversations counts. `current_node` may lie far past the head."""
    mapped = any(each.get("mapping") == {} for each in objects.outlines_of_document(head))
    return bool(_NODE_FIELD.search(head) if mapped else _EMPTY.fullmatch(head))


def _read_chatgpt(source: Transcript) -> Iterator[Event]:
    for conversation in objects.in_document(source):
        yield from _chatgpt_conversation(conversation)


def _chatgpt_conversation(conversation: Json) -> Iterator[Event]:
    title, ts = as_text(conversation.get("title")), clock.parse(conversation.get("create_time"))
    session = as_text(conversation.get("conversation_id")) or as_text(conversation.get("id"))
    session = session or stable_id(title or "", str(ts))
    call: ToolUse | None = None
    for key, node in _chatgpt_thread(conversation):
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
            output = "" if browsed else text
            yield events.finish(call, output, failed=status not in ("success", None))
            call = None
        elif role == "assistant" and recipient != "all":
            call = events.call(recipient, {"input": text}, **where)
        elif role in ("user", "assistant") and content.get("content_type") in _SPOKEN:
            text = _CITATION.sub("", text).strip()
            if text and not metadata.get("is_visually_hidden_from_conversation"):
                yield Message(role=role, text=text, **where)


def _chatgpt_thread(conversation: Json) -> list[tuple[str, Json]]:
    """Return the displayed branch or, if none is named, the one that was added last."""
    nodes = as_object(conversation.get("mapping"))
    if thread := _lineage(nodes, conversation.get("current_node"), "parent"):
        return thread
    parents = {as_text(as_object(node).get("parent")) for node in nodes.values()}
    last = next((key for key in reversed(nodes) if key not in parents), None)
    return _lineage(nodes, last, "parent")


def _is_claude_ai(head: str) -> bool:
    return any("chat_messages" in each for each in objects.outlines_of_document(head))


def _read_claude_ai(source: Transcript) -> Iterator[Event]:
    for conversation in objects.in_document(source):
        title = as_text(conversation.get("name"))
        began = clock.parse(conversation.get("created_at"))
        session = as_text(conversation.get("uuid")) or stable_id(title or "", str(began))
        ids = ContentIds(session)
        for ts, message in _in_order(_claude_ai_thread(conversation), began):
            role = _ROLES.get(as_text(message.get("sender")) or "")
            uuid = as_text(message.get("uuid"))
            # Beside `content`, `text` also holds the thinking and stand-ins for tool blocks.
            text = speech_in(message.get("content") or message.get("text"))
            if role == "assistant":
                text = authorship.without(_MACHINE_TAG, text)
            if role and text:
                where: dict[str, Any] = {"session": session, "title": title, "ts": ts, "uuid": uuid}
                id_ = f"{session}:{uuid or ids.of_message(role, text)}"
                yield Message(id=id_, role=role, text=text, **where)


def _claude_ai_thread(conversation: Json) -> list[Json]:
    """Return the messages of the displayed branch, or all of them if the export names none."""
    messages = blocks(conversation.get("chat_messages"))
    nodes = {uuid: message for message in messages if (uuid := as_text(message.get("uuid")))}
    thread = _lineage(nodes, conversation.get("current_leaf_message_uuid"), "parent_message_uuid")
    return [message for _, message in thread] if len(thread) > 1 else messages


def _in_order(messages: list[Json], ts: int | None) -> list[tuple[int | None, Json]]:
    """Sort messages by time. Those that share a time take turns, the human first."""
    timed = []
    turns: dict[tuple[int | None, bool], int] = {}
    for message in messages:
        ts = clock.parse(message.get("created_at")) or ts
        replies = message.get("sender") != "human"
        turns[ts, replies] = turn = turns.get((ts, replies), 0) + 1
        timed.append(((ts or 0, turn, replies), ts, message))
    return [(ts, message) for _, ts, message in sorted(timed, key=lambda each: each[0])]


def _lineage(nodes: Json, leaf: Any, link: str) -> list[tuple[str, Json]]:
    """The ids and nodes from a tree's root to `leaf`. The other branches are abandoned edits."""
    path: dict[str, Json] = {}
    while isinstance(leaf, str) and leaf in nodes and leaf not in path:
        path[leaf] = as_object(nodes[leaf])
        leaf = path[leaf].get(link)
    return list(reversed(path.items()))


FORMATS = (
    Format("chatgpt", _is_chatgpt, _read_chatgpt),
    Format("claude-ai", _is_claude_ai, _read_claude_ai),
)
