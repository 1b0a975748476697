"""Turning an extraction's items into memories. Call these in a transaction."""

from collections.abc import Iterator

from mc_hooks.base import words
from mc_hooks.base.records import (
    CATEGORIES,
    Evidence,
    Json,
    Memory,
    bare,
    cited_id,
    fold,
)
from mc_hooks.extract import instructions
from mc_hooks.extract.excerpt import Excerpt
from mc_hooks.extract.grounding import grounded
from mc_hooks.memory import entities, statements
from mc_hooks.memory.apply import record
from mc_hooks.recall import signatures
from mc_hooks.store import changes as log
from mc_hooks.store import memories, pins
from mc_hooks.store.connection import Database


def items_of(extraction: Json) -> Iterator[tuple[str, Json]]:
    return ((category, item) for category in CATEGORIES for item in extraction.get(category, []))


def from_window(db: Database, excerpt: Excerpt, extraction: Json, extractor: str) -> list[Memory]:
    """Store a window's extraction. With `window.again`, it replaces the earlier one.

    What the user has forgotten is also taken out of `extraction`, which goes to the daily log.
    """
    window, began = excerpt.window, log.new(db, "extracted", "").clock
    earlier = {
        m.id: (m, memories.evidence_of(db, m.id)) for m in memories.from_window(db, window.id)
    }
    corrected = [quotes for m, quotes in earlier.values() if m.edited]
    names = [entity["name"] for entity in extraction.get("entities", [])]
    learned: list[tuple[Memory, Evidence]] = []
    for category, given in list(items_of(extraction)):
        item, evidence, branch = grounded(excerpt, category, given, extractor)
        reworded = not memories.saying(db, item["content"])
        if reworded and any(_same_passage(evidence, quotes) for quotes in corrected):
            continue
        named = [name for name in names if f" {bare(name)} " in f" {bare(item['content'])} "]
        item["entities"] = [*item.get("entities", []), *named]
        if not (memory := statements.keep(db, category, item, evidence, excerpt.project, branch)):
            extraction[category].remove(given)
            extraction |= {"entities": [], "relationships": []}  # They may say it in other words.
            continue
        learned.append((memory, evidence))
        for other in replaced_ids(item, excerpt.known) if evidence.verified else ():
            statements.replace(db, memory.id, other.id)
        instructions.note_conflicts(db, memory, item, excerpt.lines)
        if category == "bugs_fixed":
            _note_error(db, memory, excerpt)
    entities.mention(
        db, extraction, origin=window.id, project=excerpt.project, ts=excerpt.ts, anew=window.again
    )
    pinned = pins.active(db)
    for old, quotes in earlier.values() if window.again else ():
        if not (old.edited or old.closed or old.id in pinned):  # The user has not acted on it.
            heirs = [
                m.id for m, new in learned if m.id not in earlier and _same_passage(new, quotes)
            ]
            _retract(db, old.id, heirs, {"window": window.id, "before": began})
    return list({m.id: memories.get(db, m.id) or m for m, _ in learned}.values())


def replaced_ids(item: Json, shown: list[Memory]) -> list[Memory]:
    """The memories that an item replaces. An id that the model was not shown means nothing."""
    named = {cited_id(id_) for id_ in item.get("replaces", [])}
    return [memory for memory in shown if memory.id in named]


def _note_error(db: Database, fix: Memory, excerpt: Excerpt) -> None:
    """Tie a fix to the failure that it has the most words in common with."""
    failures = [(o, line) for o, line in excerpt.activity if o.kind == "error"]
    said = set(words.terms(fix.content))
    if failures:
        error = max(failures, key=lambda f: len(said.intersection(words.terms(f[1]))))[0]
        found = {"signatures": signatures.of(error.content.partition("\n")[2])}
        record(db, "diagnosed", fix.id, {"observation": error.id}, found)


def _retract(db: Database, id_: str, heirs: list[str], which: Json) -> None:
    """Take back an earlier result. If nothing else supports it, its rivals pass to its heirs."""
    pairs = memories.rival_pairs(db, id_)
    record(db, "retracted", id_, which)
    for heir in [] if memories.get(db, id_) else heirs:
        for pair in pairs:
            statements.replace(db, *(heir if each == id_ else each for each in pair))


def _same_passage(new: Evidence, others: list[Evidence]) -> bool:
    def overlap(one: str, other: str) -> bool:
        mine, theirs = set(bare(one).split()), set(bare(other).split())
        return fold(one) in fold(other) or 2 * len(mine & theirs) > min(len(mine), len(theirs))

    return any(
        old.observation == new.observation
        and old.quote
        and new.quote
        and overlap(new.quote, old.quote)
        for old in others
    )
