"""What the user sees inside the agent, and what they can put right there with `/mc`."""

import json
from pathlib import Path

import pytest

from tests.kit import Chat, files_holding, item, known_id, make_repo

PORT = "The staging database is on port 5433."
PNPM = "Install packages with pnpm."


def send(mc, chat, name="UserPromptSubmit", env=None, **fields):
    as_in_the_agent = {"CLAUDE_CODE_SESSION_ID": chat.session, "MC_HOOKS_HANDOFF_CHARS": "0"}
    event = chat.event(name) | fields
    return json.loads(
        mc.hook(event, name="mc-hook-recall", env=as_in_the_agent | (env or {})) or "{}"
    )


def shown(mc, chat, prompt="Good, carry on with the rest", **options):
    return send(mc, chat, prompt=prompt, **options).get("systemMessage")


def told(mc, chat):
    output = send(mc, chat, prompt="Good, carry on with the rest")
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


def typed(mc, chat, prompt):
    output = send(mc, chat, prompt=prompt)
    assert output.pop("decision") == "block"
    assert list(output) == ["reason"]
    return output["reason"]


def test_what_was_learned_or_replaced_is_shown_once_and_not_to_the_model(mc, chat, model):
    assert send(mc, chat, "SessionStart") == {}
    mc.hook(chat.turn(f"KEEP {PORT}").event())
    old = mc.id_of(PORT)
    output = send(mc, chat, prompt="Now rename the button")
    assert output == {"systemMessage": f"mc-hooks: learned {old} “{PORT}”"}
    assert shown(mc, chat) is None
    new = "The staging database is on port 6543."
    model.reply = lambda prompt: {"facts": [item(new, replaces=known_id(prompt, PORT))]}
    mc.hook(chat.turn(new).event())
    assert shown(mc, chat) == f"mc-hooks: replaced {old} with {mc.id_of(new)} “{new}”"


def test_what_is_recalled_is_shown_unless_notices_are_off(mc, shop):
    mc("remember", PORT)
    named, asking = f"{mc.id_of(PORT)} “{PORT}”", "which port is the staging database on?"
    opening = send(mc, Chat(shop), "SessionStart")["systemMessage"]
    assert opening == f"mc-hooks: recalled 1 of 1 memory, the newest {named}"
    assert shown(mc, Chat(shop), asking) == f"mc-hooks: recalled {named}"
    mc("config", "set", "notices", "off")
    assert list(send(mc, Chat(shop), prompt=asking)) == ["hookSpecificOutput"]


def test_review_is_mentioned_now_and_then(mc, shop, chat, model):
    model.reply = {"facts": [item(PORT, quote="Nobody said this")]}
    mc.hook(chat.turn("Hello there.").event())
    assert "mc-hooks review" in send(mc, Chat(shop), "SessionStart")["systemMessage"]
    assert send(mc, Chat(shop), "SessionStart") == {}


def test_a_fault_is_shown_at_the_next_prompt_and_only_then(mc, chat, model):
    spent = {"MC_HOOKS_DAILY_BUDGET_USD": "0", "MC_HOOKS_LLM_PRICE": "1,1"}
    mc.hook(chat.turn("KEEP Use tabs.").event(), env=spent)
    assert "budget" in shown(mc, chat, env={"MC_HOOKS_NOTICES": "off"})
    assert shown(mc, chat) is None


def test_an_open_session_hears_once_of_each_change_to_what_it_was_given(mc, chat):
    mc("remember", PORT)
    send(mc, chat, "SessionStart")
    new = mc.json("remember", "Staging is on port 6543.", "--replaces", mc.id_of(PORT))["memory_id"]
    for command, heard in [
        ((), [f"is superseded, so do not act on it: {PORT}", "6543"]),
        (("edit", new, "--content", "Staging is on port 7654."), ["7654"]),
        (("retire", new), ["is retired, so do not act on it: Staging is on port 7654."]),
        (("reopen", new), ["holds", "7654"]),
    ]:
        if command:
            mc(*command)
        text = told(mc, chat)
        assert all(part in text for part in heard), text
        assert told(mc, chat) == ""


