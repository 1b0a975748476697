"""export, import, sync, team, share, unshare."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from mc_hooks.app import App
from mc_hooks.app.sharing import LEFT, TOOLS, Imported, NotJoined, Offer
from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count, one_line
from mc_hooks.base.project import here
from mc_hooks.cli import options, output
from mc_hooks.cli.options import command, example, item_id, with_app
from mc_hooks.cli.output import complain, confirm, emit, reply, say

if TYPE_CHECKING:
    from mc_hooks.features.sync.export import Merged
    from mc_hooks.features.sync.importers import Moved
    from mc_hooks.features.sync.rounds import Report

_NO_HUB = "No hub is set up. `mc-hooks sync setup` or `mc-hooks team join` sets one up."
_ADMIN = "postgresql://admin@db.example.com/memory"
admin = click.option("--admin", metavar="ADMIN_URL", required=True, help="As given to `team init`.")


@click.command(epilog=example("export memory.jsonl", "export | ssh desktop mc-hooks import -"))
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--project", metavar="DIR", help="Only what a team would get of this project.")
@with_app
def export(app: App, file: str, project: str | None) -> None:
    """Write the whole store as JSON Lines. With no FILE, it goes to standard output."""
    app.export(file, project)
    if file != "-":
        reply({"file": file}, f"Wrote {file}")


@command("import memory.jsonl", "import --from claude-mem")
@click.argument("file", required=False, type=click.Path(allow_dash=True))
@click.option(
    "--from",
    "tool",
    type=options.one_of(TOOLS),
    help="Another tool's store. FILE defaults to its usual place.",
)
@options.dry_run
@options.yes
def import_(app: App, file: str | None, tool: str | None, yes: bool) -> None:
    """Merge an export, or another memory tool's notes. `-` reads standard input.

    It asks before it erases what the other side has forgotten. No model is called.
    """
    if tool:
        _import_from(app, tool, file, yes)
        return
    if not file:
        raise click.UsageError("Give an export as FILE, or --from.")

    def agrees(preview: Merged) -> bool:
        gone = f"erase {count(preview.forgotten, 'item')} here that the other side has forgotten"
        if app.dry_run:
            said = f"This would import {count(preview.memories, 'new memory')}, and {gone}."
            reply({"ok": True, "dry_run": True} | asdict(preview), said)
        elif preview.forgotten and not confirm(f"This would {gone}, for good. Go on?"):
            raise Problem("nothing was imported")
        return not app.dry_run

    with click.open_file(file, "rb") as source:
        name = "standard input" if file == "-" else file
        if not (merged := app.merge(source, name, agrees if app.dry_run or not yes else None)):
            return
    for note in merged.still_in:
        complain(f"{note} may hold forgotten text, and was left alone.")
    new = count(merged.observations, "new observation"), count(merged.memories, "new memory")
    said = [f"Imported {' and '.join(new)}, history included."]
    if merged.forgotten:
        said += [f"Erased {count(merged.forgotten, 'item')} that the other side had forgotten."]
    if merged.pending:
        said += [f"{count(merged.pending, 'window')} to extract: `mc-hooks drain` does it."]
    reply({"ok": True} | asdict(merged), *said)


def _import_from(app: App, tool: str, given: str | None, yes: bool) -> None:
    def agrees(preview: Imported) -> bool:
        _say_moved(preview.moved, f"From {preview.path}, this would import")
        question = f"Import {count(preview.moved.memories, 'memory')} from {tool}?"
        return not (app.dry_run or preview.moved.is_empty) and confirm(question)

    asks = agrees if app.dry_run or not yes else None
    path, moved, written, problems = app.import_from(tool, given, asks, output.progress)
    failed = bool(problems) or not (written or app.dry_run or moved.is_empty)
    about = {"ok": not failed, "source": tool, "path": path, "dry_run": not written}
    emit(about | asdict(moved) | {"problems": problems})
    if written and yes:
        _say_moved(moved, f"From {path}, imported")
    else:
        say(f"Imported {count(moved.memories, 'memory')}." if written else "Nothing was written.")
    complain(*problems)
    raise SystemExit(failed)


def _say_moved(moved: Moved, opening: str) -> None:
    if moved.projects:
        rows = [[name, f"{number:,}"] for name, number in sorted(moved.projects.items())]
        output.table(["Project", "Memories"], rows)
    others = {
        "session summary": moved.sessions,
        "entity": moved.entities,
        "relationship": moved.relationships,
    }
    amounts = [count(moved.memories, "new memory")]
    amounts += [count(number, noun) for noun, number in others.items() if number]
    say(f"{opening} {', '.join(amounts)}.")
    if moved.unverified:
        say(
            f"Unverified: {moved.unverified:,}. A preference or a global note is recalled only "
            "after you confirm it: `mc-hooks review`."
        )
    if moved.left_out:
        say(f"Left out: {', '.join(f'{n:,} {why}' for why, n in moved.left_out.items())}.")


@click.group(invoke_without_command=True, epilog=example("sync", "sync setup ~/Dropbox/memory"))
@options.as_json
@with_app
def sync(app: App) -> None:
    """Sync with your other machines and your teams. Sessions do this by themselves."""
    if not click.get_current_context().invoked_subcommand:
        _report_on(app.sync())


@command("sync setup ~/Dropbox/memory", "sync setup postgresql://me@nas/memory", under=sync)
@click.argument("hub", metavar="FOLDER|URL")
@click.option("--key", metavar="KEY", help="What `sync key` prints on a machine that syncs.")
@options.yes
def setup(app: App, hub: str, key: str | None, yes: bool) -> None:
    """Sync your machines through a shared folder or PostgreSQL."""
    whole = "go too, because" if app.settings.is_on("sync-conversations") else "stay here, unless"

    def agrees(name: str) -> bool:
        complain(
            "Your memories with their quotes and corrections, entities and session summaries go "
            f"to {name}, for every project that is not switched off. They are masked, and "
            "encrypted with a key that only your machines hold: `mc-hooks sync key` prints it. "
            f"Whole conversations {whole} `sync-conversations` is set."
        )
        return yes or confirm("Sync through it?")

    _report_on([app.set_up_sync(hub, key, agrees)])


@command("sync key", under=sync, name="key")
def sync_key(app: App) -> None:
    """Print the key with which your other machines join the hub."""
    key = app.sync_key()
    reply({"key": key}, key)


@command("sync status", under=sync, name="status")
def sync_status(app: App) -> None:
    """Show when each hub was last reached, and what is waiting."""
    reports = app.sync_status()
    reply(_as_json(reports), "\n".join(map(_status, reports)) or _NO_HUB)


@command("sync off", under=sync)
@click.option("--force", is_flag=True, help="Also drop the hub's address and key.")
def off(app: App, force: bool) -> None:
    """Stop syncing your machines. This machine and the hub keep what they have."""
    was_on = app.stop_syncing(force=force)
    said = "Sync is off. The hub keeps what it has, except what you forget or mask here."
    if force:
        said = "Sync is off, and the key is dropped. `forget` no longer reaches the hub."
    reply({"ok": True, "was_on": was_on}, said if was_on or force else "Sync was not on.")


def _report_on(reports: list[Report]) -> None:
    """Print how these exchanges went, and fail if one did."""
    emit(_as_json(reports))
    if not reports:
        say(_NO_HUB)
    for report in reports:
        if report.error:
            complain(f"mc-hooks: {report.failure}")
        else:
            counts = f"sent {report.sent:,}, received {report.received:,}."
            say(_about(report, LEFT if report.left else counts))
    if any(report.error for report in reports):
        raise SystemExit(1)


def _status(report: Report) -> str:
    said = f"last synced {clock.minute(report.synced)}" if report.synced else "never synced"
    if report.unsent:
        said += f"\n  {count(report.unsent, 'change')} waiting to be sent"
    if report.error:
        said += f"\n  The last try failed: {report.error}"
    if report.fix:
        said += f"\n  To fix it, {report.fix}."
    return _about(report, said)


def _about(report: Report, said: str) -> str:
    hub = f"{report.hub} (the team of {report.project})" if report.project else report.hub
    return "\n  Waiting: ".join([f"{hub}: {said}", *report.waiting])


def _as_json(reports: list[Report]) -> object:
    return {"ok": not any(each.error for each in reports), "hubs": list(map(asdict, reports))}


@click.group(epilog=example("team join postgresql://ana_3f2a9c@db.example.com/memory"))
def team() -> None:
    """Set up, join or leave a team that shares memories. It needs PostgreSQL."""


@command(f"team init {_ADMIN}", under=team)
@click.argument("admin_url")
def init(app: App, admin_url: str) -> None:
    """Make a database a team's hub, or upgrade its schema."""
    hub = app.init_team(admin_url)
    reply({"ok": True, "hub": hub}, f"{hub} is ready. `mc-hooks team add` adds a member.")


