"""Reading a hook's input, and leaving a note of it in the spool."""

import os
import sys
import time
from _json import encode_basestring_ascii, make_scanner  # `json` itself would import `re`.

from mc_hooks.base import off, paths

MAX_PAYLOAD_BYTES = 16 * 1024 * 1024


class _Decoding:
    strict = False
    object_hook = object_pairs_hook = array_hook = None
    parse_float = parse_int = parse_constant = float


def read() -> dict[str, str]:
    """The event's text fields, and a tool's as `tool_input.NAME`. Empty if hooks are off."""
    data = sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1)
    if os.environ.get("MC_HOOKS_EXTRACTING"):
        return {}
    try:
        if len(data) > MAX_PAYLOAD_BYTES:
            raise OverflowError
        text = data.decode("utf-8", "replace").lstrip("\ufeff \t\r\n")
        event = parse(text)
    except (OverflowError, RecursionError):
        spool({"skipped": "a hook event was past the limit of size or nesting"})
        return {}
    if isinstance(given := event.get("tool_input"), dict):
        event |= {f"tool_input.{name}": value for name, value in given.items()}
    fields = {name: value for name, value in event.items() if isinstance(value, str)}
    if off.disabled():
        for session in sessions(fields):
            off.mark(session, for_ever=True)
        return {}
    return fields


def parse(text: str) -> dict[str, object]:
    """A JSON object, read without importing `json`."""
    try:
        event = make_scanner(_Decoding)(text, 0)[0]  # type: ignore[arg-type]
    except (AttributeError, TypeError, SystemError):
        # The scanner is private: a new Python may change it, and it needs `json` to name an error.
        import json

        event = json.JSONDecoder(strict=False).raw_decode(text)[0]
    return dict(event)


def sessions(event: dict[str, str]) -> set[str]:
    """The session's id, and its transcript's name, which should be the same."""
    name = os.path.basename(event.get("transcript_path", "")).removesuffix(".jsonl")
    return {event.get("session_id", ""), name} - {""}


def file_of(event: dict[str, str]) -> str:
    """The file that a tool call reads or writes."""
    return event.get("tool_input.file_path") or event.get("tool_input.notebook_path", "")


def note(event: dict[str, str], trigger: str) -> None:
    """Tell the worker about a transcript. The note holds no message text."""
    if not event.get("transcript_path"):
        return
    reply = (
        event.get("last_assistant_message", "")
        if event.get("hook_event_name") != "StopFailure"
        else ""
    )
    spool({
        "trigger": trigger,
        "session_id": event.get("session_id", "")[:200],
        "transcript_path": os.path.abspath(os.path.expanduser(event["transcript_path"][:4096])),
        "cwd": event.get("cwd", "")[:4096],
        "project_dir": os.environ.get("CLAUDE_PROJECT_DIR", ""),
        "reply_chars": str(len(reply.strip())),
    })  # fmt: skip


def spool(fields: dict[str, str]) -> None:
    path = os.path.join(paths.folder("spool"), f"{time.time_ns()}-{os.getpid()}")
    with open(path + ".tmp", "wb") as file:
        file.write(as_json(fields).encode())
    os.replace(path + ".tmp", path + ".json")


def as_json(value: object) -> str:
    """JSON for text, and for objects of text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(k)}: {as_json(v)}" for k, v in value.items()) + "}"
    return encode_basestring_ascii(str(value))
