"""In a monorepo, a memory about one package stays out of its siblings."""

import os
import re

from mc_hooks.base.project import Place, ancestors
from mc_hooks.store.recall import Row

MANIFESTS = (
    "package.json", "pyproject.toml", "setup.py", "go.mod", "Cargo.toml", "pom.xml",
    "build.gradle", "build.gradle.kts", "composer.json", "Gemfile", "mix.exs", "pubspec.yaml",
)  # fmt: skip


def checkout(place: Place) -> str:
    """The top folder of the working tree, which in a worktree is not the project's root."""
    tops = (f for f in ancestors(place.folder) if os.path.exists(os.path.join(f, ".git")))
    return next(tops, place.folder) if place.git else place.folder


def without_siblings(place: Place, memories: list[Row], prompt: str = "") -> list[Row]:
    """Leave out memories that are only about other packages, unless the prompt names one."""
    top = checkout(place)
    if not (here := _package(top, place.folder)):
        return memories
    from mc_hooks.recall import ties

    def is_elsewhere(package: str) -> bool:
        nested = package in ancestors(here) or here in ancestors(package)
        return bool(package) and not nested and os.path.basename(package).lower() not in asked

    def packages_of(memory: Row) -> list[str]:
        folders = [os.path.join(top, path) for path in ties.paths(memory)]
        names = re.findall(r"([\w-]+)`? (?:package|crate|workspace)\b", memory["content"][:2000])
        # A path that is not there, such as a bare file name, shows nothing about the package.
        return [
            *(_package(top, path) for path in folders if _starts_in(top, path)),
            *filter(_is_package, (os.path.join(os.path.dirname(here), name) for name in names)),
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
