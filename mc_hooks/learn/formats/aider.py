"""Aider's chat history, which holds every chat of one project."""

import re
from collections.abc import Iterator
from itertools import groupby

from mc_hooks.learn.formats import plain
from mc_hooks.learn.formats.events import Event, Transcript

NAME = "aider"
FILE_NAME = ".aider.chat.history.md"

_START = re.compile(r"(?m)^#\saider\schat\sstarted\sat\s")
_QUESTION = re.compile(r"\A/(?:ask|code|architect|context)\s+")


def recognises(head: str) -> bool:
    return bool(_START.match(plain.TERMINAL_CODE.sub("", head[:1000]).lstrip()))


def read(source: Transcript) -> Iterator[Event]:
    folder = str(source.path.absolute().parent) if source.path.name == FILE_NAME else None
    text = "\n".join(plain.lines_of(source))
    # Aider ends its own lines with two spaces, unless an editor took them off. That tells a
    # prompt from a heading in a reply.
    ending = "  " if re.search(r"(?m)^> .*  $", text) else ""
    for chat in _START.split(text + ending)[1:]:
        started, *lines = chat.split("\n")
        yield from plain.messages(
            "aider", _said(lines, plain.date_in(started), ending), folder=folder
        )


def _said(lines: list[str], date: str | None, ending: str) -> Iterator[plain.Said]:
    def role_of(line: str) -> str | None:
        if line.startswith("#### ") and line.endswith(ending):
            return "user"
        return None if line.partition(" ")[0] == ">" else "assistant"

    asked = False
    for role, group in groupby(lines, role_of):
        if role == "user":
            text = _QUESTION.sub("", "\n".join(line[5:].rstrip() for line in group).strip())
            asked = True
            if not re.match(r"/[\w-]+(?:\s|\Z)|!|<blank>\Z|\Z", text):
                yield plain.Said(role, text, date)
        elif role and asked and (text := "\n".join(group).strip()):
            yield plain.Said(role, text, date)
