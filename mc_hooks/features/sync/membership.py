"""Choosing what a team gets."""

from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import Memory, stable_id
from mc_hooks.features.sync import hubs, rounds, sharing
from mc_hooks.memory import apply, corrections
from mc_hooks.store import projects
from mc_hooks.store.db import Store

NO_TEAM = "this project has no team. `mc-hooks team join URL` joins one."


def tell_hubs(db: Store, changed: list[Memory] | None = None) -> list[rounds.Report]:
    """Exchange now with each hub that may have these memories, or any. Returns the failures."""
    homes = {None} if changed is None else {m.project_id for m in changed if not m.author}
    remotes = [remote for remote, project in joined(db).items() if homes & {None, project}]
    reports = [report for hub in (rounds.OWN, *remotes) for report in rounds.run(db, only=hub)]
    return [report for report in reports if report.error]


def share(db: Store, id_: str, place: Place | None = None, *, shared: bool = True) -> list[str]:
    """Share a memory, or take it back, from the next exchange on. Returns the teams' remotes.

    A global memory goes to the team at `place`. Without one, it is taken back from every team.
    """
    memory = corrections.living(db, id_)
    if memory.author:
        raise Problem(f"{memory.id} is {memory.author}'s. `mc-hooks forget` hides it from you.")
    if shared and (memory.status != "current" or not memory.verified):
        state = memory.status if memory.verified else "unverified"
        raise Problem(f"{memory.id} is {state}, so it cannot be shared")
    here = projects.find(db, place) if place else None
    if shared and place and memory.project_id not in (None, here):
        raise Problem(f"{memory.id} belongs to {memory.project}. Share it in that folder.")
    project = memory.project_id or here
    teams = {r: p for r, p in joined(db).items() if p == project or not (project or place)}
    if not (teams or (project and not shared)):
        raise Problem(NO_TEAM)
    if not shared:
        for each in {project, *teams.values()} - {None}:
            apply.record(db, "unshared", memory.id, {"project": each})
        return list(teams)
    remote, *others = [r for r in teams if place and r == place.remote] or teams
    if others:
        raise Problem(f"you have several teams. Run `mc-hooks share {memory.id}` in one's folder.")
    apply.record(
        db, "shared", memory.id, {"project": teams[remote], "repository": stable_id(remote)}
    )
    return [remote]


def teams_with(db: Store, among: list[Memory]) -> dict[str, list[str]]:
    """Return the remotes of the teams that get each of these memories."""
    known = hubs.load().teams
    policies = {r: sharing.Policy(db, p, r, manual=known[r].manual) for r, p in joined(db).items()}
    return {m.id: [r for r, policy in policies.items() if policy.allows(m)] for m in among}


def joined(db: Store) -> dict[str, str]:
    """Return the project of each remote under which this machine has joined a team."""
    known = ((remote, projects.with_key(db, f"remote:{remote}")) for remote in hubs.load().teams)
    return {remote: project for remote, project in known if project}
