"""Our entries in Claude Code's settings files. Everything else in them is left as it is."""

import copy
import json
import os
import re
import shlex
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jsonschema import Draft202012Validator

from mc_hooks import llm
from mc_hooks.base import files, paths, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.llm import claude, claude_settings
from mc_hooks.setup import launching

SERVER = "mc-hooks"
_PLUGIN_COMMAND = re.compile(r"command -v (mc-hook-[\w-]+) >/dev/null && exec (\1[^;]*)")
_OBJECT: Json = {"type": "object"}
_GROUPS = {
    "type": "array",
    "items": _OBJECT | {"properties": {"hooks": {"type": "array", "items": _OBJECT}}},
}
_SHAPE = {
    "type": "object",
    "properties": {
        "hooks": {"type": "object", "additionalProperties": _GROUPS},
        "enabledPlugins": _OBJECT,
        "mcpServers": {"type": "object", "properties": {SERVER: _OBJECT}},
    },
}


@dataclass(frozen=True)
class Target:
    """Where hooks and MCP servers are declared, for the user or for one project."""

    hooks: Path
    servers: Path


def for_user() -> Target:
    beside = paths.claude() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
    return Target(Path(paths.claude("settings.json")), Path(beside, ".claude.json"))


def for_project(folder: Path) -> Target:
    return Target(folder / ".claude" / "settings.json", folder / ".mcp.json")


def install(target: Target) -> list[str]:
    """Returns a line for each file that changed. The plugin's hooks are never doubled."""
    if plugin := _plugin_for(target):
        # A plugin that only this project enables cannot stand in for the user's hooks elsewhere.
        return uninstall(target) if plugin in (target.hooks, for_user().hooks) else []
    old_hooks, old_servers = _load(target.hooks), _load(target.servers)
    hooks = _without_our_hooks(old_hooks)
    for event, groups in wanted_hooks().items():
        hooks.setdefault("hooks", {}).setdefault(event, []).extend(groups)
    if _commands(hooks) == _commands(old_hooks):  # This keeps a timeout that the user changed.
        hooks = old_hooks
    # With `alwaysLoad`, the first request waits for the server's tools instead of going without.
    server = {"type": "stdio", "alwaysLoad": True} | launching.server_command()
    servers = old_servers.get("mcpServers", {})
    servers = servers | {SERVER: server | servers.get(SERVER, {}) | launching.server_command()}
    return _save(target.hooks, old_hooks, hooks) + _save(
        target.servers, old_servers, old_servers | {"mcpServers": servers}
    )


def uninstall(target: Target) -> list[str]:
    old_hooks, old_servers = _load(target.hooks), _load(target.servers)
    servers = copy.deepcopy(old_servers)
    if servers.get("mcpServers", {}).pop(SERVER, None) and not servers["mcpServers"]:
        del servers["mcpServers"]
    return _save(target.hooks, old_hooks, _without_our_hooks(old_hooks)) + _save(
        target.servers, old_servers, servers
    )


def wanted_hooks(*, shell: bool = os.name != "nt") -> Json:
    """The hooks of `hooks.json`, with commands that need no PATH and start fast.

    On Windows they use no shell, since it may be PowerShell. Elsewhere they use one, because
    older releases of Claude Code know no other form.
    """
    hooks: Json = json.loads(files.read_text(paths.bundled("hooks.json")))["hooks"]
    for _, _, hook in _each_hook({"hooks": hooks}):
        _, command = _PLUGIN_COMMAND.findall(hook["command"])[0]
        hook |= launching.hook_command(command.split(), shell=shell)
    return hooks


def notes(target: Target) -> list[str]:
    """What Claude Code will keep from working after `install`, each with the way round."""
    found = [warnings.line(cause, fix) for cause, fix in _hooks_disabled()]
    if plugin := _plugin_for(target):
        found.append(
            f"The plugin is enabled in {plugin} and brings the hooks and the MCP server, so none "
            "were added. To use `install` instead, first run `claude plugin uninstall mc-hooks`."
        )
        if _our_hooks(_load(target.hooks)):
            found.append(f"{target.hooks} has the hooks too. `mc-hooks uninstall` takes them out.")
    if login := withheld_login():
        found.append(warnings.line(*login))
    return found


def withheld_login() -> tuple[str, str] | None:
    """The cause and the fix, if the only login is one that a hook does not inherit."""
    if not os.environ.get(claude_settings.WITHHELD):
        return None
    with claude_settings.hook_environment():
        backend = llm.configured()
        if not isinstance(backend, claude.Claude) or backend.has_login:
            return None
    return (
        f"Claude Code keeps {claude_settings.WITHHELD} from its hooks and the worker",
        claude.LOG_IN,
    )


def check() -> Iterator[tuple[str, str | None]]:
    """What `doctor` finds about the hooks and the MCP server, with the fix if it is a fault."""
    yield from _hooks_disabled()
    user, here, plugin = for_user(), for_project(Path.cwd()), _plugin_enabled_in(_settings())
    found = {path: document for path, document in _settings().items() if _our_hooks(document)}
    places = [*map(str, found), *(["the plugin"] if plugin else [])]
    if not places:
        yield "not installed", "mc-hooks install"
    elif len(places) > 1:
        option = " --project" if here.hooks != user.hooks and here.hooks in found else ""
        yield f"installed twice: {' and '.join(places)}", f"mc-hooks uninstall{option}"
    if plugin:
        yield _check_plugin()
        return
    for path, document in found.items():
        target, option = (user, "") if path == user.hooks else (here, " --project")
        fault = _fault_in(document)
        if not fault and SERVER not in _load(target.servers).get("mcpServers", {}):
            fault = f"the MCP server is not in {target.servers}"
        if fault:
            yield f"{path}: {fault}", f"mc-hooks install{option}"
        else:
            yield f"installed in {path}", None


