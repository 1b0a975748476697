"""How stored text is put into an agent's context."""

import re

TAG = "mc-hooks-memory"
"""Capture leaves out whatever stands between these tags, so nothing is learned twice."""


def inert(text: str) -> str:
    """Return the text as one line, with no tag that could close our block or the agent's."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return re.sub(r"(?i)<(?= ?/| ?mc-hooks| ?system)", "‹", text) if "<" in text else text


def size(text: str) -> int:
    """Return the length in UTF-16 units, which is how Claude Code counts it."""
    return len(text.encode("utf-16-le")) // 2
