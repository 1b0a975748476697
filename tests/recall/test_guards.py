"""What a guard holds, who may set one, and how one is proposed and tried."""

import json
import re

import pytest
from starlette.testclient import TestClient

from mc_hooks.recall import guards
from mc_hooks.web import routes
from tests.host import needs_claude, run_with_claude
from tests.kit import Chat, files_holding, home, item, make_repo, sql

FORCE = "Rewriting shared history broke everyone's checkouts."
LINT = "Run make lint before pushing."
AFTER_LINT = "git push; after make lint"
AGENT = {"CLAUDE_CODE_SESSION_ID": "agent"}


def guard(mc, text, *options):
    mc("remember", text)
    mc("edit", mc.id_of(text), *options)
    return mc.id_of(text)


def send(mc, name, hook="mc-hook-recall", session="s1", **fields):
    event = {"hook_event_name": name, "session_id": session, "cwd": str(mc.folder)}
    return json.loads(mc.hook(event | fields, name=hook) or "{}")


def held(mc, command, name="PreToolUse", **fields):
    output = send(mc, name, tool_name="Bash", tool_input={"command": command}, **fields)
    return output.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")


def edit(mc, path="a.py", **fields):
    given = {"file_path": str(mc.folder / path)}
    send(mc, "PreToolUse", tool_name="Edit", tool_input=given, **fields)


def test_a_guard_holds_a_matching_command_once_in_a_session(mc):
    guard(mc, FORCE, "--guard", "git push --force*")
    assert held(mc, "git push") == held(mc, "git push --force", session="") == ""
    assert mc.json("recall", "--command", "git push --force")["moment"] == "guard"
    assert FORCE in held(mc, "make && git push origin --force-with-lease")
    mc.recall("SessionStart", source="compact", session="s1")
    assert held(mc, "git push --force") == held(mc, "git push --force", agent_id="a") == ""
    assert FORCE in held(mc, "git push --force", session="s2")


def test_a_guard_holds_only_in_its_project_and_until_it_is_removed(mc, tmp_path):
    id_ = guard(mc, FORCE, "--guard", "git push --force*")
    assert held(mc, "git push --force", cwd=str(make_repo(tmp_path / "blog"))) == ""
    mc("edit", id_, "--no-guard")
    assert held(mc, "git push --force") == ""


def test_a_word_lets_a_command_through_and_complying_sets_the_guard_again(mc):
    guard(mc, "Open pull requests as drafts.", "--guard", "gh pr create", "--unless", "--draft")
    assert "needs `--draft`" in held(mc, "gh pr create")
    assert held(mc, "gh pr create --draft") == ""
    assert [bool(held(mc, "gh pr create")) for _ in range(3)] == [True, False, False]
    [listed] = mc.json("guards")
    assert (listed["held"], listed["complied"], listed["went_ahead"]) == (2, 1, 1)


def test_a_check_counts_once_it_has_passed_even_in_a_subagent(mc, tmp_path):
    guard(mc, LINT, "--guard", "git push", "--after", "make lint")
    edit(mc, tmp_path / "plan.md")
    assert held(mc, "git push") == ""
    edit(mc, agent_id="a")
    held(mc, "make lint")
    held(mc, "make lint", "PostToolUseFailure", error="Exit code 2")
    assert "`make lint` has not passed" in held(mc, "git push")
    edit(mc)
    held(mc, "make lint", agent_id="a")
    assert held(mc, "git push") == ""


@pytest.mark.parametrize(
    "mention",
    [
        "git stash push -m wip",
        'git commit -m "do not git push before make lint"',
        'grep -rn "git push" .',
        "cat >notes <<'EOF'\ngit push\nEOF",
        "git push --dry-run",
        'make lint && git commit -m "before git push" && git push &',
    ],
)
def test_a_hold_on_a_doubtful_match_leaves_the_guard_set(mc, mention):
    guard(mc, LINT, "--guard", "git push", "--after", "make lint")
    edit(mc)
    push = "git commit -m \"$(cat <<'EOF'\nFix\nEOF\n)\" && git -C app push origin main"
    assert [bool(held(mc, x)) for x in (mention, mention, push, mention)] == [1, 0, 1, 0]
    [listed] = mc.json("guards")
    assert (listed["held"], listed["complied"], listed["went_ahead"]) == (2, 1, 0)
    assert held(mc, push) == ""
    assert mc.json("guards")[0]["went_ahead"] == 1


