"""The end of a transcript in JSON Lines."""

import os

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

TAIL_BYTES = 512 * 1024


def read(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - TAIL_BYTES))
        return file.read(TAIL_BYTES)


def last_turn(
    path: str, message_in: "Callable[[dict[str, Any]], tuple[object, object]]"
) -> tuple[str, str]:
    """The latest reply, after the prompt that it answers. What is not in the tail is empty.

    `message_in` gives a record's role, `user` or `assistant`, and its content.
    """
    from json import loads

    reply = ""
    for line in reversed(read(path).split(b"\n")):
        try:
            role, content = message_in(loads(line.decode("utf-8-sig", "replace"), strict=False))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue  # The line is cut short, or is no message.
        blocks = content if isinstance(content, list) else [{"text": content}]
        texts = (block.get("text") for block in blocks if isinstance(block, dict))
        text = "\n".join(text for text in texts if isinstance(text, str))
        if role == "assistant":
            reply = reply or text
        elif role == "user" and text and reply:
            return text, reply
    return "", reply
