"""Choosing what a team gets."""

from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import Memory
from mc_hooks.features.sync import hubs, rounds
from mc_hooks.memory import apply, corrections
from mc_hooks.store import projects
from mc_hooks.store.db import Store

NO_TEAM = "this project has no team. `mc-hooks team join URL` joins one."


def tell_teams(db: Store, changed: list[Memory] | None = None) -> list[rounds.Report]:
    """Exchange now with each hub that may have these memories, or any. Returns the failures."""
    homes = {None} if changed is None else {m.project_id for m in changed if not m.author}
    teams = hubs.load().teams
    remotes = [r for r in teams if homes & {None, projects.with_key(db, f"remote:{r}")}]
    reports = [report for hub in (rounds.OWN, *remotes) for report in rounds.run(db, only=hub)]
    return [report for report in reports if report.error]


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
    remote = team_of(db, project)
    if not project or (shared and not remote):
        raise Problem(NO_TEAM)
    apply.record(db, "shared" if shared else "unshared", memory.id, {"project": project})
    return remote


def team_of(db: Store, project: str | None) -> str:
    """Return the remote under which a project has joined a team, or an empty string."""
    remotes = (r for r in hubs.load().teams if projects.with_key(db, f"remote:{r}") == project)
    return next(remotes, "")
