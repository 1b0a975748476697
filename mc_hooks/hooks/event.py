"""Reading a hook's input, and leaving a note of it in the spool."""

import os
import sys
import time
from _json import encode_basestring_ascii, make_scanner  # `json` itself would import `re`.

from mc_hooks import agents
from mc_hooks.base import off, paths

MAX_PAYLOAD_BYTES = 16 * 1024 * 1024


class _Decoding:
    strict = False
    object_hook = object_pairs_hook = array_hook = None
    parse_float = parse_int = parse_constant = float


def agent() -> agents.Agent:
    """The agent that runs this hook: the one of `--agent=NAME`, or else Claude Code."""
    given = (argument.removeprefix("--agent=") for argument in sys.argv[1:])
    return agents.named(next((name for name in given if name in agents.NAMES), agents.DEFAULT))


def read() -> dict[str, str]:
    """The event's text fields, with a tool's as in `tool_input.NAME`. Empty if hooks are off."""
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
    for part in ("tool_input", "tool_response", "tool_result"):
        if isinstance(given := event.get(part), dict):
            event |= {f"{part}.{name}": value for name, value in given.items()}
    fields = {name: value for name, value in event.items() if isinstance(value, str)}
    if event.get("tool_input.run_in_background") or event.get("tool_input.is_background"):
        fields["background"] = "yes"
    if off.disabled():
        for session in sessions(fields):
            off.mark(session, for_ever=True)
            if "tool_name" not in fields:  # Once or twice in a turn is enough.
                off.note_lines(session, fields.get("transcript_path", ""))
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


def note(event: agents.Event, trigger: str) -> None:
    """Tell the worker about a transcript. The note holds no message text."""
    if event.transcript:
        fields = {
            "trigger": trigger,
            "session_id": event.session[:200],
            "transcript_path": os.path.abspath(os.path.expanduser(event.transcript[:4096])),
            "cwd": event.cwd[:4096],
            "project_dir": event.project_dir,
            "reply_chars": str(event.reply_chars),
        }
        try:
            spool(fields)
        except OSError:  # A full disk still has room for an empty file.
            open(paths.missed(event.transcript), "wb").close()


def spool(fields: dict[str, str]) -> None:
    path = os.path.join(paths.folder("spool"), f"{time.time_ns()}-{os.getpid()}")
    with open(path + ".tmp", "wb") as file:
        file.write(as_json(fields).encode())
    os.replace(path + ".tmp", path + ".json")


def as_json(value: object) -> str:
    """JSON for text, and for objects of text. A list has one on each line."""
    if isinstance(value, list):
        return "\n".join(map(as_json, value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(k)}: {as_json(v)}" for k, v in value.items()) + "}"
    return encode_basestring_ascii(str(value))
