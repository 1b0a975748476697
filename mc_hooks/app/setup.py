"""Installing, and telling how things stand."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, TypedDict, cast

from mc_hooks import agents
from mc_hooks.agents import Agent, Result
from mc_hooks.app import config
from mc_hooks.app.core import Core
from mc_hooks.base import clock, paths, project, switch, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.settings import Settings
from mc_hooks.store import projects
from mc_hooks.store.db import check_sqlite, peek

if TYPE_CHECKING:
    from mc_hooks.agents import Agrees
    from mc_hooks.app.doctor import Finding, Status

AGENTS = agents.NAMES
"""The first is the default."""


class Installed(TypedDict):
    changes: list[str]
    notes: list[str]
    """What is left to do."""
    found: list[str]
    """The other agents on this machine that have no hooks of ours."""
    problems: list[str]
    backend: str
    payer: str


class Uninstalled(TypedDict):
    changes: list[str]
    notes: list[str]
    titles: list[str]
    others: list[str]
    """A sentence for each other agent that still has our hooks."""


class Glance(TypedDict):
    off: bool
    recalled: int
    learned: int
    review: bool
    warning: str | None


class Setup(Core):
    def install(self, names: Collection[str], project: str | None, allows: Agrees) -> Installed:
        """`allows` is asked whether Claude Code may search and journal without a question."""
        import sqlite3

        from mc_hooks.agents import claude_code, installing
        from mc_hooks.store import schema

        check_sqlite()
        installing.check_location()
        backend, payer = self._choose_backend()
        changes, refusals = _install_each(asked := _chosen(names), project, allows)
        chosen = [agent for agent in asked if agent not in refusals]
        notes = [note for agent in chosen for note in agent.notes(project)]
        for detail, fix in (result for agent in chosen for result in _findings(agent)):
            if detail.startswith("installed twice"):
                notes.append(f"It is {detail}. One is enough: `{fix}` takes the other out.")
        if claude_code.AGENT in chosen and (login := withheld_login()):
            notes.append(warnings.line(*login))
        with suppress(Problem, sqlite3.Error):  # `doctor` reports a store that cannot be opened.
            if schema.exists():
                self.open()
        others = (agent for agent in agents.every() if agent not in asked)
        return Installed(
            changes=changes,
            notes=notes,
            found=[agent.NAME for agent in others if is_present(agent) and not is_installed(agent)],
            problems=[f"{agent.TITLE} was left out: {cause}" for agent, cause in refusals.items()],
            backend=backend,
            payer=payer,
        )

    def uninstall(self, names: Collection[str], project: str | None) -> Uninstalled:
        from mc_hooks.agents.installing import command

        chosen = _chosen(names)
        return Uninstalled(
            changes=[line for agent in chosen for line in agent.uninstall(project)],
            notes=[note for agent in chosen for note in _left_behind(agent, project)],
            titles=[agent.TITLE for agent in chosen],
            others=[
                f"It is still installed for {agent.TITLE}: "
                f"see `{command('uninstall', agent.NAME, project)}`."
                for agent in agents.every()
                if agent not in chosen and is_installed(agent)
            ],
        )

    def open(self) -> None:
        """Open the store now, which migrates it, or raises if it cannot be used."""
        _ = self._db

    def doctor(self, *, test_call: bool = False, whole_store: bool = True) -> list[Finding]:
        from mc_hooks.app import doctor

        return doctor.examine(test_call=test_call, whole_store=whole_store)

    def status(self) -> Status:
        from mc_hooks.app import watch
        from mc_hooks.base import errorlog
        from mc_hooks.learn import spool
        from mc_hooks.store import ledger, schema, windows

        db = self._db
        status = ledger.counts(db) | {
            "home": paths.home(),
            "spooled": len(spool.entries()),
            "skipped": ledger.count_skipped(db),
            "unparsed_replies": [
                {"id": window.id, "session": window.session, "reply": (window.reply or "")[:200]}
                for window in windows.matching(db, state="unparsed")[:5]
            ],
            "spend": {
                "today": ledger.spend(db, clock.midnight()),
                "last_30_days": ledger.spend(db, clock.midnight() - 29 * clock.DAY),
                "daily_budget_usd": self.settings.number("daily-budget-usd"),
            },
            "warning": warnings.summary(),
            "warnings": [
                {"topic": topic, "cause": cause, "fix": fix}
                for topic, (cause, fix) in warnings.standing().items()
            ],
            "config": config.misspelt(self.settings),
            "last_error": errorlog.last(),
            "damaged": [str(path) for path in schema.damaged_files()],
            "daemon": watch.daemon_pid(),
        }
        return cast("Status", status)

    def glance(self, session: str) -> Glance:
        """How memory stands in a session here. Like a hook, it never creates, migrates or waits."""
        from mc_hooks.base import off
        from mc_hooks.recall import injected
        from mc_hooks.store import news

        place, db = self.place or project.here(), peek()
        if db:
            self.callback(db.close)
        is_off = projects.is_off(db, place) if db else switch.is_off(place)
        return Glance(
            off=is_off or off.disabled() or off.until(session) == off.FOR_EVER,
            recalled=len({id_ for entry in injected.of_session(session) for id_ in entry.ids}),
            learned=len(news.taught(db, session)) if db else 0,
            review=bool(db and news.awaits_review(db, projects.find(db, place))),
            warning=warnings.summary(),
        )

    def _choose_backend(self) -> tuple[str, str]:
        """A hook's PATH and environment are not the shell's, so `auto` is decided here."""
        from mc_hooks.learn import backends
        from mc_hooks.learn.backends import claude, protocol

        for name in ("claude", "codex"):
            program = paths.program(name) or protocol.find_program(name, self.settings)
            config.store({f"{name}-path": program})
        with claude.hook_environment():
            wanted = (now := Settings()).text("llm-backend")
            config.store({"auto-backend": backends.detect(now) if wanted == "auto" else wanted})
            backend = backends.configured(Settings())
            return backend.name, backend.payer


def _chosen(names: Collection[str]) -> list[Agent]:
    return [agent for agent in agents.every() if {agent.NAME, "all"} & {*names}]


def _install_each(
    chosen: list[Agent], project: str | None, allows: Agrees
) -> tuple[list[str], dict[Agent, str]]:
    """One agent's broken settings do not keep the others from being installed."""
    changes, refusals = [], {}
    for agent in chosen:
        try:
            changes += agent.install(project, allows)
        except Problem as problem:
            if len(chosen) == 1:
                raise
            refusals[agent] = str(problem)
    return changes, refusals


def is_present(agent: Agent) -> bool:
    return bool(paths.program(agent.PROGRAM)) or os.path.isdir(agent.home())


def suggestion(name: str) -> str:
    from mc_hooks.agents import installing

    title, command = agents.named(name).TITLE, installing.command("install", name, None)
    return f"{title} is on this machine too: `{command}` gives it the same memory"


def withheld_login() -> tuple[str, str] | None:
    """The cause and the fix, if the only login is one that a hook does not inherit."""
    from mc_hooks.learn import backends
    from mc_hooks.learn.backends import claude

    if not os.environ.get(claude.WITHHELD):
        return None
    with claude.hook_environment():
        backend = backends.configured(Settings())
        if not isinstance(backend, claude.Claude) or backend.has_login:
            return None
    return f"Claude Code keeps {claude.WITHHELD} from its hooks and the worker", claude.LOG_IN


def is_installed(agent: Agent) -> bool:
    try:
        return any(agent.check())
    except (Problem, OSError):  # `doctor` reports a file that cannot be read.
        return True


def _left_behind(agent: Agent, project: str | None) -> list[str]:
    """Say which hooks still run in this folder, after `uninstall` for the user or a project."""
    from mc_hooks.agents import installing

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
