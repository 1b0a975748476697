"""Changes for rows that have none: those of a store or an export from before the change log.

The same rows give the same changes on every machine.
"""

import json
from collections.abc import Iterator
from dataclasses import replace

from mc_hooks.base.records import OWNER, REDACTED, Change, Evidence, Json, Kind, Memory, stable_id
from mc_hooks.memory.apply import catch_up
from mc_hooks.store import changes as log
from mc_hooks.store import erase, graph, memories, observations, sessions, transfer, windows
from mc_hooks.store.db import Store, values_of

_FOR_GOOD = 10**14


def seed(db: Store) -> None:
    """Give a store that was just migrated its log."""
    with db.transaction():
        log.append(db, list(changes_for(db)))
        db.set_state("unseeded", None)
    catch_up(db)


def changes_for(db: Store) -> Iterator[Change]:
    yield from _of_projects(db)
    for alias in () if log.of_kind(db, "aliased") else transfer.rows(db, "aliases"):
        yield _change("aliased", stable_id(alias["alias"]), 0, {}, alias)
    scrubbed: set[str] = set()
    for o in filter(None, (observations.get(db, id_) for id_ in transfer.unlogged(db, "redacted"))):
        living = (m.id for m in memories.quoting(db, o.id) if m.status != "forgotten")
        spared = sorted(memories.fingerprint_of(db, id_) for id_ in living)
        scrubbed.update(window.id for window in windows.over(db, o))
        yield _change("redacted", o.id, o.ts, {"spared": spared or None})
    capsules = (sessions.get(db, id_) for id_ in transfer.unlogged(db, "described"))
    for capsule in filter(None, capsules):
        data, words = sessions.parts_of(capsule)
        said = erase.of_session(db, capsule.id) if not capsule.intent else None
        if said is not None and (not said or any(o.redacted for o in said)):
            data["generation"] = 1  # Its intent was forgotten.
        yield _change("described", capsule.id, capsule.closed or capsule.opened, data, words)
    for origin in sorted({*transfer.unlogged(db, "mentioned"), *scrubbed}):
        unmentioned: Json = {"ts": 0, "project": None}
        first = next(transfer.rows(db, "mentions", origin=origin), unmentioned)
        data = {"project": first["project"], "mentioned": first["ts"]}
        data["generation"] = 1 if origin in scrubbed else None
        yield _change("mentioned", origin, first["ts"], data, graph.of_origin(db, origin))
    rows = memories.get_all(db, transfer.unlogged(db, "stated"))
    earlier = {memory.id: _earlier_wordings(db, memory) for memory in rows if memory.edited}
    taken = {old.id for wordings in earlier.values() for old in wordings}
    for memory in rows:
        if memory.id not in taken:
            yield from _of_memory(db, memory, earlier.get(memory.id, []))
    for id_ in transfer.unlogged(db, "pinned"):
        until = next(transfer.rows(db, "pins", id=id_))["until"]
        pinned = _change("pinned", id_, 0, {"until": until})
        yield replace(pinned, clock=until or _FOR_GOOD)  # The longer pin wins, and any unpin.


def _of_projects(db: Store) -> Iterator[Change]:
    for project in transfer.rows(db, "projects"):
        id_ = project["id"]
        if not log.about(db, [id_], "named"):
            yield _change("named", id_, 0, {}, {"name": project["name"]})
            if id_ != project["canonical"]:
                yield _change("joined", id_, 0, {"into": project["canonical"]})
    logged = {change.words.get("key") for change in log.of_kind(db, "located")}
    for key in transfer.rows(db, "project_keys"):
        if key["key"] not in logged:
            data, words = {"stamp": key["stamp"]}, {"key": key["key"]}
            yield _change("located", key["project"], 0, data, words)


