"""A project stays one project when its folder moves, and on other devices."""

import random
import shutil

import pytest

from mc_hooks.app.opening import open_store
from mc_hooks.base.project import Place
from mc_hooks.memory import apply
from mc_hooks.store import changes as log
from mc_hooks.store import projects
from tests.kit import Chat, files_holding, git, home, make_repo

REMOTE = "git@example.com:acme/shop.git"


def test_identity_travels_as_changes_in_any_order(tmp_path, shop, monkeypatch):
    notes, api = make_repo(tmp_path / "notes"), make_repo(tmp_path / "api")

    def store(name):
        monkeypatch.setenv("MC_HOOKS_HOME", str(tmp_path / name))
        return open_store()

    def register(db, folder):
        with db.transaction():
            return projects.register(db, Place(str(folder)))

    with store("laptop") as db:
        register(db, shop)
        git(shop, "remote", "add", "origin", REMOTE)
        register(db, shop)
        with db.transaction():
            projects.merge(db, register(db, notes), projects.register_named(db, "billing"))
        apply.record(db, "named", register(db, api), {"chosen": True}, {"name": "gateway"})
        apply.record(db, "named", "billing", {"chosen": True}, {"name": "ledger"})
    with store("laptop") as db:
        changes = log.select(db, "1")
    assert str(shop) not in str(changes)
    clone = make_repo(tmp_path / "clone", REMOTE)
    shutil.rmtree(shop)
    make_repo(shop)
    for seed in range(4):
        random.Random(seed).shuffle(changes)
        with store(f"desktop{seed}") as db:
            own = register(db, clone)
            for change in changes * 2:
                apply.receive(db, [change])
            names = [projects.name_of(db, projects.find(db, Place(str(f)))) for f in (notes, api)]
            assert names == ["ledger", "gateway"]
            assert len(projects.family(db, own)) == 2
            assert projects.find(db, Place(str(shop))) is None


def test_a_renamed_repository_keeps_its_memories_and_a_copy_or_a_successor_has_none(mc, shop):
    mc("remember", "The kiln opens at six.")
    copy = shutil.copytree(shop, shop.with_name("copy"))
    assert mc.contents(cwd=copy) == []
    store = shop.rename(shop.with_name("store"))
    mc.folder = store
    assert "kiln" in mc.recall("SessionStart")
    mc("remember", "The kiln shuts at ten.", cwd=store)
    assert len(mc.contents(cwd=store)) == 2
    assert mc.contents(cwd=make_repo(shop)) == []


@pytest.mark.parametrize("case", ["moved far", "no commits", "no git"])
def test_a_successor_that_is_seen_first_takes_no_memories(mc, shop, tmp_path, case):
    if case == "no commits":
        git(shop, "update-ref", "-d", "HEAD")
    mc("remember", "Old shop uses port 80.")
    old = shop.rename(tmp_path / ("elsewhere/shop" if case == "moved far" else "shop-old"))
    shop.mkdir() if case == "no git" else git(tmp_path, "init", "shop")
    assert mc.contents() == []
    mc("remember", "New shop uses port 81.")
    assert mc.contents(cwd=old) == ["Old shop uses port 80."]
    assert mc.contents() == ["New shop uses port 81."]


def test_a_repository_that_is_restored_from_an_older_backup_keeps_its_memories(mc, shop):
    backup = shutil.copytree(shop, shop.with_name("backup"), copy_function=shutil.copy)
    git(shop, "commit", "--allow-empty", "-m", "Later")
    mc("remember", "The kiln opens at six.")
    shop.rename(shop.with_name("shop-broken"))
    backup.rename(shop)
    mc("remember", "The kiln shuts at ten.")
    assert len(mc.contents()) == 2


def test_a_removed_worktree_needs_the_name_and_the_branch_of_its_repository(mc, shop, model):
    git(shop, "branch", "fix")
    places = {
        "Ours.": ("shop-fix/src", "fix"),
        "Other branch.": ("shop-admin", "admin"),
        "Only a trunk.": ("shop-front", "main"),
        "Other name.": ("shopping", "fix"),
    }
    for text, (name, branch) in places.items():
        Chat(shop.parent / name, branch).turn(f"KEEP {text}")
    mc("backfill", "--yes")
    owners = {memory["content"]: memory["project"] for memory in mc.json("list", "--all")}
    assert owners == {text: name.replace("-fix/src", "") for text, (name, _) in places.items()}


@pytest.fixture
def merged_journal(mc, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    mc("remember", "The kiln opens at six.", cwd=notes)
    mc("remember", "Use tabs.")
    journal = notes.rename(tmp_path / "journal")
    assert mc.contents(cwd=journal) == []
    merged = mc.json("projects", "merge", "notes", journal)
    return merged, notes, journal


def test_merging_joins_a_moved_folder_to_its_memories(mc, merged_journal):
    merged, notes, journal = merged_journal
    assert (merged["name"], merged["folders"]) == ("journal", [str(journal), str(notes)])
    assert mc.contents(cwd=journal) == ["The kiln opens at six."]


def test_a_renamed_project_is_listed_under_its_new_name(mc, merged_journal):
    mc("projects", "rename", "journal", "pottery")
    assert [(p["name"], p["memories"]) for p in mc.json("projects")] == [
        ("pottery", 1),
        ("shop", 1),
    ]
    assert "pottery" in mc("projects").stdout and files_holding("project: pottery")
    assert not files_holding("project: notes")


def test_a_merge_or_a_name_that_makes_no_sense_is_refused(mc, merged_journal):
    mc("projects", "rename", "journal", "pottery")
    for wrong, cause in {
        ("rename", "journal", "shop"): "another project",
        ("rename", "shop", "a/b"): "no name",
        ("merge", "notes", "pottery"): "already",
        ("merge", "nowhere", "shop"): "exactly one",
    }.items():
        assert cause in mc("projects", *wrong, code=1).stderr


def test_merges_and_names_travel_in_an_export(mc, merged_journal):
    *_, journal = merged_journal
    mc("projects", "rename", "journal", "pottery")
    export = mc("export").stdout
    shutil.rmtree(home())
    mc("import", "-", stdin=export)
    assert [memory["project"] for memory in mc.json("list", cwd=journal)] == ["pottery"]
