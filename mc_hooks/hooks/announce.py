"""Telling the worker of a new session, and warning the user when something is broken."""

import os
import time

from mc_hooks.agents import Event
from mc_hooks.base import detach, files, paths, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.settings import DEFAULTS, Settings
from mc_hooks.hooks import event
from mc_hooks.recall.injected import Context

_STUCK_SECONDS = 3600
_DOCTOR = "run `mc-hooks doctor`"


def start_session(happened: Event) -> str | None:
    """Note the new session for the worker, and return the warning for the user, if any."""
    try:  # If this session is killed before its first Stop, it is still caught up on.
        event.note(happened, "start")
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
        new_faults(happened.session)  # Its prompts need not repeat them.
        # These are events and not states, so once is enough.
        warnings.clear(warnings.REPLY, warnings.RECALL, warnings.HELD)
        return told
    if _is_spool_stuck():
        return warnings.line("earlier sessions have not been captured", _DOCTOR)
    return None


def new_faults(session: str) -> str:
    standing = {f"fault:{topic}": warning for topic, warning in warnings.standing().items()}
    return " ".join(warnings.line(*standing[key]) for key in untold(session, list(standing)))


def untold(session: str, keys: list[str]) -> list[str]:
    """Return those that the session's user has not been told. From now on they count as told."""
    user = Context(session, "user")
    told = user.holds() if keys else set()
    if new := [key for key in keys if key not in told]:
        user.record_look_up(set(new))
    return new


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
                note = files.read_text(entry)
                # The start of a session starts no worker, so its note may wait.
                if '"trigger"' in note and '"start"' not in note:
                    return True
        except (OSError, Problem):
            continue
    return False
