"""Retiring erases nothing, holds against the model, and can be undone."""

from tests.kit import Chat, item

PORT, NEW_PORT = "Staging listens on port 8080.", "Staging listens on port 8081."


def test_a_retired_memory_is_kept_but_not_recalled_until_it_is_reopened(mc, shop):
    mc("remember", PORT)
    id_ = mc.id_of(PORT)
    mc("retire", id_, "m000000000000", code=1)
    assert PORT in mc.recall("SessionStart")
    assert [memory["status"] for memory in mc.json("retire", id_)] == ["retired"]
    assert (mc.contents(), mc.contents("--history")) == ([], [PORT])
    assert PORT not in mc.recall("SessionStart", session="second")
    mc("reopen", id_)
    assert PORT in mc.recall("SessionStart", session="third")


def test_only_the_user_saying_it_again_revives_a_retired_memory(mc, shop, model):
    model.reply = {"decisions": [item(PORT)]}
    mc("extract", Chat(shop).turn(PORT).path)
    mc("retire", mc.id_of(PORT))
    mc("extract", Chat(shop).turn("Where is staging?", PORT).path)
    assert mc.contents() == []
    mc("extract", Chat(shop).turn(PORT).path)
    assert mc.contents() == [PORT]


def test_reopen_undoes_a_replacement_until_it_is_made_again(mc, shop):
    mc("remember", PORT)
    old = mc.id_of(PORT)
    mc("remember", NEW_PORT, "--replaces", old)
    assert f"retire {mc.id_of(NEW_PORT)}" in mc("reopen", old).stderr
    assert mc.contents() == [PORT, NEW_PORT]
    mc("remember", NEW_PORT, "--replaces", old)
    assert mc.contents() == [NEW_PORT]


def test_a_new_extraction_does_not_learn_a_retired_memory_in_other_words(mc, shop, model):
    model.reply = {"decisions": [item(PORT)]}
    chat = Chat(shop).turn(PORT)
    mc("extract", chat.path)
    mc("retire", mc.id_of(PORT))
    model.reply = {"decisions": [item("The port of staging is 8080.", PORT)]}
    mc("extract", "--again", "--session", chat.session)
    assert len(model.prompts) == 2
    assert (mc.contents(), mc.contents("--history")) == ([], [PORT])


def test_an_agent_cannot_retire_a_guarded_memory(mc):
    id_ = mc.json("remember", "Never force a push.")["memory_id"]
    mc("edit", id_, "--guard", "git push --force")
    assert "only the user" in mc("retire", id_, env={"CLAUDE_CODE_SESSION_ID": "s"}, code=1).stderr
    assert mc.contents() == ["Never force a push."]
