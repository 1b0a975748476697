"""Project identity. A project is known by several keys, and keeps its id as they change."""

import os

from mc_hooks.base import paths, remotes, switch
from mc_hooks.base.project import Place, ancestors, is_windows_path, renamed_to, stamp_in
from mc_hooks.store.db import Store

TYPE_CHECKING = False  # Importing these, or typing, would slow the hooks.
if TYPE_CHECKING:
    from mc_hooks.base.records import Evidence, Json, Kind

FAMILY = "(SELECT id FROM projects WHERE canonical = :project)"
"""SQL for the ids that observations of `:project` may carry."""


def find(db: Store, place: Place) -> str | None:
    """The project at a place, if it is known."""
    return next(iter(_candidates(db, place)), None)


def register(db: Store, place: Place) -> str:
    """The project at a place, now known by all of the place's keys. Call it in a transaction."""
    from mc_hooks.base.records import stable_id

    new = "p" + stable_id(place.remote or place.root + place.stamp)[-12:]
    known = _candidates(db, place)
    project = known[0] if known else canonical(db, new) or new
    if add(db, project, place.name):
        _log(db, "named", project, {}, {"name": place.name})
    for other in known[1:]:
        project = merge(db, project, other)
    keys = {f"remote:{place.remote}": ""} if place.remote else {}
    keys |= {f"dir:{place.folder}": "", f"dir:{place.root}": place.stamp}
    for key, stamp in keys.items():
        # A folder that is gone shows nothing new about itself.
        if os.path.isdir(place.folder) or not with_key(db, key):
            _add_key(db, key, project, stamp)
    note = _first_commit_note(project, place.stamp)
    if place.stamp and not db.state(note) and not place.remote:
        db.set_state(note, place.first_commit())
    return project


def note_repository(db: Store, source: str, place: Place) -> None:
    """Note where a session ran or a note was written. A project can have several remotes."""
    from mc_hooks.base.records import stable_id

    db.set_state(f"repository of {source}", stable_id(place.remote) if place.remote else None)


def repository_of(db: Store, evidence: "Evidence") -> str | None:
    """A hash of the remote under which something was said."""
    source = evidence.session if evidence.window else evidence.observation
    return db.state(f"repository of {source}")


def find_named(db: Store, name: str) -> str | None:
    """The project that a caller means by a folder, an id, or a name that only one project has."""
    if is_path(name):
        return find(db, Place(os.path.expanduser(name)))
    here = Place(os.getcwd())
    if here.name == name and (project := find(db, here)):
        return project
    if by_id := db.column("SELECT canonical FROM projects WHERE id = ?", name):
        return by_id[0]
    if len(matches := with_name(db, name)) == 1:
        return matches[0]
    return find(db, Place(name)) if os.path.isdir(name) else None


def with_name(db: Store, name: str) -> list[str]:
    """The projects that have this name, or else those that once had it."""
    matches = db.column("SELECT DISTINCT canonical FROM projects WHERE name = ?", name)
    former = """SELECT DISTINCT canonical FROM projects CROSS JOIN changes ON subject = projects.id
        WHERE kind = 'named' AND json_extract(words, '$.name') = ?"""
    return matches or db.column(former, name)


def register_named(db: Store, name: str) -> str:
    if not is_path(name) and (project := find_named(db, name)):
        return project
    if is_path(name) or os.path.isdir(os.path.join(name, ".git")):
        return register(db, Place(os.path.expanduser(name)))
    return register_name(db, name)


def register_name(db: Store, name: str) -> str:
    """A project that is known by its name alone, until a folder of that name turns up."""
    if not add(db, name):
        return canonical(db, name) or name
    _log(db, "named", name, {}, {"name": name})
    _add_key(db, f"name:{name}", name, "")
    return name


