"""The later statement wins, where it applies, and the user's own word stays."""

import itertools
from pathlib import Path

import pytest

from mc_hooks.base.errors import Problem
from mc_hooks.client import Client
from tests.kit import Chat, item, known_id, make_repo, section

PORTS = [f"Staging listens on port 808{number}." for number in range(3)]


def replacing(topic, category="decisions", **fields):
    """A model that keeps what the user said, in place of what is known on a topic."""

    def reply(prompt):
        said = section(prompt).splitlines()[0].removeprefix("USER: ")
        return {category: [item(said, replaces=known_id(prompt, topic), **fields)]}

    return reply


def say(mc, folder, text, month):
    mc("extract", Chat(folder, at=f"2026-{month:02}-01T10:00:00Z").turn(text).path)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_event_time_decides_whatever_the_order_of_import(mc, shop, model, order):
    model.reply = replacing("Staging")
    for number in order:
        say(mc, shop, PORTS[number], 1 + number)
    assert (mc.contents(), mc.contents("--history")) == (PORTS[-1:], PORTS)
    assert [old["content"] for old in mc.json("show", mc.id_of(PORTS[2]))["history"]] == PORTS[:2]


def test_going_back_to_an_earlier_statement_revives_it(mc, shop, model):
    model.reply = replacing("Staging")
    for month, number in enumerate([0, 1, 0], 1):
        say(mc, shop, PORTS[number], month)
    assert (mc.contents(), mc.contents("--history")) == (PORTS[:1], PORTS[:2])


def test_no_statement_retires_another_projects_memory(mc, shop, tmp_path, model):
    model.reply = replacing("Staging")
    say(mc, shop, PORTS[0], 1)
    model.reply = {"decisions": [item(PORTS[1], replaces=[mc.id_of(PORTS[0])])]}
    say(mc, make_repo(tmp_path / "blog"), PORTS[1], 2)
    assert PORTS[0] not in model.prompts[-1]
    assert mc.contents("--all") == PORTS[:2]


def test_an_exception_here_leaves_the_global_rule_alone(mc, shop, tmp_path, model):
    blog = make_repo(tmp_path / "blog")
    model.reply = replacing("ndent", "preferences")
    say(mc, blog, "Indent with tabs.", 1)
    model.reply = replacing("ndent", "preferences", scope="project")
    say(mc, shop, "In this repo, indent with spaces.", 2)
    here, there = mc.recall("SessionStart"), mc.recall("SessionStart", cwd=blog, session="other")
    assert ("spaces" in here, "tabs" in here) == (True, False)
    assert ("spaces" in there, "tabs" in there) == (False, True)


def test_a_change_of_mind_need_share_no_word_with_a_global_memory(mc, shop, model):
    model.reply = replacing("tutorials", "preferences", scope="global")
    say(mc, shop, "I like tutorials.", 1)
    say(mc, shop, "Be brief everywhere.", 2)
    assert mc.contents() == ["Be brief everywhere."]


def test_a_later_statement_closes_a_commitment(mc, shop, model):
    model.reply = replacing("certificates", "commitments")
    say(mc, shop, "Rotate the certificates by 2099-01-01.", 1)
    model.reply = replacing("certificates", "milestones")
    say(mc, shop, "The certificates were rotated.", 2)
    assert mc.contents() == ["The certificates were rotated."]


@pytest.mark.parametrize("again", [PORTS[0], "The staging port is 8080."])
def test_no_extraction_undoes_an_edit(mc, chat, model, again):
    model.reply = {"decisions": [item(PORTS[0])]}
    mc("extract", chat.turn(PORTS[0]).path)
    id_ = mc.id_of(PORTS[0])
    mc("edit", id_, "--content", PORTS[1], "--scope", "global", "--importance", "9")
    model.reply = {"decisions": [item(again, PORTS[0], replaces=[id_], importance=2)]}
    mc("extract", "--again", chat.path)
    [memory] = mc.json("list")
    assert [memory[name] for name in ("id", "content", "scope", "importance")] == [
        id_, PORTS[1], "global", 9,
    ]  # fmt: skip
    assert PORTS[0] in mc("show", id_).stdout


def test_an_edit_can_be_made_in_an_editor(mc):
    editor = Path.home() / "editor"
    editor.write_text(f"#!/bin/sh\nprintf '\\357\\273\\277{PORTS[1]}\\r\\n' > \"$1\"\n")
    editor.chmod(0o755)
    mc("remember", PORTS[0])
    mc("edit", mc.id_of(PORTS[0]), env={"EDITOR": str(editor)})
    assert mc.contents() == PORTS[1:2]
    assert "retire" in mc("edit", mc.id_of(PORTS[1]), "--content", " ", code=1).stderr


