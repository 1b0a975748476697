"""What is written on purpose: entries of the journal, and memories saved with `remember`."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

from mc_hooks.base import clock, keys
from mc_hooks.base.errors import NotStored, Problem
from mc_hooks.base.phrases import clip
from mc_hooks.base.plain import MAX_CHARS, as_text, cut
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
from mc_hooks.base.results import Remembered
from mc_hooks.base.secrets import Masker, shorten
from mc_hooks.memory import contradictions, corrections, statements
from mc_hooks.memory.admission import Admission
from mc_hooks.store import memories, observations, projects
from mc_hooks.store.db import Store

DISPLAY_CHARS = {"action": 200, "subject": 1000, "result": 2000, "actor": 120}
EXTRAS_CONTAINERS = 200
EXTRAS_CHARS = 65_536
_SEARCHED_EXTRAS_CHARS = 500
_OURS = {"client", "content_hash", "extras_truncated", *(f"{name}_full" for name in DISPLAY_CHARS)}
"""Keys that an event cannot set."""

IMPORTANCE = 8
"""Someone took the trouble to save it. From 8 up, a global memory opens every session."""
_CATEGORY_OF = {name: name for name in CATEGORIES} | {
    "bug_fixed" if name == "bugs_fixed" else name.removesuffix("s"): name for name in CATEGORIES
}


class Entry(NamedTuple):
    kind: Any
    content: str
    provenance: Json


def entry_of(event: object, client: str | None, mask: Masker) -> Entry:
    """Return what the journal keeps of an event, whatever its shape."""
    plain, too_deep = cut(_as_object(event))
    given = mask.json({name: value for name, value in plain.items() if name not in _OURS})
    if "<private" in as_text(plain).lower() and not any(map(_is_said, given.values())):
        raise NotStored("the event is all inside <private>")
    if not _is_said(given.get("action")):
        given["action"] = "observed"
    canonical = json.dumps(given, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    content_hash = "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()
    shown, (extras, truncated) = _shown(given), _extras(given)
    client = client and mask.text(client, DISPLAY_CHARS["actor"])
    provenance = shown | extras | {"client": client, "content_hash": content_hash}
    if truncated or too_deep:
        provenance["extras_truncated"] = True
    return Entry(given.get("kind"), _content(shown, extras), provenance)


def _as_object(event: object) -> Json:
    if isinstance(event, str):
        try:
            parsed = json.loads(event)
        except (ValueError, RecursionError):
            parsed = event
        event = parsed if isinstance(parsed, dict | list | str) else event
    if isinstance(event, dict):
        return event
    return {"action": event} if isinstance(event, str | None) else {"value": event}


def _is_said(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None


def _shown(event: Json) -> Json:
    shown = {}
    for name, limit in DISPLAY_CHARS.items():
        if _is_said(event.get(name)):
            text = as_text(event[name])
            shown[name] = clip(text, limit)
            if len(text) > limit:
                shown[f"{name}_full"] = shorten(text, MAX_CHARS)
    return shown


def _extras(event: Json) -> tuple[Json, bool]:
    # Smallest first, so that one huge value does not crowd out the others.
    names = sorted(event.keys() - DISPLAY_CHARS, key=lambda n: (len(n + as_text(event[n])), n))
    extras = {name: event[name] for name in names}
    return cut(extras, containers=EXTRAS_CONTAINERS + 1, chars=EXTRAS_CHARS)


def _content(shown: Json, extras: Json) -> str:
    """What is searched and shown: `edited src/cart.py: tests pass`, then the start of the rest."""
    did = " ".join(shown[name] for name in ("action", "subject") if name in shown)
    headline = f"{did}: {shown['result']}" if "result" in shown else did
    rest = ", ".join(f"{name}={as_text(value)}" for name, value in extras.items() if name != "kind")
    return f"{headline}\n{rest[:_SEARCHED_EXTRAS_CHARS]}".strip()


def remember(
    db: Store,
    admission: Admission,
    place: Place | None,
    content: str,
    source: str,
    source_key: str,
    *,
    key: str | None = None,
    memory_type: str | None = None,
    fields: Json | None = None,
    repo: str | None = None,
    scope: str | None = None,
    agent: str | None = None,
    replaces: str | None = None,
    by_user: bool = False,
) -> Remembered:
    """A memory that `replaces` another takes its category and scope, unless it has its own."""
    key = admission.name(key, "key")
    memory_type, agent = admission.name(memory_type, "memory type"), admission.name(agent, "agent")
    about = {"memory_type": memory_type, "fields": admission.fields(fields, "fields")}
    old = corrections.living(db, id_) if (id_ := admission.name(replaces, "replaces")) else None
    category = _CATEGORY_OF.get((memory_type or (old.category if old else "")).lower(), "facts")
    if scope not in (None, *SCOPES):
        raise Problem(f"the scope must be one of {', '.join(SCOPES)}, not {scope!r}")
    scope = scope or (old.scope if old else None)
    repo = repo or (old.project_id if old and (by_user or not place) else None)
    scope = scope or ("global" if category == "preferences" and by_user else "project")
    key = key or (_key_of(db, old) if old else None)
    filed_under = key or admission.text(source_key, "source's key")
    observation = Observation(
        id=str(uuid.uuid4()),
        kind="message",
        content=content,
        ts=clock.now(),
        source=source,
        provenance={name: value for name, value in about.items() if value},
        session=admission.session,
        agent=agent,
        key=filed_under,
        labels=keys.labels_of(filed_under),
    )
    with db.transaction():
        project = admission.project(repo)
        if place and projects.find(db, place) == project:
            observation.branch = place.branch
            projects.note_repository(db, observation.id, place)
        if old and old.project_id not in (None, project):
            raise Problem(f"{old.id} belongs to another project, {old.project}")
        observation.branch = old.branch if old and old.branch else observation.branch
        observation.repo = None if scope == "global" and by_user else project
        observations.add(db, observation)
        memory = _keep(db, observation, category, scope, by_user, old)
        if old:
            statements.replace(db, memory.id, old.id)
            corrections.inherit(db, memory, old, by_user=by_user)
    rivals = [m for m in contradictions.likely(db, memory, project) if not old or m.id != old.id]
    saved: Remembered = {
        "ok": True,
        "source": source,
        "ingested": 1,
        "id": observation.id,
        "memory_id": memory.id,
        "key": filed_under,
        "scope": memory.scope,
    }
    if note := " ".join(_surprises(observation, memory, scope)):
        saved["note"] = note
    if old:
        saved["replaced"] = old.id
    if rivals:
        saved["contradicts"] = [{"id": rival.id, "content": rival.content} for rival in rivals]
    return saved


def _keep(
    db: Store, said: Observation, category: str, scope: str, by_user: bool, old: Memory | None
) -> Memory:
    name, entity_type = keys.entity_of(said.key or "")
    names = [] if said.key == keys.FALLBACK else [name]  # That key names nothing.
    named = {"entities": [{"name": each, "entity_type": entity_type} for each in names]}
    statements.mention(db, named, origin=said.id, project=said.repo, ts=said.ts)
    item = {
        "content": shorten(said.content, corrections.MAX_CHARS),
        "scope": "project" if scope == "global" else scope,  # With no project, this is global.
        "importance": IMPORTANCE,
        "confidence": 1.0 if by_user else 0.9,
        "entities": names,
    }
    # Only the user speaks for every project, and a script's agent gives no preference.
    is_scripted = not by_user and _is_scripted(db)
    may_hold = (said.repo or old) and not (is_scripted and category == "preferences")
    evidence = Evidence(
        ts=said.ts,
        extractor=REMEMBERED,
        verified=bool(by_user or may_hold),
        observation=said.id,
        quote=said.content[:500],
        speaker="user" if by_user else "unattended" if is_scripted else "assistant",
        session=said.session,
    )
    memory = statements.keep(db, category, item, evidence, said.repo, said.branch)
    assert memory  # No tombstone holds back what is saved on purpose.
    return memory


def _key_of(db: Store, memory: Memory) -> str | None:
    """Return the key that it was last saved under."""
    said = (observations.get(db, e.observation or "") for e in memories.evidence_of(db, memory.id))
    named = [each.key for each in said if each and each.key not in (None, keys.FALLBACK)]
    return named[-1] if named else None


def _is_scripted(db: Store) -> bool:
    """Claude Code tells its commands and its MCP servers that it runs under `claude -p`."""
    is_headless = os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "sdk-cli"
    return is_headless and not db.settings.is_on("trust-headless")


def _surprises(said: Observation, memory: Memory, scope: str) -> Iterator[str]:
    """How the result differs from what the caller may expect."""
    if (kind := said.provenance.get("memory_type")) and kind.lower() not in _CATEGORY_OF:
        yield f"{kind!r} is not a category, so the memory is filed under facts."
    if not memory.verified:
        yield "It is not recalled: it names no repo, or is a preference from an unattended run."
    if memory.scope == "project" and scope == "global":
        yield "Only the user makes a memory global, so this one is the project's."
    if memory.scope == "project" and scope == "branch":
        yield "There is no branch here, so the memory is the project's."
    if len(said.content) > corrections.MAX_CHARS:
        yield f"Recall shows {corrections.MAX_CHARS:,} characters of it; search has the whole."
