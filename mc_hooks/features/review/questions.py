"""What needs a person: stale, conflicting and unverified memories, and what to do about each."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Literal

from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import DECISIONS, Evidence, Json, Memory, fingerprint
from mc_hooks.features.review import guarding, staleness
from mc_hooks.memory import contradictions, corrections, replay, teammates
from mc_hooks.recall import instructions, scope
from mc_hooks.recall.instructions import Line
from mc_hooks.store import memories
from mc_hooks.store.db import Store
from mc_hooks.store.recall import View
from mc_hooks.store.search import Narrowing, list_memories

_ON_A_GUARD = ("guard", "unguard")


@dataclass
class Item:
    """One question for a person. A conflict is with a `rival` or with a `line` of a file."""

    kind: Literal["stale", "conflict", "unverified", "guard"]
    memory: Memory
    reason: str
    rival: Memory | None = None
    line: Line | None = None
    standing: guarding.Standing | None = None
    evidence: list[Evidence] = field(default_factory=list)

    @property
    def decisions(self) -> list[str]:
        if self.standing:
            return list(_ON_A_GUARD)
        names = [name for name in DECISIONS if name not in _ON_A_GUARD]
        if not self.rival:
            return [name for name in names if name not in ("replace", "yield")]
        return [name for name in names if name != "keep" or not self.rival.wording_of]

    @property
    def other(self) -> str:
        """A hash of what it contradicts, if anything."""
        if self.rival:
            return fingerprint(self.rival.content)
        return contradictions.key_of(self.line) if self.line else ""

    @property
    def key(self) -> str:
        """Tells it from the same memory's other items."""
        return f"{self.memory.id}-{self.other[:8] or self.kind}"

    def to_json(self) -> Json:
        line = self.line
        return self.memory.to_json() | {
            "key": self.key,
            "kind": self.kind,
            "reason": self.reason,
            "evidence": [asdict(each) for each in self.evidence],
            "rival": self.rival and self.rival.to_json(),
            "line": line and {"path": line.path, "number": line.number, "text": line.meaning},
            "trial": self.standing and self.standing.to_json(),
            "decisions": self.decisions,
        }


def items(
    db: Store, view: View, place: Place | None = None, among: list[Memory] | None = None
) -> list[Item]:
    """Return what needs a person in a view. `place` is where they stand, if in its project.

    With `among`, only those current memories are looked at. They are given newest first.
    """
    current = list_memories(db, view, Narrowing()) if among is None else among
    trusted = [memory for memory in current if memory.verified]
    dismissed = _conflicts(db, dismissed=True)
    conflicting = [*_against_files(db, trusted, view, place), *_overtaking(db, trusted)]
    conflicting += _against_each_other(db, trusted)
    conflicting = [
        i for i in conflicting if not (i.rival and memories.are_apart(db, i.memory.id, i.rival.id))
    ]
    conflicting += (item for memory in trusted if memory.edited for item in _lost(db, memory))
    conflicting += _between_authors(db, {memory.id for memory in trusted})
    found = [
        *(Item("stale", m, m.stale) for m in current if m.stale),
        *(item for item in conflicting if (item.memory.id, item.other) not in dismissed),
        *(Item("unverified", m, _doubt(db, m)) for m in current if not m.verified),
        *_about_guards(db, trusted),
    ]
    for item in found:
        item.evidence = memories.evidence_of(db, item.memory.id)
    return list({item.key: item for item in found}.values())


def decide(
    db: Store, item: Item, decision: str, content: str | None = None, *, by_user: bool = True
) -> None:
    """Carry out one of an item's decisions. `content` is the new text for `edit`.

    Forgetting is a use case of its own, so that decision is only checked here.
    """
    if decision not in item.decisions:
        raise Problem(f"the decision on {item.memory.id} is one of {', '.join(item.decisions)}")
    if not is_open(db, item):
        raise Problem(f"{item.memory.id} has changed meanwhile. Review it again.")
    if decision == "forget":
        return
    edit = partial(corrections.edit, db, item.memory.id, by_user=by_user)
    with db.transaction():
        if item.standing:
            edit(guard=item.standing.guard if decision == "guard" else "")
        elif decision == "edit":
            edit(content=content or "")
        elif decision == "retire":
            corrections.retire(db, item.memory.id)
        elif item.rival and item.rival.wording_of:
            edit(content=(item.memory if decision == "replace" else item.rival).content)
        elif item.rival and decision != "keep":
            pair = item.memory, item.rival
            winner, loser = pair if decision == "replace" else pair[::-1]
            if winner.author:  # A copy would go to the team, and hide their later corrections.
                corrections.retire(db, loser.id)
                return
            own = corrections.settle(db, winner, loser)
            if loser.author:  # Only its author can take it back, so it is just not asked again.
                memories.add_conflict(db, own, fingerprint(loser.content), dismissed=True)
        elif item.other:
            memories.add_conflict(db, item.memory.id, item.other, dismissed=True)
        elif item.memory.author:  # A copy would go to the team as the user's.
            staleness.vouch(db, item.memory.id)
        else:
            # It counts as said now. That is a change, so the user's other machines learn it too.
            staleness.vouch(db, edit(content=item.memory.content).id)


def is_open(db: Store, item: Item) -> bool:
    """Return whether its memories are as they were shown. Another decision can change them."""
    return all(
        (now := memories.get(db, shown.id))
        and (now.status, now.content, now.ts) == (shown.status, shown.content, shown.ts)
        for shown in filter(None, (item.memory, item.rival))
    )


