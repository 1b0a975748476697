"""What installing has in common for all agents. A session's opening imports this file."""

import json

from mc_hooks import agents
from mc_hooks.base import files
from mc_hooks.base.errors import Problem


def command(action: str, agent: str, project: str | None) -> str:
    """The `install` or `uninstall` command for an agent, as the user types it."""
    for_agent = [] if agent == agents.DEFAULT else ["--agent", agent]
    return " ".join(["mc-hooks", action, *for_agent, *(["--project"] if project else [])])


def missing_events(wanted: set[str], user_file: str, project_file: str) -> tuple[set[str], bool]:
    """Return the events that an installation lacks, and whether it is in the user's file."""
    for_user = events_in(user_file)
    installed = for_user | events_in(project_file)
    return wanted - installed if installed else set(), bool(for_user)


def events_in(path: str) -> set[str]:
    """The events for which a settings file has one of our hooks."""
    from mc_hooks.agents.installing import jsonc

    try:
        hooks = json.loads(jsonc.plain(files.read_text(path)))["hooks"]
        return {name for name, groups in hooks.items() if "mc-hook-" in str(groups)}
    except (OSError, Problem, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return set()  # `doctor` reports a file that cannot be read.
