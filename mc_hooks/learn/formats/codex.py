"""Codex's rollouts, and their old flat form."""

import re
from collections.abc import Iterator
from typing import Any

from mc_hooks.base import authorship, clock
from mc_hooks.base.records import Json
from mc_hooks.learn.formats import events, objects
from mc_hooks.learn.formats.events import ContentIds, Event, Format, Message, ToolUse, Transcript
from mc_hooks.learn.formats.values import as_object, as_text, blocks, text_of

_WRAPPERS = ("session_meta", "turn_context", "response_item", "event_msg")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_MACHINE_TEXT = (
    "# AGENTS.md instructions", "<environment_context>", "<user_instructions>", "<turn_aborted>",
    "<user_shell_command>", "<skill>", "<subagent_notification>",
    "<image>", "<image name=", "</image>",
)  # fmt: skip
_ELEMENT = re.compile(r"\s*<([a-z]+(?:_[a-z]+)+)\b.*</\1>\s*", re.DOTALL)
_EDITORS_CONTEXT = re.compile(r"\A# .*\n## My request for Codex:\s*", re.DOTALL)
_CITATION = authorship.named("oai-mem-citation")
_CWD = re.compile(r"\s*<environment_context>.*?<cwd>([^<]+)</cwd>", re.DOTALL)
_PLAN_TAG = re.compile(r"</?proposed_plan>")
_SCRIPTED_COMMAND = re.compile(r'exec_command\(\s*\{\s*"?cmd"?\s*:\s*("(?:[^"\\]|\\.)*+")')
_PREAMBLE = re.compile(
    r"(?:(?:Chunk ID|Wall time|Process|Exit code|Script|Original|Total)\b.*\n)+Output:\n*"
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)


def recognises(head: str) -> bool:
    return any(
        (record.get("type") in _WRAPPERS and "payload" in record)
        or record.get("record_type") == "state"
        or _is_old_header(record)
        for record in objects.outlines_of_lines(head)
    )


def read(source: Transcript) -> Iterator[Event]:
    """The next read starts at the last message before which every call had its result."""
    state, waiting = source.state, events.Waiting()
    where: dict[str, Any] = dict(state.get("where", {"session": source.name}))
    earlier, counted = state.get("keys", ""), 0
    ids = ContentIds(state.get("root", source.name), earlier)
    resumed_at = source.unanswered = source.offset
    is_copy = False
    own: Json | None = {} if resumed_at else None
    for offset, record in objects.in_lines(source):
        item = as_object(record.get("payload", record))
        kind, call_id = item.get("type"), item.get("call_id")
        where["ts"] = clock.parse(record.get("timestamp")) or where.get("ts")
        where["uuid"] = as_text(item.get("id")) or as_text(call_id)
        if record.get("type") == "session_meta" or _is_old_header(record):
            if own is None:
                own = item
                where |= _session(item, source)
            if "subagent" in as_object(own.get("source")):
                return  # Its "user" is the parent agent.
            if not ids.keys and not resumed_at:
                # A fork replays its ancestors. Ids come from the eldest, so they are stored once.
                eldest = as_text(item.get("forked_from_id")) or as_text(item.get("id"))
                ids = ContentIds(eldest or source.name)
        elif kind in ("task_started", "task_complete"):
            # Another agent's session is read from its own transcript, unless it is ruled out.
            is_copy = kind == "task_started" and "external-import" in str(item.get("turn_id"))
        elif record.get("type") == "turn_context":
            where["folder"] = as_text(item.get("cwd")) or where.get("folder")
        elif kind == "message" and item.get("role") in ("user", "assistant"):
            if not where.get("folder") and (cwd := _CWD.match(text_of(item.get("content")))):
                where["folder"] = cwd[1]
            if not (text := _said(item)):
                continue
            if resumed_at and offset == resumed_at:
                ids.follow(text)
                continue
            if item["role"] == "user":
                yield from waiting.abandoned()
            id_ = ids.of_message(item["role"], text)
            if is_copy:
                continue
            text = _typed(item) if item["role"] == "user" else authorship.without(_CITATION, text)
            if text:
                yield Message(id=id_, role=item["role"], text=text, **where)
            if offset and not waiting.calls():
                source.unanswered, counted = offset, len(ids.keys)
                state["where"] = where | {"remote": None}  # Its URL may hold a password.
        elif kind == "item_completed":
            yield from _completed(as_object(item.get("item")), waiting, ids, where)
        elif kind in _CALLS:
            yield from waiting.add(call_id, _call(item, ids, where))
        elif kind == "exec_command_end" and (call := waiting.get(call_id)):
            events.finish(call, "", exit_code=item.get("exit_code"))
        elif kind in _OUTPUTS and (call := waiting.pop(call_id)):
            yield _answered(call, text_of(item.get("output")))
    state |= {"root": ids.root, "keys": " ".join([earlier, *ids.keys[:counted]]).strip()}


