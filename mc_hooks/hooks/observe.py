"""`mc-hook-observe`: spool the event, detach a worker, and print only a guard's hold."""

import os
import sys

from mc_hooks.base import detach, paths
from mc_hooks.hooks import event

TRIGGERS = ("precompact", "stop", "session-end")


def main() -> None:
    """Serve one event from stdin: the end of a turn or of a session, or a compaction."""
    try:
        if (fields := event.read()) and (happened := event.agent().read(fields)):
            given = (argument.removeprefix("--trigger=") for argument in sys.argv[1:])
            event.note(happened, next((t for t in given if t in TRIGGERS), happened.trigger))
            detach.start("mc_hooks.worker")
            if "end" in happened.moments and _has_guard_on_the_end():
                from mc_hooks.hooks import recall

                if output := recall.answer(fields):
                    os.write(sys.stdout.fileno(), event.as_json(output).encode() + b"\n")
    except BaseException:  # Exit code 2 would block the agent. The next run catches up.
        pass


def _has_guard_on_the_end() -> bool:
    """A look at the tool index that costs no import."""
    with open(paths.home("tool-index"), "rb", buffering=0) as index:
        return b"\nend of turn;" in index.readall()
