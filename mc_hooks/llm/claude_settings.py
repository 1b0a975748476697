"""The environment that Claude Code gives to its hooks, and so to the worker."""

import contextlib
import json
import os
from collections.abc import Iterator

from mc_hooks.base import files, paths
from mc_hooks.base.errors import Problem

WITHHELD = "CLAUDE_CODE_OAUTH_TOKEN"
"""Claude Code takes this variable out of a hook's environment."""


def variables() -> dict[str, str]:
    """The `env` of the user's Claude Code settings."""
    try:
        given = json.loads(files.read_text(paths.claude("settings.json")))["env"]
        return {name: str(value) for name, value in given.items()}
    except (OSError, Problem, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}  # Claude Code ignores a broken file too.


def variable(name: str) -> str:
    """A variable as `claude` sees it: its settings outrank the shell."""
    return variables().get(name, os.environ.get(name, ""))


@contextlib.contextmanager
def hook_environment() -> Iterator[None]:
    """Give this whole process a hook's variables for a while.

    A project's own settings are left out: they could send the user's key to any server.
    """
    before = dict(os.environ)
    try:
        os.environ.update({k: v for k, v in variables().items() if k and k != "MC_HOOKS_HOME"})
        os.environ.pop(WITHHELD, None)
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
