"""What a user does to projects: merge two, or rename one."""

import os

from mc_hooks.base import warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import one_line
from mc_hooks.base.project import Place
from mc_hooks.base.secrets import Masker
from mc_hooks.memory import apply
from mc_hooks.store import projects
from mc_hooks.store.connection import Database, transaction

MAX_NAME_CHARS = 100


def meant_by(db: Database, given: str) -> str:
    """The project with this id, name or folder. A folder need not have been seen yet."""
    if found := projects.find_named(db, given):
        return found
    folder = os.path.expanduser(given)
    if given and (os.path.isdir(folder) or projects.why_held_back(db, Place(folder))):
        return projects.register(db, Place(folder))
    raise Problem(
        f"{given!r} is not the folder, id or name of exactly one project. "
        "`mc-hooks projects` lists them."
    )


def merge(db: Database, one: str, into: str) -> str:
    """Make `one` part of `into`, whose name stays. Returns the id of the whole."""
    with transaction(db):
        gone, kept = meant_by(db, one), meant_by(db, into)
        if (gone := projects.canonical(db, gone) or gone) == kept:
            raise Problem(f"{one} and {into} are one project already")
        apply.record(db, "named", kept, {"chosen": True}, {"name": projects.name_of(db, kept)})
        whole = projects.merge(db, kept, gone)
    apply.catch_up(db)
    warnings.clear(warnings.HELD)
    return whole


def rename(db: Database, given: str, name: str) -> str:
    """Returns the project's id. Its earlier names still find it, until another project has one."""
    if len(name) > MAX_NAME_CHARS:
        raise Problem(f"a project's name has at most {MAX_NAME_CHARS} characters")
    name = one_line(Masker().text(name), MAX_NAME_CHARS)
    if not name or not name.isprintable() or projects.is_path(name):
        raise Problem(f"{name!r} is no name: give plain text that does not look like a path")
    with transaction(db):
        project = meant_by(db, given)
        if any(row["name"] == name and row["id"] != project for row in projects.overview(db)):
            raise Problem(
                f"another project is called {name}. `mc-hooks projects merge` joins them."
            )
        apply.record(db, "named", project, {"chosen": True}, {"name": name})
    return project
