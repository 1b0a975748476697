"""What a team gets of the user's memories, and the checks on what teammates send.

A team never gets changes, which hold quotes, sessions and old wordings. It gets a `Shared` for each
memory as it stands.
"""

import math
import os
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from mc_hooks.base.records import CATEGORIES, USER, WITH_TEXT, Change, Kind, Memory, stable_id
from mc_hooks.features.sync import hubs
from mc_hooks.memory.corrections import MAX_CHARS
from mc_hooks.store import changes as log
from mc_hooks.store import memories, projects
from mc_hooks.store.db import Store

PRIVATE = ("preferences", "commitments")
IMPORTED = "imported"
"""Stands for the repository of a statement that was imported while the user was in a team."""
_CHOICES: tuple[Kind, ...] = ("shared", "unshared")
_MAX_HINT_CHARS = 1000
_MAX_RIVALS = 20

_Hint = Annotated[str, Field(max_length=_MAX_HINT_CHARS)]
_Name = Annotated[str, Field(max_length=100)]


class Shared(BaseModel):
    """A newer release may add fields, which this one passes over."""

    model_config = ConfigDict(strict=True)

    category: Literal[CATEGORIES]  # type: ignore[valid-type]
    content: Annotated[str, Field(pattern=r"\S", max_length=2 * MAX_CHARS)]
    importance: Annotated[int, Field(ge=1, le=10)]
    confidence: Annotated[float, Field(ge=0, le=1)]
    ts: Annotated[int, Field(ge=0)]
    cues: _Hint = ""
    commands: _Hint = ""
    paths: _Hint = ""
    rivals: Annotated[list[tuple[_Name, _Name]], Field(max_length=_MAX_RIVALS)] = []
    """The author and the id of each teammate's memory that this one contradicts."""


class Policy:
    """Which of the user's memories go to the team that knows a project by this remote."""

    def __init__(self, db: Store, project: str, remote: str | None, *, manual: bool) -> None:
        self._db, self._project, self._manual = db, project, manual
        self._names = projects.spellings(db, remote) if remote else []
        self._hashes = set(map(stable_id, self._names))

    def allows(self, memory: Memory, *, is_there: bool = False) -> bool:
        """An import stays here, unless it `is_there`: another machine of the user's has sent it."""
        db, holds = self._db, memory.status == "current" and memory.verified
        if memory.author or not holds or memory.project_id not in (None, self._project):
            return False
        changes = memories.history(db, memory.id)
        if choices := [c for c in changes if c.kind in _CHOICES and self._is_about_team(c)]:
            return choices[-1].kind == "shared"
        if self._manual or memory.scope != "project" or memory.category in PRIVATE:
            return False
        has_worked = any(change.data.get("passed") for change in _of_its_wording(db, memory))
        first = next(change for change in changes if change.kind == "stated")
        is_imported = first.data.get("repository") == IMPORTED
        return (
            (has_worked or memories.origin_of(db, memory.id) == USER)
            and first.data.get("scope") != "global"
            and (is_there if is_imported else self._was_said_here(first))
            and memory.id not in self.kept_back
        )

    @cached_property
    def kept_back(self) -> set[str]:
        """What the user has unshared, and whatever took its place, until they share one of them."""
        db, found = self._db, set[str]()
        choices = sorted(
            (c for kind in _CHOICES for c in log.of_kind(db, kind)), key=attrgetter("clock")
        )
        latest = {memories.main_id(db, choice.subject): choice for choice in choices}
        waiting = [(id_, c.clock) for id_, c in latest.items() if c.kind == "unshared"]
        while waiting:
            id_, since = waiting.pop()
            if id_ not in found:
                found.add(id_)
                waiting += [(heir, since) for heir in _heirs(db, id_, since) - latest.keys()]
        return found

    def _is_about_team(self, choice: Change) -> bool:
        if self._names and "repository" in choice.data:
            return choice.data["repository"] in self._hashes
        return projects.canonical(self._db, choice.data["project"]) == self._project

    def _was_said_here(self, statement: Change) -> bool:
        data = statement.data
        if not self._names or "repository" in data:
            return not self._names or data["repository"] in self._hashes
        project = data.get("project_id") or data.get("said_in") or self._project
        return statement.clock < self._alone_until.get(project, 0)

    @cached_property
    def _alone_until(self) -> dict[str, float]:
        """For each id whose first remote is the team's, when it came to stand for more than that.

        This decides for a statement that does not name its repository.
        """
        own, until = set(), dict[str, int]()
        for change in log.about(self._db, projects.family(self._db, self._project)):
            key = change.words.get("key", "")
            is_teams = key.removeprefix("remote:") in self._names
            if is_teams and change.subject not in until:
                own.add(change.subject)
            elif change.kind == "joined":
                until = dict.fromkeys((change.subject, change.data["into"]), change.clock) | until
            elif key.startswith("remote:") and not is_teams:
                until.setdefault(change.subject, change.clock)
        return {id_: until.get(id_, math.inf) for id_ in own}


