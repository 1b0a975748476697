"""The exchanges that said it, repeated it or asked to forget it go, and nothing unrelated does."""

import os

import pytest

from mc_hooks.app import App
from mc_hooks.app.opening import open_store
from mc_hooks.memory.apply import record
from tests.kit import Chat, files_holding, home, item, make_repo, section, sql
from tests.machines import Machine, holding

LEAVE = "Marisol is on leave for surgery."
PAYROLL = "Payroll runs monthly."


def remaining():
    return [text for (text,) in sql("SELECT content FROM observations WHERE NOT redacted")]


@pytest.fixture
def told(mc, chat, model):
    """One message gives a private memory and another, whose cues have the private word."""
    model.reply = {
        "facts": [item(LEAVE), item(PAYROLL, cues="salary, surgery")],
        "summary": {"title": "Cover the surgery", "goal": "Plan around her operation."},
    }
    chat.turn(f"{LEAVE} {PAYROLL}", "I hope the operation goes well.").turn("Tidy the imports.")
    mc.hook(chat.event())
    model.reply = {"facts": []}
    return mc.id_of(LEAVE)


def test_another_memory_keeps_its_quote_and_loses_the_cue_that_tells(mc, chat, told):
    mc("forget", told)
    assert files_holding("surger") + files_holding("operation") == []
    mc("extract", chat.path, "--again", "--yes")
    assert mc.json("show", mc.id_of(PAYROLL))["evidence"][0]["quote"] == PAYROLL


def test_a_quote_that_two_memories_share_goes(mc, chat, model):
    said = "I have TB so keep replies short"
    model.reply = {"facts": [item("The user has tuberculosis.", said), item("Be brief.", said)]}
    mc.hook(chat.turn(said).event())
    mc("forget", mc.id_of("The user has tuberculosis."))
    assert (mc.contents(), files_holding("have TB")) == (["Be brief."], [])


def test_the_selection_lists_all_that_changes(mc, shop, chat, told, monkeypatch):
    (home() / "backups").mkdir()
    mc("export", backup := home() / "backups" / "today.jsonl")
    monkeypatch.chdir(shop)
    before = remaining()
    with App() as app:
        selection = app.select(told)
        app.forget(selection)
    assert [memory.content for memory in selection.remembered] == [LEAVE]
    assert {o.content for o in selection.said} == set(before) - set(remaining())
    assert [memory.content for memory in selection.trimmed] == [PAYROLL]
    assert [summary.session for summary in selection.summaries] == [chat.session]
    assert (selection.backups, backup.exists()) == ([str(backup)], False)


def test_a_backup_from_before_it_was_said_stays(mc):
    mc("remember", PAYROLL)
    (home() / "backups").mkdir()
    mc("export", backup := home() / "backups" / "old.jsonl")
    os.utime(backup, (0, backup.stat().st_mtime - 1))
    mc("forget", mc.json("remember", LEAVE)["memory_id"])
    assert backup.exists()


def test_its_summary_is_written_again_and_another_stays(mc, shop, chat, told, model):
    model.reply = {"facts": [], "summary": {"title": "Ask Marisol about leave", "goal": "Plan."}}
    mc.hook(Chat(shop).turn("Who approves time off?").event())
    [other] = mc.json("forget", told)["others"]
    assert "Ask Marisol about leave" in other["content"]
    model.reply = {"facts": []}
    model.aside["remains"] = {"title": "Import clean-up", "goal": "Tidy."}
    mc.hook(Chat(shop).turn("Good morning to you.").event())
    titles = {session["title"] for session in mc.json("sessions")}
    assert titles >= {"Import clean-up", "Ask Marisol about leave"}
    [asked] = model.asked["remains"]
    assert section(asked, "remains") == "USER: Tidy the imports.\n\nASSISTANT: Understood."


@pytest.mark.parametrize("by_hook", [True, False])
def test_a_summary_waits_for_a_model_to_write_it_again(mc, chat, told, model, by_hook):
    without_model = {"MC_HOOKS_LLM_BACKEND": "rules"}
    mc("forget", told, env=without_model)
    mc("drain", env=without_model)
    assert [session["by_model"] for session in mc.json("sessions")] == [False]
    model.aside["remains"] = {"title": "Import clean-up", "goal": "Tidy."}
    mc.hook(chat.event("Stop")) if by_hook else mc("drain")
    assert [session["title"] for session in mc.json("sessions")] == ["Import clean-up"]


