"""The steps of `install` that are the same for every agent."""

import os
import shutil
import sqlite3
from contextlib import suppress

from mc_hooks import agents
from mc_hooks.agents import claude_code, installing
from mc_hooks.agents.installing import launching
from mc_hooks.agents.protocol import Agent, Result
from mc_hooks.app import config
from mc_hooks.app.opening import open_store
from mc_hooks.base import warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.base.settings import Settings
from mc_hooks.learn import backends
from mc_hooks.learn.backends import claude, programs
from mc_hooks.memory import masking
from mc_hooks.store import schema
from mc_hooks.store.db import check_sqlite


def install(chosen: list[Agent], project: str | None) -> Json:
    """Return the `changes` to files, `notes` on what is left to do, the `backend` and `payer`.

    `found` names the other agents on this machine that have no hooks of ours.
    """
    check_sqlite()
    launching.check_location()
    settings = Settings()
    for name in ("claude", "codex"):
        program = shutil.which(name) or programs.find(name, settings)
        config.store({f"{name}-path": program and os.path.abspath(program)})
    # A hook's PATH and environment are not the shell's, so `auto` is decided here.
    with claude.hook_environment():
        settings = Settings()
        wanted = settings.text("llm-backend")
        config.store({"auto-backend": backends.detect(settings) if wanted == "auto" else wanted})
        backend = backends.configured(Settings())
        about = {"backend": backend.name, "payer": backend.payer}
    changes, refusals = _install_each(chosen, project)
    chosen = [agent for agent in chosen if agent not in refusals]
    notes = [note for agent in chosen for note in agent.notes(project)]
    for detail, fix in (result for agent in chosen for result in _findings(agent)):
        if detail.startswith("installed twice"):
            notes.append(f"It is {detail}. One is enough: `{fix}` takes the other out.")
    if claude_code in chosen and (login := withheld_login()):
        notes.append(warnings.line(*login))
    if schema.exists():
        # `doctor` reports a store that cannot be opened.
        with suppress(Problem, sqlite3.Error), open_store() as db:
            notes += filter(None, [masking.offer(db)])
    others = (agent for agent in agents.every() if agent not in (*chosen, *refusals))
    found = [agent.NAME for agent in others if is_present(agent) and not is_installed(agent)]
    problems = [f"{agent.TITLE} was left out: {cause}" for agent, cause in refusals.items()]
    return {"changes": changes, "notes": notes, "found": found, "problems": problems} | about


def _install_each(chosen: list[Agent], project: str | None) -> tuple[list[str], dict[Agent, str]]:
    """One agent's broken settings do not keep the others from being installed."""
    changes, refusals = [], {}
    for agent in chosen:
        try:
            changes += agent.install(project)
        except Problem as problem:
            if len(chosen) == 1:
                raise
            refusals[agent] = str(problem)
    return changes, refusals


def is_present(agent: Agent) -> bool:
    return bool(shutil.which(agent.PROGRAM)) or os.path.isdir(agent.home())


def suggestion(agent: Agent) -> str:
    command = installing.command("install", agent.NAME, None)
    return f"{agent.TITLE} is on this machine too: `{command}` gives it the same memory"


def withheld_login() -> tuple[str, str] | None:
    """The cause and the fix, if the only login is one that a hook does not inherit."""
    if not os.environ.get(claude.WITHHELD):
        return None
    with claude.hook_environment():
        backend = backends.configured(Settings())
        if not isinstance(backend, claude.Claude) or backend.has_login:
            return None
    return (
        f"Claude Code keeps {claude.WITHHELD} from its hooks and the worker",
        claude.LOG_IN,
    )


def is_installed(agent: Agent) -> bool:
    try:
        return any(agent.check())
    except (Problem, OSError):  # `doctor` reports a file that cannot be read.
        return True


def left_behind(agent: Agent, project: str | None) -> list[str]:
    """Say which hooks still run in this folder, after `uninstall` for the user or a project."""
    other = installing.command("uninstall", agent.NAME, None if project else os.getcwd())
    found = [detail for detail, _ in _findings(agent)]
    if not found:
        return []
    if any("the plugin" in detail for detail in found):
        other = "claude plugin uninstall mc-hooks"
    return [f"{agent.TITLE} still has hooks here ({found[-1]}): `{other}` takes them out."]


def _findings(agent: Agent) -> list[Result]:
    try:
        return list(agent.check())
    except (Problem, OSError):  # `doctor` reports a file that cannot be read.
        return []