@command(f"team add ana --admin {_ADMIN}", under=team)
@click.argument("name", type=str.lower)
@admin
@click.option("--project", "remotes", metavar="REMOTE", multiple=True, help="Allow only these.")
def add(app: App, name: str, admin: str, remotes: tuple[str, ...]) -> None:
    """Add a member, or renew their password. It prints the URL that they join with."""
    url, warning = app.add_member(admin, name, remotes)
    complain(warning)
    said = f"Give {name} this command in private, to run in a project's folder:"
    reply({"ok": True, "name": name, "url": url}, said, f"  mc-hooks team join '{url}'")


@command(f"team remove ana --admin {_ADMIN}", under=team)
@click.argument("name", type=str.lower)
@admin
def remove(app: App, name: str, admin: str) -> None:
    """Shut a member out. What they shared stays, and so does what their machines have."""
    withdrawal = app.remove_member(admin, name)
    said = (
        f"{name} gets nothing more. Their machines keep what they have.",
        "What they shared stays with the team. To take it off, run this SQL on the hub:",
    )
    reply({"ok": True, "name": name}, *said, f"  {withdrawal}")


@command("team join postgresql://ana_3f2a9c@db.example.com/memory --manual", under=team)
@click.argument("url")
@click.option("--manual", is_flag=True, help="Share only what `share` names.")
@options.yes
def join(app: App, url: str, manual: bool, yes: bool) -> None:
    """Share this project's memories with a team, and get theirs."""

    def agrees(offer: Offer) -> bool:
        what = "what you said in this repository, and fixes that were seen to work there"
        complain(
            f"As {offer.member}, you will share {offer.remote} through {offer.hub}: "
            f"{'only what `mc-hooks share` names' if manual else what}. Conversations, quotes, "
            "summaries, imports, preferences, commitments, and branch and global memories stay "
            "here. This choice holds on each of your machines that has joined.\n"
            f"{count(len(offer.memories), 'memory')} will be shared now."
        )
        for memory in offer.memories:
            complain(f"  {memory.id}  {one_line(memory.content, 4000)}")
        return yes or confirm("Join?")

    _report_on([app.join_team(here(), url, agrees, manual=manual)])


