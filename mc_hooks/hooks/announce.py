"""What a session opens with, if something keeps mc-hooks from remembering."""

import os
import time

from mc_hooks.base import files, paths, settings, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.hooks import event

_STUCK_SECONDS = 3600
_DOCTOR = "run `mc-hooks doctor`"


def start_session(fields: dict[str, str]) -> str | None:
    """Note the new session for the worker, and return the warning for the user, if any."""
    try:  # If this session is killed before its first Stop, it is still caught up on.
        event.note(fields, "start")
    except OSError as error:
        cause = f"nothing can be captured: {paths.home()}: {error.strerror}"
        return warnings.line(cause, "make room on that disk, or make the folder writable")
    try:
        _check_settings()
    except Problem as problem:
        return warnings.line(f"a setting is broken: {problem}", "correct that setting")
    if told := warnings.summary():
        warnings.clear(warnings.REPLY)  # It is an event and not a state, so once is enough.
        return told
    if _is_spool_stuck():
        return warnings.line("earlier sessions have not been captured", _DOCTOR)
    return None


def _check_settings() -> None:
    path = paths.home("config.toml")
    stored = settings.parse(files.read_text(path)) if os.path.exists(path) else {}
    for name in settings.DEFAULTS:
        if name in stored or settings.variable(name) in os.environ:
            settings.lookup(name)
    if patterns := settings.texts("secret-patterns"):
        from mc_hooks.base.secrets import compile_pattern

        for pattern in patterns:
            compile_pattern(pattern)


def _is_spool_stuck() -> bool:
    """A worker that cannot even start leaves no warning, but the notes for it grow old."""
    for entry in os.scandir(paths.folder("spool")):
        try:
            is_old = entry.stat().st_mtime < time.time() - _STUCK_SECONDS
            # Only the other events start a worker, so a note of a session's start may wait.
            if is_old and entry.name.endswith(".json") and '"start"' not in files.read_text(entry):
                return True
        except (OSError, Problem):
            continue
    return False
