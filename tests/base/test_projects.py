"""Which folders are one project, and when a branch's memories become the project's."""

import json
import shutil
import subprocess

import pytest

from mc_hooks.base.project import Place
from tests.kit import Chat, git, item, make_repo, sql

REMOTE = "git@example.com:acme/shop.git"


def test_subfolders_worktrees_and_clones_are_one_project(mc, shop, tmp_path, model):
    git(shop, "remote", "add", "origin", REMOTE)
    (shop / "src").mkdir()
    git(shop, "worktree", "add", "../tree")
    clone = make_repo(tmp_path / "renamed", "https://dev:hunter22@Example.com:443/acme/shop/")
    mc("extract", Chat(shop / "src").turn("KEEP Use tabs.").path)
    for folder in (shop, tmp_path / "tree", clone):
        assert mc.contents(cwd=folder) == ["Use tabs."]


@pytest.mark.parametrize("make", [make_repo, lambda folder: folder.mkdir(parents=True) or folder])
def test_two_folders_of_one_name_are_two_projects(mc, tmp_path, model, make):
    one, other = make(tmp_path / "a" / "api"), make(tmp_path / "b" / "api")
    mc("extract", Chat(one).turn("KEEP Use tabs.").path, Chat(other).turn("KEEP Use spaces.").path)
    assert (mc.contents(cwd=one), mc.contents(cwd=other)) == (["Use tabs."], ["Use spaces."])
    assert "tabs" not in mc.recall("SessionStart", cwd=other)
    assert mc.json("search", "tabs", cwd=other) == []


def test_a_project_keeps_its_memories_when_it_gains_or_renames_a_remote(mc, shop, tmp_path, model):
    mc("extract", Chat(shop).turn("KEEP One.").path)
    git(shop, "remote", "add", "origin", REMOTE)
    assert mc.contents() == ["One."]
    mc("extract", Chat(shop).turn("KEEP Two.").path)
    git(shop, "remote", "set-url", "origin", "git@example.com:acme/store.git")
    mc("extract", Chat(shop).turn("KEEP Three.").path)
    clone = make_repo(tmp_path / "clone", "https://example.com/acme/store")
    assert mc.contents(cwd=clone) == ["One.", "Three.", "Two."]


def test_a_session_keeps_its_project_when_it_wanders_or_its_folder_is_gone(mc, shop, model):
    chat = Chat(shop).turn("KEEP One.")
    chat.folder = make_repo(shop.parent / "library")
    mc("extract", chat.turn("KEEP Two.").path, Chat(shop / "deleted").turn("KEEP Three.").path)
    assert mc.contents() == ["One.", "Three.", "Two."]
    shutil.rmtree(shop)
    assert mc.contents(cwd=make_repo(shop, REMOTE)) == []


def test_a_branchs_memories_become_the_projects_when_it_is_merged(mc, shop, model):
    git(shop, "switch", "-c", "feature")
    git(shop, "commit", "--allow-empty", "-m", "Work")
    fact, fix = "The new cart is behind a flag.", "Flaky cart tests need a fixed seed."
    model.reply = {"facts": [item(fact)], "bugs_fixed": [item(fix)]}
    mc.hook(Chat(shop, "feature").turn(f"{fact} {fix}").event())
    assert fact in mc.recall("SessionStart", session="one")
    git(shop, "switch", "main")
    opening = mc.recall("SessionStart", session="two")
    assert (fact in opening, fix in opening, fact in mc.contents()) == (False, True, False)
    git(shop, "merge", "feature")
    assert fact in mc.recall("SessionStart", session="three")
    assert {memory["scope"] for memory in mc.json("list")} == {"project"}


def as_reftable(real, shown, monkeypatch):
    """For git before 2.45: a reftable's files, which name no ref, and a git that knows the refs."""
    shutil.copytree(real, shown)
    own = shown / "tables/.git/worktrees/cart"
    (shown / "cart/.git").write_text(f"gitdir: {own}\n")
    for folder in (shown / "tables/.git", own):
        (folder / "reftable").mkdir()
        (folder / "HEAD").write_text("ref: refs/heads/.invalid\n")
        for name in ("refs", "logs"):
            shutil.rmtree(folder / name, ignore_errors=True)
    script = f'#!/bin/bash\nexec "{shutil.which("git")}" "${{@/"{shown}"/"{real}"}}"\n'
    (shown / "git").write_text(script)
    (shown / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(shown), prepend=":")
    return shown


