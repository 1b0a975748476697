"""Project identity. A project is known by several keys, and keeps its id as they change."""

import os

from mc_hooks.base.project import Place, ancestors
from mc_hooks.store.connection import Database, column

FAMILY = "(SELECT id FROM projects WHERE canonical = :project)"
"""SQL for the ids that observations of `:project` may carry."""


def find(db: Database, place: Place) -> str | None:
    """The project at a place, if it is known."""
    return next(iter(_candidates(db, place)), None)


def register(db: Database, place: Place) -> str:
    """The project at a place, now known by all of the place's keys. Call it in a transaction."""
    from mc_hooks.base.records import stable_id

    known = _candidates(db, place)
    project = known[0] if known else "p" + stable_id(place.remote or place.root + place.stamp)[-12:]
    db.execute("INSERT OR IGNORE INTO projects VALUES (?, ?, ?)", (project, place.name, project))
    for other in known[1:]:
        project = merge(db, project, other)
    keys = {f"dir:{place.folder}": "", f"dir:{place.root}": place.stamp}
    if place.remote:
        keys[f"remote:{place.remote}"] = ""
    # A folder that is gone shows nothing new about itself.
    statement = "REPLACE" if os.path.isdir(place.folder) else "INSERT OR IGNORE"
    rows = [(key, project, stamp) for key, stamp in keys.items()]
    db.executemany(f"{statement} INTO project_keys VALUES (?, ?, ?)", rows)
    return project


def find_named(db: Database, name: str) -> str | None:
    """The project that a caller means by a folder, an id, or a name that only one project has."""
    if _is_path(name):
        return find(db, Place(os.path.expanduser(name)))
    here = Place(os.getcwd())
    if here.name == name and (project := find(db, here)):
        return project
    if by_id := column(db, "SELECT canonical FROM projects WHERE id = ?", name):
        return by_id[0]
    matches = column(db, "SELECT DISTINCT canonical FROM projects WHERE name = ?", name)
    if len(matches) == 1:
        return matches[0]
    return find(db, Place(name)) if os.path.isdir(name) else None


def register_named(db: Database, name: str) -> str:
    if not _is_path(name) and (project := find_named(db, name)):
        return project
    if _is_path(name) or os.path.isdir(os.path.join(name, ".git")):
        return register(db, Place(os.path.expanduser(name)))
    db.execute("INSERT OR IGNORE INTO projects VALUES (?, ?, ?)", (name, name, name))
    db.execute("INSERT OR IGNORE INTO project_keys VALUES (?, ?, '')", (f"name:{name}", name))
    return name


def merge(db: Database, one: str, other: str) -> str:
    """Make two projects one. Their memories follow when the change is applied."""
    from mc_hooks.store import changes  # It would slow the hooks.

    if canonical(db, one) != canonical(db, other):
        changes.append(db, [changes.new(db, "joined", other, {"into": one})])
    return join(db, one, other)


def join(db: Database, one: str, other: str) -> str:
    """Return the id that stays. Every machine picks the same one."""
    kept, gone = sorted(canonical(db, each) or each for each in (one, other))
    if kept != gone:
        db.execute("UPDATE projects SET canonical = ? WHERE canonical = ?", (kept, gone))
        for table in ("project_keys", "capsules", "mentions", "relationships"):
            db.execute(f"UPDATE {table} SET project = ? WHERE project = ?", (kept, gone))
    return kept


def canonical(db: Database, project: str | None) -> str | None:
    return next(iter(column(db, "SELECT canonical FROM projects WHERE id = ?", project)), project)


def name_of(db: Database, project: str | None) -> str | None:
    return next(iter(column(db, "SELECT name FROM projects WHERE id = ?", project)), None)


def folders(db: Database, project: str | None) -> list[str]:
    sql = "SELECT substr(key, 5) FROM project_keys WHERE project = ? AND key LIKE 'dir:%'"
    return column(db, sql, project)


def _is_path(name: str) -> bool:
    return os.path.isabs(name) or name.startswith((".", "~")) or os.sep in name


def _candidates(db: Database, place: Place) -> list[str]:
    by_key = "SELECT project FROM project_keys WHERE key = ?"
    found = column(db, by_key, f"remote:{place.remote}")
    if place.stamp:
        # Another repository at the same path is the same project only if neither has a remote.
        same = """ AND (stamp IN ('', ?) OR NOT ? AND NOT EXISTS (
            SELECT 1 FROM project_keys k
            WHERE k.project = project_keys.project AND key LIKE 'remote:%'))"""
        found += column(db, by_key + same, f"dir:{place.root}", place.stamp, bool(place.remote))
    else:
        found += column(db, by_key, f"dir:{place.root}")
    if not found and not os.path.isdir(place.folder):
        for folder in ancestors(place.folder):
            found = found or column(db, by_key + " AND stamp != ''", f"dir:{folder}")
    if not found:  # A project that was only ever named belongs to the first folder of that name.
        found = [p for p in column(db, by_key, f"name:{place.name}") if not folders(db, p)]
    return list(dict.fromkeys(found))
