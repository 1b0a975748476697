"""What tests are made of: a user at a shell, a session's transcript, and a scripted model."""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
import threading
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests import forked

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
OUTSIDE = dict(os.environ)
"""The environment before isolation, for finding tools such as npm, uv and a browser."""


def needs(present, what):
    """Skip for want of something, except in CI, where it must be there."""
    return pytest.mark.skipif(not present and not OUTSIDE.get("CI"), reason=f"needs {what}")


def git(folder, *arguments):
    who = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)


def make_repo(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init", "-b", "main")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def home():
    return Path.home() / ".mc-hooks"


def files_holding(text):
    """The files in the home folder with this text in any byte, in any letter case."""
    wanted = text.lower().encode()
    return [p.name for p in home().rglob("*") if p.is_file() and wanted in p.read_bytes().lower()]


def sql(statement, *parameters):
    with contextlib.closing(sqlite3.connect(home() / "memory.db", isolation_level=None)) as db:
        return db.execute(statement, parameters).fetchall()


def daily_log():
    logs = sorted((home() / "observations").glob("*.jsonl"))
    return [json.loads(line) for log in logs for line in log.read_text().splitlines()]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)
    return result


def processes(naming=b"mc_hooks.", among=None):
    """The ids of the processes that run in this test's scratch home."""
    ours, found = f"HOME={Path.home()}\0".encode(), []
    for id_ in among or filter(str.isdigit, os.listdir("/proc")):
        entry = Path("/proc", str(id_))
        with contextlib.suppress(OSError):
            command = (entry / "cmdline").read_bytes()
            if naming in command and ours in (entry / "environ").read_bytes():
                found.append(int(id_))
    return found


