"""Claude Code's status line. It never replaces the user's own."""

import re
import shlex

from mc_hooks.agents import installing
from mc_hooks.agents.installing import settings_files
from mc_hooks.agents.installing.entries import load
from mc_hooks.base.records import Json

_OUR_STATUS_LINE = re.compile(r"(?:'[^']*mc-hooks'|\S*mc-hooks|.* -E -P -m mc_hooks) statusline")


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