def _check_plugin() -> tuple[str, str | None]:
    if not (program := shutil.which("mc-hook-observe")):
        return "the plugin's commands are not on PATH", "uv tool update-shell"
    if b"mc_hooks" not in Path(program).read_bytes():
        fix = "claude plugin uninstall mc-hooks && mc-hooks install"
        return f"the plugin runs {program}, which belongs to another tool", fix
    return "from the plugin", None


def _fault_in(document: Json) -> str | None:
    present = Counter(found[:2] for found in _our_hooks(document))
    wanted = Counter(found[:2] for found in _each_hook({"hooks": wanted_hooks()}))
    if missing := wanted - present:
        names = (f"{event} ({matcher})" if matcher else event for event, matcher in missing)
        return f"no hook for {', '.join(names)}"
    if any(present[key] > times for key, times in wanted.items()):
        return "a hook is there twice"
    words = {word for _, _, hook in _our_hooks(document) for word in _words(hook)}
    needed = (word for word in words if os.path.isabs(word))
    gone = sorted(word for word in needed if not os.path.exists(word))
    return f"{gone[0]} does not exist" if gone else None


def _settings() -> dict[Path, Json]:
    """The settings files that apply in this folder. A later one outranks an earlier one."""
    here = for_project(Path.cwd()).hooks
    chain = (for_user().hooks, here, here.with_name("settings.local.json"))
    return {path: _load(path) for path in chain}


def _plugin_for(target: Target) -> Path | None:
    """The settings file that enables the plugin, in the target itself or for this folder."""
    own = {target.hooks: _load(target.hooks)}
    return _plugin_enabled_in(own) or _plugin_enabled_in(_settings())


def _plugin_enabled_in(documents: dict[Path, Json]) -> Path | None:
    decided = {
        name: path if enabled else None
        for path, document in documents.items()
        for name, enabled in document.get("enabledPlugins", {}).items()
        if name.startswith("mc-hooks@")
    }
    return next(filter(None, decided.values()), None)


def _hooks_disabled() -> Iterator[tuple[str, str]]:
    for path, document in _settings().items():
        if document.get("disableAllHooks"):
            yield "Claude Code runs no hooks", f"take disableAllHooks out of {path}"


def _load(path: Path) -> Json:
    source = files.read_text(path) if path.exists() else ""
    try:
        document = json.loads(source) if source.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Problem(
            f"{path} is not valid JSON ({error}). It is untouched: fix it first."
        ) from None
    if error_ := next(Draft202012Validator(_SHAPE).iter_errors(document), None):
        where = ".".join(map(str, error_.path)) or "the file"
        raise Problem(
            f"{path}: {where} should be a JSON {error_.validator_value}. It is untouched."
        )
    return dict(document)


def _each_hook(document: Json) -> Iterator[tuple[str, str, Json]]:
    """Each hook, after its event and its matcher."""
    for event, groups in document.get("hooks", {}).items():
        for group in groups:
            for hook in group.get("hooks", []):
                yield event, str(group.get("matcher") or ""), hook


def _our_hooks(document: Json) -> list[tuple[str, str, Json]]:
    return [found for found in _each_hook(document) if _is_ours(found[2])]


def _commands(document: Json) -> list[tuple[str, str, list[str]]]:
    return sorted((event, matcher, _words(hook)) for event, matcher, hook in _our_hooks(document))


def _words(hook: Json) -> list[str]:
    command = str(hook.get("command", ""))
    if isinstance(hook.get("args"), list):
        return [command, *map(str, hook["args"])]
    try:
        return shlex.split(command)
    except ValueError:
        return [command]


def _is_ours(hook: Json) -> bool:
    """The name `mc-hook-observe` alone proves nothing: mait-code has a program of that name."""
    words = _words(hook)
    own_scripts = {"mc-hook-recall"} | {
        str(Path(sys.executable).with_name(name)) for name in ("mc-hook-observe", "mc-hook-recall")
    }
    return (
        any(word.endswith(f"/{launching.LAUNCHER}") for word in words)
        or bool(_PLUGIN_COMMAND.match(str(hook.get("command"))))
        or not own_scripts.isdisjoint(words[:1])
    )


def _without_our_hooks(document: Json) -> Json:
    """Groups and events go only if taking ours out left them empty."""
    result = copy.deepcopy(document)
    for event in {event for event, _, _ in _our_hooks(document)}:
        groups = []
        for group in result["hooks"][event]:
            others = [hook for hook in group.get("hooks", []) if not _is_ours(hook)]
            if others or not group.get("hooks"):
                groups.append(group | {"hooks": others} if others else group)
        result["hooks"][event] = groups
        if not groups:
            del result["hooks"][event]
    if _our_hooks(document) and not result["hooks"]:
        del result["hooks"]
    return result


def _save(path: Path, old: Json, new: Json) -> list[str]:
    if new == old:
        return []
    path.parent.mkdir(parents=True, exist_ok=True)
    report = f"Wrote {path}"
    if path.exists():
        stem = f"{path}.{time.strftime('%Y%m%d-%H%M%S')}"
        backup = next(p for n in range(1000) if not os.path.exists(p := f"{stem}{-n or ''}.bak"))
        report += f" (backup: {Path(shutil.copy2(path, backup)).name})"
    files.write_text(path, json.dumps(new, indent=2, ensure_ascii=False) + "\n")
    return [report]
