"""Chats that tools save as text: Aider's history, SpecStory's Markdown, Claude Code's terminal."""

import os
import re
from collections.abc import Iterator
from itertools import groupby

from mc_hooks.base import authorship
from mc_hooks.learn.formats import plain
from mc_hooks.learn.formats.events import Event, Format, Transcript
from mc_hooks.learn.formats.history import SPECSTORY_FOLDER

_AIDER_FILE = ".aider.chat.history.md"
_AIDER_START = re.compile(r"(?m)^#\saider\schat\sstarted\sat\s")
_QUESTION = re.compile(r"\A/(?:ask|code|architect|context)\s+")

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


_BANNER = re.compile(r"(?m)^[^\w\n\"'`]{1,40}(?:Claude Code v\d|Welcome to Claude Code)")
_PROMPT = re.compile(r"[❯>]\s")
_REPLY = re.compile(r"(?m)^[⏺●]\s")
_FOLDER = re.compile(r"(?m)^[^\w\n]{1,80}?\s(?:cwd: )?(~?/[^\s│…]+)[ ]*(?:│|$)")
_TOOL_CALL = re.compile(r"[A-Z]\w*(?: [A-Z]\w*)?\(|.{1,80} \(MCP\)|User answered |Update Todos")
# A wrapped line may lack its indentation, so only a mark or a blank line starts a block.
_BLOCK_START = re.compile(r"\n(?= ?▐|[❯>⏺●✻※∴─╭]|! )|(?<=\n)\n(?=\S)")
_COLLAPSED = re.compile(r"\(ctrl\+\w\sto\sexpand\)")
_INTRO_CHARS = 4000


def _is_aider(head: str) -> bool:
    return bool(_AIDER_START.match(plain.TERMINAL_CODE.sub("", head[:1000]).lstrip()))


def _read_aider(source: Transcript) -> Iterator[Event]:
    folder = str(source.path.absolute().parent) if source.path.name == _AIDER_FILE else None
    text = "\n".join(plain.lines_of(source))
    # Aider ends its own lines with two spaces, unless an editor took them off. That tells a
    # prompt from a heading in a reply.
    ending = "  " if re.search(r"(?m)^> .*  $", text) else ""
    for chat in _AIDER_START.split(text + ending)[1:]:
        started, *lines = chat.split("\n")
        said = _said_to_aider(lines, plain.date_in(started), ending)
        yield from plain.messages("aider", said, folder=folder)


def _said_to_aider(lines: list[str], date: str | None, ending: str) -> Iterator[plain.Said]:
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


def _is_specstory(head: str) -> bool:
    first = _LABEL.search(head)
    intro = head[: first.start()] if first else ""
    return bool(first) and intro.count("\n") <= _MAX_INTRO_LINES and not plain.is_quoting(intro)


def _read_specstory(source: Transcript) -> Iterator[Event]:
    intro, *turns = _LABEL.split("\n".join(plain.lines_of(source)))
    title = re.search(r"(?m)^#+ (.+)", intro)
    above = source.path.absolute().parent.parent
    folder = str(above.parent) if above.name == SPECSTORY_FOLDER else None
    said = _said_in_specstory(turns, plain.date_in(intro))
    yield from plain.messages(source.name, said, title=title and title[1], folder=folder)


def _said_in_specstory(turns: list[str], date: str | None) -> Iterator[plain.Said]:
    for name, aside, body in zip(turns[::3], turns[1::3], turns[2::3], strict=True):
        date = plain.date_in(aside) or date
        text = _MACHINE_LINE.sub("", authorship.without(_MACHINE_TAG, body)).strip()
        text = re.sub(r"\n{3,}", "\n\n", text)
        if text and "sidechain" not in aside and not text.startswith(_NOTICES):
            yield plain.Said("user" if name == "User" else "assistant", text, date)


def _is_terminal(head: str) -> bool:
    start = head[:_INTRO_CHARS].lstrip("\r\n")
    banner = _BANNER.search(start)
    opens = banner and not plain.is_quoting(start[: banner.start()])
    return bool((opens or _PROMPT.match(start)) and _REPLY.search(head))


def _read_terminal(source: Transcript) -> Iterator[Event]:
    text = "\n".join(line.rstrip() for line in plain.lines_of(source))
    shown = _FOLDER.search(re.split(r"(?m)^[❯>]", text[:_INTRO_CHARS])[0])
    folder = os.path.expanduser(shown[1]) if shown else None
    yield from plain.messages(source.name, _said_in_terminal(text), folder=folder)


def _said_in_terminal(text: str) -> Iterator[plain.Said]:
    """A prompt counts once it is answered. The others were typed into a shell, or never sent."""
    prompts: list[plain.Said] = []
    previous = ""
    for block in _BLOCK_START.split(text):
        words = _words(block)
        if _BANNER.match(block):
            prompts = []
        elif _PROMPT.match(block) and not previous.startswith("───"):
            if words and not re.fullmatch(r"/[\w:-]+", words):
                prompts.append(plain.Said("user", words))
        elif _REPLY.match(block):
            yield from prompts
            prompts = []
            if words and not _TOOL_CALL.match(words):
                yield plain.Said("assistant", words)
        previous = block.rstrip().rpartition("\n")[2]


def _words(block: str) -> str:
    """Return a block's text without its mark, its indentation, and the results under it."""
    lines = block[2:].partition("⎿")[0].split("\n")
    return "\n".join(x.removeprefix("  ") for x in lines if not _COLLAPSED.search(x)).strip()


FORMATS = (
    Format("aider", _is_aider, _read_aider),
    Format("specstory", _is_specstory, _read_specstory),
    Format("claude-code-text", _is_terminal, _read_terminal),
)
