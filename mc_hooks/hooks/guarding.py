"""Guards in a live session: each event is a step, and its marks go into the session's record."""

import os

from mc_hooks.agents import Event
from mc_hooks.recall import guards, toolindex

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from mc_hooks.recall.moments import Recall

_EDITING = ("edit", "multiedit", "write", "notebookedit", "apply_patch", "replace", "write_file")


def marks_of(event: Event, index: toolindex.Index) -> dict[str, list[str]]:
    """The marks that an event would leave, by the guard's key. It needs no database."""
    step = _step(event)
    concerned = [each for each in map(guards.Guard, index.guards) if step and each.concerns(*step)]
    if not (step and concerned and event.session):
        return {}
    from mc_hooks.recall.injected import Context

    by_key = {guard.key: guard for guard in concerned}
    for mark, key in Context(event.session).marks():
        if key in by_key:
            by_key[key].note(mark)
    return {key: marks for key, guard in by_key.items() if (marks := guard.marks(*step))}


def serve(event: Event, here: "Recall") -> str:
    """Record the event's marks, and return the reason if it is held."""
    from mc_hooks.recall.injected import Context

    if not (marks := marks_of(event, toolindex.Index())):
        return ""
    names = (event.file, os.path.realpath(event.file)) if event.file else ()
    if names and not any(guards.is_inside(name, here.folders()) for name in names):
        return ""
    context = Context(event.session, event.subagent)
    held, holding = here.guard(lambda guard: guards.is_hold(marks.get(guard.key, [])))
    if not holding:  # The index has the guards of other projects and branches too.
        context.mark(
            [(m, key) for key, left in marks.items() for m in left if m not in guards.HOLDS]
        )
        return ""
    # A hold that left no record would hold for ever.
    is_recorded = context.mark([(marks[guard.key][0], guard.key) for guard in holding])
    return held.text if is_recorded and held.record(context, event.name) else ""


def _step(event: Event) -> tuple[str, str] | None:
    if "end" in event.moments:
        return guards.END, ""
    if event.command and "guard" in event.moments:
        return guards.RUN, event.command + " &" * ("background" in event.fields)
    if event.command and "failure" in event.moments:
        return guards.FAILURE, event.command
    is_edit = "tool" in event.moments and event.fields.get("tool_name", "").lower() in _EDITING
    return (guards.EDIT, event.file) if is_edit else None
