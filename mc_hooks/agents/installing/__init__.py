"""How an agent is told to start our hooks and our MCP server, with no need for PATH."""

import os
import re
import shlex
import sys
from pathlib import Path

from mc_hooks import agents
from mc_hooks.base import paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json

LAUNCHER = "mc_hooks/hooks/launch.py"
NOT_INHERITED = {"CLAUDE_PROJECT_DIR": "", "CLAUDE_CODE_SESSION_ID": ""}
"""For our MCP server in another agent, which a Claude Code in another project may have started."""
_PYTHON = Path(sys.executable).as_posix()
_LAUNCHER = (Path(__file__).parents[3] / LAUNCHER).as_posix()
_IN_UV_CACHE = re.compile(r"[/\\](?:archive|environments)-v\d+[/\\]")
_RUN_FILE = "import sys; __file__ = sys.argv.pop(1); exec(open(__file__, 'rb').read())"


def command(action: str, agent: str, project: str | None) -> str:
    """The `install` or `uninstall` command for an agent, as the user types it."""
    for_agent = [] if agent == agents.DEFAULT else ["--agent", agent]
    return " ".join(["mc-hooks", action, *for_agent, *(["--project"] if project else [])])


def check_location() -> None:
    if _IN_UV_CACHE.search(sys.prefix):
        raise Problem(
            "this copy of mc-hooks is in uv's cache, and hooks that point there would break when "
            "it is cleaned. Use `uv tool install` instead of `uvx`, then run `mc-hooks install`."
        )


def hook_command(words: list[str]) -> Json:
    """The `command` and `args` that run a hook's name and arguments without a shell.

    Python exits 2 if its script is gone, and that would erase the user's every prompt. This
    form exits 1 instead.
    """
    return {"command": _PYTHON, "args": ["-I", "-S", "-c", _RUN_FILE, _LAUNCHER, *words]}


def hooks(agent: str, table: dict[str, tuple[str, str]], fields: Json, on_failure: int = 1) -> Json:
    """An agent's `hooks` setting for a shell, from each event's hook and its matcher."""
    if os.name == "nt":
        raise Problem(f"the hooks for {agent} need a POSIX shell. On Windows, use it in WSL.")
    found = {}
    for event, (name, matcher) in table.items():
        line = shlex.join([_PYTHON, "-I", "-S", _LAUNCHER, name, f"--agent={agent}"])
        hook = {"type": "command", "command": f"{line} || exit {on_failure}"} | fields
        found[event] = [{"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]}]
    return found


def server_command() -> Json:
    if script := paths.program("mc-hooks", [os.path.dirname(sys.executable)]):
        return {"command": script, "args": ["mcp"]}
    return {"command": sys.executable, "args": ["-E", "-P", "-m", "mc_hooks", "mcp"]}