def add(db: Store, id_: str, name: str | None = None) -> bool:
    """Returns whether the project is new. Until it has a name, it goes by its id."""
    sql = "INSERT OR IGNORE INTO projects VALUES (?1, ifnull(?2, ?1), ?1)"
    return bool(db.execute(sql, (id_, name)).rowcount)


def set_name(db: Store, id_: str, name: str) -> None:
    db.execute("UPDATE projects SET name = ? WHERE id = ?", (name, id_))


def add_foreign_key(db: Store, key: str, project: str, stamp: str) -> None:
    db.execute("INSERT INTO project_keys VALUES (?, ?, ?, 0)", (key, canonical(db, project), stamp))


def keep_folders_local(db: Store, project: str) -> None:
    """Once a project has a remote, its paths say nothing about it on another device."""
    given = {"project": canonical(db, project)}
    db.execute(
        "DELETE FROM project_keys WHERE project = :project AND key LIKE 'dir:%' AND NOT own", given
    )
    db.execute(
        f"""UPDATE changes SET words = '{{}}' WHERE subject IN {FAMILY} AND kind = 'located'
        AND json_extract(words, '$.key') LIKE 'dir:%'""",
        given,
    )


def merge(db: Store, one: str, other: str) -> str:
    """Make two projects one. Their memories follow when the change is applied."""
    from mc_hooks.store import changes  # It would slow the hooks.

    if canonical(db, one) != canonical(db, other):
        changes.append(db, [changes.new(db, "joined", other, {"into": one})])
    return join(db, one, other)


def join(db: Store, one: str, other: str) -> str:
    """Return the id that stays. Every machine picks the same one."""
    kept, gone = sorted(canonical(db, each) or each for each in (one, other))
    if kept != gone:
        db.execute("UPDATE projects SET canonical = ? WHERE canonical = ?", (kept, gone))
        for table in ("project_keys", "capsules", "summaries", "mentions", "relationships"):
            db.execute(f"UPDATE {table} SET project = ? WHERE project = ?", (kept, gone))
    return kept


def canonical(db: Store, project: str | None) -> str | None:
    return db.value("SELECT canonical FROM projects WHERE id = ?", project) or project


def family(db: Store, project: str) -> list[str]:
    """Every id that the project has had."""
    return db.column("SELECT id FROM projects WHERE canonical = ?", canonical(db, project))


def with_key(db: Store, key: str) -> str | None:
    return next(iter(db.column("SELECT project FROM project_keys WHERE key = ?", key)), None)


def name_of(db: Store, project: str | None) -> str | None:
    return next(iter(db.column("SELECT name FROM projects WHERE id = ?", project)), None)


def folders(db: Store, project: str | None) -> list[str]:
    sql = "SELECT substr(key, 5) FROM project_keys WHERE project = ? AND key LIKE 'dir:%'"
    return db.column(sql, project)


def spellings(db: Store, remote: str) -> list[str]:
    """A remote's name today, and then the other names that it has in this store."""
    places = list(map(Place, folders(db, with_key(db, f"remote:{remote}"))))
    respelt = [each.remote for each in places if remote in (each.remote, *each.spelt)]
    today = remotes.respelt(remote) if remote in respelt or not respelt else respelt[0]
    spelt = [name for each in places if each.remote == today for name in each.spelt]
    stored = [name for name in spelt if with_key(db, f"remote:{name}")]
    return list(dict.fromkeys([*_stored_as(db, today), remote, *stored]))


def switched_off(db: Store) -> set[str]:
    """Every id of every project that is switched off."""
    known = db.column("SELECT DISTINCT canonical FROM projects")
    return {id_ for project in known if is_off(db, project) for id_ in family(db, project)}


