"""Whether a project is switched off. With a store at hand, ask through `store.projects.is_off`.

`disabled-projects` lists folders, and folders move. So whatever identifies the project in each
is noted in a file while it can be seen: its remote, its stamp, and its other checkouts.
"""

import os

from mc_hooks.base import paths, settings
from mc_hooks.base.project import Place, ancestors, are_akin

MARKER = ".mc-hooks-off"
_NOTES = "projects.notes"

Keys = dict[str, str]
"""What the store knows a project by: each key, with its stamp."""


def is_off(place: Place | None, known: Keys | None = None) -> bool:
    """Whether a marker file or the settings switch off a place, or the project with these keys."""
    around = {each for folder in _folders(place, known or {}) for each in ancestors(folder)}
    if any(os.path.exists(os.path.join(folder, MARKER)) for folder in around):
        return True
    listed = _listed()
    if entries := _naming(listed, place, known or {}):
        if place and os.path.isdir(place.folder):
            seen = {f"checkout:{place.folder}", f"checkout:{place.root}"}
            _note(entries[0], seen - listed[entries[0]])
        return True
    return any(f"dir:{folder}" in keys for keys in listed.values() for folder in around)


def entries_for(place: Place, known: Keys) -> list[str]:
    """The entries of `disabled-projects` that name this very project, and no folder around it."""
    return _naming(_listed(), place, known)


def suspect(place: Place) -> str | None:
    """The folder of a switched-off project to which a place that is new here might belong."""
    gone = "" if place.git else place.missing_part()
    if gone and not place.remote:
        for beside in place.relatives():
            if is_off(beside):
                return beside.folder
    for entry, keys in _listed().items():
        folder = os.path.realpath(os.path.expanduser(entry))
        has_moved = not os.path.isdir(folder)
        remotes_differ = place.remote and any(key.startswith("remote:") for key in keys)
        if remotes_differ or not (gone or has_moved):
            continue
        name = os.path.basename(folder)
        if name == place.name or (
            has_moved and are_akin(name, os.path.basename(gone or place.root))
        ):
            return folder
        if has_moved and not keys.isdisjoint(map(_inode, ancestors(place.folder))):
            return folder
    return None


def refresh_notes(removed: list[str]) -> None:
    """After a change to `disabled-projects`, note what is listed and drop what no longer is."""
    for entry in removed:
        _note(entry, {""})
    _listed()


def _folders(place: Place | None, known: Keys) -> set[str]:
    """Where the project is. A folder that it has left counts only if no other is known."""
    stamps = {key[4:]: stamp for key, stamp in known.items() if key.startswith("dir:")}
    # A marker in a repository's subfolder switches off that subfolder alone.
    tops = {f for f in stamps if not any(stamps.get(above) for above in ancestors(f)[1:])}
    present = set(filter(os.path.isdir, tops))
    if not place:
        return present or tops
    return {place.folder, place.root} | (present or (tops if place.missing_part() else set()))


def _naming(listed: dict[str, set[str]], place: Place | None, known: Keys) -> list[str]:
    own = {key for key in known if not key.startswith("name:")}
    if not own:  # A bare name stands for any folder of that name, until it has one.
        own = set(known)
    own |= {f"stamp:{stamp}" for stamp in known.values() if stamp}
    if place:
        own |= {f"dir:{place.root}", f"remote:{place.remote}", f"stamp:{place.stamp}"}
        if place.missing_part():
            own |= {f"checkout:{folder}" for folder in ancestors(place.folder)}
    return [entry for entry, keys in listed.items() if not own.isdisjoint(keys)]


def _listed() -> dict[str, set[str]]:
    """Each entry of `disabled-projects`, with all that has identified it."""
    entries = settings.texts("disabled-projects")
    noted = _read_notes() if entries else {}
    listed = {}
    for entry in entries:
        before, now = noted.get(entry, set()), _identity(os.path.expanduser(entry))
        _note(entry, now - before)
        listed[entry] = before | now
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
    return f"inode:{stat.st_dev}:{stat.st_ino}"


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
