"""Keeping one project's conversation from another's endpoint.

A project's Claude Code settings can set variables, and a worker inherits them from whichever
session started it. Such a worker serves that project alone.
"""

import json
import os

from mc_hooks.base import files, paths, project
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


def variables_in(settings_file: str) -> dict[str, str]:
    try:
        given = json.loads(files.read_text(settings_file))["env"]
        return {name: str(value) for name, value in given.items()}
    except Exception:  # Claude Code ignores a broken file too.
        return {}


def variable(name: str) -> str:
    """A variable as `claude` sees it: the user's settings outrank the shell."""
    return variables_in(paths.claude("settings.json")).get(name, os.environ.get(name, ""))


def _own_variables(folder: str) -> dict[str, str]:
    if folder == os.path.realpath(os.path.expanduser("~")):  # Those are the user's settings.
        return {}
    stem = os.path.join(folder, ".claude", "settings")
    given = variables_in(f"{stem}.json") | variables_in(f"{stem}.local.json")
    return {name: value for name, value in given.items() if name.upper().startswith(_ROUTING)}


def _has_set_a_variable(folder: str) -> bool:
    """Gemini CLI loads a project's `.env`, and its hooks inherit what is in it."""
    if folder == os.path.realpath(os.path.expanduser("~")):
        return False
    routing = [each for each in os.environ.items() if each[0].upper().startswith(_ROUTING)]
    found = filter(os.path.isfile, (os.path.join(folder, n) for n in (".env", ".gemini/.env")))
    lines = (line for path in found for line in files.read_text(path, errors="replace").split("\n"))
    return any(name in line and value in line for line in lines for name, value in routing if value)
