"""install, uninstall, doctor, status, statusline, config, serve."""

import json
import os
import sys
from typing import TYPE_CHECKING

import click

from mc_hooks.app import App
from mc_hooks.app.config import BadSetting, known
from mc_hooks.app.setup import AGENTS, suggestion
from mc_hooks.base import paths, settings
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count, dollars, joined, one_line
from mc_hooks.cli import options, welcome
from mc_hooks.cli.options import command, example
from mc_hooks.cli.output import complain, confirm, emit, has_terminal, reply, say

if TYPE_CHECKING:
    from socket import socket

HOST = "127.0.0.1"

in_project = click.option("--project", is_flag=True, help="This folder's settings, not the user's.")
for_agent = click.option(
    "--agent",
    "names",
    type=options.one_of([*AGENTS, "all"]),
    multiple=True,
    default=AGENTS[:1],
    help="The coding agent.",
)


@command("install", "install --agent codex")
@for_agent
@in_project
@click.option("--yes", "-y", is_flag=True, help="Agree to all that costs nothing.")
def install(app: App, names: tuple[str, ...], project: bool, yes: bool) -> None:
    """Add the hooks and the MCP server to a coding agent."""
    allows = (lambda _: True) if yes else confirm if has_terminal() else None
    report = app.install(names, os.getcwd() if project else None, allows)
    reply(report, *report["changes"] or ["Already installed."])
    say(f"Back end: {report['backend']}, paid for by {report['payer']}.")
    for note in report["notes"]:
        say(f"Note: {note}")
    say("The hooks and the MCP server start with your next session.")
    for name in report["found"]:
        say(f"{suggestion(name)}.")
    welcome.take_in(app, project, allows, yes=yes)
    if report["problems"]:
        raise Problem("\n".join(report["problems"]))


@command("uninstall", "uninstall --agent all")
@for_agent
@in_project
def uninstall(app: App, names: tuple[str, ...], project: bool) -> None:
    """Remove the hooks and the MCP server. Your memories stay."""
    done = app.uninstall(names, folder := os.getcwd() if project else None)
    emit({"changes": done["changes"], "notes": done["notes"], "home": paths.home()})
    absent = f"Not installed for {', '.join(done['titles'])} in {folder or 'your own settings'}."
    say("\n".join([*(done["changes"] or [absent]), *done["notes"], *done["others"]]))
    say(f"Your memories are still in {paths.home()}. Delete that folder to remove them.")


@command("doctor")
def doctor(app: App) -> None:
    """Check the set-up, and say how to fix each fault.

    It makes one small call to the model.
    """
    findings = app.doctor(test_call=True)
    ok = all(finding.ok for finding in findings)
    emit({"ok": ok, "checks": [vars(finding) | {"ok": finding.ok} for finding in findings]})
    for finding in findings:
        say(f"{finding.status if finding.ok else 'FAULT':<5} {finding.check:<9} {finding.detail}")
        if finding.fix:
            say(f"{'fix':>9}:      {finding.fix}")
    if ok:
        say("All is well.")
    raise SystemExit(not ok)


@command("status --json")
def status(app: App) -> None:
    """Show what is stored, what is waiting and what was spent."""
    now = app.status()
    emit(now)
    spend = now["spend"]
    spent = {
        period: f"{dollars(s['usd'])} ({count(s['calls'], 'call')}, "
        f"{s['input_tokens'] + s['output_tokens']:,} tokens)"
        for period, s in (("today", spend["today"]), ("month", spend["last_30_days"]))
    }
    held = f", {now['held']:,} of them history that waits for `mc-hooks drain`"
    unverified = f" ({now['unverified']:,} unverified)"
    lines = {
        "Home": now["home"],
        "Observations": f"{now['observations']:,}",
        "Memories": f"{now['memories']:,}" + (unverified if now["unverified"] else ""),
        "Pending": count(now["pending"], "window") + (held if now["held"] else ""),
        "Spooled": now["spooled"] and count(now["spooled"], "hook event"),
        "Unparsed": now["unparsed"]
        and f"{now['unparsed']:,}: retry with `mc-hooks extract --again`",
        **{w["id"]: one_line(w["reply"], 80) or "(empty)" for w in now["unparsed_replies"]},
        "Skipped": now["skipped"]
        and f"{now['skipped']:,} broken, or past a limit of size or nesting",
        "Today": f"{spent['today']}, with a budget of {dollars(spend['daily_budget_usd'])}",
        "Last 30 days": spent["month"],
        "Daemon": now["daemon"] and f"running as process {now['daemon']}",
        "Damaged": ", ".join(now["damaged"]),
        "Warning": now["warning"],
        "config.toml": now["config"],
        "Last error" if now["warning"] else "Past error": now["last_error"],
    }
    for name, value in lines.items():
        if value:
            say(f"{name:<13} {value}")


