"""Which project and branch a folder sees, and where a project's checkouts are."""

import os

from mc_hooks.base import project
from mc_hooks.base.errors import Problem
from mc_hooks.recall import packages
from mc_hooks.store import projects
from mc_hooks.store.connection import Database
from mc_hooks.store.visibility import View

_NOWHERE = "/mc-hooks-no-folder"


def view(db: Database, *, everything: bool = False, repo: str | None = None) -> View:
    """The current folder's project and branch, or those of `repo`: a folder or a project's name."""
    place = project.Place(repo) if repo else project.here()
    found = projects.find_named(db, repo) if repo else projects.find(db, place)
    return View(found, place.branch if found == projects.find(db, place) else None, everything)


def known_project(db: Database, name: str) -> str:
    if found := projects.find_named(db, name):
        return found
    raise Problem(f"{name!r} is not the folder or the name of exactly one known project")


def checkouts(db: Database, id_: str | None) -> list[project.Place]:
    """Return the top folder of each copy of a project that is still on this machine."""
    places = map(project.Place, filter(os.path.isdir, sorted(projects.folders(db, id_))))
    # The root of a submodule or of a bare repository's worktree is no working tree.
    tops = (packages.checkout(each) if each.root == each.git else each.root for each in places)
    roots = map(project.Place, dict.fromkeys(tops))
    return [place for place in roots if is_in_use(db, place, id_)]


def is_in_use(db: Database, place: project.Place, id_: str | None) -> bool:
    """Return whether a folder still holds this project, and is not switched off."""
    return projects.find(db, place) == id_ and not projects.is_off(db, place)


def home_of(db: Database, id_: str | None) -> project.Place | None:
    return next(iter(checkouts(db, id_)), None)


def place_of(db: Database, id_: str | None) -> project.Place:
    """Return a project's checkout, or else a stand-in for it. With None, it is in no project."""
    if place := home_of(db, id_):
        return place
    for key in sorted(projects.keys(db, id_), reverse=True):
        kind, _, value = key.partition(":")
        place = project.Place(value if kind == "dir" else _NOWHERE)
        if kind == "remote":
            place.remote = value
        elif kind == "name":
            place.name = value
        if projects.find(db, place) == id_:
            return place
    return project.Place(_NOWHERE)
