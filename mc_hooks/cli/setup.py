"""install, uninstall, doctor, status."""

import os
import sys
from dataclasses import asdict

import click

from mc_hooks import agents
from mc_hooks.agents import claude_code, installing
from mc_hooks.agents.protocol import Agent
from mc_hooks.app import doctor as checks
from mc_hooks.app import install as installer
from mc_hooks.app.doctor import status as status_of
from mc_hooks.app.opening import open_store
from mc_hooks.base import paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count, dollars, one_line
from mc_hooks.base.records import Json
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import confirm, emit, say

in_project = click.option("--project", is_flag=True, help="This folder's settings, not the user's.")
for_agent = click.option(
    "--agent",
    "names",
    type=click.Choice([*agents.NAMES, "all"], case_sensitive=False),
    multiple=True,
    default=[agents.DEFAULT],
    help="The coding agent. By default claude-code.",
)


def _chosen(names: tuple[str, ...]) -> list[Agent]:
    return [agent for agent in agents.every() if {agent.NAME, "all"} & {*names}]


@click.command(epilog=example("install", "install --agent codex"))
@for_agent
@in_project
@click.option("--yes", "-y", is_flag=True, help="Also allow the read-only tools, without asking.")
@options.as_json
def install(names: tuple[str, ...], project: bool, yes: bool, as_json: bool) -> None:
    """Add the hooks and the MCP server to a coding agent."""
    chosen, folder = _chosen(names), os.getcwd() if project else None
    report = installer.install(chosen, folder)
    if claude_code in chosen and (yes or (sys.stdin and sys.stdin.isatty())):
        report["changes"] += claude_code.allow_read_only_tools(folder, lambda q: yes or confirm(q))
    if as_json:
        emit(report)
    else:
        _say_installed(report)
    if report["problems"]:
        raise Problem("\n".join(report["problems"]))


def _say_installed(report: Json) -> None:
    say("\n".join(report["changes"]) or "Already installed.")
    say(f"Back end: {report['backend']}, paid for by {report['payer']}.")
    for note in report["notes"]:
        say(f"Note: {note}")
    say("The hooks and the MCP server start with your next session.")
    for name in report["found"]:
        say(f"{installer.suggestion(agents.named(name))}.")
    say("To learn from earlier sessions, run `mc-hooks backfill`.")


@click.command(epilog=example("uninstall", "uninstall --agent all"))
@for_agent
@in_project
@options.as_json
def uninstall(names: tuple[str, ...], project: bool, as_json: bool) -> None:
    """Remove the hooks and the MCP server. Your memories stay."""
    chosen, folder = _chosen(names), os.getcwd() if project else None
    changes = [line for agent in chosen for line in agent.uninstall(folder)]
    notes = [note for agent in chosen for note in installer.left_behind(agent, folder)]
    if as_json:
        emit({"changes": changes, "notes": notes, "home": paths.home()})
        return
    titles = ", ".join(agent.TITLE for agent in chosen)
    say("\n".join(changes) or f"Not installed for {titles} in {folder or 'your own settings'}.")
    for note in notes:
        say(note)
    for agent in agents.every():
        if agent not in chosen and installer.is_installed(agent):
            command = installing.command("uninstall", agent.NAME, folder)
            say(f"It is still installed for {agent.TITLE}: see `{command}`.")
    say(f"Your memories are still in {paths.home()}. Delete that folder to remove them.")


@click.command(epilog=example("doctor"))
@options.as_json
def doctor(as_json: bool) -> None:
    """Check the set-up, and say how to fix each fault.

    It makes one small call to the model.
    """
    findings = checks.examine(test_call=True)
    ok = all(finding.ok for finding in findings)
    if as_json:
        emit({"ok": ok, "checks": [asdict(finding) | {"ok": finding.ok} for finding in findings]})
        raise SystemExit(not ok)
    for finding in findings:
        say(f"{finding.status if finding.ok else 'FAULT':<5} {finding.check:<9} {finding.detail}")
        if finding.fix:
            say(f"{'fix':>9}:      {finding.fix}")
    if ok:
        say("All is well.")
    raise SystemExit(not ok)


@click.command(epilog=example("status --json"))
@options.as_json
def status(as_json: bool) -> None:
    """Show what is stored, what is waiting and what was spent."""
    with open_store() as db:
        now = status_of(db)
    if as_json:
        emit(now)
        return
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
        **{
            each["id"]: one_line(each["reply"], 80) or "(empty)" for each in now["unparsed_replies"]
        },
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
