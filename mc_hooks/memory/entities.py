"""Writing entities and their relationships."""

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json, fold, stable_id
from mc_hooks.memory.apply import apply, record
from mc_hooks.store import browse, graph
from mc_hooks.store import changes as log
from mc_hooks.store.connection import Database, transaction


def mention(
    db: Database, extraction: Json, *, origin: str, project: str | None, ts: int, anew: bool = False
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


def merge(db: Database, name: str, into: str) -> str:
    """Make `name` another name of `into`, also in later events. Returns the key that stays."""
    with transaction(db):
        gone, kept = to_merge(db, name, into)
        record(db, "aliased", stable_id(gone), words={"alias": gone, "entity": kept})
    return kept


def to_merge(db: Database, name: str, into: str) -> tuple[str, str]:
    """Return the key that a merge would take away, and the one that would stay."""
    gone, kept = _key(db, name), _key(db, into)
    if gone == kept:
        raise Problem(f"{name!r:.80} and {into!r:.80} are one entity already")
    return gone, kept


def _key(db: Database, name: str) -> str:
    key = graph.key_of(db, name)
    if not browse.entity(db, key):
        raise Problem(f"there is no entity {name!r:.80}")
    return key
