"""Working through what the hooks left in the spool, and catching up on what they missed."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from mc_hooks.base import clock, errorlog, files, off, paths, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import Json
from mc_hooks.base.secrets import storable
from mc_hooks.learn.capture import Capture, is_in_database, naming
from mc_hooks.learn.formats import claude_code, objects
from mc_hooks.learn.formats.streams import is_database
from mc_hooks.memory import apply
from mc_hooks.store import compacting, ledger, observations, projects, transcripts, upkeep, windows
from mc_hooks.store.db import Store

URGENT = ("precompact", "session-end")
LAG_SECONDS = 0.4
"""How long Claude Code may take to write lines that an event implies."""
REPLY_SECONDS = 2.0
"""How long to wait for a reply that the event says is coming."""
_FOLLOWED_NS = 24 * 3600 * 10**9
"""How long after its last hook a session in a database is checked for more."""

_WORTH_COMPACTING = 0.1
"""Compacting rewrites the whole file, so it waits until this share of the rows has gone."""


def entries() -> list[Path]:
    return sorted(Path(paths.home("spool")).glob("*.json"))


def _follow_missed(capture: Capture) -> None:
    """A hook that found the disk full has left an empty file, named after its transcript."""
    if missed := {str(mark) for mark in Path(paths.home("spool")).glob("*.missed")}:
        from mc_hooks.learn.formats import history

        for path in history.find():
            if paths.missed(str(path)) in missed:
                capture.follow(str(path), None)
        for mark in missed:
            os.remove(mark)


def take_in(db: Store) -> int:
    """Capture every spooled and every grown transcript. Returns how many observations were new."""
    capture = Capture(db, held=False)
    _follow_missed(capture)
    notes = {entry: _load(entry) for entry in entries()}
    named = {entry: note for entry, note in notes.items() if _follow(db, capture, note)}
    latest = {note["transcript_path"]: (entry, note) for entry, note in named.items()}
    for entry, note in latest.values():
        _wait_for_last_lines(note, entry.stat().st_mtime)
    warnings.clear(warnings.TRANSCRIPT)
    for path in dict.fromkeys([*latest, *_grown(db)]):
        _read(capture, path)
    with db.transaction():
        for note in named.values():
            if note["trigger"] in URGENT:
                sessions = transcripts.sessions_in(db, note["transcript_path"])
                windows.make_due(db, [*sessions, note["session_id"]], note["trigger"])
                for session in sessions:
                    upkeep.await_rules(db, session, due=True)
    apply.catch_up(db)  # No follower gets past a new session's change while that waits.
    for entry in notes:  # Last, so that a crash before this only repeats the work.
        entry.unlink(missing_ok=True)
    return capture.added


def capture_now(db: Store, sessions: list[str]) -> None:
    """Capture what hooks have not got to yet, and these sessions' files, without waiting."""
    live, history = Capture(db, held=False), Capture(db, held=True)
    for entry in entries():
        with suppress(FileNotFoundError):  # A worker has just dealt with it.
            if "transcript_path" in (note := _load(entry)):
                _follow(db, live, note)
    for path in _grown(db):
        _read(live, path)
    for path in transcripts.files_of(db, sessions):
        if not transcripts.get(db, path).live:
            _read(history, path)


def _load(entry: Path) -> Json:
    try:
        return {name: storable(text) for name, text in json.loads(entry.read_bytes()).items()}
    except (ValueError, AttributeError):
        return {"skipped": f"the spool entry {entry.name} was unreadable"}


def _follow(db: Store, capture: Capture, note: Json) -> bool:
    """Follow the transcript that a hook has named. Returns False if it is not wanted."""
    if not {"transcript_path", "session_id", "trigger"} <= note.keys():
        ledger.count_skipped(db, 1)
        errorlog.record(note.get("skipped", "a spool entry was incomplete"))
        return False
    folder = note.get("project_dir") or note.get("cwd")
    if folder and projects.is_off(db, Place(folder)):
        off.mark(note["session_id"], for_ever=False)
        return False
    if is_database(path := note["transcript_path"]):  # One session of it, not the whole history.
        note["transcript_path"] = os.path.join(path, os.path.basename(note["session_id"]) or "none")
    capture.follow(note["transcript_path"], note.get("project_dir"))
    return True


def _wait_for_last_lines(note: Json, spooled: float) -> None:
    """Hooks can fire before the last lines are written. Wait for them, but not for long."""
    if note["trigger"] == "start":
        return
    expected = int(note.get("reply_chars") or 0)
    deadline = min(spooled, time.time()) + (REPLY_SECONDS if expected else LAG_SECONDS)
    while time.time() < deadline:
        if expected and _last_reply_chars(note["transcript_path"]) == expected:
            return
        time.sleep(0.03)


def _last_reply_chars(path: str) -> int | None:
    for line in reversed(files.tail_of(path).split(b"\n")[:-1]):
        if (record := objects.object_in(line)).get("type") in ("user", "assistant"):
            role, text = claude_code.message_in(record)
            return len(text) if role == "assistant" else None
    return None


def _grown(db: Store) -> list[str]:
    grown = []
    for path, size, mtime in transcripts.live(db):
        try:
            stat = os.stat(path)
        except OSError:
            if is_in_database(path):
                if time.time_ns() - mtime < _FOLLOWED_NS:
                    grown.append(path)
            elif size:  # It was deleted. One that never existed may still come.
                transcripts.drop(db, path)
            continue
        if stat.st_mtime_ns != mtime or stat.st_size != size:
            grown.append(path)
    return grown


def _read(capture: Capture, path: str) -> None:
    """One unreadable transcript must not hold up the others. It stays on the list."""
    try:
        capture.read(path)
    except FileNotFoundError:
        pass
    except (OSError, Problem) as error:
        cause = f"a session cannot be captured: {naming(path, error)}"
        warnings.put(warnings.TRANSCRIPT, cause, "make that file readable, or move it away")
        errorlog.record_once(naming(path, error))


def remove_old_activity(db: Store) -> None:
    """It looks at every session, so it runs once a day, and again when the setting changes."""
    days = db.settings.number("keep-activity-days")
    occasion = f"{clock.day(clock.now())} {days}"
    if not days or db.state("activity-checked") == occasion:
        return
    until = max(0, clock.now() - int(days * clock.DAY))
    with db.transaction() as work:
        for session in observations.all_sessions(db):
            observations.remove_activity(db, session, until)
            work.let_others_write()
        db.set_state("activity-checked", occasion)
    removed = observations.removed(db)
    since_compacting = removed - int(db.state("activity-compacted") or 0)
    if since_compacting > _WORTH_COMPACTING * observations.count(db):
        with suppress(Problem):  # Another program is reading. The file shrinks when it has done.
            compacting.shrink(db)
        db.set_state("activity-compacted", str(removed))
