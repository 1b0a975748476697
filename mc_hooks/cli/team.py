"""team, share, unshare."""

from dataclasses import asdict

import click

from mc_hooks import agents
from mc_hooks.app.opening import open_store
from mc_hooks.base import project as places
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count, one_line
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, confirm, emit, say
from mc_hooks.cli.sync import failure, report_on, say_status
from mc_hooks.features.sync import hubs, membership, rounds, sharing
from mc_hooks.store import memories

_ADMIN = "postgresql://admin@db.example.com/memory"
admin = click.option("--admin", metavar="ADMIN_URL", required=True, help="As given to `team init`.")


@click.group(epilog=example("team join postgresql://ana_3f2a9c@db.example.com/memory"))
def team() -> None:
    """Set up, join or leave a team that shares memories. It needs PostgreSQL."""


@team.command(epilog=example(f"team init {_ADMIN}"))
@click.argument("admin_url")
@options.as_json
def init(admin_url: str, as_json: bool) -> None:
    """Make a database a team's hub, or upgrade its schema."""
    from mc_hooks.features.sync import postgres, team_hub

    with postgres.connect(admin_url) as hub:
        team_hub.initialise(hub)
    if as_json:
        emit({"ok": True, "hub": hubs.describe(admin_url)})
    else:
        say(f"{hubs.describe(admin_url)} is ready. `mc-hooks team add` adds a member.")


@team.command(epilog=example(f"team add ana --admin {_ADMIN}"))
@click.argument("name", type=str.lower)
@admin
@click.option("--project", "remotes", metavar="REMOTE", multiple=True, help="Allow only these.")
@options.as_json
def add(name: str, admin: str, remotes: tuple[str, ...], as_json: bool) -> None:
    """Add a member, or renew their password. It prints the URL that they join with."""
    from mc_hooks.features.sync import postgres, team_hub

    allowed = [places.normalise_remote(remote) or remote.lower() for remote in remotes]
    with postgres.connect(admin) as hub:
        url = team_hub.add_member(hub, admin, name, allowed)
    if as_json:
        emit({"ok": True, "name": name, "url": url})
    else:
        say(f"Give {name} this command in private, to run in a project's folder:")
        say(f"  mc-hooks team join '{url}'")


@team.command(epilog=example(f"team remove ana --admin {_ADMIN}"))
@click.argument("name", type=str.lower)
@admin
@options.as_json
def remove(name: str, admin: str, as_json: bool) -> None:
    """Shut a member out. What they shared stays, and so does what their machines have."""
    from mc_hooks.features.sync import postgres, team_hub

    with postgres.connect(admin) as hub:
        team_hub.remove_member(hub, name)
    if as_json:
        emit({"ok": True, "name": name})
        return
    say(f"{name} gets nothing more. Their machines keep what they have.")
    say("What they shared stays with the team. To take it off, run this SQL on the hub:")
    say(f"  {team_hub.withdrawal(name)}")


@team.command(epilog=example("team join postgresql://ana_3f2a9c@db.example.com/memory --manual"))
@click.argument("url")
@click.option("--manual", is_flag=True, help="Share only what `share` names.")
@options.yes
@options.as_json
def join(url: str, manual: bool, yes: bool, as_json: bool) -> None:
    """Share this project's memories with a team, and get theirs."""
    with open_store() as db:
        offer = membership.offer(db, places.here(), url, manual=manual)
        what = "its verified facts, decisions, procedures, fixes, lessons and milestones"
        complain(
            f"As {offer.team.member}, you will share {offer.remote} through {hubs.describe(url)}: "
            f"{'only what `mc-hooks share` names' if manual else what}. Conversations, quotes, "
            "summaries, preferences, commitments, and branch and global memories stay here. "
            "This choice holds on each of your machines that has joined.\n"
            f"{count(len(offer.memories), 'memory')} will be shared now."
        )
        for memory in offer.memories:
            complain(f"  {memory.id}  {one_line(memory.content, 4000)}")
        if not (yes or confirm("Join?")):
            raise Problem("nothing was shared. `mc-hooks unshare ID` keeps one memory back.")
        report = membership.join(db, offer)
    report_on([report], as_json)


@team.command(epilog=example("team leave"))
@click.option("--force", is_flag=True, help="Leave on this machine even if the hub is not reached.")
@options.as_json
def leave(force: bool, as_json: bool) -> None:
    """Take your memories back, and erase the team's."""
    with open_store() as db:
        cause = membership.leave(db, places.here(), force=force)
    if cause:
        complain(f"The hub keeps what you shared, and your other machines have not left: {cause}")
    if as_json:
        emit({"ok": True, "withdrawn": not cause})
    elif cause:
        say("This machine has left the team.")
    else:
        say("You have left the team. Your other machines leave when they next sync.")


@team.command(epilog=example("team status"))
@options.as_json
def status(as_json: bool) -> None:
    """Show what you share, and what you have from each teammate."""
    with open_store() as db:
        try:
            remote, project = membership.joined_at(db, places.here())
        except Problem as problem:
            emit({"joined": False}) if as_json else say(str(problem))
            return
        joined, theirs = hubs.load().teams[remote], memories.teammates_counts(db, project)
        shared = [memory.id for memory in sharing.of_project(db, project, manual=joined.manual)]
        report = next(each for each in rounds.status(db) if each.project == remote)
    if as_json:
        about = {"joined": True, "member": joined.member, "manual": joined.manual}
        emit(about | {"shared": shared, "teammates": theirs} | asdict(report))
        return
    say_status(report)
    how = "by hand" if joined.manual else "automatically"
    say(f"You are {joined.member}, and share {count(len(shared), 'memory')} {how}.")
    for name, number in theirs.items():
        say(f"  {name}: {count(number, 'memory')}")


@click.command(epilog=example("share m3f2a9c41d07e"))
@click.argument("id_", metavar="ID")
@options.as_json
def share(id_: str, as_json: bool) -> None:
    """Share a memory with this project's team. It may be of any category."""
    if agents.started_this_process():
        raise Problem("only you can share a memory: run this in a terminal of your own")
    _choose(id_, shared=True, as_json=as_json)


@click.command(epilog=example("unshare m3f2a9c41d07e"))
@click.argument("id_", metavar="ID")
@options.as_json
def unshare(id_: str, as_json: bool) -> None:
    """Stop sharing a memory. You keep it."""
    _choose(id_, shared=False, as_json=as_json)


def _choose(id_: str, *, shared: bool, as_json: bool) -> None:
    with open_store() as db:
        remote = membership.share(db, id_, places.here(), shared=shared)
        report = rounds.run(db, only=remote)[0] if remote else None
    if report and report.left and shared:
        raise Problem(rounds.LEFT)
    error = failure(report) if report and report.error else None
    if error:
        complain(f"The hub has not heard of it: {error}")
    if as_json:
        emit({"ok": True, "id": id_, "shared": shared, "synced": not error})
    else:
        say(f"{id_} is shared." if shared else f"{id_} is not shared.")
