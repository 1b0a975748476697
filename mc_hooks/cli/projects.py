"""projects, and its merge and rename."""

import click

from mc_hooks.app.opening import open_store
from mc_hooks.base.phrases import count
from mc_hooks.base.records import Json
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import emit, say
from mc_hooks.memory import corrections
from mc_hooks.store import projects as table


@click.group(
    invoke_without_command=True, epilog=example("projects", "projects merge shop-fix shop")
)
@options.as_json
@click.pass_context
def projects(context: click.Context, as_json: bool) -> None:
    """List, merge or rename projects."""
    if context.invoked_subcommand:
        return
    with open_store() as db:
        rows = table.overview(db)
    if as_json:
        emit(rows)
        return
    for row in rows:
        _say_project(row)
    if not rows:
        say("No project is known yet.")


@projects.command(epilog=example("projects merge ~/work/shop-old shop"))
@click.argument("one", metavar="A")
@click.argument("into", metavar="B")
@options.as_json
def merge(one: str, into: str, as_json: bool) -> None:
    """Make project A part of B, for good. Each is a name, an id or a folder."""
    with open_store() as db:
        [row] = table.overview(db, corrections.merge_projects(db, one, into))
    emit(row) if as_json else _say_project(row)


@projects.command(epilog=example("projects rename ~/work/client/api client-api"))
@click.argument("project", metavar="A")
@click.argument("name")
@options.as_json
def rename(project: str, name: str, as_json: bool) -> None:
    """Give project A another name. A is a name, an id or a folder."""
    with open_store() as db:
        [row] = table.overview(db, corrections.rename_project(db, project, name))
    emit(row) if as_json else _say_project(row)


def _say_project(row: Json) -> None:
    about = [count(row["memories"], "memory"), count(row["sessions"], "session")]
    about += ["switched off"] if row["off"] else []
    say(f"{row['name']}  {row['id']}  {', '.join(about)}")
    for where in (*row["remotes"], *row["folders"]):
        say(f"    {where}", dim=True)
