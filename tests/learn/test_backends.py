"""Every call is recorded, no reply is dropped unnoticed, and `doctor` names each failure."""

import json
import os
import resource
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from mc_hooks import observe
from mc_hooks.app import doctor
from mc_hooks.app.opening import open_store
from mc_hooks.base import errorlog
from mc_hooks.base.settings import Settings
from mc_hooks.learn.backends import configured, protocol
from mc_hooks.learn.backends.protocol import CallFailed, Request
from mc_hooks.learn.run import Run
from tests.kit import Answer, Chat, home, item, keep_marked, outdates, section, wait_until

TABS = "KEEP Use tabs."


def calls_today(mc):
    return mc.json("status")["spend"]["today"]["calls"]


def completion(message, prompt_tokens=1500):
    choice = {"message": message, "finish_reason": "stop"}
    return Answer(body={"choices": [choice], "usage": {"prompt_tokens": prompt_tokens}})


def page(status):
    html = b"<!DOCTYPE html><title>Welcome</title>"
    return Answer(status=status, body=html, headers={"content-type": "text/html"})


def error(status, message):
    return Answer(status=status, body={"error": {"message": message}})


@pytest.mark.parametrize(("backend", "key"), [("anthropic", "ANTHROPIC"), ("openai", "OPENAI")])
def test_doctor_names_each_failure_and_sees_the_recovery(mc, chat, model, backend, key):
    model.use(backend)
    mc("install")
    address = f":{model.server_port} " if backend == "openai" else "ANTHROPIC_BASE_URL"
    for answer, cause, fix in [
        (Answer(status=401), "key or login was refused", f"{key}_API_KEY"),
        (Answer(status=404), "model was not found", "extraction-model"),
        (error(400, "Invalid model name"), "model was not found", "extraction-model"),
        (Answer(status=429, headers={"retry-after": "60"}), "usage limit", "limit to reset"),
        (error(400, "Your credit balance is too low"), "no credit", "add credit"),
        (error(429, "insufficient_quota"), "no credit", "add credit"),
        (page(200), "not at this address", address),
        (page(404), "not at this address", address),
    ]:
        model.reply = answer
        [(found, advice)] = mc.faults().items()
        assert cause in found and fix in advice
    model.reply = Answer(status=404)
    [advice] = mc.faults(env={"ANTHROPIC_BASE_URL": f"{model.url}/v1/"}).values()
    assert ("take /v1 off" in advice) == (backend == "anthropic")
    with socket.socket() as dead:  # It is bound, so it is ours, but it accepts nothing.
        dead.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{dead.getsockname()[1]}"
        [found] = mc.faults(env={"ANTHROPIC_BASE_URL": url, "MC_HOOKS_LLM_BASE_URL": url})
    assert "cannot be reached" in found
    assert calls_today(mc) == 1  # Only the page with status 200 may have been paid for.

    model.reply = Answer(status=401)
    mc("extract", chat.turn(TABS).path, code=1)
    [warning] = mc.json("status")["warnings"]
    assert "refused" in warning["cause"] and f"{key}_API_KEY" in warning["fix"]
    assert [f.fix for f in doctor.examine() if not f.ok] == [warning["fix"]]
    model.reply = keep_marked
    output = mc("doctor").stdout
    assert "\npast  errors" in output and output.endswith("All is well.\n")
    assert (mc.warning(), calls_today(mc)) == (None, 2)
    mc("drain")
    assert mc.contents() == ["Use tabs."]


def test_doctor_uses_the_variables_that_claude_code_gives_a_hook(mc, model):
    model.use("anthropic")
    mc("install")
    no_key = {"ANTHROPIC_API_KEY": ""}
    [(cause, fix)] = mc.faults(env=no_key).items()
    assert "no login or key" in cause and "ANTHROPIC_API_KEY" in fix
    path = Path.home() / ".claude/settings.json"
    given = {"env": {"ANTHROPIC_API_KEY": "dummy"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | given))
    assert mc.faults(env=no_key) == {}


@pytest.mark.parametrize("stop", ["refusal", "schema_enforcement_failed", "openai"])
def test_a_refusal_is_paid_for_once_and_announced_once(mc, shop, model, stop):
    text = json.dumps({"facts": [item("Discard me.")]})
    message = {
        "content": [{"type": "text", "text": text}],
        "stop_reason": stop,
        "usage": {"input_tokens": 9, "output_tokens": 9},
    }
    model.use("openai" if stop == "openai" else "anthropic")
    refusal = completion({"refusal": "No."}) if stop == "openai" else Answer(body=message)
    model.reply = lambda prompt: keep_marked(prompt) if TABS in section(prompt) else refusal
    refused = Chat(shop)
    for day in range(1, 5):  # Each day is a window.
        refused.at = f"2026-01-0{day}T10:00:00Z"
        refused.turn("Something else.")
    mc("extract", Chat(shop).turn(TABS).path.parent, code=1)
    mc("drain")
    assert (len(model.requests), calls_today(mc), mc.json("status")["unparsed"]) == (5, 6, 4)
    assert mc.contents() == ["Use tabs."]
    assert "extract --again" in mc.warning()
    assert mc.warning() is None


