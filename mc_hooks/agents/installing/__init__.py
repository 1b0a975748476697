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


def hook_command(words: list[str], *, shell: bool) -> Json:
    """The `command` that runs a hook's name and arguments, with `args` if there is no shell.

    Python exits 2 if its script is gone, and that would erase the user's every prompt. Both
    forms exit 1 instead.
    """
    python = Path(sys.executable).as_posix()
    launcher = (Path(__file__).parents[3] / LAUNCHER).as_posix()
    if shell:
        return {"command": f"{shlex.join([python, '-I', '-S', launcher, *words])} || exit 1"}
    return {"command": python, "args": ["-I", "-S", "-c", _RUN_FILE, launcher, *words]}


def hooks(agent: str, table: dict[str, tuple[str, str, Json]]) -> Json:
    """An agent's `hooks` setting, from each event's hook, its matcher and its other fields."""
    if os.name == "nt":
        raise Problem(f"the hooks for {agent} need a POSIX shell. On Windows, use it in WSL.")
    found = {}
    for event, (name, matcher, fields) in table.items():
        hook = {"type": "command"} | hook_command([name, f"--agent={agent}"], shell=True) | fields
        found[event] = [{"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]}]
    return found


def server_command() -> Json:
    if script := paths.program("mc-hooks", [os.path.dirname(sys.executable)]):
        return {"command": script, "args": ["mcp"]}
    return {"command": sys.executable, "args": ["-E", "-P", "-m", "mc_hooks", "mcp"]}
