"""vault, route, reflect."""

from dataclasses import asdict

import click

from mc_hooks.app import App
from mc_hooks.base.phrases import count, dollars
from mc_hooks.base.records import CATEGORIES
from mc_hooks.cli import options
from mc_hooks.cli.options import command, example
from mc_hooks.cli.output import complain, confirm, emit, reply, reply_each, say, say_memory


@click.group("vault", epilog=example("vault rebuild"))
def vault_commands() -> None:
    """Rebuild the vault, a Markdown copy of your memories."""


@command("vault rebuild", under=vault_commands)
def rebuild(app: App) -> None:
    """Write every note again from the database. Files that you made or edited stay."""
    done = app.rebuild_vault()
    reply(asdict(done), f"{count(done.notes, 'note')} in {done.path}, {done.written:,} written.")
    if done.edited:
        say("\n  ".join(["Left alone, because they were edited:", *done.edited]))
    _finish(done.problems)


@click.group(epilog=example("route add invoice billing", "route list"))
def route() -> None:
    """Choose which folder of the vault a memory goes to."""


@command("route add invoice billing", "route add '/postgres|redis/' infra/data", under=route)
@click.argument("pattern")
@click.argument("folder")
def add(app: App, pattern: str, folder: str) -> None:
    """File what matches PATTERN in FOLDER. It is text or a /regex/, and the newest match wins."""
    pattern, folder = app.add_route(pattern, folder)
    reply({"pattern": pattern, "folder": folder}, f"{pattern} → {folder}/")


@command("route list", under=route, name="list")
def list_routes(app: App) -> None:
    """Show the routes, newest first."""
    found = [{"pattern": pattern, "folder": folder} for pattern, folder in app.routes()]
    reply_each(found, lambda each: say(f"{each['pattern']} → {each['folder']}/"), "No routes.")


@command("route remove invoice", under=route)
@click.argument("pattern")
def remove(app: App, pattern: str) -> None:
    """Remove the route with this PATTERN. Its memories go back to their category's folder."""
    app.remove_route(pattern)
    reply({"pattern": pattern, "removed": True}, f"Removed {pattern}.")


@command('route test "Invoices are rounded per line" --category decisions', under=route)
@click.argument("text")
@click.option(
    "--category", type=click.Choice(CATEGORIES), help="Default: that of the stored memory."
)
@click.option(
    "--importance", type=click.IntRange(1, 10), help="Default: the stored memory's, or 5."
)
def test(app: App, text: str, category: str | None, importance: int | None) -> None:
    """Say where TEXT would go, and why."""
    folder, to = app.test_route(text, category, importance)
    reply(asdict(to), f"{folder}/: {to.reason}.")


@command("reflect", "reflect --days 30 --dry-run")
@click.option("--days", type=click.IntRange(1, 10_000), default=14, help="How far to look back.")
@options.dry_run
@options.yes
def reflect(app: App, days: int, yes: bool) -> None:
    """Write a note on what held, what changed and what is open."""
    done, run = app.reflect(days, confirm, yes)
    week, summary = done.record.week, done.record.summary
    about = {"week": week, "path": done.path, "summary": summary or None}
    spent = {"calls": run.calls, "usd": run.usd, "dry_run": app.dry_run}
    emit(about | {"sections": done.sections} | spent)
    if not any(done.sections.values()):
        say(f"Nothing to reflect on in the last {days:,} days.")
    else:
        if summary:
            say(summary + "\n")
        for name in filter(done.sections.get, done.sections):
            say(f"{name}:")
            for memory in done.sections[name]:
                say_memory(memory)
            say()
        say(f"It is in {done.path}" if done.path else "Nothing was written.")
        if run.calls:
            say(f"One call to {run.backend.name}, {dollars(run.usd)}.")
    if run.calls and summary == "":
        complain("The model's reply was cut off or was not prose, so there is no summary.")
    _finish(done.problems)


def _finish(problems: list[str]) -> None:
    complain(*(f"mc-hooks: {problem}" for problem in dict.fromkeys(problems)))
    raise SystemExit(bool(problems))