def _of_its_wording(db: Store, memory: Memory) -> Iterator[Change]:
    """Yield the changes that were made while a memory had its present text."""
    text, is_present = memories.fingerprint_of(db, memory.id), False
    for change in memories.history(db, memory.id):
        if change.kind in WITH_TEXT:
            is_present = change.data["fingerprint"] == text
        if is_present:
            yield change


def _heirs(db: Store, id_: str, since: int) -> set[str]:
    """Return what replaced or took in a memory, or was extracted from its windows since a clock."""
    changes = memories.history(db, id_)
    heirs = {c.data["into"] for c in changes if c.kind == "retired" and "into" in c.data}
    heirs |= {claimant for claimant, _ in memories.rival_pairs(db, id_)}
    if (memory := memories.get(db, id_)) and memory.superseded_by:
        heirs.add(memory.superseded_by)
    for window in {change.data["window"] for change in changes if "window" in change.data}:
        for other in memories.from_window(db, window):
            if all(c.clock > since for c in log.about(db, [other.id], "stated")):
                heirs.add(other.id)
    return {memories.main_id(db, heir) for heir in heirs}


def of_project(
    db: Store, project: str, remote: str | None = None, *, manual: bool = False
) -> Iterator[Memory]:
    """Yield the user's memories that a team gets."""
    found = (memories.get(db, id_) for id_ in memories.may_be_shared(db, project))
    return filter(Policy(db, project, remote, manual=manual).allows, filter(None, found))


def teams_with(db: Store, among: list[Memory]) -> dict[str, list[str]]:
    """Return the remotes of the teams that get each of these memories."""
    known = hubs.load().teams
    policies = {r: Policy(db, p, r, manual=known[r].manual) for r, p in joined(db).items()}
    return {m.id: [r for r, policy in policies.items() if policy.allows(m)] for m in among}


def joined(db: Store) -> dict[str, str]:
    """Return the project of each remote under which this machine has joined a team."""
    known = ((remote, projects.with_key(db, f"remote:{remote}")) for remote in hubs.load().teams)
    return {remote: project for remote, project in known if project}


def unsent(db: Store, remote: str, *, manual: bool) -> int:
    """Count the memories that changed since the last exchange, and that the team gets or got."""
    project = projects.with_key(db, f"remote:{remote}")
    touched = log.Cursor(db, f"published {remote}").changed()
    ids = {memories.main_id(db, subject) for _, subject in touched if subject.startswith("m")}
    return sum(_concerns(db, id_, project, manual=manual) for id_ in ids) if project else 0


def _concerns(db: Store, id_: str, project: str, *, manual: bool) -> bool:
    changes = memories.history(db, id_)
    teams = [c.data["project"] for c in changes if c.kind in _CHOICES]
    if not (manual or any(c.data.get("category") in PRIVATE for c in changes)):
        teams += [c.data["project_id"] for c in changes if c.data.get("scope") == "project"]
    return any(projects.canonical(db, each) == project for each in teams)


def as_shared(db: Store, memory: Memory) -> Shared:
    claimed = (other for one, other in memories.rival_pairs(db, memory.id) if one == memory.id)
    theirs = [change for change in log.about(db, claimed, "stated") if change.teammate]
    rivals = {
        (str(change.teammate), change.data["origin"])
        for change in theirs
        if projects.canonical(db, change.data["project_id"]) == memory.project_id
    }
    # The cues of an earlier wording may have the very word that was edited out.
    has_own_cues = any(c.words.get("cues") == memory.cues for c in _of_its_wording(db, memory))
    return Shared(
        category=memory.category,
        content=memory.content[: 2 * MAX_CHARS],
        importance=memory.importance,
        confidence=memory.confidence,
        ts=memory.ts,
        cues=memory.cues[:_MAX_HINT_CHARS] if has_own_cues else "",
        commands=_without_home(memory.commands),
        paths=_without_home(memory.paths),
        rivals=sorted(rivals)[:_MAX_RIVALS],
    )


def clock_of(db: Store, id_: str, ever_rivals: dict[str, set[str]]) -> int | None:
    """Return how recent this device's knowledge of a memory is, or None if it has none."""
    ids = memories.all_ids(db, id_)
    own = log.about(db, ids)
    # A rival that was retracted still counts, or the clock would go back.
    rival_ids = memories.rival_ids(db, memories.main_id(db, id_))
    rivals = log.about(db, rival_ids.union(*(ever_rivals.get(each, ()) for each in ids)))
    return max(change.clock for change in own + rivals) if own else None


def _without_home(lines: str) -> str:
    """A path in the user's home says nothing to a teammate, and something about the user."""
    home = os.path.expanduser("~") + os.sep
    return "\n".join(line for line in lines.splitlines() if home not in line)[:_MAX_HINT_CHARS]
