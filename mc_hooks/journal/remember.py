"""`remember`: an observation under an entity key, and a memory that recall can bring back."""

import uuid
from collections.abc import Iterator

from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import (
    CATEGORIES,
    REMEMBERED,
    SCOPES,
    Evidence,
    Json,
    Memory,
    Observation,
)
from mc_hooks.base.secrets import shorten
from mc_hooks.journal.admission import Admission
from mc_hooks.memory import contradictions, corrections, entities, statements
from mc_hooks.memory.apply import record
from mc_hooks.sources import declared, keys
from mc_hooks.store import changes as log
from mc_hooks.store import memories, observations, pins, projects
from mc_hooks.store.connection import Database, transaction

IMPORTANCE = 8
"""Someone took the trouble to save it. From 8 up, a global memory opens every session."""
_CATEGORY_OF = {name: name for name in CATEGORIES} | {
    "bug_fixed" if name == "bugs_fixed" else name.removesuffix("s"): name for name in CATEGORIES
}


def remember(
    db: Database,
    content: str,
    *,
    key: str | None = None,
    memory_type: str | None = None,
    fields: Json | None = None,
    source: str | None = None,
    place: Place | None = None,
    repo: str | None = None,
    scope: str | None = None,
    session: str | None = None,
    agent: str | None = None,
    replaces: str | None = None,
    by_user: bool = False,
) -> Json:
    """Save a memory of `repo`, or else of the project at `place`. With neither, it is global.

    A memory that `replaces` another takes that one's category and scope, unless it has its own.
    """
    admission = Admission(place, session)
    content, key = admission.text(content, "content"), admission.name(key, "key")
    memory_type, agent = admission.name(memory_type, "memory type"), admission.name(agent, "agent")
    about = {"memory_type": memory_type, "fields": admission.fields(fields, "fields")}
    old = corrections.living(db, id_) if (id_ := admission.name(replaces, "replaces")) else None
    category = _CATEGORY_OF.get((memory_type or (old.category if old else "")).lower(), "facts")
    if scope not in (None, *SCOPES):
        raise Problem(f"the scope must be one of {', '.join(SCOPES)}, not {scope!r}")
    scope = scope or (old.scope if old else None)
    repo = repo or (old.project_id if old and (by_user or not place) else None)
    scope = scope or ("global" if category == "preferences" and by_user else "project")
    kept_in = declared.memory_source(admission.name(source, "source"))
    filed_under = key or admission.text(kept_in.key, "source's key")
    observation = Observation(
        id=str(uuid.uuid4()),
        kind="message",
        content=content,
        ts=clock.now(),
        source=kept_in.name,
        provenance={name: value for name, value in about.items() if value},
        session=admission.session,
        agent=agent,
        key=filed_under,
        labels=keys.labels_of(filed_under),
    )
    with transaction(db):
        project = admission.project(db, repo)
        if place and projects.find(db, place) == project:
            observation.branch = place.branch
        if old and old.project_id not in (None, project):
            raise Problem(f"{old.id} belongs to another project, {old.project}")
        observation.branch = old.branch if old and old.branch else observation.branch
        observation.repo = None if scope == "global" and by_user else project
        observations.add(db, observation)
        memory = _keep(db, observation, category, scope, by_user)
        if old:
            _take_over(db, memory, old, by_user)
    rivals = [each for each in contradictions.likely(db, memory) if not old or each.id != old.id]
    note = " ".join(_surprises(observation, memory, key, scope))
    extras = {
        "note": note,
        "replaced": old and old.id,
        "contradicts": [{"id": rival.id, "content": rival.content} for rival in rivals],
    }
    return {
        "ok": True,
        "source": kept_in.name,
        "ingested": 1,
        "id": observation.id,
        "memory_id": memory.id,
        "key": filed_under,
        "scope": memory.scope,
    } | {name: value for name, value in extras.items() if value}


def _keep(db: Database, said: Observation, category: str, scope: str, by_user: bool) -> Memory:
    name, entity_type = keys.entity_of(said.key or "")
    names = [] if said.key == declared.FALLBACK_KEY else [name]  # That key names nothing.
    named = {"entities": [{"name": each, "entity_type": entity_type} for each in names]}
    entities.mention(db, named, origin=said.id, project=said.repo, ts=said.ts)
    item = {
        "content": shorten(said.content, corrections.MAX_CHARS),
        "scope": "project" if scope == "global" else scope,  # With no project, this is global.
        "importance": IMPORTANCE,
        "confidence": 1.0 if by_user else 0.9,
        "entities": names,
    }
    evidence = Evidence(
        ts=said.ts,
        extractor=REMEMBERED,
        observation=said.id,
        quote=said.content[:500],
        speaker="user" if by_user else "assistant",
        session=said.session,
    )
    memory = statements.keep(db, category, item, evidence, said.repo, said.branch)
    assert memory  # No tombstone holds back what is saved on purpose.
    return memory


def _take_over(db: Database, memory: Memory, old: Memory, by_user: bool) -> None:
    """A correction inherits the pin and the guard of what it replaces."""
    if old.guard and not by_user:
        corrections.check_agent_may_change(old, sets_guard=True, makes_global=False)
    statements.replace(db, memory.id, old.id)
    if old.guard:
        record(db, "guarded", memory.id, words={"guard": old.guard})
    if old.id in pins.active(db):
        record(
            db, "pinned", memory.id, log.about(db, memories.all_ids(db, old.id), "pinned")[-1].data
        )


def _surprises(said: Observation, memory: Memory, key: str | None, scope: str) -> Iterator[str]:
    """How the result differs from what the caller may expect."""
    if not key:
        yield f"It has no key, so timelines list it under the fallback key {said.key!r}."
    if (kind := said.provenance.get("memory_type")) and kind.lower() not in _CATEGORY_OF:
        yield f"{kind!r} is not a category, so the memory is filed under facts."
    if memory.scope == "project" and scope == "global":
        yield "Only the user makes a memory global, so this one is the project's."
    if memory.scope == "project" and scope == "branch":
        yield "There is no branch here, so the memory is the project's."
    if len(said.content) > corrections.MAX_CHARS:
        yield f"Recall shows {corrections.MAX_CHARS:,} characters of it; search has the whole."
