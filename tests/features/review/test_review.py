"""Stale memories, and what `review` lets a person do."""

import os
import pty
import select
import subprocess
import termios

import pytest

from mc_hooks.app.opening import open_store
from mc_hooks.features.review import departures, staleness
from tests.kit import files_holding, git, home, item, sql, wait_until

SEED = "Seed the database with scripts/seed.sh before the first start."


def commit(folder, files):
    """Write these files, or delete those whose text is None."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Work")


def found(mc, field="stale"):
    mc("drain")
    return {m["content"]: m[field] for m in mc.json("list", "--all") if m[field]}


def in_vault(text):
    return any(text in note.read_text() for note in (home() / "vault").rglob("*.md"))


@pytest.fixture
def seeded(mc, shop):
    commit(shop, {"scripts/seed.sh": "psql < seed.sql\n"})
    mc("remember", SEED, "--key", "service=db")


def test_a_memory_goes_stale_with_its_file_and_is_marked_wherever_it_shows(mc, shop, seeded):
    assert mc.json("list")[0]["stale"] is None
    changes = sql("SELECT count(*) FROM changes")
    commit(shop, {"scripts/seed.sh": None})
    reason = "scripts/seed.sh is gone from the repository"
    assert found(mc) == {SEED: reason}
    assert SEED not in mc.json("recall")["context"] + mc.json("recall", "--subagent")["context"]
    assert reason in mc.recall("UserPromptSubmit", prompt="seed the database with the scripts")
    for command in (
        ["list"],
        ["search", "seed"],
        ["show", mc.id_of(SEED)],
        ["review"],
        ["timeline", "db"],
        ["stats"],
    ):
        assert reason in mc(*command).stdout
    assert in_vault(reason)
    assert sql("SELECT count(*) FROM changes") == changes


def test_a_pinned_memory_opens_a_session_even_when_stale(mc, shop, seeded):
    commit(shop, {"scripts/seed.sh": None})
    reason = "scripts/seed.sh is gone from the repository"
    assert found(mc) == {SEED: reason}
    mc("pin", mc.id_of(SEED))
    assert reason in mc.json("recall")["context"]


def test_a_stale_memory_recovers_with_its_file(mc, shop, seeded):
    commit(shop, {"scripts/seed.sh": None})
    reason = "scripts/seed.sh is gone from the repository"
    assert found(mc) == {SEED: reason}
    assert in_vault(reason)
    (shop / "scripts").mkdir(exist_ok=True)
    (shop / "scripts/seed.sh").write_text("Not committed yet.")
    assert found(mc) == {}
    assert not in_vault(reason)
    assert SEED in mc.json("recall")["context"]


def test_a_reworded_memory_stays_stale_and_later_guards_hold(mc, shop, seeded):
    commit(shop, {"scripts/seed.sh": None})
    [asked] = mc.json("review")
    mc("pin", asked["id"])
    mc("edit", asked["id"], "--content", "Fill the database with scripts/seed.sh.")
    assert asked["reason"] in mc.json("recall", "how do I fill the database")["context"]
    mc("edit", mc.json("remember", "Ask first.")["memory_id"], "--guard", "make ship")
    assert "make ship" in (home() / "tool-index").read_text()
    assert not (home() / "errors.log").exists()


def test_a_rewording_drops_the_tie_to_a_renamed_file(mc, shop, seeded):
    git(shop, "mv", "scripts", "bin")
    commit(shop, {})
    assert found(mc, "renamed")
    mc("edit", mc.id_of(SEED), "--content", "The database seeds itself.")
    assert mc.json("recall", "--file", "bin/seed.sh")["memories"] == []


def test_a_session_says_which_of_its_memories_are_stale(mc, shop, chat):
    said = "Seed the database with scripts/seed.sh."
    commit(shop, {"scripts/seed.sh": "psql < seed.sql\n"})
    mc.hook(chat.turn(f"Remember: {said}").event())
    commit(shop, {"scripts/seed.sh": None})
    assert found(mc)[said] in mc("show", chat.session).stdout


def test_the_worker_follows_a_file_through_its_renames(mc, shop, chat, seeded):
    git(shop, "mv", "scripts", "bin")
    commit(shop, {})
    mc.hook(chat.turn("Thanks.").event("Stop"))
    assert f"{SEED} (scripts/seed.sh was renamed to bin/seed.sh)" in mc.recall("SessionStart")
    git(shop, "mv", "bin/seed.sh", "bin/fill.sh")
    commit(shop, {})
    assert found(mc, "renamed") == {SEED: "scripts/seed.sh was renamed to bin/fill.sh"}
    assert SEED in mc.json("recall", "--file", "bin/fill.sh")["context"]
    assert mc.json("review") == []
    commit(shop, {"bin/fill.sh": None})
    assert list(found(mc)) == [SEED]


def test_what_is_not_stale(mc, shop, seeded, monkeypatch):
    old = {"plans/a.md": "a", "old.sh": "b", "util.py": "import os\nos.get_exec_path()\n"}
    commit(shop, old | {"web/util.py": "", "ancient.sh": "c"})
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        commit(shop, {"ancient.sh": None})
    for text in (
        "Keys are in ~/.config/shop/keys.json and config/local.yaml.",
        "Drafts go in plans/ and stay local.",
        "We removed old.sh on purpose.",
        "Never call get_exec_path() in util.py.",
        "Do not bring ancient.sh back.",
    ):
        mc("remember", text)
    commit(shop, dict.fromkeys(old) | {"scripts/seed.sh": "Changed.", ".gitignore": "plans/\n"})
    (shop / "plans").rmdir()
    git(shop, "switch", "-c", "cleanup")
    commit(shop, {"scripts/seed.sh": None})
    assert found(mc) == {}
    git(shop, "switch", "main")
    git(shop, "merge", "--no-ff", "cleanup")
    assert list(found(mc)) == [SEED]
    git(shop, "switch", "-c", "hotfix", "HEAD~1")
    assert found(mc) == {}


def test_scripts_and_symbols(mc, shop):
    files = {
        "package.json": '{"scripts": {\n"db:seed": "node a",\n"lint": "eslint"\n}}\n',
        "Makefile": "deploy: build\n\techo\n",
        "a.py": "def parse_row():\n    pass\ndef load_rows():\n    pass\nMAX_ROWS = 3\n",
    }
    commit(shop, files)
    texts = ["Run `pnpm run db:seed` first.", "Ship with `make deploy`.", "Use parse_row for CSV."]
    for text in (*texts, "Run npm run lint.", "Keep load_rows under MAX_ROWS."):
        mc("remember", text)
    assert found(mc) == {}
    later = {
        "package.json": '{"scripts": {\n"lint": "eslint ."\n}}\n',
        "Makefile": "all:\n\techo deploy\n",
        "a.py": "",
        "b.py": "class A:\n    MAX_ROWS = 4\n    def load_rows(self): ...\n",
        "CHANGES.md": "parse_row is history.\n",
    }
    commit(shop, later)
    assert found(mc) == {
        texts[0]: "the pnpm script db:seed is gone from the repository",
        texts[1]: "the make script deploy is gone from the repository",
        texts[2]: "parse_row is gone from the repository",
    }
    commit(shop, files)
    assert found(mc) == {}


def test_an_old_deletion_that_is_pulled_later_counts(mc, shop, seeded, monkeypatch):
    assert found(mc) == {}
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    commit(shop, {"scripts/seed.sh": None})
    assert list(found(mc)) == [SEED]


def test_git_is_not_run_while_nothing_moves(mc, shop, seeded, monkeypatch):
    commit(shop, {"scripts/seed.sh": None})
    assert found(mc)
    monkeypatch.setattr(departures.History, "_git", None)
    with open_store() as db:
        staleness.advance(db)
        assert not db.total_changes


def test_nothing_keeps_a_forgotten_name(mc, shop):
    commit(shop, {"zanzibar.sh": "a"})
    mc("remember", "Run zanzibar.sh nightly.")
    commit(shop, {"zanzibar.sh": None})
    assert found(mc)
    mc("review", mc.id_of("Run zanzibar.sh nightly."), "--decide", "forget")
    assert files_holding("zanzibar") == []


@pytest.mark.parametrize("text", ["a" * 2000, "a/" * 1000, "a." * 1000 + " old", "a " * 240 + "("])
def test_odd_text_names_nothing_it_should_not(text):
    assert len(departures.in_text(text)) <= 1
    assert not departures.defined_in("a.c", text)


def test_memories_that_contradict_each_other(mc):
    for text in ("Staging runs on port 8080.", "Staging runs on port 8081.", "Use tabs."):
        mc("remember", text)
    [conflict] = mc.json("review")
    assert (conflict["kind"], conflict["rival"]["content"]) == (
        "conflict",
        "Staging runs on port 8080.",
    )
    mc("review", conflict["id"], "--decide", "yield")
    assert mc.contents() == ["Staging runs on port 8080.", "Use tabs."]
    assert mc.json("review") == []
    assert "needs no review" in mc("review", conflict["id"], "--decide", "keep", code=1).stderr


def test_one_key_for_each_decision(mc, shop, chat, model, seeded):
    guesses = ["The cache is Redis.", "The queue is Kafka.", "The mail goes out at noon."]
    model.reply = {"facts": [item(text, "never said") for text in guesses]}
    mc("extract", chat.turn("Hello there.").path)
    commit(shop, {"scripts/seed.sh": None})
    items = mc.json("review")
    assert [each["kind"] for each in items] == ["stale", *["unverified"] * 3]
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        ["mc-hooks", "review"], cwd=shop, stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        try:
            for key in (b"f", b"n\n", b"k", b"f", b"s"):
                shown, is_line = b"", key.endswith(b"\n")
                while (b"for good? " if is_line else b"Stop here") not in shown:
                    assert select.select([ours], [], [], 30)[0], shown
                    shown += os.read(ours, 4096)
                if not is_line:
                    wait_until(lambda: not termios.tcgetattr(theirs)[3] & termios.ICANON)
                os.write(ours, key)
            assert process.wait(30) == 0
        finally:
            process.kill()
            os.close(ours), os.close(theirs)
    assert [each["id"] for each in mc.json("review")] == [items[0]["id"], items[3]["id"]]
    mc("review", items[0]["id"], "--decide", "keep")
    opening = mc.json("recall")["context"]
    assert SEED in opening and items[1]["content"] in opening
    assert items[2]["content"] not in mc.contents()
    commit(shop, {"other.txt": ""})
    assert found(mc) == {}


def test_a_worktree_of_a_bare_repository(mc, shop, tmp_path):
    commit(shop, {"scripts/seed.sh": "a"})
    git(tmp_path, "clone", "--bare", "shop", "bare.git")
    git(tmp_path / "bare.git", "remote", "remove", "origin")
    git(tmp_path / "bare.git", "worktree", "add", "../tree", "main")
    mc("remember", SEED, cwd=tmp_path / "tree")
    commit(tmp_path / "tree", {"scripts/seed.sh": None})
    assert list(found(mc)) == [SEED]
