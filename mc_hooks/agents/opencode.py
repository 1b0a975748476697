"""OpenCode 1 and 2: their events, their output and their installation.

OpenCode runs no commands as hooks. Its plugin, `opencode.js`, sends the events below.
"""

import os

from mc_hooks.agents import Agent, Answer, Event, Output
from mc_hooks.base import paths

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from mc_hooks.agents.installing.entries import Entries

_MOMENTS = {
    "start": ("opening",),
    "subagent": ("subagent",),
    "prompt": ("prompt",),
    "tool.before": ("guard",),
    "tool.after": ("tool",),
    "tool.failed": ("failure", "tool"),
}
_TRIGGERS = {"compacted": "precompact", "end": "session-end"}
_CONFIGS = ("opencode.jsonc", "opencode.json")


class OpenCode(Agent):
    NAME = PROGRAM = "opencode"
    TITLE = "OpenCode"
    ADVICE = "OpenCode loads the plugin without asking."
    MOMENTS, TRIGGERS = _MOMENTS, _TRIGGERS
    home = staticmethod(paths.opencode)

    def read(self, fields: dict[str, str]) -> Event | None:
        database = paths.opencode_data(os.environ.get("OPENCODE_DB") or "opencode.db")
        return self.event(fields | {"transcript_path": database})

    def write(self, event: Event, answer: Answer) -> Output:
        output = {"hold" if answer.holds else "context": answer.text, "warning": answer.warning}
        output["notice"] = answer.notice
        return {name: text for name, text in output.items() if text}

    def last_turn(self, event: Event) -> tuple[str, str]:
        return event.fields.get("last_prompt", ""), event.fields.get("last_reply", "")

    def entries(self, project: str | None) -> "Entries":
        from mc_hooks.agents import installing
        from mc_hooks.agents.installing.entries import OwnFile
        from mc_hooks.base import files

        configs = [os.path.join(project or self.home(), name) for name in _CONFIGS]
        ours = (path for path in configs if b'"mc-hooks"' in files.names_in(path))
        folder = os.path.join(project, ".opencode") if project else self.home()
        start = installing.server_command()
        return OwnFile(
            agent=self.NAME,
            project=project,
            hooks_file=os.path.join(folder, "plugins", "mc-hooks.js"),
            hooks=_plugin_text,
            servers_file=[*ours, *filter(os.path.exists, configs), configs[-1]][0],
            servers_key="mcp",
            server={"type": "local", "environment": installing.NOT_INHERITED},
            server_command={"command": [start["command"], *start["args"]]},
            comments=True,
        )


AGENT = OpenCode()


def _plugin_text() -> str:
    import json
    from pathlib import Path

    from mc_hooks.agents import installing

    hook = installing.hook_command([])
    return (
        "// Written by `mc-hooks install`. `mc-hooks uninstall --agent opencode` removes it.\n"
        f"import {{ plugin }} from {json.dumps(Path(__file__).with_suffix('.js').as_uri())};\n"
        f"export default plugin({json.dumps(hook['command'])}, {json.dumps(hook['args'])});\n"
    )
