"""Recognising `/mc`, which the prompt hook answers and capture leaves out."""


def is_ours(prompt: str) -> bool:
    """Claude Code puts a plugin's name before its commands."""
    return prompt.lstrip()[:20].lower().split()[:1] in (["/mc"], ["/mc-hooks:mc"])
