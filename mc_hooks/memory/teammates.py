"""Teammates' memories beside the user's own.

They are never merged, so each author can take theirs back. Instead a teammate's memory is marked
as superseded by one with the same text, or by any memory of the user's that contradicts it.
"""

from collections.abc import Iterable
from dataclasses import replace

from mc_hooks.base.records import OF_TEAMMATE, Json, Kind, Memory, stable_id
from mc_hooks.store import changes as log
from mc_hooks.store import erase, memories
from mc_hooks.store.db import Store

_GIVEN_UP = ("forgotten", "retired")


def local_id(remote: str, author: str, id_: str) -> str:
    """No id that a teammate picks can name a memory of the user's, whose ids start with `m`."""
    return "t" + stable_id(remote, author, id_).replace("-", "")[-14:]


def put(db: Store, id_: str, author: str, ts: int, data: Json, words: Json) -> bool:
    """Log a memory's latest version, or with no `words` its withdrawal. Call it in a transaction.

    Returns whether anything changed.
    """
    changes = log.about(db, [id_])
    old = next((c for c in changes if c.kind == "stated"), None)
    is_hidden = any(change.kind == "forgotten" for change in changes)
    if old is None and not words:
        return False
    if old and (old.ts, old.data) == (ts, data) and (is_hidden or old.words == words):
        return False
    if old and old.words and old.data["fingerprint"] != data.get("fingerprint"):
        erase.add(db, origin=None)  # Its old text must leave the file, and only that.
    kind: Kind = "stated" if words else "withdrawn"
    change = log.new(db, kind, id_, data, {} if is_hidden else words, ts=ts)
    # At clock 0 it never moves our clock, and never counts as said anew after it was hidden.
    log.append(db, [replace(change, author=OF_TEAMMATE + author, clock=0)])
    # This comes last, or SQLite would use a row number again that cursors have already passed.
    memories.drop_earlier_versions(db, change)
    return True


def twins(db: Store, memory: Memory) -> list[Memory]:
    """Return what teammates have shared with this memory's text in its project."""
    same = memories.with_text(db, memories.fingerprint_of(db, memory.id))
    return [each for each in same if each.author and each.project_id == memory.project_id]


def choose_current(db: Store, fingerprints: Iterable[str], ids: Iterable[str]) -> None:
    """Work out again which memory stands for each of these texts, and of these memories' texts."""
    for fingerprint in memories.shared_texts(db, fingerprints, ids):
        same = memories.with_text(db, fingerprint)
        own = [m for m in same if not m.author and m.verified and not m.branch]
        own.sort(key=lambda memory: memory.status != "current")
        authors = dict.fromkeys((memory.id for memory in same), "")
        for project in {memory.project_id for memory in same if memory.author}:
            theirs = [m for m in same if m.author and m.project_id == project]
            mine = next((m for m in own if m.project_id in (None, project)), None)
            first = mine or _own_rival(db, theirs) or theirs[0]
            stands = first.wording_of or first.id
            for memory in theirs:
                if memory is first:
                    status = "retired" if any(m.retired for m in theirs) else "current"
                    db.update("memories", memory.id, status=status, superseded_by=None)
                else:
                    db.update("memories", memory.id, status="superseded", superseded_by=stands)
                authors[memory.id] = str(memory.author)
            names = [str(memory.author) for memory in theirs]
            if mine and mine.project_id:
                me = db.state(f"member {project}") or "you"
                authors[mine.id] = " ".join(dict.fromkeys([me, *names]))
            elif first is theirs[0]:
                authors[first.id] = " ".join(dict.fromkeys(names))
        for id_, names_ in authors.items():
            db.update("memories", id_, authors=names_)


def disputes(db: Store) -> list[tuple[Memory, Memory]]:
    """Return the pairs of rivals by different authors in which neither has given way."""
    pairs = ((memories.get(db, a), memories.get(db, b)) for a, b in memories.disputed(db))
    return [(a, b) for a, b in pairs if a and b and _is_held(a) and _is_held(b)]


def _is_held(memory: Memory) -> bool:
    return memory.status not in _GIVEN_UP if memory.author else memory.status == "current"


def _own_rival(db: Store, theirs: list[Memory]) -> Memory | None:
    ids = sorted({id_ for memory in theirs for id_ in memories.rival_ids(db, memory.id)})
    for rival in memories.get_all(db, ids):
        applies = not rival.branch and rival.project_id in (None, theirs[0].project_id)
        if applies and not rival.author and rival.verified and rival.status not in _GIVEN_UP:
            return rival
    return None
