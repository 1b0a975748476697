"""When a branch is merged or gone, its memories become the project's."""

from mc_hooks.base.project import Place
from mc_hooks.store import projects
from mc_hooks.store.connection import Database, transaction


def has_landed(db: Database, project: str | None, branch: str) -> bool:
    """Whether no checkout of the project on this machine still has the branch unmerged."""
    checkouts = [place for place in map(Place, projects.folders(db, project)) if place.git]
    return bool(checkouts) and not any(
        place.has_branch(branch) and not place.has_merged(branch) for place in checkouts
    )


def promote(db: Database, only: str | None = None) -> None:
    from mc_hooks.store import memories  # The recall hook needs only `has_landed`.

    for project, branch in memories.branches(db):
        if only in (None, project) and has_landed(db, project, branch):
            with transaction(db):
                for memory in memories.of_branch(db, project, branch):
                    memories.move(db, memory, "project", project, None)
