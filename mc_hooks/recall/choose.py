"""Choosing and ranking the memories for each moment of a session."""

import os
import re
import time

from mc_hooks.base.paths import below
from mc_hooks.base.project import Place
from mc_hooks.recall import relevance, scope, toolindex
from mc_hooks.store import projects, recall
from mc_hooks.store.db import Store
from mc_hooks.store.recall import Row, View

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Callable

    from mc_hooks.recall.guards import Guard

COMMITMENT_DAYS = 14
LEADING_COMMITMENTS = 3
"""No prompt calls for a commitment, so this many come first instead of competing on demand."""
BRANCH_NOTES = 4
"""This many notes of the current branch come before the project's."""
RULES = ("preferences", "procedures", "lessons")
"""The categories that say how to work. The others say how things are."""
RULE_BONUS = 1.15
"""A prompt names the things that it is about, but seldom the rules that apply to it."""
WORTH_A_GUESS = 5
"""A less important memory does not come with a file, nor with a command that it only mentions."""
SHORTEST = 100
"""A memory counts as at least one sentence long, so that a scrap does not win by its size."""


def has_landed(db: Store, project: str | None, branch: str) -> bool:
    """Return whether a checkout on this machine has the branch, and its trunk contains it."""
    checkouts = (place for place in map(Place, projects.folders(db, project)) if place.git)
    return any(place.has_branch(branch) and place.has_merged(branch) for place in checkouts)


class Choice:
    """A memory, and why it was chosen. Only `detail`, which is not recorded, may quote the user."""

    def __init__(self, row: Row, reason: str, detail: str = "") -> None:
        self.row = row
        self.reason = reason
        self.why = detail or reason
        self.caveat = ""
        """What has changed in the repository since it was said."""


