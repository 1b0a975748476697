"""Each of two stores forgets what the other has forgotten.

A side also loses its own copies and rewordings of it, which the other never saw. What the other
saw and chose to keep stays.
"""

from dataclasses import dataclass, field

from mc_hooks.base.records import Json, Memory, Observation
from mc_hooks.memory import forget
from mc_hooks.store import erase, memories, observations, transfer
from mc_hooks.store.connection import Database


@dataclass
class Erased:
    """What went from this store, and may still be in the files around it."""

    memories: list[Memory] = field(default_factory=list)
    observations: int = 0
    notes: int = 0
    windows: set[str] = field(default_factory=set)
    texts: list[str] = field(default_factory=list)


def exchange(db: Database, theirs: Database) -> Erased:
    erased = Erased()
    while True:  # Forgetting leaves new tombstones, which the other side must honour in turn.
        here, there = _Debt(db, theirs), _Debt(theirs, db)
        if not (here.said or here.doomed or there.said or there.doomed):
            break
        here.pay(erased)
        there.pay(Erased())
    erased.notes = _blank_notes(db, theirs)
    _blank_notes(theirs, db)
    return erased


class _Debt:
    """What `db` holds and `other` has forgotten."""

    def __init__(self, db: Database, other: Database) -> None:
        self._db, self._other = db, other
        self.said: dict[str, Observation] = {}
        self.doomed: dict[str, Memory] = {}
        self._since: dict[str, int] = {}
        for row in transfer.rows(other, "observations", redacted=True):
            if (observation := observations.get(db, row["id"])) and not observation.redacted:
                self.said[observation.id] = observation
        for tombstone in transfer.rows(other, "memories", status="forgotten"):
            for memory in transfer.saying(db, tombstone):
                if memory.id == tombstone["id"] or self._forbids(tombstone, memory):
                    self._doom_with_copies(memory, tombstone["closed"] or memory.ts)
        for memory in forget.resting_on(db, list(self.said.values())):
            if memory.id not in self.doomed and not self._is_kept(memory):
                self._doom(memory, memory.ts)

    def pay(self, erased: Erased) -> None:
        db, said, doomed = self._db, list(self.said.values()), list(self.doomed.values())
        for id_, when in self._since.items():
            memories.bury(db, id_, when)  # Not at the time of import, which machines disagree on.
        erased.windows |= forget.erase_rows(db, forget.Selection(said), doomed)
        # As in `forget`, the lines of a session that went whole are too many to hunt one by one.
        sessions = {o.session for o in said if o.session}
        whole = {s for s in sessions if not transfer.has(db, "observations", session=s, redacted=0)}
        texts = [m.content for m in doomed] + [o.content for o in said if o.session not in whole]
        for text in forget.distinct(texts):
            erase.scrub_text(db, text)
            erased.texts.append(text)
        erased.memories += doomed
        erased.observations += len(said)

    def _forbids(self, tombstone: Json, memory: Memory) -> bool:
        """Only saying it anew, after it was forgotten, brings a statement back."""
        anew = memory.verified and memory.ts > (tombstone["closed"] or 0)
        elsewhere = len({tombstone["project_id"], memory.project_id} - {None}) > 1
        return not (anew or elsewhere or self._is_kept(memory))

    def _is_kept(self, memory: Memory) -> bool:
        same = memories.get(self._other, memory.id) or memories.twin(self._other, memory)
        return bool(same and same.status != "forgotten")

    def _doom_with_copies(self, memory: Memory, when: int) -> None:
        selection = forget.select_id(self._db, memory.id)
        for wording in selection.remembered:
            self._doom(wording, when)
        known = observations.known(self._other, (o.id for o in selection.said))
        self.said |= {o.id: o for o in selection.said if not (o.id in known or o.redacted)}

    def _doom(self, memory: Memory, when: int) -> None:
        if memory.status != "forgotten":
            self.doomed[memory.id] = memory
            self._since[memory.id] = max(when, self._since.get(memory.id, 0))


def _blank_notes(db: Database, other: Database) -> int:
    """A capsule's intent and summary leave no tombstone, only a gap."""
    blanked = 0
    for there in transfer.rows(other, "capsules"):
        if not (here := transfer.row(db, "capsules", id=there["id"])):
            continue
        gaps: Json = {}
        if here["intent"] and not there["intent"] and _was_purged(other, there["id"]):
            gaps["intent"] = None
        if here["summary"] and not there["summary"] and here["closed"] == there["closed"]:
            gaps["summary"] = None
        if gaps:
            transfer.overwrite(db, "capsules", here | gaps)
            blanked += 1
    return blanked


def _was_purged(db: Database, capsule: str) -> bool:
    """Whether a missing intent was forgotten. A session's title may also be yet to come."""
    return not transfer.has(db, "observations", session=capsule) or transfer.has(
        db, "observations", session=capsule, redacted=True
    )
