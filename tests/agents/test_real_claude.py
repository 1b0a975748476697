"""The real Claude Code binary, with scripted replies."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.host import EXTRACTION, WAIT_FOR_WORKER, needs_claude, run_with_claude
from tests.kit import OUTSIDE, ROOT, daily_log, git, item, needs

pytestmark = [needs_claude, pytest.mark.slow]

UV = shutil.which("uv", path=OUTSIDE["PATH"])
QUEUE = "The job queue lives in PostgreSQL"
RELEASE = "Releases are cut with make release"


def extracts(words, **extraction):
    """A rule that answers our prompt when its new conversation has these words."""
    when = {"last_user": EXTRACTION, "last_user_regex": f"\n<conversation>\n.*{words}"}
    return {"when": when, "reply": {"text": extraction}}


def prompt_of(request):
    return json.dumps(request["messages"])


def converse_compact_exit(mc, backend, commands=None):
    rules = [
        extracts(RELEASE, procedures=[item(RELEASE)]),
        extracts(QUEUE, decisions=[item(QUEUE)]),
        {"when": {"last_user": EXTRACTION}, "reply": {"text": {"facts": []}}},
        {"when": {"last_user": "How do we release"}, "reply": {"text": f"{RELEASE}."}},
    ]
    script = f"""
        mc-hooks config set llm-backend {backend}
        mc-hooks install
        claude -p "{QUEUE}. See @secret.txt"
        claude -p --continue /compact
        claude -p --continue "How do we release?"
        {WAIT_FOR_WORKER}
        mc-hooks doctor
    """
    (mc.folder / "secret.txt").write_text("only in the file")
    output, requests = run_with_claude(script, rules, mc.folder, commands)
    assert "paid for by your Anthropic API key" in output
    assert mc.contents() == [RELEASE, QUEUE]
    assert all(memory["verified"] for memory in mc.json("list"))
    logged = json.dumps([record["extraction"] for record in daily_log()])
    assert RELEASE in logged
    assert QUEUE in logged
    ours = [request for request in requests if EXTRACTION in prompt_of(request)]
    # The compaction and the exit each extract and read for rules. Our own calls set off none.
    assert ["</messages>" in prompt_of(request) for request in ours] == [False, True] * 2
    assert not any("only in the file" in prompt_of(request) for request in ours)
    assert all(len(json.dumps(request)) < 8000 for request in ours)


@pytest.mark.parametrize("backend", ["anthropic", "claude"])
def test_a_conversation_a_compaction_and_an_exit_become_memories(mc, backend):
    converse_compact_exit(mc, backend)


@needs(UV, "uv")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_same_works_when_installed_elsewhere(mc, tmp_path, source):
    def uv(*arguments):
        subprocess.run([UV, *map(str, arguments)], env=OUTSIDE, check=True, cwd=tmp_path)

    copy = tmp_path / "copy"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "benchmarks"))
    if source == "wheel":
        uv("build", "-q", "--wheel", "--out-dir", tmp_path / "dist", copy)
        package = next((tmp_path / "dist").glob("*.whl"))
    else:
        for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            git(copy, *command)
        package = f"git+{copy.as_uri()}"
    environment = tmp_path / "a folder's name with spaces"
    uv("venv", "-q", "--python", sys.executable, environment)
    pins = ROOT / ".ci" / "constraints.txt"
    uv("pip", "install", "-q", "--python", environment, "--constraints", pins, package)
    shutil.rmtree(copy)
    converse_compact_exit(mc, "claude", environment / "bin")


def test_a_decision_comes_back_and_a_correction_sticks(mc):
    old, new = "The job queue runs on Redis", "The job queue runs on PostgreSQL"

    def session(prompt, *rules):
        script = f'mc-hooks install; claude -p "{prompt}"; {WAIT_FOR_WORKER}'
        empty = {"when": {"last_user": EXTRACTION}, "reply": {"text": {"facts": []}}}
        requests = run_with_claude(script, [*rules, empty], mc.folder)[1]
        return [prompt_of(r) for r in requests if EXTRACTION not in prompt_of(r)][-1]

    session(old, extracts(old, decisions=[item(old)]))
    assert old in session("Good morning")
    session(new, extracts(new, decisions=[item(new, replaces=[mc.id_of(old)])]))
    latest = session("Good evening")
    assert new in latest
    assert old not in latest
    said = mc.json("search", "Notes from earlier sessions", "--only", "observations")
    assert said == []  # What was injected is never captured.


def test_a_remark_in_passing_opens_the_next_session_as_a_rule(mc):
    rule = "Open pull requests as drafts."
    listed = {"new": [{"text": rule, "quotes": ["make it a draft PR"], "chance": 0.6}]}
    rules = [
        {"when": {"last_user_regex": "\n<messages>\n.*draft PR"}, "reply": {"text": listed}},
        {"when": {"last_user": EXTRACTION}, "reply": {"text": {"facts": []}}},
    ]
    script = f"""
        mc-hooks config set llm-backend anthropic
        mc-hooks config set trust-headless true
        mc-hooks install
        claude -p "Push the fix, and make it a draft PR."
        {WAIT_FOR_WORKER}
        claude -p "Good morning"
        {WAIT_FOR_WORKER}
    """
    sent = map(prompt_of, run_with_claude(script, rules, mc.folder)[1])
    assert f"- {rule} (said once)" in next(text for text in sent if "Good morning" in text)


def test_a_subagent_starts_with_what_its_task_calls_for(mc):
    task = {"description": "Look", "prompt": "Find how to connect to the staging database"}
    call = {"name": "Agent", "input": task | {"subagent_type": "general-purpose"}}
    rules = [{"when": {"last_user": "Delegate"}, "times": 1, "reply": {"tool_use": call}}]
    script = """
        mc-hooks config set llm-backend rules
        mc-hooks remember "The staging database is on port 6543."
        mc-hooks remember "Invoices are numbered by year."
        mc-hooks install
        claude -p "Delegate it"
    """
    sent = map(prompt_of, run_with_claude(script, rules, mc.folder)[1])
    first = next(text for text in sent if task["prompt"] in text and "Delegate" not in text)
    assert "port 6543" in first and "Invoices" not in first


def test_the_plugin_works_and_says_when_the_package_is_missing(mc, tmp_path):
    plugin = tmp_path / "plugin"
    shutil.copytree(ROOT / ".claude-plugin", plugin / ".claude-plugin")
    shutil.copy(ROOT / "hooks.json", plugin)
    script = f"""
        claude plugin install mc-hooks --marketplace {plugin}
        claude -p "{QUEUE}"
        {WAIT_FOR_WORKER}
        mc-hooks doctor
        claude=$(command -v claude)
        PATH=/usr/bin:/bin $claude -p hello --output-format stream-json --verbose
    """
    output, _ = run_with_claude(script, [extracts(QUEUE, decisions=[item(QUEUE)])], mc.folder)
    assert mc.contents() == [QUEUE]
    assert "from the plugin" in output
    assert "the plugin needs its package" in output


def test_auto_takes_the_login_over_a_key(mc):
    login = {"accessToken": "dummy", "expiresAt": 4102444800000, "scopes": ["user:inference"]}
    (Path.home() / ".claude").mkdir()
    (Path.home() / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    output, _ = run_with_claude("mc-hooks install", [], mc.folder)
    assert "claude:haiku, paid for by your Claude Code login" in output


def test_doctor_and_install_see_claude_as_the_worker_does(mc, chat):
    errors = [{"when": {"model": f"m{code}"}, "reply": {"error": code}} for code in (401, 404, 429)]
    refusal = {"when": {"body": "Refuse this"}, "reply": {"text": "No.", "stop_reason": "refusal"}}
    script = f"""
        back_end() {{ env "$@" mc-hooks doctor | grep -A1 'back end' | tr -d '\\n'; echo; }}
        payer() {{ env "$@" mc-hooks install --project | grep 'Back end'; }}
        mc-hooks config set llm-backend claude >/dev/null
        for code in 401 404 429; do back_end MC_HOOKS_EXTRACTION_MODEL=m$code; done
        mc-hooks extract {chat.turn("Refuse this.").path} >/dev/null || mc-hooks drain >/dev/null
        unset ANTHROPIC_API_KEY
        payer CLAUDE_CODE_USE_BEDROCK=1
        payer ANTHROPIC_AUTH_TOKEN=dummy
        CLAUDE_CODE_OAUTH_TOKEN=dummy mc-hooks install --project | grep Note
        back_end CLAUDE_CODE_OAUTH_TOKEN=dummy
        echo '{{"language": "French", "env": {{"CLAUDE_CODE_OAUTH_TOKEN": "dummy",
          "CLAUDE_CODE_EFFORT_LEVEL": "max"}}}}' >~/.claude/settings.json
        back_end
    """
    output, requests = run_with_claude(script, [*errors, refusal], mc.folder)
    expected = [
        ("was refused", "ANTHROPIC_API_KEY"),
        ("model was not found", "extraction-model"),
        ("usage limit", "reset"),
        ("Amazon Bedrock",),
        ("ANTHROPIC_AUTH_TOKEN",),
        ("keeps CLAUDE_CODE_OAUTH_TOKEN", "settings.json"),
        ("FAULT", "keeps CLAUDE_CODE_OAUTH_TOKEN", "settings.json"),
        ("your Claude Code login; a test call worked",),
    ]
    for line, parts in zip(output.splitlines(), expected, strict=True):
        assert all(part in line for part in parts), line
    assert "French" not in json.dumps(requests[-1])
    assert requests[-1]["output_config"]["effort"] == "medium"
    assert requests[-1]["max_tokens"] == 8192 and "cache_control" not in str(requests[-1])
    status = mc.json("status")
    calls = status["spend"]["today"]["calls"]  # The window, the list of rules, and `doctor`.
    assert (status["unparsed"], status["pending"], calls) == (1, 0, 3)


def test_the_first_request_has_the_search_tool(mc):
    script = f"""
        mc-hooks remember "{QUEUE}."
        mc-hooks install
        claude -p Hello --output-format stream-json --verbose
        mc-hooks uninstall
    """
    output, [first, *_] = run_with_claude(script, [], mc.folder)
    assert '"name":"mc-hooks","status":"connected"' in output
    assert "mcp__mc-hooks__search" in [tool["name"] for tool in first["tools"]]
    assert QUEUE in prompt_of(first)
    assert json.loads((Path.home() / ".claude/settings.json").read_text()) == {}
