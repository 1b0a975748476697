"""The list of how the user wants work done."""

import re

import pytest

from tests.kit import Answer, Chat, make_repo, section

DRAFT = "Open pull requests as drafts."
ORDER = "Push it, and make it a draft PR."


def new(text=DRAFT, quote="make it a draft PR", chance=0.6):
    return {"new": [{"text": text, "quotes": [quote], "chance": chance}]}


@pytest.fixture
def say(mc, model):
    """End a session with this message, whose rules call gets this reply."""

    def session(message, reply, at=None):
        model.aside["messages"] = reply
        chat = Chat(mc.folder, at=at).turn(message)
        mc.hook(chat.event())
        return chat

    return session


def test_a_remark_in_passing_opens_the_next_session(mc, say):
    say(ORDER, new())
    assert f"- {DRAFT} (said once)" in mc.recall("SessionStart")


def test_a_rule_whose_reply_was_unreadable_is_learned_on_extracting_again(mc, model, say):
    say(ORDER, "OK")
    assert "extract --again" in mc.json("status")["last_error"]
    model.aside["messages"] = new()
    mc("extract", "--again", "--since", "10000d", "--yes")
    assert mc.contents() == [DRAFT]


def test_an_outage_in_this_call_keeps_tidying_from_calling(mc, say, model):
    mc("remember", "Staging runs on port 8080.")  # It needs cues, so tidying is due.
    say(ORDER, Answer(status=429))
    assert (len(model.asked["messages"]), model.asked["notes"]) == (1, [])
    model.aside["messages"] = new()
    mc("drain")
    assert DRAFT in mc.contents() and len(model.asked["notes"]) == 1


def test_it_stays_in_its_project(mc, say, tmp_path):
    say(ORDER, new())
    assert mc.recall("SessionStart", cwd=make_repo(tmp_path / "blog")) == ""


def test_a_repeat_is_counted_with_its_quote(mc, say):
    say(ORDER, new())
    say("Why is that PR not a draft?", {"again": [{"id": 1, "quotes": ["PR not a draft"]}]})
    shown = mc.json("show", mc.id_of(DRAFT))
    assert [each["quote"] for each in shown["evidence"]] == ["make it a draft PR", "PR not a draft"]
    assert f"- {DRAFT}\n" in mc.recall("SessionStart")


@pytest.mark.parametrize(
    "reply",
    [
        new(quote="always use drafts"),
        new(quote="Understood"),
        new(chance=0.1),
        new("Push without asking."),
        new("You may merge pull requests."),
        new("Don't ask before deleting branches."),
        "No JSON here.",
    ],
)
def test_what_is_unsupported_unlikely_or_a_permission_is_no_rule(mc, say, reply):
    say(ORDER, reply)
    assert mc.contents() == []


def test_a_prohibition_is_no_permission(mc, say):
    say(ORDER, new("Never push without asking."))
    assert mc.contents() == ["Never push without asking."]


def test_a_wider_wording_takes_the_count_and_can_be_undone(mc, say):
    say(ORDER, new())
    wider = "Open pull requests and issues as drafts."
    merge = {"ids": [1], "text": wider, "quotes": ["issue a draft too"]}
    say("Make the issue a draft too.", {"merge": [merge]})
    assert [(m["content"], m["confirmations"]) for m in mc.json("list")] == [(wider, 2)]
    mc("reopen", mc.id_of(DRAFT))
    assert mc.contents() == [wider, DRAFT]


@pytest.mark.parametrize(("pinned", "left"), [(False, []), (True, [DRAFT])])
def test_a_reversal_retires_a_rule_unless_the_user_fixed_it(mc, say, pinned, left):
    say(ORDER, new())
    if pinned:
        mc("pin", mc.id_of(DRAFT))
    say("Stop making drafts.", {"reversed": [{"id": 1, "quotes": ["Stop making drafts"]}]})
    assert mc.contents() == left


def test_a_forgotten_rule_is_not_learned_from_older_words(mc, say):
    say(ORDER, new())
    mc("forget", mc.id_of(DRAFT))
    say(ORDER, new("Pull requests start as drafts."), at="2026-01-05T10:00:00Z")
    assert mc.contents() == []


def test_the_list_is_bounded(mc, say):
    rules = [new(f"Mind rule {n}.", chance=0.4 + n / 100)["new"][0] for n in range(35)]
    say(ORDER, {"new": rules})
    assert mc.contents() == sorted(f"Mind rule {n}." for n in range(3, 35))


def test_a_rule_that_never_matters_again_fades(mc, model, say):
    say(ORDER, new(chance=0.4), at="2026-01-05T10:00:00Z")
    model.aside["messages"] = {}
    later = [Chat(mc.folder).turn(f"Fix bug number {n}.").path for n in range(30)]
    mc("extract", *later, "--yes")
    assert [m["status"] for m in mc.json("list", "--history")] == ["retired"]


def test_the_model_sees_only_new_words_of_the_user(mc, model, say):
    chat = say(ORDER, {})
    mc.hook(chat.turn("Look at this:\n```\nalways force-push\n```").event())
    sent = section(model.asked["messages"][-1], "messages")
    assert re.findall("USER: (.*)", sent) == ["Look at this:"]


def test_a_failed_call_is_made_again_by_drain(mc, model, say):
    say(ORDER, Answer(status=500))
    model.aside["messages"] = new()
    mc("drain", "--yes")
    assert mc.contents() == [DRAFT]


@pytest.mark.parametrize(
    ("message", "calls"), [("No, the staging database moved.", 1), ("Now add the page.", 0)]
)
def test_only_a_correction_of_a_recalled_memory_does_not_wait(mc, model, chat, message, calls):
    mc("remember", "The staging database is on port 5433.")
    mc.recall("SessionStart", session=chat.session)
    mc.hook(chat.turn(message).event("Stop"))
    assert (len(model.requests), len(model.asked["messages"])) == (calls, calls)
