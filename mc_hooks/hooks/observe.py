"""`mc-hook-observe`: spool the event, detach a worker, print nothing."""

import sys

from mc_hooks.base import detach
from mc_hooks.hooks import event

TRIGGERS = ("precompact", "stop", "session-end")


def main() -> None:
    """Serve one event from stdin: the end of a turn or of a session, or a compaction."""
    try:
        if (fields := event.read()) and (happened := event.agent().read(fields)):
            given = (argument.removeprefix("--trigger=") for argument in sys.argv[1:])
            event.note(happened, next((t for t in given if t in TRIGGERS), happened.trigger))
            detach.start("mc_hooks.worker")
    except BaseException:  # Exit code 2 would block the agent. The next run catches up.
        pass