def ask_again(db: Store, key: str) -> bool:
    """Take back what a decision on this item left here. Returns whether it had left anything."""
    id_, _, other = key.rpartition("-")
    before = db.total_changes
    if other == "stale":
        db.execute("DELETE FROM checks WHERE memory = ? AND stale IS NULL", (id_,))
    dismissed = "memory = ? AND dismissed AND substr(other, 1, 8) = ?"
    db.execute(f"UPDATE conflicts SET dismissed = 0 WHERE {dismissed}", (id_, other))
    return db.total_changes > before


def _conflicts(db: Store, *, dismissed: bool) -> set[tuple[str, str]]:
    """Return each memory that still has the same text, and the hash of what it contradicts."""
    sql = """SELECT memory, other FROM conflicts c CROSS JOIN memories m
        ON m.id = c.memory AND m.fingerprint = c.fingerprint WHERE dismissed = ?"""
    return {(memory, other) for memory, other in db.execute(sql, (dismissed,))}


def _about_guards(db: Store, trusted: list[Memory]) -> Iterator[Item]:
    """Yield the proposed guards, and those that are mostly overridden."""
    for each in guarding.standings(db, trusted):
        if each.proposed or each.is_nuisance:
            state = "is proposed" if each.proposed else "is mostly overridden"
            reason = f"the guard `{each.guard}` {state}: it {each.summary}"
            yield Item("guard", each.memory, reason, standing=each)


def _lost(db: Store, memory: Memory) -> Iterator[Item]:
    """Yield the wordings that lost because two machines edited the memory at once."""
    for edit in replay.lost_edits(memories.history(db, memory.id, "reworded")):
        for wording in memories.with_fingerprint(db, edit.data["fingerprint"]):
            if wording.wording_of == memory.id:
                yield Item("conflict", memory, "two machines reworded it at once", wording)


def _doubt(db: Store, memory: Memory) -> str:
    if any(each.speaker for each in memories.evidence_of(db, memory.id)):
        return "it does not rest on your own words"
    return "its quote was not found in the conversation"


def _against_files(
    db: Store, trusted: list[Memory], view: View, place: Place | None
) -> Iterator[Item]:
    """Yield the contradictions that the extractor reported, and those that the words show."""
    reported: dict[str, list[str]] = {}
    for id_, other in sorted(_conflicts(db, dismissed=False)):
        reported.setdefault(id_, []).append(other)
    by_project: dict[str | None, list[Memory]] = {view.project: []}
    for memory in trusted:
        by_project.setdefault(memory.project_id, []).append(memory)
    everywhere = by_project.get(None, [])
    for id_ in staleness.projects(db) if view.everything else ():
        by_project.setdefault(id_, [])
    for project, own in by_project.items():
        where = place if place and project == view.project else scope.home_of(db, project)
        lines = contradictions.lines_at(where, db.mask, *instructions.AGENTS) if where else []
        by_key = {contradictions.key_of(line): line for line in lines}
        answers: dict[str, dict[str, Line]] = {}
        for line in lines:
            for question, answer in contradictions.stances(line.meaning).items():
                answers.setdefault(question, {}).setdefault(answer, line)
        for memory in [*own, *everywhere] if lines else ():
            opposed = [by_key[key] for key in reported.get(memory.id, ()) if key in by_key]
            for question, answer in contradictions.stances(memory.content).items():
                if answer not in (given := answers.get(question, {})):
                    opposed += given.values()
            for line in opposed:
                reason = f"it may contradict {line.path}:{line.number}"
                yield Item("conflict", memory, reason, line=line)


def _overtaking(db: Store, trusted: list[Memory]) -> Iterator[Item]:
    """Yield each memory that a model found to outdate another, which it may not replace."""
    by_id = {memory.id: memory for memory in trusted}
    for id_, other in sorted(_conflicts(db, dismissed=False)):
        for old in memories.with_fingerprint(db, other) if id_ in by_id else ():
            if old.id in by_id and old.id != id_:
                yield Item("conflict", by_id[id_], f"it may outdate {old.id}", old)


def _between_authors(db: Store, current: set[str]) -> Iterator[Item]:
    """Yield the rivals that the user and a teammate, or two teammates, have stated."""
    for pair in teammates.disputes(db):
        memory, rival = sorted(pair, key=lambda each: bool(each.author))
        if memory.id in current and (rival.id in current or not memory.author):
            yield Item("conflict", memory, f"it contradicts {rival.author}'s {rival.id}", rival)


def _against_each_other(db: Store, newest_first: list[Memory]) -> Iterator[Item]:
    """Yield each memory that answers differently from an earlier one there, or from a wider one."""
    latest: dict[tuple[str | None, str | None, str], tuple[str, Memory]] = {}
    for memory in newest_first:
        if memory.category not in ("commitments", "milestones", "bugs_fixed"):
            for question, answer in contradictions.stances(memory.content).items():
                subject = (memory.project_id, memory.branch, question)
                newer_answer, newer = latest.setdefault(subject, (answer, memory))
                if answer != newer_answer:
                    yield Item("conflict", newer, f"it may contradict {memory.id}", memory)
    for (project, _, question), (answer, memory) in latest.items():
        for home in dict.fromkeys([(project, None), (None, None)]) if project else ():
            theirs, wider = latest.get((*home, question), (answer, memory))
            is_settled = theirs == answer or wider.id in memories.rival_ids(db, memory.id)
            if not is_settled:
                yield Item("conflict", memory, f"it may contradict {wider.id}", wider)
