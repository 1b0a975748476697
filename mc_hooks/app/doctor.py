"""Checks of the set-up. Each fault comes with its cause and a fix."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypedDict

from mc_hooks import agents
from mc_hooks.agents import Result
from mc_hooks.app import config, setup
from mc_hooks.app.opening import open_store
from mc_hooks.base import clock, errorlog, paths, project, switch, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count
from mc_hooks.base.settings import DEFAULTS, Settings
from mc_hooks.features.sources import declared, timelines
from mc_hooks.features.sync import importers, rounds
from mc_hooks.learn import backends, calls, endpoints, prompt, reply, spool
from mc_hooks.learn.backends import claude
from mc_hooks.learn.backends.protocol import Backend, CallFailed, Request
from mc_hooks.learn.run import Run
from mc_hooks.store import ledger, schema, windows
from mc_hooks.store.schema import damaged_files

_TEST_PROMPT = 'This is a test of the connection. Reply with {"facts": []} and no other items.'


class Spend(TypedDict):
    calls: int
    input_tokens: int
    output_tokens: int
    usd: float
    budgeted_usd: float


class Spending(TypedDict):
    today: Spend
    last_30_days: Spend
    daily_budget_usd: float


class Status(TypedDict):
    observations: int
    memories: int
    unverified: int
    entities: int
    pending: int
    held: int
    unparsed: int
    home: str
    spooled: int
    skipped: int
    unparsed_replies: list[dict[str, str]]
    spend: Spending
    warning: str | None
    warnings: list[dict[str, str]]
    config: str | None
    last_error: str | None
    damaged: list[str]
    daemon: int | None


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
    settings = Settings()
    if misspelt := config.misspelt(settings):
        raise Problem(misspelt)
    for name in DEFAULTS:
        config.check(name, settings.lookup(name)[0])
    prompt.instructions(settings)
    is_off = switch.is_off(project.here())
    yield "valid, and this project is switched off" if is_off else "valid", None


def _agent(name: str) -> Iterator[Result]:
    """An agent without our hooks is a fault only if no agent has them."""
    agent = agents.named(name)
    if results := list(agent.check()):
        yield from results
    elif name == agents.DEFAULT and not any(map(setup.is_installed, agents.every())):
        yield "not installed", "mc-hooks install"
    elif setup.is_present(agent):
        yield setup.suggestion(name), None


def _backend() -> Iterator[Result]:
    yield warnings.standing().get(warnings.BACKEND) or (backends.configured(Settings()).name, None)


def _tested_backend() -> Iterator[Result]:
    with claude.hook_environment():
        backend = backends.configured(settings := Settings())
        if backend.is_model:
            result = _test(backend)
        elif (
            settings.text("llm-backend") == "auto"
            and (better := backends.detect(settings)) != "rules"
        ):
            result = f"rules (not a model), although {better} is available now", "mc-hooks install"
        else:
            warnings.clear(warnings.BACKEND)
            result = backend.describe(), None
    detail, fix = result
    if fix and (note := setup.withheld_login()):
        detail, fix = f"{detail}. {note[0]}", note[1]
    yield detail, fix


def _test(backend: Backend) -> Result:
    """One small call, made as the worker makes it. Its outcome stands until the next call."""
    with open_store() as db:
        calls.clear_outdated_warnings(db)
        if backend.price((1, 1)) and calls.left_today(db) <= 0:
            untested = f"{backend.describe()}; not tested, because today's budget is spent"
            return warnings.standing().get(warnings.BACKEND) or (untested, None)
        try:
            Run(db, backend, by_hand=True).ask(Request(_TEST_PROMPT, reply.for_request()))
        except CallFailed as failure:
            warnings.put(warnings.BACKEND, f"extraction is failing: {failure}", failure.fix)
            return errorlog.masked(f"{backend.name}: {failure}"), failure.fix
        with db.transaction():
            calls.succeeded(db, endpoints.name_of(endpoints.confinement()))
    return f"{backend.describe()}; a test call worked", None


def _database(whole_store: bool) -> Iterator[Result]:
    with open_store() as db, tempfile.TemporaryFile(dir=paths.home()):
        if whole_store:
            schema.check(db)
    yield f"{paths.home('memory.db')} {'is sound' if whole_store else 'can be used'}", None
    for path in damaged_files():
        yield f"a damaged one was set aside: {path}", "mc-hooks backfill, then move that file away"


def _queue() -> Iterator[Result]:
    with open_store() as db:
        outdated = calls.outdated_warnings(db)
        now = ledger.queue(db) | {"spooled": len(spool.entries())}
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
        warnings.FOLLOWER,
    ):
        if topic in standing and topic not in outdated:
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
