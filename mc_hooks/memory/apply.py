"""The only entry point for changes, whether they were made here or came from another device."""

from collections.abc import Iterable, Iterator

from mc_hooks.base import errorlog
from mc_hooks.base.changes import BY_HAND, Change, Kind
from mc_hooks.base.records import Json, Memory
from mc_hooks.memory import echoes, identity, notes, status, teammates, tombstones
from mc_hooks.memory.replay import evidence_in, replay
from mc_hooks.store import changes as log
from mc_hooks.store import erase, graph, memories, observations, pins, projects, state, summaries
from mc_hooks.store.connection import Database, cache_more, savepoint, transaction
from mc_hooks.store.memories import Entry

_BATCH = 200
_MOST_ROUNDS = 100
"""A change can cause further changes. With valid ones, that ends after a few rounds."""


def record(
    db: Database,
    kind: Kind,
    subject: str,
    data: Json | None = None,
    words: Json | None = None,
    *,
    ts: int | None = None,
) -> None:
    """Make a change and apply it."""
    with transaction(db):
        apply(db, [log.new(db, kind, subject, data, words, ts=ts)])


def apply(db: Database, changes: list[Change]) -> None:
    """Log these changes and bring the tables in line. Call it in a transaction.

    Applying a change twice does nothing, and the order in which changes arrive does not matter.
    """
    for _ in range(_MOST_ROUNDS):
        if not changes:
            return
        log.append(db, changes)
        log.mark_applied(db, changes)
        affected = [id_ for change in changes for id_ in _take_effect(db, change)]
        rebuilt = [_Rebuilt(db, id_) for id_ in dict.fromkeys(affected)]
        changes = [change for each in rebuilt for change in each.consequences()]
        forgotten = [statement for each in rebuilt for statement in each.forgotten]
        facts = [(change.words["content"], evidence_in(change)) for change in forgotten]
        changes += [tombstones.for_observation(db, o.id, set()) for o in echoes.of(db, facts)]
    raise ValueError("these changes keep causing each other")


def receive(db: Database, changes: Iterable[Change]) -> None:
    """Log any number of changes and then apply them, without holding other writers up."""
    with transaction(db) as work:
        for change in changes:
            log.append(db, [change])
            work.let_others_write()
    catch_up(db)


def catch_up(db: Database) -> None:
    """Apply what waits in the log, such as the rest of a batch that was interrupted."""
    if log.waiting(db, 1):
        cache_more(db)
        with transaction(db) as work:
            while batch := log.waiting(db, _BATCH):
                _apply_what_fits(db, batch)
                work.let_others_write()


def _apply_what_fits(db: Database, batch: list[Change]) -> None:
    """A change from outside can be well formed and yet make no sense. It must stop no other."""
    try:
        with savepoint(db):
            apply(db, batch)
    except (LookupError, TypeError, ValueError) as error:
        if len(batch) > 1:
            for change in batch:
                _apply_what_fits(db, [change])
        elif batch[0].device == state.get(db, "device"):
            raise
        else:
            errorlog.record(f"the change {batch[0].id} to {batch[0].subject} failed: {error!r}")
            log.mark_applied(db, batch)


def _take_effect(db: Database, change: Change) -> list[str]:
    """Apply a change to anything but a memory. Returns the memories that must be rebuilt."""
    subject = change.subject
    match change.kind:
        case "redacted":
            _redact(db, change)
            quoting = memories.with_words_from(db, subject)
            return [id_ for id_ in quoting if not log.any_waiting(db, [id_])]  # Those come later.
        case "named" | "located" | "joined":
            identity.update(db, change)
            return memories.of_joined_projects(db) if change.kind == "joined" else []
        case "mentioned":
            graph.save(db, subject, *notes.latest(db, "mentioned", subject))
        case "described":
            notes.update_capsule(db, subject)
        case "aliased":
            notes.update_aliases(db)
        case "extracted":
            pass
        case _:
            return [subject]
    return []


