"""What can be said of a session without a model: its prompts, closing message and files."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from mc_hooks.base import authorship
from mc_hooks.base.phrases import clip, one_line
from mc_hooks.base.records import Json, Observation
from mc_hooks.base.secrets import shorten
from mc_hooks.store import projects, summaries
from mc_hooks.store.connection import Database

PROMPT_CHARS = 240
CLOSING_CHARS = 600
JOURNAL_ENTRIES, JOURNAL_CHARS = 5, 160
MAX_FILES = 200
_ENTRIES_READ = 40
"""Each new entry of a journal rebuilds its summary, so only the latest are read."""
_LOOKED_AT = 20
"""This many messages are read from each end of a session."""
_LEAST_CHARS = 25
"""A shorter message, such as "yes" or "Done.", is used only if no other is near."""
_PIECE = "[!-~]*"
"""A word that is cut in two is dropped, because `mask` could not recognise half a secret."""
_PATH = re.compile(r"\S*/\S+|[\w.-]+\.[A-Za-z]\w{0,5}")


def of(db: Database, session: str, after: int) -> Json:
    """Return the outline of what happened after a time. It is empty if nothing did."""

    def said(role: str, *, newest_first: bool) -> list[Observation]:
        found = summaries.messages(db, session, role, after, newest_first=newest_first)
        return list(islice(found, _LOOKED_AT))

    first, last = said("user", newest_first=False), said("user", newest_first=True)
    replies = said("assistant", newest_first=True)
    journal = summaries.journal(db, session, after, _ENTRIES_READ)
    edits = summaries.edits(db, session, after)
    if not (ending := [*last[:1], *replies[:1], *journal[-1:], *edits[-1:]]):
        return {}
    latest = max(ending, key=lambda o: o.ts)
    asked, last_asked = (
        _first_informative(map(_request, first)),
        _first_informative(map(_request, last)),
    )
    closing = _first_informative(_flat(o.content) for o in replies)
    outline = {
        "active": latest.ts,
        "branch": latest.branch,
        "asked": _cut(asked, PROMPT_CHARS),
        "last_asked": None if last_asked == asked else _cut(last_asked, PROMPT_CHARS),
        "closing": _cut(closing, CLOSING_CHARS),
        "journal": "; ".join(
            _cut(_flat(o.content), JOURNAL_CHARS) for o in journal[-JOURNAL_ENTRIES:]
        ),
        "files": _files(db, projects.canonical(db, latest.repo), edits + journal),
    }
    return {name: value for name, value in outline.items() if value}


def _request(prompt: Observation) -> str:
    """The user's own words, or else the start of the plan or the paste that they sent."""
    text = authorship.without_machine_text(prompt.content)
    if own := _flat(authorship.own_words(text)):
        return own
    start = clip(_flat(authorship.without_preamble(text)), PROMPT_CHARS)
    return re.sub(f"{_PIECE}…$", "…", start)


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return re.sub(rf"{_PIECE}\[…\]{_PIECE}", "[…]", shorten(text, limit))


def _first_informative(texts: Iterator[str]) -> str:
    near = list(islice(filter(None, texts), 3))
    return next((text for text in near if len(text) >= _LEAST_CHARS), near[0] if near else "")


def _flat(text: str) -> str:
    """One line, in which each Markdown heading is a sentence."""
    text = re.sub(r"(?m)^#+ (.*)", lambda line: line[1].rstrip(".: \r") + ".", text)
    return " ".join(re.sub(r"(?m)\*\*|^```\w*", "", text).split())


def _files(db: Database, project: str | None, activity: list[Observation]) -> list[str]:
    """The latest first, and those of the project before any others."""
    named: list[str] = []
    for o in activity:
        subject, paths = str(o.provenance.get("subject", "")), o.provenance.get("paths")
        named += map(str, paths) if isinstance(paths, list) else []
        named += [subject] if len(subject) < 300 and _PATH.fullmatch(subject) else []
    folders = projects.folders(db, project) if named else []
    found = (one_line(relative(path, folders)) for path in dict.fromkeys(reversed(named)))
    return sorted(dict.fromkeys(found), key=os.path.isabs)[:MAX_FILES]


def relative(path: str, folders: list[str]) -> str:
    """A path from the top of its checkout, so that it is the same in every worktree and clone."""
    path = path.replace("\\", "/")
    around = sorted((folder for folder in folders if path.startswith(folder + "/")), key=len)
    tops = [folder for folder in around if os.path.exists(os.path.join(folder, ".git"))]
    return path.removeprefix((tops or around[:1])[-1] + "/") if around else path
