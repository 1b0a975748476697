"""Seeing a merge at once, before a worker has moved the branch's memories."""

from mc_hooks.base.project import Place
from mc_hooks.store import projects
from mc_hooks.store.connection import Database


def has_landed(db: Database, project: str | None, branch: str) -> bool:
    """Return whether a checkout on this machine has the branch, and its trunk contains it."""
    checkouts = (place for place in map(Place, projects.folders(db, project)) if place.git)
    return any(place.has_branch(branch) and place.has_merged(branch) for place in checkouts)
