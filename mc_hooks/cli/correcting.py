"""edit, retire, done, reopen, pin, unpin, forget, mask, review, promote, projects."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mc_hooks.app import App
from mc_hooks.app.correcting import SIDE_EFFECTS
from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count, one_line
from mc_hooks.base.records import DECISIONS, REDACTED, SCOPES, Json, Memory, Observation
from mc_hooks.cli import options, output
from mc_hooks.cli.options import command, example, item_id, with_app
from mc_hooks.cli.output import (
    complain,
    confirm,
    emit,
    reply,
    reply_each,
    say,
    say_memory,
    say_notes,
)

if TYPE_CHECKING:
    from mc_hooks.features.review.questions import Item
    from mc_hooks.memory.forget import Selection
    from mc_hooks.memory.masking import Report


@command('edit m3f2a9c41d07e --content "Staging runs on port 8081."')
@item_id
@click.option("--content", help="The new text. With no option at all, $EDITOR opens.")
@click.option("--scope", type=options.one_of(SCOPES))
@click.option("--project", metavar="NAME", help="Move it to this project: its folder or name.")
@click.option("--importance", type=click.IntRange(1, 10))
@click.option("--guard", metavar="PATTERN", help="Hold a matching command once.")
@click.option("--guard-end", is_flag=True, help="Hold the end of a turn that edited something.")
@click.option("--unless", metavar="WORD", help="Let the command through if it has this word.")
@click.option(
    "--after", metavar="OTHER", help="Let it through if OTHER passed since the last edit."
)
@click.option("--no-guard", is_flag=True, help="Remove the guard.")
def edit(app: App, id_: str, no_guard: bool, **changes: Any) -> None:
    """Correct a memory. No later extraction undoes it."""
    if no_guard:
        changes["guard"] = ""
    if all(value in (None, False) for value in changes.values()):
        if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
            raise click.UsageError("There is no terminal for an editor. Give --content.")
        content = click.edit(app.item(id_).content + "\n", require_save=False)
        if content is None or content.strip() == app.item(id_).content:
            raise Problem("nothing was changed")
        changes["content"] = content.removeprefix("\ufeff")
    memory, outdated_files, also = app.edit(id_, by_user=app.is_run_by_user(), **changes)
    _reply_with(memory)
    _point_out(outdated_files)
    for name in also:
        complain(SIDE_EFFECTS[name])


@command("guards")
@click.option("--accept", metavar="ID", help="Enforce the guard that is proposed for this memory.")
@options.everything
def guards(app: App, accept: str | None, everything: bool) -> None:
    """List the guards that are set or proposed."""
    if accept:
        trial = app.accept_guard(accept, by_user=app.is_run_by_user())
        _reply_with(trial.memory)
        say_notes(f"It {trial.summary}" + ", which is most turns" * trial.is_nuisance + ".")
        _say_examples(trial.examples)
        return
    found = app.guards(everything)
    emit(found)
    for each in found:
        say_memory(each.memory)
        say(f"{'  Proposed' if each.proposed else '  Guard':15}{each.guard}: {each.summary}")
        _say_examples(each.examples)
    if any(each.proposed for each in found):
        say("To accept a proposal: `mc-hooks review`, or `/mc guard ID` in the agent.", dim=True)
    elif not found:
        say("No guard is set or proposed.")


def _reply_with(memory: Memory) -> None:
    emit(memory)
    say_memory(memory)


def _say_examples(lines: list[str]) -> None:
    for line in lines:
        say_notes(f"$ {line}")


def _point_out(instruction_files: list[str]) -> None:
    for path in instruction_files:
        complain(f"{path} still has the old text. Change it there too.")


@command("retire m3f2a9c41d07e")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
def retire(app: App, ids: tuple[str, ...]) -> None:
    """Stop recalling memories that are wrong or useless.

    Nothing is erased, and `reopen` undoes it.
    """
    retired = app.retire(*ids, by_user=app.is_run_by_user())
    emit(retired)
    for memory in retired:
        say_memory(memory)
    say("Nothing was erased. `mc-hooks reopen ID` brings one back.")


@command("done m3f2a9c41d07e")
@item_id
def done(app: App, id_: str) -> None:
    """Mark a commitment as done."""
    _reply_with(app.done(id_, by_user=app.is_run_by_user()))


@command("reopen m3f2a9c41d07e")
@item_id
def reopen(app: App, id_: str) -> None:
    """Bring back a memory that is retired, superseded or done."""
    successor = app.living(id_).superseded_by
    _reply_with(app.reopen(id_))
    if successor and app.item(successor).to_json()["status"] == "current":
        complain(f"What replaced it is current too. If that is wrong: mc-hooks retire {successor}")


@command("pin m3f2a9c41d07e --ttl 7d")
@item_id
@click.option("--ttl", type=options.DURATION, help="For how long: 30m, 12h, 7d.")
def pin(app: App, id_: str, ttl: int | None) -> None:
    """Put an item first in search and in every new session."""
    item = app.pin(id_, ttl)
    reply({"id": item.id, "pinned": True}, f"Pinned {item.id}.")


@command("unpin m3f2a9c41d07e")
@item_id
def unpin(app: App, id_: str) -> None:
    """Remove a pin."""
    was = app.unpin(id_)
    reply({"id": id_, "pinned": False}, f"Unpinned {id_}." if was else f"{id_} was not pinned.")


@command("forget m3f2a9c41d07e", "forget --project ~/work/client")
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
def forget(
    app: App, ids: tuple[str, ...], session: str | None, project: str | None, yes: bool
) -> None:
    """Erase memories, observations, a session or a project.

    The text leaves every file that mc-hooks keeps. This cannot be undone.
    """
    if sum(map(bool, (ids, session, project))) != 1:
        raise click.UsageError("Give one of ID, --session and --project.")
    selection = app.select(*ids, session=session, project=project)
    # A program that names ids is not asked.
    if not (yes or (ids and not sys.stdin.isatty()) or _agrees_to(selection)):
        raise Problem("nothing was forgotten")
    result = app.forget(selection, by_user=app.is_run_by_user())
    for failure in result.unreached:
        complain(f"If you shared it, the team's hub still has the text: {failure}")
    if output.wants_json():
        emit(result)
        return
    _say_forgotten(selection)
    for path in selection.backups:
        say(f"Deleted {path}, which may have held it.")
    say("Your agent's own transcripts and history are not changed.", dim=True)
    if app.has_other_machines():
        say("Run `mc-hooks sync` on your other machines, or their next session may still get it.")
    _point_out(result.instruction_files)
    for old in result.retired:
        say(f"What it replaced stays superseded. `mc-hooks reopen {old}` brings it back.")
    if elsewhere := [each for each in result.still_in if each not in result.instruction_files]:
        texts = {other["id"]: other["content"] for other in result.others}
        lines = (f"  {each}  {texts.get(each, '')}".rstrip() for each in elsewhere)
        complain("The text may also be in these, which were left alone:\n" + "\n".join(lines))
        if texts:
            complain("`mc-hooks forget ID...` erases those with an id.")


def _agrees_to(selection: Selection) -> bool:
    """Ask, unless no more goes than was named."""
    if 0 < len(selection.said) + len(selection.remembered) <= len(selection.named):
        return True
    parts: dict[str, Sequence[Memory | Observation]] = {
        "Memories to erase": selection.remembered,
        "Observations to erase": [o for o in selection.said if not o.redacted],
        "Memories that lose a quote or cues": selection.trimmed,
        "Summaries that become outlines, until a model writes them again": selection.summaries,
    }
    lines = []
    for heading, items in parts.items():
        lines += [f"{heading}: {len(items)}"] if items else []
        lines += [f"  {item.id}  {one_line(item.content, 60)}" for item in items[:10]]
    lines += [f"Backup to delete: {path}" for path in selection.backups]
    return confirm("\n".join([*lines, "Forget all this, for good?"]))


def _say_forgotten(selection: Selection) -> None:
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


@click.command(epilog=example("mask --dry-run"))
@options.dry_run
@options.yes
@options.as_json
def mask(dry_run: bool, yes: bool) -> None:
    """Mask the secrets in what is already stored.

    It applies the current rules and your `secret-patterns`.
    """
    with App() as app:  # The preview writes nothing, so it needs no copy of the store.
        report = app.mask(preview=dry_run or not yes)
        found = any(report.counts.values())
        if found:
            _say_found(report)
        if found and not (dry_run or yes):
            if not confirm(f"Mask {sum(report.counts.values()):,} in all, and delete the backups?"):
                raise Problem("nothing was masked")
            report = app.mask()
    emit({"dry_run": dry_run} | asdict(report))
    if not found:
        say("Nothing that is stored needs masking.")
    else:
        say("Nothing was written." if dry_run else "They are masked, and the old bytes are gone.")
    if report.still_in:
        complain("\n  ".join(["These were left alone, and may hold a secret:", *report.still_in]))


def _say_found(report: Report) -> None:
    counts = (f"{kind} {number:,}" for kind, number in report.counts.items() if number)
    say(f"Records with a secret: {', '.join(counts)}. For example:")
    for each in report.examples:
        say(f"  {each['text']}", dim=True)


_WITHOUT_TEXT = [name for name in DECISIONS if name != "edit"]
_MEANINGS = "\n".join(f"  {name:9}{meaning}" for name, meaning in DECISIONS.items())
_HELP = f"""Decide on doubtful memories, and on proposed guards.