def _is_old_header(record: Json) -> bool:
    is_untyped = "type" not in record and {"id", "timestamp"} <= record.keys()
    return is_untyped and ("instructions" in record or "git" in record)


def _session(meta: Json, source: Transcript) -> dict[str, Any]:
    git = as_object(meta.get("git"))
    return {
        "session": as_text(meta.get("id")) or source.name,
        "folder": as_text(meta.get("cwd")),
        "branch": as_text(git.get("branch")),
        "remote": as_text(git.get("repository_url")),
        "unattended": meta.get("source") in ("exec", "mcp")
        or meta.get("thread_source") not in (None, "user"),
    }


def _said(message: Json) -> str:
    texts = [text for block in blocks(message.get("content")) if (text := text_of(block).strip())]
    if message["role"] == "assistant":
        return _PLAN_TAG.sub("", "\n\n".join(texts)).strip()
    return "\n\n".join(text for text in texts if not text.startswith(_MACHINE_TEXT))


def _typed(message: Json) -> str:
    """The words without Codex's elements and an editor's context. Ids do not depend on this."""
    about = as_object(message.get("internal_chat_message_metadata_passthrough"))
    content, kinds = blocks(message.get("content")), about.get("content_item_kinds")
    if isinstance(kinds, list) and len(kinds) == len(content):
        pairs = zip(content, map(str, kinds), strict=True)
        content = [block for block, kind in pairs if kind.startswith(("user.", "unknown"))]
    typed = [block for block in content if not _ELEMENT.fullmatch(text_of(block))]
    return _EDITORS_CONTEXT.sub("", _said(message | {"content": typed}))


def _completed(
    item: Json, waiting: events.Waiting, ids: ContentIds, where: dict[str, Any]
) -> Iterator[ToolUse]:
    """A command's exit code goes to the script that ran it, which succeeds whatever that is."""
    if item.get("type") != "CommandExecution" or item.get("source") == "user_shell":
        return
    id_ = ids.of(as_text(item.get("id")) or "")
    ran = events.call("shell", {"command": item.get("command")}, id=id_, **where)
    scripts = (each for each in waiting.calls() if (ran.command or "\0") in (each.command or ""))
    code, failed = item.get("exit_code"), item.get("status") == "failed"
    if not (script := waiting.get(item.get("id")) or next(scripts, None)):
        # The script built the command as it ran, or ended before the command did.
        output = text_of(item.get("aggregated_output"))
        yield events.finish(ran, output, exit_code=code, failed=failed)
    elif not script.failed:
        events.finish(script, "", exit_code=code, failed=failed)


def _call(item: Json, ids: ContentIds, where: dict[str, Any]) -> ToolUse:
    name = as_text(item.get("name")) or "local_shell"
    raw = as_text(item.get("arguments")) or as_text(item.get("input")) or ""
    given = as_object(item.get("action") or item.get("arguments")) or _object_in(raw)
    event_id = ids.of(as_text(item.get("call_id")) or "", name, raw)
    call = events.call(name, given or ({"input": raw} if raw else {}), id=event_id, **where)
    if name == "exec" and not call.command:
        literals = _SCRIPTED_COMMAND.findall(raw)
        commands = (objects.parse(each.encode("utf-8", "replace")) for each in literals)
        call.command = "\n".join(filter(None, commands)) or None
    return call


def _answered(call: ToolUse, output: str) -> ToolUse:
    if "output" in (wrapped := _object_in(output)) and "metadata" in wrapped:
        code = as_object(wrapped["metadata"]).get("exit_code")
        return events.finish(call, text_of(wrapped["output"]), exit_code=code)
    # Only the preamble is Codex's own: the command may print anything.
    preamble = found[0] if (found := _PREAMBLE.match(output)) else ""
    code = _EXIT_CODE.search(preamble or output.partition("\n")[0])
    failed = call.failed or output.startswith(("Script failed", "apply_patch verification failed"))
    output = output.removeprefix(preamble)
    return events.finish(call, output, exit_code=code and int(code[1]), failed=failed)


def _object_in(text: str) -> Json:
    return objects.object_in(text) if text.lstrip().startswith("{") else {}


FORMATS = [Format("codex", recognises, read, resumable=True)]
