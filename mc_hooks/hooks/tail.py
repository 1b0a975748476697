"""The last turn of a Claude Code transcript."""

import os

from mc_hooks.hooks import event

TAIL_BYTES = 512 * 1024


def last_turn(path: str) -> tuple[str, str]:
    """The latest reply, after the prompt that it answers. What is not in the tail is empty."""
    if not os.path.isfile(path):
        return "", ""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - TAIL_BYTES))
        lines = file.read(TAIL_BYTES).split(b"\n")
    reply = ""
    for line in reversed(lines):
        role, text = _message(line)
        if role == "assistant":
            reply = reply or text
        elif role == "user" and text and reply:
            return text, reply
    return "", reply


def _message(line: bytes) -> tuple[object, str]:
    try:
        record = event.parse(line.decode("utf-8-sig", "replace"))
    except (ValueError, TypeError, StopIteration, RecursionError):  # Cut short, or not an object.
        return None, ""
    message = record.get("message")
    if not isinstance(message, dict) or record.get("isMeta") or record.get("isSidechain"):
        return None, ""
    content = message.get("content")
    blocks = content if isinstance(content, list) else [{"text": content}]
    texts = (block.get("text") for block in blocks if isinstance(block, dict))
    return record.get("type"), "\n".join(text for text in texts if isinstance(text, str))
