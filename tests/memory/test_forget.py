"""After `forget`, the text is in no byte of any file, and nothing brings it back."""

import contextlib
import sqlite3
import subprocess

import pytest

from mc_hooks.base.locks import lock
from tests.kit import Answer, Chat, files_holding, home, item, make_repo, section, sql, wait_until

HERON = "The zanzibar contract ends in March."
TABS = "Indent with tabs in every file."


@pytest.fixture
def learned(mc, chat, model):
    """Two memories from one message, with an entity, and a third from another message."""
    model.reply = {
        "decisions": [
            item(HERON, "zanzibar contract ends", entities=["Zanzibar"], importance=9),
            item(TABS),
            item("Releases are cut on Mondays."),
        ],
        "entities": [{"name": "Zanzibar", "entity_type": "org", "context": "zanzibar's contract"}],
        "relationships": [{"source": "shop", "target": "Zanzibar", "context": "zanzibar pays"}],
    }
    chat.turn(f"{HERON} {TABS}", f"Noted: {HERON}").turn("Releases are cut on Mondays.")
    mc.hook(chat.event())
    assert "memory.db" in " ".join(files_holding("zanzibar"))
    return chat


def stays_gone(mc, chat, expected):
    assert files_holding("zanzib") == []
    sql("UPDATE transcripts SET size = 0, digest = ''")  # The file is read again.
    mc("extract", chat.path, "--yes")
    mc("extract", chat.path, "--again", "--yes")
    assert HERON not in mc.contents("--all", "--history")
    assert set(expected) <= set(mc.contents("--all"))


def test_forgetting_a_memory_redacts_its_quote_and_keeps_the_others(mc, learned, model):
    id_ = mc.id_of(HERON)
    quoted = mc.json("show", id_)["evidence"][0]["observation"]
    assert quoted in mc("forget", id_).stdout
    record = mc.json("show", quoted)
    assert (record["content"], record["redacted"]) == ("[redacted]", True)
    assert mc.json("search", "zanzibar") == []
    assert quoted in [hit["id"] for hit in mc.json("search", "zanzibar", "--include-redacted")]
    assert TABS in mc.contents()
    stays_gone(mc, learned, ["Releases are cut on Mondays.", TABS])
    assert "zanzibar" not in section(model.prompts[-1])


def test_forgetting_an_observation_forgets_what_rests_on_it_alone(mc, shop, learned, model):
    model.reply = {"decisions": [item(TABS)]}
    mc.hook(Chat(shop).turn(TABS).event())
    for hit in mc.json("search", "zanzibar", "--only", "observations"):
        mc("forget", hit["id"])
    assert mc.contents() == [TABS, "Releases are cut on Mondays."]
    assert files_holding("zanzib") == []


@pytest.mark.parametrize("what", ["--session", "--project"])
def test_a_session_or_project_goes_after_a_confirmation(mc, shop, tmp_path, learned, model, what):
    model.reply = {"decisions": [item("Posts are Markdown.")]}
    mc.hook(Chat(make_repo(tmp_path / "blog")).turn("Posts are Markdown.").event())
    target = learned.session if what == "--session" else shop
    assert "--yes" in mc("forget", what, target, code=1).stderr
    assert HERON in mc.contents()
    mc("forget", what, target, "--yes")
    assert mc.contents("--all", "--history") == ["Posts are Markdown."]
    assert files_holding("mondays") == []
    stays_gone(mc, learned, ["Posts are Markdown."])


def test_earlier_wordings_kept_replies_and_backups_go_too(mc, chat, learned, model):
    id_ = mc.id_of(HERON)
    mc("edit", id_, "--content", "The quetzal contract ends in April.")
    model.reply = f"I think that {HERON}"
    mc.hook(chat.turn("Thanks.").event())
    (home() / "backups").mkdir()
    (home() / "backups" / "old.db").write_bytes((home() / "memory.db").read_bytes())
    mc("forget", id_)
    assert files_holding("zanzib") + files_holding("quetzal") == []


def test_a_reply_in_flight_does_not_bring_it_back(mc, chat, model):
    model.reply = lambda prompt: Answer({"facts": [item(HERON)] * (HERON in prompt)}, delay=2)
    mc.hook(chat.turn(HERON).event(), wait=False)
    wait_until(lambda: model.requests)
    mc("forget", mc.json("search", "zanzibar")[0]["id"])
    mc.wait_for_workers()
    assert (mc.contents(), files_holding("zanzib")) == ([], [])


def test_no_hook_recalls_a_project_whose_forgetting_was_cut_short(mc, learned):
    assert HERON in mc.recall("SessionStart", session="one")
    sql("INSERT INTO cutoffs SELECT 'project', id, 1e13, 0 FROM projects")
    assert HERON not in mc.recall("SessionStart", session="two")
    assert (mc.contents(), files_holding("zanzib")) == ([], [])


def test_the_bytes_go_while_another_program_has_the_database_open(mc, learned):
    with contextlib.closing(sqlite3.connect(home() / "memory.db")) as idle:
        idle.execute("SELECT count(*) FROM memories").fetchall()
        mc("log", "Keeps the log file busy.")
        mc("forget", mc.id_of(HERON))
        assert files_holding("zanzib") == []


