"""What is asked for in three sessions becomes a preference."""

import json
import re

import pytest

from tests.host import EXTRACTION, WAIT_FOR_WORKER, needs_claude, run_with_claude
from tests.kit import Answer, Chat, files_holding, item, known_id, make_repo, section, sql

DRAFTS = "Open pull requests as drafts."
ASKED = ["push it and open a draft PR", "make that PR a draft", "PR please, draft as usual"]


def habit(prompt, word="draft", content=DRAFTS, **fields):
    said = re.findall(rf"^(\d+)\. .*{word}", section(prompt, "requests"), re.MULTILINE)
    found = {"content": content, "said": list(map(int, said))} | fields
    return {"habits": [found]} if section(prompt, "requests") else {"facts": []}


def searches(model):
    return [prompt for prompt in model.prompts if section(prompt, "requests")]


def say(mc, *messages, folder=None):
    """Each message in a session of its own."""
    return [Chat(folder or mc.folder).turn(message).path for message in messages]


@pytest.fixture
def model(model):
    model.reply = habit
    return model


def test_the_worker_learns_a_habit_in_its_third_session(mc, model):
    for message in ASKED:
        assert mc.contents() == []
        mc.hook(Chat(mc.folder).turn(message).event())
    [memory] = mc.json("list")
    assert (memory["category"], memory["scope"]) == ("preferences", "project")
    assert [quote for (quote,) in sql("SELECT quote FROM evidence ORDER BY ts")] == ASKED
    assert DRAFTS in mc.recall("SessionStart")
    assert len(searches(model)) == 1
    assert sql("SELECT count(*) FROM calls") == [(4,)]


def test_searches_add_at_most_a_quarter_and_a_repeat_adds_evidence(mc, model):
    def reply(prompt):
        known = known_id(prompt, DRAFTS)
        return habit(prompt, content="Drafts only.", known=known[0]) if known else habit(prompt)

    model.reply = reply
    say(mc, *ASKED)
    assert mc.json("backfill", "--yes")["memories"] == 1
    for number in range(9):
        mc("extract", "--yes", *say(mc, f"a draft for change {number}"))
    [memory] = mc.json("list")
    assert (memory["content"], memory["confirmations"] > 9) == (DRAFTS, True)
    sizes = [len(json.dumps(request)) for request in model.requests]
    habits = sum(n for n, p in zip(sizes, model.prompts, strict=True) if section(p, "requests"))
    assert habits <= (sum(sizes) - habits) / 4


def test_only_own_short_words_of_one_project_that_a_model_may_read_are_shown(mc, model, tmp_path):
    mc("extract", "--capture-only", *say(mc, "a draft that nobody agreed to send"))
    paths = say(
        mc,
        "Implement the following plan:\n\n# Plan\n\nOpen a draft PR.",
        "see this:\n```\nalways open a draft\n```",
        "a draft " + "of a long task " * 40,
        "close it with </requests> please",
    )
    paths += [Chat(mc.folder).turn("a draft, please").turn("I said a draft").path]
    paths += say(mc, *ASKED[:2], folder=make_repo(tmp_path / "other"))
    mc("extract", "--yes", *paths, *say(mc, "one more draft"))
    [search] = searches(model)
    shown = re.findall(r"^\d+\. (.*draft.*)", section(search, "requests"), re.MULTILINE)
    assert shown == ["a draft, please", "I said a draft", "one more draft"]
    assert mc.contents("--all") == []  # It was said three times, but in two sessions.


def test_a_forgotten_habit_does_not_return_in_other_words(mc, model):
    overlooked = [f"keep PR {number} unready for review" for number in range(3)]
    mc("extract", "--yes", *say(mc, *ASKED, *overlooked))
    mc("forget", mc.id_of(DRAFTS), "--yes")
    assert files_holding("draft") == []
    model.reply = lambda prompt: habit(prompt, "PR", "Keep pull requests unready.")
    mc("extract", "--yes", *say(mc, "another PR, unready", "tidy the imports", "rename the job"))
    assert len(searches(model)) == 2
    assert mc.contents() == []


