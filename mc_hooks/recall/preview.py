"""What a hook would add at a place, without recording it."""

from typing import NamedTuple

from mc_hooks.base import settings
from mc_hooks.base.project import Place
from mc_hooks.recall.moments import Recall
from mc_hooks.recall.notes import Notes
from mc_hooks.store import projects
from mc_hooks.store.connection import Database


class Preview(NamedTuple):
    notes: Notes
    why_empty: str


def preview(
    db: Database, place: Place, moment: str, text: str = "", given: set[str] | None = None
) -> Preview:
    """`text` is the prompt, command, file or error. `given` is what the agent has already."""
    if projects.is_off(db, place):
        return Preview(Notes(moment, []), "this project is switched off")
    recall = Recall(db, place, given)
    match moment:
        case "command":
            held = recall.guard(text, set())
            notes = held if held.chosen else recall.command(text)
        case "file":
            notes = recall.file(text)
        case "failure":
            notes = recall.failure(text)
        case "prompt":
            notes = recall.prompt(text)
        case "subagent":
            notes = recall.subagent()
        case _:
            notes = recall.opening()
    if moment == "opening" and not settings.number("recall-budget-chars"):
        return Preview(notes, "recall-budget-chars is 0")
    return Preview(notes, "no memory bears on this")