def test_saying_it_anew_is_a_new_memory(mc, shop, learned, model):
    mc("forget", mc.id_of(HERON))
    model.reply = {"decisions": [item(HERON)]}
    mc.hook(Chat(shop).turn(HERON).event())
    assert HERON in mc.contents()


def test_only_an_exact_id_is_forgotten(mc, learned):
    assert "no memory or observation" in mc("forget", mc.id_of(HERON)[:-1], code=1).stderr
    mc("forget", code=2)
    assert HERON in mc.contents()


def test_the_exchanges_that_said_or_repeated_it_go_whole_and_no_other(mc, shop, chat):
    chat.turn("Why is the build slow?", "The cache is cold.")
    chat.turn("Remember that my number is 07700 900123.", "I sent a text to 07700900123.")
    other = Chat(shop).turn("Can you reach me? MY NUMBER IS 07700-900123", "It ends in 123.")
    other.turn("Is the number 07700 taken?", "It is free.")
    mc("extract", chat.path, other.path)
    shown = mc("forget", mc.json("list")[0]["id"]).stderr
    assert files_holding("900123") + files_holding("ends in") == []
    assert [text for (text,) in sql("SELECT content FROM observations WHERE NOT redacted")] == [
        "Why is the build slow?",
        "The cache is cold.",
        "Is the number 07700 taken?",
        "It is free.",
    ]
    assert "Is the number 07700 taken?" in shown


def test_a_conversation_in_which_only_the_model_repeated_it_stays(mc, shop, learned, model):
    model.reply = {"decisions": [item(HERON)]}
    mc("extract", Chat(shop).turn("Who signs the hosting contract?").path)
    mc("forget", mc.id_of(HERON))
    assert files_holding("zanzib") == []
    assert mc.json("search", "hosting")[0]["content"] == "Who signs the hosting contract?"


def test_an_earlier_wording_can_be_forgotten_alone(mc, learned):
    mc("edit", mc.id_of(HERON), "--content", "One agreement runs out soon.")
    mc("forget", mc.id_of(HERON), mc.id_of("Releases are cut on Mondays."))
    assert mc.contents() == [TABS, "One agreement runs out soon."]
    assert files_holding("zanzib") + files_holding("mondays") == []


def test_a_note_in_other_words_goes_too(mc, shop, learned, model):
    note = {"name": "Legal", "entity_type": "org", "context": "Says zanzibar's contract ends soon"}
    model.reply = {"entities": [note, {"name": "Redis", "context": "The cache"}]}
    mc("extract", Chat(shop).turn("What does Legal say about Redis?").path)
    mc("forget", mc.id_of(HERON))
    assert files_holding("zanzib") == []
    assert mc.json("entities", "redis")[0]["context"] == "The cache"


def test_a_call_that_was_shown_it_does_not_bring_it_back(mc, shop, learned, model):
    released, later = [], item("The zanzibar deal is off.", "That contract is off")
    model.reply = lambda p: wait_until(lambda: released) and {"facts": [later] * (HERON in p)}
    mc.hook(Chat(shop).turn("That contract is off.").event(), wait=False)
    wait_until(lambda: len(model.requests) == 2)
    mc("forget", mc.id_of(HERON))
    released.append(True)
    mc.wait_for_workers()
    assert files_holding("zanzib") == []


@pytest.mark.parametrize("what", ["id", "--session", "--project"])
def test_a_turn_that_was_not_captured_yet_goes_too(mc, shop, learned, model, what):
    learned.turn(f"As I said: {HERON}")
    targets = {"id": [mc.id_of(HERON)], "--session": [what, learned.session]}
    mc("forget", *targets.get(what, [what, shop]), "--yes")
    model.reply = {"facts": []}
    mc.hook(learned.turn("Releases are now cut on Fridays.").event())
    assert files_holding("zanzib") == []
    assert "Fridays" in model.prompts[-1] and "zanzibar" not in model.prompts[-1]


@pytest.mark.parametrize("what", ["id", "--project"])
def test_the_next_command_finishes_after_kill_9(mc, shop, learned, what):
    target = [mc.id_of(HERON)] if what == "id" else [what, shop, "--yes"]
    with lock("vault"), subprocess.Popen(["mc-hooks", "forget", *target], cwd=shop) as process:
        wait_until(lambda: sql("SELECT 1 FROM memories WHERE status = 'forgotten'"))
        process.kill()
    assert files_holding("zanzib")
    assert HERON not in mc.contents()
    assert files_holding("zanzib") == []


@pytest.mark.parametrize("part", ["memory_text_data", "memories_fingerprint", "observations"])
def test_damage_loses_no_memory_and_no_tombstone(mc, learned, part):
    mc("forget", mc.id_of(HERON))
    mc("remember", "Written by hand.")
    [(page,)] = sql("SELECT rootpage FROM sqlite_master WHERE name = ?", part)
    with (home() / "memory.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\x7f" * 4096)
    is_index = part != "observations"
    mc("search", "hand", code=0 if is_index else 1)
    mc("remember", "Also by hand.")
    assert bool(list(home().glob("memory.damaged-*.db"))) != is_index
    stays_gone(mc, learned, ["Written by hand.", TABS])
