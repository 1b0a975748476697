"""The Markdown that SpecStory saves from Cursor, Copilot and agents in the terminal."""

import re
from collections.abc import Iterator

from mc_hooks.base import authorship
from mc_hooks.learn.formats import plain
from mc_hooks.learn.formats.events import Event, Transcript

NAME = "specstory"
FOLDER_NAME = ".specstory"

_LABEL = re.compile(r"(?m)^_\*\*(User|Agent|Assistant)\b([^\n]{0,200})\*\*_[ \t\r]*$")
_MACHINE_TAG = authorship.named(
    r"tool-use|think|details|system-reminder|task-notification|environment_context|ide_\w+"
    r"|command-name|command-message|local-command-\w+|bash-\w+"
)
_MACHINE_LINE = re.compile(
    r"(?m)^(?:---+|_(?:Tools used|Opened file): .*_|Tool use: \*\*.*|\[Request interrupted .*) *$"
)
_NOTICES = ("Caveat: The messages below", "This session is being continued", "# AGENTS.md instr")
_MAX_INTRO_LINES = 30


def recognises(head: str) -> bool:
    first = _LABEL.search(head)
    intro = head[: first.start()] if first else ""
    return bool(first) and intro.count("\n") <= _MAX_INTRO_LINES and not plain.is_quoting(intro)


def read(source: Transcript) -> Iterator[Event]:
    intro, *turns = _LABEL.split("\n".join(plain.lines_of(source)))
    title = re.search(r"(?m)^#+ (.+)", intro)
    above = source.path.absolute().parent.parent
    yield from plain.messages(
        source.name,
        _said(turns, plain.date_in(intro)),
        title=title[1] if title else None,
        folder=str(above.parent) if above.name == FOLDER_NAME else None,
    )


def _said(turns: list[str], date: str | None) -> Iterator[plain.Said]:
    for name, aside, body in zip(turns[::3], turns[1::3], turns[2::3], strict=True):
        date = plain.date_in(aside) or date
        text = _MACHINE_LINE.sub("", authorship.without(_MACHINE_TAG, body)).strip()
        text = re.sub(r"\n{3,}", "\n\n", text)
        if text and "sidechain" not in aside and not text.startswith(_NOTICES):
            yield plain.Said("user" if name == "User" else "assistant", text, date)