\b
The decisions (`edit` needs a terminal, and `replace` and `yield` need a rival):
{_MEANINGS}"""


@command("review", "review m3f2a9c41d07e --decide keep", help=_HELP)
@click.argument("id_", metavar="[ID]", required=False)
@click.option(
    "--decide",
    type=options.one_of(_WITHOUT_TEXT),
    help="Decide on the memory ID without being asked.",
)
@options.everything
@click.option("--yes", "-y", is_flag=True, help="Do not ask: only list.")
def review(app: App, id_: str | None, decide: str | None, everything: bool, yes: bool) -> None:
    if decide and not id_:
        raise click.UsageError("--decide needs the ID of a memory.")
    if id_ and decide:
        app.decide(item := app.question(id_), decide, by_user=app.is_run_by_user())
        done = {"id": item.memory.id, "decision": decide}
        reply(done, f"Decided on {item.memory.id}: {decide}.")
        return
    items = app.review(id_, everything)
    if items and output.has_terminal() and not (yes or output.wants_json()):
        _walk(app, items)
        return
    reply_each(items, _show, "Nothing needs review.")
    if items:
        say(f"{count(len(items), 'item')} to decide on, in a terminal or with --decide.")


def _walk(app: App, items: list[Item]) -> None:
    for number, item in enumerate(items, 1):
        if not app.is_open(item):
            continue
        say(f"{number} of {len(items)}", dim=True)
        _show(item)
        meanings = {name: DECISIONS[name] for name in item.decisions}
        meanings |= {"skip": "Decide later", "quit": "Stop here"}
        keys = {"t" if name == "retire" else name[0]: name for name in meanings}
        for key, name in keys.items():
            say(f"  {name.replace(key, f'[{key}]', 1):11}{meanings[name]}")
        while not (decision := keys.get(click.getchar().lower())):
            pass
        if decision == "quit":
            return
        text = click.edit(item.memory.content + "\n") if decision == "edit" else None
        if decision == "forget" and not _agrees_to(app.select(item.memory.id)):
            decision = "skip"
        if decision == "skip" or (decision == "edit" and not (text or "").strip()):
            say("Skipped.\n")
            continue
        text = text and text.removeprefix("\ufeff")
        app.decide(item, decision, text, by_user=app.is_run_by_user())
        say(f"Decided: {decision}.\n")


def _show(item: Item) -> None:
    say(f"{item.kind.capitalize()}: {item.reason}")
    say_memory(item.memory)
    for each in [each for each in item.evidence if each.quote][-2:]:
        quote = one_line(each.quote or "")
        say_notes(f'{clock.day(each.ts)} {each.speaker or "no source"}: "{quote}"')
    _say_examples(item.standing.examples if item.standing else [])
    if item.rival:
        say_memory(item.rival)
    if item.line:
        say(f"{'The file says':15}{one_line(item.line.meaning)}")
    say()


@command("promote m3f2a9c41d07e", "promote m3f2a9c41d07e --to AGENTS.md")
@item_id
@click.option(
    "--to",
    metavar="FILE",
    type=click.Path(path_type=Path, dir_okay=False),
    help="By default the project's CLAUDE.md, or your own for a global memory.",
)
@options.yes
def promote(app: App, id_: str, to: Path | None, yes: bool) -> None:
    """Add a memory to CLAUDE.md or AGENTS.md. It shows the diff, and asks."""
    promotion = app.plan_promotion(id_, to)
    path, is_new = promotion.path, bool(promotion.addition)
    if is_new:
        say(promotion.diff)
        if output.wants_json() and not yes:
            complain(promotion.diff)
        if not (yes or confirm(f"Add this to {path}?")):
            raise Problem("nothing was written")
        promotion.write()
    emit({"id": promotion.memory.id, "file": str(path), "written": is_new, "diff": promotion.diff})
    say(f"Added to {path}." if is_new else f"{path} says it already.")
    say("Recall leaves the memory out wherever the agent loads that file.", dim=True)


@click.group(
    invoke_without_command=True, epilog=example("projects", "projects merge shop-fix shop")
)
@options.as_json
@with_app
def projects(app: App) -> None:
    """List, merge or rename projects."""
    if not click.get_current_context().invoked_subcommand:
        reply_each(app.projects(), _say_project, "No project is known yet.")


@command("projects merge ~/work/shop-old shop", under=projects)
@click.argument("one", metavar="A")
@click.argument("into", metavar="B")
def merge(app: App, one: str, into: str) -> None:
    """Make project A part of B, for good. Each is a name, an id or a folder."""
    row = app.merge_projects(one, into)
    emit(row)
    _say_project(row)


@command("projects rename ~/work/client/api client-api", under=projects)
@click.argument("project", metavar="A")
@click.argument("name")
def rename(app: App, project: str, name: str) -> None:
    """Give project A another name. A is a name, an id or a folder."""
    row = app.rename_project(project, name)
    emit(row)
    _say_project(row)


def _say_project(row: Json) -> None:
    about = [count(row["memories"], "memory"), count(row["sessions"], "session")]
    about += ["switched off"] if row["off"] else []
    say(f"{row['name']}  {row['id']}  {', '.join(about)}")
    for where in (*row["remotes"], *row["folders"]):
        say(f"    {where}", dim=True)
