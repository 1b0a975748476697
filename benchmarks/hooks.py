"""How long a user waits for a hook, against a Python that does nothing."""

import json
import os
import shlex
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from benchmarks import generate
from benchmarks.rig import Figure, seconds, wait_for_worker
from tests.kit import Chat

RUNS = 41
GUARDS = ("terraform destroy", "gh pr create; unless --draft", "npm publish; after make lint")


def measure() -> Iterator[Figure]:
    home = Path.home()
    seconds("mc-hooks", "install")
    hooks = json.loads((home / ".claude" / "settings.json").read_text())["hooks"]
    installed = (hooks[name][0]["hooks"][0] for name in ("Stop", "SessionStart"))
    observe, recall = (shlex.join([hook["command"], *hook["args"]]) for hook in installed)
    for megabytes in (0.1, 100):
        chat = generate.transcript(home, megabytes)
        for form, command in {"as installed": observe, "console script": "mc-hook-observe"}.items():
            label = f"Observe hook, {megabytes:g} MB transcript, {form}"
            yield from _timed(label, "<= 1.3", command, lambda c=chat: _stop(c))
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
            yield from _timed(f"Prompt hook, {count:,} memories, {form}", target, command, prompt)
        for form, command in {"as installed": recall, "console script": "mc-hook-recall"}.items():
            label = f"SessionStart hook, {count:,} memories, {form}"
            yield from _timed(label, "", command, lambda c=chat: generate.event(c, "SessionStart"))
        for guard in GUARDS:
            saved = subprocess.check_output(["mc-hooks", "remember", f"Mind {guard}.", "--json"])
            seconds("mc-hooks", "edit", json.loads(saved)["memory_id"], "--guard", guard)
        calls = {
            "a command": {"command": "cd app && npm run build 2>&1 | tail -20"},
            "a command whose memory was given": {"command": "git status"},
            "a file": {"file_path": f"{home}/src/billing/tax.py"},
        }
        for what, given in calls.items():
            call = json.dumps(chat.event("PreToolUse") | {"tool_input": given})
            label = f"Tool hook, {count:,} memories, {what}"
            yield from _timed(label, "<= 1.2", recall, lambda call=call: call)
        label = f"Tool hook, {count:,} memories, {what}, console script"
        yield from _timed(label, "<= 1.3", "mc-hook-recall", lambda call=call: call)


def _stop(chat: Chat) -> str:
    return generate.event(chat.turn(generate.prose(40), generate.prose(190)), "Stop")


def _timed(label: str, target: str, command: str, event: Callable[[], str]) -> Iterator[Figure]:
    """The plugin's hooks run through the shell, so both sides always get one."""

    def hook() -> float:
        taken = seconds("/bin/sh", "-c", command, stdin=event())
        wait_for_worker()
        bare()  # The machine was idle meanwhile, which would slow the baseline.
        return taken

    def bare() -> float:
        return seconds("/bin/sh", "-c", f"{shlex.quote(sys.executable)} -c pass")

    pairs = [(hook(), bare()) for _ in range(RUNS)]
    yield label, median(taken / baseline for taken, baseline in pairs), target
    taken, baseline = (1000 * median(side) for side in zip(*pairs, strict=True))
    yield "  Milliseconds", taken, f"({baseline:.1f} for Python alone)"
