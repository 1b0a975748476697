"""vault, route, reflect."""

from dataclasses import asdict

import click

from mc_hooks.app.opening import open_store, scratch_store
from mc_hooks.base.phrases import count, dollars
from mc_hooks.base.records import CATEGORIES
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, confirm, emit, say, say_memory
from mc_hooks.features import vault
from mc_hooks.features.vault import reflect as reflecting
from mc_hooks.features.vault import routing, tables, update
from mc_hooks.learn import backends, endpoints
from mc_hooks.learn.run import Run
from mc_hooks.store import memories


@click.group("vault", epilog=example("vault rebuild"))
def vault_commands() -> None:
    """Rebuild the vault, a Markdown copy of your memories."""


@vault_commands.command(epilog=example("vault rebuild"))
@options.as_json
def rebuild(as_json: bool) -> None:
    """Write every note again from the database. Files that you made or edited stay."""
    with open_store() as db:
        report = update.rebuild(db, vault.root(db))
        notes, folder = len(tables.all_notes(db)), update.folders(db)[0]
    edited = sorted(str(folder.root / path) for path in folder.edited())
    if as_json:
        emit({"path": str(folder.root), "notes": notes, "edited": edited} | asdict(report))
    else:
        say(f"{count(notes, 'note')} in {folder.root}, {report.written:,} written.")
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
def add(pattern: str, folder: str, as_json: bool) -> None:
    """File what matches PATTERN in FOLDER. It is text or a /regex/, and the newest match wins."""
    with open_store() as db:
        pattern, folder = routing.add(db, pattern, folder)
        vault.refresh(db)
    emit({"pattern": pattern, "folder": folder}) if as_json else say(f"{pattern} → {folder}/")


@route.command("list", epilog=example("route list"))
@options.as_json
def list_routes(as_json: bool) -> None:
    """Show the routes, newest first."""
    with open_store() as db:
        found = tables.routes(db)
    if as_json:
        emit([{"pattern": pattern, "folder": folder} for pattern, folder in found])
    else:
        say("\n".join(f"{pattern} → {folder}/" for pattern, folder in found) or "No routes.")


@route.command(epilog=example("route remove invoice"))
@click.argument("pattern")
@options.as_json
def remove(pattern: str, as_json: bool) -> None:
    """Remove the route with this PATTERN. Its memories go back to their category's folder."""
    with open_store() as db:
        routing.remove(db, pattern)
        vault.refresh(db)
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
def test(text: str, category: str | None, importance: int | None, as_json: bool) -> None:
    """Say where TEXT would go, and why."""
    with open_store() as db:
        for known in memories.saying(db, text):
            if known.status == "current":
                category, importance = category or known.category, importance or known.importance
        to = routing.destination(tables.routes(db), text, category, importance or 5)
    where = f"{to.folder}/" if to.folder else update.FOLDERS["session"] + "/"
    emit(asdict(to)) if as_json else say(f"{where}: {to.reason}.")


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
def reflect(days: int, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Write a note on what held, what changed and what is open."""
    path, problems = None, []
    with scratch_store() if dry_run else open_store() as db:
        run = Run(
            db,
            backends.configured(db.settings),
            endpoints.confinement(),
            by_hand=True,
            confirmed=yes,
        )

        def agrees(cost: float) -> bool:
            return confirm(
                f"Write a summary with {backends.describe(run.backend)}? "
                f"That is about {dollars(cost)}, more than is left of today's budget."
            )

        findings = reflecting.gather(db, days) if dry_run else reflecting.reflect(run, days, agrees)
        if not dry_run:
            problems = update.catch_up(db, vault.root(db)).problems
            note = tables.first_page(db, "reflection", findings.record.week)
            if note and not problems:
                path = f"{vault.root(db)}/{note.path}"
    if cause := run.error or run.stopped:
        problems.append(
            f"{cause.rstrip('.')}. There is no summary yet: run `mc-hooks reflect` again."
        )
    if as_json:
        sections = {name: [m.to_json() for m in found] for name, found in findings.sections.items()}
        about = {
            "week": findings.record.week,
            "path": path,
            "summary": findings.record.summary or None,
        }
        emit(about | {"sections": sections, "calls": run.calls, "usd": run.usd, "dry_run": dry_run})
    elif not any(findings.sections.values()):
        say(f"Nothing to reflect on in the last {days:,} days.")
    else:
        _say_findings(findings)
        say(f"It is in {path}" if path else "Nothing was written.")
        if run.calls:
            say(f"One call to {run.backend.name}, {dollars(run.usd)}.")
    if run.calls and findings.record.summary == "":
        complain("The model's reply was cut off or was not prose, so there is no summary.")
    _finish(problems)


def _say_findings(findings: reflecting.Findings) -> None:
    if findings.record.summary:
        say(findings.record.summary + "\n")
    for name, found in findings.sections.items():
        if found:
            say(f"{name}:")
            for memory in found:
                say_memory(memory)
            say()


def _finish(problems: list[str]) -> None:
    for problem in dict.fromkeys(problems):
        complain(f"mc-hooks: {problem}")
    raise SystemExit(bool(problems))
