"""The later statement wins, where it applies, and the user's own word stays."""

import itertools
from pathlib import Path

import pytest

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
    assert "forget" in mc("edit", mc.id_of(PORTS[1]), "--content", " ", code=1).stderr