def _redact(db: Database, change: Change) -> None:
    pins.unpin(db, change.subject)
    if summary := summaries.get(db, change.subject):
        erase.add(db, text=None, origin=summary.session)
    if (said := observations.get(db, change.subject)) and not said.redacted:
        observations.redact(db, said)
        if session := summaries.session_of(db, said):
            erase.add(db, text=None, origin=session)
        if said.key or change.data.get("alone"):
            erase.add(db, text=said.content if change.data.get("alone") else None, origin=said.id)
        for window in erase.windows_over(db, said):
            erase.add(db, text=None, origin=window)


class _Rebuilt:
    """A memory whose rows were just written anew from its changes."""

    def __init__(self, db: Database, id_: str) -> None:
        self._db = db
        self._ids, self._changes = _history(db, id_)
        main = _main_id(self._changes) or id_
        sources = (c.data.get("observation") or c.data.get("window") for c in self._changes)
        self._redactions = log.about(db, filter(None, sources), "redacted")
        self.forgotten = tombstones.erase_words(db, self._changes, self._redactions)
        self._is_teammates = any(change.teammate for change in self._changes)
        if self._is_teammates:  # Hiding it erases nothing of the user's.
            self.forgotten = []
        for statement in self.forgotten:
            erase.add(db, text=statement.words["content"], origin=statement.data.get("observation"))
            erase.add(db, text=None, origin=statement.data.get("session"))
        result = replay(main, self._changes)
        self._entries = [self._in_local_terms(entry) for entry in result.entries]
        if self._entries:
            self._entries[0].claims |= {entry.memory.id for entry in self._entries[1:]}
        rivals = {rival for each in self._ids for rival in memories.rival_ids(db, each)}
        texts = memories.save(db, main, self._ids, self._entries)
        for each in self._ids:
            pins.unpin(db, each)
        if result.pin:
            pins.pin(db, main, result.pin.data.get("until"))
        rivals |= memories.rival_ids(db, main)
        status.update(db, {main, *rivals})
        teammates.choose_current(db, texts, rivals)

    def consequences(self) -> Iterator[Change]:
        """Yield the changes that follow from meeting other memories with the same text."""
        db, entries = self._db, self._entries
        if self._is_teammates:
            return
        if (owed := self.tombstones_owed()) or not entries:
            yield from owed
            return
        main = entries[0].memory
        for entry in entries:
            for other in memories.with_fingerprint(db, entry.fingerprint):
                id_ = other.wording_of or other.id
                # One whose own changes still wait will meet this memory when its turn comes.
                if id_ in self._ids or other.status == "forgotten" or log.any_waiting(db, [id_]):
                    continue
                if entry.memory.status == "forgotten":
                    yield from _Rebuilt(db, id_).tombstones_owed()
                elif _are_duplicates(db, main, other):
                    yield log.new(db, "merged", main.id, {"into": id_})

    def tombstones_owed(self) -> list[Change]:
        return list(tombstones.owed(self._db, self._entries, self._changes, self._redactions))

    def _in_local_terms(self, entry: Entry) -> Entry:
        """Replace the ids and names in an entry with those that they were merged into."""
        db, memory = self._db, entry.memory
        memory.project_id = projects.canonical(db, memory.project_id)
        entry.claims = {memories.main_id(db, other) for other in entry.claims} - self._ids
        entry.entities = {graph.key_of(db, name) for name in entry.entities}
        return entry


def _history(db: Database, id_: str) -> tuple[set[str], list[Change]]:
    """Return all of a memory's ids, and their changes."""
    ids = memories.all_ids(db, id_)
    while True:
        changes = log.about(db, ids)
        merged = {change.data["into"] for change in changes if change.kind == "merged"} - ids
        if not merged:
            return ids, changes
        ids = ids.union(*(memories.all_ids(db, each) for each in merged))


def _are_duplicates(db: Database, memory: Memory, other: Memory) -> bool:
    """A memory that was moved onto its duplicate is its rival, so that it can be moved back."""
    same_scope = (memory.project_id, memory.branch) == (other.project_id, other.branch)
    return same_scope and (other.wording_of or other.id) not in memories.rival_ids(db, memory.id)


def _main_id(changes: list[Change]) -> str | None:
    """Merged memories go by the id that the user edited last, or else by the oldest."""
    edited = (change.subject for change in reversed(changes) if change.kind in BY_HAND)
    return next(edited, None) or next((c.subject for c in changes if c.kind == "stated"), None)
