"""What installing has in common for all agents. A session's opening imports this file."""

import json

from mc_hooks import agents
from mc_hooks.base import files
from mc_hooks.base.errors import Problem


def command(verb: str, agent: str, project: str | None) -> str:
    """The `install` or `uninstall` command for an agent, as the user types it."""
    for_agent = [] if agent == agents.DEFAULT else ["--agent", agent]
    return " ".join(["mc-hooks", verb, *for_agent, *(["--project"] if project else [])])


def events_in(path: str) -> set[str]:
    """The events for which a settings file has one of our hooks."""
    from mc_hooks.agents.installing import jsonc

    try:
        hooks = json.loads(jsonc.plain(files.read_text(path)))["hooks"]
        return {name for name, groups in hooks.items() if "mc-hook-" in str(groups)}
    except (OSError, Problem, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return set()  # `doctor` reports a file that cannot be read.
