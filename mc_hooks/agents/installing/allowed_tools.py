"""Letting Claude Code call the tools that read, and its own journal, without asking.

The rules that we add are noted in our own folder, so that `uninstall` leaves the user's own alone.
"""

import json

from mc_hooks.agents.installing import settings_files
from mc_hooks.agents.installing.entries import load
from mc_hooks.base import files, paths

HARMLESS = ("search", "sessions", "timeline", "observe")
_ADDED = "allowed-tools.json"


def missing(path: str, server: str) -> list[str]:
    """Return the rules that a settings file lacks. A tool with any rule is left alone."""
    permissions = _permissions(path)
    listed = {str(rule) for name in ("allow", "ask", "deny") for rule in permissions.get(name, [])}
    if listed & {f"mcp__{server}", f"mcp__{server}__*"}:
        return []
    return [rule for tool in HARMLESS if (rule := f"mcp__{server}__{tool}") not in listed]


def add(path: str, rules: list[str]) -> list[str]:
    changes = _save(path, [*_permissions(path).get("allow", []), *rules])
    added = _added()
    _note(added | {path: [*added.get(path, []), *rules]})
    return changes


def remove(path: str) -> list[str]:
    added = _added()
    if not (ours := added.pop(path, None)):
        return []
    changes = _save(path, [r for r in _permissions(path).get("allow", []) if r not in ours])
    _note(added)
    return changes


def _permissions(path: str) -> dict[str, list[str]]:
    found = load(path).get("permissions", {})
    if not isinstance(found, dict) or not all(
        isinstance(found.get(name, []), list) for name in ("allow", "ask", "deny")
    ):
        raise settings_files.untouched(f"{path}: permissions should be an object with lists")
    return found


def _save(path: str, allowed: list[str]) -> list[str]:
    old, permissions = load(path), _permissions(path) | {"allow": allowed}
    if not allowed:
        del permissions["allow"]
    return settings_files.save(path, old, settings_files.with_part(old, "permissions", permissions))


def _added() -> dict[str, list[str]]:
    return dict(settings_files.load(paths.home(_ADDED)))


def _note(added: dict[str, list[str]]) -> None:
    paths.folder()
    files.write_text(paths.home(_ADDED), json.dumps(added, indent=2) + "\n")
