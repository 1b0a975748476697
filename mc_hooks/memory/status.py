"""Which of two rival memories is current: the one that was said later, where it applies."""

from collections.abc import Iterable

from mc_hooks.base.records import SCOPES, Memory
from mc_hooks.store import changes as log
from mc_hooks.store import memories
from mc_hooks.store.connection import Database


def update(db: Database, ids: Iterable[str]) -> None:
    """Work out the status of these memories again, unless they are teammates'."""
    for memory in filter(None, (memories.get(db, id_) for id_ in ids)):
        if memory.status == "forgotten" or memory.wording_of or memory.author:
            continue
        if successor := _successor(db, memory):
            status = "superseded"
        else:
            status = "retired" if memory.retired else "done" if memory.closed else "current"
        if (status, successor) != (memory.status, memory.superseded_by):
            memories.set_status(db, memory.id, status, successor)


def _successor(db: Database, memory: Memory) -> str | None:
    pairs = memories.rival_pairs(db, memory.id)
    later = []
    for id_ in {id_ for pair in pairs for id_ in pair} - {memory.id}:
        if not (rival := memories.get(db, id_)) or rival.wording_of or not rival.verified:
            continue
        if rival.author:  # A teammate never outranks the user.
            continue
        claims = (id_, memory.id) in pairs
        wins_tie = claims and ((memory.id, id_) not in pairs or id_ > memory.id)
        same_scope = (rival.project_id, rival.branch) == (memory.project_id, memory.branch)
        # A narrower statement is an exception: it hides the wider one only where it applies.
        wider = SCOPES.index(rival.scope) < SCOPES.index(memory.scope)
        covers = same_scope or (claims and wider and rival.project_id in (None, memory.project_id))
        if not covers:
            continue
        theirs, own = _said_at(db, rival, memory), _said_at(db, memory, rival)
        if theirs > own or (theirs == own and wins_tie):
            later.append((rival.ts, id_))
    return min(later)[1] if later else None


def _said_at(db: Database, memory: Memory, rival: Memory) -> int:
    """An edit counts as saying it again, unless the two were rivals by then on any device."""
    if not memory.edited:
        return memory.ts
    own, theirs = memories.all_ids(db, memory.id), memories.all_ids(db, rival.id)
    claims = [
        claim.clock
        for claimants, others in ((own, theirs), (theirs, own))
        for claim in log.about(db, claimants, "replaced")
        if claim.data["other"] in others
    ]
    said = [
        change.ts
        for change in log.about(db, own)
        if change.data.get("verified")
        or (change.data.get("affirms") and change.clock < max(claims, default=0))
    ]
    return min(memory.ts, max(said, default=memory.ts))
