"""Claude Code's `/mc` command and status line. Neither ever replaces one of the user's."""

import os
import re
import shlex

from mc_hooks.agents import installing
from mc_hooks.agents.installing import settings_files
from mc_hooks.agents.installing.entries import load
from mc_hooks.base import files, paths
from mc_hooks.base.records import Json

_OUR_COMMAND = "The prompt hook of mc-hooks answers"
_OUR_STATUS_LINE = re.compile(r"(?:'[^']*mc-hooks'|\S*mc-hooks|.* -E -P -m mc_hooks) statusline")


def add_command(settings: str) -> list[str]:
    """Claude Code hands a slash command to the prompt hook only if it knows the command."""
    if os.path.exists(path := _command_file(settings)) and not _is_our_command(path):
        return []
    return settings_files.save_text(path, files.read_text(paths.bundled("prompts", "mc.md")))


def remove_command(settings: str) -> list[str]:
    if not _is_our_command(path := _command_file(settings)):
        return []
    os.unlink(path)
    return [f"Removed {path}"]


def with_status_line(document: Json, *outranked: str) -> Json:
    """Return the settings with ours, unless they or the files that they outrank have another."""
    if any("statusLine" in without_status_line(each) for each in (document, *map(load, outranked))):
        return document
    server = installing.server_command()
    command = shlex.join([server["command"], *server["args"][:-1], "statusline"])
    ours = document.get("statusLine", {}) | {"type": "command", "command": command}
    return document | {"statusLine": ours}


def without_status_line(document: Json) -> Json:
    line = document.get("statusLine")
    command = str(line.get("command")) if isinstance(line, dict) else ""
    is_ours = _OUR_STATUS_LINE.fullmatch(command)
    return settings_files.with_part(document, "statusLine", {}) if is_ours else document


def _command_file(settings: str) -> str:
    return os.path.join(os.path.dirname(settings), "commands", "mc.md")


def _is_our_command(path: str) -> bool:
    return os.path.isfile(path) and _OUR_COMMAND in files.read_text(path)
