"""A user's first days, on any system: `python tests/journey.py`, where the wheel is installed.

It needs only the standard library. It works in a scratch home, with a stand-in for `claude`.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

QUEUE = "The job queue of 订单 lives in PostgreSQL, under the name zebra4471."
MONEY = "Amounts in src/Café.py are whole cents."
PROGRAMS = Path(sys.executable).parent
CLAUDE = r"""
import json, os, re, sys, time
if "--version" in sys.argv:
    sys.exit(print("2.1.200 (Claude Code)"))
if "auth" in sys.argv:
    sys.exit(print('{"loggedIn": true}'))
json.loads(sys.argv[sys.argv.index("--settings") + 1])
said = re.findall(r"KEEP ([^\n]+\.)", sys.stdin.buffer.read().decode())
deadline = time.time() + 120
while not os.path.exists(__file__ + ".may-answer"):
    assert time.time() < deadline
    time.sleep(0.05)
reply = {"decisions": [{"content": text, "quote": text} for text in said]}
print(json.dumps({"result": json.dumps(reply)}))
"""


class Machine:
    def __init__(self, root):
        self.home, self.tools = root / "Zoë Ng", root / "tools"
        self.shop = self.home / "my shop"
        write(self.shop / ".git/HEAD", "ref: refs/heads/main\n")
        write(self.shop / ".git/config", '[remote "origin"]\nurl = https://example.com/a/shop\n')
        write(self.home / ".claude/settings.json", "{}")
        write(self.tools / "stand_in.py", CLAUDE)
        write_claude(self.tools, f'"{sys._base_executable}" -I -S "{self.tools / "stand_in.py"}"')
        kept = {n: os.environ[n] for n in ("SYSTEMROOT", "COMSPEC", "TEMP") if n in os.environ}
        self.environment = kept | {
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "PATH": os.pathsep.join([".", str(self.tools)]),
            "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
            "ANTHROPIC_API_KEY": "dummy",
        }

    def __call__(self, *arguments):
        return self.run([PROGRAMS / "mc-hooks", *arguments])

    def run(self, command, given=""):
        done = subprocess.run(
            command, input=given.encode(), cwd=self.shop, env=self.environment, capture_output=True
        )
        assert done.returncode == 0, (command, done.stdout, done.stderr, self.errors())
        return done.stdout.decode()

    def hook(self, name, **fields):
        """Run an event's hooks as `install` wrote them."""
        event = {"hook_event_name": name, "session_id": "later", "cwd": str(self.shop)} | fields
        groups = json.loads((self.home / ".claude/settings.json").read_bytes())["hooks"][name]
        commands = {(h["command"], *h["args"]) for group in groups for h in group["hooks"]}
        outputs = (self.run(command, json.dumps(event, ensure_ascii=False)) for command in commands)
        return str([json.loads(output) for output in outputs if output])

    def ids(self):
        return {each["content"]: each["id"] for each in json.loads(self("list", "--json"))}

    def holding(self, text):
        files = filter(Path.is_file, (self.home / ".mc-hooks").rglob("*"))
        return [f.name for f in files if f.stat().st_size and text.encode() in f.read_bytes()]

    def errors(self):
        return [log.read_bytes() for log in self.home.glob(".mc-hooks/errors.log")]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def write_claude(folder, command):
    if os.name == "nt":
        write(folder / "claude.cmd", f"@{command} %*\n")
    else:
        write(folder / "claude", f'#!/bin/sh\n{command} "$@"\n').chmod(0o755)


def install_passes_over_a_repositorys_own_claude(mc):
    write_claude(mc.shop, "echo >ran")
    mc("install", "--yes")
    assert not (mc.shop / "ran").exists()
    assert Path(json.loads(mc("config", "--json"))["claude-path"]).parent == mc.tools