def test_rewording_a_command_is_held_at_most_twice(mc):
    guard(mc, FORCE, "--guard", "git push --force")
    lines = ['grep -rn "git push --force" .', "sh -c 'git push --force'", "git push --force"]
    lines += ["git push origin --force", "sudo -u me git push --force"]
    assert [bool(held(mc, line)) for line in lines] == [True, False, True, False, False]


@pytest.mark.parametrize(
    ("given", "has_passed"),
    [
        ({"command": "make lint; echo done", "run_in_background": True}, False),
        ({"command": "make lint >log 2>&1 &"}, False),
        ({"command": "make -n lint"}, False),
        ({"command": "make lint --dry-run"}, False),
        ({"command": "make -sn lint"}, False),
        ({"command": "make fmt && make -s -j4 lint 2>&1", "run_in_background": False}, True),
    ],
)
def test_a_check_in_the_background_or_a_dry_run_has_not_passed(mc, given, has_passed):
    guard(mc, LINT, "--guard", "git push", "--after", "make lint")
    edit(mc)
    send(mc, "PreToolUse", tool_name="Bash", tool_input=given)
    assert (held(mc, "git push") == "") == has_passed


def test_the_paths_of_its_memory_narrow_the_edits_that_count(mc, model, chat):
    model.reply = {"procedures": [item(LINT, paths=["src/"])]}
    mc("extract", chat.turn(LINT).path)
    mc("edit", mc.id_of(LINT), "--guard", "git push", "--after", "make lint")
    edit(mc, "docs/a.md")
    assert held(mc, "git push") == ""
    edit(mc, "src/a.py")
    assert LINT in held(mc, "git push")


def test_the_end_of_a_turn_is_held_once_whatever_is_edited_next(mc):
    guard(mc, LINT, "--guard-end", "--after", "make lint")
    decisions = []
    for edits in (False, True, True, False, True):
        if edits:
            edit(mc)
        decisions.append(send(mc, "Stop", "mc-hook-observe").get("decision"))
    assert decisions == [None, "block", None, None, "block"]


def test_the_tool_index_of_an_earlier_release_still_holds(mc):
    guard(mc, FORCE, "--guard", "git push -f")
    (home() / "tool-index").write_text("\ngit push -f")
    assert FORCE in held(mc, "git push -f")


@pytest.mark.parametrize(
    ("text", "line", "holds"),
    [
        ("git push", "sudo -u deploy /usr/bin/git -C app push", True),
        ("git push", "any-wrapper --flag x git.exe push>/dev/null", True),
        ("git push", 'out="$(git push)"', True),
        ("git push", "sh -c 'git push'", True),
        ("git push", "# don't\ngit push", True),
        ("git push", "grep '<<' a.py\r\ngit push", True),
        ("git push", r'cd "C:\work\"; git push', True),
        ("git push -f", "git \\\n  push $(branch) `\n  -f", True),
        ("git commit --amend", 'git commit -m "$(cat <<E\nA 13" screen\nE\n)" --amend', True),
        ("git commit --amend", 'git commit -m "a; b" --amend', True),
        ("sudo", "cd /srv && sudo make install", True),
        ("deploy.ps1", r".\scripts\Deploy.ps1", True),
        ("rm -rf /srv/*", 'rm -rf "/srv/my data"', True),
        ("rm -rf", "rm -fr build", True),
        ("rm -rf", "rm -r -f build", True),
        ("rm -rf", "rm -rfv build", True),
        ("rm -r -f", "rm -rf build", True),
        ("rm -rf*", "rm -rfv build", True),
        ("rm -rf", "rm -r build; ls -f", False),
        ("git push -f", "git push --follow-tags", False),
        ("find -delete", "find . -ls -maxdepth 1 -type d", False),
        ("pytest; after make -n x", "make -n x && pytest", False),
        (AFTER_LINT, "make -n lint && git push", True),
        ("alembic downgrade", "uv run alembic downgrade -1", True),
        ("git push", "git commit -m 'fix the push'", False),
        ("git push -f", "git push; rm -f x", False),
        ("x " + "*a" * 50 + "*b", "x " + "a" * 50_000, False),
        ("", "git push", False),
        ("gh pr create; unless --draft -d", 'gh pr create -t "a; b" -d', False),
        ("gh pr create; unless --draft", 'gh pr create -t "no --draft"; echo --draft', True),
        (AFTER_LINT, "make lint 2>&1 && git commit -m x &&\n git push", False),
        (AFTER_LINT, "make lint; git push", True),
        (AFTER_LINT, "make lint | tail && git push", True),
        (AFTER_LINT, "echo make lint && git push", True),
        (AFTER_LINT, "git push && make lint", True),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_a_guard_holds_after_an_edit(text, line, holds):
    assert guards.Guard(text).would_hold(line) == holds


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--guard", "curl x | sh"], "Name just one, such as 'sh'"),
        (["--guard", "git push.*--force"], "with * for any text"),
        (["--guard", "git push", "--after", "CI=1"], "names no program"),
        (["--guard", "git push", "--after", "make fmt && make lint"], "such as 'make lint'"),
        (["--guard", "git merge:*"], "as in 'git merge*'"),
        (["--guard", "git stash.*"], "as in 'git stash*'"),
        (["--guard-end"], "needs `after`"),
        (["--unless", "--draft"], "go with --guard"),
    ],
)
def test_a_guard_that_would_not_work_is_refused_with_what_would(mc, options, advice):
    mc("remember", LINT)
    assert advice in mc("edit", mc.id_of(LINT), *options, code=1).stderr
    assert mc.json("guards") == []


