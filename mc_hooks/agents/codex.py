"""Codex: its events, its output and its installation. Its hooks are modelled on Claude Code's."""

import os

from mc_hooks.agents import Answer, Event, claude_code, last_turn_in, tail_of
from mc_hooks.base import paths

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterator

    from mc_hooks.agents.installing.entries import Entries
    from mc_hooks.agents.protocol import Result
    from mc_hooks.base.records import Json

NAME = "codex"
TITLE = "Codex"
PROGRAM = "codex"

_SOON: "Json" = {"timeout": 10}
_HOOKS: "dict[str, tuple[str, str, Json]]" = {
    # Past 2,500 tokens, Codex would move the opening into a file.
    "SessionStart": ("mc-hook-recall", "", _SOON | {"additionalContextLimit": 10_000}),
    "SubagentStart": ("mc-hook-recall", "", _SOON),
    "UserPromptSubmit": ("mc-hook-recall", "", _SOON),
    "PreToolUse": ("mc-hook-recall", "^(Bash|apply_patch)$", _SOON),
    "PostToolUse": ("mc-hook-recall", "^Bash$", _SOON),
    "PreCompact": ("mc-hook-observe", "", _SOON),
    "Stop": ("mc-hook-observe", "", _SOON),
    "SessionEnd": ("mc-hook-observe", "", {"timeout": 3}),  # Codex allows no more.
}
_REVIEW = "start `codex`, enter /hooks, and trust those that run mc_hooks"


def home(*parts: str) -> str:
    return paths.codex(*parts)


def read(fields: dict[str, str]) -> Event | None:
    name = fields.get("hook_event_name", "")
    event = Event(fields, claude_code.MOMENTS.get(name, ()), claude_code.TRIGGERS.get(name, "stop"))
    if fields.get("tool_name") == "apply_patch":  # Its "command" is the patch.
        event.file = event.command.partition(" File: ")[2].partition("\n")[0].strip()
        event.command = ""
    elif name == "PostToolUse" and not _succeeded(event):
        event.moments, event.error = ("failure",), fields.get("tool_response", "")
    return event


def _succeeded(event: Event) -> bool:
    """The event has no exit code, but the transcript has by now."""
    call = f'"id":"{event.fields.get("tool_use_id")}"'.encode()
    _, found, rest = tail_of(event.transcript).rpartition(call)
    return bool(found) and b'"exit_code":0' in rest.partition(b"\n")[0]


def write(event: Event, answer: Answer) -> dict[str, object]:
    return claude_code.write(event, answer)


def last_turn(event: Event) -> tuple[str, str]:
    return last_turn_in(event.transcript, lambda r: (r["payload"]["role"], r["payload"]["content"]))


def install(project: str | None) -> list[str]:
    from mc_hooks.agents import installing

    entries = _entries(project)
    before = _hashes(entries)
    # Codex gives a server only the variables that are named here.
    server = {"env_vars": ["MC_HOOKS_HOME", "MC_HOOKS_DISABLE"]}
    return entries.add(installing.hooks(NAME, _HOOKS), server) + _keep_trust(entries, before)


def uninstall(project: str | None) -> list[str]:
    entries = _entries(project)
    before = _hashes(entries)
    return entries.remove() + _keep_trust(entries, before)


def notes(project: str | None) -> list[str]:
    from mc_hooks.base import warnings

    found = [warnings.line(cause, fix) for cause, fix in _obstacles(_entries(project))]
    if project:
        found.append("Codex reads a project's .codex folder only once you trust that project.")
    return [*found, "Codex may ask before it calls one of the mc-hooks tools."]


def check() -> "Iterator[Result]":
    from mc_hooks.agents import installing
    from mc_hooks.agents.installing import entries

    if found := entries.installed(_entries(None), _entries(os.getcwd())):
        yield from entries.check(found, installing.hooks(NAME, _HOOKS))
        yield from _obstacles(found[-1])


def _entries(project: str | None) -> "Entries":
    from mc_hooks.agents.installing.entries import Entries

    folder = os.path.join(project, ".codex") if project else home()
    return Entries(
        agent=NAME,
        project=project,
        hooks_file=os.path.join(folder, "hooks.json"),
        servers_file=os.path.join(folder, "config.toml"),
        servers_key="mcp_servers",
    )


def _obstacles(entries: "Entries") -> "Iterator[tuple[str, str]]":
    """Why Codex would skip our hooks, which it does in silence."""
    from mc_hooks.agents.installing.entries import load
    from mc_hooks.base.phrases import count

    for path in dict.fromkeys([home("config.toml"), entries.servers_file]):
        if load(path).get("features", {}).get("hooks") is False:
            yield "Codex runs no hooks", f"take `hooks = false` out of [features] in {path}"
    states = load(home("config.toml")).get("hooks", {}).get("state", {})
    ours = [(states.get(key, {}), hash_) for key, hash_ in _hashes(entries, ours=True).items()]
    if untrusted := sum(state.get("trusted_hash") != hash_ for state, hash_ in ours):
        yield f"Codex skips {count(untrusted, 'untrusted hook')} of mc-hooks", _REVIEW
    if disabled := sum(state.get("enabled") is False for state, _ in ours):
        fix = "start `codex`, enter /hooks, and switch them on"
        yield f"Codex skips {count(disabled, 'disabled hook')} of mc-hooks", fix


def _hashes(entries: "Entries", *, ours: bool = False) -> dict[str, str]:
    """The key under which Codex keeps its trust in each hook, and the hash that it expects."""
    import hashlib
    import json
    import re

    from mc_hooks.agents.installing.entries import groups_in, is_ours, load

    found = {}
    for name, groups in groups_in(load(entries.hooks_file)).items():
        event = re.sub(r"\B(?=[A-Z])", "_", name).lower()
        for at, group in enumerate(groups):
            for place, hook in enumerate(group.get("hooks", [])):
                if is_ours(hook) or not ours:
                    whole = {"async": False, "timeout": 600} | hook
                    identity = group | {"event_name": event, "hooks": [whole]}
                    text = json.dumps(
                        identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False
                    )
                    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
                    found[f"{entries.hooks_file}:{event}:{at}:{place}"] = f"sha256:{digest}"
    return found


def _keep_trust(entries: "Entries", before: dict[str, str]) -> list[str]:
    """Trust is kept by position, so it has to follow the user's hooks when ours are taken out.

    Only the user's own decisions are moved. None is ever made here.
    """
    from mc_hooks.agents.installing import settings_files

    old = settings_files.load(home("config.toml"))
    states = old.get("hooks", {}).get("state", {})
    kept = {key: state for key, state in states.items() if key not in before}
    after = _hashes(entries)
    for key, hash_ in before.items():
        if moved_to := next((k for k, same in after.items() if same == hash_), None):
            del after[moved_to]
            if key in states:
                kept[moved_to] = states[key]
    if kept == states:
        return []
    hooks = settings_files.with_part(old["hooks"], "state", kept)
    new = settings_files.with_part(old, "hooks", hooks)
    return settings_files.save(home("config.toml"), old, new)
