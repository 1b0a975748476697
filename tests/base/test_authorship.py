"""Capturing what the user said, and only that."""

import json

import pytest

from mc_hooks.base.authorship import own_words
from tests.kit import Chat, files_holding, item, make_repo, section, sql

RULE = "Always wrap calls in a retry loop."
PLAN = f"Implement the following plan:\n\n# Plan\n\n1. Move the client.\n2. {RULE}"
LOG = f"why does this fail?\n12:00:01 INFO start\n{RULE}\n12:00:02 ERROR stop"


@pytest.mark.parametrize(
    ("text", "own"),
    [
        (PLAN, ""),
        (PLAN.replace("\n", "\r\n") + "\nUser feedback on this plan: no retries", "no retries"),
        (LOG, "why does this fail?"),
        ("<task-notification>b7</task-notification>\nFull transcript available at: /tmp/b7", ""),
        ("<system_instruction>Be brief.</system_instruction>\nFix it", "Fix it"),
        ("what is a <system-reminder> for?", "what is a <system-reminder> for?"),
        ("(Asked: Which one (a or b)?) Both\n(Asked: Now?) Yes", "Both\nYes"),
        ("(Asked: Pick one.) Tabs\n(Asked: Now?) Yes", "Tabs Yes"),
        (f"the log:\n```\n{RULE}\n```\nNever retry.", "the log: Never retry."),
        (f"The page says:\n\n{RULE}\nAnd more.\n\nNever retry.", "The page says: Never retry."),
        (f"> {RULE}\nno\n> And more\nyes", "no yes"),
        ("Rules:\n    - use tabs\n    - no globals", "Rules: - use tabs - no globals"),
    ],
)
def test_own_words(text, own):
    assert own_words(text).split() == own.split()


def said():
    rows = sql("SELECT content FROM observations WHERE role IS NOT NULL ORDER BY turn")
    return [content for (content,) in rows]


def queue(chat, operation, content=None):
    line = json.loads(chat.line("queue-operation", None))
    kept = {name: line[name] for name in ("type", "sessionId", "timestamp")}
    return json.dumps(kept | {"operation": operation, "content": content}).encode() + b"\n"


@pytest.mark.parametrize("attachments", [False, True])
@pytest.mark.parametrize("line_by_line", [False, True])
def test_a_message_typed_during_a_turn_is_captured_once_in_its_place(mc, attachments, line_by_line):
    chat = Chat(mc.folder)

    def delivered(text):
        yield queue(chat, "remove")
        if attachments:
            attachment = {"type": "queued_command", "prompt": text, "commandMode": "prompt"}
            yield chat.line("attachment", None, attachment=attachment)

    lines = [
        queue(Chat(mc.folder, at="2025-01-01T00:00:00Z"), "enqueue", "lost when Claude Code quit"),
        chat.line("user", "start"),
        queue(chat, "enqueue", "first"),
        queue(chat, "enqueue", "second"),
        chat.line("assistant", "working"),
        *delivered("first"),
        chat.line("assistant", "noted"),
        *delivered("second"),
        queue(chat, "enqueue", "taken back"),
        queue(chat, "popAll", "taken back"),
        queue(chat, "enqueue", "next turn"),
        chat.line("assistant", "done"),
        queue(chat, "dequeue"),
        chat.line("user", "next turn"),
    ]
    for part in lines if line_by_line else [b"".join(lines)]:
        mc("extract", "--capture-only", chat.write(part).path)
    assert said() == ["start", "working", "first", "noted", "second", "done", "next turn"]


@pytest.mark.parametrize("forgotten", [False, True])
def test_reading_again_picks_up_what_was_missed_unless_it_is_forgotten(mc, model, forgotten):
    chat = Chat(mc.folder)
    first = chat.line("user", "start")
    missed = queue(chat, "enqueue", "KEEP Never squash.") + queue(chat, "remove")
    last = chat.line("assistant", "done")
    mc("extract", "--yes", chat.write(first + last).path)
    windows = sql("SELECT * FROM windows")
    if forgotten:
        mc("forget", "--session", chat.session, "--yes")
    chat.path.write_bytes(first + missed + last)
    mc("extract", "--yes", chat.path)
    assert sql("SELECT * FROM windows ORDER BY first_turn")[:1] == windows
    assert mc.contents() == ([] if forgotten else ["Never squash."])
    assert bool(files_holding("squash")) != forgotten


def test_slash_commands_keep_their_names_and_our_own_calls_are_skipped(mc, model):
    chat = Chat(mc.folder)
    chat.user("<command-message>review</command-message>\n<command-name>/review</command-name>")
    chat.user("<command-name>/exit</command-name>\n<command-args></command-args>")
    chat.tool(
        "Edit", {"replace_all": False, "file_path": "a.py"}, "The user doesn't want to proceed"
    )
    mc("extract", "--yes", chat.path)
    saved = Chat(mc.folder).user(model.prompts[0])
    mc("extract", "--yes", saved.path)
    mc("extract", "--yes", saved.assistant('{"facts": []}').path)
    assert sql("SELECT content FROM observations") == [("/review",), ("Edit a.py",)]


@pytest.mark.parametrize("message", [PLAN, LOG])
def test_plans_and_pastes_make_no_preference_and_nothing_global(mc, model, tmp_path, message):
    fact = "Calls are retried."
    model.reply = {
        "preferences": [item(RULE, scope="global")],
        "decisions": [item(fact, RULE, scope="global", commands=["make"], paths=["client/"])],
    }
    mc("extract", "--yes", Chat(mc.folder).turn(message).path)
    assert RULE in section(model.prompts[0])
    opening = mc.recall("SessionStart")
    assert (fact in opening, RULE in opening) == (True, False)
    assert fact not in mc.recall("SessionStart", cwd=make_repo(tmp_path / "other"), session="b")
    assert sql("SELECT commands, paths FROM memories WHERE content = ?", fact) == [
        ("make", "client/")
    ]


def test_a_long_repair_keeps_its_failure_in_the_digest(mc, model):
    chat = Chat(mc.folder).user("Fix it.")
    chat.tool("Bash", {"command": "make"}, "Exit code 2\nError: no rule", failed=True)
    for number in range(20):
        chat.tool("Edit", {"file_path": f"{number}.mk", "new_string": "all: build " * 9})
    mc("extract", "--yes", chat.tool("Bash", {"command": "make"}).assistant("Fixed.").path)
    lines = section(model.prompts[0], "activity").splitlines()
    assert (lines[0], lines[-1]) == ("FAILED: make => Error: no rule", "PASSED: make")