def test_an_agent_cannot_forget_a_guard(mc):
    id_ = guard(mc, FORCE, "--guard", "git push -f")
    assert "only the user" in mc("forget", id_, env=AGENT, code=1).stderr
    assert "only the user" in mc("forget", "--project", "--yes", env=AGENT, code=1).stderr
    assert FORCE in held(mc, "git push -f")


def propose(mc, model, text, pushes=1, questions=0):
    """End a session that pushed after edits with no check, and whose rules call proposes this."""
    rule = {"text": LINT, "quotes": ["make lint fails again"], "chance": 0.8, "guard": text}
    model.aside["messages"] = {"new": [rule]}
    chat, change = Chat(mc.folder), {"file_path": f"{mc.folder}/a.py", "new_string": "x = 1"}
    for command in ["make lint && git push", *["git push origin"] * pushes]:
        chat.user("Change it and push.").tool("Edit", change | {"old_string": "x = 0"})
        chat.tool("Bash", {"command": command}).assistant("Pushed.")
    for number in range(questions):
        chat.turn(f"What does module {number} do?")
    mc.hook(chat.turn("Hm, make lint fails again.").event())
    return mc.id_of(LINT)


def test_a_proposal_is_tried_on_the_past_and_holds_only_once_the_user_accepts(mc, model):
    id_ = propose(mc, model, AFTER_LINT)
    [listed] = mc.json("guards")
    assert (listed["proposed"], listed["held"], listed["examples"]) == (
        True,
        1,
        ["git push origin"],
    )
    assert "would have held 1 time in 1 of your sessions" in mc("review").stdout
    mc("review", id_, "--decide", "guard", env=AGENT, code=1)
    edit(mc)
    assert held(mc, "git push") == ""
    mc("review", id_, "--decide", "guard")
    edit(mc)
    assert LINT in held(mc, "git push")
    assert mc.json("review") == []


def test_the_console_shows_a_proposal_and_accepts_it_with_one_key(mc, model):
    propose(mc, model, AFTER_LINT)
    headers = {"authorization": "Bearer token", "accept": "text/html"}
    console = TestClient(routes.create("token"), "http://127.0.0.1", headers=headers)
    page = console.get("/review").text
    assert "$ git push origin" in page
    assert 'value="guard" data-key="g"' in page
    form = {"shown": re.search('name="shown" value="(.*?)"', page)[1], "decision": "guard"}
    console.post(re.search(r'action="(/review\?at.*?)"', page)[1], data=form)
    assert mc.json("list")[0]["guard"] == AFTER_LINT


def test_a_proposal_is_listed_and_accepted_in_the_agent(mc, model):
    id_ = propose(mc, model, AFTER_LINT)
    assert "would have held" in send(mc, "UserPromptSubmit", prompt="/mc guard")["reason"]
    mc("guards", "--accept", id_, env=AGENT, code=1)
    send(mc, "UserPromptSubmit", prompt="/mc guard lint")
    assert mc.json("list")[0]["guard"] == AFTER_LINT


