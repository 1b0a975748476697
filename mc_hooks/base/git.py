"""Asking git. It never fetches, and never runs a program that a repository names.

Names may hold any Unicode space or line break, so split the output on git's own separators only.
"""

import os
import subprocess
from collections.abc import Iterator

from mc_hooks.base import paths
from mc_hooks.base.errors import Problem

_SETTINGS = (
    "core.fsmonitor=false",
    "log.showSignature=false",
    "core.quotePath=false",
    "core.bigFileThreshold=1m",
)
_PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color")
_SEARCHES = ("grep", "check-ignore")
"""These exit with 1 when they find nothing."""


class GitFailed(Problem):
    """Git is missing or slow, or cannot tell."""


def text(folder: str, *arguments: str, given: str = "", seconds: int = 20) -> str:
    """Return what git prints in a checkout or a git folder."""
    return _run(folder, arguments, given, seconds, None).decode(errors="replace")


def lines(folder: str, *arguments: str, given: str = "", seconds: int = 30) -> Iterator[str]:
    """Yield the lines of an output that may be too long to hold in memory."""
    import tempfile  # It would slow the hooks.

    with tempfile.TemporaryFile() as output:
        _run(folder, arguments, given, seconds, output.fileno())
        output.seek(0)
        yield from (line.decode(errors="replace").rstrip("\r\n") for line in output)


def _run(
    folder: str, arguments: tuple[str, ...], given: str, seconds: int, output: int | None
) -> bytes:
    if not (program := paths.program("git")):
        raise GitFailed("cannot run git: it is not on PATH")
    # Git checks who owns a repository only if it finds that itself, so `--git-dir` is not used.
    folder = folder.removesuffix(os.sep + ".git")
    settings = (part for setting in _SETTINGS for part in ("-c", setting))
    command, *rest = arguments
    plain = _PLAIN_DIFF if command in ("diff", "log") else ()
    # Inside a git hook, these variables would point at another repository.
    # The user's own settings stay, because `safe.directory` is among them.
    ours = (k for k in os.environ if not k.startswith("GIT_") or k.startswith("GIT_CONFIG_"))
    environment = {name: os.environ[name] for name in ours}
    try:
        done = subprocess.run(
            [program, "-C", folder, *settings, command, *plain, *rest],
            input=given.encode(),
            stdout=output or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment | {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"},
            timeout=seconds,
        )
    except (OSError, ValueError) as error:
        raise GitFailed(f"cannot run git: {getattr(error, 'strerror', error)}") from None
    except subprocess.TimeoutExpired:
        raise GitFailed(f"git took over {seconds} seconds in {folder}") from None
    if done.returncode and not (done.returncode == 1 and command in _SEARCHES):
        cause = " ".join(done.stderr.decode(errors="replace").split())
        raise GitFailed(f"git cannot read {folder}: {cause:.300}")
    return done.stdout
