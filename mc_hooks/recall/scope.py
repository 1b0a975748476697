"""Which project, branch and package a folder sees, and where a project's checkouts are."""

import os
import re

from mc_hooks.base.errors import Problem
from mc_hooks.base.project import NOWHERE, Place, ancestors, here
from mc_hooks.store import projects
from mc_hooks.store.db import Store
from mc_hooks.store.recall import Row, View

MANIFESTS = (
    "package.json", "pyproject.toml", "setup.py", "go.mod", "Cargo.toml", "pom.xml",
    "build.gradle", "build.gradle.kts", "composer.json", "Gemfile", "mix.exs", "pubspec.yaml",
)  # fmt: skip


def without_siblings(place: Place, memories: list[Row], prompt: str = "") -> list[Row]:
    """Leave out memories that are only about other packages, unless the prompt names one."""
    top = place.checkout
    if not (own := _package(top, place.folder)):
        return memories
    from mc_hooks.recall import ties

    def is_elsewhere(package: str) -> bool:
        nested = package in ancestors(own) or own in ancestors(package)
        return bool(package) and not nested and os.path.basename(package).lower() not in asked

    def packages_of(memory: Row) -> list[str]:
        folders = [os.path.join(top, path) for path in ties.paths(memory)]
        names = re.findall(r"([\w-]+)`? (?:package|crate|workspace)\b", memory["content"][:2000])
        # A path that is not there, such as a bare file name, shows nothing about the package.
        return [
            *(_package(top, path) for path in folders if _starts_in(top, path)),
            *filter(_is_package, (os.path.join(os.path.dirname(own), name) for name in names)),
        ]

    asked = set(re.findall(r"[\w-]+", prompt.lower()))
    return [m for m in memories if not all(map(is_elsewhere, packages_of(m) or [""]))]


def _package(top: str, path: str) -> str:
    """The nearest folder with a manifest, from a path up to below the top."""
    below = (each for each in ancestors(os.path.normpath(path)) if each.startswith(top + os.sep))
    return next(filter(_is_package, below), "")


def _is_package(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, name)) for name in MANIFESTS)


def _starts_in(top: str, path: str) -> bool:
    return os.path.exists(os.path.join(top, os.path.relpath(path, top).partition(os.sep)[0]))


def view(db: Store, *, everything: bool = False, repo: str | None = None) -> View:
    """The current folder's project and branch, or those of `repo`: a folder or a project's name."""
    place = Place(repo) if repo else here()
    found = projects.find_named(db, repo) if repo else projects.find(db, place)
    return View(found, place.branch if found == projects.find(db, place) else None, everything)


def known_project(db: Store, name: str) -> str:
    if found := projects.find_named(db, name):
        return found
    raise Problem(f"{name!r} is not the folder or the name of exactly one known project")


def checkouts(db: Store, id_: str | None) -> list[Place]:
    """Return the top folder of each copy of a project that is still on this machine."""
    places = map(Place, filter(os.path.isdir, sorted(projects.folders(db, id_))))
    # The root of a submodule or of a bare repository's worktree is no working tree.
    tops = (each.checkout if each.root == each.git else each.root for each in places)
    roots = map(Place, dict.fromkeys(tops))
    return [place for place in roots if is_in_use(db, place, id_)]


def is_in_use(db: Store, place: Place, id_: str | None) -> bool:
    """Return whether a folder still holds this project, and is not switched off."""
    return projects.find(db, place) == id_ and not projects.is_off(db, place)


def home_of(db: Store, id_: str | None) -> Place | None:
    return next(iter(checkouts(db, id_)), None)


def place_of(db: Store, id_: str | None) -> Place:
    """Return a project's checkout, or else a stand-in for it. With None, it is in no project."""
    if place := home_of(db, id_):
        return place
    for key in sorted(projects.keys(db, id_), reverse=True):
        kind, _, value = key.partition(":")
        place = Place(value if kind == "dir" else NOWHERE)
        if kind == "remote":
            place.remote = value
        elif kind == "name":
            place.name = value
        if projects.find(db, place) == id_:
            return place
    return Place(NOWHERE)
