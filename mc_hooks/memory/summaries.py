"""Keeping each session's summary up to date.

It is put together from two notes, which travel as `described` changes. `written` is what a model
made of the conversation. `outline` needs no model, and covers what the model has not read.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from mc_hooks.base import authorship
from mc_hooks.base.phrases import clip, one_line
from mc_hooks.base.records import Json, Observation, Window
from mc_hooks.base.secrets import shorten
from mc_hooks.memory.apply import apply
from mc_hooks.store import changes as log
from mc_hooks.store import projects, sessions
from mc_hooks.store.db import Store
from mc_hooks.store.sessions import Capsule, Summary

TITLE_CHARS = 80
FILES_NAMED = 8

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

PARTS = ("goal", "done", "dropped", "left")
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
    sessions.save_summary(db, session, _build(db, session))


def describe(db: Store, session: str, notes: Json) -> None:
    apply(db, [log.note(db, "described", session, words=notes)])


def _build(db: Store, session: str) -> Summary | None:
    after = sessions.forgotten_until(db, session)
    capsule = sessions.get(db, session) or _from_journal(db, session)
    if not capsule:
        return None
    written, outline = sessions.note(db, session, "written"), _outline(db, capsule, after)
    written = written if written.get("through", -1) > after else {}
    active = max(outline.get("active", 0), written.get("through", 0), capsule.closed or 0)
    by_hand = capsule.summary if active > after else None
    parts = _parts(written, outline, by_hand)
    named = written.get("title") or (capsule.intent if capsule.opened > after else None)
    if not parts:
        return None
    return Summary(
        session=session,
        project=capsule.project,
        branch=outline.get("branch") or written.get("branch"),
        agent=capsule.agent,
        opened=capsule.opened,
        active=active,
        title=one_line(named or _first_sentence(next(iter(parts.values()))), TITLE_CHARS),
        content="\n".join(f"{label}: {one_line(text, 2000)}" for label, text in parts.items()),
        files=outline.get("files", []),
        topics=written.get("topics", []),
        by_model=bool(written),
    )


def _outline(db: Store, capsule: Capsule, after: int) -> Json:
    """Return this machine's outline, unless a machine with more of the conversation sent one."""
    own, logged = _outline_of(db, capsule.id, after), sessions.note(db, capsule.id, "outline")
    if logged.get("active", -1) > max(after, own.get("active", -1)):
        return logged
    if own and "files" in logged:  # `keep-activity-days` may have removed the edits since.
        own["files"] = list(dict.fromkeys(own.get("files", []) + logged["files"]))
    is_newer = own.get("active", -1) > logged.get("active", -1)
    # Waiting for the extraction keeps the log to one change for each window, not for each turn.
    if is_newer and capsule.turns and not sessions.awaits_extraction(db, capsule.id):
        describe(db, capsule.id, {"outline": own})
    return own


def _parts(written: Json, outline: Json, by_hand: str | None) -> dict[str, str]:
    has_gone_on = outline.get("active", 0) > written.get("through", -1)
    unread = outline if has_gone_on else {}
    files = outline.get("files", [])
    more = f" and {len(files) - FILES_NAMED} more" if files[FILES_NAMED:] else ""
    parts = {
        "Summary": by_hand,
        "Goal": written.get("goal"),
        "Asked": None if written.get("goal") else outline.get("asked"),
        "Done": written.get("done"),
        "Dropped": written.get("dropped"),
        "Left": written.get("left"),
        "Last asked": unread.get("last_asked"),
        "Last reply": unread.get("closing"),
        "Journal": outline.get("journal"),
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


def _outline_of(db: Store, session: str, after: int) -> Json:
    """Return the outline of what happened after a time. It is empty if nothing did."""

    def said(role: str, *, newest_first: bool) -> list[Observation]:
        found = sessions.messages(db, session, role, after, newest_first=newest_first)
        return list(islice(found, _LOOKED_AT))

    first, last = said("user", newest_first=False), said("user", newest_first=True)
    replies = said("assistant", newest_first=True)
    journal = sessions.journal(db, session, after, _ENTRIES_READ)
    edits = sessions.edits(db, session, after)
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
    path = path.replace("\\", "/")
    around = sorted((folder for folder in folders if path.startswith(folder + "/")), key=len)
    tops = [folder for folder in around if os.path.exists(os.path.join(folder, ".git"))]
    return path.removeprefix((tops or around[:1])[-1] + "/") if around else path


@dataclass(frozen=True)
class SoFar:
    """A session's summary when a call began."""

    written: Json
    times_scrubbed: int

    @property
    def text(self) -> str:
        given = (name for name in ("title", *PARTS) if name in self.written)
        return "\n".join(f"{name}: {self.written[name]}" for name in given)


def so_far(db: Store, window: Window, ts: int) -> SoFar:
    """Return the summary that leads up to a window which ends at `ts`."""
    written = sessions.note(db, window.session, "written")
    leads_up = written.get("through", 0) <= ts
    return SoFar(written if leads_up else {}, sessions.times_scrubbed(db, window.session))


def was_forgotten(db: Store, window: Window, shown: SoFar) -> bool:
    return sessions.times_scrubbed(db, window.session) != shown.times_scrubbed


def keep_written(db: Store, window: Window, shown: SoFar, given: Json, ending: Json) -> None:
    """Store a reply's summary. `ending` has the window's `branch`, and its time as `through`."""
    new = {name: one_line(given.get(name, ""), PART_CHARS) for name in PARTS}
    if not any(new.values()) or window.ts <= sessions.forgotten_until(db, window.session):
        return
    new["title"] = one_line(given.get("title", ""), TITLE_CHARS)
    topics = dict.fromkeys(one_line(topic, 40).lower() for topic in given.get("topics", []))
    note = _filled(new | ending | {"topics": list(topics)[:MAX_TOPICS]})
    current = sessions.note(db, window.session, "written")
    if current and current != shown.written:
        if window.again:
            return
        note = _joined(*sorted([current, note], key=lambda each: each["through"]))
    lasting = {name: current[name] for name in ("title", "goal", "topics") if name in current}
    describe(db, window.session, {"written": lasting | note})


def _joined(earlier: Json, later: Json) -> Json:
    """Join the summaries of two windows that were read without knowing of each other."""
    both = {
        name: shorten(" ".join(dict.fromkeys(_filled_in(name, earlier, later))), PART_CHARS)
        for name in ("done", "dropped")
    }
    lasting = {name: earlier[name] for name in ("title", "goal") if name in earlier}
    return _filled(later | lasting | both)


def _filled_in(name: str, *notes: Json) -> list[str]:
    return [note[name] for note in notes if name in note]


def _filled(note: Json) -> Json:
    return {name: value for name, value in note.items() if value or name == "through"}
