"""Letting Claude Code call the tools that read, and its own journal, without asking.

The rules that we add are noted in our own folder, so that `uninstall` leaves the user's own alone.
"""

import json
from collections.abc import Callable

from mc_hooks.agents.installing import settings_files
from mc_hooks.agents.installing.entries import load
from mc_hooks.agents.installing.settings_files import with_part
from mc_hooks.base import files, paths
from mc_hooks.base.records import Json

HARMLESS = ("search", "sessions", "timeline", "observe")
_LISTS = ("allow", "ask", "deny")
_ADDED = "allowed-tools.json"


def agreed(path: str, server: str, agrees: Callable[[str], bool]) -> list[str]:
    """Ask about the rules that a settings file lacks. A tool with any rule is left alone."""
    found = load(path).get("permissions", {})
    if not isinstance(found, dict) or not all(isinstance(found.get(n, []), list) for n in _LISTS):
        raise settings_files.untouched(f"{path}: permissions should be an object with lists")
    listed = {str(rule) for name in _LISTS for rule in found.get(name, [])}
    tools = [tool for tool in HARMLESS if f"mcp__{server}__{tool}" not in listed]
    if not tools or listed & {f"mcp__{server}", f"mcp__{server}__*"}:
        return []
    asked = f"Let Claude Code search, and keep its journal ({', '.join(tools)}), without asking"
    return [f"mcp__{server}__{tool}" for tool in tools] if agrees(f"{asked} each time?") else []


def with_rules(document: Json, rules: list[str]) -> Json:
    return _allowing(document, lambda allowed: [*allowed, *rules]) if rules else document


def without_rules(document: Json, rules: list[str]) -> Json:
    if not rules:
        return document
    return _allowing(document, lambda allowed: [rule for rule in allowed if rule not in rules])


def _allowing(document: Json, change: Callable[[list[str]], list[str]]) -> Json:
    found = document.get("permissions", {})
    allowed = change(found.get("allow", []))
    return with_part(document, "permissions", with_part(found, "allow", allowed))


def added_to(path: str) -> list[str]:
    return list(settings_files.load(paths.home(_ADDED)).get(path, []))


def note(path: str, rules: list[str]) -> None:
    if rules != added_to(path):
        paths.folder()
        added = with_part(settings_files.load(paths.home(_ADDED)), path, rules)
        files.write_text(paths.home(_ADDED), json.dumps(added, indent=2) + "\n")
