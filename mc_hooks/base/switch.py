"""Whether a project is switched off. With a store at hand, ask through `store.projects.is_off`.

`disabled-projects` lists folders, and folders move. So whatever identifies the project in each
is noted in a file while it can be seen: its remote, its stamp, and its other checkouts.
"""

import os
import time

from mc_hooks.base import paths, remotes
from mc_hooks.base.paths import entries_of
from mc_hooks.base.project import Place, ancestors, are_akin, renamed_to
from mc_hooks.base.settings import Settings

MARKER = ".mc-hooks-off"
_NOTES = "projects.notes"
_MARKED = "marked:"
_REPLACED = " (replaced "
"""Part of the entry for a project whose listed folder now holds another."""

Keys = dict[str, str]
"""What the store knows a project by: each key, with its stamp."""


def is_off(place: Place | None, known: Keys | None = None) -> bool:
    """Whether a marker file or the settings switch off a place, or the project with these keys."""
    around = {each for folder in _folders(place, known or {}) for each in ancestors(folder)}
    if any(map(_has_marker, around)):
        return True
    if not (listed := _listed()):
        return False
    if entries := _naming(listed, place, known or {}):
        if place and os.path.isdir(place.folder):
            seen = {f"checkout:{place.folder}", f"checkout:{place.root}"}
            _note(entries[0], seen - listed[entries[0]])
        return True
    folders = {key[4:] for keys in listed.values() for key in keys if key.startswith("dir:")}
    return _overlap(folders, around)


def entries_for(place: Place, known: Keys) -> list[str]:
    """The entries of `disabled-projects` that name this very project, and no folder around it."""
    return _naming(_listed(), place, known)


def suspect(place: Place, stored: list[str] | None = None) -> str | None:
    """The folder of a switched-off project to which a place that is new here might belong.

    A folder that is gone shows nothing of itself, so it might belong to any. `stored` are the
    folders that the store knows. One of them that is off is noted, for callers without a store.
    """
    gone = "" if place.git else place.missing_part()
    for entry, keys in _listed().items():
        folder = os.path.realpath(os.path.expanduser(entry))
        if place.remote and any(key.startswith("remote:") for key in keys):
            continue
        if gone or (not os.path.isdir(folder) and _may_have_become(folder, keys, place)):
            return folder
    if not gone or place.remote:
        return None
    # Nothing lists the marker files. Each moves with its folder, perhaps from the one that is gone.
    beside = filter(_has_marker, entries_of(os.path.dirname(gone)))
    noted = _read_notes().get(_MARKED, set())
    for other in (*place.relatives(), *map(Place, (*beside, *sorted(noted), *(stored or ())))):
        if is_off(other):
            _note(_MARKED, {other.folder} - noted)
            return other.folder
    return None


def _may_have_become(folder: str, keys: set[str], place: Place) -> bool:
    """Without git, only its name or its inode shows where a folder has moved to."""
    inodes = map(_inode, ancestors(place.folder))
    name = os.path.basename(folder)
    is_akin = name == place.name or are_akin(name, os.path.basename(place.root))
    return is_akin or not keys.isdisjoint(inodes)


def keep_replaced_off(removed: list[str]) -> list[str]:
    """Return entries for the other projects that were once in folders which are switched on."""
    kept = []
    for entry in _listed():
        folder = entry.rpartition(_REPLACED)[0]
        if folder in removed and entry not in removed:
            folder = os.path.realpath(os.path.expanduser(folder))
            _note(entry, {f"until:{int(time.time() * 1000)}:{folder}"})
            kept.append(entry)
    return kept


def off_until(folder: str) -> int:
    """Until this time, what was said in the folder may be a switched-off project's."""
    noted = (key.split(":", 2) for keys in _listed().values() for key in keys)
    ends = (n for n in noted if n[0] == "until" and _overlap({n[2]}, {*ancestors(folder)}))
    return max((int(n[1]) for n in ends), default=-1)


def refresh_notes(removed: list[str]) -> None:
    """After a change to `disabled-projects`, note what is listed and drop what no longer is."""
    for entry in removed:
        _note(entry, {""})
    _listed()


def _overlap(some: set[str], others: set[str]) -> bool:
    """Whether a folder is in both. macOS keeps any letter case and form of accents in a path."""
    return bool(some & others or {*map(_inode, some)} & {*map(_inode, others)} - {""})


def _has_marker(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, MARKER))


def _origins(place: Place | None, known: Keys) -> list[Place]:
    """The folders on this machine of which the project is a clone."""
    names = {key.removeprefix("remote:") for key in known if key.startswith("remote:")}
    return list(map(Place, filter(os.path.isabs, names | {place.remote if place else ""})))


