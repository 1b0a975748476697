"""What each moment of a session calls for."""

import re
import time

from mc_hooks.base.project import Place
from mc_hooks.recall import branches, relevance, signatures
from mc_hooks.store import projects, recall
from mc_hooks.store.connection import Database
from mc_hooks.store.recall import Row

COMMITMENT_DAYS = 14
_NOT_COMMITMENTS = "facts preferences decisions procedures bugs_fixed lessons milestones"

Choice = tuple[Row, str]
"""A memory, and why it was chosen."""


class Chooser:
    """Chooses among the memories that may be seen at a place. Every list is best first."""

    def __init__(self, db: Database, place: Place) -> None:
        self._db = db
        self._project = projects.find(db, place)
        self._landed = {"": True, place.branch or "": True}

    def opening(self) -> list[Choice]:
        db, project = self._db, self._project
        own = self._best(_NOT_COMMITMENTS, own=True)
        pinned = self._visible(recall.pinned_memories(db, project))
        preferences = self._preferences()
        owed = self._best("commitments", own=True) + self._best("commitments", own=False)
        general = [row for row in self._best(_NOT_COMMITMENTS, own=False) if row["importance"] >= 8]
        # In turns, so that no kind crowds the others out of the budget.
        return [
            (row, "pinned") for row in (*pinned, *recall.pinned_observations(db, project))
        ] + _in_turns(
            [(row, "a standing preference") for row in preferences],
            [(row, f"importance {row['importance']} in this project") for row in own]
            + [(row, f"importance {row['importance']} everywhere") for row in general],
            [(row, "an open commitment") for row in owed if _is_open(row)],
        )

    def for_subagent(self) -> list[Choice]:
        rules = self._best("decisions procedures lessons", own=True)
        return _in_turns(
            [(row, "a standing preference") for row in self._preferences()],
            [(row, "a rule of this project") for row in rules],
        )

    def for_prompt(self, prompt: str) -> list[Choice]:
        found = relevance.bearing_on(self._db, self._project, prompt)
        return [(m.row, f"shares: {', '.join(m.words)}") for m in found if self._is_visible(m.row)]

    def for_error(self, output: str) -> list[Choice]:
        found: list[Choice] = []
        lines = signatures.of(output)
        for line in lines:
            found += [
                (row, f"fixed: {line}") for row in recall.fixes(self._db, self._project, line)
            ]
        for line in () if found else lines:  # A fix that was only told names its error in its text.
            particular = re.sub(r"\b(?:error|exception|fatal|panic|uncaught)\b", "", line)
            found += [
                (m.row, f"names: {line}")
                for m in relevance.matches(self._db, self._project, particular, 20, 10)
                if m.row["category"] == "bugs_fixed" and m.of_text >= 0.8 and len(m.words) > 1
            ]
        return [(row, why) for row, why in found if self._is_visible(row)]

    def _preferences(self) -> list[Row]:
        found = self._best("preferences", own=True) + self._best("preferences", own=False)
        return sorted(found, key=lambda row: -row["importance"])

    def _best(self, categories: str, *, own: bool) -> list[Row]:
        return self._visible(recall.most_important(self._db, self._project, categories, own=own))

    def _visible(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if self._is_visible(row)]

    def _is_visible(self, row: Row) -> bool:
        if row["exception_on"] is not None and any(
            map(self._applies, row["exception_on"].split(" "))
        ):
            return False
        return row["category"] == "bugs_fixed" or self._applies(row["branch"] or "")

    def _applies(self, branch: str) -> bool:
        if branch not in self._landed:
            self._landed[branch] = branches.has_landed(self._db, self._project, branch)
        return self._landed[branch]


def _in_turns(*lists: list[Choice]) -> list[Choice]:
    longest = max(map(len, lists))
    return [each[place] for place in range(longest) for each in lists if place < len(each)]


def _is_open(commitment: Row) -> bool:
    """Until two weeks after it was due or last mentioned. It is due on the last date it names."""
    lapsed = time.time() - COMMITMENT_DAYS * 86400
    due = max(re.findall(r"\d{4}-\d\d-\d\d", commitment["content"]), default="")
    return bool(
        commitment["ts"] / 1000 >= lapsed
        or due >= time.strftime("%Y-%m-%d", time.localtime(lapsed))
    )
