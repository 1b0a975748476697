"""Other agents' sessions that grow, turn by turn."""

import json
import sqlite3
from pathlib import Path

from mc_hooks.app.opening import open_store
from mc_hooks.learn import spool
from tests.kit import home
from tests.learn.formats.samples import (
    NOON,
    NOON_MS,
    codex_item,
    codex_says,
    copilot,
    jsonl,
)

GEMINI = {"sessionId": "s1", "projectHash": "00", "kind": "main"}


def gemini(id_, kind, content, **more):
    return {"id": id_, "timestamp": NOON, "type": kind, "content": content, **more}


def leave_note(path, session="s1"):
    (home() / "spool").mkdir(parents=True, exist_ok=True)
    note = {"trigger": "start", "session_id": session, "transcript_path": str(path)}
    (home() / "spool" / "1.json").write_text(json.dumps(note))


def hook(path, session="s1"):
    """What the worker does with the note that a hook leaves."""
    leave_note(path, session)
    with open_store() as db:
        return spool.take_in(db)


def append(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(jsonl(*records))


class OpenCode:
    """A database with the columns of version 1 or 2 that are read."""

    def __init__(self, version, folder):
        self.path = Path.home() / ".local/share/opencode/opencode.db"
        self.path.parent.mkdir(parents=True)
        self.db, self.version = sqlite3.connect(self.path, isolation_level=None), version
        self.table = table = "session" if version == 1 else "session_v2"
        self.db.executescript(f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE {table} (id, parent_id, directory, title, time_created, time_updated);
            CREATE TABLE session_message (id PRIMARY KEY, session_id, type, seq, data);
            CREATE TABLE message (id PRIMARY KEY, session_id, time_created, data);
            CREATE TABLE part (id PRIMARY KEY, message_id, data);""")
        for row in (("s1", None), ("old", None), ("child", "s1")):
            self.db.execute(f"INSERT INTO {table} VALUES (?, ?, ?, 'T', 1, 1)", (*row, str(folder)))

    def put(self, number, role, text, *, done=True, session="s1"):
        id_, part = f"m{number}", {"type": "text", "text": text}
        data = {"time": {"created": NOON_MS + number, "completed": done and NOON_MS}}
        if self.version == 1:
            row = id_, session, number, json.dumps(data | {"role": role})
            self.db.execute("REPLACE INTO message VALUES (?, ?, ?, ?)", row)
            self.db.execute("REPLACE INTO part VALUES (?, ?, ?)", (id_, id_, json.dumps(part)))
        else:
            data |= {"text": text} if role == "user" else {"content": [part]}
            row = id_, session, role, number, json.dumps(data)
            self.db.execute("REPLACE INTO session_message VALUES (?, ?, ?, ?, ?)", row)


def codex_turn(n):
    call = codex_item("function_call", name="shell", call_id=str(n))
    answer = codex_item("function_call_output", call_id=call["payload"]["call_id"], output="ok")
    return codex_says("user", "go on"), call, answer, codex_says("assistant", "Done.")


def copilot_turn(n):
    return (
        copilot(f"u{n}", "user.message", content="go on"),
        copilot(f"a{n}", "assistant.message", content="Looking."),
        copilot(f"t{n}", "tool.execution_start", toolCallId="c", toolName="view"),
        copilot(f"r{n}", "tool.execution_complete", toolCallId="c"),
    )


def gemini_turn(n):
    call = {"id": "c", "name": "run_shell_command", "args": {"command": "make"}}
    return (
        gemini(f"u{n}", "user", "go on"),
        gemini(f"t{n}", "gemini", "", toolCalls=[call | {"status": "scheduled"}]),
        gemini(f"t{n}", "gemini", "", toolCalls=[call | {"status": "success"}]),
        gemini(f"a{n}", "gemini", "Done."),
    )
