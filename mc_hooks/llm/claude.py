"""The `claude` program, on the user's own login."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cached_property

from mc_hooks.base import paths, settings
from mc_hooks.base.records import Json
from mc_hooks.llm import prices
from mc_hooks.llm.anthropic import KEYS, has_key
from mc_hooks.llm.protocol import MAX_REPLY_BYTES, CallFailed, Reply, Request

# These leave the model no tools and little prompt. Older releases lack some, and go without.
_LEAN = {
    "--safe-mode": [],
    "--tools": [""],
    "--system-prompt": ["Follow the instructions exactly."],
    "--strict-mcp-config": [],
    "--disable-slash-commands": [],
    "--no-session-persistence": [],
}
_NO_TOOLS = {"--disallowedTools": ["Bash,Edit,Write,Read,Glob,Grep,Task,WebFetch,WebSearch"]}
# A key outranks a login, and may come from Claude Code's settings as well as from our caller.
_WITHOUT_KEY = {"--settings": ['{"env":{"ANTHROPIC_API_KEY":""}}']}
_UNKNOWN_OPTION = re.compile(r"unknown option '(--[\w-]+)'")


def program() -> str | None:
    recorded = settings.text("claude-path")
    return (recorded and shutil.which(recorded)) or shutil.which("claude")


class Claude:
    def __init__(self) -> None:
        self._model = settings.text("extraction-model")
        self._running: set[subprocess.Popen[bytes]] = set()
        self._unknown: set[str] = set()
        self.name = f"claude:{self._model}"

    @cached_property
    def has_login(self) -> bool:
        """Whether it works without an API key. A release too old to say is taken to."""
        try:
            status = _last_object(self._run(_WITHOUT_KEY, ["auth", "status"], "", keys=False)[0])
        except CallFailed:
            return program() is not None
        return status.get("loggedIn") is not False

    @property
    def payer(self) -> str:
        if self.has_login:
            return "your Claude Code login"
        return (
            "your Anthropic API key (claude has no login)"
            if has_key()
            else "nobody yet: run `claude /login`"
        )

    def price(self, tokens: tuple[int, int]) -> float:
        return prices.cost(self._model, tokens)

    def complete(self, request: Request) -> Reply:
        on_login = _key_in_reach() and self.has_login
        options = {"--model": [self._model], "--output-format": ["json"], **_LEAN}
        options |= _WITHOUT_KEY if on_login else {}
        # A prompt that starts with a slash would be run as a command.
        prompt = (
            f"Task:\n{request.prompt}" if request.prompt.lstrip()[:1] == "/" else request.prompt
        )
        output, complaint = self._run(options, ["-p"], prompt, keys=not on_login)
        result = _last_object(output)
        if "result" not in result or result.get("is_error"):
            cause = str(result.get("result") or complaint or output or "no output").strip()
            status = (
                401
                if result.get("api_error") == "no_credential"
                else result.get("api_error_status")
            )
            raise CallFailed(f"claude: {cause}", status=status)
        usage = result.get("usage") or {}
        read = sum(count for name, count in usage.items() if name.endswith("input_tokens"))
        tokens = read, usage.get("output_tokens", 0)
        cost = result.get("total_cost_usd") or self.price(tokens)
        if result.get("num_turns", 1) > 1:  # It went on after a cut, and kept only the last piece.
            return Reply("", True, tokens, cost)
        return Reply(str(result["result"]), result.get("stop_reason") == "max_tokens", tokens, cost)

    def close(self) -> None:
        for process in list(self._running):
            _kill_with_children(process)

    def _run(
        self, options: dict[str, list[str]], command: list[str], prompt: str, *, keys: bool
    ) -> tuple[str, str]:
        while True:
            chosen = options | (_NO_TOOLS if "--tools" in self._unknown else {})
            given = [
                w
                for name, values in chosen.items()
                if name not in self._unknown
                for w in (name, *values)
            ]
            output, complaint = self._execute([*given, *command], prompt, keys)
            unknown = _UNKNOWN_OPTION.search(complaint)
            if not unknown or unknown[1] not in given or unknown[1] not in {*_LEAN, *_WITHOUT_KEY}:
                return output, complaint
            self._unknown.add(unknown[1])

    def _execute(self, arguments: list[str], prompt: str, keys: bool) -> tuple[str, str]:
        if not (path := program()):
            raise CallFailed("the claude program was not found; run `mc-hooks install`", status=404)
        timeout = settings.number("llm-timeout")
        dropped = ("CLAUDECODE", "CLAUDE_PROJECT_DIR", *(() if keys else KEYS[:1]))
        environment = {name: value for name, value in os.environ.items() if name not in dropped} | {
            "MC_HOOKS_EXTRACTING": "1",  # Our hooks do nothing under it.
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Else an @path is read and sent.
            "CLAUDE_CODE_MAX_RETRIES": "1",
            "API_TIMEOUT_MS": str(int(timeout * 1000) + 5000),  # It ends even if we are killed.
        }
        # Files, not pipes: they bound our memory, and no grandchild can keep us waiting on them.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            try:
                process = subprocess.Popen(
                    [path, *arguments],
                    stdin=subprocess.PIPE,
                    stdout=out,
                    stderr=err,
                    cwd=os.path.abspath(os.sep),  # Out of reach of any project's settings.
                    env=environment,
                    start_new_session=True,
                )
            except OSError as error:
                raise CallFailed(f"cannot run {path}: {error.strerror}", status=404) from None
            self._running.add(process)
            try:
                process.communicate(prompt.encode("utf-8", "replace"), timeout)
            except subprocess.TimeoutExpired:
                raise CallFailed(f"claude: no reply within {timeout:g} s (llm-timeout)") from None
            finally:
                _kill_with_children(process)
                self._running.discard(process)
            out.seek(0)
            err.seek(0)
            return out.read(8 * MAX_REPLY_BYTES).decode(errors="replace"), err.read(4096).decode(
                errors="replace"
            )


def _key_in_reach() -> bool:
    with contextlib.suppress(OSError), open(paths.claude("settings.json"), "rb") as file:
        if KEYS[0].encode() in file.read():
            return True
    return has_key()


def _last_object(output: str) -> Json:
    """With `verbose` set, it prints a list of events, of which the result is the last."""
    for candidate in (output, *output.strip().rsplit("\n", 1)[-1:]):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(candidate)
            value = value[-1] if isinstance(value, list) and value else value
            if isinstance(value, dict):
                return value
    return {}


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