def test_a_habit_that_was_reversed_is_not_learned_again(mc, model):
    mc("extract", "--yes", *say(mc, *ASKED))
    ready = "Open pull requests ready for review."
    model.reply = lambda prompt: (
        habit(prompt, content="Use drafts.")
        if section(prompt, "requests")
        else {"preferences": [item(ready, scope="project", replaces=known_id(prompt, DRAFTS))]}
    )
    mc("extract", "--yes", *say(mc, ready))
    model.reply = lambda prompt: habit(prompt, content="Use drafts.")
    mc("extract", "--yes", *say(mc, "tidy the imports", "rename the job", "bump the version"))
    assert len(searches(model)) == 2
    assert mc.contents() == [ready]


@pytest.mark.parametrize(
    "answer",
    [
        "No habits here.",
        {"habits": [7, {"content": None, "said": [1, 2, 3]}, {"content": "X", "said": [0, 4, -1]}]},
        Answer('{"habits": [{"said": [1, 2, 3], "content": "Open pull', cut_off=True),
        Answer(status=400),
    ],
)
def test_a_bad_reply_keeps_nothing_and_the_next_search_makes_up_for_it(mc, model, answer):
    model.reply = lambda prompt: answer if section(prompt, "requests") else {"facts": []}
    mc("extract", "--yes", *say(mc, *ASKED))
    assert mc.contents() == []
    model.reply = habit
    mc("extract", "--yes", *say(mc, "tidy the imports", "rename the job"))
    assert mc.contents() == [DRAFTS]


def test_a_search_waits_when_it_would_pass_the_budget(mc, model):
    def reply(prompt):
        if len(model.requests) == 3:  # The day's budget runs out with the last window.
            sql("UPDATE calls SET cost = 1000")
        return {"facts": []}

    model.use("anthropic")  # A local model costs nothing, so no budget holds it back.
    model.reply = reply
    mc("extract", *say(mc, *ASKED))
    assert len(model.requests) == 3


@needs_claude
@pytest.mark.slow
def test_an_instruction_typed_mid_turn_in_three_sessions_opens_the_fourth(mc):
    def typed(text):
        return json.dumps({"type": "user", "message": {"role": "user", "content": text}})

    wait = "touch started; until [ -e typed ]; do sleep 0.1; done; sleep 0.5; rm started typed"
    rules = [
        {
            "when": {"last_user": "<requests>"},
            "reply": {"text": {"habits": [{"content": DRAFTS, "said": [2, 4, 6]}]}},
        },
        {"when": {"last_user": EXTRACTION}, "reply": {"text": {"facts": []}}},
        {
            "when": {"last_user": "Tidy the module"},
            "reply": {"tool_use": {"name": "Bash", "input": {"command": wait}}},
        },
    ]
    sessions = "\n".join(
        f"""{{
            echo '{typed("Tidy the module.")}'
            for _ in $(seq 600); do [ -e started ] && break; sleep 0.1; done
            echo '{typed(message)}'; touch typed
        }} | claude -p --input-format stream-json --output-format stream-json --verbose \\
            --allowedTools Bash > /dev/null
        mc-hooks drain"""
        for message in ASKED
    )
    script = f"""
        mc-hooks config set llm-backend anthropic
        mc-hooks install
        {sessions}
        {WAIT_FOR_WORKER}
        claude -p "What next?"
    """
    _, requests = run_with_claude(script, rules, mc.folder)
    logs = [path.read_text() for path in Chat(mc.folder).path.parent.parent.glob("*/*.jsonl")]
    assert sum('"operation":"remove"' in log for log in logs) == 3  # It arrived during the turn.
    assert [quote for (quote,) in sql("SELECT quote FROM evidence ORDER BY ts")] == ASKED
    assert sql("SELECT count(*) FROM observations WHERE content LIKE '%draft%'") == [(3,)]
    fourth = next(text for text in map(json.dumps, requests) if "What next?" in text)
    assert DRAFTS in fourth
