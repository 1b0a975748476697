"""Turning an extraction's items into memories. Call these in a transaction."""

from collections.abc import Iterator

from mc_hooks.base import words
from mc_hooks.base.records import (
    CATEGORIES,
    Evidence,
    Json,
    Memory,
    bare,
    fold,
    resolve_scope,
    short_id,
)
from mc_hooks.extract.excerpt import Excerpt
from mc_hooks.extract.grounding import grounded
from mc_hooks.recall import signatures
from mc_hooks.store import graph, memories, pins
from mc_hooks.store.connection import Database

REMEMBERED = "remember"
"""The extractor of what was saved on purpose."""


def items_of(extraction: Json) -> Iterator[tuple[str, Json]]:
    return ((category, item) for category in CATEGORIES for item in extraction.get(category, []))


def keep(
    db: Database,
    category: str,
    item: Json,
    evidence: Evidence,
    project: str | None,
    branch: str | None,
) -> Memory | None:
    """Store one item, unless the user has forgotten it since it was said."""
    same_text = [m for m in memories.saying(db, item["content"]) if m.project_id in (None, project)]
    if any(_forbids(db, other, evidence) for other in same_text):
        return None
    scope = resolve_scope(item, category, project, branch)
    memory = Memory(
        short_id("m"), category, item["content"], scope,
        None if scope == "global" else project, branch if scope == "branch" else None,
        item.get("importance", 5), item.get("confidence", 0.8), evidence.ts,
        cues=item.get("cues", ""),
        commands="\n".join(item.get("commands", [])), paths="\n".join(item.get("paths", [])),
    )  # fmt: skip
    placed = (m for m in same_text if evidence.window and _placed_by_hand(db, m, evidence))
    existing = next(placed, None)
    memory = (
        memories.confirm(db, existing, evidence) if existing else memories.add(db, memory, evidence)
    )
    graph.link(db, memory.id, item.get("entities", []))
    return memory


def from_window(db: Database, excerpt: Excerpt, extraction: Json, extractor: str) -> list[Memory]:
    """Store a window's extraction. With `window.again`, it replaces the earlier one."""
    window = excerpt.window
    earlier = {
        m.id: (m, memories.evidence_of(db, m.id)) for m in memories.from_window(db, window.id)
    }
    replaceable = _withdraw(db, window.id, [m for m, _ in earlier.values()]) if window.again else []
    corrected = [quotes for m, quotes in earlier.values() if m.edited]
    graph.add(db, extraction, origin=window.id, project=excerpt.project, ts=excerpt.ts)
    names = [entity["name"] for entity in extraction.get("entities", [])]
    learned: list[tuple[Memory, Evidence]] = []
    for category, given in items_of(extraction):
        item, evidence, branch = grounded(excerpt, category, given, extractor)
        reworded = not memories.saying(db, item["content"])
        if reworded and any(_same_passage(evidence, quotes) for quotes in corrected):
            continue
        named = [name for name in names if f" {bare(name)} " in f" {bare(item['content'])} "]
        item["entities"] = [*item.get("entities", []), *named]
        if memory := keep(db, category, item, evidence, excerpt.project, branch):
            learned.append((memory, evidence))
            if evidence.verified:
                _retire(db, memory, item, excerpt)
            if category == "bugs_fixed":
                _note_error(db, memory, excerpt)
    for id_ in replaceable:
        if not memories.evidence_of(db, id_):
            for heir, evidence in learned:
                if heir.id not in earlier and _same_passage(evidence, earlier[id_][1]):
                    memories.inherit_rivals(db, heir.id, id_)
            memories.delete(db, id_)
    memories.settle(db, replaceable)
    return list({m.id: memories.get(db, m.id) or m for m, _ in learned}.values())


def replaced_ids(item: Json, shown: list[Memory]) -> list[Memory]:
    """The memories that an item replaces. An id that the model was not shown means nothing."""
    named = {id_.strip("[] ").lower() for id_ in item.get("replaces", [])}
    return [memory for memory in shown if memory.id in named]


def _retire(db: Database, memory: Memory, item: Json, excerpt: Excerpt) -> None:
    for other in replaced_ids(item, excerpt.known):
        if memories.get(db, other.id):
            memories.add_rival(db, memory.id, other.id)


def _note_error(db: Database, fix: Memory, excerpt: Excerpt) -> None:
    """Tie a fix to the failure that it has the most words in common with."""
    failures = [(o, line) for o, line in excerpt.activity if o.kind == "error"]
    said = set(words.terms(fix.content))
    if failures:
        error = max(failures, key=lambda f: len(said.intersection(words.terms(f[1]))))[0]
        memories.add_fix(db, fix.id, error.id, signatures.of(error.content.partition("\n")[2]))


def _withdraw(db: Database, window: str, results: list[Memory]) -> list[str]:
    """Take back a window's results, except those that the user has acted on."""
    pinned = pins.active(db)
    untouched = [m.id for m in results if not (m.edited or m.closed or m.id in pinned)]
    for id_ in untouched:
        memories.withdraw_evidence(db, id_, window)
    graph.withdraw(db, window)
    return untouched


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


def _forbids(db: Database, tombstone: Memory, evidence: Evidence) -> bool:
    """Only saying it anew, after it was forgotten, brings a statement back."""
    if tombstone.status != "forgotten" or evidence.extractor == REMEMBERED:
        return False
    windows = {old.window for old in memories.evidence_of(db, tombstone.id)} - {None}
    return (
        not evidence.verified
        or evidence.ts <= (tombstone.closed or 0)
        or evidence.window in windows
    )


def _placed_by_hand(db: Database, memory: Memory, evidence: Evidence) -> bool:
    """Whether someone chose this memory's scope, so that a model's guess at it does not count."""
    return memory.status != "forgotten" and any(
        old.extractor == REMEMBERED or (memory.edited and old.window == evidence.window)
        for old in memories.evidence_of(db, memory.id)
    )
