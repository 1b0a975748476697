"""The process that a hook detaches. It captures, extracts what is due, and exits."""

import os
import signal
import sys

from filelock import Timeout

from mc_hooks import errorlog, paths
from mc_hooks.extract import routes
from mc_hooks.locks import lock
from mc_hooks.project import Place


def main() -> None:
    """At most one worker runs, and one waits to run after it, so that no event is stranded."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Lets it end a running `claude`.
    try:
        confined_to = routes.confinement()
        os.environ["MC_HOOKS_HOME"] = paths.folder()
        os.chdir(paths.home())  # Never keep a project's folder in use.
        running = lock("worker")
        with lock(f"waiting-{routes.name_of(confined_to)}").acquire(blocking=False):
            running.acquire()
        try:
            _work(confined_to)
        finally:
            running.release()
    except Timeout:
        pass
    except Exception as error:
        errorlog.record(error)


def _work(confined_to: Place | None) -> None:
    from mc_hooks import pipeline  # Most workers find another waiting, and never get here.
    from mc_hooks.store.database import Damaged

    try:
        pipeline.unattended(confined_to)
    except Damaged:  # It is set aside and reported, and the spool is still there.
        pipeline.unattended(confined_to)


if __name__ == "__main__":
    main()
