"""Off means off: for every reader and writer, and wherever the project goes."""

import shutil

import pytest

from mc_hooks import observe
from mc_hooks.app.opening import open_store
from mc_hooks.base.errors import NotStored, Problem
from mc_hooks.client import Client
from mc_hooks.features.sources import commits, webhooks
from tests.kit import Chat, files_holding, git, home, item, make_repo, sql

REMOTE = "git@example.com:acme/shop.git"
SECRET = "KEEP The client is quokkazar."


@pytest.mark.parametrize("remote", [REMOTE, None])
def test_every_way_in_stays_shut_after_a_move(mc, tmp_path, model, monkeypatch, remote):
    before = make_repo(tmp_path / "client", remote)
    mc("remember", "The kiln opens at six.", cwd=before)
    mc("extract", Chat(before).turn("KEEP This one waits.").path, "--capture-only")
    mc("config", "disable", before)
    mc.folder = moved = before.rename(tmp_path / "elsewhere" / "acme")
    git(moved, "commit", "--allow-empty", "-m", "Meet quokkazar")
    (home() / "sources.yaml").write_text(
        f"- {{name: ci, connector: webhook, config: {{project: client}}}}\n"
        f"- {{name: repo, connector: git, config: {{path: {moved}}}}}\n"
    )

    assert mc.recall("SessionStart") == ""
    mc.hook(Chat(moved).turn(SECRET).event())
    Chat(moved).turn(SECRET)
    assert "switched off" in mc("backfill", "--yes", code=1).stderr
    extraction = {"facts": [item("It is quokkazar.")], "entities": [{"name": "quokkazar"}]}
    for project in (str(moved), "client", None):
        monkeypatch.chdir(tmp_path if project else moved)
        for write in (observe.store_extraction, observe.store_entities_and_relationships):
            with pytest.raises(NotStored):
                write(extraction, project=project)
        with pytest.raises(NotStored):
            observe.write_raw_extraction(extraction, "stop", project=project)
    assert observe.extract_observations(f"USER: {SECRET}", project="client") is None
    with pytest.raises(NotStored):
        Client().remember("It is quokkazar.")
    mc("log", "It is quokkazar.", code=1)
    with open_store() as db:
        commits.advance(db)
        with pytest.raises(Problem, match="switched off"):
            webhooks.ingest(db, "ci", [{"content": "quokkazar"}])
    assert (model.prompts, files_holding("quokkazar")) == ([], [])

    mc("config", "enable")
    assert mc.json("config")["disabled-projects"] == []
    mc("drain", "--yes")
    with open_store() as db:
        commits.advance(db)
    assert mc.contents() == ["The kiln opens at six.", "This one waits."]
    assert sql("SELECT 1 FROM observations WHERE content LIKE '%Meet quokkazar%'")


def test_a_project_that_was_never_stored_is_off_under_its_name_and_in_its_clones(mc, tmp_path):
    mc("config", "disable", client := make_repo(tmp_path / "client", REMOTE))
    with pytest.raises(NotStored):
        observe.store_extraction({"facts": [item("It is quokkazar.")]}, project="client")
    shutil.rmtree(client)
    mc("remember", "It is quokkazar.", cwd=make_repo(tmp_path / "clone", REMOTE), code=1)
    mc("config", "enable", client)
    mc("remember", "It is on again.", cwd=tmp_path / "clone")


def test_a_folder_listed_by_hand_is_followed_through_the_store(mc, shop, model):
    mc("remember", "The kiln opens at six.")
    mc.folder = moved = shop.rename(shop.with_name("acme"))
    (home() / "config.toml").write_text(f'disabled-projects = ["{shop}"]')
    assert mc.recall("SessionStart") == ""
    mc("extract", Chat(moved).turn(SECRET).path)
    assert files_holding("quokkazar") == []


@pytest.mark.parametrize("how", ["setting", "marker"])
def test_removed_worktrees_are_off_or_held_back_until_the_user_says(mc, shop, model, how):
    tree = shop.with_name("shop-fix" if how == "marker" else "anywhere")
    git(shop, "worktree", "add", "-b", "fix", tree)
    mc("config", "disable") if how == "setting" else (shop / ".mc-hooks-off").touch()
    git(shop, "worktree", "remove", tree)
    Chat(tree, "fix").turn(SECRET)
    Chat(theirs := shop.with_name("shop-old"), "deleted").turn(SECRET)
    Chat(unrelated := shop.with_name("shop-front")).turn("KEEP The front is blue.")

    held = mc.json("backfill", "--yes")["held_back"]
    assert sorted(line.split()[0] for line in held) == [str(unrelated), str(theirs)]
    assert model.prompts == []
    mc("config", "disable", theirs)
    mc("config", "enable", unrelated)
    assert mc.json("backfill", "--yes")["held_back"] == []
    assert (mc.contents("--all"), files_holding("quokkazar")) == (["The front is blue."], [])


