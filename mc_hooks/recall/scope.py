"""What a reader sees from where it stands."""

from mc_hooks.base import project
from mc_hooks.base.errors import Problem
from mc_hooks.store import projects
from mc_hooks.store.connection import Database
from mc_hooks.store.visibility import View


def view(db: Database, *, everything: bool = False, repo: str | None = None) -> View:
    """The current folder's project and branch, or those of `repo`: a folder or a project's name."""
    place = project.Place(repo) if repo else project.here()
    found = projects.find_named(db, repo) if repo else projects.find(db, place)
    return View(found, place.branch if found == projects.find(db, place) else None, everything)


def known_project(db: Database, name: str) -> str:
    if found := projects.find_named(db, name):
        return found
    raise Problem(f"{name!r} is not the folder or the name of exactly one known project")
