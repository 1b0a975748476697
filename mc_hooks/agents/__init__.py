"""Coding agents: one file each, each an `Agent`.

The hooks load these files, so whatever installing needs is imported inside the functions.
"""

import os

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from mc_hooks.agents.protocol import Agent

DEFAULT = "claude-code"
NAMES = (DEFAULT, "codex", "gemini", "opencode")

_SESSION_VARIABLES = ("CODEX_THREAD_ID", "OPENCODE_SESSION_ID", "CLAUDE_CODE_SESSION_ID")
_SHELL_MARKERS = ("GEMINI_CLI", "OPENCODE", "CURSOR_AGENT")
"""Set for the commands of the agents that do not name their session."""


class Event:
    """What a hook was told, in terms that are the same for every agent.

    `moments` are what recall serves: opening, subagent, prompt, guard, tool and failure. `trigger`
    is why to capture: stop, precompact or session-end.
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
    """What a hook says. `text` is for the model, and with `holds` it is why a command is held."""

    def __init__(self, text: str = "", *, holds: bool = False, warning: str = "") -> None:
        self.text = text
        self.holds = holds
        self.warning = warning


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
