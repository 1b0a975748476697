"""The messages of a real team's sessions, which have almost no secrets in them."""

import gzip
import json

from tests.kit import SHARED

SESSIONS = SHARED / "replay" / "sessions.jsonl.gz"


def messages() -> list[str]:
    """The text of each message, with its tool calls and their results."""
    with gzip.open(SESSIONS) as sessions:
        lines = [line for session in sessions for line in json.loads(session)["lines"]]
    return ["\n".join(_strings(line["message"]["content"])) for line in lines if "message" in line]


def _strings(value: object) -> list[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in ("type", "id", "tool_use_id")]
    if isinstance(value, list):
        return [text for item in value for text in _strings(item)]
    return [value] if isinstance(value, str) else []
