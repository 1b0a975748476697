"""Starting a process that outlives its parent and holds none of its pipes."""

import os
import sys

from mc_hooks.base import paths


def leave_project() -> None:
    """Change to our own folder, so that a background process keeps no project's folder in use."""
    os.environ["MC_HOOKS_HOME"] = paths.folder()
    os.chdir(paths.home())


def start(module: str, *arguments: str) -> int:
    """Run one of our modules in a session of its own, and return its process id."""
    # -E and -P keep a project's own files and PYTHONPATH from standing in for our imports.
    command = [sys.executable, "-E", "-P", "-m", module, *arguments]
    if sys.platform != "win32":
        quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
        try:
            return os.posix_spawn(command[0], command, os.environ, file_actions=quiet, setsid=True)
        except NotImplementedError:
            pass
    import subprocess

    null = subprocess.DEVNULL
    flags = sum(
        getattr(subprocess, name, 0) for name in ("CREATE_NO_WINDOW", "CREATE_NEW_PROCESS_GROUP")
    )
    return subprocess.Popen(
        command, stdin=null, stdout=null, stderr=null, start_new_session=True, creationflags=flags
    ).pid
