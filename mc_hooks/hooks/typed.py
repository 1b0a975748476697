"""Running `/mc` for the prompt hook, which is started without the libraries that commands need."""

import os
import subprocess
import sys

from mc_hooks.agents import Event
from mc_hooks.base import project

_SECONDS = 8
"""The agent waits ten seconds for a hook, and then sends the prompt to the model."""


def run(event: Event) -> str:
    """Return what to show the user. Whatever fails, the prompt does not reach the model."""
    try:
        folder = project.of_session(event.project_dir, event.cwd or os.getcwd()).folder
        command = subprocess.Popen(
            [sys.executable, "-E", "-P", "-X", "utf8", "-m", "mc_hooks.cli.slash", event.session],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
        return command.communicate(event.prompt, _SECONDS)[0].strip() or "Done."
    except subprocess.TimeoutExpired:
        return "That takes a while, and goes on in the background. /mc shows how things stand."
    except Exception as error:
        return f"mc-hooks: {error}"
