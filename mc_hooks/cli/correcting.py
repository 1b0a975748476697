"""edit, done, reopen, pin, unpin, forget."""

import os
import sys
from dataclasses import asdict

import click

from mc_hooks import agents
from mc_hooks.app.opening import open_store
from mc_hooks.base import paths
from mc_hooks.base import project as places
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count
from mc_hooks.base.records import REDACTED, SCOPES, Memory
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, confirm, emit, say, say_memory
from mc_hooks.features.review.promote import files_saying
from mc_hooks.memory import corrections
from mc_hooks.memory import forget as forgetting
from mc_hooks.recall import scope
from mc_hooks.store import memories, projects
from mc_hooks.store.db import Store

item_id = click.argument("id_", metavar="ID")


@click.command(epilog=example('edit m3f2a9c41d07e --content "Staging runs on port 8081."'))
@item_id
@click.option("--content", help="The new text. With no option at all, $EDITOR opens.")
@click.option("--scope", "scope_", type=click.Choice(SCOPES, case_sensitive=False))
@click.option("--project", metavar="NAME", help="Move it to this project: its folder or name.")
@click.option("--importance", type=click.IntRange(1, 10))
@click.option("--guard", metavar="PATTERN", help="Refuse a matching command once a session.")
@click.option("--no-guard", is_flag=True, help="Remove the guard.")
@options.as_json
def edit(
    id_: str,
    content: str | None,
    scope_: str | None,
    project: str | None,
    importance: int | None,
    guard: str | None,
    no_guard: bool,
    as_json: bool,
) -> None:
    """Correct a memory. No later extraction undoes it."""
    guard = "" if no_guard else guard
    with open_store() as db:
        if content is None and guard is None and not (scope_ or project or importance):
            if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
                raise click.UsageError("There is no terminal for an editor. Give --content.")
            content = click.edit(corrections.find(db, id_).content + "\n", require_save=False)
            if content is None or content.strip() == corrections.find(db, id_).content:
                raise Problem("nothing was changed")
            content = content.removeprefix("\ufeff")
        before = corrections.find(db, id_).content
        memory = corrections.edit(
            db,
            id_,
            content=content,
            scope=scope_,
            project=project and _project_named(db, project),
            importance=importance,
            guard=guard,
            by_user=not agents.started_this_process(),
            place=places.here(),
        )
    emit(memory.to_json()) if as_json else say_memory(memory)
    if memory.content != before:
        _point_out_files([before])


def _point_out_files(texts: list[str]) -> None:
    here = places.here()
    for path in {path for text in texts for path in files_saying(here, text)}:
        complain(f"{path} still has the old text. Change it there too.")


def _project_named(db: Store, name: str) -> str:
    with db.transaction():
        is_folder = os.path.isdir(os.path.expanduser(name)) and not projects.find_named(db, name)
        if is_folder:
            return projects.register(db, places.Place(os.path.expanduser(name)))
        return scope.known_project(db, name)


@click.command(epilog=example("done m3f2a9c41d07e"))
@item_id
@options.as_json
def done(id_: str, as_json: bool) -> None:
    """Mark a commitment as done."""
    with open_store() as db:
        memory = corrections.close(db, id_)
    emit(memory.to_json()) if as_json else say_memory(memory)


@click.command(epilog=example("reopen m3f2a9c41d07e"))
@item_id
@options.as_json
def reopen(id_: str, as_json: bool) -> None:
    """Mark a commitment as open again."""
    with open_store() as db:
        memory = corrections.reopen(db, id_)
    emit(memory.to_json()) if as_json else say_memory(memory)


@click.command(epilog=example("pin m3f2a9c41d07e --ttl 7d"))
@item_id
@click.option("--ttl", type=options.DURATION, help="For how long: 30m, 12h, 7d.")
@options.as_json
def pin(id_: str, ttl: int | None, as_json: bool) -> None:
    """Put an item first in search and in every new session."""
    with open_store() as db:
        item = corrections.pin(db, id_, ttl)
    emit({"id": item.id, "pinned": True}) if as_json else say(f"Pinned {item.id}.")


@click.command(epilog=example("unpin m3f2a9c41d07e"))
@item_id
@options.as_json
def unpin(id_: str, as_json: bool) -> None:
    """Remove a pin."""
    with open_store() as db:
        was = corrections.unpin(db, id_)
    message = f"Unpinned {id_}." if was else f"{id_} was not pinned."
    emit({"id": id_, "pinned": False}) if as_json else say(message)


@click.command(epilog=example("forget m3f2a9c41d07e", "forget --project ~/work/client"))
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--session", help="Everything from this session.")
@click.option(
    "--project",
    is_flag=False,
    flag_value=".",
    metavar="[DIR]",
    help="Everything from this project.",
)
@options.yes
@options.as_json
def forget(
    ids: tuple[str, ...], session: str | None, project: str | None, yes: bool, as_json: bool
) -> None:
    """Erase memories, observations, a session or a project.

    The text leaves every file that mc-hooks keeps. This cannot be undone.
    """
    if sum(map(bool, (ids, session, project))) != 1:
        raise click.UsageError("Give one of ID, --session and --project.")
    with open_store() as db:
        if ids:
            selection = forgetting.select_ids(db, *ids)
        elif session:
            selection = forgetting.select_session(db, session)
        else:
            selection = forgetting.select_project(db, scope.known_project(db, project or "."))
        size = count(len(selection.said), "observation")
        if not (ids or yes or confirm(f"Forget {size} and the memories from them, for good?")):
            raise Problem("nothing was forgotten")
        result = forgetting.forget(db, selection)
        retired = [old for id_ in ids and result.memories for old in memories.replaced_by(db, id_)]
        if os.path.exists(paths.hubs()):
            _tell_teams(db, selection.remembered)
    if as_json:
        emit({"ok": True} | asdict(result))
        return
    _say_forgotten(selection)
    _point_out_files([item.content for item in selection.named])
    for old in retired:
        if old.status == "superseded":
            say(f"What it replaced stays retired: {old.id}. Say that again to bring it back.")
    if result.still_in:
        texts = {other["id"]: other["content"] for other in result.others}
        lines = (f"  {each}  {texts.get(each, '')}".rstrip() for each in result.still_in)
        complain("The text may also be in these, which were left alone:\n" + "\n".join(lines))
        if texts:
            complain("`mc-hooks forget ID...` erases those with an id.")


def _tell_teams(db: Store, forgotten: list[Memory]) -> None:
    from mc_hooks.cli.sharing import failure
    from mc_hooks.features.sync import membership

    for report in membership.tell_teams(db, forgotten):
        complain(f"If you shared it, the team's hub still has the text: {failure(report)}")


def _say_forgotten(selection: forgetting.Selection) -> None:
    if selection.whole or not all(isinstance(item, Memory) for item in selection.named):
        memories_, said = len(selection.remembered), len(selection.said)
        say(f"Forgot {count(memories_, 'memory')} and redacted {count(said, 'observation')}.")
        return
    for item in selection.named:
        earlier = sum(memory.wording_of == item.id for memory in selection.remembered)
        if item.content == REDACTED:
            say(f"{item.id} was already forgotten.")
        elif earlier:
            say(f"Forgot {item.id}, with {count(earlier, 'earlier wording')}.")
        else:
            say(f"Forgot {item.id}.")
    if selection.said:
        say(f"Redacted the observations that held it: {', '.join(o.id for o in selection.said)}")
