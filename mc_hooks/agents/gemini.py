"""Gemini CLI: its events, its output and its installation."""

import os

from mc_hooks.agents import Answer, Event, claude_code, last_turn_in
from mc_hooks.base import paths

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterator

    from mc_hooks.agents.installing.entries import Entries
    from mc_hooks.agents.protocol import Result
    from mc_hooks.base.records import Json

NAME = "gemini"
TITLE = "Gemini CLI"
PROGRAM = "gemini"

_MOMENTS = {
    "SessionStart": ("opening",),
    "BeforeAgent": ("prompt",),
    "BeforeTool": ("guard",),  # It can hold a command, but cannot add context.
    "AfterTool": ("tool",),
    "AfterAgent": ("end",),
}
_FIELDS: "Json" = {"name": "mc-hooks", "timeout": 10_000}
# PreCompress is left out: it fires before every request, and the transcript keeps everything.
_HOOKS = {
    "SessionStart": ("mc-hook-recall", "", _FIELDS),
    "BeforeAgent": ("mc-hook-recall", "", _FIELDS),
    "BeforeTool": ("mc-hook-recall", "^run_shell_command$", _FIELDS),
    "AfterTool": ("mc-hook-recall", "^(run_shell_command|read_file|replace|write_file)$", _FIELDS),
    "AfterAgent": ("mc-hook-observe", "", _FIELDS),
    "SessionEnd": ("mc-hook-observe", "", _FIELDS),
}


def home(*parts: str) -> str:
    return paths.gemini(*parts)


def read(fields: dict[str, str]) -> Event | None:
    name = fields.get("hook_event_name", "")
    event = Event(fields, _MOMENTS.get(name, ()), "session-end" if name == "SessionEnd" else "stop")
    if event.prompt.startswith("<hook_context>"):  # The opening, in a session's first prompt.
        event.prompt = event.prompt.partition("</hook_context>")[2].lstrip()
    # Gemini adds a line with the exit code only when it is not 0.
    output, failed, _ = fields.get("tool_response.llmContent", "").rpartition("\nExit Code: ")
    if failed and event.command:
        event.moments = ("failure", "tool")
        event.error = output.partition("Output: ")[2]
    return event


def write(event: Event, answer: Answer) -> dict[str, object]:
    if answer.holds:
        return {"decision": "deny", "reason": answer.text}
    return claude_code.write(event, answer)


def last_turn(event: Event) -> tuple[str, str]:
    roles = {"user": "user", "gemini": "assistant"}
    return last_turn_in(event.transcript, lambda record: (roles[record["type"]], record["content"]))


def install(project: str | None) -> list[str]:
    from mc_hooks.agents import installing

    return _entries(project).add(installing.hooks(NAME, _HOOKS), {"env": installing.NOT_INHERITED})


def uninstall(project: str | None) -> list[str]:
    return _entries(project).remove()


def notes(project: str | None) -> list[str]:
    from mc_hooks.base import warnings

    found = [warnings.line(cause, fix) for cause, fix in _hooks_disabled()]
    if project:
        found.append("Gemini CLI warns once about a project's new hooks.")
    return [
        *found,
        "Gemini CLI runs hooks and MCP servers only in folders that you trust, and asks before "
        "it calls one of the mc-hooks tools.",
    ]


def check() -> "Iterator[Result]":
    from mc_hooks.agents import installing
    from mc_hooks.agents.installing import entries

    if found := entries.installed(_entries(None), _entries(os.getcwd())):
        yield from entries.check(found, installing.hooks(NAME, _HOOKS))
        yield from _hooks_disabled()


def _entries(project: str | None) -> "Entries":
    from mc_hooks.agents.installing.entries import Entries

    path = os.path.join(project, ".gemini", "settings.json") if project else home("settings.json")
    return Entries(agent=NAME, project=project, hooks_file=path, servers_file=path, comments=True)


def _hooks_disabled() -> "Iterator[tuple[str, str]]":
    from mc_hooks.agents.installing.entries import load

    for path in dict.fromkeys(_entries(at).hooks_file for at in (None, os.getcwd())):
        switches = load(path, comments=True).get("hooksConfig", {})
        if switches.get("enabled") is False:
            yield "Gemini CLI runs no hooks", f"take hooksConfig.enabled out of {path}"
        elif _FIELDS["name"] in switches.get("disabled", []):
            yield (
                "Gemini CLI skips our hooks",
                f"take mc-hooks out of hooksConfig.disabled in {path}",
            )
