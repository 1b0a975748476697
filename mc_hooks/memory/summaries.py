"""Keeping each session's summary up to date.

It is put together from what a model has written, and an outline of what the model has not read.
Both travel as `described` changes.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from mc_hooks.base import authorship
from mc_hooks.base.paths import below
from mc_hooks.base.phrases import clip, one_line
from mc_hooks.base.records import Json, Observation, Window
from mc_hooks.base.secrets import shorten
from mc_hooks.memory.apply import apply
from mc_hooks.store import changes as log
from mc_hooks.store import erase, projects, sessions
from mc_hooks.store.db import Store, values_of
from mc_hooks.store.sessions import PARTS, Capsule, Outline, Session, Summary, Written

TITLE_CHARS = 80
FILES_NAMED = 8

PROMPT_CHARS = 240
CLOSING_CHARS = 600
JOURNAL_ENTRIES, JOURNAL_CHARS = 5, 160
MAX_FILES = 200
_ENTRIES_READ, _EDITS_READ = 40, 500
"""Each new turn or entry of a journal rebuilds its summary, so only the latest are read."""
_LOOKED_AT = 20
"""This many messages are read from each end of a session."""
_LEAST_CHARS = 25
"""A shorter message, such as "yes" or "Done.", is used only if no other is near."""
_PIECE = "[!-~]*"
"""A word that is cut in two is dropped, because `mask` could not recognise half a secret."""
_PATH = re.compile(r"\S*/\S+|[\w.-]+\.[A-Za-z]\w{0,5}")

PART_CHARS = 400
MAX_TOPICS = 5


def advance(db: Store) -> None:
    """Rebuild the summaries of the sessions that have changed since the last call."""
    cursor = log.Cursor(db, "summaries")
    if (outdated := sessions.outdated(db, cursor)) or cursor.lags:
        with db.transaction() as work:
            for session in outdated:
                rebuild(db, session)
                work.let_others_write()
            cursor.move()


def rebuild(db: Store, session: str) -> None:
    """Make a session's summary anew. Call it in a transaction."""
    before, now = sessions.summary(db, session), _build(db, sessions.read(db, session))
    if before and now and before.by_model and not now.by_model:  # Forgetting took that part.
        erase.set_to_retell(db, session, owed=True)
    sessions.save_summary(db, session, now)


def describe(db: Store, session: str, note: Written | Outline) -> None:
    filled = {name: value for name, value in values_of(note).items() if value or value == 0}
    name = "written" if isinstance(note, Written) else "outline"
    apply(db, [log.note(db, "described", session, words={name: filled})])


def _build(db: Store, session: Session) -> Summary | None:
    if not (capsule := session.capsule or _from_journal(db, session.id)):
        return None
    after, outline = session.forgotten_until, _outline(db, session)
    written = session.written if session.written.through > after else Written()
    active = max(outline.active, written.through, capsule.closed or 0)
    if not (parts := _parts(written, outline, capsule.summary if active > after else None)):
        return None
    named = written.title or (capsule.intent if capsule.opened > after else None)
    return Summary(
        session=session.id,
        project=capsule.project,
        branch=outline.branch or written.branch,
        agent=capsule.agent,
        opened=capsule.opened,
        active=active,
        title=one_line(named or _first_sentence(next(iter(parts.values()))), TITLE_CHARS),
        content="\n".join(f"{label}: {one_line(text, 2000)}" for label, text in parts.items()),
        files=outline.files,
        topics=written.topics,
        by_model=bool(written),
    )


def _outline(db: Store, session: Session) -> Outline:
    """Return this machine's outline, unless a machine with more of the conversation sent one."""
    own, logged = _outline_of(db, session.id, session.forgotten_until), session.outline
    if logged.active > max(session.forgotten_until, own.active):
        return logged
    if own.active == logged.active:  # The machine that logged it knew the project's folders.
        endings = tuple(f"/{path}" for path in logged.files)
        again = {path for path in own.files if os.path.isabs(path) and path.endswith(endings)}
        own.files = [path for path in own.files if path in logged.files or path not in again]
    if own.active >= 0:  # `keep-activity-days` may have removed the edits since.
        own.files = list(dict.fromkeys(own.files + logged.files))
    is_due = own.active > logged.active and session.capsule and session.capsule.turns
    # Waiting for the extraction keeps the log to one change for each window, not for each turn.
    if is_due and not sessions.awaits_extraction(db, session.id):
        describe(db, session.id, own)
    return own


