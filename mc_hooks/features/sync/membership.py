"""Joining and leaving a team, and choosing what it gets."""

from dataclasses import dataclass

from mc_hooks.base import warnings
from mc_hooks.base.errors import Problem, ShutOut
from mc_hooks.base.project import Place
from mc_hooks.base.records import Memory
from mc_hooks.features.sync import hubs, rounds, sharing
from mc_hooks.memory import apply, corrections
from mc_hooks.store import projects
from mc_hooks.store.db import Store

_NO_TEAM = "this project has no team. `mc-hooks team join URL` joins one."


@dataclass
class Offer:
    """What joining would do, so that it can be shown first."""

    remote: str
    team: hubs.Team
    memories: list[Memory]


def offer(db: Store, place: Place, url: str, *, manual: bool) -> Offer:
    from mc_hooks.features.sync import postgres, team_hub

    if projects.is_off(db, place):
        raise Problem(f"{place.name} is switched off. `mc-hooks config enable` switches it on.")
    remote, project = project_at(db, place)
    with postgres.connect(url) as hub:
        team = hubs.Team(url=url, member=team_hub.member(hub), manual=manual)
    old = hubs.load().teams.get(remote)
    if old and old.member != team.member:
        raise Problem(f"you have joined as {old.member}. Run `mc-hooks team leave` first.")
    return Offer(remote, team, list(sharing.of_project(db, project, manual=manual)))


def join(db: Store, offer: Offer) -> rounds.Report:
    from mc_hooks.features.sync import postgres, team, team_hub

    with hubs.editing() as known, postgres.connect(offer.team.url) as hub:
        offer.team.agreed = team_hub.Project(hub, offer.remote).agree(offer.team.mode).agreed
        team.forget_progress(db, offer.remote)
        known.teams[offer.remote] = offer.team
    return rounds.run(db, only=offer.remote)[0]


def leave(db: Store, place: Place, *, force: bool = False) -> str | None:
    """Take the user's memories back, and erase teammates'.

    Only with `force` does this machine leave without the hub. Then it returns why that failed.
    """
    from mc_hooks.features.sync import team, team_hub

    failure = None
    with hubs.editing() as known:
        remote, _ = joined_at(db, place)
        try:
            with team_hub.as_member(known.teams[remote].url) as hub:
                team_hub.Project(hub, remote).leave()
        except Problem as problem:
            if not force:
                raise Problem(f"{problem}\n{_how_to_leave(problem)}") from None
            failure = str(problem)
        team.drop(db, remote, known)
    apply.catch_up(db)
    warnings.clear(warnings.SYNC)
    return failure


def _how_to_leave(problem: Problem) -> str:
    retry = "Run this again when the hub is back."
    if isinstance(problem, ShutOut):
        retry = "You may have been removed. If your password was renewed, join with the new URL."
    return (
        f"You have not left, because what you shared could not be taken back. {retry} "
        "`mc-hooks team leave --force` leaves on this machine alone, and the hub keeps your text."
    )


def tell_teams(db: Store, changed: list[Memory]) -> list[rounds.Report]:
    """Exchange now with each team that may have these memories. Returns those that failed."""
    homes = {memory.project_id for memory in changed if not memory.author}
    remotes = hubs.load().teams if None in homes else {_team_of(db, home) for home in homes} - {""}
    return [report for remote in remotes for report in rounds.run(db, only=remote) if report.error]


def share(db: Store, id_: str, place: Place | None = None, *, shared: bool = True) -> str:
    """Share a memory, or take it back, from the next exchange on. Returns the project's remote.

    A global memory goes to the team of the project at `place`.
    """
    memory = corrections.living(db, id_)
    if memory.author:
        raise Problem(f"{memory.id} is {memory.author}'s. `mc-hooks forget` hides it from you.")
    if shared and (memory.status != "current" or not memory.verified):
        state = memory.status if memory.verified else "unverified"
        raise Problem(f"{memory.id} is {state}, so it cannot be shared")
    project = memory.project_id or (projects.find(db, place) if place else None)
    if shared and place and project != projects.find(db, place):
        raise Problem(f"{memory.id} belongs to {memory.project}. Share it in that folder.")
    remote = _team_of(db, project)
    if not project or (shared and not remote):
        raise Problem(_NO_TEAM)
    apply.record(db, "shared" if shared else "unshared", memory.id, {"project": project})
    return remote


def project_at(db: Store, place: Place) -> tuple[str, str]:
    """Return the remote by which a team knows the project, and the project's id."""
    if not place.remote:
        raise Problem(f"a team knows a project by its git remote, and {place.name} has none")
    with db.transaction():
        return place.remote, projects.register(db, place)


def joined_at(db: Store, place: Place) -> tuple[str, str]:
    """Like `project_at`, for a project that has a team, perhaps under a former remote."""
    project = projects.find(db, place)
    if not project or not (remote := _team_of(db, project)):
        raise Problem(rounds.LEFT if rounds.left_elsewhere(db, place.remote) else _NO_TEAM)
    return remote, project


def _team_of(db: Store, project: str | None) -> str:
    """Return the remote under which a project has joined a team, or an empty string."""
    remotes = (r for r in hubs.load().teams if projects.with_key(db, f"remote:{r}") == project)
    return next(remotes, "")
