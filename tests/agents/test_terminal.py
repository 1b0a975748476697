"""Interactive Claude Code, typed into through a terminal, with scripted replies."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.host import EXTRACTION, WAIT_FOR_WORKER, needs_claude, run_with_claude
from tests.kit import OUTSIDE, ROOT, files_holding, item, needs

pytestmark = [
    needs_claude,
    needs(shutil.which("tmux", path=OUTSIDE["PATH"]), "tmux"),
    pytest.mark.slow,
]

RULE = "Install packages with pnpm, never npm."
CORRECTION = "No, we use pnpm here, never npm."
NOTHING_ELSE = {"when": {"model": "haiku"}, "reply": {"text": {"facts": []}}}

TERMINAL = r"""
set -u
terminal() { tmux -u -S "$TMPDIR/terminal" "$@"; }
trap 'terminal kill-server 2>/dev/null || true' EXIT
screen() { terminal capture-pane -p -S -200; }
see() {
  for _ in $(seq 300); do screen | grep -qF -- "$1" && return; sleep 0.1; done
  screen; echo "never saw: $1"; exit 1
}
start() { terminal new-session -d -x 120 -y 60 claude --permission-mode default; see "$1"; }
# A key that comes just after a paste or a new dialog is ignored, and Enter alone sends nothing.
enter_until() {
  for _ in $(seq 15); do
    sleep 0.3; terminal send-keys Enter
    for _ in $(seq 50); do screen | grep -qF -- "$1" && return; sleep 0.1; done
  done
  see "$1"
}
say() { terminal send-keys -l -- "$1"; see "$1"; enter_until "$2"; }
finish() {
  screen >~/"$1.screen"
  terminal send-keys -l /exit; sleep 0.5; terminal send-keys Enter
  for _ in $(seq 300); do terminal has-session 2>/dev/null || return 0; sleep 0.1; done
}
"""


def replies(words, **reply):
    """A rule for the request that ends so. Claude Code also quotes a prompt to get a title."""
    return {"when": {"last_user_regex": rf"{words}\W*$"}, "reply": reply}


def screen(name):
    """What was on it, with wrapped lines joined."""
    return " ".join((Path.home() / f"{name}.screen").read_text("utf-8").split())


def test_a_correction_is_seen_to_be_learned_and_recalled_and_is_retired_with_mc(mc):
    learns = {"preferences": [item(RULE, CORRECTION)]}
    rules = [
        {"when": {"last_user": EXTRACTION, "body": CORRECTION}, "reply": {"text": learns}},
        NOTHING_ELSE,
        replies("Now add vitest", text="I'll run pnpm add vitest."),
        replies(CORRECTION, text="Sorry. I'll run pnpm add zod."),
        replies("Add zod to the project", text="I'll run npm install zod."),
    ]
    script = f"""{TERMINAL}
        mc-hooks install --yes
        start "mc-hooks: 0 recalled"
        say "Add zod to the project." "npm install zod"
        say "{CORRECTION}" "pnpm add zod"
        for _ in $(seq 100); do mc-hooks list | grep -q pnpm && break; sleep 0.5; done
        say "Now add vitest." "pnpm add vitest"
        see "0 recalled · 1 learned"
        finish first
        {WAIT_FOR_WORKER}
        flock ~/.mc-hooks/locks/worker.lock cp "$MOCK_API_LOG" ~/before.jsonl
        start "recalled 1 of 1"
        say "/mc retire pnpm" "Nothing was erased"
        finish second
        {WAIT_FOR_WORKER}
    """
    _, requests = run_with_claude(script, rules, mc.folder)
    [memory] = mc.json("list", "--history")
    assert (memory["content"], memory["status"]) == (RULE, "retired")
    assert f"mc-hooks: learned {memory['id']} “{RULE}”" in screen("first")
    assert f"recalled 1 of 1 memory, the newest {memory['id']} “{RULE}”" in screen("second")
    before = map(json.loads, (Path.home() / "before.jsonl").read_text().splitlines())
    assert len(requests) == sum(request["path"] == "/v1/messages" for request in before)
    assert not any("mc-hooks: learned" in json.dumps(request) for request in requests)
    assert files_holding("/mc retire") == []
    check_the_readme_shows(f"{screen('first')} {screen('second')}")


def check_the_readme_shows(screens):
    def plain(text):
        return " ".join(re.sub(r"m[0-9a-f]{12}|\d{4}-\d\d-\d\d", "_", text).split())

    [shown] = re.findall(r"(?ms)^```text\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"))
    lines = [re.escape(plain(line)) for line in shown.splitlines() if not line.startswith("…")]
    assert re.search(".*?".join(filter(None, lines)), plain(screens)), screens


def test_the_plugin_is_small_brings_mc_and_shows_what_claude_asks_to_retire(mc, tmp_path):
    clone = tmp_path / "clone"
    for folder in (".claude-plugin", "prompts"):
        shutil.copytree(ROOT / folder, clone / folder, symlinks=True)
    shutil.copy(ROOT / "hooks.json", clone)
    (clone / "memory.db").write_text("No part of the plugin.")
    id_ = mc.json("remember", RULE)["memory_id"]
    call = {"name": "mcp__plugin_mc-hooks_mc-hooks__retire", "input": {"id": id_}}
    rules = [
        NOTHING_ELSE,
        {"when": {"last_user": "memory_id"}, "reply": {"text": "I have retired it."}},
        replies("That is wrong", tool_use=call) | {"times": 1},
    ]
    script = f"""{TERMINAL}
        claude plugin install mc-hooks --marketplace {clone}
        find ~/.claude/plugins/cache ! -type d
        start "recalled 1 of 1"
        say "/mc search packages" "facts ·"
        say "That is wrong." "Do you want to proceed"
        screen >~/dialog.screen
        enter_until "I have retired it."
        finish last
    """
    output, _ = run_with_claude(script, rules, mc.folder)
    assert "SKILL.md" in output
    assert "memory.db" not in output
    assert RULE in screen("dialog").partition("That is wrong.")[2]
    assert mc.contents() == []
