"""A Claude Code session as the terminal shows it, and as its `/export` saves it."""

import os
import re
from collections.abc import Iterator

from mc_hooks.learn.formats import plain
from mc_hooks.learn.formats.events import Event, Transcript

NAME = "claude-code-text"

_BANNER = re.compile(r"(?m)^[^\w\n\"'`]{1,40}(?:Claude Code v\d|Welcome to Claude Code)")
_PROMPT = re.compile(r"[❯>]\s")
_REPLY = re.compile(r"(?m)^[⏺●]\s")
_FOLDER = re.compile(r"(?m)^[^\w\n]{1,80}?\s(?:cwd: )?(~?/[^\s│…]+)[ ]*(?:│|$)")
_TOOL_CALL = re.compile(r"[A-Z]\w*(?: [A-Z]\w*)?\(|.{1,80} \(MCP\)|User answered |Update Todos")
# A wrapped line may lack its indentation, so only a mark or a blank line starts a block.
_BLOCK_START = re.compile(r"\n(?= ?▐|[❯>⏺●✻※∴─╭]|! )|(?<=\n)\n(?=\S)")
_COLLAPSED = re.compile(r"\(ctrl\+\w\sto\sexpand\)")
_INTRO_CHARS = 4000


def recognises(head: str) -> bool:
    start = head[:_INTRO_CHARS].lstrip("\r\n")
    banner = _BANNER.search(start)
    opens = banner and not plain.is_quoting(start[: banner.start()])
    return bool((opens or _PROMPT.match(start)) and _REPLY.search(head))


def read(source: Transcript) -> Iterator[Event]:
    text = "\n".join(line.rstrip() for line in plain.lines_of(source))
    folder = _FOLDER.search(re.split(r"(?m)^[❯>]", text[:_INTRO_CHARS])[0])
    yield from plain.messages(
        source.name, _said(text), folder=os.path.expanduser(folder[1]) if folder else None
    )


def _said(text: str) -> Iterator[plain.Said]:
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
