"""OpenCode 1 and 2: their events, their output and their installation.

OpenCode runs no commands as hooks. Its plugin, `opencode.js`, sends the events below.
"""

import os

from mc_hooks.agents import Answer, Event
from mc_hooks.base import paths

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterator

    from mc_hooks.agents.protocol import Result
    from mc_hooks.base.records import Json

NAME = "opencode"
TITLE = "OpenCode"
PROGRAM = "opencode"

_MOMENTS = {
    "start": ("opening",),
    "subagent": ("subagent",),
    "prompt": ("prompt",),
    "tool.before": ("guard",),
    "tool.after": ("tool",),
    "tool.failed": ("failure", "tool"),
}
_TRIGGERS = {"compacted": "precompact", "end": "session-end"}
_PLUGIN = os.path.join("plugins", "mc-hooks.js")
_CONFIGS = ("opencode.jsonc", "opencode.json")


def home(*parts: str) -> str:
    return paths.opencode(*parts)


def read(fields: dict[str, str]) -> Event | None:
    name = fields.get("hook_event_name", "")
    event = Event(fields, _MOMENTS.get(name, ()), _TRIGGERS.get(name, "stop"))
    event.transcript = paths.opencode_data(os.environ.get("OPENCODE_DB") or "opencode.db")
    event.file = fields.get("tool_input.filePath") or fields.get("tool_input.path", "")
    return event


def write(event: Event, answer: Answer) -> dict[str, object]:
    output = {"hold" if answer.holds else "context": answer.text, "warning": answer.warning}
    output["notice"] = answer.notice
    return {name: text for name, text in output.items() if text}


def last_turn(event: Event) -> tuple[str, str]:
    return event.fields.get("last_prompt", ""), event.fields.get("last_reply", "")


def install(project: str | None) -> list[str]:
    from mc_hooks.agents import installing
    from mc_hooks.agents.installing import entries, settings_files

    plugin, (path, old) = _plugin(project), _config(project)
    if os.path.exists(plugin) and not _is_ours(plugin):
        raise settings_files.untouched(f"{plugin} was not written by mc-hooks")
    command = installing.server_command()
    server = {"type": "local", "environment": installing.NOT_INHERITED}
    server |= _servers(old).get(entries.SERVER, {})
    server["command"] = [command["command"], *command["args"]]
    new = _with_servers(old, _servers(old) | {entries.SERVER: server})
    return settings_files.save(path, old, new) + settings_files.save_text(plugin, _plugin_text())


def uninstall(project: str | None) -> list[str]:
    from mc_hooks.agents.installing import entries, settings_files

    plugin, (path, old), changes = _plugin(project), _config(project), []
    if entries.SERVER in _servers(old):
        others = {name: each for name, each in _servers(old).items() if name != entries.SERVER}
        changes = settings_files.save(path, old, _with_servers(old, others))
    if _is_ours(plugin):
        os.unlink(plugin)
        changes.append(f"Removed {plugin}")
    return changes


def notes(project: str | None) -> list[str]:
    return ["OpenCode loads the plugin without asking."]


def check() -> "Iterator[Result]":
    from mc_hooks.agents.installing import command, entries
    from mc_hooks.base import files

    found = [project for project in (None, os.getcwd()) if _is_ours(_plugin(project))]
    if len(found) > 1:
        places = " and ".join(map(_plugin, found))
        yield f"installed twice: {places}", command("uninstall", NAME, found[-1])
    for project in found:
        plugin, (path, config) = _plugin(project), _config(project)
        again = command("install", NAME, project)
        if files.read_text(plugin) != _plugin_text():
            yield f"{plugin} was changed, or runs another copy of mc-hooks", again
        elif entries.SERVER not in _servers(config):
            yield f"the MCP server is not in {path}", again
        else:
            yield f"installed in {plugin}", None


def _plugin(project: str | None) -> str:
    return os.path.join(project, ".opencode", _PLUGIN) if project else home(_PLUGIN)


def _plugin_text() -> str:
    import json
    from pathlib import Path

    from mc_hooks.agents import installing

    hook = installing.hook_command([], shell=False)
    return (
        "// Written by `mc-hooks install`. `mc-hooks uninstall --agent opencode` removes it.\n"
        f"import {{ plugin }} from {json.dumps(Path(__file__).with_suffix('.js').as_uri())};\n"
        f"export default plugin({json.dumps(hook['command'])}, {json.dumps(hook['args'])});\n"
    )


def _is_ours(plugin: str) -> bool:
    from mc_hooks.agents import installing
    from mc_hooks.base import files

    return os.path.isfile(plugin) and installing.LAUNCHER in files.read_text(plugin)


def _config(project: str | None) -> "tuple[str, Json]":
    """The configuration that has our server, or else the one to put it in."""
    from mc_hooks.agents.installing import entries

    folder = project or home()
    present = filter(os.path.exists, (os.path.join(folder, name) for name in _CONFIGS))
    found = [(path, entries.load(path, comments=True)) for path in present]
    found.sort(key=lambda each: entries.SERVER not in _servers(each[1]))
    return found[0] if found else (os.path.join(folder, _CONFIGS[-1]), {})


def _servers(config: "Json") -> "Json":
    """Version 2 lists them one level deeper, but also accepts version 1's form."""
    mcp = config.get("mcp", {})
    return dict(mcp.get("servers", mcp))


def _with_servers(config: "Json", servers: "Json") -> "Json":
    from mc_hooks.agents.installing.settings_files import with_part

    if "servers" in config.get("mcp", {}):
        servers = config["mcp"] | {"servers": servers}
    return with_part(config, "mcp", servers)