class Chooser:
    """Chooses among the memories that may be seen at a place. Every list is best first."""

    def __init__(self, db: Store, place: Place) -> None:
        self._db = db
        self._place = place
        self._project = projects.find(db, place)
        self._landed: dict[str, bool] = {}

    def opening(self) -> list[Choice]:
        db, project = self._db, self._project
        pinned = self._seen(recall.pinned_memories(db, project))
        pinned += recall.pinned_observations(db, project)
        rows = self._here(recall.standing(db, project))
        commitments = [row for row in rows if row["category"] == "commitments" and _is_open(row)]
        commitments.sort(key=lambda row: (_is_teammates(row), -row["importance"], -row["ts"]))
        rules = list(filter(_is_rule, rows))
        others = [row for row in rows if row["category"] != "commitments" and not _is_rule(row)]
        notes = self._by_demand(others + commitments[LEADING_COMMITMENTS:])
        of_branch = [c for c in notes if c.row["branch"] == (self._place.branch or "")]
        return [
            *(Choice(row, "pinned") for row in pinned),
            *(Choice(row, "an open commitment") for row in commitments[:LEADING_COMMITMENTS]),
            *self._in_turns(rules),
            *of_branch[:BRANCH_NOTES],
            *(choice for choice in notes if choice not in of_branch[:BRANCH_NOTES]),
        ]

    def _in_turns(self, rules: list[Row]) -> list[Choice]:
        """Rank the user's rules. Those said once get every third place, the newest first."""
        firm = self._by_demand([row for row in rules if not row["once"]])
        once = sorted((row for row in rules if row["once"]), key=lambda row: -row["ts"])
        for number, row in enumerate(once):
            firm.insert(3 * number + 2, Choice(row, "a rule that was said once"))
        return firm

    def for_subagent(self) -> list[Choice]:
        rows = recall.standing(self._db, self._project)
        wanted = (*RULES, "decisions")
        return self._by_demand(self._here([row for row in rows if row["category"] in wanted]))

    def for_task(self, ids: set[str]) -> list[Choice]:
        rows = self._seen(recall.with_ids(self._db, self._project, ids))
        return [Choice(row, "shares rare words with its task") for row in rows]

    def for_prompt(self, prompt: str) -> list[Choice]:
        found = {m.row["id"]: m for m in relevance.bearing_on(self._db, self._project, prompt)}
        return [
            Choice(row, "shares rare words", f"shares: {', '.join(found[row['id']].words)}")
            for row in self._here([match.row for match in found.values()], prompt)
        ]

    def for_command(self, line: str) -> list[Choice]:
        rows = self._here(self._tied_to(toolindex.keys_of_command(line)), line)
        rows = [row for row in rows if row["commands"] or row["importance"] >= WORTH_A_GUESS]
        return [
            Choice(each.row, "tied to this command or the next") for each in self._by_demand(rows)
        ]

    def for_file(self, path: str) -> list[Choice]:
        path = os.path.realpath(os.path.join(self._place.folder, path))
        around = Place(os.path.dirname(path))
        top = (around if around.is_same_project(self._place) else self._place).checkout
        if not (path := below(top, path)):
            return []
        rows = self._seen(self._tied_to(toolindex.keys_of_file(path)))
        rows = scope.without_siblings(around, [r for r in rows if r["importance"] >= WORTH_A_GUESS])
        return [Choice(each.row, "tied to this file") for each in self._by_demand(rows)]

    def guarding(self, holds: "Callable[[Guard], bool]") -> "dict[Choice, Guard]":
        from mc_hooks.recall import guards, ties

        rows = recall.guarded(self._db, self._project)
        found = {row["id"]: guards.Guard(ties.guard(row["guard"], row["paths"])) for row in rows}
        return {
            Choice(row, "a guard", f"holds the command once: {row['guard']}"): found[row["id"]]
            for row in self._seen([row for row in rows if holds(found[row["id"]])])
        }

    def for_error(self, output: str) -> list[Choice]:
        from mc_hooks.recall import signatures

        lines = signatures.of(output)
        found = [
            Choice(row, "fixed this error before", f"fixed: {line}")
            for line in lines
            for row in self._seen(recall.fixes(self._db, self._project, line))
        ]
        for line in () if found else lines:  # A fix that was only told names its error in its text.
            particular = re.sub(r"\b(?:error|exception|fatal|panic|uncaught)\b", "", line)
            naming = [
                m.row
                for m in relevance.matches(self._db, self._project, particular, 20, 10)
                if m.row["category"] == "bugs_fixed" and m.of_text >= 0.8 and len(m.words) > 1
            ]
            found += [
                Choice(row, "names this error", f"names: {line}") for row in self._seen(naming)
            ]
        return found

    def count(self, limit: int) -> int:
        """How many memories apply here, counting no further than `limit`."""
        return recall.count_seen(self._db, self._view(), limit)

    def _by_demand(self, rows: list[Row]) -> list[Choice]:
        """Rank memories by how often they are needed, divided by their length."""
        sessions = recall.sessions_by_memory(self._db, self._project) if rows else {}
        # Every memory starts with half the usual demand, so that a new one has a chance.
        start = 1 + sum(sessions.values()) / max(1, len(sessions)) / 2

        def worth(row: Row) -> float:
            wanted = row["confirmations"] * (start + sessions.get(row["id"], 0))
            bonus = RULE_BONUS if row["category"] in RULES else 1
            return float(bonus * wanted * row["importance"] / max(SHORTEST, len(row["content"])))

        return [
            Choice(
                row,
                f"importance {row['importance']}, times said {row['confirmations']}, "
                f"sessions that called for it {sessions.get(row['id'], 0)}",
            )
            for row in sorted(rows, key=lambda row: (_is_teammates(row), -worth(row), -row["ts"]))
        ]

    def _tied_to(self, keys: set[int]) -> list[Row]:
        return recall.tied_to(self._db, self._project, list(keys))

    def _here(self, rows: list[Row], text: str = "") -> list[Row]:
        return scope.without_siblings(self._place, self._seen(rows), text) if rows else []

    def _seen(self, rows: list[Row]) -> list[Row]:
        # Asking git about a branch is slow, so it is done only for those that matter here.
        for branch in {row["branch"] for row in rows} - {None, self._place.branch, *self._landed}:
            self._landed[branch] = has_landed(self._db, self._project, branch)
        return sorted(recall.seen(self._db, self._view(), rows), key=_is_teammates) if rows else []

    def _view(self) -> View:
        landed = tuple(branch for branch, has in self._landed.items() if has)
        return View(self._project, self._place.branch, landed=landed)


def _is_rule(row: Row) -> bool:
    return row["category"] == "preferences" and not _is_teammates(row)


def _is_teammates(row: Row) -> bool:
    """The user's own memories always come first."""
    return bool(row["author"])


def _is_open(commitment: Row) -> bool:
    """A commitment is open until two weeks after its last mention, or the last date it names."""
    lapsed = time.time() - COMMITMENT_DAYS * 86400
    due = max(re.findall(r"\d{4}-\d\d-\d\d", commitment["content"]), default="")
    return bool(
        commitment["ts"] / 1000 >= lapsed
        or due >= time.strftime("%Y-%m-%d", time.localtime(lapsed))
    )
