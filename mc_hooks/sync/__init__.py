"""Moving a store: `file` writes an export, and `merge` joins one with what is here.

An import is read into a scratch store first, so that a bad file changes nothing. Each side then
forgets what the other forgot, and the rest is a union whose every tie is broken by the data, never
by which side it is on. That is why a second import changes nothing, and two machines agree.
"""

import json
from dataclasses import dataclass
from typing import IO

from mc_hooks import copies
from mc_hooks.base.locks import lock
from mc_hooks.memory import forget
from mc_hooks.store import ledger, state, transfer
from mc_hooks.store.connection import Database, transaction
from mc_hooks.store.database import open_store
from mc_hooks.sync import conversations, file, identities, knowledge, tombstones

_UNSWEPT = "unswept import"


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
        file.read(source, name, theirs)
        # An extraction in flight would write its window back over the merged one.
        with open_store() as db, lock("history"), lock("worker"):
            return _merge(db, theirs)


def _merge(db: Database, theirs: Database) -> Merged:
    with transaction(db):
        before = transfer.counts(db)
        identities.agree(db, theirs)
        erased = tombstones.exchange(db, theirs)
        renamed = conversations.merge(db, theirs)
        knowledge.merge(db, theirs, renamed)
        new = {name: max(0, total - before[name]) for name, total in transfer.counts(db).items()}
        # Noted in the store, so that running it again finishes a sweep that was cut short.
        unswept = state.get(db, _UNSWEPT)
        forgotten = len(erased.memories) + erased.observations
        if forgotten or erased.notes or unswept:
            unswept = json.dumps([*erased.windows, *json.loads(unswept or "[]")])
            state.put(db, _UNSWEPT, unswept)
    still_in = []
    if unswept:
        still_in = forget.sweep(db, erased.memories, set(json.loads(unswept)), erased.texts)
        state.put(db, _UNSWEPT, None)
    copies.refresh(db)
    pending = ledger.queue(db)["pending"]
    return Merged(new["observations"], new["memories"], forgotten, pending, still_in)
