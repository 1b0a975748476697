"""The steps of `install` that are the same for every agent."""

import os
import shutil

from mc_hooks import llm
from mc_hooks.base import settings
from mc_hooks.base.records import Json
from mc_hooks.llm import claude, claude_settings
from mc_hooks.setup import claude_code, config, launching
from mc_hooks.store.connection import check_sqlite


def install(target: claude_code.Target) -> Json:
    """Return the `changes` to files, `notes` on what will not work, the `backend` and `payer`."""
    check_sqlite()
    launching.check_location()
    program = shutil.which("claude") or claude.program()
    config.store({"claude-path": program and os.path.abspath(program)})
    # A hook's PATH and environment are not the shell's, so `auto` is decided here.
    with claude_settings.hook_environment():
        chosen = settings.text("llm-backend")
        config.store({"auto-backend": llm.detect() if chosen == "auto" else chosen})
        backend = llm.configured()
        about = {"backend": backend.name, "payer": backend.payer}
    changes = claude_code.install(target)
    return {"changes": changes, "notes": claude_code.notes(target)} | about
