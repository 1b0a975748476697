"""Checks of the set-up. Each fault comes with its cause and a fix."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from mc_hooks import agents, llm
from mc_hooks.agents.protocol import Result
from mc_hooks.base import clock, errorlog, paths, project, settings, switch, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count
from mc_hooks.extract import backoff, budget, endpoints, prompt, schema
from mc_hooks.extract.run import Run
from mc_hooks.llm import claude_settings
from mc_hooks.llm.protocol import Backend, CallFailed, Request
from mc_hooks.memory import masking
from mc_hooks.memory.opening import open_store
from mc_hooks.setup import config, install
from mc_hooks.setup.status import condition
from mc_hooks.sources import declared, timelines
from mc_hooks.store import database, windows
from mc_hooks.store.connection import transaction
from mc_hooks.store.repair import damaged_files
from mc_hooks.sync import importers, rounds

_TEST_PROMPT = 'This is a test of the connection. Reply with {"facts": []} and no other items.'


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "fault", "past"]
    """`past` is an error that was logged, and whose cause is gone."""
    detail: str
    """What was found. For a fault, its cause."""
    fix: str | None = None

    @property
    def ok(self) -> bool:
        return self.status != "fault"


def examine(*, test_call: bool = False, whole_store: bool = True) -> list[Finding]:
    """Run every check. Without `test_call`, the back end is judged by the worker's last call.

    The test call costs money and changes the process's environment, so a server should not make it.
    Reading the `whole_store` for damage takes seconds once it is large.
    """
    again = "fix that, then: mc-hooks doctor"
    checks: list[tuple[str, Callable[[], Iterator[Result]], str]] = [
        ("settings", _settings, f"edit {paths.home('config.toml')}"),
        ("hooks", partial(_agent, agents.DEFAULT), "fix that file, then: mc-hooks install"),
        *((name, partial(_agent, name), again) for name in agents.NAMES[1:]),
        ("back end", _tested_backend if test_call else _backend, again),
        ("database", partial(_database, whole_store), again),
        ("secrets", partial(_old_secrets, search=test_call), again),
        ("queue", _queue, "fix that, then: mc-hooks drain"),
        ("sources", _sources, f"edit {declared.path()}"),
        ("import", _other_stores, again),
        ("sync", _sync, "fix that, then: mc-hooks sync"),
    ]
    findings = []
    for name, check, fallback in checks:
        try:
            for detail, fix in check():
                findings.append(Finding(name, "fault" if fix else "ok", detail, fix))
        except (Problem, OSError, sqlite3.Error) as error:
            findings.append(Finding(name, "fault", errorlog.explain(error), fallback))
    if all(finding.ok for finding in findings) and (last := errorlog.last()):
        findings.append(Finding("errors", "past", last))
    return findings


def _settings() -> Iterator[Result]:
    if misspelt := config.misspelt():
        raise Problem(misspelt)
    for name in settings.DEFAULTS:
        config.check(name, settings.lookup(name)[0])
    prompt.instructions()
    is_off = switch.is_off(project.here())
    yield "valid, and this project is switched off" if is_off else "valid", None


def _agent(name: str) -> Iterator[Result]:
    """An agent without our hooks is a fault only if no agent has them."""
    agent = agents.named(name)
    if results := list(agent.check()):
        yield from results
    elif name == agents.DEFAULT and not any(map(install.is_installed, agents.every())):
        yield "not installed", "mc-hooks install"
    elif install.is_present(agent):
        yield install.suggestion(agent), None


def _backend() -> Iterator[Result]:
    yield warnings.standing().get(warnings.BACKEND) or (llm.configured().name, None)


def _tested_backend() -> Iterator[Result]:
    with claude_settings.hook_environment():
        backend = llm.configured()
        if llm.is_model(backend):
            result = _test(backend)
        elif settings.text("llm-backend") == "auto" and (better := llm.detect()) != "rules":
            result = f"rules (not a model), although {better} is available now", "mc-hooks install"
        else:
            warnings.clear(warnings.BACKEND)
            result = llm.describe(backend), None
    detail, fix = result
    if fix and (note := install.withheld_login()):
        detail, fix = f"{detail}. {note[0]}", note[1]
    yield detail, fix


def _test(backend: Backend) -> Result:
    """One small call, made as the worker makes it. If it works, the worker may go on."""
    with open_store() as db:
        if backend.price((1, 1)) and budget.left_today(db) <= 0:
            untested = f"{llm.describe(backend)}; not tested, because today's budget is spent"
            return warnings.standing().get(warnings.BACKEND) or (untested, None)
        try:
            Run(db, backend, by_hand=True).ask(Request(_TEST_PROMPT, schema.for_request()))
        except CallFailed as failure:
            return errorlog.masked(f"{backend.name}: {failure}"), failure.fix
        with transaction(db):
            backoff.succeeded(db, endpoints.name_of(endpoints.confinement()))
    return f"{llm.describe(backend)}; a test call worked", None


def _database(whole_store: bool) -> Iterator[Result]:
    with open_store() as db, tempfile.TemporaryFile(dir=paths.home()):
        if whole_store:
            database.check(db)
    yield f"{paths.home('memory.db')} {'is sound' if whole_store else 'can be used'}", None
    for path in damaged_files():
        yield f"a damaged one was set aside: {path}", "mc-hooks backfill, then move that file away"


def _old_secrets(*, search: bool) -> Iterator[Result]:
    """The search reads the whole store, so a server only repeats the offer."""
    with open_store() as db:
        if offer := masking.offer(db):
            if search and (found := sum(masking.preview(db).counts.values())):
                yield f"secrets are still unmasked in {count(found, 'record')}", "mc-hooks mask"
            else:
                yield offer, None


def _queue() -> Iterator[Result]:
    with open_store() as db:
        backoff.clear_outdated_warnings(db)
        now = condition(db)
        postponed = any(window.attempts for window in windows.pending(db))
    waiting = f"{now['pending']} pending ({now['held']} of them history), {now['spooled']} spooled"
    yield waiting + ("; `mc-hooks drain` retries now" if postponed else ""), None
    standing = warnings.standing()
    if warnings.CAPTURE in standing:
        yield standing[warnings.CAPTURE][0], "fix any other fault here, then: mc-hooks drain"
    for topic in (
        warnings.TRANSCRIPT,
        warnings.HELD,
        warnings.WINDOW,
        warnings.BUDGET,
        warnings.RECALL,
    ):
        if topic in standing:
            yield standing[topic]
    if now["unparsed"]:
        cause = f"{count(now['unparsed'], 'reply')} refused or unreadable; another model may do it"
        yield cause, "mc-hooks extract --again"


def _other_stores() -> Iterator[Result]:
    yield from ((hint, None) for hint in importers.hints())


def _sources() -> Iterator[Result]:
    yield ", ".join(source.name for source in declared.load()) or "none declared", None
    with open_store() as db:
        faults = timelines.faults(db)
    yield from ((fault, f"fix that, or edit {declared.path()}") for fault in faults)


def _sync() -> Iterator[Result]:
    with open_store() as db:
        reports = rounds.status(db)
    if (warning := warnings.standing().get(warnings.SYNC)) and not any(r.error for r in reports):
        yield warning
    for report in reports:
        when = f"last synced {clock.minute(report.synced)}" if report.synced else "never synced"
        unsent = f", {count(report.unsent, 'change')} waiting" if report.unsent else ""
        summary = f"{report.hub}: {when}{unsent}"
        if causes := "; ".join(filter(None, [report.error, *report.waiting])):
            fix = report.fix or "correct that, or wait for the hub, then: mc-hooks sync"
            yield f"{summary}. {causes}", fix
        else:
            yield summary, None
