"""The user's own word on a memory: look, edit, close, pin. No extraction undoes it."""

from dataclasses import asdict, replace

from mc_hooks import copies
from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import Evidence, Json, Memory, Observation, fingerprint, short_id
from mc_hooks.base.secrets import Masker
from mc_hooks.recall import injected
from mc_hooks.store import capsules, graph, memories, observations, pins, projects
from mc_hooks.store.connection import Database, transaction

EDITED = "edit"
"""The extractor of the user's own wording."""
MAX_CHARS = 2000


def find(db: Database, id_: str) -> Memory | Observation:
    """The memory or observation with exactly this id."""
    wanted = id_.strip("[] ").lower().encode("utf-8", "replace").decode()
    if found := memories.get(db, wanted) or observations.get(db, wanted):
        return found
    raise Problem(f"there is no memory or observation with the id {id_!r}")


def describe(db: Database, item: Memory | Observation, *, recalls: int | None = None) -> Json:
    """The whole record: where it came from, what it replaced, and when it was recalled."""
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
    """Everything that it replaced or was replaced by, near or far, oldest first."""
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


def edit(
    db: Database,
    id_: str,
    *,
    content: str | None = None,
    scope: str | None = None,
    importance: int | None = None,
    guard: str | None = None,
    place: Place | None = None,
) -> Memory:
    """The memory keeps its id. `place` gives the project and branch that a narrower scope needs."""
    with transaction(db):
        memory = _living(db, id_)
        memory.edited, memory.importance = clock.now(), importance or memory.importance
        memory.guard = memory.guard if guard is None else guard
        if content is not None:
            _reword(db, memory, content)
        memories.update(db, memory)
        scope = scope or memory.scope
        memories.move(db, memory, scope, *_home_for(db, memory, scope, place))
        edited = _living(db, memory.id)
    copies.refresh(db)
    return edited


def close(db: Database, id_: str) -> Memory:
    """Mark a commitment as done."""
    with transaction(db):
        memory = _living(db, id_)
        if memory.category != "commitments":
            raise Problem(f"{memory.id} is one of the {memory.category}, not a commitment")
        memory.closed = max(clock.now(), memory.ts)
        memories.update(db, memory)
    copies.refresh(db)
    return _living(db, memory.id)


def pin(db: Database, id_: str, ttl: int | None = None) -> Memory | Observation:
    """Put an item first in search and in a session's opening, for `ttl` ms or for good."""
    item = find(db, id_)
    if item.redacted if isinstance(item, Observation) else item.status == "forgotten":
        raise Problem(f"{item.id} is forgotten")
    if isinstance(item, Memory) and not (item.verified and item.status == "current"):
        state = item.status if item.verified else "unverified"
        raise Problem(
            f"{item.id} is {state}, so it is never recalled. `mc-hooks edit` makes it your word."
        )
    pins.pin(db, item.id, ttl and clock.now() + ttl)
    return item


def unpin(db: Database, id_: str) -> bool:
    """Whether it was pinned."""
    return pins.unpin(db, find(db, id_).id)


def _living(db: Database, id_: str) -> Memory:
    memory = find(db, id_)
    if not isinstance(memory, Memory):
        raise Problem(f"{memory.id} is an observation, which can be forgotten but not changed")
    if memory.status == "forgotten":
        raise Problem(f"{memory.id} is forgotten")
    return memory


def _reword(db: Database, memory: Memory, content: str) -> None:
    """The old wording stays as history, which is also what keeps it from being extracted anew."""
    content = Masker().text(content).strip()
    if not 0 < len(content) <= MAX_CHARS:
        raise Problem(
            f"a memory needs 1 to {MAX_CHARS:,} characters; `mc-hooks forget` removes one"
        )
    if fingerprint(content) != fingerprint(memory.content):
        old = replace(memory, id=short_id("m"), edited=None)
        memories.create(db, old)
        for evidence in memories.evidence_of(db, memory.id):
            memories.confirm(db, old, replace(evidence, window=None))
        memories.add_rival(db, memory.id, old.id)
        memory.cues = ""
    memory.content, memory.confidence = content, 1.0
    said = max(clock.now(), memory.ts + 1)
    memories.confirm(db, memory, Evidence(said, EDITED, speaker="user"))


def _home_for(
    db: Database, memory: Memory, scope: str, place: Place | None
) -> tuple[str | None, str | None]:
    if scope == "global":
        return None, None
    sessions = (capsules.get(db, e.session) for e in memories.evidence_of(db, memory.id))
    origin = next((capsule.project for capsule in sessions if capsule and capsule.project), None)
    project = memory.project_id or (projects.register(db, place) if place else origin)
    if not project:
        raise Problem(
            f"{memory.id} came from no project. Run `mc-hooks edit` in the project's folder."
        )
    if scope == "project":
        return project, None
    here = place.branch if place and projects.find(db, place) == project else None
    if not (branch := memory.branch or here):
        raise Problem("branch scope needs a branch: run `mc-hooks edit` on one, in that project")
    return project, branch