def _add_key(db: Store, key: str, project: str, stamp: str) -> None:
    row = (key, project, stamp)
    same = "SELECT 1 FROM project_keys WHERE (key, project, stamp) = (?, ?, ?) AND own"
    if db.column(same, *row):
        return
    # The repository that was in this folder may turn up in another, and is known by its stamp.
    earlier = """REPLACE INTO project_keys SELECT 'was:' || stamp, project, stamp, 1
        FROM project_keys WHERE key = ? AND stamp NOT IN ('', ?)"""
    db.execute(earlier, (key, stamp))
    db.execute("REPLACE INTO project_keys VALUES (?, ?, ?, 1)", row)
    remote = "SELECT 1 FROM project_keys WHERE project = ? AND key LIKE 'remote:%'"
    if not (key.startswith("dir:") and db.column(remote, project)):
        _log(db, "located", project, {"stamp": stamp}, {"key": key})
    if key.startswith("remote:"):
        keep_folders_local(db, project)


def _log(db: Store, kind: "Kind", project: str, data: "Json", words: "Json") -> None:
    """Log what was just written to the tables, so that it reaches other devices."""
    from mc_hooks.store import changes  # It would slow the hooks.

    made = [changes.new(db, kind, project, data, words)]
    changes.append(db, made)
    changes.mark_applied(db, made)


def keys(db: Store, project: str | None) -> switch.Keys:
    sql = "SELECT key, stamp, project FROM project_keys WHERE project = ?"
    known = {}
    for key, stamp, id_ in db.execute(sql, (canonical(db, project),)).fetchall():
        has_changed = stamp and key.startswith("dir:") and stamp_in(key[4:]) != stamp
        has_left = has_changed and _is_another(db, Place(key[4:]), id_, stamp)
        known[f"was:{stamp}" if has_left else key] = stamp
    return known


def is_off(db: Store, what: Place | str | None) -> bool:
    """Whether the project at a place, or the one with an id, is switched off wherever it is."""
    if isinstance(what, Place):
        return switch.is_off(what, keys(db, find(db, what)))
    return what is not None and switch.is_off(None, keys(db, what))


def is_named_off(db: Store, name: str) -> bool:
    """The same for a folder or a name, which need not be in the store."""
    if is_path(name):
        return is_off(db, Place(os.path.expanduser(name)))
    if project := find_named(db, name):
        return is_off(db, project)
    near = [Place(os.getcwd()), *([Place(name)] if os.path.isdir(name) else [])]
    named = (place for place in near if place.name == name)
    return any(is_off(db, place) for place in named) or switch.is_off(None, {f"name:{name}": ""})


def why_held_back(db: Store, place: Place) -> tuple[str, str] | None:
    """The cause and the fix, if a place is unknown and might be a switched-off project's."""
    if find(db, place):
        return None
    stored = "SELECT substr(key, 5) FROM project_keys WHERE key LIKE 'dir:%'"
    if not (off := switch.suspect(place, db.column(stored))):
        return None
    from shlex import quote

    folder = quote(place.folder)
    return (
        f"{place.folder} is held back: it may belong to {off}, which is switched off",
        f"run `mc-hooks config disable {folder}` if it does, "
        f"else `mc-hooks config enable {folder}`",
    )


def overview(db: Store, only: str | None = None) -> list["Json"]:
    """Each project, with its size and what it is known by."""
    sql = """SELECT id, name, ifnull(sessions, 0) AS sessions,
        (SELECT count(*) FROM memories WHERE project_id = p.id AND status = 'current') AS memories
        FROM projects p
        LEFT JOIN (SELECT project, count(*) AS sessions FROM capsules GROUP BY 1) ON project = id
        WHERE id = canonical AND id = ifnull(?, id) ORDER BY name, id"""
    rows = [dict(row) for row in db.execute(sql, (only,))]
    for row in rows:
        known = sorted(keys(db, row["id"]))
        row["remotes"] = [key.removeprefix("remote:") for key in known if key.startswith("remote:")]
        row["folders"] = [key.removeprefix("dir:") for key in known if key.startswith("dir:")]
        row["off"] = is_off(db, row["id"])
    return rows


def is_path(name: str) -> bool:
    return os.path.isabs(name) or name.startswith((".", "~")) or os.sep in name


