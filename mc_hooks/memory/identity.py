"""Applying the changes that say what a project is called, and by which keys it is known."""

from mc_hooks.base.changes import Change
from mc_hooks.store import changes as log
from mc_hooks.store import projects
from mc_hooks.store.connection import Database


def update(db: Database, change: Change) -> None:
    """Apply a change to a project, which this store need not know yet."""
    projects.add(db, change.subject)
    if change.kind == "joined":
        projects.add(db, change.data["into"])
        projects.join(db, change.subject, change.data["into"])
    elif change.kind == "located" and "key" in change.words:
        _add_key(db, change)
    family = projects.family(db, change.subject)
    _update_names(db, family)
    if _has_remote(db, family):
        projects.keep_folders_local(db, change.subject)


def _add_key(db: Database, change: Change) -> None:
    """Two projects with one key are one. A path counts only between projects without a remote."""
    key = change.words["key"]
    holder = projects.with_key(db, key)
    if holder is None:
        projects.add_foreign_key(db, key, change.subject, change.data.get("stamp", ""))
        return
    theirs = projects.family(db, holder)
    if key.startswith("dir:"):
        claims = (c for c in log.about(db, theirs, "located") if c.words.get("key") == key)
        # A device that gave one path to two projects knew that they differ.
        told_apart = change.device and any(claim.device == change.device for claim in claims)
        if told_apart or _has_remote(db, theirs + projects.family(db, change.subject)):
            return
    projects.merge(db, holder, change.subject)


def _has_remote(db: Database, family: list[str]) -> bool:
    """The log is asked, because it also holds the changes that are about to be applied."""
    keys = (change.words.get("key", "") for change in log.about(db, family, "located"))
    return any(key.startswith("remote:") for key in keys)


def _update_names(db: Database, family: list[str]) -> None:
    """The name that a user chose last wins. Without one, each id keeps its first."""
    # A stray tombstone from another device may have erased a change's words.
    named = [change for change in log.about(db, family, "named") if change.words]
    chosen = [change.words["name"] for change in named if change.data.get("chosen")]
    first = {change.subject: change.words["name"] for change in reversed(named)}
    for id_ in family:
        projects.set_name(db, id_, chosen[-1] if chosen else first.get(id_, id_))