def test_mc_lists_what_was_given_and_taught_and_acts_as_the_user(mc, chat):
    mc("remember", PORT)
    send(mc, chat, "SessionStart")
    assert "(global)" in typed(mc, chat, '/mc remember Don\'t say "done" early --type preference')
    given, taught = typed(mc, chat, "/mc").split("It taught")
    assert PORT in given
    assert 'Don\'t say "done" early' in taught
    assert mc.contents("--session", chat.session) == ['Don\'t say "done" early']
    assert "5433" in typed(mc, chat, "/mc search which port is staging on?")
    typed(mc, chat, f"/mc edit {mc.id_of(PORT)[:6]} Staging: it's on port 6543.")
    typed(mc, chat, "/MC Guard staging port: psql -p 5433")
    [port] = [memory for memory in mc.json("list") if memory["guard"]]
    assert (port["content"], port["guard"]) == ("Staging: it's on port 6543.", "psql -p 5433")
    typed(mc, chat, "/mc-hooks:mc retire staging")
    assert len(mc.contents()) == 1
    typed(mc, chat, "/mc reopen staging")
    typed(mc, chat, "/mc retire done early")
    typed(mc, chat, "/mc forget done early")
    assert mc.contents() == [port["content"]]
    assert files_holding('"done" early') == []


@pytest.mark.parametrize(
    "slip",
    ["retyre staging", "forget", "forget the", "forget redis", "forget 5433",
     "edit 5433", "guard redis:",
     "off now", "edit 5433 --importance 99", "edit 5433 --content 'open", "remember --help"],
)  # fmt: skip
def test_a_slip_gets_a_usage_line_and_changes_nothing(mc, chat, slip):
    mc("remember", PORT)
    before = mc.json("list")
    assert "Usage: /mc" in typed(mc, chat, f"/mc {slip}")
    assert mc.json("list") == before


def test_words_that_fit_several_memories_list_them(mc, chat):
    both = [PORT, "The staging host is called elm."]
    for text in both:
        mc("remember", text)
    reply = typed(mc, chat, "/mc forget staging")
    assert all(f"{mc.id_of(text)}  {text}" in reply for text in both)
    assert mc.contents() == both


def test_mc_off_ends_capture_and_recall_in_that_session_alone(mc, shop, chat, model):
    mc("remember", PORT)
    typed(mc, chat, "/mc off")
    mc.hook(chat.turn(f"KEEP {PNPM}").event())
    asking = "which port is the staging database on?"
    assert (send(mc, chat, prompt=asking), mc.contents()) == ({}, [PORT])
    assert shown(mc, Chat(shop), asking)


def test_mc_is_never_captured_and_other_commands_pass(mc, chat):
    assert send(mc, chat, prompt="/mcp") == {}
    mc.hook(chat.user("/mc forget the zebra crossing").turn("Hello there.").event())
    assert files_holding("zebra") == []


def test_a_plain_correction_is_learned_at_the_end_of_its_turn(mc, chat, model):
    mc.hook(chat.turn("No problem if it is slow. KEEP Use tabs.").event("Stop"))
    assert mc.contents() == []
    mc.hook(chat.turn(f"No, not like that. KEEP {PNPM}").event("Stop"))
    assert PNPM in mc.contents()


def test_the_status_line_counts_for_its_session(mc, chat, model):
    def line():
        return mc("statusline", stdin=json.dumps({"session_id": chat.session})).stdout

    mc("remember", PORT)
    send(mc, chat, "SessionStart")
    mc.hook(chat.turn(f"KEEP {PNPM} KEEP Use tabs.").event())
    assert line() == "mc-hooks: 1 recalled · 2 learned\n"
    typed(mc, chat, "/mc off project")
    assert line() == "mc-hooks: off\n"


def test_install_replaces_no_status_line_or_command_of_the_users(mc):
    theirs = {"statusLine": {"type": "command", "command": "date; mc-hooks statusline"}}
    settings, command = (
        Path.home() / ".claude/settings.json",
        Path.home() / ".claude/commands/mc.md",
    )
    command.parent.mkdir(parents=True)
    command.write_text("Mine.")
    settings.write_text(json.dumps(theirs))
    mc("install")
    mc("install", "--project")
    assert "statusLine" not in (mc.folder / ".claude/settings.json").read_text()
    mc("uninstall")
    assert (json.loads(settings.read_text()), command.read_text()) == (theirs, "Mine.")


def test_install_yes_takes_in_history_and_spends_nothing(mc, shop, tmp_path, model):
    Chat(shop).turn("Move the walrus importer to Postgres.")
    Chat(private := make_repo(tmp_path / "private")).turn("The zebra deal is secret.")
    mc("config", "disable", private)
    assert "mc-hooks backfill" in mc("install").stdout
    assert mc.json("search", "walrus") == []
    printed = mc("install", "--yes").stdout
    assert "Took in 1 past session." in printed
    assert "shop: Move the walrus importer" in printed
    assert mc.json("search", "walrus")
    mc.hook(Chat(shop).event())
    assert (model.requests, files_holding("zebra")) == ([], [])


def test_list_since_leaves_out_what_is_older(mc, shop, model):
    mc.hook(Chat(shop, at="2026-01-05T10:00:00Z").turn(f"KEEP {PORT}").event())
    mc("remember", PNPM)
    assert mc.contents("--since", "1d") == [PNPM]