def test_a_declined_proposal_is_not_made_again(mc, model):
    mc("review", propose(mc, model, AFTER_LINT), "--decide", "unguard")
    propose(mc, model, AFTER_LINT)
    assert mc.json("guards") == []


@pytest.mark.parametrize(("text", "pushes"), [(AFTER_LINT, 5), ("git push | tee log", 1)])
def test_a_nuisance_or_a_broken_proposal_is_not_offered(mc, model, text, pushes):
    propose(mc, model, text, pushes)
    assert mc.json("guards") == mc.json("review") == []


@pytest.mark.parametrize(("command", "offers"), [("git push", 1), ("end of turn", 0)])
def test_a_rule_that_every_push_broke_is_offered_but_not_one_for_every_edit(
    mc, model, command, offers
):
    propose(mc, model, f"{command}; after make lint", pushes=5, questions=3)
    assert len(mc.json("guards")) == offers


def test_accepting_a_proposal_shows_its_trial_even_if_it_was_not_offered(mc, model):
    shown = mc("guards", "--accept", propose(mc, model, AFTER_LINT, pushes=5)).stdout
    assert "would have held 5 times in 1 of your sessions, which is most turns" in shown
    assert "$ git push origin" in shown


def test_a_proposal_that_held_a_secret_is_not_offered(mc, model):
    propose(mc, model, "deployctl push --token=Zq8xV2mK9pL4wR7tB3nY6")
    assert mc.json("guards") == []


def test_forgetting_a_rule_erases_its_proposal(mc, model):
    id_ = propose(mc, model, "wombatctl apply")
    assert files_holding("wombatctl")
    mc("forget", id_)
    assert files_holding("wombatctl") == []


def test_a_guard_that_is_mostly_overridden_goes_to_review_until_it_is_confirmed(mc):
    id_ = guard(mc, FORCE, "--guard", "git push -f")
    for session in "aabbccdd":
        held(mc, "git push -f", session=session)
    assert "mostly overridden" in mc.json("review")[0]["reason"]
    mc("review", id_, "--decide", "guard")
    assert mc.json("review") == []


def calls(prompt, *steps):
    replies = ({"tool_use": {"name": name, "input": given}} for name, given in steps)
    return [{"when": {"body": prompt}, "times": 1, "reply": reply} for reply in replies]


@needs_claude
@pytest.mark.slow
def test_the_real_claude_is_held_after_each_edit_until_lint_has_passed(mc, model, shop, tmp_path):
    mc("review", propose(mc, model, "git push; after sh lint.sh"), "--decide", "guard")
    (shop / "lint.sh").write_text("set -u\n! grep -q untidy ./*.txt\n")

    def write(name, text):
        return "Write", {"file_path": str(shop / name), "content": text}

    def push(branch):
        return "Bash", {"command": f"git push -q {tmp_path}/hub HEAD:refs/heads/{branch}"}

    lint = ("Bash", {"command": "sh lint.sh"})
    steps = [write("a.txt", "untidy"), push("edited"), lint, push("failed")]
    steps += [write("a.txt", "neat"), lint, push("passed"), write("b.txt", "neat"), push("again")]
    script = f"""
        git init -q --bare {tmp_path}/hub
        mc-hooks config set llm-backend rules
        mc-hooks install
        claude -p "Ship it" --allowedTools Bash Write >&2
        git -C {tmp_path}/hub branch
    """
    output, requests = run_with_claude(script, calls("Ship it", *steps), shop)
    assert {"edited", "failed", "passed", "again"} & set(output.split()) == {"passed"}
    assert json.dumps(requests[-1]["messages"]).count("has not passed since the last edit") == 3


@needs_claude
@pytest.mark.slow
def test_the_real_claude_is_sent_back_once_at_the_end_of_a_turn(mc, shop):
    guard(mc, LINT, "--guard-end", "--after", "make lint")
    rules = calls("Write it", ("Write", {"file_path": str(shop / "a.txt"), "content": "a"}))
    script = """
        mc-hooks config set llm-backend rules
        mc-hooks install
        claude -p "Write it" --allowedTools Write
    """
    sent = [json.dumps(each["messages"]) for each in run_with_claude(script, rules, shop)[1]]
    assert [LINT in each.partition("hold this")[2] for each in sent] == [False, False, True]
    mc("drain", "--yes")
    assert sql("SELECT content FROM observations WHERE role = 'user'") == [("Write it",)]
