"""vault, route, reflect."""

from dataclasses import asdict

import click

from mc_hooks.app import App
from mc_hooks.base.phrases import count, dollars
from mc_hooks.base.records import CATEGORIES
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, confirm, emit, say, say_memory


@click.group("vault", epilog=example("vault rebuild"))
def vault_commands() -> None:
    """Rebuild the vault, a Markdown copy of your memories."""


@vault_commands.command(epilog=example("vault rebuild"))
@options.as_json
@options.with_app
def rebuild(app: App, as_json: bool) -> None:
    """Write every note again from the database. Files that you made or edited stay."""
    path, notes, edited, report = app.rebuild_vault()
    if as_json:
        emit({"path": path, "notes": notes, "edited": edited} | asdict(report))
    else:
        say(f"{count(notes, 'note')} in {path}, {report.written:,} written.")
        if edited:
            say("Left alone, because they were edited:\n  " + "\n  ".join(edited))
    _finish(report.problems)


@click.group(epilog=example("route add invoice billing", "route list"))
def route() -> None:
    """Choose which folder of the vault a memory goes to."""


@route.command(
    epilog=example("route add invoice billing", "route add '/postgres|redis/' infra/data")
)
@click.argument("pattern")
@click.argument("folder")
@options.as_json
@options.with_app
def add(app: App, pattern: str, folder: str, as_json: bool) -> None:
    """File what matches PATTERN in FOLDER. It is text or a /regex/, and the newest match wins."""
    pattern, folder = app.add_route(pattern, folder)
    emit({"pattern": pattern, "folder": folder}) if as_json else say(f"{pattern} → {folder}/")


@route.command("list", epilog=example("route list"))
@options.as_json
@options.with_app
def list_routes(app: App, as_json: bool) -> None:
    """Show the routes, newest first."""
    found = app.routes()
    if as_json:
        emit([{"pattern": pattern, "folder": folder} for pattern, folder in found])
    else:
        say("\n".join(f"{pattern} → {folder}/" for pattern, folder in found) or "No routes.")


@route.command(epilog=example("route remove invoice"))
@click.argument("pattern")
@options.as_json
@options.with_app
def remove(app: App, pattern: str, as_json: bool) -> None:
    """Remove the route with this PATTERN. Its memories go back to their category's folder."""
    app.remove_route(pattern)
    emit({"pattern": pattern, "removed": True}) if as_json else say(f"Removed {pattern}.")


@route.command(epilog=example('route test "Invoices are rounded per line" --category decisions'))
@click.argument("text")
@click.option(
    "--category", type=click.Choice(CATEGORIES), help="Default: that of the stored memory."
)
@click.option(
    "--importance", type=click.IntRange(1, 10), help="Default: the stored memory's, or 5."
)
@options.as_json
@options.with_app
def test(app: App, text: str, category: str | None, importance: int | None, as_json: bool) -> None:
    """Say where TEXT would go, and why."""
    folder, to = app.test_route(text, category, importance)
    emit(asdict(to)) if as_json else say(f"{folder}/: {to.reason}.")


@click.command(epilog=example("reflect", "reflect --days 30 --dry-run"))
@click.option(
    "--days",
    type=click.IntRange(1, 10_000),
    default=14,
    show_default=True,
    help="How far to look back.",
)
@options.dry_run
@options.yes
@options.as_json
@options.with_app
def reflect(app: App, days: int, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Write a note on what held, what changed and what is open."""
    done = app.reflect(days, confirm, yes=yes)
    if as_json:
        sections = {name: [m.to_json() for m in found] for name, found in done.sections.items()}
        about = {"week": done.week, "path": done.path, "summary": done.summary or None}
        spent = {"calls": done.calls, "usd": done.usd, "dry_run": dry_run}
        emit(about | {"sections": sections} | spent)
    elif not any(done.sections.values()):
        say(f"Nothing to reflect on in the last {days:,} days.")
    else:
        if done.summary:
            say(done.summary + "\n")
        for name in filter(done.sections.get, done.sections):
            say(f"{name}:")
            for memory in done.sections[name]:
                say_memory(memory)
            say()
        say(f"It is in {done.path}" if done.path else "Nothing was written.")
        if done.calls:
            say(f"One call to {done.backend}, {dollars(done.usd)}.")
    if done.calls and done.summary == "":
        complain("The model's reply was cut off or was not prose, so there is no summary.")
    _finish(done.problems)


def _finish(problems: list[str]) -> None:
    for problem in dict.fromkeys(problems):
        complain(f"mc-hooks: {problem}")
    raise SystemExit(bool(problems))
