"""What installing has in common for all agents."""

from mc_hooks import agents


def command(action: str, agent: str, project: str | None) -> str:
    """The `install` or `uninstall` command for an agent, as the user types it."""
    for_agent = [] if agent == agents.DEFAULT else ["--agent", agent]
    return " ".join(["mc-hooks", action, *for_agent, *(["--project"] if project else [])])
