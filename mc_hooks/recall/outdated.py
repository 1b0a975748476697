"""Telling a running session that a memory that it was given has changed."""

from mc_hooks.base.phrases import clip
from mc_hooks.base.project import Place
from mc_hooks.recall import injected
from mc_hooks.recall.choose import Choice
from mc_hooks.recall.render import TAG, Notes, fit, inert
from mc_hooks.store import news, projects, recall
from mc_hooks.store.db import Store

_AT_ONCE = 5
_OLD_CHARS, _NEW_CHARS = 160, 3000


def tell(db: Store, place: Place, context: injected.Context, event: str) -> str:
    """Return what no longer holds and what holds instead. Each change is told once."""
    entries = (each for each in injected.of_session(context.session) if each.agent == context.agent)
    given_at = {id_: each.ts for each in entries for id_ in each.ids}
    rows = news.corrected(db, list(given_at))
    held = context.holds() if rows else set()
    changed = [
        row
        for row in rows
        if row["id"] in held
        if row["status"] != "current" or row["corrected"] > given_at[row["id"]]
        if _state(row) not in held and not (row["retired"] and news.was_merged(db, row["id"]))
    ][:_AT_ONCE]
    if not changed:
        return ""
    context.record_look_up(set(map(_state, changed)))
    successors = filter(None, (news.successor(db, row) for row in changed))
    new = [row for row in successors if row in changed or row["id"] not in held]
    seen = recall.seen(db, recall.View(projects.find(db, place), place.branch), new)
    choices = [Choice(row, "corrects what was given") for row in seen]
    notes = Notes("prompt", fit("prompt", choices, _NEW_CHARS))
    notes.record(context, event)
    lines = "".join(map(_line, changed))
    return f"<{TAG}>\nNotes that you were given have changed.\n{lines}</{TAG}>\n{notes.text}"


def _state(row: recall.Row) -> str:
    return f"{row['id']}@{row['status']}{row['corrected']}"


def _line(row: recall.Row) -> str:
    if row["status"] == "current":
        return f"- [{row['id']}] holds as it is worded below, whatever you were told before.\n"
    text = inert(clip(row["content"], _OLD_CHARS))
    return f"- [{row['id']}] is {row['status']}, so do not act on it: {text}\n"
