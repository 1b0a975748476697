"""GitHub Copilot CLI: its events, its output and its installation."""

import os

from mc_hooks.agents import Agent, Answer, Event, Output
from mc_hooks.base import files, paths

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from mc_hooks.agents.installing.entries import Entries
    from mc_hooks.base.records import Json

# Events that are named as in Claude Code get its fields and its names for tools. SessionStart is
# left out: it runs at the same time as the first prompt's hook, so both would give the same memory.
_HOOKS = {
    "UserPromptSubmit": ("mc-hook-recall", ""),
    "PreToolUse": ("mc-hook-recall", "Bash|Read|Edit|Write|Agent|apply_patch"),
    "PostToolUse": ("mc-hook-recall", "Bash"),
    "PostToolUseFailure": ("mc-hook-recall", ""),
    "PreCompact": ("mc-hook-observe", ""),
    "Stop": ("mc-hook-observe", ""),
    "SessionEnd": ("mc-hook-observe", ""),
}
_SOURCES = {
    b'{"type":"session.start"': "startup",
    b'{"type":"session.resume"': "resume",
    b'{"type":"session.compaction_complete"': "compact",
    b'{"type":"user.message"': "",
}
_OUR_SKILL = 'The user explicitly invoked the "/mc" skill.'


class Copilot(Agent):
    NAME = PROGRAM = "copilot"
    TITLE = "Copilot CLI"
    ADVICE = "Copilot CLI asks before it calls one of the mc-hooks tools."
    PROJECT_ADVICE = (
        "Copilot CLI reads a project's .github folder only once you trust that project."
    )
    SETTINGS = (".github", "copilot")
    home = staticmethod(paths.copilot)

    def read(self, fields: dict[str, str]) -> Event | None:
        session = fields.get("parent_agent_id") or fields.get("session_id", "")
        transcript = self.home("session-state", os.path.basename(session), "events.jsonl")
        event = self.event({"transcript_path": transcript} | fields | {"session_id": session})
        event.project_dir = os.environ.get("COPILOT_PROJECT_DIR", "")
        result = fields.get("tool_result.text_result_for_llm", "")
        output, _, code = result.rpartition(" with exit code ")
        if output and not code.startswith("0>"):
            event.moments, event.error = ("failure",), output.rpartition("\n")[0]
        elif event.subagent and event.name == "Stop":
            return None
        elif event.subagent and event.prompt:
            event.moments = ("subagent",)
        elif event.prompt.startswith(_OUR_SKILL):
            typed = event.prompt.partition("ARGUMENTS: ")[2].rpartition("</skill-context>")[0]
            event.prompt = f"/mc {typed.strip()}"
        elif event.name == "UserPromptSubmit":
            tail = files.tail_of(event.transcript)
            if source := _SOURCES[max(reversed(_SOURCES), key=tail.rfind)] if tail else "startup":
                event.moments, event.source = ("opening", "prompt"), source
        return event

    def write(self, event: Event, answer: Answer) -> Output:
        if answer.holds and "guard" in event.moments:
            return {"permissionDecision": "deny", "permissionDecisionReason": answer.text}
        if answer.holds:
            return super().write(event, answer)
        lines = [{"type": "progress", "message": answer.shown()}] if answer.shown() else []
        return [*lines, {"additionalContext": answer.text}] if answer.text else lines

    def message_in(self, record: "Json") -> tuple[object, object]:
        role = None if "agentId" in record else record["type"].removesuffix(".message")
        return role, record["data"]["content"]

    def entries(self, project: str | None) -> "Entries":
        from mc_hooks.agents import installing
        from mc_hooks.agents.installing.entries import OwnFile

        folder = os.path.join(project, ".github") if project else self.home()
        return OwnFile(
            agent=self.NAME,
            project=project,
            hooks_file=os.path.join(folder, "hooks", "mc-hooks.json"),
            hooks=_hooks_text,
            servers_file=os.path.join(folder, "mcp.json" if project else "mcp-config.json"),
            server={"type": "stdio", "tools": ["*"], "env": installing.NOT_INHERITED},
            command_file=os.path.join(folder, "skills", "mc", "SKILL.md"),
        )


def _hooks_text() -> str:
    import json

    from mc_hooks.agents import installing

    # A hook that fails would deny every tool, as it would if mc-hooks had been deleted.
    hooks = installing.hooks(Copilot.NAME, _HOOKS, {"timeout": 10}, on_failure=0)
    return json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"


AGENT = Copilot()
