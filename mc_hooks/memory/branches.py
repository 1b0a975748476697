"""A merged branch's memories become the project's, and those of a dropped branch retire."""

import json
from contextlib import suppress

from mc_hooks.base.checkout import Checkout, GitFailed
from mc_hooks.base.project import Place
from mc_hooks.base.records import stable_id
from mc_hooks.memory.apply import receive
from mc_hooks.store import changes as log
from mc_hooks.store import memories, projects, state
from mc_hooks.store.connection import Database


def follow(db: Database) -> None:
    """Look at what became of each branch that has memories."""
    by_project: dict[str, list[str]] = {}
    for project, branch in memories.branches(db):
        by_project.setdefault(project, []).append(branch)
    for project, names in by_project.items():
        places = [place for place in map(Place, projects.folders(db, project)) if place.git]
        checkouts = {}
        for place in {place.git: place for place in places}.values():
            with suppress(GitFailed):
                checkouts[place.git] = Checkout(place)
        for branch in names:
            fates = {_fate(db, checkout, git, branch) for git, checkout in checkouts.items()}
            if any(place.branch == branch for place in places):
                fates &= {"restored"}  # Work on it goes on.
            _move_memories(db, project, branch, fates)


def _fate(db: Database, checkout: Checkout, git: str, branch: str) -> str | None:
    """Git is asked again only when the branch or the trunk has moved."""
    name = f"branch {stable_id(git)} {branch}"
    tip, basis, fate = json.loads(state.get(db, name) or "[null, null, null]")
    own = [commit for ref, commit in checkout.refs.items() if ref.endswith(f"/{branch}")]
    if basis != (now := stable_id(*own, "", *checkout.trunks)):
        was_dropped = fate == "dropped"
        try:
            tip = checkout.last_commit(branch, tip)
            fate = (checkout.fate(branch, tip) or "alive") if tip else "alive" if own else None
        except GitFailed:  # Git has pruned the commits, say.
            fate = None
        state.put(db, name, json.dumps([tip, now, fate]))
        if was_dropped and fate == "alive":
            return "restored"
    return str(fate) if fate else None


def _move_memories(db: Database, project: str, branch: str, fates: set[str | None]) -> None:
    own = memories.of_branch(db, project, branch) if fates - {"alive", None} else []
    if "landed" in fates:
        changes = [log.new(db, "landed", memory.id, {"branch": branch}) for memory in own]
    elif "restored" in fates:
        changes = [log.new(db, "restored", m.id, {"branch": branch}) for m in own if m.retired]
    else:
        retiring = [memory for memory in own if not memory.retired and "alive" not in fates]
        changes = [log.new(db, "dropped", memory.id, {"branch": branch}) for memory in retiring]
    if changes:
        receive(db, changes)
