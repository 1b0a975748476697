"""Claude Code: its events, its output and its installation."""

import os

from mc_hooks.agents import Agent, Event, Result
from mc_hooks.base import paths

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterator

    from mc_hooks.agents import Agrees
    from mc_hooks.agents.installing.entries import Entries
    from mc_hooks.base.records import Json

OLDEST_VERSION = "2.1.169"
"""The first with `--safe-mode`, which extraction needs."""
_NOT_IN_COPILOT = {"bash": "exit 0", "powershell": "exit 0"}
"""Copilot CLI runs these instead. It would run `command` without `args`, and then deny tools."""


class ClaudeCode(Agent):
    NAME = "claude-code"
    TITLE = "Claude Code"
    PROGRAM = "claude"
    SETTINGS = (".claude",)
    home = staticmethod(paths.claude)

    def read(self, fields: dict[str, str]) -> Event | None:
        # Cursor and Copilot CLI can load these hooks too, but have other formats.
        if {"cursor_version", "conversation_id"} & {*fields} or "COPILOT_PROJECT_DIR" in os.environ:
            return None
        event = self.event(fields)
        tool = fields.get("tool_name", "").rpartition("mc-hooks__")[2]
        if event.name == "PreToolUse" and tool in ("forget", "retire"):
            event.moments = ("consent",)
        event.project_dir = os.environ.get("CLAUDE_PROJECT_DIR", "")
        if event.name != "StopFailure":
            event.reply_chars = len(fields.get("last_assistant_message", "").strip())
        return event

    def entries(self, project: str | None) -> "Entries":
        from mc_hooks.agents.installing.entries import Entries

        folder = os.path.join(project, ".claude") if project else self.home()
        beside = folder if os.environ.get("CLAUDE_CONFIG_DIR") else os.path.expanduser("~")
        servers = (project, ".mcp.json") if project else (beside, ".claude.json")
        return Entries(
            agent=self.NAME,
            project=project,
            hooks_file=os.path.join(folder, "settings.json"),
            hooks=wanted_hooks,
            servers_file=os.path.join(*servers),
            # With `alwaysLoad`, the first request waits for the server's tools.
            server={"type": "stdio", "alwaysLoad": True},
            command_file=os.path.join(folder, "commands", "mc.md"),
        )

    def install(self, project: str | None, agrees: "Agrees") -> list[str]:
        """Add the hooks, the MCP server, `/mc` and the status line, unless the plugin is there."""
        from mc_hooks.agents.installing import allowed_tools, settings_files
        from mc_hooks.agents.installing.allowed_tools import with_rules
        from mc_hooks.agents.installing.status_line import with_status_line, without_status_line

        entries, users = self.entries(project), self.home("settings.json")
        path, plugin = entries.hooks_file, _plugin_for(entries)
        server = "plugin_mc-hooks_mc-hooks" if plugin else "mc-hooks"
        rules = allowed_tools.agreed(path, server, agrees) if agrees else []
        if not plugin:
            changes = entries.add(lambda new: with_rules(with_status_line(new, users), rules))
        elif plugin in (path, users):
            changes = entries.remove(lambda new: with_rules(without_status_line(new), rules))
        else:  # A plugin that only this project enables cannot stand in for the user's hooks.
            old = settings_files.load(path)
            changes = settings_files.save(path, old, with_rules(old, rules))
        allowed_tools.note(path, [*allowed_tools.added_to(path), *rules])
        return changes

    def uninstall(self, project: str | None) -> list[str]:
        from mc_hooks.agents.installing.allowed_tools import added_to, note, without_rules
        from mc_hooks.agents.installing.status_line import without_status_line

        rules = added_to((entries := self.entries(project)).hooks_file)
        changes = entries.remove(lambda new: without_rules(without_status_line(new), rules))
        note(entries.hooks_file, [])
        return changes

    def notes(self, project: str | None) -> list[str]:
        entries, found = self.entries(project), super().notes(project)
        if plugin := _plugin_for(entries):
            found.append(
                f"The plugin is enabled in {plugin} and brings the hooks and the MCP server, so "
                "none were added. To use `install` instead, first run "
                "`claude plugin uninstall mc-hooks`."
            )
            if entries.has_hooks():
                file = entries.hooks_file
                found.append(f"{file} has the hooks too. `mc-hooks uninstall` takes them out.")
        return found

    def check(self) -> "Iterator[Result]":
        from dataclasses import replace

        from mc_hooks.agents.installing import entries

        here = self.entries(os.getcwd())
        local = replace(here, hooks_file=self.settings_files()[-1])
        found = entries.installed(self.entries(None), here, local)
        plugin = _plugin_enabled_in(self.settings_files())
        if not (found or plugin):
            return
        yield from self.obstacles(None)
        if found and plugin:
            places = " and ".join(each.hooks_file for each in found)
            yield f"installed twice: {places} and the plugin", found[-1].command("uninstall")
        yield from [_check_plugin()] if plugin else entries.check(found)
        yield from _too_old()


AGENT = ClaudeCode()


def wanted_hooks() -> "Json":
    """The hooks of `hooks.json`, with commands that need no shell and no PATH, and start fast."""
    from mc_hooks.agents import installing
    from mc_hooks.agents.installing import entries

    document = entries.load(paths.bundled("hooks.json"))
    for _, _, hook in entries.each_hook(document):
        _, command = entries.PLUGIN_COMMAND.findall(hook["command"])[0]
        hook |= installing.hook_command(command.split()) | _NOT_IN_COPILOT
    return dict(document["hooks"])


def _too_old() -> "Iterator[tuple[str, str]]":
    import re
    import subprocess

    if not (path := paths.program(AGENT.PROGRAM)):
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
            cause = f"Claude Code is {found[0]}, and mc-hooks needs {OLDEST_VERSION} or later"
            yield cause, "claude update"


def _check_plugin() -> Result:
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
    return own or _plugin_enabled_in(AGENT.settings_files())


def _plugin_enabled_in(files: list[str]) -> str | None:
    from mc_hooks.agents.installing.entries import load

    decided = {
        name: path if enabled else None
        for path in files
        for name, enabled in load(path).get("enabledPlugins", {}).items()
        if name.startswith("mc-hooks@")
    }
    return next(filter(None, decided.values()), None)