def _candidates(db: Store, place: Place) -> list[str]:
    by_key = "SELECT project FROM project_keys WHERE key = ?"
    names = [*_stored_as(db, place.remote), *place.spelt[:1]] if place.remote else []
    found = [project for name in names for project in db.column(by_key, f"remote:{name}")]
    here = _folder_key(db, place.root)
    if place.stamp:
        found += db.column(by_key + " AND stamp IN ('', ?)", here, place.stamp)
        found = found or _moved_to(db, place)
        # A repository with a new stamp at the same path may have been restored from a backup,
        # unless one of them has a remote or the first has moved.
        replaced = """ AND NOT EXISTS (SELECT 1 FROM project_keys k
            WHERE k.project = project_keys.project AND (key LIKE 'remote:%'
                OR k.stamp = project_keys.stamp AND k.key != project_keys.key))"""
        if not found and not place.remote:
            found = _still_at(db, place, replaced)
    else:
        found += _still_at(db, place)
    if not found and not os.path.isdir(place.folder):
        in_git = " AND project IN (SELECT project FROM project_keys WHERE stamp != '')"
        for folder in ancestors(place.folder):  # A repository around it, or a removed worktree.
            test = " AND stamp != ''" if os.path.isdir(folder) else in_git
            found = found or db.column(by_key + test, f"dir:{folder}")
    if not found:  # A project that was only ever named belongs to the first folder of that name.
        found = [p for p in db.column(by_key, f"name:{place.name}") if not folders(db, p)]
    return list(dict.fromkeys(found))


def _stored_as(db: Store, remote: str) -> list[str]:
    """A remote's name, and the stored names that are other forms of it."""
    sql = "SELECT substr(key, 8) FROM project_keys WHERE key GLOB 'remote:*' AND instr(key, ?)"
    alike = db.column(sql, "/" + remote.rpartition("/")[2])
    return [remote, *(name for name in alike if name != remote == remotes.respelt(name))]


def _folder_key(db: Store, folder: str) -> str:
    """A folder's key as it is stored. Windows and macOS take a path in any letter case."""
    if with_key(db, f"dir:{folder}"):
        return f"dir:{folder}"
    wanted = paths.folded(folder)
    for other in db.column("SELECT substr(key, 5) FROM project_keys WHERE key GLOB 'dir:*'"):
        if paths.folded(other) == wanted and _is_one_folder(folder, other):
            return f"dir:{other}"
    return f"dir:{folder}"


def _is_one_folder(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except (OSError, ValueError):
        return is_windows_path(one)


def _still_at(db: Store, place: Place, condition: str = "") -> list[str]:
    """The project that was last seen in this folder, unless another has taken its place."""
    sql = f"SELECT project, stamp FROM project_keys WHERE key = ?{condition}"
    seen = db.execute(sql, (_folder_key(db, place.root),)).fetchall()
    return [project for project, stamp in seen if not _is_another(db, place, project, stamp)]


def _is_another(db: Store, place: Place, project: str, stamp: str) -> bool:
    """Whether the folder in which a project had this stamp now holds something else."""
    if stamp in ("", place.stamp) or place.missing_part():
        return False
    if place.git and (first := db.state(_first_commit_note(project, stamp))):
        return place.lacks_commit(first)
    return not place.remote and bool(renamed_to(place.root, stamp))


def _first_commit_note(project: str, stamp: str) -> str:
    return f"first commit {project} {stamp}"


def _moved_to(db: Store, place: Place) -> list[str]:
    """The project whose repository has left its folder for this one. A copy is another project."""
    sql = "SELECT project, key FROM project_keys WHERE stamp = ?"
    seen = db.execute(sql, (place.stamp,)).fetchall() if place.has_unique_stamp else []
    stayed = {
        p for p, key in seen if key.startswith("dir:") and Place(key[4:]).stamp == place.stamp
    }
    return [project for project, _ in seen if project not in stayed][:1]
