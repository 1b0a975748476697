"""Small sessions in each format, and ways to look at what is read from them."""

import json

from mc_hooks.learn import formats
from mc_hooks.learn.formats.events import Message, ToolUse

NOON, NOON_MS = "2026-03-01T12:00:00Z", 1_772_366_400_000
ASKED, ANSWERED = "Which port, café?", "Use 8080."
DIALOGUE = [("user", ASKED), ("assistant", ANSWERED)]


def events_of(path):
    with formats.opened(path) as (found, source):
        return found.name, list(found.read(source))


def messages(events):
    return [(event.role, event.text) for event in events if isinstance(event, Message)]


def uses(events):
    return [event for event in events if isinstance(event, ToolUse)]


def jsonl(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def claude_line(role, content, uuid="u1"):
    return {"message": {"content": content}, "type": role, "uuid": uuid, "timestamp": NOON}


def codex_meta(session, **more):
    git = {"branch": "fix", "repository_url": "git@example.com:a/b.git"}
    payload = {"id": session, "cwd": "/src/b", "git": git, **more}
    return {"timestamp": NOON, "type": "session_meta", "payload": payload}


def codex_item(kind, **fields):
    return {"timestamp": NOON, "type": "response_item", "payload": {"type": kind, **fields}}


def codex_says(role, *texts):
    return codex_item("message", role=role, content=[{"text": text} for text in texts])


def claw(entry, role, content, **more):
    message = {"role": role, "content": content, **more}
    return {"type": "message", "id": entry, "timestamp": NOON, "message": message}


def copilot(id_, kind, **data):
    return {"type": kind, "data": data, "id": id_, "timestamp": NOON}


def opencode(*messages):
    wrapped = [
        {"info": {"role": role, "time": {"created": NOON_MS}}, "parts": parts}
        for role, parts in messages
    ]
    return {"info": {"id": "ses_1", "directory": "/src/b", "title": "Ports"}, "messages": wrapped}


def chatgpt(session="c1", said=DIALOGUE):
    mapping = {"n0": {"message": None, "parent": None}}
    for number, (role, text) in enumerate(said, 1):
        content = {"content_type": "text", "parts": [text, {"asset_pointer": "x"}]}
        message = {"author": {"role": role}, "content": content, "create_time": None}
        mapping[f"n{number}"] = {"message": message, "parent": f"n{number - 1}"}
    about = {"id": session, "title": "Ports", "create_time": NOON_MS / 1000}
    return about | {"mapping": mapping, "current_node": f"n{len(said)}"}


def claude_ai(*messages, **more):
    filled = [{"created_at": NOON, **message} for message in messages]
    return {"uuid": "c1", "name": "Ports", "chat_messages": filled, **more}


CALL = {"command": "make"}
SAMPLES = {
    "claude-code": [
        claude_line("user", ASKED),
        claude_line(
            "assistant",
            [ANSWERED, {"type": "tool_use", "id": "t", "name": "Bash", "input": CALL}],
            "u2",
        ),
        claude_line("user", [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}], "u3"),
    ],
    "codex": [
        codex_meta("s1"),
        codex_says("user", ASKED),
        codex_says("assistant", ANSWERED),
        codex_item("function_call", name="shell", call_id="t", arguments=json.dumps(CALL)),
        codex_item("function_call_output", call_id="t", output="ok"),
    ],
    "copilot": [
        copilot("e0", "session.start", sessionId="s1", context={"cwd": "/src/b"}),
        copilot("e1", "user.message", content=ASKED),
        copilot("e2", "assistant.message", content=ANSWERED),
        copilot("e3", "tool.execution_start", toolCallId="t", toolName="bash", arguments=CALL),
        copilot("e4", "tool.execution_complete", toolCallId="t", result={"content": "ok"}),
    ],
    "openclaw": [
        {"type": "session", "id": "s1", "cwd": "/src/b"},
        claw("e1", "user", ASKED),
        claw(
            "e2",
            "assistant",
            [ANSWERED, {"type": "toolCall", "id": "t", "name": "exec", "arguments": CALL}],
        ),
        claw("e3", "toolResult", "ok", toolCallId="t", details={"exitCode": 2}, isError=False),
    ],
    "opencode": [
        opencode(
            ("user", [{"id": "p1", "type": "text", "text": ASKED}]),
            ("assistant", [{"id": "p2", "type": "text", "text": ANSWERED}]),
        )
    ],
    "chatgpt": [[chatgpt()]],
    "claude-ai": [
        [
            claude_ai(
                {"uuid": "m1", "sender": "human", "text": ASKED},
                {"uuid": "m2", "sender": "assistant", "text": ANSWERED},
            )
        ]
    ],
}
TEXTS = {name: jsonl(*records) for name, records in SAMPLES.items()} | {
    "plain": f"---\ndate: {NOON}\n---\nUser: {ASKED}\nAssistant: {ANSWERED}\n"
}
SAVES = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: "\n\n" + text.replace("\n", "\n\n"),
    "unended": str.rstrip,
}
