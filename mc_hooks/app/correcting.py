"""Correcting and reviewing memories, and merging entities and projects."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple, TypedDict, Unpack

from mc_hooks.app.erasing import Erasing
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place, here
from mc_hooks.base.records import Json, Memory, Observation
from mc_hooks.store import projects

if TYPE_CHECKING:
    from pathlib import Path

    from mc_hooks.features.review.guarding import Standing
    from mc_hooks.features.review.promote import Promotion
    from mc_hooks.features.review.questions import Item

SIDE_EFFECTS = {
    "superseded": "Another memory had this text, and is now superseded by this one.",
    "unshared": "Its team loses it at the next sync.",
}


class Changes(TypedDict, total=False):
    content: str | None
    scope: str | None
    importance: int | None
    guard: str | None
    by_user: bool


class Edited(NamedTuple):
    memory: Memory
    outdated_files: list[str]
    """The instruction files here that still have the old text."""
    also: list[str]
    """The names of the side effects that the edit had."""


class Step:
    changed = False
    id = ""
    """What `undo` takes. It is empty if the step cannot be undone."""


class Correcting(Erasing):
    def edit(
        self,
        id_: str,
        *,
        project: str | None = None,
        unless: str | None = None,
        after: str | None = None,
        guard_end: bool = False,
        **changes: Unpack[Changes],
    ) -> Edited:
        """Change the given fields and no others. `project` is a name, an id or a folder."""
        from mc_hooks.features.review.promote import files_saying
        from mc_hooks.memory import corrections
        from mc_hooks.recall import guards

        changes["guard"] = guards.spelt(changes.get("guard"), unless, after, at_end=guard_end)
        before = self.living(id_)
        project = project and self._project_named(project)
        with self._side_effects(before.id, moves=bool(project or changes.get("scope"))) as also:
            memory = corrections.edit(self._db, id_, project=project, place=self.place, **changes)
        if self.place and memory.content != before.content:
            return Edited(memory, files_saying(self.place, before.content), also)
        return Edited(memory, [], also)

    @contextmanager
    def _side_effects(self, id_: str, *, moves: bool = False) -> Iterator[list[str]]:
        """Yield a list, which afterwards names what else a change to this memory has done."""
        from mc_hooks.store import memories

        def replaced() -> set[str]:
            return {m.id for m in memories.replaced_by(self._db, id_) if not m.wording_of}

        def teams() -> set[str]:
            if moves:  # Only then is this slow import worth it.
                from mc_hooks.features.sync.sharing import teams_with

                with suppress(Problem):  # `doctor` reports a file that cannot be read.
                    return set(*teams_with(self._db, [self.living(id_)]).values())
            return set()

        had_replaced, had_teams, also = replaced(), teams(), list[str]()
        yield also
        also += ["superseded"] if replaced() - had_replaced else []
        also += ["unshared"] if had_teams - teams() else []

    def guards(self, everything: bool = False) -> list[Standing]:
        """Return the guards that are set, and then those that are proposed."""
        from mc_hooks.features.review import guarding
        from mc_hooks.store.search import Narrowing, list_memories

        current = list_memories(self._db, self._view(everything), Narrowing())
        return guarding.standings(self._db, [memory for memory in current if memory.verified])

    def accept_guard(self, id_: str, *, by_user: bool = True) -> Standing:
        """Enforce the guard that is proposed, and return its trial."""
        from mc_hooks.features.review import guarding

        memory = self.living(id_)
        if not (trial := next(iter(guarding.tried(self._db, [memory])), None)):
            raise Problem(f"no guard is proposed for {memory.id}")
        trial.memory = self.edit(memory.id, guard=trial.guard, by_user=by_user).memory
        return trial

    def _project_named(self, name: str) -> str:
        from mc_hooks.recall import scope

        folder = os.path.expanduser(name)
        with self._db.transaction():
            if self.place and os.path.isdir(folder) and not projects.find_named(self._db, name):
                return projects.register(self._db, Place(folder))
            return scope.known_project(self._db, name)

    def living(self, id_: str) -> Memory:
        from mc_hooks.memory import corrections

        return corrections.living(self._db, id_)

    @contextmanager
    def together(self) -> Iterator[Step]:
        """What is changed inside is saved whole or not at all. The step then says what it did."""
        from mc_hooks.memory import corrections
        from mc_hooks.store import changes as log

        with self._db.transaction():
            before = log.last_clock(self._db)
            yield (step := Step())
            last = log.last_clock(self._db)
            made = log.between(self._db, before, last)
        step.changed = bool(made)
        step.id = f"{before}-{last}" if not made or corrections.can_undo(made) else ""

    def undo(self, step: str, question: str = "") -> bool:
        """Take back a step, which may have answered a question. Returns False if that was done."""
        from mc_hooks.features.review import questions
        from mc_hooks.memory import corrections
        from mc_hooks.store import changes as log

        if not (span := re.fullmatch("([0-9]{1,18})-([0-9]{1,18})", step)):
            raise Problem(f"{step!r:.60} is not a step")
        with self.together() as undoing:
            if made := log.between(self._db, int(span[1]), int(span[2])):
                corrections.undo(self._db, made)
            is_open_again = questions.ask_again(self._db, question)
        self.advance("review")  # The text that is back may be stale.
        return undoing.changed or is_open_again

    def change_each(
        self, ids: Iterable[str], change: Callable[[str], object]
    ) -> dict[str, Problem]:
        """One that cannot be changed stops no other. Returns why each such one was left."""
        refused = {}
        with self._db.transaction() as work:
            for id_ in ids:
                try:
                    with self.together() as step:
                        change(id_)
                    if not step.changed:
                        raise Problem("it was so already")
                except Problem as problem:
                    refused[id_] = problem
                work.let_others_write()
        return refused

    def done(self, id_: str, *, by_user: bool = True) -> Memory:
        from mc_hooks.memory import corrections

        if not by_user and self.living(id_).guard:
            raise Problem("only the user can close a memory that has a guard")
        return corrections.close(self._db, id_)

    def retire(self, *ids: str, by_user: bool = True) -> list[Memory]:
        """Stop recalling these memories: all of them, or none if one is refused."""
        from mc_hooks.memory import corrections

        with self.together():
            return [corrections.retire(self._db, id_, by_user=by_user) for id_ in ids]

    def replace(self, id_: str, other: str) -> Memory:
        """Let one memory hold in place of another. Returns the other, which may hold elsewhere."""
        from mc_hooks.memory import corrections

        corrections.settle(self._db, self.living(id_), self.living(other))
        return self.living(other)

    def reopen(self, id_: str) -> Memory:
        from mc_hooks.memory import corrections

        return corrections.reopen(self._db, id_)

    def pin(self, id_: str, ttl: int | None = None) -> Memory | Observation:
        from mc_hooks.memory import corrections

        return corrections.pin(self._db, id_, ttl)

    def unpin(self, id_: str) -> bool:
        from mc_hooks.memory import corrections

        return corrections.unpin(self._db, id_)

    def review(self, id_: str | None = None, everything: bool = False) -> list[Item]:
        """Return what needs a person. `id_` is a memory's, or the key of one of its items."""
        from mc_hooks.features.review import questions

        self.advance("review")
        items = questions.items(self._db, self._view(everything or bool(id_)), self.place)
        if not id_:
            return items
        if named := [item for item in items if item.key == id_]:
            return named
        wanted = self.living(id_).id
        return [item for item in items if item.memory.id == wanted]

    def question(self, id_: str) -> Item:
        """Return the one item that there is to decide on for this memory or key."""
        if not (items := self.review(id_)):
            raise Problem(f"{id_} needs no review")
        if len(items) > 1:
            keys = "".join(f"\n  {item.key}  {item.reason}" for item in items)
            raise Problem(f"{id_} has several items. Name one of these in its place:{keys}")
        return items[0]

    def is_open(self, item: Item) -> bool:
        from mc_hooks.features.review import questions

        return questions.is_open(self._db, item)

    def decide(
        self, item: Item, decision: str, content: str | None = None, *, by_user: bool = True
    ) -> list[str]:
        """Returns the names of a rewording's side effects."""
        from mc_hooks.features.review import questions

        is_guarded = any(memory and memory.guard for memory in (item.memory, item.rival))
        if not by_user and (is_guarded or item.standing):
            raise Problem("only the user can decide on a guard, or on a memory that has one")
        with self._side_effects(item.memory.id) as also:
            questions.decide(self._db, item, decision, content, by_user=by_user)
        if decision == "forget":
            self.forget(self.select(item.memory.id))
        return also if decision == "edit" else []

    def plan_promotion(self, id_: str, to: Path | None = None) -> Promotion:
        from mc_hooks.features.review import promote

        return promote.plan(self._db, id_, here(), to)

    def merge_entities(self, name: str, into: str) -> str:
        from mc_hooks.memory import statements

        return statements.merge_entities(self._db, name, into)

    def separate_entity(self, name: str) -> None:
        from mc_hooks.memory import statements

        statements.separate_entity(self._db, name)

    def projects(self, only: str | None = None) -> list[Json]:
        return projects.overview(self._db, only)

    def merge_projects(self, one: str, into: str) -> Json:
        from mc_hooks.memory import corrections

        return self.projects(corrections.merge_projects(self._db, one, into))[0]

    def rename_project(self, project: str, name: str) -> Json:
        from mc_hooks.memory import corrections

        return self.projects(corrections.rename_project(self._db, project, name))[0]
