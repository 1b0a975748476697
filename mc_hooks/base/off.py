"""Sessions that must not be read. A note of each is kept, so that no later catch-up reads it."""

import os
import time

from mc_hooks.base import paths

FOR_EVER = 1 << 62


def disabled() -> bool:
    """Whether this process is in a session that was started with `MC_HOOKS_DISABLE=1`.

    A value that makes no sense also counts: whoever set it may have meant to keep a secret.
    """
    if not (given := os.environ.get("MC_HOOKS_DISABLE", "").strip()):
        return False
    from mc_hooks.base.settings import boolean  # It would slow the hooks.

    return boolean(given) is not False


def mark(session: str, *, for_ever: bool) -> None:
    """Rule out a whole session, or what it has said until now."""
    mark_until(session, FOR_EVER if for_ever else int(time.time() * 1000))


def mark_until(session: str, ts: int) -> None:
    if ts > until(session):
        paths.folder("off")
        with open(paths.session_file("off", session), "wb") as note:
            note.write(b"" if ts == FOR_EVER else b"%d" % ts)


def lines_of(session: str) -> str:
    return paths.session_file("off", session) + ".lines"


def note_lines(session: str, transcript: str) -> None:
    """Keep the ids of its lines, by which a fork is known elsewhere, or once the file is gone."""
    if os.path.isfile(transcript):
        with open(transcript, "rb") as lines, open(lines_of(session), "wb") as note:
            for line in lines:
                for rest in line.split(b'"uuid":')[1:]:
                    id_ = rest[:102].lstrip(b' "').partition(b'"')[0]
                    note.write(b'"uuid":"%s"\n' % id_ if id_.replace(b"-", b"").isalnum() else b"")


def marked() -> set[str]:
    """Return the file names of the sessions that are wholly or partly ruled out."""
    folder = paths.home("off")
    return (
        {name for name in os.listdir(folder) if "." not in name} if os.path.isdir(folder) else set()
    )


def until(session: str) -> int:
    """Events of the session up to this time are ruled out."""
    try:
        with open(paths.session_file("off", session), "rb") as note:
            time_ = note.read()
    except (FileNotFoundError, NotADirectoryError):
        return -1
    return int(time_) if time_.isdigit() else FOR_EVER
