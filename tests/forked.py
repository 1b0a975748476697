"""Runs a command in a process of its own, forked from one that has done the slow imports.

Starting Python and importing would take most of the suite's time. This serves `mc-hooks`, and the
observe hook of a test that waits for the worker. The recall hook, servers, the hooks of a `User`
with `real_hooks`, and everything of a `User` with `installed` start the ordinary way.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__, "tests.preloaded"])


def run(command, stdin, cwd, environment):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_bytes(stdin)
        process = _context.Process(target=_main, args=(command, streams, cwd, environment))
        process.start()
        process.join()
        output = [stream.read_bytes() for stream in streams[1:]]
    return subprocess.CompletedProcess(command, process.exitcode, *output)


def _main(command, streams, cwd, environment):
    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR | os.O_CREAT), number)
    sys.stdin = open(0, encoding="utf-8")  # noqa: SIM115
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(cwd)
    sys.argv = command
    {"mc-hooks": _command, "mc-hook-observe": _hook_then_worker}[command[0]]()


def _command():
    from mc_hooks.cli import main

    main()


def _hook_then_worker():
    """The worker that the hook asks for runs in this process, once the hook has returned."""
    from mc_hooks import worker
    from mc_hooks.base import detach
    from mc_hooks.hooks import observe
    from mc_hooks.learn import spool

    started, start = [], detach.start
    detach.start = started.append
    observe.main()
    detach.start = start
    if started == [worker.__name__]:
        spool.LAG_SECONDS = spool.REPLY_SECONDS = 0  # The test is waiting, so no line is to come.
        worker.main()
