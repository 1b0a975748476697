"""`mc-hook-observe`: spool the event, detach a worker, print nothing."""

import sys

from mc_hooks.base import detach
from mc_hooks.hooks import event

TRIGGERS = {"PreCompact": "precompact", "Stop": "stop", "SessionEnd": "session-end"}


def main() -> None:
    """Serve one PreCompact, Stop, StopFailure or SessionEnd event from stdin."""
    try:
        if fields := event.read():
            event.note(fields, _trigger(fields))
            detach.start("mc_hooks.pipeline.worker")
    except BaseException:  # Exit code 2 would block Claude. The next run catches up.
        pass


def _trigger(fields: dict[str, str]) -> str:
    given = (argument.removeprefix("--trigger=") for argument in sys.argv[1:])
    default = TRIGGERS.get(fields.get("hook_event_name", ""), "stop")
    return next((name for name in given if name in TRIGGERS.values()), default)