def test_a_renamed_folder_without_git_is_held_back_and_the_next_session_says_so(mc, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    mc("config", "disable", notes)
    journal = notes.rename(tmp_path / "journal")
    mc.hook(Chat(journal).turn(SECRET).event())
    assert f"{journal} is held back" in mc.warning()
    assert "held back" in mc("remember", "It is quokkazar.", cwd=journal, code=1).stderr
    assert files_holding("quokkazar") == []
    mc("config", "enable", journal)
    mc("drain")
    assert files_holding("quokkazar")


def test_a_fork_of_a_disabled_session_is_off_with_it(mc, shop, model):
    original, fork = Chat(shop).turn(SECRET).tool("Bash", {"command": "ping quokkazar"}), Chat(shop)
    mc.hook(original.event(), env={"MC_HOOKS_DISABLE": "1"})
    fork.write(original.path.read_bytes().replace(original.session.encode(), fork.session.encode()))
    mc("extract", fork.turn("KEEP Use tabs.", "Yes, for quokkazar.").path)
    original.path.unlink()
    sql("UPDATE transcripts SET size = 0, digest = ''")  # The file is read again.
    mc("extract", fork.turn("KEEP Use ruff.").path)
    assert (mc.contents(), files_holding("quokkazar")) == ([], [])


@pytest.mark.parametrize("stored", [True, False])
def test_a_successor_in_a_listed_folder_is_switched_on_alone(mc, shop, model, stored):
    if stored:
        mc("remember", "The kiln opens at six.")
    mc("config", "disable")
    Chat(shop).turn(SECRET)
    Chat(old := shop.rename(shop.with_name("shop-old"))).turn(SECRET)
    git(shop.parent, "init", "shop")
    mc("remember", "It is quokkazar.", code=1)
    assert "stays off" in mc("config", "enable").stderr
    mc("remember", "It is quokkazar.", cwd=old, code=1)
    Chat(shop).turn("KEEP Use tabs.")
    mc("backfill", "--yes")
    assert (mc.contents(), files_holding("quokkazar")) == (["Use tabs."], [])

    mc("config", "disable")
    mc("config", "enable", old)
    mc("remember", "The kiln shuts at ten.", cwd=old)
    assert len(mc.contents(cwd=old)) == 1 + stored
    assert mc.json("config")["disabled-projects"] == [str(shop)]


@pytest.mark.parametrize("how", ["setting", "marker"])
def test_local_clones_are_off_and_far_worktrees_are_held_back(mc, shop, tmp_path, model, how):
    mc("remember", "The kiln opens at six.")
    git(shop, "clone", ".", scratch := tmp_path / "scratch")
    mc("remember", "The kiln shuts at ten.", cwd=scratch)
    mc("config", "disable") if how == "setting" else (shop / ".mc-hooks-off").touch()
    git(scratch, "clone", ".", "../second")
    (far := tmp_path / "home" / "wt").mkdir()
    git(shop, "worktree", "add", far / "ticket-12", "-b", "t12")
    git(shop, "worktree", "remove", far / "ticket-12")
    Chat(scratch).turn(SECRET)
    Chat(tmp_path / "second").turn(SECRET)
    Chat(far / "ticket-12", "t12").turn("KEEP The ticket is blue.")
    Chat(far / "other", "deleted").turn(SECRET)

    held = mc.json("backfill", "--yes", code=None)["held_back"]
    assert sorted(line.split()[0] for line in held) == [f"{far}/other", f"{far}/ticket-12"]
    assert (files_holding("quokkazar"), files_holding("is blue")) == ([], [])
    off = {project["name"]: project["off"] for project in mc.json("projects")}
    assert off == {"shop": True, "scratch": True}
    mc("config", "enable", far / "ticket-12")
    mc("backfill", "--yes")
    assert files_holding("is blue") and not files_holding("quokkazar")


@pytest.mark.parametrize("stored", [True, False])
def test_a_marker_file_covers_the_sessions_from_before_a_rename(mc, shop, model, stored):
    if stored:
        mc("extract", Chat(shop).turn("KEEP This one waits.").path, "--capture-only")
    (shop / ".mc-hooks-off").touch()
    Chat(shop).turn(SECRET)
    mc.folder = shop.rename(shop.with_name("acme"))
    assert len(mc.json("backfill", "--yes", code=None)["held_back"]) == (not stored)
    assert (model.prompts, files_holding("quokkazar")) == ([], [])


def test_a_run_stops_sending_a_project_that_is_switched_off_meanwhile(mc, shop, model):
    def switch_off(_):
        (shop / ".mc-hooks-off").touch()
        return {"facts": []}

    model.reply = switch_off
    mc("extract", *(Chat(shop).turn(f"Kiln {n} opens at six.").path for n in range(2)), code=1)
    assert len(model.requests) == 1
    assert sql("SELECT state FROM windows ORDER BY 1") == [("done",), ("pending",)]


@pytest.mark.parametrize(
    ("value", "kept"), [("off", True), (" No ", True), ("ON", False), ("nonsense", False)]
)
def test_only_a_word_for_false_leaves_a_session_on(mc, chat, value, kept):
    said = "We decided to drop Redis for good."
    mc.hook(chat.turn(said).event("SessionEnd"), env={"MC_HOOKS_DISABLE": value})
    assert mc.contents() == ([said] if kept else [])


def test_disabling_a_project_keeps_the_files_list_when_a_variable_overrides_it(
    mc, tmp_path, monkeypatch
):
    first, second, third = (make_repo(tmp_path / name, None) for name in ("a", "b", "c"))
    mc("config", "disable", first)
    with monkeypatch.context() as patch:
        patch.setenv("MC_HOOKS_DISABLED_PROJECTS", str(third))
        mc("config", "disable", second)

    assert mc.json("config", "get", "disabled-projects") == [str(first), str(second)]
