"""A model that fails, and a budget that runs out, delay work and never lose it."""

from pathlib import Path

import pytest

from tests.kit import Answer, Chat, home, keep_marked, processes, section, sql, wait_until

FAILURES = {
    "401": Answer(status=401),
    "429": Answer(status=429, headers={"retry-after": "1"}),
    "529": Answer(status=529),
    "timeout": Answer(delay=3),
    "dropped": Answer(drop=True),
    "login notice": Answer("Not logged in · Please run /login"),
    "failed login notice": Answer("Failed to authenticate. API Error: 401"),
    "limit notice": Answer("You've hit your limit · resets 3pm"),
}


@pytest.mark.parametrize(
    ("backend", "failure"),
    [("openai", name) for name in FAILURES] + [("anthropic", "429")],
)
def test_an_outage_keeps_the_work_for_any_number_of_runs(mc, chat, model, backend, failure):
    model.use(backend)
    model.reply = FAILURES[failure]
    impatient = {"MC_HOOKS_LLM_TIMEOUT": "0.3"} if failure == "timeout" else {}
    mc.hook(chat.turn("Remember that we always KEEP Use tabs.").event(), env=impatient)
    for _ in range(3 if backend == "openai" else 1):
        mc("drain", code=1, env=impatient)
    status = mc.json("status")
    assert (status["pending"], status["unparsed"], status["memories"]) == (1, 0, 0)
    assert status["last_error"]
    assert "mc-hooks drain" in mc.warning()
    model.reply = keep_marked
    mc("drain")
    assert (mc.contents(), mc.warning()) == (["Use tabs."], None)


@pytest.mark.parametrize(("failure", "calls"), [("401", 1), ("limit notice", 1), ("529", 4)])
def test_hooks_make_few_calls_in_an_outage(mc, shop, model, failure, calls):
    model.reply = FAILURES[failure]
    for number in range(4):
        mc.hook(Chat(shop).turn(f"KEEP Rule {number}.").event())
    assert len(model.requests) == calls
    model.reply = keep_marked
    mc("drain")
    assert len(mc.contents()) == 4


def test_hooks_honour_retry_after_and_then_recover(mc, shop, model):
    model.reply = Answer(status=429, headers={"retry-after": "7200"})
    mc.hook(Chat(shop).turn("KEEP One.").event())
    [(wait,)] = sql("SELECT retry_at / 1000 - unixepoch() FROM windows")
    assert 7100 < wait <= 7200
    sql("UPDATE windows SET retry_at = 0")
    sql("UPDATE state SET value = 0 WHERE name LIKE 'paused%'")
    model.reply = keep_marked
    mc.hook(Chat(shop).turn("KEEP Two.").event())
    assert (mc.contents(), mc.warning()) == (["One.", "Two."], None)


def test_windows_that_always_fail_hold_up_no_other(mc, shop, model):
    model.reply = lambda p: Answer(status=400) if "poison" in section(p) else keep_marked(p)
    for day in range(1, 5):
        Chat(shop, at=f"2026-01-0{day}T10:00:00Z").turn("poison")
    good = Chat(shop).turn("KEEP Use tabs.")
    mc("extract", good.path.parent, code=1)
    assert mc.contents() == ["Use tabs."]
    mc.hook(good.turn("KEEP Use uv.").event())
    assert mc.contents() == ["Use tabs.", "Use uv."]


def test_a_claude_that_hangs_is_killed_with_its_children(mc, chat):
    program = Path.home() / "hanging-claude"
    program.write_text("#!/bin/sh\nsleep 601 &\nsleep 601\n")
    program.chmod(0o755)
    env = {"LLM_BACKEND": "claude", "CLAUDE_PATH": str(program), "LLM_TIMEOUT": "0.5"}
    mc.hook(chat.turn("Hello.").event(), env={f"MC_HOOKS_{k}": v for k, v in env.items()})
    wait_until(lambda: not processes(b"601"), seconds=10)
    status = mc.json("status")
    assert status["pending"] == 1
    assert "no reply within" in status["last_error"]


def test_the_error_log_is_capped():
    from mc_hooks.base import errorlog

    for number in range(400):
        errorlog.record(f"failure {number} " + "word " * 2000)
    assert sum(path.stat().st_size for path in home().glob("errors.log*")) < 600_000
    assert "failure 399" in errorlog.last()


@pytest.fixture
def dear(model, monkeypatch):
    """Each call costs more than half of the default budget."""
    monkeypatch.setenv("MC_HOOKS_LLM_PRICE", "600,0")
    return model


def test_hooks_stop_at_the_budget_and_say_so(mc, shop, dear):
    for number in range(4):
        mc.hook(Chat(shop).turn(f"KEEP Rule {number}.").event())
    status = mc.json("status")
    today, sent = status["spend"]["today"], sum(len(prompt) // 4 for prompt in dear.prompts)
    assert (today["calls"], status["pending"], today["input_tokens"]) == (2, 2, sent)
    assert today["usd"] == status["spend"]["last_30_days"]["usd"] == pytest.approx(sent * 0.0006)
    assert "budget" in mc.warning()
    assert "\n" not in mc.warning()
    assert "--yes" in mc("drain", code=1).stderr
    assert len(dear.requests) == 2
    mc("drain", "--yes")
    assert (len(mc.contents()), mc.warning()) == (4, None)


def test_what_the_user_confirmed_leaves_the_hooks_their_budget(mc, shop, dear):
    history = [Chat(shop).turn(f"KEEP Rule {number}.").path for number in range(3)]
    mc("extract", *history, "--yes")
    mc.hook(Chat(shop).turn("KEEP Live.").event())
    assert "Live." in mc.contents()


@pytest.mark.parametrize(("how", "code"), [(["--capture-only"], 0), ([], 1)])
def test_hooks_never_extract_history_that_nobody_agreed_to_pay_for(mc, shop, dear, how, code):
    history = [Chat(shop, at="2026-01-05T10:00:00Z").turn(f"KEEP Old {n}.") for n in range(3)]
    mc("extract", *(chat.path for chat in history), *how, code=code)
    mc.hook(history[0].turn("KEEP Resumed.").event())
    assert mc.contents() == ["Resumed."]
    assert mc.json("status")["held"] == 3
