"""Importing an export. It goes into a scratch store first, so a bad file changes nothing."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import IO

from mc_hooks.base.changes import OF_PROJECTS, Change
from mc_hooks.base.locks import lock
from mc_hooks.memory import apply, cleanup, seeding
from mc_hooks.memory.opening import open_store
from mc_hooks.store import changes as log
from mc_hooks.store import totals, transfer
from mc_hooks.store.connection import transaction
from mc_hooks.sync import conversations, export_file


@dataclass
class Merged:
    observations: int
    memories: int
    forgotten: int
    """How many memories and observations were erased here."""
    pending: int
    still_in: list[str]
    """Notes that hold erased text, and that only the user may change."""


def merge(source: IO[bytes], name: str) -> Merged:
    with transfer.staging() as theirs, transaction(theirs):
        export_file.read(source, name, theirs)
        changes = list(chain(log.select(theirs, "1 ORDER BY seq"), seeding.changes_for(theirs)))
        with open_store() as db, cleanup.exclusive():
            before = transfer.counts(db)
            apply.receive(db, (change for change in changes if change.kind in OF_PROJECTS))
            # An extraction in flight would write its window back over the merged one.
            with lock("history"), lock("worker"):
                renamed = conversations.merge(db, theirs)
            apply.receive(db, (_in_our_windows(change, renamed) for change in changes))
            still_in = cleanup.finish(db)
            after = transfer.counts(db, among=before)
            return Merged(
                observations=after["observations"] - before["observations"],
                memories=max(0, after["memories"] - before["memories"]),
                forgotten=max(0, after["forgotten"] - before["forgotten"]),
                pending=totals.queue(db)["pending"],
                still_in=still_in,
            )


def _in_our_windows(change: Change, renamed: dict[str, str]) -> Change:
    """A window has another id here if the two sides saw different parts of its session."""
    if window := renamed.get(change.data.get("window", "")):
        change.data["window"] = window
    return replace(change, subject=renamed.get(change.subject, change.subject))
