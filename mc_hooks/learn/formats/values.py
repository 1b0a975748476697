"""Taking what is wanted from JSON in which any value may have any type."""

from typing import Any

from mc_hooks.base.records import Json


def as_text(value: Any) -> str | None:
    """A field that should be a string, or None if it is empty or something else."""
    return value if isinstance(value, str) and value else None


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def blocks(content: Any) -> list[Json]:
    """Message content, which may be a plain string, as a list of blocks."""
    if content is None:
        return []
    items = content if isinstance(content, list) else [content]
    if len(items) == 1 and isinstance(items[0], dict):  # Nearly always, and on a hot path.
        return items
    return [
        {"type": "text", "text": item} if isinstance(item, str) else item
        for item in items
        if isinstance(item, str | dict)
    ]


def text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(text for block in blocks(content) if (text := as_text(block.get("text"))))


def speech_in(content: Any) -> str:
    """The `text` blocks alone, without thinking or tool activity."""
    spoken = [block for block in blocks(content) if block.get("type") == "text"]
    return text_of(spoken).strip() if spoken else ""
