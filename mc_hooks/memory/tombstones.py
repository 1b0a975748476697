"""What forgetting erases from the log, and when forgotten text may come back.

Only saying it anew, after it was forgotten, brings a statement back. Every writer asks here.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from mc_hooks.base.records import (
    BY_HAND,
    REMEMBERED,
    WITH_TEXT,
    Change,
    Evidence,
    Memory,
    Observation,
    fingerprint,
)
from mc_hooks.memory.exchanges import Hint
from mc_hooks.memory.replay import evidence_in, is_retracted
from mc_hooks.store import changes as log
from mc_hooks.store import erase, memories, observations, projects
from mc_hooks.store.db import Store
from mc_hooks.store.memories import Entry


def forbids(db: Store, statement: Change) -> bool:
    """Return whether a statement repeats what was forgotten, without being said anew."""
    data = statement.data
    found = _on_text(db, data["fingerprint"], data.get("project_id") or data.get("said_in"))
    return any(not _is_anew(statement, tombstone, windows) for tombstone, windows in found)


def any_forgotten(db: Store, said: Iterable[str], known: list[Memory]) -> bool:
    """Return whether any of these observations and memories was forgotten after it was read."""
    now = (wording for memory in known for wording in memories.wordings(db, memory.id))
    gone = {memories.fingerprint_of(db, each.id) for each in now if each.status == "forgotten"}
    return observations.any_redacted(db, said) or any(fingerprint(m.content) in gone for m in known)


def erase_words(db: Store, changes: list[Change], redactions: list[Change]) -> list[Change]:
    """Erase from a memory's changes whatever must not be kept, also in the log.

    Returns the statements that were forgotten just now, as they were.
    """
    tombstones = [change for change in changes if change.kind == "forgotten"]
    alive, forgotten, altered = False, [], []
    for change in changes:
        before, data = change.words, change.data
        covering = [
            t for t in tombstones if t.data.get("wording") in (None, data.get("fingerprint"))
        ]
        # An edit that did not know of the forgetting is no new statement.
        may_revive = change.kind == "stated" or alive
        if covering and not (may_revive and all(_is_anew(change, t) for t in covering)):
            forgotten += [replace(change)] if "content" in before else []
            change.words = {}
        elif is_retracted(change, changes):
            change.words = {}
        else:
            erased = {part for each in redactions for part in _parts_erased(each, change)}
            change.words = {part: text for part, text in before.items() if part not in erased}
        alive |= "content" in change.words
        if change.words != before:
            altered.append(change)
            if not is_retracted(change, changes):
                erase.add(db, data.get("window"))
    log.rewrite(db, altered)
    return forgotten


def _parts_erased(redaction: Change, change: Change) -> tuple[str, ...]:
    """A memory that was spared keeps its quote, unless that is redacted by itself."""
    if redaction.subject == change.id:
        return (redaction.data.get("part", ""),)
    is_source = redaction.subject == (change.data.get("observation") or change.data.get("window"))
    is_spared = change.data.get("fingerprint") in redaction.data.get("spared", ())
    return ("quote", "signatures") if is_source and not is_spared else ()


def owed(
    db: Store, entries: list[Entry], changes: list[Change], redactions: list[Change]
) -> Iterator[Change]:
    """Yield tombstones for a memory that another device forgot without knowing of this copy."""
    if not entries or entries[0].memory.status == "forgotten":
        return
    main, last = entries[0], changes[-1].clock
    texts = {entry.fingerprint for entry in entries}
    if redactions and not (
        any(texts.intersection(redaction.data.get("spared", ())) for redaction in redactions)
        or has_support(main.evidence, {redaction.subject for redaction in redactions})
    ):
        cause = replace(redactions[0], data={})
        yield _following(db, cause, main.memory, None, last)
        return
    ids = {change.subject for change in changes}
    for entry in (entry for entry in entries if entry.memory.status != "forgotten"):
        own = [c for c in changes if c.data.get("fingerprint") == entry.fingerprint]
        own += [c for c in changes if c.kind == "rescoped"]
        project = entry.memory.project_id or own[0].data.get("said_in")
        for cause, windows in _on_text(db, entry.fingerprint, project):
            spared = ids.intersection([cause.subject, *cause.data.get("spared", ())])
            if not spared and not any(_is_anew(change, cause, windows) for change in own):
                wording = None if entry is main else entry.fingerprint
                yield _following(db, cause, main.memory, wording, last)


def has_support(evidence: list[Evidence], gone: set[str]) -> bool:
    """Return whether a memory has anything to rest on without these observations."""
    return not any(each.observation in gone for each in evidence) or any(
        each.verified and not each.is_edit and each.observation not in gone for each in evidence
    )


def for_memory(db: Store, memory: Memory, going: set[str]) -> Change:
    """Make the tombstone of a memory or of one earlier wording. `going` are forgotten with it."""
    own = memories.wordings(db, memory.id) if memory.edited else [memory]
    spared = {
        other.wording_of or other.id
        for wording in own
        for other in memories.saying(db, wording.content)
        if other.status != "forgotten" and other.id not in going
    }
    data: dict[str, object] = {"spared": sorted(spared)} if spared else {}
    if memory.wording_of:
        data["wording"] = memories.fingerprint_of(db, memory.id)
    return log.new(db, "forgotten", memory.wording_of or memory.id, data)


def for_observation(db: Store, id_: str, going: set[str]) -> Change:
    """Make the change that redacts an observation. It spares the memories that are not `going`."""
    spared = {
        memories.fingerprint_of(db, memory.id)
        for memory in memories.quoting(db, id_)
        if memory.status != "forgotten" and memory.id not in going
    }
    return log.new(db, "redacted", id_, {"spared": sorted(spared)} if spared else {})


def for_echoes(
    db: Store, said: list[Observation], hints: list[Hint], going: set[str]
) -> list[Change]:
    """Make the changes that erase what goes with a fact."""
    changes = [log.new(db, "redacted", hint.change.id, {"part": hint.part}) for hint in hints]
    return changes + [for_observation(db, o.id, going) for o in said if not o.redacted]


def _on_text(
    db: Store, fingerprint: str, project: str | None
) -> Iterator[tuple[Change, frozenset[str | None]]]:
    """Yield each tombstone on this text that reaches the project, with the windows it came from."""
    for memory in memories.with_fingerprint(db, fingerprint):
        if memory.status != "forgotten":
            continue
        if not project or memory.project_id in (None, projects.canonical(db, project)):
            changes = memories.history(db, memory.id)
            windows = frozenset(evidence_in(c).window for c in changes if c.kind in WITH_TEXT)
            for change in changes:
                if change.kind == "forgotten" and change.data.get("wording") in (None, fingerprint):
                    yield change, windows - {None}


def _is_anew(
    change: Change, tombstone: Change, windows: frozenset[str | None] = frozenset()
) -> bool:
    if change.clock <= tombstone.clock:
        return False
    if change.kind in BY_HAND or change.data.get("extractor") == REMEMBERED:
        return True
    is_later = change.ts > tombstone.ts or tombstone.ts > change.data.get("horizon", tombstone.ts)
    said_later = is_later and change.data.get("window") not in windows
    return bool(said_later and change.data.get("verified", True))


def _following(db: Store, cause: Change, memory: Memory, wording: str | None, last: int) -> Change:
    """Make a tombstone with the time of its cause, so that it spares what was said again since."""
    data = cause.data | {"wording": wording}
    change = log.new(db, "forgotten", memory.id, {k: v for k, v in data.items() if v}, ts=cause.ts)
    return replace(change, clock=max(cause.clock, last) + 1)
