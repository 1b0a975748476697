"""The text that carries chosen memories to an agent, and how many of them fit a budget."""

import re
import time

from mc_hooks.recall.choose import Choice
from mc_hooks.recall.injected import Context

TAG = "mc-hooks-memory"
"""Capture leaves out whatever stands between these tags, so nothing is learned twice."""

_CAVEAT = "Notes from earlier sessions. They may be stale, and what the user says now wins."
_HELD = (
    "The user asked mc-hooks to hold this step once, so that you read the notes below first. "
    "Follow them. If the step is right as it is, take it again."
)


def inert(text: str) -> str:
    """Return the text as one line, with no tag that could close our block or the agent's."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return re.sub(r"(?i)<(?= ?/| ?mc-hooks| ?system)", "‹", text) if "<" in text else text


def size(text: str) -> int:
    """Return the length in UTF-16 units, which is how Claude Code counts it."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


class Work:
    """A hand-off, and the id of the summary that it leads with."""

    def __init__(self, text: str = "", summary: str = "") -> None:
        self.text, self.summary = text, summary if text else ""


class Notes:
    """The memories that were chosen at one moment, and the text that carries them."""

    def __init__(
        self, moment: str, chosen: list[Choice], last_line: str = "", work: Work | None = None
    ) -> None:
        self.moment = moment
        self.chosen = chosen
        self._work = work or Work()
        lines = "".join(_line(moment, choice) for choice in chosen) + last_line
        block = _framed(moment, lines) if chosen else ""
        self.text = "\n".join(filter(None, [block, self._work.text]))
        self.used = size(block)
        """How much of the budget they take. The note on past work has a budget of its own."""

    def record(self, context: Context, event: str) -> bool:
        """Record that they were injected. Return False if there was no text, or writing failed."""
        if self._work.summary:
            context.record_look_up({self._work.summary})
        reasons = {choice.row["id"]: choice.reason for choice in self.chosen}
        return bool(self.text) and context.record(event, self.moment, reasons, len(self.text))


def fit(moment: str, choices: list[Choice], budget: int) -> list[Choice]:
    """Return the choices that fit the budget. No memory is cut, and no text comes twice."""
    kept, seen, room = [], set(), budget - len(_framed(moment, ""))
    for choice in choices:
        if (content := choice.row["content"]) not in seen and len(content.strip()) < room:
            needed = size(_line(moment, choice))
            if needed <= room:
                kept.append(choice)
                seen.add(content)
                room -= needed
    return kept


def _framed(moment: str, lines: str) -> str:
    return f"<{TAG}>\n{_HELD if moment == 'guard' else _CAVEAT}\n{lines}</{TAG}>"


def _line(moment: str, choice: Choice) -> str:
    row = choice.row
    text = inert(f"{row['content']} ({choice.caveat})" if choice.caveat else row["content"])
    if authors := row["authors"]:
        text = f"(from {', '.join(authors.split())}) {text}"
    if row["once"]:
        text += " (said once)"
    # Where room is short, only a commitment keeps its id and date: it has to be closed in time.
    if moment in ("opening", "subagent") and row["category"] != "commitments":
        return f"- {text}\n"
    day = time.strftime("%Y-%m-%d", time.localtime(row["ts"] / 1000))
    return f"- [{row['id']}] {day}: {text}\n"
