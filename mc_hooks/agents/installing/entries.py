"""Our hooks, our MCP server and `/mc`, in an agent's files."""

import copy
import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from mc_hooks.agents import Result, installing
from mc_hooks.agents.installing import settings_files
from mc_hooks.agents.installing.settings_files import save, with_part
from mc_hooks.base import files, paths
from mc_hooks.base.records import Json

SERVER = "mc-hooks"
PLUGIN_COMMAND = re.compile(r"command -v (mc-hook-[\w-]+) >/dev/null && exec (\1[^;]*)")

_OUR_COMMAND = b"the prompt hook of mc-hooks answers"

_OBJECT: Json = {"type": "object"}
_OBJECTS: Json = _OBJECT | {"additionalProperties": _OBJECT}
_GROUPS = {
    "type": "array",
    "items": _OBJECT | {"properties": {"hooks": {"type": "array", "items": _OBJECT}}},
}
_SERVERS = _OBJECT | {"properties": {SERVER: _OBJECT}}
# The parts that are read here, of any agent's settings. Only an event's name has a capital.
_SHAPE = _OBJECT | {
    "properties": {
        "hooks": _OBJECT
        | {"patternProperties": {"^[A-Z]": _GROUPS}, "properties": {"state": _OBJECTS}},
        "hooksConfig": _OBJECT | {"properties": {"disabled": {"type": "array"}}},
        "enabledPlugins": _OBJECT,
        "features": _OBJECT,
        "mcpServers": _SERVERS,
        "mcp_servers": _SERVERS,
        "mcp": _OBJECT | {"properties": {SERVER: _OBJECT, "servers": _SERVERS}},
    },
}


@dataclass(frozen=True, kw_only=True)
class Entries:
    """What `install` adds, for the user or one project. Hooks are listed as in Claude Code."""

    agent: str
    project: str | None
    hooks_file: str
    hooks: Callable[[], Any]
    servers_file: str
    servers_key: str = "mcpServers"
    server: Json
    """The defaults of our server's entry. What the user changed there stays."""
    server_command: Json = field(default_factory=installing.server_command)
    command_file: str = ""
    """An agent hands `/mc` to the prompt hook only if it knows that command."""
    comments: bool = False

    def add(self, also: Callable[[Json], Json] = dict) -> list[str]:
        """`also` makes any other change to the file of hooks, so that it is written once."""
        ours = self.server | self._servers().get(SERVER, {}) | self.server_command
        changes = self._add(self._servers() | {SERVER: ours}, also)
        if self.command_file and (self._has_command() or not os.path.exists(self.command_file)):
            text = files.read_text(paths.bundled("prompts", "mc.md"))
            changes += settings_files.save_text(self.command_file, text)
        return changes

    def remove(self, also: Callable[[Json], Json] = dict) -> list[str]:
        others = {name: each for name, each in self._servers().items() if name != SERVER}
        changes = self._remove(others, also)
        return changes + (_delete(self.command_file) if self._has_command() else [])

    def has_hooks(self) -> bool:
        """A file that does not name them is not parsed: it may be of an agent that is not used."""
        return b"mc-hook-" in files.names_in(self.hooks_file) and bool(
            _our_hooks(self._load(self.hooks_file))
        )

    def fault(self) -> str | None:
        lacks_server = f"the MCP server is not in {self.servers_file}"
        return self._fault() or (None if SERVER in self._servers() else lacks_server)

    def command(self, action: str) -> str:
        return installing.command(action, self.agent, self.project)

    def _add(self, servers: Json, also: Callable[[Json], Json]) -> list[str]:
        old = self._load(self.hooks_file)
        new = _without_our_hooks(old)
        for event, groups in self.hooks().items():
            new.setdefault("hooks", {}).setdefault(event, []).extend(groups)
        if _commands(new) == _commands(old):  # This keeps a timeout that the user changed.
            new = old
        return self._save(servers, {self.hooks_file: also(new)})

    def _remove(self, servers: Json, also: Callable[[Json], Json]) -> list[str]:
        without = also(_without_our_hooks(self._load(self.hooks_file)))
        return self._save(servers, {self.hooks_file: without})

    def _fault(self) -> str | None:
        ours = _our_hooks(self._load(self.hooks_file))
        present = Counter(found[:2] for found in ours)
        wanted = Counter(found[:2] for found in each_hook({"hooks": self.hooks()}))
        if missing := wanted - present:
            names = (f"{event} ({matcher})" if matcher else event for event, matcher in missing)
            return f"no hook for {', '.join(names)}"
        if any(present[key] > times for key, times in wanted.items()):
            return "a hook is there twice"
        needed = {word for _, _, hook in ours for word in _words(hook) if os.path.isabs(word)}
        gone = sorted(word for word in needed if not os.path.exists(word))
        return f"{gone[0]} does not exist" if gone else None

    def _has_command(self) -> bool:
        return _OUR_COMMAND in files.names_in(self.command_file)

    def _load(self, path: str) -> Json:
        return load(path, comments=self.comments)

    def _servers(self) -> Json:
        """OpenCode 2 lists them one level deeper, but also accepts version 1's form."""
        listed = self._load(self.servers_file).get(self.servers_key, {})
        return dict(listed.get("servers", listed) if self.servers_key == "mcp" else listed)

    def _save(self, servers: Json, new: dict[str, Json]) -> list[str]:
        if servers != self._servers():
            document = new.get(self.servers_file, self._load(self.servers_file))
            if self.servers_key == "mcp" and "servers" in document.get("mcp", {}):
                servers = document["mcp"] | {"servers": servers}
            new[self.servers_file] = with_part(document, self.servers_key, servers)
        return [line for path in new for line in save(path, self._load(path), new[path])]


