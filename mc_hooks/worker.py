"""The process that a hook detaches. It captures, extracts what is due, and exits."""

import gc
import os
import signal
import sys

from mc_hooks.base import detach, errorlog, paths, warnings
from mc_hooks.base.locks import next_in_line
from mc_hooks.base.project import Place
from mc_hooks.learn import endpoints

_SYNC_SECONDS = 15 * 60


def main() -> None:
    """At most one worker runs, and one waits to run after it, so that no event is stranded."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Lets it end a running `claude`.
    try:
        confined_to = endpoints.confinement()
        detach.leave_project()
        if "--sync-first" in sys.argv:  # A session has started, and its next prompt may need it.
            _sync()
        with next_in_line("worker", endpoints.name_of(confined_to)) as our_turn:
            if our_turn:
                _work(confined_to)
        if our_turn:  # A slow hub must not hold up the next worker.
            _sync()
    except Exception as error:
        errorlog.record(error)
        cause = f"nothing new is remembered: {errorlog.explain(error)}"
        warnings.put(warnings.CAPTURE, cause, f"{_fix_for(error)}, then run `mc-hooks drain`")


def _sync() -> None:
    """Exchange with the hubs, if there are any. A failure here stops nothing else."""
    if not os.path.exists(paths.hubs()):
        return
    from threading import Timer

    from mc_hooks.app.opening import open_store
    from mc_hooks.features.sync import rounds

    # A hub that hangs must not leave a process behind. An exchange may be killed at any moment.
    deadline = Timer(_SYNC_SECONDS, os._exit, [1])
    deadline.start()
    try:
        with next_in_line("unattended-sync") as our_turn:
            if our_turn:
                with open_store() as db:
                    rounds.run(db)
    except Exception as error:
        errorlog.record(error)
        cause = f"nothing is synced: {errorlog.explain(error)}"
        warnings.put(warnings.SYNC, cause, "correct that, then run `mc-hooks sync`")
    finally:
        deadline.cancel()


def _fix_for(error: Exception) -> str:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith("SQLITE_BUSY"):
        return "close the program that keeps memory.db locked"
    if isinstance(error, OSError) or code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return "make room on the disk, and check the file's permissions"
    return "follow `mc-hooks doctor`"


def _work(confined_to: Place | None) -> None:
    from mc_hooks.app import flow  # Most workers find another waiting, and never get here.
    from mc_hooks.base.errors import Damaged

    try:
        flow.unattended(confined_to)
    except Damaged:  # It is set aside and reported, and the spool is still there.
        flow.unattended(confined_to)


if __name__ == "__main__":
    main()
    gc.freeze()  # Collecting garbage on the way out would take a fifth of the time.
