"""Claude Code: its events, its output and its installation."""

import os

from mc_hooks.agents import Answer, Event, last_turn_in
from mc_hooks.base import paths

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from mc_hooks.agents.installing.entries import Entries
    from mc_hooks.agents.protocol import Result
    from mc_hooks.base.records import Json

NAME = "claude-code"
TITLE = "Claude Code"
PROGRAM = "claude"
OLDEST_VERSION = "2.1.169"
"""The first with `--safe-mode`, which extraction needs."""

MOMENTS = {
    "SessionStart": ("opening",),
    "SubagentStart": ("subagent",),
    "UserPromptSubmit": ("prompt",),
    "PreToolUse": ("guard", "tool"),
    "PostToolUseFailure": ("failure",),
    "Stop": ("end",),
}
_OF_TOOLS = {"Agent": ("task",), "Task": ("task",), "forget": ("consent",), "retire": ("consent",)}
TRIGGERS = {"PreCompact": "precompact", "SessionEnd": "session-end"}


def home(*parts: str) -> str:
    return paths.claude(*parts)


def read(fields: dict[str, str]) -> Event | None:
    # Cursor can load these hooks too, but its transcripts and its output have other formats.
    if "cursor_version" in fields or "conversation_id" in fields:
        return None
    name = fields.get("hook_event_name", "")
    tool = fields.get("tool_name", "").rpartition("mc-hooks__")[2] if name == "PreToolUse" else ""
    event = Event(fields, _OF_TOOLS.get(tool) or MOMENTS.get(name, ()), TRIGGERS.get(name, "stop"))
    event.project_dir = os.environ.get("CLAUDE_PROJECT_DIR", "")
    event.file = event.file or fields.get("tool_input.notebook_path", "")
    if name != "StopFailure":
        event.reply_chars = len(fields.get("last_assistant_message", "").strip())
    return event


def write(event: Event, answer: Answer) -> dict[str, object]:
    if answer.holds and "prompt" in event.moments:
        return {"decision": "block", "reason": answer.text}
    if answer.holds and "end" in event.moments:
        return {"decision": "block", "reason": answer.text}
    output: dict[str, object] = {}
    if answer.text:
        held = {"permissionDecision": "deny", "permissionDecisionReason": answer.text}
        said = held if answer.holds else {"additionalContext": answer.text}
        output["hookSpecificOutput"] = {"hookEventName": event.name, **said}
    if answer.subject:  # The permission dialog shows a tool's input.
        given = {"id": event.fields["tool_input.id"], "text": answer.subject}
        output["hookSpecificOutput"] = {"hookEventName": event.name, "updatedInput": given}
    if shown := "\n".join(filter(None, [answer.warning, answer.notice])):
        output["systemMessage"] = shown
    return output


def last_turn(event: Event) -> tuple[str, str]:
    return last_turn_in(event.transcript, _message_in)


def _message_in(record: "Json") -> tuple[object, object]:
    is_aside = record.get("isMeta") or record.get("isSidechain")
    return None if is_aside else record["type"], record["message"]["content"]


def install(project: str | None) -> list[str]:
    """Add the hooks, the MCP server, `/mc` and the status line, unless the plugin is there."""
    from mc_hooks.agents.installing import extras

    entries = _entries(project)
    if plugin := _plugin_for(entries):
        # A plugin that only this project enables cannot stand in for the user's hooks elsewhere.
        return _remove(entries) if plugin in (entries.hooks_file, home("settings.json")) else []
    # With `alwaysLoad`, the first request waits for the server's tools instead of going without.
    server = {"type": "stdio", "alwaysLoad": True}
    changes = entries.add(
        wanted_hooks(), server, lambda new: extras.with_status_line(new, home("settings.json"))
    )
    return changes + extras.add_command(entries.hooks_file)


def uninstall(project: str | None) -> list[str]:
    from mc_hooks.agents.installing import allowed_tools

    entries = _entries(project)
    return _remove(entries) + allowed_tools.remove(entries.hooks_file)


def _remove(entries: "Entries") -> list[str]:
    from mc_hooks.agents.installing import extras

    return entries.remove(extras.without_status_line) + extras.remove_command(entries.hooks_file)


def allow_read_only_tools(project: str | None, agrees: "Callable[[str], bool]") -> list[str]:
    """Ask whether the tools that change no memory may run unasked, unless the settings say."""
    from mc_hooks.agents.installing import allowed_tools

    entries = _entries(project)
    server = "plugin_mc-hooks_mc-hooks" if _plugin_for(entries) else "mc-hooks"
    rules = allowed_tools.missing(entries.hooks_file, server)
    tools = ", ".join(rule.rpartition("__")[2] for rule in rules)
    question = f"Let {TITLE} search, and keep its journal ({tools}), without asking each time?"
    return allowed_tools.add(entries.hooks_file, rules) if rules and agrees(question) else []


