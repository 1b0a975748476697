"""What a command or a file brings back."""

import json
import subprocess
import sys

import pytest

from benchmarks import replay
from tests.host import needs_claude, run_with_claude
from tests.kit import ROOT, Chat, files_holding, git, home, item, make_repo, needs, sql

RULE = "Commit messages start with the ticket number."
TRAP = "Amounts in src/billing/money.py are whole cents."
FORCE = "Rewriting shared history broke everyone's checkouts."


def run(mc, command, **fields):
    return mc.recall("PreToolUse", tool_name="Bash", tool_input={"command": command}, **fields)


def previewed(mc, *arguments, **options):
    return [each["content"] for each in mc.json("recall", *arguments, **options)["memories"]]


def test_a_commit_rule_comes_only_on_the_way_to_a_commit(mc, tmp_path):
    mc("remember", RULE)
    mc("remember", "The tracker stores the commit that closed each ticket.")
    assert run(mc, "ls -la") == run(mc, "echo 'git add .'") == ""
    assert run(mc, "git add .", cwd=make_repo(tmp_path / "blog"), session="blog") == ""
    context = run(mc, "cd app && git -C .. status --short")
    assert (RULE in context, "tracker" in context) == (True, False)


def test_a_commit_rule_comes_once_to_each_agent_until_compaction(mc):
    mc("remember", RULE)
    assert RULE in run(mc, "git status")
    assert run(mc, "git status") == run(mc, "git add -A") == ""
    assert RULE in run(mc, "git add -A", agent_id="a1")
    mc("remember", "Run make lint before you push.")
    assert "make lint" in run(mc, "git add -A")
    mc.recall("SessionStart", source="compact", env={"MC_HOOKS_RECALL_BUDGET_CHARS": "0"})
    assert RULE in run(mc, "git status")


def test_a_file_brings_what_names_it_or_was_learnt_on_it(mc, shop, chat, model, tmp_path):
    lesson = "The exporter silently drops rows without a currency."
    chat.user("Rows are missing.").tool("Edit", {"file_path": f"{shop}/src/export.py"})
    model.reply = {"lessons": [item(lesson)]}
    mc("extract", chat.assistant(lesson).path)
    mc("remember", TRAP)
    mc("remember", "Never edit a file in db/migrations/ once it is merged.")
    read = {"tool_name": "Read", "tool_input": {"file_path": f"{shop}/src/billing/money.py"}}
    assert TRAP in mc.recall("PreToolUse", **read)
    assert mc.recall("PreToolUse", **read) == ""
    assert previewed(mc, "--file", "src/export.py") == [lesson]
    assert len(previewed(mc, "--file", "db/migrations/0001.sql")) == 1
    for other in ("src/billing/tax.py", "money.py", tmp_path / "src/billing/money.py"):
        assert previewed(mc, "--file", other) == []
    git(shop, "worktree", "add", tmp_path / "second")
    assert previewed(mc, "--file", tmp_path / "second/src/billing/money.py") == [TRAP]


def test_the_model_can_name_commands_and_paths_and_forgetting_unties_them(mc, shop, model):
    text = "Schema changes need a second reviewer."
    model.reply = {"decisions": [item(text, commands=["wombatctl apply"], paths=["**/*.sql"])]}
    mc("extract", Chat(shop).turn(text).path)
    assert previewed(mc, "--command", "ENV=prod uv run wombatctl apply -y") == [text]
    assert previewed(mc, "--file", "db/new.sql") == [text]
    assert previewed(mc, "--command", "wombatctl list") == []
    mc("edit", mc.id_of(text), "--guard", "wombatctl apply")
    mc("forget", mc.id_of(text), "--yes")
    assert (sql("SELECT * FROM ties"), (home() / "tool-index").read_text()) == ([], "")
    assert files_holding("wombatctl") == []


def test_a_call_with_nothing_to_say_loads_nothing_heavy(mc, shop):
    mc("remember", RULE)
    mc("edit", mc.id_of(RULE), "--guard", "git push -f")
    assert RULE in run(mc, "git status")
    launch = ROOT / "mc_hooks/hooks/launch.py"
    for given in ({"command": "git status"}, {"command": "ls"}, {"file_path": f"{shop}/a.py"}):
        event = {"hook_event_name": "PreToolUse", "session_id": "later", "tool_input": given}
        command = [sys.executable, "-I", "-S", "-X", "importtime", launch, "mc-hook-recall"]
        log = subprocess.run(command, input=json.dumps(event), capture_output=True, text=True)
        loaded = {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
        assert "mc_hooks.recall.toolindex" in loaded
        assert not loaded & {"_sqlite3", "json", "re", "typing", "collections"}


@needs_claude
@pytest.mark.slow
def test_the_real_claude_gets_a_rule_before_its_commit_and_is_held_once(mc, shop):
    mc("remember", RULE)
    mc("remember", FORCE)
    mc("edit", mc.id_of(FORCE), "--guard", "git commit --amend")
    commit = "git -c user.name=dev -c user.email=dev@example.com commit -q --allow-empty"
    commands = ["git status", f"{commit} -m one", *[f"{commit} --amend -m two"] * 2]
    rules = [
        {
            "when": {"body": "Wrap up"},
            "times": 1,
            "reply": {"tool_use": {"name": "Bash", "input": {"command": command}}},
        }
        for command in commands
    ]
    essay = "Explain how tides, monsoons and glaciers shaped the coast of a continent. " * 12
    script = f"""
        mc-hooks config set llm-backend rules
        mc-hooks config set recall-budget-chars 0
        mc-hooks install
        claude -p "Wrap up" --allowedTools Bash
        claude -p "{essay}"
        git log --format=%s
    """
    output, requests = run_with_claude(script, rules, shop)
    sent = [json.dumps(request["messages"]) for request in requests]
    steps = [each for each in sent if "Wrap up" in each]
    assert [RULE in each for each in steps] == [False, True, True, True, True]
    assert [each.count(FORCE) for each in steps] == [0, 0, 0, 1, 1]
    assert output.split()[-2:] == ["two", "Start"]
    assert ["mc-hooks-memory" in each for each in sent if "monsoons" in each] == [False]


@needs(replay.DATA.exists(), "../shared/replay")
@pytest.mark.slow
def test_recall_on_a_real_history_stays_above_its_floor(tmp_path):
    figures = replay.score(replay.replay(replay.learn(tmp_path / "project")))
    assert figures["needs met"] >= 0.86
    assert figures["noise"] <= 0.10
    assert figures["useful"] >= 0.55
    assert figures["added characters"] <= 200
    assert not (home() / "errors.log").exists()
