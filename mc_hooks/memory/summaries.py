"""Keeping each session's summary up to date.

It is put together from two notes, which travel as `described` changes. `written` is what a model
made of the conversation. `outline` needs no model, and covers what the model has not read.
"""

import re

from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import Json
from mc_hooks.memory import outline as outlines
from mc_hooks.memory.apply import apply
from mc_hooks.store import capsules, projects, summaries
from mc_hooks.store import changes as log
from mc_hooks.store.capsules import Capsule
from mc_hooks.store.connection import Database, transaction
from mc_hooks.store.summaries import Summary

TITLE_CHARS = 80
FILES_NAMED = 8


def refresh(db: Database) -> None:
    """Rebuild the summaries of the sessions that have changed since the last call."""
    sessions, mark = summaries.outdated(db)
    if mark:
        with transaction(db) as work:
            for session in sessions:
                rebuild(db, session)
                work.let_others_write()
            summaries.caught_up(db, mark)


def rebuild(db: Database, session: str) -> None:
    """Make a session's summary anew. Call it in a transaction."""
    summaries.save(db, session, _build(db, session))


def describe(db: Database, session: str, notes: Json) -> None:
    apply(db, [log.note(db, "described", session, words=notes)])


def _build(db: Database, session: str) -> Summary | None:
    after = summaries.forgotten_until(db, session)
    capsule = capsules.get(db, session) or _from_journal(db, session)
    if not capsule:
        return None
    written, outline = summaries.note(db, session, "written"), _outline(db, capsule, after)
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


def _outline(db: Database, capsule: Capsule, after: int) -> Json:
    """Return this machine's outline, unless a machine with more of the conversation sent one."""
    own, logged = outlines.of(db, capsule.id, after), summaries.note(db, capsule.id, "outline")
    if logged.get("active", -1) > max(after, own.get("active", -1)):
        return logged
    if own and "files" in logged:  # `keep-activity-days` may have removed the edits since.
        own["files"] = list(dict.fromkeys(own.get("files", []) + logged["files"]))
    is_newer = own.get("active", -1) > logged.get("active", -1)
    # Waiting for the extraction keeps the log to one change for each window, not for each turn.
    if is_newer and capsule.turns and not summaries.awaits_extraction(db, capsule.id):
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


def _from_journal(db: Database, session: str) -> Capsule | None:
    """Stand in for the capsule of a session that has no transcript."""
    for entry in summaries.journal(db, session, last=1):
        before, project = summaries.get(db, session), projects.canonical(db, entry.repo)
        opened = before.opened if before else entry.ts
        return Capsule(session, opened, project=project, agent=entry.agent)
    return None
