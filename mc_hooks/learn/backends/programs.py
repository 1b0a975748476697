"""Running an agent's program for a back end, so that nothing of it outlives the call."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping

from mc_hooks.base.settings import Settings
from mc_hooks.learn.backends.protocol import MAX_REPLY_BYTES, CallFailed, Cause


class Program:
    def __init__(self, name: str, title: str, settings: Settings) -> None:
        self._name, self._settings = name, settings
        self._reinstall = f"install {title}, and run `mc-hooks install`"
        self._running: set[subprocess.Popen[bytes]] = set()

    def run(
        self, arguments: list[str], stdin: str, environment: Mapping[str, str]
    ) -> tuple[str, str]:
        """Return its output, and the start of its error output."""
        if not (path := find(self._name, self._settings)):
            detail = f"the {self._name} program was not found"
            raise CallFailed(Cause.SETUP, detail, fix=self._reinstall)
        timeout = self._settings.number("llm-timeout")
        # Files, not pipes: they bound our memory, and no grandchild can keep us waiting on them.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            try:
                process = subprocess.Popen(
                    [path, *arguments],
                    stdin=subprocess.PIPE,
                    stdout=out,
                    stderr=err,
                    cwd=os.path.abspath(os.sep),  # Out of reach of any project's settings.
                    env=environment,
                    start_new_session=True,
                )
            except OSError as error:
                detail = f"cannot run {path}: {error.strerror}"
                raise CallFailed(Cause.SETUP, detail, fix=self._reinstall) from None
            self._running.add(process)
            try:
                process.communicate(stdin.encode("utf-8", "replace"), timeout)
            except subprocess.TimeoutExpired:
                detail = f"{self._name}: no reply within {timeout:g} s"
                raise CallFailed(Cause.TIMEOUT, detail) from None
            finally:
                _kill_with_children(process)
                self._running.discard(process)
            out.seek(0)
            err.seek(0)
            output, complaint = out.read(8 * MAX_REPLY_BYTES), err.read(4096)
        return output.decode(errors="replace"), complaint.decode(errors="replace")

    def close(self) -> None:
        for process in list(self._running):
            _kill_with_children(process)


def find(name: str, settings: Settings) -> str | None:
    """The path that `install` recorded for a program, or else the one on PATH."""
    recorded = settings.text(f"{name}-path")
    return (recorded and shutil.which(recorded)) or shutil.which(name)


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
