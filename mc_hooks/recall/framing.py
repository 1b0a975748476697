"""How stored text is put into an agent's context."""

import re

TAG = "mc-hooks-memory"
"""Capture leaves out whatever stands between these tags, so nothing is learned twice."""


def inert(text: str) -> str:
    """One line, with no tag that could close our block or one of the host's around it."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return re.sub(r"(?i)<(?= ?/| ?mc-hooks| ?system)", "‹", text) if "<" in text else text


def size(text: str) -> int:
    """Its length as Claude Code counts it, in UTF-16 units."""
    return len(text.encode("utf-16-le")) // 2