def test_a_call_that_times_out_or_is_killed_is_recorded(mc, chat, model):
    model.use("anthropic")
    model.reply = Answer(delay=30)
    mc("extract", chat.turn(TABS).path, code=1, env={"MC_HOOKS_LLM_TIMEOUT": "0.5"})
    assert len(model.requests) == calls_today(mc) == 1
    assert "llm-timeout" in mc.warning()
    model.use("openai")
    with subprocess.Popen(["mc-hooks", "drain"]) as run:
        wait_until(lambda: len(model.requests) == 2)
        run.kill()
    assert calls_today(mc) == 2


def test_a_reply_that_a_full_disk_loses_is_not_bought_again_at_once(mc, chat, model):
    model.reply = {"facts": [item(f"Fact {n} " + f"word{n} " * 200, "KEEP") for n in range(150)]}
    mc("remember", "Staging runs on port 8080.")
    room = (home() / "memory.db").stat().st_size
    for _ in range(2):
        subprocess.run(
            ["mc-hook-observe"],
            input=json.dumps(chat.event() if chat.last_reply else chat.turn(TABS).event()).encode(),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        )
        mc.wait_for_workers()
    assert len(model.requests) == calls_today(mc) == 1
    assert "could not be stored" in mc.warning()
    mc("drain")
    assert (len(mc.contents()), mc.warning()) == (151, None)


def test_calls_outside_a_window_count_against_the_budget(mc, model, monkeypatch):
    monkeypatch.setenv("MC_HOOKS_LLM_PRICE", "1000000,0")
    model.reply = prose = "Rate limit errors were fixed, and nobody has to log in again."
    assert observe.call_haiku("What happened this week?") == prose
    with open_store() as db, pytest.raises(CallFailed, match="budget"):
        Run(db, configured(Settings())).ask(Request("And then?"))
    assert "not tested" in mc("doctor", code=1).stdout
    assert len(model.requests) == calls_today(mc) == 1


def test_items_that_do_not_fit_the_schema_are_noticed(mc, shop, model):
    for reply in ({"facts": [{"text": "Use tabs."}]}, {"facts": [], "notes": [item("Use tabs.")]}):
        model.reply = reply
        mc("extract", Chat(shop).turn(TABS).path, code=1)
    assert mc.json("status")["unparsed"] == 2
    model.reply = {"facts": [item("Use tabs."), item("Too long. " * 300), {"content": ""}]}
    mc("extract", Chat(shop).turn(TABS).path)
    assert mc.contents() == ["Use tabs."]
    told = mc.warning()
    assert "had 1 item that" in told
    assert "Too long." in mc("show", told.partition("mc-hooks show ")[2].partition("`")[0]).stdout


def test_a_stray_quote_costs_no_second_call(mc, chat, model):
    model.reply = '```json\n{"facts": [{"content": "Use a 27" screen."}, {"content": "B"}]}\n```'
    mc("extract", chat.turn("Use a big screen.").path)
    assert (mc.contents(), len(model.requests)) == (["B", 'Use a 27" screen.'], 1)


def test_a_server_without_schemas_is_asked_without_one(mc, shop, model):
    refusal = error(400, "response_format json_schema is not supported")
    model.reply = lambda p: refusal if "response_format" in model.requests[-1] else keep_marked(p)
    mc("extract", Chat(shop).turn("KEEP One.").path, Chat(shop).turn("KEEP Two.").path)
    assert (mc.contents(), len(model.requests), calls_today(mc)) == (["One.", "Two."], 3, 3)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_an_answer_among_a_models_thoughts_is_read(mc, chat, model, field):
    model.reply = lambda p: completion({"content": "", field: json.dumps(keep_marked(p))})
    mc("extract", chat.turn(TABS).path)
    assert mc.contents() == ["Use tabs."]


@pytest.mark.parametrize(
    "too_long",
    [
        completion({"content": '{"facts": []}'}, prompt_tokens=2050),
        completion({"content": '{"facts": []}'}, prompt_tokens=4096),
        error(400, "The number of tokens to keep is greater than the context length."),
    ],
    ids=["ollama halves it", "ollama fills its context", "lm studio"],
)
def test_a_prompt_that_a_local_server_cannot_hold_is_split(mc, chat, model, too_long):
    model.reply = lambda p: too_long if len(section(p)) > 12_000 else keep_marked(p)
    chat.user("KEEP One. " + "word " * 1600).user("KEEP Two. " + "word " * 1600)
    mc("extract", chat.path)
    assert mc.contents() == ["One.", "Two."]


