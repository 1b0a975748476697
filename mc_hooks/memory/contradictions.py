"""Guessing, without a model, which memories a new one contradicts."""

from mc_hooks.base.matching import content_words
from mc_hooks.base.records import Memory
from mc_hooks.recall import relevance
from mc_hooks.store import memories
from mc_hooks.store.connection import Database

_MOST = 3


def likely(db: Database, memory: Memory) -> list[Memory]:
    """Return the current memories that say nearly the same, but differ somewhere."""
    own, found = content_words(memory.content), []
    for row in relevance.related(db, memory.project_id, memory.content):
        theirs = content_words(row["content"])
        shared = len(own & theirs)
        is_close = 2 * shared >= max(len(own), len(theirs)) and row["id"] != memory.id
        if is_close and (other := memories.get(db, row["id"])) and other.content != memory.content:
            found.append((-shared, other.id, other))
    return [other for *_, other in sorted(found)[:_MOST]]
