"""A scratch home, and timing of whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

from tests.kit import processes, wait_until

Figure = tuple[str, float, str]
"""What was measured, the result, and the target."""


@contextmanager
def scratch_home() -> Iterator[Path]:
    """Out of reach of this machine's own Claude Code, settings and keys."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        environment = {
            "HOME": folder,
            "PATH": os.path.dirname(sys.executable),
            "LANG": "C.UTF-8",
            "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
            "ANTHROPIC_API_KEY": "dummy",
            "MC_HOOKS_LLM_BACKEND": "rules",
        }
        with mock.patch.dict(os.environ, environment, clear=True):
            yield Path(folder)


def seconds(*command: str | Path, stdin: str = "", **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        command,
        input=stdin.encode(),
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - start


def ratio(subject: Callable[[], float], baseline: Callable[[], float], runs: int) -> float:
    """The median over pairs of runs, so that both sides meet the same load."""
    return statistics.median(subject() / baseline() for _ in range(runs))


def wait_for_worker() -> None:
    time.sleep(0.02)
    wait_until(lambda: not processes(b"mc_hooks.worker"), seconds=600)
