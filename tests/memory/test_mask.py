"""`mask` leaves no byte of a secret in what was stored before it was recognised."""

import os
import signal
import sqlite3
import subprocess
import sys

import pytest

from mc_hooks.app.opening import open_store
from mc_hooks.client import Client
from mc_hooks.learn import excerpt
from mc_hooks.store import windows
from tests.kit import Chat, files_holding, home, sql
from tests.released import SAID, SECRET, WORD, Release


def texts_of_windows(session):
    with open_store() as db:
        found = windows.matching(db, sessions=[session])
        return [[text for _, text in excerpt.load(db, window).messages] for window in found], found


@pytest.fixture
def unmasked(mc, shop):
    release = Release("24872eb", shop)
    release.restore("unmasked")
    assert files_holding(WORD) and len(files_holding(SECRET)) > 3

    mc("install")
    return release


def test_a_preview_shows_no_secret_and_changes_nothing(mc, unmasked):
    preview = mc("mask", "--dry-run").stdout + mc("mask", code=1).stdout
    assert "DB_PW=[masked]" in preview and SECRET not in preview and files_holding(SECRET)


def test_a_store_from_the_release_holds_no_secret_once_it_is_masked(mc, unmasked):
    assert mc.json("mask", "--yes")["counts"]["observations"] >= 5
    assert files_holding(SECRET[2:-2]) == files_holding(WORD[2:-2]) == []
    assert not [path for path in home().rglob("*") if SECRET.lower() in path.name.lower()]
    assert "mc-hooks mask" not in mc("doctor", code=None).stdout
    assert not any(mc.json("mask")["counts"].values())


def test_masked_memories_can_be_found_and_forgotten(mc, unmasked):
    mc("mask", "--yes")
    masked = SAID.replace(SECRET, "[masked]")
    assert mc.contents() == [masked, "Staging opens with a key."]
    assert mc.json("show", mc.id_of(masked))["pinned"] and files_holding("DB_PW=")
    assert mc.json("search", "staging needs") and not mc.json("search", SECRET)
    mc("forget", mc.id_of(masked))
    assert mc.contents() == ["Staging opens with a key."]


def test_masking_leaves_waiting_windows_whole(mc, unmasked):
    waiting = unmasked.text("waiting-session")
    before, _ = texts_of_windows(waiting)
    mc("mask", "--yes")
    after, cut = texts_of_windows(waiting)
    assert len(after) > 1
    assert after == [[text.replace(SECRET, "[masked]") for text in each] for each in before]
    assert [window.chars for window in cut] == [len("".join(each)) for each in after]


def test_observations_cannot_be_changed_after_masking(mc, unmasked):
    mc("mask", "--yes")
    with pytest.raises(sqlite3.IntegrityError):
        sql("UPDATE observations SET content = 'other'")


@pytest.mark.parametrize("step", ["_move_windows", "cleanup.compacting.compact"])
def test_a_new_pattern_is_applied_although_the_first_run_is_killed(mc, chat, model, step):
    mc("extract", chat.turn("KEEP The client is quokkazar.").path)
    mc("edit", mc.id_of("The client is quokkazar."), "--guard", "ssh quokkazar")
    assert "mc-hooks mask" not in (mc.warning() or "")
    mc("config", "set", "secret-patterns", "(?i)quokka[a-z]+")
    script = f"""
import os
from mc_hooks.cli import cli
from mc_hooks.memory import masking
masking.{step} = lambda *_: os.kill(os.getpid(), 9)
cli(["mask", "--yes"])
"""
    killed = subprocess.run([sys.executable, "-c", script], env=os.environ, capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    with pytest.raises(sqlite3.IntegrityError):
        sql("UPDATE observations SET content = 'other'")
    assert "interrupted" in mc.warning()
    mc("mask", "--yes")
    assert files_holding("quokkaz") == []
    assert [(m["content"], m["guard"]) for m in mc.json("list")] == [
        ("The client is [masked].", "")
    ]


def test_a_password_that_is_an_ordinary_word_stays_where_it_is_used_as_one(mc):
    mc("remember", "The vault code is postgres.")
    mc("remember", "Reports run on postgres.")
    mc("mask", "--yes", env={"MC_HOOKS_SECRET_PATTERNS": "(?<=code is )[a-z]+"})
    assert mc.contents() == ["Reports run on postgres.", "The vault code is [masked]."]


def test_the_summary_of_a_journal_is_masked_too(mc, shop):
    Client(repo=shop, session="nightly").observe({"action": f"deployed with {WORD}"})
    Client(repo=shop).observe({"action": f"rolled back with {WORD}"})
    assert len(mc.json("sessions")) == 2
    mc("config", "set", "secret-patterns", WORD)
    mc("mask", "--yes")
    assert files_holding(WORD[2:-2]) == ["config.toml"]
    assert len(mc.json("sessions")) == 2


def test_what_was_just_captured_stays_as_it_is(mc, chat):
    top = "/tmp/x/k3J9xQ2mZp7LwR4t/app"
    chat.turn("Look at the page that asks for a password\n\nlogin2fa.v3 is its name.")
    for path in (top, "services/Auth2Service"):
        chat.tool("Grep", {"pattern": "password", "path": path})
        chat.tool("Grep", {"pattern": "token =", "path": path}, "No such folder", failed=True)
    chat.tool("Bash", {"command": "echo password:"}, "Auth2Service", failed=True)
    chat.tool("Connect", {"credentials": {"user": "shop"}})
    mc("extract", chat.path)
    assert not any(mc.json("mask", "--dry-run")["counts"].values())


def test_a_secret_leaves_the_joins_of_its_part_and_their_other_words_stay(mc, chat):
    chat.turn(f"Please open the staging database,\nwhose word is {WORD} for now.")
    chat.tool("Find", {"word": WORD, "pattern": "password", "in": "Auth2Service"}, "no", True)
    chat.tool("Bash", {"command": f"{'x' * 90} {WORD} {'y' * 200}"}, "no", failed=True)
    mc("extract", chat.path)
    mc("mask", "--yes", env={"MC_HOOKS_SECRET_PATTERNS": WORD})
    assert files_holding(WORD[:6]) == []
    assert "Find [masked] password Auth2Service" in str(sql("SELECT content FROM observations"))


def test_a_part_of_the_path_of_a_project_is_no_repeat(mc, shop, model):
    folder = shop.parent / "k3J9xQ2mZp7LwR4t"
    folder.mkdir()
    mc("extract", Chat(folder).turn(f"The code is {folder.name} here.", f"See {folder}/a.py").path)
    mc("mask", "--yes", env={"MC_HOOKS_SECRET_PATTERNS": r"(?<=code is )\w+"})
    stored = str(sql("SELECT content FROM observations"))
    assert "The code is [masked] here." in stored and f"{folder}/a.py" in stored
