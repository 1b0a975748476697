"""Turning what was said into memories. Call these in a transaction."""

from mc_hooks.base import clock
from mc_hooks.base.records import (
    REMEMBERED,
    Evidence,
    Json,
    Memory,
    fingerprint,
    resolve_scope,
    short_id,
)
from mc_hooks.memory import tombstones
from mc_hooks.memory.apply import apply, record
from mc_hooks.store import changes as log
from mc_hooks.store import memories
from mc_hooks.store.connection import Database
from mc_hooks.store.rows import values_of


def keep(
    db: Database,
    category: str,
    item: Json,
    evidence: Evidence,
    project: str | None,
    branch: str | None,
) -> Memory | None:
    """Store one statement, unless the user has forgotten it since it was said.

    A repeat adds evidence to the memory that is there.
    """
    scope = resolve_scope(item, category, project, branch)
    home = (None if scope == "global" else project, branch if scope == "branch" else None)
    same_text = [
        memory
        for memory in memories.saying(db, item["content"])
        if memory.status != "forgotten" and memory.project_id in (None, project)
    ]
    same_text.sort(key=lambda memory: memory.status != "current")
    known = [m for m in same_text if evidence.window and _was_placed_by_hand(db, m, evidence)]
    known += [m for m in same_text if (m.project_id, m.branch) == home]
    if known:
        scope, home = known[0].scope, (known[0].project_id, known[0].branch)
    id_ = known[0].wording_of or known[0].id if known else short_id("m")
    data = values_of(evidence, without=("ts", "quote")) | {
        "fingerprint": fingerprint(item["content"]),
        "category": category,
        "scope": scope,
        "project_id": home[0],
        "said_in": None if home[0] else project,
        "branch": home[1],
        "importance": item.get("importance", 5),
        "confidence": item.get("confidence", 0.8),
    }
    words = {
        "content": item["content"],
        "quote": evidence.quote,
        "cues": item.get("cues"),
        "commands": "\n".join(item.get("commands", [])),
        "paths": "\n".join(item.get("paths", [])),
        "entities": item.get("entities"),
    }
    data = {name: value for name, value in data.items() if value is not None}
    words = {name: value for name, value in words.items() if value}
    if tombstones.forbids(db, log.new(db, "stated", id_, data, ts=evidence.ts)):
        return None
    if known and known[0].status != "current" and evidence.verified:
        _redate_if_ahead(db, known[0].superseded_by or id_, evidence.ts)
    apply(db, [log.new(db, "stated", id_, data, words, ts=evidence.ts)])
    return memories.get(db, memories.main_id(db, id_))


def replace(db: Database, claimant: str, other: str) -> None:
    """Note that two memories cannot both hold. The one that was said later is then current."""
    claimant, other = memories.main_id(db, claimant), memories.main_id(db, other)
    if claimant != other and (memory := memories.get(db, claimant)):
        _redate_if_ahead(db, other, memory.ts)
        record(db, "replaced", claimant, {"other": other})


def _redate_if_ahead(db: Database, id_: str, corrected_at: int) -> None:
    """A date in the future is wrong, and must not outrank what the user has just said."""
    memory, now = memories.get(db, id_), clock.now()
    is_recent = now - clock.DAY < corrected_at <= now
    if memory and not memory.author and is_recent and max(memory.ts, memory.closed or 0) > now:
        record(db, "redated", id_, ts=corrected_at - 1)


def _was_placed_by_hand(db: Database, memory: Memory, evidence: Evidence) -> bool:
    """Return whether someone chose this memory's scope, so that a model's guess does not count."""
    main = memories.get(db, memory.wording_of or memory.id) or memory
    return any(
        old.extractor == REMEMBERED or (main.edited and old.window == evidence.window)
        for old in memories.evidence_of(db, main.id)
    )
