"""How long a user waits for a hook, against a Python that does nothing."""

import json
import os
import shlex
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import generate
from benchmarks.rig import Figure, ratio, seconds, wait_for_worker
from tests.kit import Chat

RUNS = 41


def measure() -> Iterator[Figure]:
    home = Path.home()
    seconds("mc-hooks", "install")
    hooks = json.loads((home / ".claude" / "settings.json").read_text())["hooks"]
    observe, recall = (hooks[name][0]["hooks"][0]["command"] for name in ("Stop", "SessionStart"))
    for megabytes in (0.1, 100):
        chat = generate.transcript(home, megabytes)
        for form, command in {"as installed": observe, "console script": "mc-hook-observe"}.items():
            figure = _against_bare_python(command, lambda c=chat: _stop(c))
            yield f"Observe hook, {megabytes:g} MB transcript, {form}", figure, "<= 1.3"
    for count, target in ((1000, "<= 3"), (100_000, "<= 3.5")):
        os.environ["MC_HOOKS_HOME"] = str(home / str(count))
        texts, chat = iter(generate.store(home, count)), Chat(home)
        seconds("mc-hooks", "remember", "Commit messages start with the ticket number.")

        def prompt(texts: Iterator[str] = texts, chat: Chat = chat) -> str:
            """Thirty words, of which eight are from one memory."""
            text = f"{generate.prose(22)} {' '.join(next(texts).split()[:8])}"
            return generate.event(
                chat, "UserPromptSubmit", prompt=text, session_id=uuid.uuid4().hex
            )

        for form, command in {"as installed": recall, "console script": "mc-hook-recall"}.items():
            figure = _against_bare_python(command, prompt)
            yield f"Prompt hook, {count:,} memories, {form}", figure, target
        figure = _against_bare_python(recall, lambda c=chat: generate.event(c, "SessionStart"))
        yield f"SessionStart hook, {count:,} memories, as installed", figure, "none"
        calls = {
            "a command": {"command": "cd app && npm run build 2>&1 | tail -20"},
            "a command whose memory was given": {"command": "git status"},
            "a file": {"file_path": f"{home}/src/billing/tax.py"},
        }
        for label, given in calls.items():
            call = json.dumps(chat.event("PreToolUse") | {"tool_input": given})
            figure = _against_bare_python(recall, lambda call=call: call)
            yield f"Tool hook, {count:,} memories, {label}", figure, "<= 1.3"


def _stop(chat: Chat) -> str:
    return generate.event(chat.turn(generate.prose(40), generate.prose(190)), "Stop")


def _against_bare_python(command: str, event: Callable[[], str]) -> float:
    """Claude Code runs a hook through the shell, so both sides get one."""

    def hook() -> float:
        taken = seconds("/bin/sh", "-c", command, stdin=event())
        wait_for_worker()
        bare()  # The machine was idle meanwhile, which would slow the baseline.
        return taken

    def bare() -> float:
        return seconds("/bin/sh", "-c", f"{shlex.quote(sys.executable)} -c pass")

    return ratio(hook, bare, RUNS)
