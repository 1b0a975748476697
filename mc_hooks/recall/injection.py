"""The block of notes that a hook event gets, within its budget."""

import re
import time

from mc_hooks.base import settings
from mc_hooks.base.project import Place
from mc_hooks.recall import injected
from mc_hooks.recall.choose import Choice, Chooser
from mc_hooks.store.connection import Database, peek
from mc_hooks.store.recall import Row

HOST_CAP = 10_000
"""Claude Code cuts injected context at this many UTF-16 units."""
SUBAGENT_CHARS = 1500
PROMPT_MEMORIES = 5
ERROR_MEMORIES = 2

_TAG = "mc-hooks-memory"
_CAVEAT = "Notes from earlier sessions. They may be stale, and what the user says now wins."
_FRAME = f"<{_TAG}>\n{_CAVEAT}\n%s</{_TAG}>"


def inject(event: dict[str, str], place: Place) -> str:
    """The context for a hook event, recorded as given."""
    name, session = event.get("hook_event_name", ""), event.get("session_id", "")
    agent = "".join(filter(str.isalnum, event.get("agent_id", ""))) or "-"
    agent = "subagent" if name == "SubagentStart" and agent == "-" else agent
    if name == "SubagentStart" or event.get("source") in ("compact", "clear"):
        injected.clear(session, agent)
    if not (db := peek()):
        return ""
    try:
        text = event.get("prompt") or event.get("error", "")
        chosen = plan(
            db, place, name, text, injected.in_context(session, agent) if session else set()
        )
    finally:
        db.close()
    if chosen:
        injected.record(session, agent, name, [row["id"] for row, _ in chosen])
    return block(chosen)


def plan(db: Database, place: Place, event: str, text: str, given: set[str]) -> list[Choice]:
    """What fits of what the event calls for, without what the session was `given` before."""
    chooser = Chooser(db, place)
    if event in ("SessionStart", "SubagentStart"):
        budget = min(int(settings.number("recall-budget-chars")), HOST_CAP)
        if event == "SubagentStart":
            return _fit(chooser.for_subagent(), set(), min(budget, SUBAGENT_CHARS))
        # A resumed session still holds its opening, so it gets only what is new in it.
        return [
            choice
            for choice in _fit(chooser.opening(), set(), budget)
            if choice[0]["id"] not in given
        ]
    if event == "UserPromptSubmit":
        return _fit(chooser.for_prompt(text)[:PROMPT_MEMORIES], given, HOST_CAP)
    if event == "PostToolUseFailure":
        return _fit(chooser.for_error(text)[:ERROR_MEMORIES], given, HOST_CAP)
    return []


def block(chosen: list[Choice]) -> str:
    return _FRAME % "".join(_line(row) for row, _ in chosen) if chosen else ""


def _fit(choices: list[Choice], given: set[str], budget: int) -> list[Choice]:
    """Whole memories only, each once."""
    kept, seen, room = [], set(given), budget - len(_FRAME % "")
    for row, why in choices:
        size = len(_line(row).encode("utf-16-le")) // 2
        if size <= room and row["id"] not in seen and row["content"] not in seen:
            kept.append((row, why))
            seen |= {row["id"], row["content"]}
            room -= size
    return kept


def _line(row: Row) -> str:
    """One line, with no tag that could close this block or one of the host's around it."""
    text = " ".join("".join(c if c.isprintable() else " " for c in row["content"]).split())
    if "<" in text:
        text = re.sub(r"(?i)<(?= ?/| ?mc-hooks| ?system)", "‹", text)
    return (
        f"- [{row['id']}] {time.strftime('%Y-%m-%d', time.localtime(row['ts'] / 1000))}: {text}\n"
    )
