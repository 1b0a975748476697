"""No correction, import, full disk or wrong clock loses something without a word."""

import pytest

from mc_hooks.app import App
from mc_hooks.base import clock
from tests.kit import Chat, git, item, make_repo
from tests.machines import Machine

A, B, C = (f"Staging listens on port 808{number}." for number in range(3))


def remember(mc, text, *options, **more):
    return mc.json("remember", text, *options, **more)["memory_id"]


def marks(mc, id_):
    shown = mc.json("show", id_)
    return bool(shown.get("pinned")), shown["guard"]


def pin_and_guard(mc, id_):
    mc("pin", id_)
    mc("edit", id_, "--guard", "git push")


def test_saving_an_earlier_wording_makes_a_second_memory(mc):
    id_ = remember(mc, A)
    mc("edit", id_, "--content", B)
    assert remember(mc, A) != id_
    assert mc.contents() == [A, B]


def test_an_edit_onto_another_memorys_text_can_be_undone(mc):
    first, second = remember(mc, A), remember(mc, B)
    mc("pin", first)
    mc("edit", second, "--content", A)
    assert [(m["id"], marks(mc, m["id"])[0]) for m in mc.json("list")] == [(second, True)]
    mc("edit", second, "--content", B)
    assert {m["id"]: m["content"] for m in mc.json("list")} == {first: A, second: B}


def test_a_move_onto_the_same_text_keeps_the_pin_and_the_guard(mc, tmp_path):
    blog = make_repo(tmp_path / "blog")
    pin_and_guard(mc, id_ := remember(mc, A))
    remember(mc, A, cwd=blog)
    mc("edit", id_, "--project", "blog")
    [survivor] = mc.json("list", cwd=blog)
    assert marks(mc, survivor["id"]) == (True, "git push")


def test_the_winner_of_a_review_takes_the_pin_and_the_guard(mc):
    pin_and_guard(mc, remember(mc, A))
    winner = remember(mc, B)
    agent = {"CLAUDE_CODE_SESSION_ID": "s"}
    assert "only the user" in mc("review", winner, "--decide", "replace", env=agent, code=1).stderr
    mc("review", winner, "--decide", "replace")
    assert (mc.contents(), marks(mc, winner)) == ([B], (True, "git push"))


def test_review_asks_about_a_project_memory_against_a_global_one(mc, tmp_path):
    narrow = remember(mc, A)
    remember(mc, B, "--scope", "global")
    mc("review", narrow, "--decide", "replace")
    assert mc.json("review") == []
    here = mc.recall("SessionStart")
    assert (A in here, B in here) == (True, False)
    assert B in mc.recall("SessionStart", cwd=make_repo(tmp_path / "blog"), session="other")


def test_a_replacement_stays_in_the_timeline(mc):
    old = remember(mc, A, "--key", "service=staging")
    assert mc.json("remember", B, "--replaces", old)["key"] == "service=staging"


def test_rewording_does_not_make_a_stale_memory_fresh(mc, shop, monkeypatch):
    (shop / "seed.sh").write_text("true\n")
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Add the seed")
    earlier = clock.now() - clock.HOUR
    with monkeypatch.context() as patch, App() as app:
        patch.setattr(clock, "now", lambda: earlier)
        id_ = app.remember("Run seed.sh first.", repo=str(shop))["memory_id"]
    git(shop, "rm", "seed.sh")
    git(shop, "commit", "-m", "Drop the seed")
    mc("edit", id_, "--content", "Run seed.sh before all else.")
    assert [each["kind"] for each in mc.json("review")] == ["stale"]
    mc("review", id_, "--decide", "retire")
    assert (mc.json("review"), mc.json("show", id_)["status"]) == ([], "retired")


def test_ties_follow_a_rewording(mc, shop, model):
    said = "Run `alembic upgrade` only after a backup."
    model.reply = {"decisions": [item(said, commands=["alembic upgrade"])]}
    mc("extract", Chat(shop).turn(said).path)
    mc("edit", mc.id_of(said), "--content", "Run `prisma migrate` only after a backup.")
    assert "backup" in mc("recall", "--command", "prisma migrate").stdout
    assert "backup" not in mc("recall", "--command", "alembic upgrade").stdout


def test_the_assistants_narration_does_not_supersede_the_user(mc, shop, model):
    model.reply = {"decisions": [item(A)]}
    mc("extract", Chat(shop).turn(A).path)
    model.reply = {"decisions": [item(B, replaces=[id_ := mc.id_of(A)])]}
    mc("extract", Chat(shop).turn("Check where staging listens.", B).path)
    assert id_ in model.prompts[-1]
    assert mc.json("show", id_)["status"] == "current"


def carry(source, target, *options, code=0):
    source("export", file := source.folder.parent / "export.jsonl")
    done = target("import", file, *options, code=code)
    file.unlink()
    return done


@pytest.fixture
def both(tmp_path):
    """Two machines with the same memory."""
    laptop, desktop = Machine(tmp_path / "laptop"), Machine(tmp_path / "desktop")
    id_ = laptop.remember(A)
    carry(laptop, desktop)
    return laptop, desktop, id_


def test_an_edit_that_lost_to_another_machines_is_reviewed(both):
    laptop, desktop, id_ = both
    laptop("edit", id_, "--content", B)
    desktop("edit", id_, "--content", C)
    carry(desktop, laptop)
    [question] = laptop.json("review")
    assert (question["content"], question["rival"]["content"]) == (C, B)
    laptop("review", id_, "--decide", "yield")
    carry(laptop, desktop)
    assert (desktop.contents(), desktop.json("review"), laptop.json("review")) == ([B], [], [])


def test_import_erases_only_after_asking(both):
    laptop, desktop, id_ = both
    laptop("forget", id_)
    assert "erase 2 items" in carry(laptop, desktop, "--dry-run").stdout
    assert "--yes" in carry(laptop, desktop, code=1).stderr
    assert desktop.contents() == [A]
    carry(laptop, desktop, "--yes")
    assert desktop.contents() == []


def test_a_session_on_a_full_disk_is_read_later(mc, shop, model):
    mc("remember", A)
    chat = Chat(shop).turn(f"KEEP {B}")
    without_room = ["sh", "-c", "ulimit -f 0; exec mc-hook-observe"]
    mc.hook(chat.event(), *without_room[1:], name=without_room[0])
    assert mc.contents() == [A]
    mc("drain", "--yes")
    assert mc.contents() == [A, B]


@pytest.mark.parametrize("whole", [False, True])
def test_forgetting_by_a_clock_that_was_ahead_blocks_only_what_came_before(
    mc, shop, model, monkeypatch, whole
):
    model.reply = {"decisions": [item(A)]}
    before = Chat(shop).turn(A)
    id_, ahead = remember(mc, A), clock.now() + 365 * clock.DAY
    with monkeypatch.context() as patch, App() as app:
        patch.setattr(clock, "now", lambda: ahead)
        app.forget(app.select(project=str(shop)) if whole else app.select(id_))
    mc("extract", before.path)
    assert mc.contents() == []
    mc("extract", Chat(shop).turn(A).path)
    assert mc.contents() == [A]