def wanted_hooks() -> "Json":
    """The hooks of `hooks.json`, with commands that need no shell and no PATH, and start fast."""
    from mc_hooks.agents import installing
    from mc_hooks.agents.installing import entries

    document = entries.load(paths.bundled("hooks.json"))
    for _, _, hook in entries.each_hook(document):
        _, command = entries.PLUGIN_COMMAND.findall(hook["command"])[0]
        hook |= installing.hook_command(command.split(), shell=False)
    return dict(document["hooks"])


def notes(project: str | None) -> list[str]:
    from mc_hooks.base import warnings

    entries = _entries(project)
    found = [warnings.line(cause, fix) for cause, fix in _hooks_disabled()]
    if plugin := _plugin_for(entries):
        found.append(
            f"The plugin is enabled in {plugin} and brings the hooks and the MCP server, so none "
            "were added. To use `install` instead, first run `claude plugin uninstall mc-hooks`."
        )
        if entries.has_hooks():
            found.append(
                f"{entries.hooks_file} has the hooks too. `mc-hooks uninstall` takes them out."
            )
    return found


def check() -> "Iterator[Result]":
    from dataclasses import replace

    from mc_hooks.agents.installing import entries

    here = _entries(os.getcwd())
    local = replace(here, hooks_file=_settings_files(os.getcwd())[-1])
    found = entries.installed(_entries(None), here, local)
    plugin = _plugin_enabled_in(_settings_files(os.getcwd()))
    if not (found or plugin):
        return
    yield from _hooks_disabled()
    if found and plugin:
        places = " and ".join(each.hooks_file for each in found)
        yield f"installed twice: {places} and the plugin", found[-1].command("uninstall")
    yield from [_check_plugin()] if plugin else entries.check(found, wanted_hooks())
    yield from _too_old()


def _too_old() -> "Iterator[tuple[str, str]]":
    import re
    import subprocess

    if not (path := paths.program(PROGRAM)):
        return  # An editor may bring its own copy, which is not on PATH.
    try:
        said = subprocess.run(
            [path, "--version"], input=b"", capture_output=True, timeout=10
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return
    if found := re.match(r"\d+\.\d+\.\d+", said.decode(errors="replace")):
        version, oldest = ([*map(int, each.split("."))] for each in (found[0], OLDEST_VERSION))
        if version < oldest:
            cause = f"{TITLE} is {found[0]}, and mc-hooks needs {OLDEST_VERSION} or later"
            yield cause, "claude update"


def _entries(project: str | None) -> "Entries":
    from mc_hooks.agents.installing.entries import Entries

    if project:
        hooks, servers = _settings_files(project)[1], os.path.join(project, ".mcp.json")
    else:
        beside = home() if os.environ.get("CLAUDE_CONFIG_DIR") else os.path.expanduser("~")
        hooks, servers = home("settings.json"), os.path.join(beside, ".claude.json")
    return Entries(agent=NAME, project=project, hooks_file=hooks, servers_file=servers)


def _settings_files(folder: str) -> list[str]:
    """The files that apply in this folder. A later one outranks an earlier one."""
    names = ("settings.json", "settings.local.json")
    return [home("settings.json"), *(os.path.join(folder, ".claude", name) for name in names)]


def _check_plugin() -> "Result":
    from pathlib import Path

    if not (program := paths.program("mc-hook-observe")):
        return "the plugin's commands are not on PATH", "uv tool update-shell"
    if b"mc_hooks" not in Path(program).read_bytes():
        fix = "claude plugin uninstall mc-hooks && mc-hooks install"
        return f"the plugin runs {program}, which belongs to another tool", fix
    return "from the plugin", None


def _plugin_for(entries: "Entries") -> str | None:
    """The settings file that enables the plugin, in the entries' own file or for this folder."""
    own = _plugin_enabled_in([entries.hooks_file])
    return own or _plugin_enabled_in(_settings_files(os.getcwd()))


def _plugin_enabled_in(files: list[str]) -> str | None:
    from mc_hooks.agents.installing.entries import load

    decided = {
        name: path if enabled else None
        for path in files
        for name, enabled in load(path).get("enabledPlugins", {}).items()
        if name.startswith("mc-hooks@")
    }
    return next(filter(None, decided.values()), None)


def _hooks_disabled() -> "Iterator[tuple[str, str]]":
    from mc_hooks.agents.installing.entries import load

    for path in dict.fromkeys(_settings_files(os.getcwd())):
        if load(path).get("disableAllHooks"):
            yield "Claude Code runs no hooks", f"take disableAllHooks out of {path}"
