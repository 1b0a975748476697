"""The processor time of a command, against a Python that does nothing."""

import resource
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.rig import Figure, ratio, seconds

RUNS = 11
TARGETS = {"--help": 6, "list": 5, "search queue": 5}


def measure() -> Iterator[Figure]:
    seconds("mc-hooks", "remember", "The queue lives in PostgreSQL.")
    bare = partial(_processor_seconds, sys.executable, "-c", "pass")
    for words, target in TARGETS.items():
        command = partial(_processor_seconds, "mc-hooks", *words.split())
        command()  # The first run compiles the modules.
        yield f"mc-hooks {words}", ratio(command, bare, RUNS), f"<= {target}"


def _processor_seconds(*command: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
