"""A feature that fails is reported, and stops nothing else."""

import pytest

from mc_hooks.app import App
from mc_hooks.recall import study, ties
from tests.kit import Answer, daily_log, files_holding, home, sql

SAID = "Remember that the staging port is 8080."


@pytest.fixture
def no_daily_log(mc, chat):
    """A file stands where the daily log's folder belongs, and then a session ends."""
    home().mkdir()
    (blocker := home() / "observations").write_text("")
    mc.hook(chat.turn(SAID).event())
    return blocker


def test_capture_and_the_other_features_go_on(mc, no_daily_log):
    assert mc.contents() == ["The staging port is 8080."]
    assert any("8080" in note.read_text() for note in (home() / "vault").rglob("*.md"))


def test_the_next_session_is_told(mc, no_daily_log):
    assert "daily log: not up to date" in mc.warning()


def test_it_catches_up_once_it_can(mc, no_daily_log):
    no_daily_log.unlink()
    mc("drain")
    assert len(daily_log()) == 1
    assert mc.warning() is None


def test_a_crash_is_logged_once_with_its_details(monkeypatch):
    monkeypatch.setattr(study, "advance", lambda _: 1 / 0)
    with App() as app:
        app.advance("recall", "recall")
    logged = (home() / "errors.log").read_text()
    assert (logged.count("recall: not up to date"), logged.count("1 / 0")) == (1, 1)


def test_a_memory_that_cannot_be_tied_stops_no_guard(monkeypatch):
    monkeypatch.setattr(ties, "keys", lambda *_: None.isascii())
    with App() as app:
        app.edit(id_ := app.remember("Ask first.")["memory_id"], guard="make ship")
    assert "make ship" in (home() / "tool-index").read_text()
    assert id_ in (home() / "errors.log").read_text()


def test_forgetting_takes_what_a_server_quoted_in_an_error(mc, chat, model):
    model.reply = lambda prompt: Answer(status=400, body={"error": {"message": prompt[-150:]}})
    mc.hook(chat.turn("The code word is walrusine.").event())
    assert {"errors.log", "window"} <= set(files_holding("walrusine"))
    mc("forget", "--session", chat.session, "--yes")
    assert files_holding("walrusine") == []


def test_a_new_session_holds_no_follower_back_while_the_model_answers(mc, chat, model):
    waiting = []

    def reply(_prompt):
        waiting.extend(sql("SELECT count(*) FROM changes WHERE NOT applied"))
        return {"facts": []}

    model.reply = reply
    mc.hook(chat.turn("Fix the cart.").event())
    assert waiting == [(0,)]
