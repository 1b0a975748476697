"""Checks, each with the command that fixes what it finds."""

import os
import shlex
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mc_hooks import llm
from mc_hooks.base import errorlog, paths, project, settings
from mc_hooks.base.errors import Problem
from mc_hooks.extract import prompt
from mc_hooks.llm import anthropic, claude
from mc_hooks.setup import config, install
from mc_hooks.setup.status import status
from mc_hooks.sources import declared, timelines
from mc_hooks.store import database

Result = tuple[str, str | None]
"""What was found, and the fix if it is a fault."""


@dataclass
class Finding:
    check: str
    ok: bool
    detail: str
    fix: str | None


def examine() -> Iterator[Finding]:
    checks: list[tuple[str, Callable[[], Iterator[Result]], str]] = [
        ("settings", _settings, f"edit {paths.home('config.toml')}"),
        ("hooks", _hooks, "fix that file, then: mc-hooks install"),
        ("back end", _backend, "fix that, then: mc-hooks doctor"),
        ("database", _database, "fix that, then: mc-hooks doctor"),
        ("queue", _queue, "fix that, then: mc-hooks drain"),
        ("sources", _sources, f"edit {declared.path()}"),
    ]
    for name, check, fallback in checks:
        try:
            yield from (Finding(name, not fix, detail, fix) for detail, fix in check())
        except (Problem, OSError, sqlite3.Error) as error:
            yield Finding(name, False, errorlog.explain(error), fallback)


def _settings() -> Iterator[Result]:
    if misspelt := config.misspelt():
        raise Problem(misspelt)
    for name in settings.DEFAULTS:
        config.check(name, settings.lookup(name)[0])
    prompt.instructions()
    yield "valid" + (", and this project is switched off" if project.here().is_off() else ""), None


def _hooks() -> Iterator[Result]:
    user, here = install.for_user(), install.for_project(Path.cwd())
    local = here.hooks.with_name("settings.local.json")
    documents = {path: install.load(path) for path in (user.hooks, here.hooks, local)}
    found = {path: hooks for path, doc in documents.items() if (hooks := install.our_hooks(doc))}
    plugin = any(
        name.startswith("mc-hooks@") and enabled
        for document in documents.values()
        for name, enabled in (document.get("enabledPlugins") or {}).items()
    )
    for path, document in documents.items():
        if document.get("disableAllHooks"):
            yield "Claude Code runs no hooks", f"take disableAllHooks out of {path}"
    places = [*map(str, found), *["the plugin"] * plugin]
    if not places:
        yield "not installed", "mc-hooks install"
    elif len(places) > 1:
        fix = "mc-hooks uninstall" + " --project" * (
            here.hooks != user.hooks and here.hooks in found
        )
        yield f"installed twice: {' and '.join(places)}", fix
    if plugin:
        present = shutil.which("mc-hook-observe")
        yield (
            ("from the plugin", None)
            if present
            else ("the plugin's commands are not on PATH", "uv tool update-shell")
        )
    for path, hooks in found.items():
        target = user if path == user.hooks else here
        fix = "mc-hooks install" + " --project" * (target is not user)
        fault = _fault_in(hooks)
        if not fault and install.SERVER not in install.load(target.servers).get("mcpServers", {}):
            fault = f"the MCP server is not in {target.servers}"
        yield (f"{path}: {fault}", fix) if fault else (f"installed in {path}", None)


def _fault_in(hooks: list[tuple[str, str]]) -> str | None:
    events = [event for event, _ in hooks]
    if missing := [event for event in install.wanted_hooks() if event not in events]:
        return f"no hook for {', '.join(missing)}"
    if len(events) > len(set(events)):
        return "a hook is there twice"
    words = {word for _, command in hooks for word in shlex.split(command)}
    gone = sorted(word for word in words if os.path.isabs(word) and not os.path.exists(word))
    return f"{gone[0]} does not exist" if gone else None


def _backend() -> Iterator[Result]:
    backend = llm.configured()
    if isinstance(backend, claude.Claude) and not claude.program():
        yield "the claude program was not found", "mc-hooks install"
    elif isinstance(backend, claude.Claude) and not (backend.has_login or anthropic.has_key()):
        yield "claude is not logged in", "claude /login"
    elif isinstance(backend, anthropic.Anthropic) and not anthropic.has_key():
        yield "ANTHROPIC_API_KEY is not set", "export ANTHROPIC_API_KEY=..."
    elif (
        not llm.is_model(backend)
        and settings.text("llm-backend") == "auto"
        and llm.detect() != "rules"
    ):
        yield f"rules (not a model), although {llm.detect()} is available now", "mc-hooks install"
    else:
        yield llm.describe(backend), None


def _database() -> Iterator[Result]:
    with database.open_store() as db, tempfile.TemporaryFile(dir=paths.home()):
        database.check(db)
    yield f"{paths.home('memory.db')} is sound", None
    for path in database.damaged_files():
        yield f"a damaged one was set aside: {path}", "mc-hooks backfill, then move that file away"


def _queue() -> Iterator[Result]:
    with database.open_store() as db:
        now = status(db)
    waiting = f"{now['pending']} pending ({now['held']} of them history), {now['spooled']} spooled"
    cause = (now["warning"] or "").partition(" Run `mc-hooks doctor`")[0]
    yield (f"{waiting}: {cause}", "mc-hooks drain") if cause else (waiting, None)
    if now["unparsed"]:
        yield f"{now['unparsed']} unreadable replies", "mc-hooks extract --again"
    if now["last_error"] and not cause:
        yield f"last error: {now['last_error']}", None


def _sources() -> Iterator[Result]:
    yield ", ".join(source.name for source in declared.load()) or "none declared", None
    with database.open_store() as db:
        faults = timelines.faults(db)
    yield from ((fault, f"fix that, or edit {declared.path()}") for fault in faults)