@command("team leave", under=team)
@click.option("--force", is_flag=True, help="Leave on this machine even if the hub is not reached.")
def leave(app: App, force: bool) -> None:
    """Take your memories back, and erase the team's."""
    said = "You have left the team. Your other machines leave when they next sync."
    if cause := app.leave_team(here(), force=force):
        complain(f"The hub keeps what you shared, and your other machines have not left: {cause}")
        said = "This machine has left the team."
    reply({"ok": True, "withdrawn": not cause}, said)


@command("team status", under=team)
def status(app: App) -> None:
    """Show what you share, and what you have from each teammate."""
    try:
        member, manual, shared, theirs, report = app.team_status(here())
    except NotJoined as problem:
        reply({"joined": False}, str(problem))
        return
    how = "by hand" if manual else "automatically"
    said = [_status(report), f"You are {member}, and share {count(len(shared), 'memory')} {how}."]
    said += [f"  {name}: {count(number, 'memory')}" for name, number in theirs.items()]
    about = {"joined": True, "member": member, "manual": manual}
    reply(about | {"shared": shared, "teammates": theirs} | asdict(report), *said)


@command("share m3f2a9c41d07e")
@item_id
def share(app: App, id_: str) -> None:
    """Share a memory with this project's team. It may be of any category."""
    _choose(app, id_, shared=True)


@command("unshare m3f2a9c41d07e")
@item_id
def unshare(app: App, id_: str) -> None:
    """Stop sharing a memory. You keep it."""
    _choose(app, id_, shared=False)


def _choose(app: App, id_: str, *, shared: bool) -> None:
    report = app.share_now(id_, here(), shared=shared)
    error = report.failure if report and report.error else None
    if error:
        complain(f"The hub has not heard of it: {error}")
    said = f"{id_} is shared." if shared else f"{id_} is not shared."
    reply({"ok": True, "id": id_, "shared": shared, "synced": not error}, said)