def _parts(written: Written, outline: Outline, by_hand: str | None) -> dict[str, str]:
    unread = outline if outline.active > written.through else Outline()
    files = outline.files
    more = f" and {len(files) - FILES_NAMED} more" if files[FILES_NAMED:] else ""
    parts = {
        "Summary": by_hand,
        "Goal": written.goal,
        "Asked": None if written.goal else outline.asked,
        "Done": written.done,
        "Dropped": written.dropped,
        "Left": written.left,
        "Last asked": unread.last_asked,
        "Last reply": unread.closing,
        "Journal": outline.journal,
        "Files": ", ".join(files[:FILES_NAMED]) + more,
    }
    return {label: text for label, text in parts.items() if text}


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=.{15})(?:\. |(?<=[?!]) )", text, maxsplit=1)[0]


def _from_journal(db: Store, session: str) -> Capsule | None:
    """Stand in for the capsule of a session that has no transcript."""
    for entry in sessions.journal(db, session, last=1):
        before, project = sessions.summary(db, session), projects.canonical(db, entry.repo)
        opened = before.opened if before else entry.ts
        return Capsule(session, opened, project=project, agent=entry.agent)
    return None


def _outline_of(db: Store, session: str, after: int) -> Outline:
    """Return the outline of what happened after a time. It is empty if nothing did."""

    def said(role: str, *, newest_first: bool) -> list[Observation]:
        found = sessions.messages(db, session, role, after, newest_first=newest_first)
        return list(islice(found, _LOOKED_AT))

    first, last = said("user", newest_first=False), said("user", newest_first=True)
    replies = said("assistant", newest_first=True)
    journal = sessions.journal(db, session, after, _ENTRIES_READ)
    edits = sessions.edits(db, session, after, _EDITS_READ)
    if not (ending := [*last[:1], *replies[:1], *journal[-1:], *edits[-1:]]):
        return Outline()
    latest = max(ending, key=lambda o: o.ts)
    asked, last_asked = (
        _first_informative(map(_request, first)),
        _first_informative(map(_request, last)),
    )
    closing = _first_informative(_flat(o.content) for o in replies)
    entries = (_cut(_flat(o.content), JOURNAL_CHARS) for o in journal[-JOURNAL_ENTRIES:])
    return Outline(
        active=latest.ts,
        branch=latest.branch or None,
        asked=_cut(asked, PROMPT_CHARS),
        last_asked="" if last_asked == asked else _cut(last_asked, PROMPT_CHARS),
        closing=_cut(closing, CLOSING_CHARS),
        journal="; ".join(entries),
        files=_files(db, projects.canonical(db, latest.repo), edits + journal),
    )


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


def _files(db: Store, project: str | None, activity: list[Observation]) -> list[str]:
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
    around = sorted((folder for folder in folders if below(folder, path)), key=len)
    tops = [folder for folder in around if os.path.exists(os.path.join(folder, ".git"))]
    return below((tops or around[:1])[-1], path) if around else path.replace("\\", "/")


def so_far(db: Store, window: Window, ts: int) -> Session:
    """Return a session with only what was written before a window which ends at `ts`."""
    session = sessions.read(db, window.session)
    return session if session.written.through <= ts else replace(session, written=Written())


def for_prompt(written: Written) -> str:
    parts = {"title": written.title} | written.parts()
    return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)


def was_forgotten(db: Store, window: Window, shown: Session) -> bool:
    return sessions.read(db, window.session).times_scrubbed != shown.times_scrubbed


def keep_written(db: Store, window: Window, shown: Session, given: Json, ending: Json) -> None:
    """Store a reply's summary. `ending` has the window's `branch`, and its time as `through`."""
    session = sessions.read(db, window.session)
    parts: Json = {name: one_line(given.get(name, ""), PART_CHARS) for name in PARTS}
    if not any(parts.values()) or window.ts <= session.forgotten_until:
        return
    topics = dict.fromkeys(one_line(topic, 40).lower() for topic in given.get("topics", []))
    title = one_line(given.get("title", ""), TITLE_CHARS)
    new = Written(**parts, **ending, title=title, topics=list(topics)[:MAX_TOPICS])
    current = session.written
    if current and current != shown.written:
        if window.again:
            return
        new = _joined(*sorted([current, new], key=lambda each: each.through))
    new.title, new.goal = new.title or current.title, new.goal or current.goal
    new.topics = new.topics or current.topics
    describe(db, window.session, new)


def _joined(earlier: Written, later: Written) -> Written:
    """Join the summaries of two windows that were read without knowing of each other."""

    def both(*texts: str) -> str:
        return shorten(" ".join(dict.fromkeys(filter(None, texts))), PART_CHARS)

    return replace(
        later,
        title=earlier.title or later.title,
        goal=earlier.goal or later.goal,
        done=both(earlier.done, later.done),
        dropped=both(earlier.dropped, later.dropped),
    )