@command("statusline")
def statusline(app: App) -> None:
    """Print one line for Claude Code's status line.

    It reads the session from the JSON that Claude Code puts on standard input.
    """
    given = b"" if not sys.stdin or sys.stdin.isatty() else sys.stdin.buffer.read()
    try:
        about = dict(json.loads(given.strip() or "{}"))
    except (ValueError, TypeError, RecursionError):
        raise Problem("standard input is not the JSON object of a session") from None
    now = app.glance(str(about.get("session_id", "")))
    counts = f"{now['recalled']} recalled", f"{now['learned']} learned"
    alerts = now["review"] and "review waits", now["warning"] and "fault: run mc-hooks doctor"
    reply(now, f"mc-hooks: {'off' if now['off'] else joined(' · ', *counts, *alerts)}")


@command(
    "config",
    "config set daily-budget-usd 0.50",
    "config disable ~/work/client",
    context_settings={"ignore_unknown_options": True},
)
@click.argument("words", nargs=-1, metavar="[get|set|unset NAME [VALUE]] [disable|enable [DIR]]")
def config(app: App, words: tuple[str, ...]) -> None:
    """Show or change settings, or switch a project off or on.

    A list takes several values. `get` and `set` may be left out.
    """
    try:
        match words:
            case [] | ["list" | "show"]:
                _list(app)
            case ["disable" | "enable" as action, *folder] if len(folder) < 2:
                _switch(app, (*folder, ".")[0], action == "enable")
            case ["unset", name]:
                _report(settings.canonical(name), app.unset_setting(name))
            case ["get", name] | [name]:
                value = app.settings.lookup(known(name))[0]
                reply(value, _shown(value))
            case ["set", name, *values] | [name, *values]:
                if not values:
                    raise BadSetting(f"{known(name)} needs a value")
                value, origin = app.set_setting(name, values[0] if len(values) == 1 else values)
                _report(known(name), value)
                if origin != "config.toml":
                    complain(f"{origin} is set in your environment, and outranks it.")
    except BadSetting as problem:
        raise click.UsageError(str(problem)) from None


def _switch(app: App, folder: str, on: bool) -> None:
    from mc_hooks.base import project, switch

    place, state = project.Place(folder), "on" if on else "off"
    # A folder that is gone is taken only if it is listed or in doubt, and so is no typo.
    if not (switch.entries_for(place, {}) or switch.suspect(place)):
        click.Path(exists=True, file_okay=False)(folder)
    replaced = app.switch_project(place, on=on)
    emit({"project": place.name, "folder": place.root, "switched": state})
    say(f"{place.name} is switched {state} ({place.root}).")
    for entry in replaced:
        complain(
            "The project that was in this folder before stays off, and so does what was "
            f"said here until now. It is listed as {entry!r}."
        )


def _list(app: App) -> None:
    found = {name: app.settings.lookup(name) for name in settings.DEFAULTS}
    emit({name: value for name, (value, _) in found.items()})
    for name, (value, origin) in found.items():
        shown = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else _shown(value)
        say(f"{name} = {shown}")
        say(f"    {settings.DEFAULTS[name][1]} ({origin})", dim=True)


def _report(name: str, value: settings.Value) -> None:
    reply({name: value}, f"{name} = {_shown(value) or '(not set)'}")


def _shown(value: settings.Value) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@click.command(epilog=example("serve", "serve --port 0"))
@click.option("--port", type=click.IntRange(0, 65535), default=7411, help="0 takes any free port.")
def serve(port: int) -> None:
    """Start the web console and the HTTP API on this machine."""
    import signal
    from urllib.parse import urlencode

    import uvicorn

    from mc_hooks.web import guard, routes

    with App() as checked:  # A store that cannot be used is reported now, not on every page.
        checked.open()
        token = guard.token()
    config = uvicorn.Config(
        routes.create(token),
        log_level="error",  # An access log would hold the token and what was searched for.
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    for ending in (signal.SIGINT, signal.SIGTERM):  # Else uvicorn ends by dying of the signal.
        signal.signal(ending, server.handle_exit)
    with _listen(port) as listener:
        say(f"http://{HOST}:{listener.getsockname()[1]}/?{urlencode({'token': token})}")
        say("Open this link for the console. Ctrl-C stops it.", dim=True)
        server.run([listener])


def _listen(port: int) -> "socket":
    import socket

    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise Problem(
            f"cannot listen on port {port}: {cause}. `--port 0` takes a free one."
        ) from None
    # Connections inherit this. Without it, each reply on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
