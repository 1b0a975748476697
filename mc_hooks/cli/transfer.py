"""export, import."""

import sys
from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import click

from mc_hooks.app.opening import open_store
from mc_hooks.base import files, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count
from mc_hooks.cli import options
from mc_hooks.cli.moving import import_from
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, emit, say
from mc_hooks.features.sync import export as merging
from mc_hooks.features.sync import importers
from mc_hooks.features.sync.export import is_export, lines, shareable
from mc_hooks.recall import scope
from mc_hooks.store.db import Store


@click.command(epilog=example("export memory.jsonl", "export | ssh desktop mc-hooks import -"))
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--project", metavar="DIR", help="Only what a team would get of this project.")
def export(file: str, project: str | None) -> None:
    """Write the whole store as JSON Lines. With no FILE, it goes to standard output."""
    target = Path(file).resolve()
    if file != "-" and not (target.is_file() if target.exists() else target.parent.is_dir()):
        raise Problem(f"cannot write {file}: give a plain file, in a folder that exists")
    if str(target).startswith(str(Path(paths.home("memory.db")).resolve())):
        raise Problem(f"{file} is the store itself: give another name")
    if file != "-" and target.exists() and target.stat().st_size and not is_export(file):
        raise Problem(f"{file} is not an earlier export, so it is left alone: give another name")
    with open_store() as db, closing(_lines(db, project)) as exported:
        if file == "-":
            sys.stdout.writelines(exported)
            sys.stdout.flush()
        else:
            files.write_text(file, exported, private=True)


def _lines(db: Store, project: str | None) -> Generator[str]:
    return lines(db) if project is None else shareable(db, scope.known_project(db, project))


@click.command("import", epilog=example("import memory.jsonl", "import --from claude-mem"))
@click.argument("file", required=False, type=click.Path(allow_dash=True))
@click.option(
    "--from",
    "tool",
    type=click.Choice(list(importers.TOOLS), case_sensitive=False),
    help="Another tool's store. FILE defaults to its usual place.",
)
@options.dry_run
@options.yes
@options.as_json
def import_(file: str | None, tool: str | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Merge an export, or another memory tool's notes. `-` reads standard input.

    What either side has forgotten is erased. No model is called.
    """
    if tool:
        import_from(tool, file, dry_run=dry_run, yes=yes, as_json=as_json)
        return
    if not file or dry_run:
        raise click.UsageError("Give an export as FILE, or --from. Only --from takes --dry-run.")
    with click.open_file(file, "rb") as source:
        merged = merging.merge(source, "standard input" if file == "-" else file)
    for note in merged.still_in:
        complain(f"{note} may hold forgotten text, and was left alone.")
    if as_json:
        emit({"ok": True} | asdict(merged))
        return
    say(
        f"Imported {count(merged.observations, 'new observation')} "
        f"and {count(merged.memories, 'new memory')}, history included."
    )
    if merged.forgotten:
        say(f"Erased {count(merged.forgotten, 'item')} that the other side had forgotten.")
    if merged.pending:
        say(f"{count(merged.pending, 'window')} to extract: `mc-hooks drain` does it.")
