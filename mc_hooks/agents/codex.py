"""Codex: its events, its output and its installation. Its hooks are modelled on Claude Code's."""

import os

from mc_hooks.agents import Agent, Event
from mc_hooks.base import files, paths

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterator

    from mc_hooks.agents import Agrees
    from mc_hooks.agents.installing.entries import Entries
    from mc_hooks.base.records import Json

_HOOKS = {
    "SessionStart": ("mc-hook-recall", ""),
    "SubagentStart": ("mc-hook-recall", ""),
    "UserPromptSubmit": ("mc-hook-recall", ""),
    "PreToolUse": ("mc-hook-recall", "^(Bash|apply_patch)$"),
    "PostToolUse": ("mc-hook-recall", "^Bash$"),
    "PreCompact": ("mc-hook-observe", ""),
    "Stop": ("mc-hook-observe", ""),
    "SessionEnd": ("mc-hook-observe", ""),
}
_REVIEW = "start `codex`, enter /hooks, and trust those that run mc_hooks"


class Codex(Agent):
    NAME = PROGRAM = "codex"
    TITLE = "Codex"
    ADVICE = "Codex may ask before it calls one of the mc-hooks tools."
    PROJECT_ADVICE = "Codex reads a project's .codex folder only once you trust that project."
    home = staticmethod(paths.codex)

    def read(self, fields: dict[str, str]) -> Event | None:
        event = self.event(fields)
        if event.name == "PostToolUse" and not _succeeded(event):
            event.moments, event.error = ("failure",), fields.get("tool_response", "")
        return event

    def message_in(self, record: "Json") -> tuple[object, object]:
        return record["payload"]["role"], record["payload"]["content"]

    def entries(self, project: str | None) -> "Entries":
        from mc_hooks.agents.installing.entries import Entries

        folder = os.path.join(project, ".codex") if project else self.home()
        return Entries(
            agent=self.NAME,
            project=project,
            hooks_file=os.path.join(folder, "hooks.json"),
            hooks=_hooks,
            servers_file=os.path.join(folder, "config.toml"),
            servers_key="mcp_servers",
            # Codex gives a server only the variables that are named here.
            server={"env_vars": ["MC_HOOKS_HOME", "MC_HOOKS_DISABLE"]},
        )

    def install(self, project: str | None, agrees: "Agrees") -> list[str]:
        before = _hashes(entries := self.entries(project))
        return entries.add() + _keep_trust(entries, before)

    def uninstall(self, project: str | None) -> list[str]:
        before = _hashes(entries := self.entries(project))
        return entries.remove() + _keep_trust(entries, before)

    def obstacles(self, project: str | None) -> "Iterator[tuple[str, str]]":
        from mc_hooks.agents.installing.entries import load
        from mc_hooks.base.phrases import count

        entries, config = self.entries(project), self.home("config.toml")
        for path in dict.fromkeys([config, entries.servers_file]):
            if load(path).get("features", {}).get("hooks") is False:
                yield "Codex runs no hooks", f"take `hooks = false` out of [features] in {path}"
        states = load(config).get("hooks", {}).get("state", {})
        ours = [(states.get(key, {}), hash_) for key, hash_ in _hashes(entries, ours=True).items()]
        if untrusted := sum(state.get("trusted_hash") != hash_ for state, hash_ in ours):
            yield f"Codex skips {count(untrusted, 'untrusted hook')} of mc-hooks", _REVIEW
        if disabled := sum(state.get("enabled") is False for state, _ in ours):
            fix = "start `codex`, enter /hooks, and switch them on"
            yield f"Codex skips {count(disabled, 'disabled hook')} of mc-hooks", fix


AGENT = Codex()


def _succeeded(event: Event) -> bool:
    """The event has no exit code, but the transcript has by now."""
    call = f'"id":"{event.fields.get("tool_use_id")}"'.encode()
    _, found, rest = files.tail_of(event.transcript).rpartition(call)
    return bool(found) and b'"exit_code":0' in rest.partition(b"\n")[0]


def _hooks() -> "Json":
    from mc_hooks.agents import installing

    hooks = installing.hooks(Codex.NAME, _HOOKS, {"timeout": 10})
    # Past 2,500 tokens, Codex would move the opening into a file.
    hooks["SessionStart"][0]["hooks"][0]["additionalContextLimit"] = 10_000
    hooks["SessionEnd"][0]["hooks"][0]["timeout"] = 3  # Codex allows no more.
    return hooks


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

    old = settings_files.load(paths.codex("config.toml"))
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
    return settings_files.save(paths.codex("config.toml"), old, new)
