"""The notes for each moment of a session, within its budget. Nothing here knows a coding agent."""

from mc_hooks.base import authorship
from mc_hooks.base.project import Place
from mc_hooks.base.settings import Settings
from mc_hooks.recall import relevance, tickets
from mc_hooks.recall.choose import Choice, Chooser
from mc_hooks.recall.render import Notes, Work, fit, inert, size
from mc_hooks.store import projects, recall
from mc_hooks.store.db import Store

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Callable

    from mc_hooks.recall.guards import Guard

MAX_CHARS = 10_000
"""An agent may cut injected context at this many UTF-16 units."""
SUBAGENT_CHARS = 1500
AT_ONCE = 2
"""The most memories that a prompt, a command, a file or a failure brings."""
PROPOSAL_CHARS = 400
"""A bare "yes" is matched by this much of the end of the reply before it."""

_MAX_COUNTED = 1000
_TITLE_CHARS = 100


class Preview:
    def __init__(self, notes: Notes, why_empty: str) -> None:
        self.notes, self.why_empty = notes, why_empty


def preview(
    db: Store, place: Place, moment: str, text: str = "", given: set[str] | None = None
) -> Preview:
    """`text` is the prompt, command, file or error. `given` is what the agent has already."""
    if projects.is_off(db, place):
        return Preview(Notes(moment, []), "this project is switched off")
    recall = Recall(db, place, given)
    match moment:
        case "command":
            held, _ = recall.guard(lambda guard: guard.would_hold(text))
            notes = held if held.chosen else recall.command(text)
        case "file":
            notes = recall.file(text)
        case "failure":
            notes = recall.failure(text)
        case "prompt":
            notes = recall.prompt(text)
        case "subagent":
            notes = recall.subagent(set())
        case _:
            notes = recall.opening()
    if moment == "opening" and not db.settings.number("recall-budget-chars"):
        return Preview(notes, "recall-budget-chars is 0")
    return Preview(notes, "no memory bears on this")