def test_rewording_keeps_a_memorys_state(mc):
    owed = mc.json("remember", "Send the repotr.", "--type", "commitment")["memory_id"]
    mc("done", owed)
    assert mc.json("edit", owed, "--content", "Send the report.")["status"] == "done"
    assert mc.json("reopen", owed)["status"] == "current"
    assert "is not done, retired or superseded" in mc("reopen", owed, code=1).stderr
    old = mc.json("remember", PORTS[0])["memory_id"]
    mc("remember", PORTS[1], "--replaces", old)
    assert mc.json("edit", old, "--content", "It was port 8080.")["status"] == "superseded"
    assert (
        f"Change {old} instead" in mc("edit", mc.id_of(PORTS[0]), "--content", "x", code=1).stderr
    )
    assert mc.contents() == ["Send the report.", PORTS[1]]


def test_a_move_takes_the_old_wordings_along_and_can_be_undone(mc, tmp_path):
    blog, nowhere = make_repo(tmp_path / "blog"), tmp_path / "elsewhere"
    id_ = mc.json("remember", "Indent with tabs.", "--type", "preference")["memory_id"]
    mc("edit", id_, "--content", "Indent with spaces.", "--scope", "project")
    assert mc.contents("--history", cwd=blog) == []
    mc("remember", "Indent with spaces.", cwd=blog)
    mc("edit", id_, "--project", "blog")
    assert (mc.contents(), mc.contents(cwd=blog)) == ([], ["Indent with spaces."])
    mc("edit", id_, "--project", "shop")
    assert mc.contents() == mc.contents(cwd=blog) == ["Indent with spaces."]
    mc("edit", id_, "--scope", "global")
    assert mc.json("edit", id_, "--scope", "project", cwd=nowhere)["project"] == "shop"
    assert "known project" in mc("edit", id_, "--project", "nosuch", code=1).stderr


def test_a_date_in_the_future_blocks_no_correction(mc, shop, model):
    model.reply = replacing("Staging")
    mc("extract", Chat(shop, at="2099-01-01T10:00:00Z").turn(PORTS[0]).path)
    mc("extract", Chat(shop).turn(PORTS[1]).path)
    assert mc.contents() == [PORTS[1]]


def test_remember_names_what_it_may_contradict_and_replaces_it(mc, tmp_path):
    mc("remember", "Releases are cut on Mondays.")
    old = mc.json("remember", PORTS[0], "--type", "decision", "--scope", "global")["memory_id"]
    assert mc.json("remember", PORTS[1])["contradicts"] == [{"id": old, "content": PORTS[0]}]
    mc("forget", mc.id_of(PORTS[1]))
    saved = mc.json("remember", PORTS[2], "--replaces", old)
    assert (saved["replaced"], saved["scope"], "contradicts" in saved) == (old, "global", False)
    assert mc.contents("--category", "decisions") == [PORTS[2]]
    elsewhere = Client(repo=make_repo(tmp_path / "blog"))
    with pytest.raises(Problem, match="another project"):
        elsewhere.remember("On Fridays.", replaces=mc.id_of("Releases are cut on Mondays."))
    Client(repo=mc.folder).remember(
        "On Fridays.", replaces=mc.id_of("Releases are cut on Mondays.")
    )
    assert mc.contents() == ["On Fridays.", PORTS[2]]


def test_only_the_user_sets_a_guard(mc):
    id_, agent = (
        mc.json("remember", "Never force a push.")["memory_id"],
        {"CLAUDE_CODE_SESSION_ID": "s"},
    )
    assert "only the user" in mc("edit", id_, "--guard", "git push", env=agent, code=1).stderr
    assert mc.json("edit", id_, "--guard", "git push")["guard"] == "git push"
    mc("edit", id_, "--no-guard", env=agent, code=1)
    mc("edit", id_, "--content", "Pushing is fine.", env=agent, code=1)
    mc("remember", "Pushing is fine.", "--replaces", id_, env=agent, code=1)
    mc("pin", id_)
    id_ = mc.json("remember", "Never push to main.", "--replaces", id_)["memory_id"]
    assert "guards git push · pinned" in mc("list").stdout
    assert "Never push" in mc("recall", "--command", "timeout 20 git push").stdout
    assert mc.json("edit", id_, "--no-guard")["guard"] == ""
    assert "global" in mc("edit", id_, "--scope", "global", env=agent, code=1).stderr
    mc("edit", id_, "--content", "Push to a branch.", env=agent)
    assert mc.json("show", id_)["evidence"][-1]["speaker"] == "assistant"