def test_what_was_retired_into_it_goes_and_cues_that_repeat_it(mc):
    texts = (LEAVE, "Marisol has a hip operation.", "It is her left hip.", PAYROLL)
    kept, narrower, narrowest, other = (mc.json("remember", text)["memory_id"] for text in texts)
    with open_store() as db:
        record(db, "retired", narrower, {"into": kept})
        record(db, "retired", narrowest, {"into": narrower})
        record(db, "cued", other, words={"cues": "surgery, leave, Marisol"})
    mc("forget", kept)
    assert mc.contents("--history") == [PAYROLL]
    assert files_holding("marisol") + files_holding("left hip") == []


@pytest.mark.parametrize("how", ["the session's id", "the tool call"])
def test_the_exchange_that_asks_to_forget_it_goes(mc, shop, told, model, how):
    asking = Chat(shop).turn("Sort the keys.").user("Forget Marisol's appendix, please.")
    mc.hook(asking.event("Stop"))
    if how == "the tool call":
        mc("forget", told)
        asking.tool("mcp__mc-hooks__forget", {"id": told})
    else:
        mc("forget", told, env={"CLAUDE_CODE_SESSION_ID": asking.session})
    mc.hook(asking.assistant("Her appendix is forgotten.").turn("Sort the values.").event())
    assert files_holding("appendix") == []
    assert "appendix" not in model.prompts[-1]
    assert {"Sort the keys.", "Sort the values."} <= set(remaining())


def test_a_repeat_that_is_captured_later_goes_but_not_in_another_project(mc, shop, tmp_path, told):
    late = Chat(shop).turn("Who is away?", f"From my notes: {LEAVE}").turn("Sort the keys.")
    elsewhere = Chat(make_repo(tmp_path / "blog")).turn(f"Write a story: {LEAVE}")
    mc("forget", told)
    mc("extract", late.path, elsewhere.path, "--yes")
    assert [text for text in remaining() if "Marisol" in text] == [f"Write a story: {LEAVE}"]
    assert "Sort the keys." in remaining() and "Who is away?" not in remaining()


def test_a_repeat_of_one_long_word_that_is_captured_later_goes_too(mc, shop):
    word = "Pneumonoconiosis"
    id_ = mc.json("remember", word)["memory_id"]
    late = Chat(shop).turn("What do I have?", f"My notes say {word}.").turn("Sort the keys.")
    mc("forget", id_)
    mc("extract", "--capture-only", late.path)
    assert files_holding(word) == [] and "Sort the keys." in remaining()


def test_a_project_that_is_forgotten_under_an_earlier_id_loses_its_capsules(mc, shop, tmp_path):
    mc("capsule", "open", "--intent", "Plan the walrusine merger")
    blog = make_repo(tmp_path / "blog")
    mc("projects", "merge", str(blog), str(shop))
    [(earlier,)] = sql("SELECT id FROM projects WHERE id != canonical")
    with open_store() as db:  # As it arrives from a machine that has not heard of the merge.
        record(db, "redacted", earlier, {"whole": "project"})
    assert files_holding("walrusine") == []


def test_each_note_that_still_has_one_of_many_texts_is_named(mc):
    ids = [mc.json("remember", f"Locker{n} opens with code{n}.")["memory_id"] for n in range(22)]
    mc("log", "I checked that locker21 opens with code21.")
    [other] = mc.json("forget", *ids)["others"]
    assert "locker21" in other["content"]


@pytest.mark.parametrize("what", ["id", "--project"])
def test_it_goes_on_the_machine_that_has_the_conversation(tmp_path, model, what):
    laptop, desktop = Machine(tmp_path / "laptop"), Machine(tmp_path / "desktop")
    laptop("sync", "setup", tmp_path / "hub", "--yes")
    desktop.join(tmp_path / "hub", laptop)
    model.reply = {"facts": [item(LEAVE, scope="project")]}
    chat = Chat(laptop.folder).turn(LEAVE, "I hope the operation goes well.").turn("Sort the keys.")
    laptop.hook(chat.event())
    laptop.sync(), desktop.sync()
    desktop("forget", desktop.id_of(LEAVE) if what == "id" else what, "--yes")
    desktop.sync(), laptop.sync()
    assert holding(laptop.home, "surger") + holding(laptop.home, "operation") == []
    assert bool(holding(laptop.home, "Sort the keys")) == (what == "id")


def test_a_later_reply_goes_if_it_has_a_word_that_came_with_the_fact(mc, chat, model):
    fact = "I was diagnosed with narcolepsy in March."
    chat.turn(fact).turn("Plan the rota.", "Given your narcolepsy, you get the day shifts.")
    model.reply = {"facts": [item(fact)]}
    mc.hook(chat.turn("Now fix the invoices.").event())
    mc("forget", mc.id_of(fact), "--yes")
    assert (files_holding("narcolepsy"), bool(files_holding("fix the invoices"))) == ([], True)
