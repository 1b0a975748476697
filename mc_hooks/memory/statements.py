"""Turning what was said into memories and entities. Call these in a transaction."""

from mc_hooks.base import clock, keys
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import (
    REMEMBERED,
    Evidence,
    Json,
    Memory,
    fingerprint,
    fold,
    resolve_scope,
    short_id,
    stable_id,
)
from mc_hooks.memory import tombstones
from mc_hooks.memory.apply import apply, record
from mc_hooks.store import changes as log
from mc_hooks.store import graph, memories, projects
from mc_hooks.store.db import Store, values_of


def keep(
    db: Store,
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
    if evidence.extractor == REMEMBERED and item.get("entities"):
        key = fold(item["entities"][0])
        filed = ((m, memories.filed_under(db, m.id, merged=False)) for m in same_text)
        same_text = [memory for memory, names in filed if key in names or not names]
    # To save by hand what a memory said before an edit makes a second memory, and undoes nothing.
    outgrown = [m for m in same_text if m.wording_of and evidence.extractor == REMEMBERED]
    same_text = [memory for memory in same_text if memory not in outgrown]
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
        "repository": projects.repository_of(db, evidence),
        "branch": home[1],
        "importance": item.get("importance", 5),
        "confidence": item.get("confidence", 0.8),
        "inferred": item.get("inferred"),
        "horizon": log.horizon(db, evidence.ts),
    }
    words = {
        "content": item["content"],
        "quote": evidence.quote,
        "cues": item.get("cues"),
        "paths": "\n".join(item.get("paths", [])),
        "entities": item.get("entities"),
    }
    data = {name: value for name, value in data.items() if value is not None}
    words = {name: value for name, value in words.items() if value}
    if "commands" in item:  # To name none is an answer too.
        words["commands"] = "\n".join(item["commands"])
    if tombstones.forbids(db, log.new(db, "stated", id_, data, ts=evidence.ts)):
        return None
    if known and known[0].status != "current" and evidence.verified:
        _redate_if_ahead(db, known[0].superseded_by or id_, evidence.ts)
    twin = {"other": id_, "fingerprint": data["fingerprint"]}
    apart = [log.new(db, "replaced", old.wording_of or old.id, twin) for old in outgrown]
    apply(db, [log.new(db, "stated", id_, data, words, ts=evidence.ts), *([] if known else apart)])
    return memories.get(db, memories.main_id(db, id_))


def restate(db: Store, memory: Memory, occasions: list[Evidence]) -> None:
    """Count these occasions for a memory, on which it was said in other words."""
    item = {name: getattr(memory, name) for name in ("content", "scope", "importance")}
    item |= {"confidence": memory.confidence, "inferred": memory.once or None}
    for each in occasions:
        if not each.is_edit:
            keep(db, memory.category, item, each, memory.project_id, memory.branch)


def is_users(db: Store, memory: Memory) -> bool:
    return any(each.speaker == "user" for each in memories.evidence_of(db, memory.id))


def may_replace(db: Store, new: Memory, old: Memory) -> bool:
    """The assistant's word never replaces the user's, but it can report a commitment as kept."""
    if memories.are_apart(db, new.id, old.id):
        return False
    return old.category == "commitments" or is_users(db, new) or not is_users(db, old)


def replace(db: Store, claimant: str, other: str) -> None:
    """Note that two memories cannot both hold. The one that was said later is then current."""
    claimant, other = memories.main_id(db, claimant), memories.main_id(db, other)
    if claimant != other and (memory := memories.get(db, claimant)):
        _redate_if_ahead(db, other, memory.ts)
        record(db, "replaced", claimant, {"other": other})


def _redate_if_ahead(db: Store, id_: str, corrected_at: int) -> None:
    """A date in the future is wrong, and must not outrank what the user has just said."""
    memory, now = memories.get(db, id_), clock.now()
    is_recent = now - clock.DAY < corrected_at <= now
    latest = max(memory.ts, memory.closed or 0, memory.retired or 0) if memory else 0
    if memory and not memory.author and is_recent and latest > now:
        record(db, "redated", id_, ts=corrected_at - 1)


def _was_placed_by_hand(db: Store, memory: Memory, evidence: Evidence) -> bool:
    """Return whether someone chose this memory's scope, so that a model's guess does not count."""
    main = memories.get(db, memory.wording_of or memory.id) or memory
    return any(
        old.extractor == REMEMBERED or (main.edited and old.window == evidence.window)
        for old in memories.evidence_of(db, main.id)
    )


def mention(
    db: Store, extraction: Json, *, origin: str, project: str | None, ts: int, anew: bool = False
) -> None:
    """Store an extraction's entities and relationships. Call it in a transaction.

    One origin counts as one mention. With `anew`, these replace what the origin had.
    """
    before = graph.of_origin(db, origin)
    named = {} if anew else {each["entity"]: each for each in before["mentions"]}
    links = [] if anew else list(before["relationships"])

    def key_for(name: str, type_: str = "unknown", context: str = "") -> str:
        key = fold(name)
        if key not in named or (named[key]["type"] == "unknown" and type_ != "unknown"):
            named[key] = {"entity": key, "name": name, "type": type_, "context": context}
        return key

    for entity in extraction.get("entities", []):
        key_for(entity["name"], entity.get("entity_type", "unknown"), entity.get("context", ""))
    for link in extraction.get("relationships", []):
        ends = {"source": key_for(link["source"]), "target": key_for(link["target"])}
        type_ = link.get("relationship_type", "related_to")
        links.append(ends | {"type": type_, "context": link.get("context", "")})
    words = {"mentions": list(named.values()), "relationships": links}
    if words != before:
        data = {"project": project, "mentioned": ts}
        apply(db, [log.note(db, "mentioned", origin, data, words)])


def merge_entities(db: Store, name: str, into: str) -> str:
    """Make `name` another name of `into`, also in later events. Returns the key that stays."""
    with db.transaction():
        gone, kept = entities_to_merge(db, name, into)
        record(db, "aliased", stable_id(gone), words={"alias": gone, "entity": kept})
    return kept


def separate_entity(db: Store, name: str) -> None:
    """Take back the merge that made `name` another name of an entity."""
    key = fold(name)
    with db.transaction():
        if graph.key_of(db, key) == key:
            raise Problem(f"{name!r:.80} is not merged into another entity")
        record(db, "aliased", stable_id(key), words={"alias": key, "entity": key})
        if graph.key_of(db, key) != key:
            raise Problem(f"{name!r:.80} was joined through another name. Separate that one.")


def entities_to_merge(db: Store, name: str, into: str) -> tuple[str, str]:
    """Return the key that a merge would take away, and the one that would stay."""
    gone, kept = _entity_key(db, name), _entity_key(db, into)
    if gone == kept:
        raise Problem(f"{name!r:.80} and {into!r:.80} are one entity already")
    return gone, kept


def _entity_key(db: Store, name: str) -> str:
    """It may be given as a key, such as `service=checkout`."""
    for key in (graph.key_of(db, name), graph.key_of(db, keys.entity_of(name)[0])):
        if graph.is_known(db, key):
            return key
    raise Problem(f"there is no entity {name!r:.80}")