class Recall:
    """Recall at a place, for an agent whose context holds the ids in `given` already.

    `agent` names the coding agent, which decides the instruction files that it has read.
    """

    def __init__(
        self, db: Store, place: Place, given: set[str] | None = None, agent: str = "claude-code"
    ) -> None:
        self._db, self._place, self._agent = db, place, agent
        self._chooser = Chooser(db, place)
        self._given = given or set()

    def opening(self, session: str = "", source: str = "startup") -> Notes:
        """What most turns need, and where the work was left.

        `source` is `startup`, `clear`, `compact` or `resume`. A resumed session has its own
        conversation, and gets only the memories that are new to it.
        """
        from mc_hooks.recall import handoff  # The other moments need not wait for this import.

        if source == "compact":
            work = handoff.after_compaction(self._db, session)
        elif source == "resume":
            work = Work()
        else:
            work = handoff.for_new_session(self._db, self._place, session)
        budget = min(opening_budget(self._db.settings), MAX_CHARS - size(work.text) - 1)
        choices = self._with_caveats(self._chooser.opening(), stale=False)
        choices = self._not_in_instructions(choices)
        count = self._chooser.count(_MAX_COUNTED)
        chosen = fit("opening", choices, budget)
        if _more(count, chosen):
            chosen = fit("opening", choices, budget - len(_more(count, [])))
        return Notes("opening", self._new(chosen), _more(count, chosen), work)

    def task(self, text: str) -> set[str]:
        """The ids of what a subagent's task calls for, whatever its parent was given."""
        return {choice.row["id"] for choice in self._chooser.for_prompt(text)[:AT_ONCE]}

    def subagent(self, for_task: set[str]) -> Notes:
        budget = min(opening_budget(self._db.settings), SUBAGENT_CHARS)
        choices = self._with_caveats(self._chooser.for_task(for_task))
        choices += self._with_caveats(self._chooser.for_subagent(), stale=False)
        return Notes("subagent", fit("subagent", self._not_in_instructions(choices), budget))

    def prompt(
        self,
        text: str,
        turn_before: "Callable[[], tuple[str, str]] | None" = None,
        session: str = "",
    ) -> Notes:
        """`turn_before` gives the last prompt and reply. It is called only for a bare "yes"."""
        said = authorship.own_words(text)
        if turn_before and relevance.is_assent(said):
            asked, replied = turn_before()
            found = self._chooser.for_prompt(replied[-PROPOSAL_CHARS:])
            found = found or self._chooser.for_prompt(authorship.own_words(asked))
            # What was agreed to is a guess, so it brings only its best match.
            choices = [Choice(c.row, "shares rare words with the turn before") for c in found[:1]]
        else:
            choices = self._chooser.for_prompt(said) if said else []
        # If the best matches are in the context already, weaker ones do not take their place.
        notes = self._few("prompt", choices[:AT_ONCE])
        # Claude's plans name their ticket in the title.
        title = authorship.without_machine_text(text)[:_TITLE_CHARS]
        if not (named := tickets.in_text(f"{title} {said[:MAX_CHARS]}")):
            return notes
        from mc_hooks.recall import handoff

        work = handoff.for_tickets(self._db, self._place, session, named, self._given)
        return Notes("prompt", notes.chosen, work=work)

    def command(self, line: str) -> Notes:
        """What is tied to a command line, or to the step that usually follows it."""
        return self._few("command", self._chooser.for_command(line))

    def file(self, path: str) -> Notes:
        """What is tied to a file that is read or edited, or to a folder around it."""
        return self._few("file", self._chooser.for_file(path))

    def failure(self, output: str) -> Notes:
        return self._few("failure", self._chooser.for_error(output)[:AT_ONCE])

    def guard(self, holds: "Callable[[Guard], bool]") -> "tuple[Notes, list[Guard]]":
        """The reason to hold a step, and those of this place's guards that hold it."""
        found = self._chooser.guarding(holds)
        demands = "".join(f"{inert(g.demand())}.\n" for g in found.values() if g.demand())
        return Notes("guard", self._with_caveats(list(found)), demands), list(found.values())

    def folders(self) -> list[str]:
        known = projects.folders(self._db, projects.find(self._db, self._place))
        return [self._place.checkout, *known]

    def _few(self, moment: str, choices: list[Choice]) -> Notes:
        choices = self._not_in_instructions(self._with_caveats(self._new(choices)))
        return Notes(moment, fit(moment, choices, MAX_CHARS)[:AT_ONCE])

    def _with_caveats(self, choices: list[Choice], *, stale: bool = True) -> list[Choice]:
        """Mark stale memories. With `stale=False`, leave them out unless they are pinned."""
        found, kept = recall.findings(self._db, [choice.row for choice in choices]), []
        for choice in choices:
            gone, renamed = found.get(choice.row["id"], (None, None))
            choice.caveat = "; ".join(filter(None, [gone and f"stale: {gone}", renamed]))
            if stale or not gone or choice.reason == "pinned":
                kept.append(choice)
        return kept

    def _not_in_instructions(self, choices: list[Choice]) -> list[Choice]:
        """Leave out what the agent's instruction files say. A caveat is news even then."""
        if not choices:
            return []
        from mc_hooks.recall import instructions

        if not (texts := instructions.load(self._place, self._agent)):
            return choices
        files = instructions.Instructions(texts)
        wordings = ((c, [c.row["content"], c.row["covered"]]) for c in choices)
        return [c for c, texts in wordings if c.caveat or not any(map(files.say, texts))]

    def _new(self, choices: list[Choice]) -> list[Choice]:
        return [choice for choice in choices if choice.row["id"] not in self._given]


def opening_budget(settings: Settings) -> int:
    return min(int(settings.number("recall-budget-chars")), MAX_CHARS)


def _more(count: int, chosen: list[Choice]) -> str:
    """The line that ends an opening, if some of the `count` memories are not in it."""
    left = count - sum(choice.row["category"] != "observation" for choice in chosen)
    number = f"At least {left}" if count == _MAX_COUNTED else str(left)
    noun = "memory" if left == 1 else "memories"
    return f"{number} more {noun}: the mc-hooks `search` tool finds them.\n" if left > 0 else ""
