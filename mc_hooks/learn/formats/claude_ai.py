"""Claude.ai's data export."""

from collections.abc import Iterator

from mc_hooks.base import authorship, clock
from mc_hooks.base.records import Json, stable_id
from mc_hooks.learn.formats import objects
from mc_hooks.learn.formats.events import (
    ContentIds,
    Event,
    Message,
    Transcript,
    as_text,
    blocks,
    lineage,
    speech_in,
)

NAME = "claude-ai"

_ROLES = {"human": "user", "assistant": "assistant"}
_MACHINE_TAG = authorship.named("antThinking|antArtifact")


def recognises(head: str) -> bool:
    return any("chat_messages" in each for each in objects.outlines_of_document(head))


def read(source: Transcript) -> Iterator[Event]:
    for conversation in objects.in_document(source):
        title, began = (
            as_text(conversation.get("name")),
            clock.parse(conversation.get("created_at")),
        )
        session = as_text(conversation.get("uuid")) or stable_id(title or "", str(began))
        ids = ContentIds(session)
        for ts, message in _in_order(_thread(conversation), began):
            role, uuid = (
                _ROLES.get(as_text(message.get("sender")) or ""),
                as_text(message.get("uuid")),
            )
            # Beside `content`, `text` also holds the thinking and stand-ins for tool blocks.
            text = speech_in(message.get("content") or message.get("text"))
            if role == "assistant":
                text = authorship.without(_MACHINE_TAG, text)
            if role and text:
                yield Message(
                    id=f"{session}:{uuid or ids.of_message(role, text)}",
                    uuid=uuid,
                    session=session,
                    title=title,
                    ts=ts,
                    role=role,
                    text=text,
                )


def _thread(conversation: Json) -> list[Json]:
    """Return the messages of the displayed branch, or all of them if the export names none."""
    messages = blocks(conversation.get("chat_messages"))
    nodes = {uuid: message for message in messages if (uuid := as_text(message.get("uuid")))}
    thread = lineage(nodes, conversation.get("current_leaf_message_uuid"), "parent_message_uuid")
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
