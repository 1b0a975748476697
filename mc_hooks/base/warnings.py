"""What the user is told when a session opens: a cause and its fix, one file for each topic.

They are files, because the database may be the very thing that cannot be used.
"""

import os

from mc_hooks.base import files, paths

_MOST_SERIOUS_FIRST = (
    CAPTURE := "capture",
    TRANSCRIPT := "transcript",
    HELD := "held",
    BACKEND := "backend",
    WINDOW := "window",
    BUDGET := "budget",
    REPLY := "reply",
    RECALL := "recall",
    SYNC := "sync",
    MASKING := "masking",
    FOLLOWER := "follower",
)


def put(topic: str, cause: str, fix: str) -> None:
    """Replace a topic's warning. This never fails: a full disk must not hide the first error."""
    from contextlib import suppress

    from mc_hooks.base import errorlog

    text = "\n".join(errorlog.masked(" ".join(part.split())) for part in (cause, fix))
    with suppress(OSError):
        files.write_text(os.path.join(paths.folder("warnings"), topic), text)


def clear(*topics: str) -> None:
    for topic in topics:
        try:  # noqa: SIM105 (Importing contextlib would slow the hooks.)
            os.unlink(paths.home("warnings", topic))
        except OSError:
            pass


def standing() -> dict[str, tuple[str, str]]:
    """The cause and the fix of each topic that has a warning, the most serious first."""
    found, folder = {}, paths.home("warnings")
    for topic in _MOST_SERIOUS_FIRST:
        if text := paths.text_of(f"{folder}/{topic}"):
            cause, _, fix = text.partition("\n")
            found[topic] = cause, fix
    return found


def line(cause: str, fix: str) -> str:
    return f"{cause.rstrip('.')}. To fix it, {fix}."


def summary() -> str | None:
    return " ".join(line(*warning) for warning in standing().values()) or None
