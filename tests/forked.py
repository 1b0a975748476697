"""Runs `mc-hooks` in a process of its own, forked from one that has done the slow imports.

Starting Python and importing would take most of the suite's time. Hooks, workers and servers, and
the commands of a `User` with `installed`, still start the ordinary way.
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
    from mc_hooks.cli import main

    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR | os.O_CREAT), number)
    sys.stdin = open(0, encoding="utf-8")  # noqa: SIM115
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(cwd)
    sys.argv = command
    main()
