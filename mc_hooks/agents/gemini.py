"""Gemini CLI: its events, its output and its installation."""

import os

from mc_hooks.agents import Agent, Answer, Event, Output
from mc_hooks.base import paths

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterator

    from mc_hooks.agents.installing.entries import Entries
    from mc_hooks.base.records import Json

_MOMENTS: dict[str, tuple[str, ...]] = {
    "SessionStart": ("opening",),
    "BeforeAgent": ("prompt",),
    "BeforeTool": ("guard",),  # It can hold a command, but cannot add context.
    "AfterTool": ("tool",),
    "AfterAgent": ("end",),
}
_FIELDS: "Json" = {"name": "mc-hooks", "timeout": 10_000}
# PreCompress is left out: it fires before every request, and the transcript keeps everything.
_HOOKS = {
    "SessionStart": ("mc-hook-recall", ""),
    "BeforeAgent": ("mc-hook-recall", ""),
    "BeforeTool": ("mc-hook-recall", "^run_shell_command$"),
    "AfterTool": ("mc-hook-recall", "^(run_shell_command|read_file|replace|write_file)$"),
    "AfterAgent": ("mc-hook-observe", ""),
    "SessionEnd": ("mc-hook-observe", ""),
}


class Gemini(Agent):
    NAME = PROGRAM = "gemini"
    TITLE = "Gemini CLI"
    ADVICE = (
        "Gemini CLI runs hooks and MCP servers only in folders that you trust, and asks before "
        "it calls one of the mc-hooks tools."
    )
    PROJECT_ADVICE = "Gemini CLI warns once about a project's new hooks."
    MOMENTS = _MOMENTS
    home = staticmethod(paths.gemini)

    def read(self, fields: dict[str, str]) -> Event | None:
        event = self.event(fields)
        if event.prompt.startswith("<hook_context>"):  # The opening, in a session's first prompt.
            event.prompt = event.prompt.partition("</hook_context>")[2].lstrip()
        # Gemini adds a line with the exit code only when it is not 0.
        output, failed, _ = fields.get("tool_response.llmContent", "").rpartition("\nExit Code: ")
        if failed and event.command:
            event.moments, event.error = ("failure", "tool"), output.partition("Output: ")[2]
        return event

    def write(self, event: Event, answer: Answer) -> Output:
        if answer.holds:
            return {"decision": "deny", "reason": answer.text}
        return super().write(event, answer)

    def message_in(self, record: "Json") -> tuple[object, object]:
        return {"user": "user", "gemini": "assistant"}[record["type"]], record["content"]

    def entries(self, project: str | None) -> "Entries":
        from mc_hooks.agents import installing
        from mc_hooks.agents.installing.entries import Entries

        folder = os.path.join(project, ".gemini") if project else self.home()
        return Entries(
            agent=self.NAME,
            project=project,
            hooks_file=os.path.join(folder, "settings.json"),
            hooks=lambda: installing.hooks(self.NAME, _HOOKS, _FIELDS),
            servers_file=os.path.join(folder, "settings.json"),
            server={"env": installing.NOT_INHERITED},
            comments=True,
        )

    def obstacles(self, project: str | None) -> "Iterator[tuple[str, str]]":
        from mc_hooks.agents.installing.entries import load

        for path in dict.fromkeys(self.entries(at).hooks_file for at in (None, os.getcwd())):
            switches = load(path, comments=True).get("hooksConfig", {})
            if switches.get("enabled") is False:
                yield "Gemini CLI runs no hooks", f"take hooksConfig.enabled out of {path}"
            elif _FIELDS["name"] in switches.get("disabled", []):
                fix = f"take mc-hooks out of hooksConfig.disabled in {path}"
                yield "Gemini CLI skips our hooks", fix


AGENT = Gemini()