def test_a_socks_proxy_works_and_a_wrong_one_is_named(mc, chat, model):
    model.use("anthropic")
    proxy = {"ALL_PROXY": model.url.replace("http", "socks4"), "NO_PROXY": "127.0.0.1"}
    assert "ALL_PROXY" in mc("extract", chat.turn(TABS).path, code=1, env=proxy).stderr
    mc("drain", env=proxy | {"ALL_PROXY": model.url.replace("http", "socks5")})
    assert mc.contents() == ["Use tabs."]


def test_prices_follow_claude_codes(monkeypatch):
    per_million_in = {
        "fable": 8,
        "claude-fable-5-1": 10,
        "claude-mythos-5-2": 8,
        "claude-sonnet-5": 2,
        "claude-sonnet-5-5": 2,
        "claude-opus-5-5": 4,
    }
    assert {
        name: protocol.cost(Settings(), name, (10**6, 0)) for name in per_million_in
    } == per_million_in
    monkeypatch.setenv("MC_HOOKS_LLM_BACKEND", "claude")
    assert configured(Settings()).price((10**6, 0)) == 0.1
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    assert configured(Settings()).price((10**6, 0)) == 1


def test_a_backfill_of_many_similar_memories_is_tidied_in_few_calls(mc, shop, model):
    old, new = "Staging listens on port 8080.", "Staging listens on port 8081."
    for day in range(1, 5):
        said = [f"Ledger {day}x{n} says that shelf {n} is full." for n in range(100)]
        said += {1: [old], 4: [new]}.get(day, [])
        Chat(shop, at=f"2026-01-0{day}T10:00:00Z").turn(" ".join(f"KEEP {s}" for s in said))

    def reply(prompt):
        wait_until(lambda: len(model.requests) >= 4)
        return keep_marked(prompt)

    model.reply, model.aside["notes"] = reply, outdates(old, new)
    mc("backfill", "--yes")
    assert len(model.asked["notes"]) <= 14
    assert [text for text in mc.contents() if "Staging" in text] == [new]


@pytest.mark.parametrize("config", ["oops = [", "secret-patterns = ['*.x']", "llm-timeout = 'x'"])
def test_a_broken_setting_is_announced_before_any_worker_meets_it(mc, chat, config):
    home().mkdir()
    (home() / "config.toml").write_text(config)
    assert "setting is broken" in mc.warning()
    if "secret" in config:
        mc.hook(chat.turn("We decided to drop Redis for good.").event())
        assert "no regular expression" in mc("drain", code=1).stderr
    (home() / "config.toml").unlink()
    mc("drain")
    assert (mc.warning(), len(mc.contents())) == (None, "secret" in config)


def test_whatever_else_stops_capture_is_announced(mc, chat):
    chat.path.mkdir()
    mc.hook(chat.event())
    assert chat.path.name in mc.warning()
    assert chat.path.name in mc("drain", code=1).stderr
    chat.path.rmdir()
    mc("drain")
    assert mc.warning() is None

    note = home() / "spool/1.json"
    note.write_text(json.dumps({"trigger": "stop"}))
    os.utime(note, (time.time() - 7200,) * 2)
    assert "have not been captured" in mc.warning()

    (home() / "locks/worker.lock").unlink(missing_ok=True)
    (home() / "locks/worker.lock").mkdir()
    subprocess.run([sys.executable, "-m", "mc_hooks.worker"], check=True, timeout=60)
    assert "worker.lock" in mc.warning()


def test_only_a_path_that_the_user_typed_is_left_out_of_the_log():
    errorlog.report(FileNotFoundError(2, "No such file", "typo.jsonl"), typed=["./typo.jsonl"])
    assert errorlog.last() is None
    errorlog.report(FileNotFoundError(2, "No such file", "prompt.md"), typed=["typo.jsonl"])
    assert "prompt.md" in errorlog.last()


@pytest.mark.parametrize(
    ("name", "leaves"),
    [
        ("gpt-oss:120b-cloud", True),
        ("gemma4:cloud", True),
        ("anthropic/claude-haiku-5-5", True),
        ("gpt-oss:20b", False),
        ("olmo2", False),
    ],
)
def test_a_local_server_that_forwards_to_the_cloud_is_not_free(mc, model, name, leaves):
    model.use("openai")
    mc("config", "set", "extraction-model", name)
    backend = configured(Settings())
    assert ("sends your conversations" in backend.payer) is leaves
    assert (backend.price((1000, 100)) > 0) is leaves


def test_the_calls_of_a_run_share_one_http_client(model, monkeypatch):
    model.use("openai")
    made, make = [], httpx2.Client
    monkeypatch.setattr(httpx2, "Client", lambda **options: made.append(1) or make(**options))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(configured(Settings()).complete, [Request("Hello")] * 8))
    assert (len(made), model.calls) == (1, 8)
