"""sync."""

from dataclasses import asdict

import click

from mc_hooks.app.opening import open_store
from mc_hooks.base import clock, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count
from mc_hooks.base.settings import Settings
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, confirm, emit, say
from mc_hooks.features.sync import hubs, rounds

_NO_HUB = "No hub is set up. `mc-hooks sync setup` or `mc-hooks team join` sets one up."


@click.group(invoke_without_command=True, epilog=example("sync", "sync setup ~/Dropbox/memory"))
@options.as_json
@click.pass_context
def sync(context: click.Context, as_json: bool) -> None:
    """Sync with your other machines and your teams. Sessions do this by themselves."""
    if not context.invoked_subcommand:
        with open_store() as db:
            reports = rounds.run(db)
        report_on(reports, as_json)


@sync.command(
    epilog=example("sync setup ~/Dropbox/memory", "sync setup postgresql://me@nas/memory")
)
@click.argument("hub", metavar="FOLDER|URL")
@options.yes
@options.as_json
def setup(hub: str, yes: bool, as_json: bool) -> None:
    """Sync your machines through a shared folder or PostgreSQL."""
    hub = rounds.check(hub)
    whole = "go too, because" if Settings().is_on("sync-conversations") else "stay here, unless"
    complain(
        "Your memories with their quotes and corrections, entities and session summaries go to "
        f"{hubs.describe(hub)}, for every project that is not switched off. They are masked, but "
        f"not encrypted. Whole conversations {whole} `sync-conversations` is set."
    )
    if not (yes or confirm("Sync through it?")):
        raise Problem("nothing was set up")
    with open_store() as db:
        report = rounds.set_up(db, hub)
    report_on([report], as_json)


@sync.command(epilog=example("sync status"))
@options.as_json
def status(as_json: bool) -> None:
    """Show when each hub was last reached, and what is waiting."""
    with open_store() as db:
        reports = rounds.status(db)
    if as_json:
        emit(_as_json(reports))
        return
    for report in reports:
        say_status(report)
    if not reports:
        say(_NO_HUB)


@sync.command(epilog=example("sync off"))
@options.as_json
def off(as_json: bool) -> None:
    """Stop syncing your machines. This machine and the hub keep what they have."""
    was_on = rounds.switch_off()
    if as_json:
        emit({"ok": True, "was_on": was_on})
    elif was_on:
        say("Sync is off. The hub keeps what it has, and `forget` here no longer reaches it.")
    else:
        say("Sync was not on.")


def report_on(reports: list[rounds.Report], as_json: bool) -> None:
    """Print how these exchanges went, and fail if one did."""
    if as_json:
        emit(_as_json(reports))
    elif not reports:
        say(_NO_HUB)
    for report in reports:
        if report.error:
            complain(f"mc-hooks: {failure(report)}")
        elif report.left and not as_json:
            say(f"{_title(report)}: {rounds.LEFT}")
        elif not as_json:
            say(f"{_title(report)}: sent {report.sent:,}, received {report.received:,}.")
            _say_waiting(report)
    if any(report.error for report in reports):
        raise SystemExit(1)


def failure(report: rounds.Report) -> str:
    """Return why an exchange failed, and what happens next."""
    if report.fix:
        return warnings.line(str(report.error), report.fix)
    return f"{report.error}\nNothing is lost: the next sync tries again."


def say_status(report: rounds.Report) -> None:
    when = f"last synced {clock.minute(report.synced)}" if report.synced else "never synced"
    say(f"{_title(report)}: {when}")
    if report.unsent:
        say(f"  {count(report.unsent, 'change')} waiting to be sent")
    if report.error:
        say(f"  The last try failed: {report.error}")
    if report.fix:
        say(f"  To fix it, {report.fix}.")
    _say_waiting(report)


def _say_waiting(report: rounds.Report) -> None:
    for cause in report.waiting:
        say(f"  Waiting: {cause}")


def _title(report: rounds.Report) -> str:
    return f"{report.hub} (the team of {report.project})" if report.project else report.hub


def _as_json(reports: list[rounds.Report]) -> object:
    return {"ok": not any(each.error for each in reports), "hubs": list(map(asdict, reports))}
