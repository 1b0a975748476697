"""When the observe hook captures, when it calls the model, and what it never does."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.kit import Answer, Chat, daily_log, home, make_repo, processes, wait_until

pytestmark = pytest.mark.usefixtures("real_hooks")


@pytest.mark.parametrize(
    ("name", "trigger"), [("PreCompact", "precompact"), ("SessionEnd", "session-end")]
)
def test_compaction_and_exit_extract_at_once(mc, chat, model, name, trigger):
    assert mc.hook(chat.turn("KEEP Use tabs.").event(name)) == ""
    assert mc.contents() == ["Use tabs."]
    [record] = daily_log()
    assert (record["trigger"], record["project"], record["branch"]) == (trigger, "shop", None)
    assert home().stat().st_mode & 0o777 == 0o700


def test_the_flag_outranks_the_events_name(mc, chat, model):
    mc.hook(chat.turn("KEEP Use tabs.").event("Stop"), "--trigger", "precompact")
    assert mc.contents() == ["Use tabs."]


def test_a_stop_captures_but_waits_for_enough_conversation(mc, chat, model):
    mc.hook(chat.turn("KEEP Use tabs.").event("Stop"))
    status = mc.json("status")
    assert (status["observations"], status["pending"], model.requests) == (2, 1, [])
    mc.hook(chat.turn("words " * 700).event("Stop"))
    assert (len(model.requests), mc.contents()) == (1, ["Use tabs."])


@pytest.mark.parametrize(
    ("said", "at", "env"),
    [
        ("KEEP Use tabs.", "2026-01-05T10:00:00Z", {}),
        ("Please remember: KEEP Use tabs.", None, {}),
        ("KEEP Use tabs.", None, {"MC_HOOKS_MIN_WINDOW_CHARS": "0"}),
    ],
    ids=["old", "asked", "every-stop"],
)
def test_a_stop_extracts_little_conversation_when(mc, shop, model, said, at, env):
    mc.hook(Chat(shop, at=at).turn(said).event("Stop"), env=env)
    assert mc.contents() == ["Use tabs."]


@pytest.mark.parametrize(
    "payload",
    [b"", b"nonsense", b"[]", b"null", b"{", b"\xff\xfe", b'{"transcript_path": 5}',
     b'{"transcript_path": "/no/such/file"}', b'{"transcript_path": "/"}',
     b'{"transcript_path": "a\\u0000b", "cwd": "\\ud800"}'],
)  # fmt: skip
def test_any_input_is_survived_in_silence(mc, chat, model, payload):
    assert mc.hook(payload, "--no-such-flag") == ""
    assert mc.hook(payload, name="mc-hook-recall") == ""
    mc.hook(chat.turn("KEEP Use tabs.").event())
    assert mc.contents() == ["Use tabs."]


@pytest.mark.parametrize(
    "make", [lambda: b'{"a": "' + b"x" * 17_000_000 + b'"}', lambda: b'{"a":' * 200_000]
)
def test_a_payload_past_a_limit_is_counted(mc, make):
    mc.hook(make())
    mc("drain")
    assert mc.json("status")["skipped"] == 1


def test_the_hook_returns_while_the_model_is_still_thinking(mc, chat, model):
    model.reply = lambda _: wait_until(lambda: returned) and {"facts": []}
    returned = []
    mc.hook(chat.turn("Hello.").event(), wait=False)
    wait_until(lambda: model.requests)
    returned.append(True)
    mc.wait_for_workers()
    assert mc.json("status")["pending"] == 0


def test_a_reply_that_is_written_after_its_stop_is_waited_for(mc, chat, model):
    event = chat.user("What now?").event("Stop") | {"last_assistant_message": "KEEP Be late."}
    mc.hook(event, env={"MC_HOOKS_MIN_WINDOW_CHARS": "0"}, wait=False)
    time.sleep(0.6)
    chat.assistant("KEEP Be late.")
    mc.wait_for_workers()
    assert mc.contents() == ["Be late."]


def test_sessions_that_ended_without_a_hook_are_caught_up_on(mc, shop, model):
    killed, never_stopped = (Chat(shop, at="2026-01-05T10:00:00Z") for _ in range(2))
    mc.hook(killed.turn("Hello.").event("Stop"))
    mc.hook(never_stopped.event("SessionStart"), name="mc-hook-recall")
    killed.turn("KEEP One.")
    never_stopped.turn("KEEP Two.")
    mc.hook(Chat(shop).turn("Hello.").event("Stop"))
    assert mc.contents() == ["One.", "Two."]


def test_input_is_utf8_whatever_the_locale(mc, tmp_path, model):
    chat = Chat(make_repo(tmp_path / "café"))
    chat.path = chat.path.with_name("日本.jsonl")
    event = json.dumps(chat.turn("KEEP Grüße.").event(), ensure_ascii=False).encode()
    mc.hook(event, env={"LANG": "C", "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"})
    assert mc.contents(cwd=chat.folder) == ["Grüße."]


def test_48_hooks_at_once_on_a_new_home(mc, shop, model):
    chats = [Chat(shop).turn(f"KEEP Fact {n}.") for n in range(48)]
    hooks = [subprocess.Popen(["mc-hook-observe"], stdin=subprocess.PIPE) for _ in chats]
    for hook, chat in zip(hooks, chats, strict=True):
        hook.stdin.write(json.dumps(chat.event()).encode())
        hook.stdin.close()
    assert [hook.wait() for hook in hooks] == [0] * 48
    mc.wait_for_workers()
    assert (len(mc.contents()), len(model.requests), len(daily_log())) == (48, 48, 48)
    assert processes() == []


def test_a_projects_own_endpoint_gets_no_other_projects_conversation(mc, shop, tmp_path, model):
    own = {"ANTHROPIC_BASE_URL": f"{model.url}/gateway"}
    client = make_repo(tmp_path / "client")
    (client / ".claude").mkdir()
    (client / ".claude/settings.json").write_text(json.dumps({"env": own}))
    ours, theirs = Chat(shop).turn("KEEP Ours."), Chat(client).turn("KEEP Theirs.")
    mc.hook(ours.event(), env={"MC_HOOKS_DAILY_BUDGET_USD": "0", "MC_HOOKS_LLM_PRICE": "1,1"})
    mc.hook(theirs.event(), env=own | {"CLAUDE_PROJECT_DIR": str(client)})
    assert mc.contents("--all") == ["Theirs."]
    theirs.turn("KEEP Theirs too.")
    mc.hook(theirs.event())  # Served by a worker that has the usual endpoint.
    assert mc.contents("--all") == ["Ours.", "Theirs."]


def test_a_projects_files_are_neither_imported_nor_read(mc, chat, model):
    (mc.folder / "json.py").write_text("raise SystemExit")
    (mc.folder / ".env").write_text("MC_HOOKS_LLM_BACKEND=rules")
    mc.hook(chat.turn("KEEP Use tabs.").event())
    assert mc.contents() == ["Use tabs."]


def test_hooks_go_on_while_history_is_being_extracted(mc, shop, model):
    released = []
    old = Chat(shop).turn("Old conversation.")
    live = Chat(shop).turn("KEEP Live.")
    usual = model.reply
    model.reply = lambda p: (
        Answer(wait_until(lambda: released) and "{}") if "Old conversation" in p else usual(p)
    )
    history = subprocess.Popen(["mc-hooks", "extract", old.path], cwd=Path.home())
    wait_until(lambda: model.requests)
    mc.hook(live.event())
    assert mc.contents() == ["Live."]
    released.append(True)
    history.wait()


def test_the_hook_outlives_a_change_to_pythons_private_scanner(mc, chat, model):
    changed = "import _json; _json.make_scanner = None"
    script = f"{changed}; from mc_hooks.hooks.observe import main; main()"
    event = json.dumps(chat.turn("KEEP Use tabs.").event())
    subprocess.run([sys.executable, "-c", script], input=event.encode(), check=True)
    mc.wait_for_workers()
    assert mc.contents() == ["Use tabs."]
