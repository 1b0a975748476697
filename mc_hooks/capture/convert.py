"""What an event becomes: masked observations, with tool activity cut to size."""

import re
from collections.abc import Iterator

from mc_hooks.base.records import Json
from mc_hooks.base.secrets import Masker, shorten, storable
from mc_hooks.transcripts.events import Event, Message, ToolUse

COMMAND_CHARS = 500
OUTPUT_CHARS = 300
ERROR_CHARS = 1500
DIFF_CHARS = 600
ARGUMENT_CHARS = 200
MAX_ARGUMENTS = 12

_OUR_TOOL = re.compile(r"mcp__.{0,40}mc[-_]hooks__")
_OUR_COMMAND = re.compile(r"(?:^|[;&|(]|\brun|\buvx)\s{0,4}(?:[\w./~-]{1,200}/)?mc-hooks ([a-z]+)")
REMEMBER = "mc-hooks remember"
"""The content of an observation of an agent's call to `remember`."""


def convert(event: Event, mask: Masker) -> Iterator[tuple[str, str, Json]]:
    """The kind, content and provenance of each observation."""
    if isinstance(event, Message):
        if text := mask.text(event.text.strip()).strip():
            named = {"speaker": mask.text(event.speaker, ARGUMENT_CHARS)} if event.speaker else {}
            yield "message", text, {"role": event.role} | named
    elif isinstance(event, ToolUse):
        yield from _tool_use(event, mask)


def _tool_use(call: ToolUse, mask: Masker) -> Iterator[tuple[str, str, Json]]:
    name = storable(call.name[:ARGUMENT_CHARS])
    about: Json = {"tool": name}
    if subcommand := _our_subcommand(call):
        # Its arguments are stored already, and its results are memories.
        outcome = " (failed)" if call.failed else ""
        yield "tool_call", f"mc-hooks {subcommand}{outcome}", about
        return
    if paths := [mask.text(path, COMMAND_CHARS) for path in call.paths[:MAX_ARGUMENTS]]:
        about["paths"] = paths
    if call.command is not None:
        subject = mask.text(call.command, COMMAND_CHARS)
        about |= {"arguments": {"command": subject}, "exit_code": call.exit_code}
        ending = [] if call.exit_code is None else [f"exit code {call.exit_code}"]
        output = [] if call.failed else [mask.text(call.output, OUTPUT_CHARS)]
        yield "command", "\n".join([f"$ {subject}", *ending, *output]).strip(), about
    elif call.diff is not None:
        subject = " ".join([name, *paths])
        # The diff holds the long arguments.
        about["arguments"] = _arguments(
            {k: v for k, v in call.arguments.items() if v in call.paths}, mask
        )
        if not call.failed:
            yield "file_diff", f"{subject}\n{mask.text(call.diff, DIFF_CHARS)}", about
    else:
        about["arguments"] = _arguments(call.arguments, mask)
        # A flag's value, such as that of `replace_all`, says nothing without its name.
        values = [str(each) for each in about["arguments"].values() if not isinstance(each, bool)]
        subject = shorten(" ".join([name, *values]), COMMAND_CHARS)
        yield "tool_call", subject, about
    if call.failed:
        heading = shorten(" ".join(subject.split()), ARGUMENT_CHARS)
        yield "error", f"{heading}\n{mask.text(call.output, ERROR_CHARS)}".strip(), about


def _arguments(given: Json, mask: Masker) -> Json:
    masked = mask.json(dict(list(given.items())[:MAX_ARGUMENTS]), ARGUMENT_CHARS)
    flat = {
        key[:ARGUMENT_CHARS]: str(value) if isinstance(value, dict | list) else value
        for key, value in masked.items()
    }
    # Each is masked in the form in which it is stored, which is how `mask` will read it.
    return flat if flat == masked else dict(mask.json(flat, ARGUMENT_CHARS))


def _our_subcommand(call: ToolUse) -> str | None:
    if tool := _OUR_TOOL.match(call.name):
        return storable(call.name[tool.end() :][:40])
    found = "mc-hooks " in (call.command or "") and _OUR_COMMAND.search(call.command or "")
    return found[1] if found else None