def _earlier_wordings(db: Store, memory: Memory) -> list[Memory]:
    """An edit used to copy the old wording into a rival, with the evidence but not its windows."""
    own = set(map(_occasion, memories.evidence_of(db, memory.id)))
    found = []
    for old in memories.get_all(db, memories.rival_ids(db, memory.id)):
        evidence = memories.evidence_of(db, old.id)
        is_copy = evidence and all(not e.window and _occasion(e) in own for e in evidence)
        if is_copy and not old.edited:
            found.append((len(evidence), old.id, old))
    return [old for *_, old in sorted(found)]


def _of_memory(db: Store, memory: Memory, earlier: list[Memory]) -> Iterator[Change]:
    id_, evidence = memory.id, memories.evidence_of(db, memory.id)
    home = {"scope": memory.scope, "project_id": memory.project_id, "branch": memory.branch}
    rating = {"importance": memory.importance, "confidence": memory.confidence}
    wording_at = {
        _occasion(each): old
        for old in reversed(earlier)
        for each in memories.evidence_of(db, old.id)
    }
    if all(each.is_edit for each in evidence):
        first = min([memory.ts, *(each.ts - 1 for each in evidence)])
        evidence.insert(0, Evidence(first, "import", memory.verified))
    for each in evidence:
        wording = wording_at.get(_occasion(each), memory)
        data: Json = {"fingerprint": memories.fingerprint_of(db, wording.id)}
        data["as"] = wording.id if wording is not memory else None
        words: Json = {}
        if wording.content != REDACTED:
            words = {"content": wording.content, "quote": each.quote, "cues": wording.cues}
            words["entities"] = graph.of_memory(db, id_)
        if each.is_edit:
            yield _change("reworded", id_, each.ts, data | {"affirms": True}, words)
        else:
            data |= values_of(each, without=("ts", "quote")) | home | rating
            yield _change("stated", id_, each.ts, data | {"category": memory.category}, words)
    last = evidence[-1].ts
    if memory.edited:
        yield _change("rescoped", id_, memory.edited, home)
        yield _change("weighted", id_, memory.edited, {"importance": memory.importance})
    for wording in (memory, *earlier):
        for claimant, other in memories.rival_pairs(db, wording.id):
            if claimant == wording.id and other not in (id_, *(old.id for old in earlier)):
                both = max(memory.ts, (memories.get(db, other) or memory).ts)
                yield _change("replaced", id_, both + 1, {"other": other})
    for fix in transfer.rows(db, "fixes", memory=id_):
        data, found = {"observation": fix["observation"]}, {"signatures": [fix["signature"]]}
        yield _change("diagnosed", id_, memory.ts, data, found)
    if memory.closed and memory.status != "forgotten":
        closed = _change("closed", id_, memory.closed, {})
        yield replace(closed, clock=closed.clock + 1)
    for gone in [memory] if memory.status == "forgotten" else earlier:
        if gone.status == "forgotten":
            fingerprints = [memories.fingerprint_of(db, m.id) for m in (gone, *earlier)]
            same = (m for text in fingerprints for m in memories.with_fingerprint(db, text))
            data = {"spared": sorted({m.id for m in same if m.status != "forgotten"}) or None}
            data["wording"] = None if gone is memory else fingerprints[0]
            tombstone = _change("forgotten", id_, gone.closed or last, data)
            yield replace(tombstone, clock=max(tombstone.ts, last, memory.edited or 0) * 1000 + 2)


def _occasion(evidence: Evidence) -> tuple[int, str | None]:
    return evidence.ts, evidence.observation


def _change(kind: Kind, subject: str, ts: int, data: Json, words: Json | None = None) -> Change:
    data = {name: value for name, value in data.items() if value is not None}
    words = {name: value for name, value in (words or {}).items() if value}
    # A statement is named by its fingerprint, so that it keeps its id when it is forgotten.
    named = json.dumps([ts, data, None if "fingerprint" in data else words], sort_keys=True)
    id_ = stable_id(kind, subject, named).replace("-", "")[-20:]
    return Change(
        id=id_,
        kind=kind,
        subject=subject,
        ts=ts,
        clock=ts * 1000,
        device="",
        author=OWNER,
        data=data,
        words=words,
    )