class User:
    def __init__(self, folder, installed=False):
        self.folder, self.installed, self.real_hooks = folder, installed, False

    def __call__(self, *arguments, code=0, cwd=None, stdin="", env=None):
        """Run `mc-hooks`, check its exit code unless `code` is None, and return the process."""
        command = ["mc-hooks", *map(str, arguments)]
        result = self._run(command, stdin.encode(), cwd, env, fork=True)
        assert "Traceback" not in result.stderr
        assert "unexpected" not in result.stderr, (home() / "errors.log").read_text()
        assert code in (None, result.returncode), result.stdout + result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def contents(self, *arguments, **options):
        """The texts of the memories that `list` shows."""
        return sorted(memory["content"] for memory in self.json("list", *arguments, **options))

    def id_of(self, content):
        listed = self.json("list", "--all", "--history")
        return next(memory["id"] for memory in listed if memory["content"] == content)

    def hook(self, event, *arguments, name="mc-hook-observe", env=None, wait=True):
        data = event if isinstance(event, bytes) else json.dumps(event).encode()
        fork = wait and name == "mc-hook-observe" and not self.real_hooks
        result = self._run([name, *arguments], data, None, env, fork=fork)
        assert (result.returncode, result.stderr) == (0, "")
        if wait:
            self.wait_for_workers()
        return result.stdout

    def recall(self, event, cwd=None, session="later", env=None, **fields):
        """The context that the recall hook injects, without the hand-off unless `env` sizes it."""
        env = {"MC_HOOKS_HANDOFF_CHARS": "0"} | (env or {})
        given = {"hook_event_name": event, "session_id": session, "cwd": str(cwd or self.folder)}
        output = self.hook(given | fields, name="mc-hook-recall", env=env, wait=False)
        return json.loads(output or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")

    def warning(self):
        """The faults that a new session tells the user of."""
        event = Chat(self.folder).event("SessionStart")
        output = self.hook(event, name="mc-hook-recall", env={"MC_HOOKS_NOTICES": "0"}, wait=False)
        return json.loads(output or "{}").get("systemMessage")

    def faults(self, **options):
        """The cause and the fix of each fault that `doctor` finds."""
        checks = self.json("doctor", code=None, **options)["checks"]
        return {check["detail"]: check["fix"] for check in checks if not check["ok"]}

    def wait_for_workers(self):
        time.sleep(0.02)  # A process shows its command line only a moment after it is spawned.
        worker = b"mc_hooks.worker"
        while running := processes(worker):  # Looking through every process is costly.
            wait_until(lambda running=running: not processes(worker, among=running))

    def _run(self, command, stdin, cwd, env, fork=False):
        environment, cwd = os.environ | (env or {}), cwd or self.folder
        if fork and not self.installed:
            result = forked.run(command, stdin, cwd, environment)
        else:
            result = subprocess.run(
                command, input=stdin, cwd=cwd, env=environment, capture_output=True
            )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        return result


class Chat:
    """A Claude Code transcript that grows. `at` is the ISO time of what is said, else it is now."""

    def __init__(self, folder, branch="main", at=None):
        self.folder, self.branch, self.at = folder, branch, at
        self.session = str(uuid.uuid4())
        self.path = Path.home() / ".claude" / "projects" / "-work" / f"{self.session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.last_reply = ""

    def line(self, role, content, **extra):
        record = {
            "type": role,
            "uuid": str(uuid.uuid4()),
            "parentUuid": None,
            "sessionId": self.session,
            "timestamp": self.at or datetime.now(UTC).isoformat(),
            "cwd": str(self.folder),
            "gitBranch": self.branch,
            "message": {"role": role, "content": content},
        }
        return json.dumps(record | extra).encode() + b"\n"

    def write(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def user(self, content, **extra):
        return self.write(self.line("user", content, **extra))

    def assistant(self, text):
        self.last_reply = text
        return self.write(self.line("assistant", [{"type": "text", "text": text}]))

    def turn(self, prompt, reply="Understood."):
        return self.user(prompt).assistant(reply)

    def tool(self, name, arguments, result="", failed=False):
        id_ = f"toolu_{uuid.uuid4().hex}"
        call = {"type": "tool_use", "id": id_, "name": name, "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": id_, "content": result, "is_error": failed}
        return self.write(self.line("assistant", [call]) + self.line("user", [answer]))

    def event(self, name="SessionEnd"):
        return {
            "hook_event_name": name,
            "session_id": self.session,
            "transcript_path": str(self.path),
            "cwd": str(self.folder),
            "last_assistant_message": self.last_reply,
        }


def section(prompt, tag="conversation"):
    found = re.search(rf"^<{tag}>\n(.*?)\n</{tag}>$", prompt, re.DOTALL | re.MULTILINE)
    return found[1] if found else ""


def known_id(prompt, text):
    """The id under which a known memory was shown, as a list: empty if it was not."""
    return re.findall(rf"^\[(\w+)\] .*{re.escape(text)}", section(prompt, "known"), re.MULTILINE)


def outdates(old, new):
    """A reply to tidying: wherever both are shown, the note `new` outdates the note `old`."""

    def reply(prompt):
        found = [re.search(rf"^(\d+)\. .*{text}", prompt, re.MULTILINE) for text in (old, new)]
        return {"outdated": [{"id": found[0][1], "by": found[1][1]}]} if all(found) else {}

    return reply


def item(content, quote=None, **fields):
    return {"content": content, "quote": quote or content} | fields


def keep_marked(prompt):
    """A model that keeps every `KEEP ...` sentence in the new conversation, as a decision."""
    return {"decisions": [item(text) for text in re.findall(r"KEEP ([^\n.]+\.)", section(prompt))]}


@dataclass
class Answer:
    text: object = ""
    status: int = 200
    cut_off: bool = False
    delay: float = 0
    drop: bool = False
    headers: dict = field(default_factory=dict)
    body: dict | bytes | None = None
    """The whole response, in place of one that is made from `text`."""


class Model(ThreadingHTTPServer):
    """Speaks Anthropic's and OpenAI's protocols on loopback.

    `reply` is an extraction, a text or an Answer, or a function from the prompt to one of those.
    `aside` has the replies to the calls beside extraction, by their prompts' sections, and
    `asked` has those prompts.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, monkeypatch):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reply, self.requests, self._monkeypatch = keep_marked, [], monkeypatch
        self.aside = {"messages": {}, "notes": {}, "remains": {}}
        self.asked = {"messages": [], "notes": [], "remains": []}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def use(self, backend):
        self._monkeypatch.setenv("MC_HOOKS_LLM_BACKEND", backend)
        self._monkeypatch.setenv("MC_HOOKS_LLM_BASE_URL", f"{self.url}/v1")
        self._monkeypatch.setenv("ANTHROPIC_BASE_URL", self.url)

    @property
    def calls(self):
        return len(self.requests) + sum(map(len, self.asked.values()))

    @property
    def prompts(self):
        return [request["messages"][0]["content"] for request in self.requests]

    def handle_error(self, request, client_address):
        """Clients give up, and are killed, on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        prompt = body["messages"][0]["content"]
        if job := next((tag for tag in self.server.aside if section(prompt, tag)), None):
            self.server.asked[job].append(prompt)
            reply = self.server.aside[job]
        else:
            self.server.requests.append(body)
            reply = self.server.reply
        reply = reply(prompt) if callable(reply) else reply
        answer = reply if isinstance(reply, Answer) else Answer(reply)
        time.sleep(answer.delay)
        if answer.drop:
            return
        text = answer.text if isinstance(answer.text, str) else json.dumps(answer.text)
        sent, received = len(prompt) // 4, len(text) // 4
        if answer.status != 200:
            payload = {"type": "error", "error": {"type": "api_error", "message": "scripted"}}
        elif self.path.endswith("/messages"):
            payload = {
                "id": "msg", "type": "message", "role": "assistant", "model": body["model"],
                "content": [{"type": "text", "text": text}],
                "stop_reason": "max_tokens" if answer.cut_off else "end_turn",
                "usage": {"input_tokens": sent, "output_tokens": received},
            }  # fmt: skip
        else:
            ending = "length" if answer.cut_off else "stop"
            payload = {
                "choices": [{"message": {"content": text}, "finish_reason": ending}],
                "usage": {"prompt_tokens": sent, "completion_tokens": received},
            }
        body = answer.body or payload
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(answer.status)
        headers = {"content-type": "application/json", "content-length": len(data)}
        for name, value in (headers | answer.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
