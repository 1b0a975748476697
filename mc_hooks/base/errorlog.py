"""`errors.log`: the errors of hooks and background work, which no terminal shows."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable

from mc_hooks.base import clock, paths
from mc_hooks.base.errors import Problem

MAX_BYTES = 256 * 1024


def explain(error: BaseException) -> str:
    """One line for the user, whatever was raised."""
    if isinstance(error, Problem):
        return str(error)
    if isinstance(error, sqlite3.OperationalError):
        return f"cannot use {paths.home('memory.db')}: {error}"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return f"unexpected {type(error).__name__}: {error} (details in {paths.home('errors.log')})"


def report(error: Exception, typed: Iterable[str] = ()) -> str:
    """Return one line for the user, and log the error unless it was the user's own mistake.

    `typed` holds the words of the command line. Any other missing file is a real fault.
    """
    mistyped = isinstance(error, FileNotFoundError | IsADirectoryError) and any(
        os.path.realpath(os.path.expanduser(word)) == os.path.realpath(str(error.filename))
        for word in typed
    )
    if not (mistyped or isinstance(error, Problem)):
        record(error)
    return explain(error)


def masked(text: str) -> str:
    """The text without secrets, unless the masking's own settings are the error."""
    from mc_hooks.base.secrets import Masker  # Every command loads this module, and few log.

    with contextlib.suppress(Problem):
        return Masker().text(text)
    return text


def record(what: str | BaseException, opening: str = "") -> None:
    """Append an entry. This never fails: a full disk must not hide the first error."""
    import traceback

    entry = _headline(what, opening)
    if not isinstance(what, str | Problem | OSError | sqlite3.OperationalError):
        entry += "\n" + "".join(traceback.format_tb(what.__traceback__)).rstrip()
    entry = masked(entry)
    with contextlib.suppress(OSError):
        path = os.path.join(paths.folder(), "errors.log")
        if os.path.exists(path) and os.path.getsize(path) > MAX_BYTES:
            os.replace(path, f"{path}.1")
        with open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"{clock.minute(clock.now())} {entry[:4000]}\n")


def record_once(what: str | BaseException, opening: str = "") -> None:
    """Log a lasting fault once a day, although every call reports it."""
    entry, today = masked(_headline(what, opening)), clock.day(clock.now())
    if not any(line.startswith(today) and line.endswith(entry) for line in latest()):
        record(what, opening)


def _headline(what: str | BaseException, opening: str) -> str:
    return " ".join((opening + (what if isinstance(what, str) else explain(what))).split())


def last() -> str | None:
    return next(iter(latest(1)), None)


def latest(limit: int | None = None) -> list[str]:
    """The first lines of the newest entries, newest first."""
    lines = paths.text_of(paths.home("errors.log")).splitlines()
    return [line for line in reversed(lines) if line[:1].isdigit()][:limit]
