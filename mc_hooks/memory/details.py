"""The whole record of a memory or an observation, which `mc-hooks show` prints."""

from dataclasses import asdict

from mc_hooks.base.records import Json, Memory, Observation
from mc_hooks.recall import injected
from mc_hooks.store import graph, memories, pins
from mc_hooks.store.connection import Database


def describe(db: Database, item: Memory | Observation, *, recalls: int | None = None) -> Json:
    """Return the whole record: where it came from, what it replaced, and when it was recalled."""
    record = item.to_json() | {"pinned": item.id in pins.active(db)}
    if isinstance(item, Observation):
        return record | {"memories": [memory.id for memory in memories.quoting(db, item.id)]}
    return record | {
        "evidence": [asdict(evidence) for evidence in memories.evidence_of(db, item.id)],
        "entities": graph.of_memory(db, item.id),
        "replaces": [old.id for old in memories.replaced_by(db, item.id)],
        "history": [each.to_json() for each in chain(db, item) if each.id != item.id],
        "recalled": injected.history(item.id, recalls),
    }


def chain(db: Database, memory: Memory) -> list[Memory]:
    """Return everything that it replaced or was replaced by, near or far, oldest first."""
    found, waiting = {memory.id: memory}, [memory]
    while waiting:
        each = waiting.pop()
        for linked in (
            *memories.replaced_by(db, each.id),
            memories.get(db, each.superseded_by or ""),
        ):
            if linked and linked.id not in found:
                found[linked.id] = linked
                waiting.append(linked)
    return sorted(found.values(), key=lambda each: each.ts)
