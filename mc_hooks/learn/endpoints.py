"""Keeping one project's conversation from another's endpoint.

A project's Claude Code settings can set variables, and a worker inherits them from whichever
session started it. Such a worker serves that project alone.
"""

import contextlib
import json
import os

from mc_hooks.base import files, project
from mc_hooks.base.project import Place
from mc_hooks.base.records import stable_id
from mc_hooks.store import projects
from mc_hooks.store.db import Store

SHARED = "shared"
_ROUTING = (
    "ANTHROPIC_", "OPENAI_", "CLAUDE_CODE_USE_", "CLAUDE_CODE_OAUTH", "CLAUDE_CONFIG_DIR",
    "MC_HOOKS_LLM_B", "MC_HOOKS_AUTO_", "MC_HOOKS_CLAUDE_", "MC_HOOKS_CODEX_", "CODEX_API_KEY",
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY",
)  # fmt: skip


def confinement() -> Place | None:
    """The project whose own endpoint or key is in this process's environment, if any."""
    start = os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()
    for folder in project.ancestors(os.path.realpath(start)):
        if any(os.environ.get(name) == value for name, value in _own_variables(folder).items()):
            return Place(folder)
        if os.environ.get("GEMINI_SESSION_ID") and _has_set_a_variable(folder):
            return Place(folder)
    return None


def name_of(confined_to: Place | None) -> str:
    return stable_id(confined_to.root) if confined_to else SHARED


def may_serve(
    db: Store, confined_to: Place | None, project_id: str | None, *, by_hand: bool
) -> bool:
    """A project with its own endpoint is sent to the usual one only when the user asks."""
    if confined_to:
        return project_id is not None and project_id == projects.find(db, confined_to)
    return by_hand or not any(map(_own_variables, projects.folders(db, project_id)))


def _own_variables(folder: str) -> dict[str, str]:
    if folder == os.path.realpath(os.path.expanduser("~")):  # Those are the user's settings.
        return {}
    found: dict[str, str] = {}
    for name in ("settings.json", "settings.local.json"):
        with contextlib.suppress(Exception):  # Claude Code ignores a broken file too.
            given = json.loads(files.read_text(os.path.join(folder, ".claude", name)))["env"]
            found |= {k: str(v) for k, v in given.items() if k.upper().startswith(_ROUTING)}
    return found


def _has_set_a_variable(folder: str) -> bool:
    """Gemini CLI loads a project's `.env`, and its hooks inherit what is in it."""
    if folder == os.path.realpath(os.path.expanduser("~")):
        return False
    routing = [each for each in os.environ.items() if each[0].upper().startswith(_ROUTING)]
    paths = filter(os.path.isfile, (os.path.join(folder, n) for n in (".env", ".gemini/.env")))
    lines = (line for path in paths for line in files.read_text(path, errors="replace").split("\n"))
    return any(name in line and value in line for line in lines for name, value in routing if value)
