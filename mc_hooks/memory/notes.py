"""What a model or a person wrote beside the memories: entities, and a session's title and summary.

For each field the latest change wins. Forgetting starts a new generation of a note, which wins over
any change to an older one, so that a device that had not heard of it cannot bring the text back.
"""

from mc_hooks.base.changes import Kind
from mc_hooks.base.records import Json
from mc_hooks.store import capsules, erase, graph, projects
from mc_hooks.store import changes as log
from mc_hooks.store.connection import Database


def latest(db: Database, kind: Kind, subject: str) -> tuple[Json, Json]:
    """Return a note's data and words, and erase from the log the words that were replaced."""
    changes = sorted(log.about(db, [subject], kind), key=lambda c: c.data.get("generation", 0))
    data: Json = {}
    words: Json = {}
    for change in reversed(changes):
        is_forgotten = change.data.get("generation", 0) < changes[-1].data.get("generation", 0)
        kept = {} if is_forgotten else {k: v for k, v in change.words.items() if k not in words}
        data, words = change.data | data, kept | words
        if kept != change.words:
            change.words = kept
            log.rewrite(db, [change])
            if is_forgotten:
                erase.add(db, text=None, origin=None)
    if starts := [change.data["opened"] for change in changes if "opened" in change.data]:
        data["opened"] = min(starts)
    return data | {"project": projects.canonical(db, data.get("project"))}, words


def update_capsule(db: Database, id_: str) -> None:
    data, words = latest(db, "described", id_)
    if "opened" in data:
        capsules.overwrite(db, id_, data | words)


def update_aliases(db: Database) -> None:
    """Merge entities as the log says. Of two merges in opposite directions, the first counts."""
    kept_as: dict[str, str] = {}
    for change in log.of_kind(db, "aliased"):
        if not change.words:  # A stray tombstone from another device has erased them.
            continue
        names: list[str] = [change.words["alias"], change.words["entity"]]
        gone, kept = (kept_as.get(name, name) for name in names)
        if gone != kept:
            kept_as = {alias: kept if key == gone else key for alias, key in kept_as.items()}
            kept_as[gone] = kept
    graph.set_aliases(db, kept_as)
