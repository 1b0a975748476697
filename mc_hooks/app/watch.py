"""For assistants without hooks: watching folders, and feeding changes to the one pipeline."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import Timeout

from mc_hooks.app import flow
from mc_hooks.app.opening import open_store
from mc_hooks.base import detach, errorlog, files, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.learn import endpoints
from mc_hooks.learn.capture import Capture, naming
from mc_hooks.learn.formats import history
from mc_hooks.store import transcripts, windows

_TICK_SECONDS = 30
_PATIENCE_SECONDS = 15


def changes(folders: list[Path]) -> Iterator[list[Path]]:
    """The active files, then each set of changed ones, and now and then an empty set."""
    import watchfiles

    seen: dict[Path, tuple[int, int]] = {}
    ticks = watchfiles.watch(*folders, rust_timeout=1000, yield_on_timeout=True, watch_filter=None)
    last = 0.0
    for events in ticks:  # The first scan follows the watch's start, so nothing falls between.
        if events or time.monotonic() - last > _TICK_SECONDS or not last:
            found = (path for folder in folders for path in history.under(folder) if path.is_file())
            states = {path: ((stat := path.stat()).st_size, stat.st_mtime_ns) for path in found}
            changed = [path for path in states if states[path] != seen.get(path)]
            yield changed if last else history.active(changed)
            seen, last = states, time.monotonic()


def feed(changed: list[Path], complain: Callable[[str], object]) -> int:
    """Capture and extract these files as a hook would, except that a new one is due at once.

    Returns how many observations were new.
    """
    with lock("worker"):
        with open_store() as db:
            capture = Capture(db, held=False)
            for path in map(str, changed):
                is_new = not transcripts.sessions_in(db, path)
                try:
                    capture.read(path)
                except (OSError, Problem) as error:
                    complain(naming(path, error))
                if is_new:
                    windows.make_due(db, transcripts.sessions_in(db, path), "observe")
        flow.unattended(endpoints.confinement())
    return capture.added


def daemon_pid() -> int | None:
    note = Path(paths.home("daemon.pid"))
    if not note.exists():
        return None
    try:
        with lock("daemon").acquire(blocking=False):
            return None
    except Timeout:
        return int(note.read_text("utf-8"))


def start_daemon(folders: list[Path]) -> tuple[int, list[Path]]:
    """Follow these folders, or else every assistant's. Returns the process and the folders."""
    if not (folders := folders or history.roots()):
        raise Problem("no assistant's folder was found. Name one with --watch DIR.")
    if running := daemon_pid():
        raise Problem(f"a daemon is already running (process {running}). Stop it with --stop.")
    Path(paths.home("daemon.pid")).unlink(missing_ok=True)
    detach.start("mc_hooks.app.watch", *map(str, folders))
    if not _soon(daemon_pid):
        raise Problem(f"the daemon did not start: {errorlog.last()}")
    return daemon_pid() or 0, folders


def stop_daemon() -> int | None:
    if pid := daemon_pid():
        os.kill(pid, signal.SIGTERM)
        if not _soon(lambda: not daemon_pid()):
            raise Problem(f"the daemon (process {pid}) has not stopped yet")
    return pid


def _soon(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return bool(condition())


def _daemon(folders: list[Path]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with lock("daemon").acquire(timeout=1):
        files.write_text(paths.home("daemon.pid"), str(os.getpid()))
        for changed in changes(folders):
            try:
                feed(changed, errorlog.record)
            except Exception as error:  # A full disk or a locked database will pass.
                errorlog.record(error)


if __name__ == "__main__":
    try:
        _daemon([Path(folder) for folder in sys.argv[1:]])
    except Exception as failure:
        errorlog.record(failure)
