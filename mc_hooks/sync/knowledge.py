"""Merging memories and the graph, once both sides have forgotten the same things."""

from dataclasses import replace

from mc_hooks.base.records import REDACTED, SCOPES, Json, Memory, stable_id
from mc_hooks.store import memories, transfer
from mc_hooks.store.connection import Database
from mc_hooks.store.rows import insert

# What identifies a row of each table that hangs on memories or windows.
_KEYS = {
    "rivals": ("claimant", "other"),
    "fixes": ("signature", "memory"),
    "memory_entities": ("entity", "memory"),
    "mentions": ("entity", "origin"),
    "relationships": ("source", "target", "type", "origin"),
    "pins": ("id",),
}
_FOR_GOOD = float("inf")


def merge(db: Database, theirs: Database, renamed: dict[str, str]) -> None:
    """`renamed` has the ids that their windows go by here."""
    for memory in transfer.rows(theirs, "memories"):
        _add_memory(db, theirs, memory)
    for evidence in transfer.rows(theirs, "evidence"):
        _add_evidence(
            db, evidence | {"window": renamed.get(evidence["window"], evidence["window"])}
        )
    for table, key in _KEYS.items():
        for row in transfer.rows(theirs, table):
            if row.get("origin") in renamed:
                row["origin"] = renamed[row["origin"]]
            _keep_least(db, table, row, {name: row[name] for name in key})
    for memory in transfer.rows(theirs, "memories"):
        memories.settle(db, [memory["id"]])
    for ids in transfer.twins(db):
        _unite(db, ids)


def _add_memory(db: Database, theirs: Database, given: Json) -> None:
    if not (ours := transfer.row(db, "memories", id=given["id"])):
        _create(db, given)
        return
    # The later edit wins. Without one, only a branch that landed changes a memory's scope.
    (later, its_store), (earlier, store) = sorted(
        [(ours, db), (given, theirs)],
        key=lambda side: (-(side[0]["edited"] or 0), SCOPES.index(side[0]["scope"])),
    )
    lost = earlier["edited"] and earlier["edited"] != later["edited"]
    if lost and not transfer.has(its_store, "memories", fingerprint=earlier["fingerprint"]):
        _keep_as_history(db, store, earlier)
    _save(db, _joined(later, earlier))


def _keep_as_history(db: Database, store: Database, wording: Json) -> None:
    """Both sides edited one memory. The earlier wording stays, as it does after any edit."""
    id_ = "m" + stable_id(wording["id"], wording["fingerprint"])[-12:]
    _create(db, wording | {"id": id_, "edited": None})
    for evidence in memories.evidence_of(store, wording["id"]):
        memories.confirm(db, _memory(wording | {"id": id_}), replace(evidence, window=None))
    memories.add_rival(db, wording["id"], id_)


def _unite(db: Database, ids: list[str]) -> None:
    """One statement under several ids. Every machine keeps the same one."""
    found = (row for id_ in ids if (row := transfer.row(db, "memories", id=id_)))
    kept, *others = sorted(found, key=lambda row: (-(row["edited"] or 0), row["id"]))
    for other in others:
        kept = _joined(kept, other)
        for evidence in list(transfer.rows(db, "evidence", memory=other["id"])):
            _add_evidence(db, evidence | {"memory": kept["id"]})
        if pin := transfer.row(db, "pins", id=other["id"]):
            _keep_least(db, "pins", pin | {"id": kept["id"]}, {"id": kept["id"]})
        memories.absorb(db, _memory(kept), _memory(other))
    _save(db, kept)


def _joined(kept: Json, other: Json) -> Json:
    grows = ("closed",) if kept["edited"] else ("closed", "importance", "confidence")
    return kept | {name: max({kept[name], other[name]} - {None}, default=None) for name in grows}


def _create(db: Database, row: Json) -> None:
    memories.create(db, _memory(row), row["fingerprint"])


def _save(db: Database, row: Json) -> None:
    if row == transfer.row(db, "memories", id=row["id"]):
        return
    if row["content"] != REDACTED:
        memories.update(db, _memory(row))
    transfer.overwrite(db, "memories", row)
    memories.settle(db, [row["id"]])


def _memory(row: Json) -> Memory:
    return Memory(**{name: value for name, value in row.items() if name != "fingerprint"})


def _add_evidence(db: Database, evidence: Json) -> None:
    """One occasion counts once: an observation, else a window, else a moment."""
    occasion = {"memory": evidence["memory"]}
    for name in ("observation", "window", "ts"):
        occasion[name] = evidence[name]
        if evidence[name] is not None:
            break
    _keep_least(db, "evidence", evidence, occasion)


def _keep_least(db: Database, table: str, row: Json, key: Json) -> None:
    """Where both sides have a row with this key, any choice will do if both make the same one."""

    def rank(each: Json) -> tuple[object, ...]:
        return (
            not each.get("verified"),
            each.get("type") == "unknown",
            -(each.get("until") or _FOR_GOOD),
            each.get("window") or "",  # Having none is what marks a wording from before an edit.
            [str(value or "") for value in each.values()],
        )

    held = transfer.row(db, table, **key)
    if not held or rank(row) < rank(held):
        insert(db, table, row, replace=True)
