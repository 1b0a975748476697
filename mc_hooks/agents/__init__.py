"""Coding agents: one file each, each an `Agent`.

The hooks load these files, so whatever installing needs is imported inside the functions.
"""

import os

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from mc_hooks.agents.protocol import Agent

DEFAULT = "claude-code"
NAMES = (DEFAULT, "codex", "gemini", "opencode")

_SESSION_VARIABLES = ("CODEX_THREAD_ID", "OPENCODE_SESSION_ID", "CLAUDE_CODE_SESSION_ID")
_SHELL_MARKERS = ("GEMINI_CLI", "OPENCODE", "CURSOR_AGENT")
"""Set for the commands of the agents that do not name their session."""

_TAIL_BYTES = 512 * 1024


class Event:
    """What a hook was told, in terms that are the same for every agent.

    `moments` are what recall serves: opening, task, subagent, prompt, guard, tool, failure and end.
    `trigger` is why to capture: stop, precompact or session-end.
    """

    def __init__(self, fields: dict[str, str], moments: tuple[str, ...], trigger: str) -> None:
        self.name = fields.get("hook_event_name", "")
        self.moments = moments
        self.trigger = trigger
        self.session = fields.get("session_id", "")
        self.subagent = fields.get("agent_id") or ("subagent" if "subagent" in moments else "")
        self.source = fields.get("source", "")
        self.context_is_new = "subagent" in moments or self.source in ("compact", "clear")
        self.transcript = fields.get("transcript_path", "")
        self.cwd = fields.get("cwd", "")
        self.project_dir = ""
        self.prompt = fields.get("prompt", "")
        self.command = fields.get("tool_input.command", "")
        self.file = fields.get("tool_input.file_path", "")
        self.error = fields.get("error", "")
        self.reply_chars = 0
        """The length of a reply that the transcript may not hold yet."""
        self.fields = fields


class Answer:
    """What a hook says. `text` is for the model, and a `warning` or a `notice` for the user.

    With `holds`, `text` is why a command is held, or the reply to a prompt that no model gets.
    """

    def __init__(self, text: str = "", *, holds: bool = False, warning: str = "") -> None:
        self.text = text
        self.holds = holds
        self.warning = warning
        self.notice = ""
        self.subject = ""
        """At the moment of `consent`, the text of what the agent asks to retire or forget."""


def named(name: str) -> "Agent":
    agent: Agent = __import__(f"{__name__}.{name.replace('-', '_')}", fromlist=["NAME"])
    return agent


def every() -> "list[Agent]":
    return [named(name) for name in NAMES]


def session() -> str | None:
    """The id of the agent's session that started this process, if the agent gives it."""
    return next(filter(None, map(os.environ.get, _SESSION_VARIABLES)), None)


def started_this_process() -> bool:
    """Return whether an agent runs this command, which then does not count as the user's own."""
    return any(map(os.environ.get, (*_SESSION_VARIABLES, *_SHELL_MARKERS)))


def tail_of(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - _TAIL_BYTES))
        return file.read(_TAIL_BYTES)


def last_turn_in(
    path: str, message_in: "Callable[[dict[str, Any]], tuple[object, object]]"
) -> tuple[str, str]:
    """The latest reply, after the prompt that it answers. What is not in the tail is empty.

    `message_in` gives a record's role, `user` or `assistant`, and its content.
    """
    from json import loads

    reply = ""
    for line in reversed(tail_of(path).split(b"\n")):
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