def the_worker_outlives_its_hook(mc):
    edit = {"file_path": str(mc.shop / "src" / "pay.py"), "old_string": "1", "new_string": "2"}
    said = [
        ("user", f"KEEP {QUEUE}"),
        ("user", f"KEEP {MONEY}"),
        ("assistant", [{"type": "tool_use", "id": "edit", "name": "Edit", "input": edit}]),
        ("user", [{"type": "tool_result", "tool_use_id": "edit", "content": "Done."}]),
    ]
    lines = (
        {"type": role, "uuid": str(number), "sessionId": "first", "cwd": str(mc.shop)}
        | {"message": {"role": role, "content": content}}
        for number, (role, content) in enumerate(said)
    )
    transcript = mc.home / ".claude/projects/shop/first.jsonl"
    write(transcript, "".join(json.dumps(line) + "\n" for line in lines))
    mc.hook("SessionEnd", session_id="first", transcript_path=str(transcript))
    write(mc.tools / "stand_in.py.may-answer", "")
    deadline, index = time.monotonic() + 180, mc.home / ".mc-hooks/tool-index"
    while not (index.exists() and index.stat().st_size):
        assert time.monotonic() < deadline and not mc.errors(), mc.errors()
        time.sleep(0.1)


def the_hooks_recall(mc):
    opening = mc.hook("SessionStart", session_id="opening", source="startup")
    assert QUEUE in opening and " src/pay.py" in opening, opening
    assert QUEUE in mc.hook("UserPromptSubmit", prompt="Add a retry to the PostgreSQL job queue")
    file = {"file_path": str(mc.shop / "SRC" / "cafe\u0301.py")}
    assert MONEY in mc.hook("PreToolUse", session_id="edit", tool_name="Edit", tool_input=file)
    write(mc.home / ".claude/CLAUDE.md", "Be brief.")
    stated = write(mc.shop / "AGENTS.md", MONEY)
    assert MONEY not in mc.hook("PreToolUse", session_id="told", tool_name="Edit", tool_input=file)
    stated.unlink()


def a_guard_is_set_while_a_hook_reads_the_index(mc):
    listed = mc("list")
    assert "订单" in listed
    id_, state = re.search(r"(m[0-9a-f]{12}).*Amounts", listed)[1], mc.home / ".mc-hooks"
    editing = threading.Thread(target=mc, args=("edit", id_, "--guard", "git push"))
    with open(state / "tool-index", "rb"):
        editing.start()
        while editing.is_alive() and not any(state.glob("tool-index.*.tmp")):
            time.sleep(0.01)
        time.sleep(0.3)
    editing.join()
    assert mc.errors() == []
    push = {"command": "git.exe push"}
    assert "deny" in mc.hook("PreToolUse", session_id="push", tool_name="Bash", tool_input=push)


def what_is_forgotten_leaves_both_machines(mc):
    hub, other = mc.home / "Dropbox", Machine(mc.home.parent / "other")
    mc("sync", "setup", hub, "--yes")
    other("sync", "setup", hub, "--yes", "--key", mc("sync", "key").strip())
    assert "memory.db" in other.holding("zebra4471")
    mc("forget", other.ids()[QUEUE], "--yes")
    other("sync")
    left = mc.holding("zebra4471"), other.holding("zebra4471")
    assert left == ([], []), left
    assert (list(other.ids()), other.errors()) == ([MONEY], [])


def other_tools_notes_are_imported(mc):
    slug = re.sub("[^A-Za-z0-9]", "-", str(mc.shop))
    write(mc.home / ".claude/projects" / slug / "memory/kiln.md", "The kiln opens at six.")
    mc("import", "--from", "auto-memory", "--yes")
    copy = write(mc.home / "copy/memory.db", "")
    with closing(sqlite3.connect(mc.home / "live.db")) as db:
        db.executescript("""PRAGMA journal_mode = WAL;
            CREATE TABLE memory_entries (id, content, entry_type, importance, created_at);
            INSERT INTO memory_entries VALUES (1, 'Glaze dries overnight.', 'fact', 5, '2026-01-01')
            """)
        for ending in ("", "-wal"):
            shutil.copy(mc.home / f"live.db{ending}", f"{copy}{ending}")
    mc("import", "--from", "mait-code", copy, "--yes")
    assert set(mc.ids()) == {MONEY, "The kiln opens at six.", "Glaze dries overnight."}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        laptop = Machine(Path(scratch).resolve())
        for step in (
            install_passes_over_a_repositorys_own_claude,
            the_worker_outlives_its_hook,
            the_hooks_recall,
            a_guard_is_set_while_a_hook_reads_the_index,
            what_is_forgotten_leaves_both_machines,
            other_tools_notes_are_imported,
        ):
            step(laptop)
            assert laptop.errors() == []
            print(f"ok on {sys.platform}: {step.__name__}", flush=True)
