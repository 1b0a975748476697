"""The only entry point for changes, whether they were made here or came from another device.

For each field the latest change wins. Forgetting starts a new generation of a note, which wins over
any change to an older one, so that a device that had not heard of it cannot bring the text back.
"""

from collections.abc import Iterable, Iterator

from mc_hooks.base import clock, errorlog
from mc_hooks.base.records import BY_HAND, SCOPES, Change, Json, Kind, Memory, fingerprint
from mc_hooks.memory import exchanges, teammates, tombstones
from mc_hooks.memory.replay import evidence_in, replay
from mc_hooks.store import changes as log
from mc_hooks.store import erase, graph, memories, observations, projects, sessions, windows
from mc_hooks.store.db import Store
from mc_hooks.store.memories import Entry

_BATCH = 200
_MOST_ROUNDS = 100
"""A change can cause further changes. With valid ones, that ends after a few rounds."""


def record(
    db: Store,
    kind: Kind,
    subject: str,
    data: Json | None = None,
    words: Json | None = None,
    *,
    ts: int | None = None,
) -> None:
    """Make a change and apply it."""
    with db.transaction():
        apply(db, [log.new(db, kind, subject, data, words, ts=ts)])


def apply(db: Store, changes: list[Change]) -> None:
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
        changes += _echoes(db, [fact for each in rebuilt for fact in each.forgotten])
    raise ValueError("these changes keep causing each other")


def _echoes(db: Store, facts: list[exchanges.Fact]) -> list[Change]:
    """This device may have heard them in places that the one which forgot them did not know."""
    if not facts:
        return []
    for fact in (fact for fact in facts if fact.everywhere):
        erase.forget_phrase(db, fact.text, fact.project, clock.now())
    said = exchanges.of(db, facts)
    return tombstones.for_echoes(db, said, exchanges.hints(db, facts, said, set()), set())


def receive(db: Store, changes: Iterable[Change]) -> None:
    """Log any number of changes and then apply them, without holding other writers up."""
    with db.transaction() as work:
        for change in changes:
            log.append(db, [change])
            work.let_others_write()
    catch_up(db)


def catch_up(db: Store) -> None:
    """Apply what waits in the log, such as the rest of a batch that was interrupted."""
    if log.waiting(db, 1):
        with db.transaction() as work:
            while batch := log.waiting(db, _BATCH):
                if len(batch) == _BATCH:
                    db.cache_more()
                _apply_what_fits(db, batch)
                work.let_others_write()


def _apply_what_fits(db: Store, batch: list[Change]) -> None:
    """A change from outside can be well formed and yet make no sense. It must stop no other."""
    db.execute("SAVEPOINT part")
    try:
        apply(db, batch)
    except (LookupError, TypeError, ValueError) as error:
        db.execute("ROLLBACK TO part")
        if len(batch) > 1:
            for change in batch:
                _apply_what_fits(db, [change])
        elif batch[0].device == db.state("device"):
            raise
        else:
            errorlog.record(f"the change {batch[0].id} to {batch[0].subject} failed: {error!r}")
            log.mark_applied(db, batch)
    db.execute("RELEASE part")


def _take_effect(db: Store, change: Change) -> list[str]:
    """Apply a change to anything but a memory. Returns the memories that must be rebuilt."""
    subject = change.subject
    match change.kind:
        case "redacted" if "whole" in change.data:
            erase.set_cutoff(db, change.data["whole"], subject, change.ts, finished=False)
        case "redacted":
            _redact(db, change)
            quoting = memories.with_words_from(db, subject)
            return [id_ for id_ in quoting if not log.any_waiting(db, [id_])]  # Those come later.
        case "named" | "located" | "joined":
            _update_project(db, change)
            return memories.of_joined_projects(db) if change.kind == "joined" else []
        case "mentioned":
            graph.save(db, subject, *_latest_note(db, "mentioned", subject))
        case "described":
            sessions.overwrite(db, subject, *_latest_note(db, "described", subject))
        case "aliased":
            return _update_aliases(db)
        case "extracted":
            pass
        case _:
            return [subject]
    return []


