"""Forgetting. The text leaves every file in the home folder, and a tombstone keeps it out."""

import shutil
from dataclasses import dataclass, field

from mc_hooks import copies
from mc_hooks.base import clock, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import CATEGORIES, REDACTED, Json, Memory, Observation
from mc_hooks.memory import corrections
from mc_hooks.store import capsules, dailylog, database, erase, memories, observations
from mc_hooks.store.connection import Database, transaction
from mc_hooks.vault import erasure

_DISTINCT_CHARS = 16
"""A shorter text is too common to be hunted down outside what it came from."""


@dataclass
class Forgotten:
    memories: list[str] = field(default_factory=list)
    observations: list[str] = field(default_factory=list)
    still_in: list[str] = field(default_factory=list)
    """Ids and files that hold the text too, and that only the user may remove."""


@dataclass
class Selection:
    said: list[Observation] = field(default_factory=list)
    remembered: list[Memory] = field(default_factory=list)
    keep_siblings: bool = False
    """Whether other memories that rest on `said` stay."""
    session: str | None = None
    project: str | None = None


def select_id(db: Database, id_: str) -> Selection:
    item = corrections.find(db, id_)
    if isinstance(item, Observation):
        return Selection([item])
    wordings = _wordings(db, item)
    said: dict[str, Observation] = {}
    for memory in wordings:
        for evidence in memories.evidence_of(db, memory.id):
            found = [observations.get(db, evidence.observation)]
            for text in (memory.content.rstrip("."), evidence.quote or ""):
                if evidence.session and len(text) >= _DISTINCT_CHARS:  # The assistant often echoes.
                    found += erase.repeating(db, evidence.session, text)
            said |= {o.id: o for o in found if o}
    return Selection(list(said.values()), wordings, keep_siblings=True)


def select_session(db: Database, session: str) -> Selection:
    said, remembered = erase.of_session(db, session)
    if not said and not capsules.get(db, session):
        raise Problem(f"there is no session {session!r}; `mc-hooks capsule list --all` shows them")
    return Selection(said, remembered, session=session)


def select_project(db: Database, project: str) -> Selection:
    return Selection(*erase.of_project(db, project), project=project)


def forget(db: Database, selection: Selection) -> Forgotten:
    with transaction(db):
        doomed = {memory.id: memory for memory in selection.remembered}
        if not selection.keep_siblings:
            doomed |= {memory.id: memory for memory in resting_on(db, selection.said)}
        doomed |= {old.id: old for memory in doomed.values() for old in _wordings(db, memory)}
        windows = erase_rows(db, selection, list(doomed.values()))
    contents = [m.content for m in doomed.values()] + [o.content for o in selection.said]
    hunted = [] if selection.session or selection.project else distinct(contents)
    with transaction(db):
        for text in hunted:
            erase.scrub_text(db, text)
    notes = sweep(db, list(doomed.values()), windows, hunted)
    holders = [id_ for text in hunted for id_ in erase.still_holding(db, text)]
    holders += [*notes, *map(str, database.damaged_files())]
    return Forgotten(list(doomed), [o.id for o in selection.said], list(dict.fromkeys(holders)))


def distinct(texts: list[str]) -> list[str]:
    return [text for text in texts if len(text) >= _DISTINCT_CHARS and text != REDACTED]


def sweep(db: Database, doomed: list[Memory], windows: set[str], hunted: list[str]) -> list[str]:
    """Get what has left the rows out of every file too. Returns the notes that still hold it."""
    dailylog.flush(db)
    dailylog.rewrite(lambda entry: _scrubbed(db, entry, windows, hunted))
    copies.refresh(db)
    notes = erasure.erase(db, [m.content for m in doomed if m.content != REDACTED] + hunted)
    shutil.rmtree(paths.home("backups"), ignore_errors=True)
    erase.compact(db)
    return notes


def erase_rows(db: Database, selection: Selection, doomed: list[Memory]) -> set[str]:
    """Returns the windows whose extractions may have the text in other words."""
    windows = {
        e.window for memory in doomed for e in memories.evidence_of(db, memory.id) if e.window
    }
    for memory in doomed:
        memories.bury(db, memory.id, clock.now())
    for observation in selection.said:
        windows.update(erase.windows_over(db, observation))
        observations.redact(db, observation)
    erase.detach(db, (o.id for o in selection.said))
    erase.scrub_windows(db, windows)
    erase.scrub_capsules(db, session=selection.session, project=selection.project)
    return windows


def _wordings(db: Database, memory: Memory) -> list[Memory]:
    """The memory, and what it said before the user edited it."""
    if not memory.edited:
        return [memory]
    own = {(e.ts, e.observation) for e in memories.evidence_of(db, memory.id)}
    rivals = filter(None, (memories.get(db, id_) for id_ in memories.rival_ids(db, memory.id)))
    return [memory] + [
        old
        for old in rivals
        if any(
            not e.window and (e.ts, e.observation) in own for e in memories.evidence_of(db, old.id)
        )
    ]


def resting_on(db: Database, said: list[Observation]) -> list[Memory]:
    """The memories that have no support left without these observations."""
    going = {o.id for o in said}

    def supports(observation_id: str | None) -> bool:
        observation = observations.get(db, observation_id)
        return not observation or not (observation.redacted or observation.id in going)

    quoting = {memory.id: memory for o in said for memory in memories.quoting(db, o.id)}
    return [
        memory
        for memory in quoting.values()
        if not any(
            supports(e.observation) and e.verified and e.extractor != corrections.EDITED
            for e in memories.evidence_of(db, memory.id)
        )
    ]


def _scrubbed(db: Database, entry: Json, windows: set[str], texts: list[str]) -> Json:
    """A daily log record, keeping of an affected window only the memories that still exist."""
    extraction = entry.get("extraction")
    if not isinstance(extraction, dict):
        return entry
    affected = entry.get("window") in windows

    def stays(name: str, item: object) -> bool:
        content = item.get("content") if isinstance(item, dict) else item
        same = (
            memories.saying(db, content) if name in CATEGORIES and isinstance(content, str) else []
        )
        living = any(memory.status != "forgotten" for memory in same)
        return living or not (affected or same or any(text in str(item) for text in texts))

    def trimmed(item: object) -> object:
        if not affected or not isinstance(item, dict):
            return item
        return {name: value for name, value in item.items() if name not in ("quote", "entities")}

    kept = {
        name: [trimmed(item) for item in items if stays(name, item)]
        if isinstance(items, list)
        else items
        for name, items in extraction.items()
    }
    return entry | {"extraction": kept}