def _folders(place: Place | None, known: Keys) -> set[str]:
    """Where the project is. A folder that it has left counts only if no other is known."""
    stamps = {key[4:]: stamp for key, stamp in known.items() if key.startswith("dir:")}
    # A marker in a repository's subfolder switches off that subfolder alone.
    tops = {f for f in stamps if not any(stamps.get(above) for above in ancestors(f)[1:])}
    present = set(filter(os.path.isdir, tops))
    folders = {origin.root for origin in _origins(place, known)} | present
    if not present and (not place or place.missing_part()):
        folders |= tops | {new for top in tops for new in renamed_to(top, stamps[top])}
    return folders | {place.folder, place.root} if place else folders


def _naming(listed: dict[str, set[str]], place: Place | None, known: Keys) -> list[str]:
    own = {key for key in known if not key.startswith("name:")}
    if not own:  # A bare name stands for any folder of that name, until it has one.
        own = set(known)
    own |= {f"stamp:{stamp}" for stamp in known.values() if stamp}
    for origin in _origins(place, known):
        own |= {f"dir:{origin.root}", f"stamp:{origin.stamp}"}
    if place:
        own |= {f"dir:{place.root}", f"remote:{place.remote}", f"stamp:{place.stamp}"}
        own |= {f"remote:{name}" for name in place.spelt[:1]}
        if place.missing_part():
            own |= {f"checkout:{folder}" for folder in ancestors(place.folder)}
    return [entry for entry, keys in listed.items() if not own.isdisjoint(keys)]


def _listed() -> dict[str, set[str]]:
    """Each entry of `disabled-projects`, with all that has identified it.

    A project whose listed folder now holds another gets an entry of its own.
    """
    # These are read each time, because switching a project off must also stop work under way.
    entries = Settings().texts("disabled-projects")
    noted = _read_notes() if entries else {}
    listed = {
        name: keys for name, keys in noted.items() if name.rpartition(_REPLACED)[0] in entries
    }
    for entry in entries:
        folder = os.path.realpath(os.path.expanduser(entry))
        before, now = noted.get(entry, set()), _identity(folder)
        marks = {key for key in before if key.startswith(("stamp:", "inode:", "remote:"))}
        is_seen = marks and os.access(folder, os.R_OK)  # macOS may take the access away for a time.
        if is_seen and marks.isdisjoint({*now, _inode(Place(folder).root)}):
            earlier = f"{entry}{_REPLACED}{max(marks).rpartition(':')[2]})"
            listed[earlier] = before - {f"dir:{folder}", f"checkout:{folder}"}
            _note(earlier, listed[earlier])
            _note(entry, {""})
            before = set()
        _note(entry, now - before)
        listed[entry] = before | now
    for keys in listed.values():  # A remote may have been noted in another spelling.
        keys |= {f"remote:{remotes.respelt(key[7:])}" for key in keys if key.startswith("remote:")}
    return listed


def _identity(folder: str) -> set[str]:
    if not os.path.isdir(folder):
        return {f"dir:{os.path.realpath(folder)}"}
    place = Place(folder)
    keys = {f"dir:{place.root}", f"name:{place.name}"}
    keys |= {f"checkout:{tree}" for tree in place.worktrees()}
    if place.remote:
        keys.add(f"remote:{place.remote}")
    return keys | {f"stamp:{place.stamp}" if place.has_unique_stamp else _inode(place.root)}


def _inode(folder: str) -> str:
    """It survives a rename, but is given out again after a deletion, so it proves nothing."""
    try:
        stat = os.stat(folder)
    except (OSError, ValueError):
        return ""
    return f"inode:{stat.st_dev}:{stat.st_ino}" if stat.st_ino else ""  # Some drives have none.


def _note(entry: str, keys: set[str]) -> None:
    """The file only grows, so that it needs no lock. An empty key voids the earlier ones."""
    if not keys:
        return
    try:
        with open(os.path.join(paths.folder("off"), _NOTES), "ab") as notes:
            notes.write(os.fsencode("".join(f"{entry}\0{key}\0\n" for key in keys)))
    except (OSError, ValueError):
        pass  # The project is off all the same, and the next look notes it.


def _read_notes() -> dict[str, set[str]]:
    try:
        with open(paths.home("off", _NOTES), "rb") as notes:
            lines = os.fsdecode(notes.read()).split("\0\n")[:-1]
    except (FileNotFoundError, NotADirectoryError):
        return {}
    noted: dict[str, set[str]] = {}
    for entry, _, key in (line.partition("\0") for line in lines):
        if key:
            noted.setdefault(entry, set()).add(key)
        else:
            noted.pop(entry, None)
    return noted