def _redact(db: Store, change: Change) -> None:
    db.delete("pins", "id", change.subject)
    if summary := sessions.summary(db, change.subject):
        erase.add(db, summary.session)
    if (said := observations.get(db, change.subject)) and not said.redacted:
        observations.redact(db, said)
        if session := sessions.session_of(db, said):
            erase.add(db, session)
        erase.add(db, said.id, said.content if change.data.get("alone") else None)
        for window in windows.over(db, said):
            erase.add(db, window.id)


class _Rebuilt:
    """A memory whose rows were just written anew from its changes."""

    def __init__(self, db: Store, id_: str) -> None:
        self._db = db
        self._ids, self._changes = _history(db, id_)
        log.erase_words(db, (c.data["change"] for c in self._changes if c.kind == "undone"))
        main = _main_id(self._changes) or id_
        sources = [c.data.get("observation") or c.data.get("window") for c in self._changes]
        sources += [change.id for change in self._changes]
        self._redactions = log.about(db, filter(None, sources), "redacted")
        erased = tombstones.erase_words(db, self._changes, self._redactions)
        self._is_teammates = any(change.teammate for change in self._changes)
        entries, pin = replay(main, self._changes)
        self._entries = [self._in_local_terms(entry) for entry in entries]
        if self._entries:
            self._entries[0].claims |= {entry.memory.id for entry in self._entries[1:]}
        rivals = {rival for each in self._ids for rival in memories.rival_ids(db, each)}
        texts = memories.save(db, main, self._ids, self._entries)
        for each in self._ids:
            db.delete("pins", "id", each)
        if pin:
            db.insert("pins", {"id": main, "until": pin.data.get("until")}, replace=True)
        rivals |= memories.rival_ids(db, main)
        _update_status(db, {main, *rivals})
        teammates.choose_current(db, texts, rivals)
        # Hiding a teammate's memory erases nothing of the user's.
        self.forgotten = [] if self._is_teammates else [self._fact(each) for each in erased]

    def _fact(self, statement: Change) -> exchanges.Fact:
        db, text = self._db, statement.words["content"]
        erase.add(db, statement.subject, text)
        erase.add(db, statement.data.get("session"))
        project = self._entries[0].memory.project_id if self._entries else None
        return exchanges.fact_of(db, text, evidence_in(statement), project, set())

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


def _history(db: Store, id_: str) -> tuple[set[str], list[Change]]:
    """Return all of a memory's ids, and their changes."""
    ids = memories.all_ids(db, id_)
    while True:
        changes = log.about(db, ids)
        merged = {change.data["into"] for change in changes if change.kind == "merged"} - ids
        if not merged:
            return ids, changes
        ids = ids.union(*(memories.all_ids(db, each) for each in merged))


def _are_duplicates(db: Store, memory: Memory, other: Memory) -> bool:
    """One that was moved or edited onto its duplicate is its rival, so that it can go back.

    A merge of entities joins none of their notes, so that the entities can be separated again.
    """
    same_scope = (memory.project_id, memory.branch) == (other.project_id, other.branch)
    is_rival = (other.wording_of or other.id) in memories.rival_ids(db, memory.id)
    are_apart = memories.are_apart(db, memory.id, other.id, merged=False)
    return same_scope and not (is_rival or are_apart or _claims(db, memory, other))


def _main_id(changes: list[Change]) -> str | None:
    """Merged memories go by the id that the user edited last, or else by the oldest."""
    edited = (change.subject for change in reversed(changes) if change.kind in BY_HAND)
    return next(edited, None) or next((c.subject for c in changes if c.kind == "stated"), None)


def _update_project(db: Store, change: Change) -> None:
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


def _add_key(db: Store, change: Change) -> None:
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


def _has_remote(db: Store, family: list[str]) -> bool:
    """The log is asked, because it also holds the changes that are about to be applied."""
    keys = (change.words.get("key", "") for change in log.about(db, family, "located"))
    return any(key.startswith("remote:") for key in keys)


def _update_names(db: Store, family: list[str]) -> None:
    """The name that a user chose last wins. Without one, each id keeps its first."""
    # A stray tombstone from another device may have erased a change's words.
    named = [change for change in log.about(db, family, "named") if change.words]
    chosen = [change.words["name"] for change in named if change.data.get("chosen")]
    first = {change.subject: change.words["name"] for change in reversed(named)}
    for id_ in family:
        projects.set_name(db, id_, chosen[-1] if chosen else first.get(id_, id_))


