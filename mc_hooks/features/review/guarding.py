"""How each guard has done, and how a proposed one would have done on the stored activity."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from mc_hooks.base.phrases import count, one_line
from mc_hooks.base.records import Json, Memory
from mc_hooks.memory import proposals
from mc_hooks.recall import guards, injected, ties
from mc_hooks.store import changes, memories, projects
from mc_hooks.store.db import Store

SESSIONS = 100
"""A proposal is tried on this many of the project's latest sessions."""
EXAMPLES = 3
_TELLING = 4
"""Fewer holds than this say nothing about whether a guard is a nuisance."""

_ACTIVITY = """SELECT o.session, o.ts, o.kind, o.role, o.provenance
    FROM (SELECT id, opened FROM capsules WHERE ?1 IS NULL OR project = ?1
          ORDER BY opened DESC LIMIT ?2) c
    CROSS JOIN observations o ON o.session = c.id
    WHERE NOT o.redacted AND (o.role = 'user' OR o.kind IN ('command', 'file_diff'))
    ORDER BY c.opened, o.session, o.turn, o.seq"""


class Step(NamedTuple):
    session: str
    ts: int
    kind: str
    text: str = ""


@dataclass
class Standing:
    """A guard that is set, with what it held, or a proposed one, with what it would have held."""

    memory: Memory
    guard: str
    proposed: bool
    holds: list[Step] = field(default_factory=list)
    went_ahead: int = 0
    doubted: int = 0
    """A hold on a doubtful match counts neither as complied with nor as overridden."""
    is_nuisance: bool = False
    """A proposal would hold on most turns, or a guard is mostly overridden."""

    @property
    def sessions(self) -> int:
        return len({step.session for step in self.holds})

    @property
    def examples(self) -> list[str]:
        latest = dict.fromkeys(one_line(step.text, 100) for step in reversed(self.holds))
        return list(filter(None, latest))[:EXAMPLES]

    @property
    def summary(self) -> str:
        often = f"{count(len(self.holds), 'time')} in {self.sessions} of your sessions"
        if self.proposed:
            return f"would have held {often}" if self.holds else "would not have held so far"
        outcome = f"the agent went ahead after {self.went_ahead}"
        return f"held {often}, and {outcome}" if self.holds else "has not held so far"

    def to_json(self) -> Json:
        guard, held = guards.Guard(self.guard), len(self.holds)
        return {
            "id": self.memory.id,
            "content": self.memory.content,
            "guard": self.guard,
            "command": None if guard.command == guards.END else guard.command,
            "unless": guard.unless or None,
            "after": guard.after or None,
            "proposed": self.proposed,
            "held": held,
            "sessions": self.sessions,
            "complied": None if self.proposed else held - self.went_ahead - self.doubted,
            "went_ahead": None if self.proposed else self.went_ahead,
            "examples": self.examples,
        }


def standings(db: Store, among: list[Memory]) -> list[Standing]:
    """Return the guards of these memories, and then the proposals that are worth offering."""
    guarded = [memory for memory in among if memory.guard]
    holds = [each for each in injected.since(0) if each.moment == "guard"] if guarded else []
    offered = (each for each in tried(db, among) if not each.is_nuisance)
    return [*(_so_far(db, memory, holds) for memory in guarded), *offered]


def tried(db: Store, among: list[Memory]) -> list[Standing]:
    """Return the trial of each proposal for these memories."""
    proposed, past = proposals.of(db, among), cache(partial(history, db, sessions=SESSIONS))
    return [
        trial(memory, ties.guard(proposed[memory.id], memory.paths), past(memory.project_id))
        for memory in among
        if memory.id in proposed
    ]


def history(db: Store, project: str | None, sessions: int) -> list[Step]:
    """Return the steps of a project's latest sessions, as the hooks would have seen them."""
    folders = projects.folders(db, project)
    steps = []
    for session, rows in groupby(db.execute(_ACTIVITY, (project, sessions)), lambda row: row[0]):
        last = 0
        for _, ts, kind, role, provenance in rows:
            found = [(guards.END, "")] if role else _steps(kind, json.loads(provenance), folders)
            steps += [Step(session, last if role else ts, *each) for each in found]
            last = ts
        steps.append(Step(session, last, guards.END))
    return steps


def _steps(kind: str, about: Json, folders: list[str]) -> Iterator[tuple[str, str]]:
    if kind == "file_diff":
        paths = map(str, about.get("paths") or ())
        yield from ((guards.EDIT, path) for path in paths if guards.is_inside(path, folders))
    elif isinstance(given := about.get("arguments"), dict) and (line := given.get("command")):
        yield guards.RUN, str(line)
        yield from [(guards.FAILURE, str(line))] if about.get("exit_code") else []


def trial(memory: Memory, line: str, steps: list[Step]) -> Standing:
    """Nothing was held at the time, so each held step is followed by its going ahead."""
    result = Standing(memory, line.partition("\t")[0], proposed=True)
    turn, editing, holding = 0, set(), set()
    for _, session in groupby(steps, lambda step: step.session):
        guard = guards.Guard(line)
        for step in session:
            if guards.is_hold(marks := guard.marks(step.kind, step.text)):
                result.holds.append(step)
                holding.add(turn)
                guard.note(marks[0])
                marks = guard.marks(step.kind, step.text)
            for mark in marks:
                guard.note(mark)
            editing |= {turn} if step.kind == guards.EDIT else set()
            turn += step.kind == guards.END
    # A session's first prompt ends no turn, and only a turn that edits can be held at its end.
    turns = turn - len({step.session for step in steps})
    among = len(editing | holding) if guards.Guard(line).command == guards.END else turns
    result.is_nuisance = len(holding) >= _TELLING and len(holding) > among / 2
    return result


def _so_far(db: Store, memory: Memory, holds: list[injected.Entry]) -> Standing:
    """Holds count since the user last set it."""
    key = guards.Guard(ties.guard(memory.guard, memory.paths)).key
    since = changes.about(db, memories.all_ids(db, memory.id), "guarded")[-1].ts
    own = [Step(e.session, e.ts, guards.RUN) for e in holds if memory.id in e.ids and e.ts >= since]
    result = Standing(memory, memory.guard, False, own)
    for session, times in Counter(step.session for step in own).items():
        marks = [mark for mark, of in injected.Context(session).marks() if of == key]
        counted = [at for at, mark in enumerate(marks) if mark in guards.HOLDS][-times:]
        recent = marks[counted[0] :] if counted else []
        result.went_ahead += recent.count(guards.AHEAD)
        result.doubted += recent.count(guards.DOUBTED)
    result.is_nuisance = len(own) >= _TELLING and result.went_ahead > len(own) / 2
    return result