def test_branches_are_known_in_a_reftable_repository(tmp_path, monkeypatch):
    top = tmp_path / "real"
    folder, worktree = top / "tables", top / "cart"
    is_old = subprocess.call(["git", "init", "-qb", "main", "--ref-format=reftable", folder])
    if is_old:
        git(tmp_path, "init", "-b", "main", folder)
    git(folder, "commit", "--allow-empty", "-m", "Start")
    git(folder, "worktree", "add", "-b", "cart", worktree)
    if is_old:
        top = as_reftable(top, tmp_path / "shown", monkeypatch)
    main, cart = Place(str(top / "tables")), Place(str(top / "cart"))
    assert (main.branch, cart.branch) == (None, "cart")
    assert main.has_branch("cart") and not main.has_branch("gone") and not main.has_merged("cart")
    git(worktree, "commit", "--allow-empty", "-m", "Work")
    git(folder, "merge", "cart")
    assert main.has_merged("cart")


def commit(folder, name):
    (folder / name).write_text(f"This is {name}.\n")
    git(folder, "add", name)
    git(folder, "commit", "-m", name)


@pytest.mark.parametrize(
    ("steps", "scope", "status"),
    [
        (
            ["merge --squash feature", "commit -m Squashed", "branch -D feature"],
            "project",
            "current",
        ),
        (["cherry-pick main..feature"], "project", "current"),
        (["branch -D feature"], "branch", "retired"),
        (["branch -m feature renamed"], "branch", "current"),
        (["tag t feature", "branch -D feature", "list", "branch feature t"], "branch", "current"),
        (["cherry-pick feature", "branch -D feature"], "branch", "current"),
        (
            ["tag t feature", "branch -D feature", "list", "cherry-pick main..t"],
            "project",
            "current",
        ),
    ],
    ids=[
        "squashed",
        "rebased",
        "dropped",
        "renamed",
        "restored",
        "half taken",
        "deleted before the pull",
    ],
)
def test_only_a_merge_gives_a_branchs_memories_to_the_project(
    mc, shop, model, steps, scope, status
):
    git(shop, "switch", "-c", "feature")
    commit(shop, "cart")
    model.reply = {"facts": [item("The cart is new.")]}
    mc("extract", Chat(shop, "feature").turn("The cart is new.").path)
    commit(shop, "flag")
    git(shop, "switch", "main")
    commit(shop, "other")
    for step in steps:
        mc(step) if step == "list" else git(shop, *step.split())
    [memory] = mc.json("list", "--all", "--history")
    assert (memory["scope"], memory["status"]) == (scope, status)
    assert bool(mc.contents()) == (scope == "project")


@pytest.mark.parametrize(
    ("noted", "expected"),
    [
        ("main", [None, "cart", None, "flag"]),
        (None, [None, "cart", None, "flag"]),
        ("elsewhere", ["elsewhere"] * 4),
    ],
)
def test_a_session_follows_the_branches_of_its_checkout(mc, tmp_path, monkeypatch, noted, expected):
    folder, path = tmp_path / "kiln", tmp_path / "rollout.jsonl"
    git(tmp_path, "init", "-b", "main", folder)
    meta = {"id": "one", "cwd": str(folder), "git": {"branch": noted}}
    records = [{"type": "session_meta", "payload": meta}]
    steps = ["commit --allow-empty -m Start", "switch -c cart", "switch --detach", "switch -c flag"]
    for hour, step in enumerate(steps):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2025-03-01T0{hour}:00:00Z")
        git(folder, *step.split())
        said = {"type": "message", "role": "user", "content": f"Step {hour} is done."}
        at = f"2025-03-01T0{hour}:30:00Z"
        records.append({"type": "response_item", "timestamp": at, "payload": said})
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    mc("extract", path, env={"MC_HOOKS_LLM_BACKEND": "rules"})
    assert [branch for (branch,) in sql("SELECT branch FROM observations ORDER BY ts")] == expected
