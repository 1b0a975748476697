"""What the user sees inside the agent: faults and news. The model is given none of it."""

import os
import time

from mc_hooks.agents import Event
from mc_hooks.base import detach, files, paths, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count, one_line
from mc_hooks.base.project import Place
from mc_hooks.base.settings import DEFAULTS, Settings
from mc_hooks.hooks.event import note
from mc_hooks.recall.choose import Chooser
from mc_hooks.recall.injected import USER, Context
from mc_hooks.recall.render import inert
from mc_hooks.store import news, projects, recall
from mc_hooks.store.db import Store
from mc_hooks.store.recall import Row

_STUCK_SECONDS = 3600
_FIRST_CHARS = 48
_MOST_COUNTED = 1000
_SECONDS_BETWEEN_REMINDERS = 3 * 86400


def start_session(event: Event) -> str:
    """Note the new session for the worker, and return the warning for the user, if any."""
    try:  # If this session is killed before its first Stop, it is still caught up on.
        note(event, "start")
        if os.path.exists(paths.hubs()):
            detach.start("mc_hooks.worker", "--sync-first")
    except OSError as error:
        cause = f"nothing can be captured: {paths.home()}: {error.strerror}"
        return warnings.line(cause, "make room on that disk, or make the folder writable")
    try:
        _check_settings()
    except Problem as problem:
        return warnings.line(f"a setting is broken: {problem}", "correct that setting")
    if told := warnings.summary():
        new_faults(event.session)  # Its prompts need not repeat them.
        # These are events and not states, so once is enough.
        warnings.clear(warnings.REPLY, warnings.RECALL, warnings.HELD)
        return told
    if _is_spool_stuck():
        return warnings.line("earlier sessions have not been captured", "run `mc-hooks doctor`")
    return ""


def new_faults(session: str) -> str:
    standing = {f"fault:{topic}": warning for topic, warning in warnings.standing().items()}
    untold = Context(session, USER).first_time(list(standing))
    return " ".join(warnings.line(*standing[key]) for key in untold)


def _check_settings() -> None:
    settings = Settings()
    for name in {*settings.stored, *DEFAULTS} & DEFAULTS.keys():
        settings.lookup(name)
    if patterns := settings.texts("secret-patterns"):
        from mc_hooks.base.secrets import compile_pattern

        for pattern in patterns:
            compile_pattern(pattern)


def _is_spool_stuck() -> bool:
    """A worker that cannot even start leaves no warning, but the notes for it grow old."""
    oldest = time.time() - _STUCK_SECONDS
    for entry in os.scandir(paths.folder("spool")):
        try:
            if entry.name.endswith(".json") and entry.stat().st_mtime < oldest:
                text = files.read_text(entry)
                # The start of a session starts no worker, so its note may wait.
                if '"trigger"' in text and '"start"' not in text:
                    return True
        except (OSError, Problem):
            continue
    return False


def line(db: Store, place: Place, event: Event, given: set[str]) -> str:
    """Return one line on what was learned since the last one, and on what was just `given`."""
    if event.subagent or not db.settings.is_on("notices"):
        return ""
    found = filter(None, (recall.by_id(db, id_) for id_ in given))
    recalled, parts = sorted(found, key=lambda row: -row["ts"]), []
    if {"opening", "prompt"}.intersection(event.moments):
        taught = {f"learned:{row['id']}": row for row in news.taught(db, event.session)}
        untold = Context(event.session, USER).first_time(list(taught))
        if learned := [taught[key] for key in untold]:
            parts.append(_learned(learned))
            recalled = [row for row in recalled if row["id"] not in (new["id"] for new in learned)]
    if "opening" in event.moments:
        parts += _opening(db, place, recalled)
    elif recalled:
        parts.append(f"recalled {_first_of(recalled)}")
    return " · ".join(parts)


def subject(db: Store, id_: str) -> str:
    """Return the stored text, so that the user need not take the model's word for it."""
    from mc_hooks.base.records import cited_id

    return inert(one_line(news.text_of(db, cited_id(id_))))


def _learned(rows: list[Row]) -> str:
    row = max(rows, key=lambda row: bool(row["replaced"]))
    again = "confirmed" if row["confirmations"] > 1 else "learned"
    verb = f"replaced {row['replaced']} with" if row["replaced"] else again
    return f"{verb} {_first_of([row, *(each for each in rows if each is not row)])}"


def _opening(db: Store, place: Place, recalled: list[Row]) -> list[str]:
    parts = []
    if total := max(Chooser(db, place).count(_MOST_COUNTED), len(recalled)):
        stored = f"{'at least ' if total == _MOST_COUNTED else ''}{count(total, 'memory')}"
        newest = f", the newest {_first_of(recalled[:1])}" if recalled else ""
        parts.append(f"recalled {len(recalled)} of {stored}{newest}")
    reminded = paths.home("review-mentioned")
    last = os.path.getmtime(reminded) if os.path.exists(reminded) else 0
    is_due = abs(time.time() - last) > _SECONDS_BETWEEN_REMINDERS
    if is_due and news.awaits_review(db, projects.find(db, place)):
        open(reminded, "wb").close()
        parts.append("something waits in `mc-hooks review`")
    return parts


def _first_of(rows: list[Row]) -> str:
    more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
    return f"{rows[0]['id']} “{inert(one_line(rows[0]['content'], _FIRST_CHARS))}”{more}"
