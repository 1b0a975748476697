"""Our entries in Claude Code's settings files. Everything else in them is left as it is."""

import copy
import json
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jsonschema import Draft202012Validator

from mc_hooks import llm
from mc_hooks.base import files, paths, settings
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.llm import claude
from mc_hooks.setup import config

SERVER = "mc-hooks"
_HOOK_NAME = re.compile(r"(?<![\w-])mc-hook-(?:observe|recall)(?![\w-])")
_IN_UV_CACHE = re.compile(r"[/\\](?:archive|environments)-v\d+[/\\]")
_OBJECT: Json = {"type": "object"}
_GROUPS = {
    "type": "array",
    "items": _OBJECT | {"properties": {"hooks": {"type": "array", "items": _OBJECT}}},
}
_SHAPE = {
    "type": "object",
    "properties": {
        "hooks": {"type": "object", "additionalProperties": _GROUPS},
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
    """Returns a line for each file that changed."""
    if _IN_UV_CACHE.search(sys.prefix):
        raise Problem(
            "this copy of mc-hooks is in uv's cache, and hooks that point there would break when "
            "it is cleaned. Use `uv tool install` instead of `uvx`, then run `mc-hooks install`."
        )
    old_hooks, old_servers = load(target.hooks), load(target.servers)
    hooks = _without_our_hooks(old_hooks)
    for event, groups in wanted_hooks().items():
        hooks.setdefault("hooks", {}).setdefault(event, []).extend(groups)
    if sorted(our_hooks(hooks)) == sorted(our_hooks(old_hooks)):
        hooks = old_hooks
    server = {
        "type": "stdio",
        "command": sys.executable,
        "args": ["-E", "-P", "-m", "mc_hooks", "mcp"],
    }
    if script := shutil.which("mc-hooks", path=os.path.dirname(sys.executable)):
        server |= {"command": script, "args": ["mcp"]}
    servers = old_servers.get("mcpServers", {})
    servers = servers | {SERVER: servers.get(SERVER, {}) | server}
    _record_backend()
    return _save(target.hooks, old_hooks, hooks) + _save(
        target.servers, old_servers, old_servers | {"mcpServers": servers}
    )


def uninstall(target: Target) -> list[str]:
    old_hooks, old_servers = load(target.hooks), load(target.servers)
    servers = copy.deepcopy(old_servers)
    if servers.get("mcpServers", {}).pop(SERVER, None) and not servers["mcpServers"]:
        del servers["mcpServers"]
    return _save(target.hooks, old_hooks, _without_our_hooks(old_hooks)) + _save(
        target.servers, old_servers, servers
    )


def wanted_hooks() -> Json:
    """The hooks of `hooks.json`, with commands that need no PATH and start fast."""
    hooks: Json = json.loads(files.read_text(paths.bundled("hooks.json")))["hooks"]
    launcher = Path(__file__).parent.parent / "hooks" / "launch.py"
    for _, hook in _each_hook({"hooks": hooks}):
        name = _HOOK_NAME.findall(hook["command"])[0]
        command = [Path(sys.executable).as_posix(), "-I", "-S", launcher.as_posix(), name]
        # Python exits 2 if the launcher is gone, which would erase the user's every prompt.
        hook["command"] = f"{shlex.join(command)} || exit 1"
    return hooks


def our_hooks(document: Json) -> list[tuple[str, str]]:
    """The event and command of each."""
    return [
        (event, str(hook.get("command"))) for event, hook in _each_hook(document) if _is_ours(hook)
    ]


def load(path: Path) -> Json:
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


def _each_hook(document: Json) -> Iterator[tuple[str, Json]]:
    for event, groups in document.get("hooks", {}).items():
        for group in groups:
            for hook in group.get("hooks", []):
                yield event, hook


def _is_ours(hook: Json) -> bool:
    return bool(_HOOK_NAME.search(f"{hook.get('command')} {hook.get('args')}"))


def _without_our_hooks(document: Json) -> Json:
    """Groups and events go only if taking ours out left them empty."""
    result = copy.deepcopy(document)
    for event in dict(our_hooks(document)):
        groups = []
        for group in result["hooks"][event]:
            others = [hook for hook in group.get("hooks", []) if not _is_ours(hook)]
            if others or not group.get("hooks"):
                groups.append(group | {"hooks": others} if others else group)
        result["hooks"][event] = groups
        if not groups:
            del result["hooks"][event]
    if our_hooks(document) and not result["hooks"]:
        del result["hooks"]
    return result


def _record_backend() -> None:
    """A hook's PATH and environment are not the shell's, so `auto` is decided here."""
    chosen = settings.text("llm-backend")
    program = shutil.which("claude") or claude.program()
    config.store({"claude-path": program and os.path.abspath(program)})
    config.store({"auto-backend": llm.detect() if chosen == "auto" else chosen})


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