class OwnFile(Entries):
    """For an agent that loads every file in a folder. `hooks` gives the text of ours."""

    def has_hooks(self) -> bool:
        return b"mc-hooks/hooks/launch.py" in files.names_in(self.hooks_file)

    def _add(self, servers: Json, also: Callable[[Json], Json]) -> list[str]:
        if os.path.exists(self.hooks_file) and not self.has_hooks():
            raise settings_files.untouched(f"{self.hooks_file} was not written by mc-hooks")
        text = self.hooks()
        return self._save(servers, {}) + settings_files.save_text(self.hooks_file, text)

    def _remove(self, servers: Json, also: Callable[[Json], Json]) -> list[str]:
        return self._save(servers, {}) + (_delete(self.hooks_file) if self.has_hooks() else [])

    def _fault(self) -> str | None:
        is_same = files.read_text(self.hooks_file) == self.hooks()
        return None if is_same else "it was changed, or runs another copy of mc-hooks"


def _delete(path: str) -> list[str]:
    os.unlink(path)
    return [f"Removed {path}"]


def installed(*places: Entries) -> list[Entries]:
    """Return the places that have our hooks. In the home folder, two places are one file."""
    by_file: dict[str, Entries] = {}
    for place in places:
        by_file.setdefault(place.hooks_file, place)
    return [place for place in by_file.values() if place.has_hooks()]


def check(found: list[Entries]) -> Iterator[Result]:
    if len(found) > 1:
        places = " and ".join(each.hooks_file for each in found)
        yield f"installed twice: {places}", found[-1].command("uninstall")
    for each in found:
        if fault := each.fault():
            yield f"{each.hooks_file}: {fault}", each.command("install")
        else:
            yield f"installed in {each.hooks_file}", None


def load(path: str, *, comments: bool = False) -> Json:
    document = settings_files.load(path, comments=comments)
    if error := next(Draft202012Validator(_SHAPE).iter_errors(document), None):
        where = ".".join(map(str, error.path)) or "the file"
        raise settings_files.untouched(f"{path}: {where} should be an {error.validator_value}")
    return dict(document)


def groups_in(document: Json) -> dict[str, list[Json]]:
    """The groups of hooks for each event."""
    return {
        name: each for name, each in document.get("hooks", {}).items() if "A" <= name[:1] <= "Z"
    }


def each_hook(document: Json) -> Iterator[tuple[str, str, Json]]:
    """Yield the event, the matcher and the hook, for every hook."""
    for event, groups in groups_in(document).items():
        for group in groups:
            for hook in group.get("hooks", []):
                yield event, str(group.get("matcher") or ""), hook


def _our_hooks(document: Json) -> list[tuple[str, str, Json]]:
    return [found for found in each_hook(document) if is_ours(found[2])]


def _commands(document: Json) -> list[tuple[str, str, list[str], bool]]:
    ours = _our_hooks(document)
    return sorted((event, matcher, _words(hook), "bash" in hook) for event, matcher, hook in ours)


def _words(hook: Json) -> list[str]:
    command = str(hook.get("command", ""))
    if isinstance(hook.get("args"), list):
        return [command, *map(str, hook["args"])]
    try:
        return shlex.split(command)
    except ValueError:
        return [command]


def is_ours(hook: Json) -> bool:
    """The name `mc-hook-observe` alone proves nothing: mait-code has a program of that name."""
    words = _words(hook)
    own_scripts = {"mc-hook-recall"} | {
        str(Path(sys.executable).with_name(name)) for name in ("mc-hook-observe", "mc-hook-recall")
    }
    return (
        any(word.endswith(f"/{installing.LAUNCHER}") for word in words)
        or bool(PLUGIN_COMMAND.match(str(hook.get("command"))))
        or not own_scripts.isdisjoint(words[:1])
    )


def _without_our_hooks(document: Json) -> Json:
    """Remove our hooks, and the groups and events that this leaves empty."""
    result = copy.deepcopy(document)
    for event in {event for event, _, _ in _our_hooks(document)}:
        groups = []
        for group in result["hooks"][event]:
            others = [hook for hook in group.get("hooks", []) if not is_ours(hook)]
            if others or not group.get("hooks"):
                groups.append(group | {"hooks": others} if others else group)
        result["hooks"][event] = groups
        if not groups:
            del result["hooks"][event]
    if _our_hooks(document) and not result["hooks"]:
        del result["hooks"]
    return result
