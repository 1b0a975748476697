"""review, promote."""

import sys
from pathlib import Path

import click

from mc_hooks.app.opening import open_store
from mc_hooks.base import clock, project
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count, one_line
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, confirm, emit, say, say_memory
from mc_hooks.features.review import promote as promoting
from mc_hooks.features.review import questions, staleness
from mc_hooks.memory import corrections
from mc_hooks.recall import scope
from mc_hooks.store.db import Store

_WITHOUT_TEXT = [name for name in questions.DECISIONS if name != "edit"]
_MEANINGS = "\n".join(f"  {name:9}{meaning}" for name, meaning in questions.DECISIONS.items())
_HELP = f"""Decide on stale, conflicting and unverified memories.

\b
The decisions (`edit` needs a terminal, and `replace` and `yield` need a rival):
{_MEANINGS}"""


@click.command(help=_HELP, epilog=example("review", "review m3f2a9c41d07e --decide keep"))
@click.argument("id_", metavar="[ID]", required=False)
@click.option(
    "--decide",
    type=click.Choice(_WITHOUT_TEXT, case_sensitive=False),
    help="Decide on the memory ID without being asked.",
)
@options.everything
@click.option("--yes", "-y", is_flag=True, help="Do not ask: only list.")
@options.as_json
def review(id_: str | None, decide: str | None, everything: bool, yes: bool, as_json: bool) -> None:
    if decide and not id_:
        raise click.UsageError("--decide needs the ID of a memory.")
    with open_store() as db:
        staleness.follow(db)
        view = scope.view(db, everything=everything or bool(id_))
        items = questions.items(db, view, project.here())
        if id_:
            named = [item for item in items if item.key == id_]
            wanted = "" if named else corrections.living(db, id_).id
            items = named or [item for item in items if item.memory.id == wanted]
        if decide:
            item = _only(items, id_)
            questions.decide(db, item, decide)
            done = {"id": item.memory.id, "decision": decide}
            emit(done) if as_json else say(f"Decided on {item.memory.id}: {decide}.")
        elif as_json:
            emit([item.to_json() for item in items])
        elif not items:
            say("Nothing needs review.")
        elif yes or not (sys.stdin and sys.stdin.isatty()):
            for item in items:
                _show(item)
            say(f"{count(len(items), 'item')} to decide on, in a terminal or with --decide.")
        else:
            _walk(db, items)


def _only(items: list[questions.Item], id_: str | None) -> questions.Item:
    if not items:
        raise Problem(f"{id_} needs no review")
    if len(items) > 1:
        keys = "".join(f"\n  {item.key}  {item.reason}" for item in items)
        raise Problem(f"{id_} has several items. Name one of these in its place:{keys}")
    return items[0]


def _walk(db: Store, items: list[questions.Item]) -> None:
    for number, item in enumerate(items, 1):
        if not questions.is_open(db, item):
            continue
        say(f"{number} of {len(items)}", dim=True)
        _show(item)
        meanings = {name: questions.DECISIONS[name] for name in item.decisions}
        meanings |= {"skip": "Decide later", "quit": "Stop here"}
        for name, meaning in meanings.items():
            say(f"  [{name[0]}]{name[1:]:8}{meaning}")
        keys = {name[0]: name for name in meanings}
        while not (decision := keys.get(click.getchar().lower())):
            pass
        if decision == "quit":
            return
        text = click.edit(item.memory.content + "\n") if decision == "edit" else None
        if decision == "skip" or (decision == "edit" and not (text or "").strip()):
            say("Skipped.\n")
            continue
        questions.decide(db, item, decision, text and text.removeprefix("\ufeff"))
        say(f"Decided: {decision}.\n")


def _show(item: questions.Item) -> None:
    say(f"{item.kind.capitalize()}: {item.reason}")
    say_memory(item.memory)
    for each in [each for each in item.evidence if each.quote][-2:]:
        quote = one_line(each.quote or "")
        say(f'{" " * 15}{clock.day(each.ts)} {each.speaker or "no source"}: "{quote}"', dim=True)
    if item.rival:
        say_memory(item.rival)
    if item.line:
        say(f"{'The file says':15}{one_line(item.line.meaning)}")
    say()


@click.command(epilog=example("promote m3f2a9c41d07e", "promote m3f2a9c41d07e --to AGENTS.md"))
@click.argument("id_", metavar="ID")
@click.option(
    "--to",
    metavar="FILE",
    type=click.Path(path_type=Path, dir_okay=False),
    help="By default the project's CLAUDE.md, or your own for a global memory.",
)
@options.yes
@options.as_json
def promote(id_: str, to: Path | None, yes: bool, as_json: bool) -> None:
    """Add a memory to CLAUDE.md or AGENTS.md. It shows the diff, and asks."""
    with open_store() as db:
        promotion = promoting.plan(db, id_, project.here(), to)
    path, is_new = promotion.path, bool(promotion.addition)
    if is_new:
        if not (as_json and yes):
            (complain if as_json else say)(promotion.diff)
        if not (yes or confirm(f"Add this to {path}?")):
            raise Problem("nothing was written")
        promotion.write()
    if as_json:
        id_ = promotion.memory.id
        emit({"id": id_, "file": str(path), "written": is_new, "diff": promotion.diff})
    else:
        say(f"Added to {path}." if is_new else f"{path} says it already.")
        say("Recall leaves the memory out wherever the agent loads that file.", dim=True)