def _latest_note(db: Store, kind: Kind, subject: str) -> tuple[Json, Json]:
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
                erase.add(db, origin=None)
    if starts := [change.data["opened"] for change in changes if "opened" in change.data]:
        data["opened"] = min(starts)
    return data | {"project": projects.canonical(db, data.get("project"))}, words


def _update_aliases(db: Store) -> list[str]:
    """Merge entities as the log says, and return the memories that must be rebuilt.

    Of two merges in opposite directions, the first counts.
    """
    merges: list[tuple[str, str]] = []
    for words in (change.words for change in log.of_kind(db, "aliased")):
        if words and words["alias"] == words["entity"]:
            merges = [names for names in merges if names[0] != words["alias"]]
        elif words:  # A stray tombstone from another device may have erased them.
            merges.append((words["alias"], words["entity"]))
    kept_as: dict[str, str] = {}
    for names in merges:
        gone, kept = (kept_as.get(name, name) for name in names)
        if gone != kept:
            kept_as = {alias: kept if key == gone else key for alias, key in kept_as.items()}
            kept_as[gone] = kept
    origins, naming = graph.set_aliases(db, kept_as)
    for origin in origins:
        graph.save(db, origin, *_latest_note(db, "mentioned", origin))
    return naming


def _update_status(db: Store, ids: Iterable[str]) -> None:
    """Work out the status of these memories again, unless they are teammates'."""
    for memory in memories.get_all(db, ids):
        if memory.status == "forgotten" or memory.wording_of or memory.author:
            continue
        if successor := _successor(db, memory):
            status = "superseded"
        else:
            status = "retired" if memory.retired else "done" if memory.closed else "current"
        if (status, successor) != (memory.status, memory.superseded_by):
            db.update("memories", memory.id, status=status, superseded_by=successor)


def _successor(db: Store, memory: Memory) -> str | None:
    pairs = memories.rival_pairs(db, memory.id)
    later = []
    for rival in memories.get_all(db, {id_ for pair in pairs for id_ in pair} - {memory.id}):
        # A teammate never outranks the user.
        if rival.author or rival.wording_of or not rival.verified:
            continue
        claims = (rival.id, memory.id) in pairs
        wins_tie = claims and ((memory.id, rival.id) not in pairs or rival.id > memory.id)
        same_scope = (rival.project_id, rival.branch) == (memory.project_id, memory.branch)
        # A narrower statement is an exception: it hides the wider one only where it applies.
        wider = SCOPES.index(rival.scope) < SCOPES.index(memory.scope)
        covers = same_scope or (claims and wider and rival.project_id in (None, memory.project_id))
        if not covers:
            continue
        made = _claims(db, memory, rival)
        differ = fingerprint(memory.content) != fingerprint(rival.content)
        if differ and made and all("fingerprint" in claim.data for claim in made):
            continue
        since = max((claim.clock for claim in made), default=0)
        if any(c.clock > since for c in memories.history(db, memory.id, "reopened")):
            continue
        theirs, own = _said_at(db, rival, since), _said_at(db, memory, since)
        if theirs > own or (theirs == own and wins_tie):
            later.append((rival.ts, rival.id))
    return min(later)[1] if later else None


def _claims(db: Store, memory: Memory, rival: Memory) -> list[Change]:
    """Return the claims that these cannot both hold. One with a fingerprint is about that text."""
    own, theirs = memories.all_ids(db, memory.id), memories.all_ids(db, rival.id)
    return [
        claim
        for claimants, others in ((own, theirs), (theirs, own))
        for claim in log.about(db, claimants, "replaced")
        if claim.data["other"] in others
    ]


def _said_at(db: Store, memory: Memory, rivals_since: int) -> int:
    """An edit counts as saying it again, unless the two were rivals by then on any device."""
    if not memory.edited:
        return memory.ts
    said = [
        change.ts
        for change in memories.history(db, memory.id)
        if change.data.get("verified")
        or (change.data.get("affirms") and change.clock < rivals_since)
    ]
    return min(memory.ts, max(said, default=memory.ts))
