"""What a team gets of the user's memories, and the checks on what teammates send.

A team never gets changes, which hold quotes, sessions and old wordings. It gets a `Shared` for each
memory as it stands.
"""

import os
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from mc_hooks.base.records import CATEGORIES, Memory
from mc_hooks.memory.corrections import MAX_CHARS
from mc_hooks.store import changes as log
from mc_hooks.store import memories, projects
from mc_hooks.store.db import Store

PRIVATE = ("preferences", "commitments")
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


def of_project(db: Store, project: str, *, manual: bool = False) -> Iterator[Memory]:
    """Yield the user's memories that a team gets."""
    for id_ in memories.may_be_shared(db, project):
        memory = memories.get(db, id_)
        if memory and is_shared(db, memory, project, manual=manual):
            yield memory


def is_shared(db: Store, memory: Memory, project: str, *, manual: bool) -> bool:
    holds = memory.status == "current" and memory.verified
    if memory.author or not holds or memory.project_id not in (None, project):
        return False
    for change in reversed(log.about(db, memories.all_ids(db, memory.id))):
        is_choice = change.kind in ("shared", "unshared")
        if is_choice and projects.canonical(db, change.data["project"]) == project:
            return change.kind == "shared"
    return not manual and memory.scope == "project" and memory.category not in PRIVATE


def unsent(db: Store, remote: str, *, manual: bool) -> int:
    """Count the memories that changed since the last exchange, and that the team gets or got."""
    project = projects.with_key(db, f"remote:{remote}")
    touched = log.Cursor(db, f"published {remote}").changed()
    ids = {memories.main_id(db, subject) for _, subject in touched if subject.startswith("m")}
    return sum(_concerns(db, id_, project, manual=manual) for id_ in ids) if project else 0


def _concerns(db: Store, id_: str, project: str, *, manual: bool) -> bool:
    changes = log.about(db, memories.all_ids(db, id_))
    teams = [c.data["project"] for c in changes if c.kind in ("shared", "unshared")]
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
    return Shared(
        category=memory.category,
        content=memory.content[: 2 * MAX_CHARS],
        importance=memory.importance,
        confidence=memory.confidence,
        ts=memory.ts,
        cues=memory.cues[:_MAX_HINT_CHARS],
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
