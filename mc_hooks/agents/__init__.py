"""Coding agents: one file each, each with an `AGENT`.

The hooks load these files, so whatever installing needs is imported inside the functions.
"""

import os

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from mc_hooks.agents.installing.entries import Entries
    from mc_hooks.base.records import Json

    Agrees = Callable[[str], bool] | None
    """Puts a question to the user, if there is one to ask."""

Output = dict[str, object] | list[dict[str, str]]
"""What a hook prints: an object, or one to a line."""
Result = tuple[str, str | None]
"""What `doctor` found, and the fix if it is a fault."""

DEFAULT = "claude-code"
NAMES = (DEFAULT, "codex", "copilot", "gemini", "opencode")

_SESSION_VARIABLES = (
    "CODEX_THREAD_ID", "COPILOT_AGENT_SESSION_ID", "OPENCODE_SESSION_ID", "CLAUDE_CODE_SESSION_ID",
)  # fmt: skip
_SHELL_MARKERS = ("COPILOT_CLI", "GEMINI_CLI", "OPENCODE", "CURSOR_AGENT")
"""Set for the commands of the agents that do not name their session."""

_MOMENTS: dict[str, tuple[str, ...]] = {
    "SessionStart": ("opening",),
    "SubagentStart": ("subagent",),
    "UserPromptSubmit": ("prompt",),
    "PreToolUse": ("guard", "tool"),
    "PostToolUseFailure": ("failure",),
    "Stop": ("end",),
}
_TRIGGERS = {"PreCompact": "precompact", "SessionEnd": "session-end"}
_FILE_FIELDS = [f"tool_input.{n}" for n in ("file_path", "filePath", "notebook_path", "path")]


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
        self.transcript = fields.get("transcript_path", "")
        self.cwd = fields.get("cwd", "")
        self.project_dir = ""
        self.prompt = fields.get("prompt", "")
        self.command = fields.get("tool_input.command", "")
        self.file = next(filter(None, map(fields.get, _FILE_FIELDS)), "")
        if (patch := self.command or fields.get("tool_input", "")).startswith("*** Begin Patch"):
            self.command, self.file = "", patch.partition(" File: ")[2].partition("\n")[0].strip()
        self.error = fields.get("error", "")
        self.reply_chars = 0
        """The length of a reply that the transcript may not hold yet."""
        self.fields = fields

    @property
    def context_is_new(self) -> bool:
        return "subagent" in self.moments or self.source in ("compact", "clear")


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

    def shown(self) -> str:
        return "\n".join(filter(None, [self.warning, self.notice]))


class Agent:
    """The defaults suit an agent whose hooks are modelled on Claude Code's.

    `project` is a project's folder, or None for the user's own files.
    """

    NAME: str
    TITLE: str
    PROGRAM: str
    ADVICE = PROJECT_ADVICE = ""
    """What the user has to know after `install`."""
    SETTINGS: tuple[str, ...] = ()
    """The folder of a project's settings, if they are laid out as Claude Code's."""
    home: "Callable[..., str]"
    """A path in the agent's own folder."""

    MOMENTS, TRIGGERS = _MOMENTS, _TRIGGERS

    def read(self, fields: dict[str, str]) -> Event | None:
        """The event that a hook's input describes, unless it is to be ignored."""
        return self.event(fields)

    def event(self, fields: dict[str, str]) -> Event:
        name = fields.get("hook_event_name", "")
        is_task = name == "PreToolUse" and fields.get("tool_name") in ("Agent", "Task")
        moments = ("task",) if is_task else self.MOMENTS.get(name, ())
        return Event(fields, moments, self.TRIGGERS.get(name, "stop"))

    def write(self, event: Event, answer: Answer) -> Output:
        """The hook's output. It never grants a permission."""
        if answer.holds and "guard" not in event.moments:
            return {"decision": "block", "reason": answer.text}
        said: dict[str, object] = {"additionalContext": answer.text} if answer.text else {}
        if answer.holds:
            said = {"permissionDecision": "deny", "permissionDecisionReason": answer.text}
        elif answer.subject:  # The permission dialog shows a tool's input.
            said = {"updatedInput": {"id": event.fields["tool_input.id"], "text": answer.subject}}
        specific = said and {"hookEventName": event.name, **said}
        output = {"hookSpecificOutput": specific, "systemMessage": answer.shown()}
        return {name: part for name, part in output.items() if part}

    def last_turn(self, event: Event) -> tuple[str, str]:
        """The latest reply, after the prompt that it answers. What is not in the tail is empty."""
        from json import loads

        from mc_hooks.base.files import tail_of

        reply = ""
        for line in reversed(tail_of(event.transcript).split(b"\n")):
            try:
                record = loads(line.decode("utf-8-sig", "replace"), strict=False)
                role, content = self.message_in(record)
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

    def message_in(self, record: "Json") -> tuple[object, object]:
        """The role, `user` or `assistant`, and the content of a line of the transcript."""
        is_aside = record.get("isMeta") or record.get("isSidechain")
        return None if is_aside else record["type"], record["message"]["content"]

    def entries(self, project: str | None) -> "Entries":
        raise NotImplementedError

    def obstacles(self, project: str | None) -> "Iterator[tuple[str, str]]":
        """Why the agent would skip our hooks in this folder, each with its fix."""
        from mc_hooks.agents.installing.entries import load

        for path in self.settings_files():
            if load(path, comments=True).get("disableAllHooks"):
                yield f"{self.TITLE} runs no hooks", f"take disableAllHooks out of {path}"

    def settings_files(self) -> list[str]:
        """The files that apply in this folder. A later one outranks an earlier one."""
        names = ("settings.json", "settings.local.json")
        here = (os.path.join(os.getcwd(), *self.SETTINGS, name) for name in names)
        return [*dict.fromkeys([self.home(names[0]), *here])] if self.SETTINGS else []

    def install(self, project: str | None, agrees: "Agrees") -> list[str]:
        """Add the hooks and the MCP server. Returns a line for each file that changed."""
        return self.entries(project).add()

    def uninstall(self, project: str | None) -> list[str]:
        """Remove what `install` added, and nothing else."""
        return self.entries(project).remove()

    def notes(self, project: str | None) -> list[str]:
        """What the user still has to do or to approve after `install`."""
        from mc_hooks.base import warnings

        found = [warnings.line(cause, fix) for cause, fix in self.obstacles(project)]
        return [*found, *filter(None, [project and self.PROJECT_ADVICE, self.ADVICE])]

    def check(self) -> "Iterator[Result]":
        """What `doctor` finds in this folder. Nothing if mc-hooks is not installed."""
        from mc_hooks.agents.installing import entries

        if found := entries.installed(self.entries(None), self.entries(os.getcwd())):
            yield from entries.check(found)
            yield from self.obstacles(found[-1].project)


def named(name: str) -> Agent:
    agent: Agent = __import__(f"{__name__}.{name.replace('-', '_')}", fromlist=["AGENT"]).AGENT
    return agent


def every() -> list[Agent]:
    return [named(name) for name in NAMES]


def session() -> str | None:
    """The id of the agent's session that started this process, if the agent gives it."""
    return next(filter(None, map(os.environ.get, _SESSION_VARIABLES)), None)


def started_this_process() -> bool:
    """Return whether an agent runs this command, which then does not count as the user's own."""
    return any(map(os.environ.get, (*_SESSION_VARIABLES, *_SHELL_MARKERS)))
