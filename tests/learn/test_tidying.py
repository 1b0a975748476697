"""A model sees related memories together."""

import re

import pytest

from tests.kit import Chat, git, item, section

FIRST, SECOND = "Orders live in PostgreSQL.", "The orders database is PostgreSQL."
FILLERS = [f"Shelf {n} is full." for n in range(6)]


@pytest.fixture
def tidy(mc, model):
    """Learn FIRST and then SECOND, and answer the tidying call with a function of their numbers."""

    def run(reply, speakers=("user", "user"), branch="main", between=lambda: None):
        def answer(prompt):
            notes = section(prompt, "notes")
            return reply(*(int(re.search(rf"(\d+)\. .*{t}", notes)[1]) for t in (FIRST, SECOND)))

        model.aside["notes"] = answer
        for texts, speaker in zip(([FIRST], [SECOND, *FILLERS]), speakers, strict=True):
            model.reply = {"facts": [item(text, cues="storage") for text in texts]}
            said = ("Go on.", " ".join(texts))
            chat = Chat(mc.folder, branch).turn(*(said[::-1] if speaker == "user" else said))
            mc.hook(chat.event())
            if texts == [FIRST]:
                between()
        return [text for text in mc.contents() if text not in FILLERS]

    return run


def same(first, second):
    return {"same": [{"keep": second, "others": [first]}]}


def outdated(first, second):
    return {"outdated": [{"id": first, "by": second}]}


def spent(first, second):
    return {"spent": [first]}


def test_duplicates_become_one_that_was_said_twice(mc, tidy):
    assert tidy(same) == [SECOND]
    assert mc.json("show", mc.id_of(SECOND))["confirmations"] == 2


def test_a_merge_can_be_undone(mc, tidy):
    tidy(same)
    mc("reopen", mc.id_of(FIRST))
    assert {FIRST, SECOND} <= set(mc.contents())


def test_later_work_outdates_a_memory(tidy):
    assert tidy(outdated) == [SECOND]


def test_the_assistants_spent_note_retires(tidy):
    assert tidy(spent, speakers=("assistant", "user")) == [SECOND]


@pytest.mark.parametrize("reply", [same, outdated, spent])
def test_the_assistants_word_never_replaces_the_users(tidy, reply):
    assert tidy(reply, speakers=("user", "assistant")) == [FIRST, SECOND]


@pytest.mark.parametrize(("decision", "left"), [("replace", [SECOND]), ("keep", [FIRST, SECOND])])
def test_the_user_decides_whether_the_assistant_has_outdated_them(mc, tidy, decision, left):
    tidy(outdated, speakers=("user", "assistant"))
    mc("retire", *map(mc.id_of, FILLERS))
    assert "review" in mc("statusline", stdin="{}").stdout
    [asked] = mc.json("review")
    assert (asked["content"], asked["rival"]["content"]) == (SECOND, FIRST)
    mc("review", asked["id"], "--decide", decision)
    assert (mc.contents(), mc.json("review")) == (
        left,
        [],
    )


@pytest.mark.parametrize(
    "fix", [["pin"], ["edit", "--importance", "9"], ["edit", "--guard", "psql"]]
)
def test_what_the_user_fixed_stays(mc, tidy, fix):
    assert tidy(same, between=lambda: mc(*fix, mc.id_of(FIRST))) == [FIRST, SECOND]


def test_a_branchs_note_is_lifted_to_the_project(mc, tidy):
    git(mc.folder, "branch", "orders")
    assert tidy(lambda first, _: {"lift": [first]}, branch="orders") == [FIRST]


def test_what_an_instruction_file_says_in_other_words_is_left_out_while_it_does(mc, tidy):
    (file := mc.folder / "CLAUDE.md").write_text("- Every order is kept in PostgreSQL.\n")
    tidy(lambda first, _: {"covered": [{"id": first, "line": "line1"}]})
    assert FIRST not in mc.recall("SessionStart")
    file.unlink()
    assert FIRST in mc.recall("SessionStart", session="another")


def test_a_memory_that_was_saved_by_hand_gets_cues_and_ties(mc, model):
    mc("remember", FIRST)
    model.aside["notes"] = {"cues": [{"id": 1, "cues": "storage schema", "commands": ["psql"]}]}
    mc("drain", "--yes")
    assert [hit["content"] for hit in mc.json("search", "schema", "--only", "memories")] == [FIRST]
    assert FIRST in mc.json("recall", "--command", "psql shop")["context"]


def test_nothing_is_sent_twice(mc, model, tidy):
    tidy(lambda *_: {})
    mc("drain", "--yes")
    assert len(model.asked["notes"]) == 1


def test_a_note_that_takes_in_the_users_commitment_is_not_the_users(mc, model):
    def answer(prompt):
        notes = section(prompt, "notes")
        return same(*(int(re.search(rf"(\d+)\. .*{t}", notes)[1]) for t in (FIRST, SECOND)))

    model.aside["notes"] = answer
    model.reply = {"commitments": [item(FIRST)], "facts": list(map(item, [SECOND, *FILLERS]))}
    mc.hook(Chat(mc.folder).turn(FIRST, " ".join([SECOND, *FILLERS])).event())
    assert FIRST not in mc.contents()
    assert mc.json("show", mc.id_of(SECOND))["origin"] == "assistant"
