"""What `stats` counts."""

from datetime import UTC, date, datetime, timedelta

import pytest

from tests.kit import Chat, home

RULE = "Deploys go through the staging cluster."


def ago(days):
    return (datetime.now(UTC) - timedelta(days)).isoformat()


def say(mc, chat, text=RULE):
    mc("extract", chat.turn(f"KEEP {text}").path, "--yes")


def test_an_empty_store_has_a_row_for_each_day(mc):
    report = mc.json("stats")
    assert len(report["days"]) == 30
    zeros = dict.fromkeys(("learned", "recalled", "tokens", "repeated", "not_in_context", "usd"), 0)
    assert report["days"][-1] == {"day": datetime.now(UTC).date().isoformat()} | zeros
    assert "0 of 0 memories" in mc("stats").stdout
    assert mc.json("stats", "--since", date.today() + timedelta(3))["days"] == []


@pytest.fixture
def repeats(mc, model, shop, monkeypatch):
    monkeypatch.setenv("MC_HOOKS_LLM_PRICE", "1,5")
    say(mc, Chat(shop, at=ago(3)))
    say(mc, Chat(shop, at=ago(2)))
    assert mc.json("stats")["repeated"]["times"] == 0  # Nothing was stored two days ago.
    say(mc, Chat(shop))
    told = Chat(shop)
    assert RULE in mc.recall("SessionStart", session=told.session)
    say(mc, told)


def test_a_repeat_is_something_that_was_already_stored(mc, repeats):
    report = mc.json("stats")
    assert (report["repeated"]["times"], report["repeated"]["after_recall"]) == (2, 1)
    assert [(m["content"], m["times"]) for m in report["repeated"]["most"]] == [(RULE, 2)]
    series = [(day["learned"], day["repeated"]) for day in report["days"][-4:]]
    assert series == [(1, 0), (0, 0), (0, 0), (0, 2)]
    assert mc.json("stats", "--since", "1d")["learned"]["memories"] == 0


def test_only_what_the_agent_still_held_was_in_context(mc, model, shop):
    say(mc, Chat(shop))
    told, compacted, delegating = chats = [Chat(shop) for _ in range(3)]
    for chat, event in zip(chats, ("SessionStart", "SessionStart", "SubagentStart"), strict=True):
        assert RULE in mc.recall(event, session=chat.session)
    no_room = {"MC_HOOKS_RECALL_BUDGET_CHARS": "0"}
    mc.recall("SessionStart", session=compacted.session, source="compact", env=no_room)
    for chat in (told, compacted, delegating):
        say(mc, chat)
    report = mc.json("stats")
    split = (report["repeated"], report["repeated"]["most"][0], report["days"][-1])
    assert [each["not_in_context"] for each in split] == [2, 2, 2]
    assert "1 in context, 2 not" in mc("stats").stdout


def test_stats_and_status_agree_on_what_was_spent(mc, model, repeats):
    report = mc.json("stats")
    spent = mc.json("status")["spend"]["today"]
    assert report["spend"]["calls"] == len(model.requests) + len(model.asked["messages"]) == 8
    assert report["spend"]["usd"] == report["days"][-1]["usd"] == spent["usd"] > 0


def test_an_edit_or_a_change_of_mind_is_no_repeat(mc):
    npm = mc.json("remember", "Use npm.")["memory_id"]
    pnpm = mc.json("remember", "Use pnpm.", "--replaces", npm)["memory_id"]
    mc("remember", "Use npm.", "--replaces", pnpm)
    mc("edit", npm, "--content", "Use npm 11.")
    report = mc.json("stats")
    assert (report["learned"]["memories"], report["repeated"]["times"]) == (2, 0)


def test_recalls_tokens_and_what_was_never_used(mc):
    id_ = mc.json("remember", RULE)["memory_id"]
    sizes = [len(mc.recall("SessionStart", session=session)) for session in ("one", "two")]
    (home() / "recalled" / "released").write_text(f"{mc.json('show', id_)['ts']} - Stop {id_}\n")
    mc("remember", "Invoices are numbered by year.")
    report = mc.json("stats")
    recalled, unused = report["recalled"], report["never_used"]
    assert (recalled["times"], recalled["memories"], recalled["sessions"]) == (3, 1, 3)
    assert recalled["by_moment"] == {"opening": 2, "Stop": 1}
    assert report["tokens"]["per_session"] == round(sizes[0] / 3.5)
    assert (unused["memories"], unused["of"]) == (1, 2)
    assert [memory["content"] for memory in unused["oldest"]] == ["Invoices are numbered by year."]
    assert f"{RULE}  (3 times, last " in mc("stats").stdout
    mc("forget", id_)
    report = mc.json("stats")
    assert (report["recalled"]["most"], report["learned"]["memories"]) == ([], 1)


def test_a_backfill_of_old_sessions_is_explained(mc, shop, model):
    Chat(shop, at="2020-03-02T10:00:00Z").turn("KEEP Use tabs.")
    mc("backfill", "--yes")
    assert "1 memory first said before this period" in mc("stats").stdout
    learned = mc.json("stats", "--since", "2020-03-01")["learned"]
    assert (learned["memories"], learned["earlier"]) == (1, 0)
