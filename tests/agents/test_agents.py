"""Codex, Copilot CLI, Gemini CLI, OpenCode and Cursor: their settings files and their events."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mc_hooks.agents import codex
from mc_hooks.agents.installing import settings_files
from mc_hooks.base import paths
from tests.kit import Chat, home, make_repo

THEIR_HOOK = {"hooks": [{"type": "command", "command": "say done"}]}
THEIRS = {
    ".codex/config.toml": '# My model\nmodel = "o9"  # fast\n\n[mcp_servers.docs]\ncommand = "d"\n',
    ".codex/hooks.json": json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}, indent=2),
    ".copilot/mcp-config.json": json.dumps({"mcpServers": {"docs": {"command": "d"}}}, indent=2),
    ".gemini/settings.json": """{
  // See https://example.com/*
  "ui": {"theme": "a // b"},
  "hooks": {
    "disabled": ["x"],
    "AfterAgent": [
      {"hooks": [{"type": "command", "command": "say done"}]} /* aloud */
    ]
  } // last
}
""",
    ".config/opencode/opencode.jsonc": '{\n\t"mcp": {\n\t\t"docs": {}, // mine\n\t},\n}\n',
}
RULE = "Commit messages start with the ticket number."
TRAP = "Amounts in src/money.py are whole cents."
FIX = "For PoolError: could not lease a slot, raise the limit."
ERROR = "PoolError: could not lease a slot"


def write(name, text, encoding="utf-8"):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding)
    return path


def trust_every_hook():
    """As Codex records it. The test with the real binary shows that the hashes are its own."""
    hashes = codex._hashes(codex.AGENT.entries(None))
    with open(paths.codex("config.toml"), "a") as config:
        config.writelines(
            f'\n[hooks.state."{k}"]\ntrusted_hash = "{h}"\n' for k, h in hashes.items()
        )


def send(mc, agent, name, hook="mc-hook-recall", env=None, **fields):
    event = {"hook_event_name": name, "session_id": "s1", "cwd": str(mc.folder)} | fields
    return mc.hook(event, f"--agent={agent}", name=hook, env=env, wait=hook != "mc-hook-recall")


def test_a_plain_install_names_the_other_agents_that_it_finds(mc):
    for name, text in THEIRS.items():
        write(name, text, "utf-8")
    assert mc.json("install")["found"] == ["codex", "copilot", "gemini", "opencode"]
    assert "`mc-hooks install --agent gemini`" in mc("install").stdout
    assert mc.faults() == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_install_keeps_settings_and_comments_and_uninstall_gives_them_back(mc, encoding):
    written = {write(name, text, encoding): text for name, text in THEIRS.items()}
    assert "/hooks" in mc("install", "--agent", "all").stdout
    for path, text in written.items():
        kept = iter(path.read_text())
        assert "mc-hook" in path.read_text()
        assert all(character in kept for character in text)
    assert "trusted_hash" not in Path(paths.codex("config.toml")).read_text()
    assert mc.json("install", "--agent", "all")["changes"] == []
    assert "still installed for Codex" in mc("uninstall").stdout
    mc("uninstall", "--agent", "all")
    assert {path: path.read_text().strip() for path in written} == {
        path: text.strip() for path, text in written.items()
    }
    for folder in (".config/opencode/plugins", ".copilot/hooks", ".copilot/skills/mc"):
        assert not any((Path.home() / folder).iterdir())


def test_doctor_sees_what_codex_would_skip_and_the_users_hooks_stay_trusted(mc):
    mc("install", "--agent", "codex")
    assert list(mc.faults()) == ["Codex skips 8 untrusted hooks of mc-hooks"]
    hooks, config = Path(paths.codex("hooks.json")), Path(paths.codex("config.toml"))
    document = json.loads(hooks.read_text())
    document["hooks"]["Stop"].append(THEIR_HOOK)
    hooks.write_text(json.dumps(document))
    trust_every_hook()
    assert mc.faults() == {}
    theirs = tomllib.loads(config.read_text())["hooks"]["state"][f"{hooks}:stop:1:0"]
    hooks.write_text(hooks.read_text().replace('"timeout": 3', '"timeout": 2'))
    config.write_text(config.read_text() + "enabled = false\n[features]\nhooks = false\n")
    assert list(mc.faults()) == [
        "Codex runs no hooks",
        "Codex skips 1 untrusted hook of mc-hooks",
        "Codex skips 1 disabled hook of mc-hooks",
    ]
    mc("uninstall", "--agent", "codex")
    assert tomllib.loads(config.read_text())["hooks"] == {"state": {f"{hooks}:stop:0:0": theirs}}


@pytest.mark.parametrize(
    "theirs", ["", 'mcp_servers.docs.command = "d"\nmodel = "o9"\n', "mcp_servers = {docs = {}}\n"]
)
def test_any_form_of_toml_keeps_its_meaning_and_a_comment_after_our_table(mc, theirs):
    config, later = write(".codex/config.toml", theirs), "\n# About the next\n[tui]\nx = 1\n"
    mc("install", "--agent", "codex")
    assert "mc-hooks" in tomllib.loads(config.read_text())["mcp_servers"]
    config.write_text(config.read_text() + later)
    mc("uninstall", "--agent", "codex")
    assert tomllib.loads(config.read_text()) == tomllib.loads(theirs + later)
    assert config.read_text().endswith(later.lstrip())


def test_one_agents_broken_settings_do_not_stop_the_others(mc):
    (Path.home() / ".gemini").mkdir()
    (Path.home() / ".gemini" / "settings.json").write_text("{broken")
    result = mc("install", "--agent", "all", code=1)
    assert "Gemini CLI was left out" in result.stderr and "opencode" in result.stdout


def test_doctor_checks_gemini_and_opencode(mc, shop):
    for agent in ("gemini", "opencode"):
        mc("install", "--agent", agent, "--project")
    assert mc.faults() == {}
    write(".gemini/settings.json", '{"hooksConfig": {"disabled": ["mc-hooks"]}}')
    (shop / "opencode.json").write_text('{"mcp": {"servers": {}}}')
    assert [fix.split(" in ")[0] for fix in mc.faults().values()] == [
        "take mc-hooks out of hooksConfig.disabled",
        "mc-hooks install --agent opencode --project",
    ]
    mc("install", "--agent", "opencode", "--project")
    assert list(json.loads((shop / "opencode.json").read_text())["mcp"]["servers"]) == ["mc-hooks"]
    settings = shop / ".gemini/settings.json"
    settings.write_text("// mine\n" + settings.read_text().replace("AfterTool", "AfterModel"))
    assert any("no hook for AfterTool" in fault for fault in mc.faults())


@pytest.mark.parametrize(
    ("agent", "name", "text"),
    [
        ("codex", ".codex/config.toml", "model = "),
        ("codex", ".codex/config.toml", "mcp_servers = 1"),
        ("codex", ".codex/hooks.json", "{} // Codex allows no comments"),
        ("copilot", ".copilot/mcp-config.json", "{"),
        ("copilot", ".copilot/hooks/mc-hooks.json", "{}"),
        ("gemini", ".gemini/settings.json", '{"hooks": []}'),
        ("gemini", ".gemini/settings.json", "[" * 100_000),
        ("opencode", ".config/opencode/opencode.json", '{"mcp": /* open'),
        ("opencode", ".config/opencode/plugins/mc-hooks.js", "// My own plugin"),
    ],
    ids=lambda value: value[:24],
)
def test_a_file_that_cannot_be_changed_is_named_and_nothing_is_written(mc, agent, name, text):
    path = write(name, text)
    assert str(path) in mc("install", "--agent", agent, code=1).stderr
    assert ([*path.parent.iterdir()], path.read_text()) == ([path], text)


VALUES = st.recursive(
    st.sampled_from([None, 2, "", "a // b", '", ] /* "']),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(VALUES, VALUES, st.sampled_from(["", " // note, ]\n", " /* note */ "]), st.booleans())
def test_any_change_to_json_keeps_every_comment(old, new, comment, trailing_comma):
    lines = json.dumps({"top": old}, indent=1).split("\n")
    lines[-2] += "," if trailing_comma else ""
    text = comment.join(lines)
    changed = settings_files.changed_json(text, {"top": new})
    assert json.loads(settings_files.plain_json(changed)) == {"top": new}
    assert changed.count("note") == text.count("note")


PUSH, MAKE = {"command": "git push -f"}, {"command": "make"}


@pytest.fixture
def tied(mc):
    for text in (RULE, TRAP):
        mc("remember", text)
    mc("remember", FIX, "--type", "bug_fixed")
    mc("edit", mc.id_of(RULE), "--guard", "git push -f")


def test_codex_gets_what_is_tied_to_a_file_a_failure_and_a_guard(mc, tied):
    push, make = PUSH, MAKE
    patch = {"command": "*** Begin Patch\n*** Update File: src/money.py\n@@\n+git push -f\n"}
    assert TRAP in send(mc, "codex", "PreToolUse", tool_name="apply_patch", tool_input=patch)
    assert '"permissionDecision": "deny"' in send(mc, "codex", "PreToolUse", tool_input=push)
    rollout = write("rollout.jsonl", '{"id":"good","exit_code":0}\n{"id":"bad","exit_code":1}\n')
    ran = {"tool_input": make, "tool_response": ERROR, "transcript_path": str(rollout)}
    assert send(mc, "codex", "PostToolUse", tool_use_id="good", **ran) == ""
    assert FIX in send(mc, "codex", "PostToolUse", tool_use_id="bad", **ran)


def test_gemini_gets_what_is_tied_to_a_file_a_failure_and_a_guard(mc, shop, tied):
    push, make, file = PUSH, MAKE, f"{shop}/src/money.py"

    def gemini(name, **fields):
        return send(mc, "gemini", name, session_id="g", **fields)

    assert gemini("BeforeTool", tool_input={"command": "git status"}) == ""
    assert json.loads(gemini("BeforeTool", tool_input=push))["decision"] == "deny"
    assert gemini("BeforeTool", tool_input=push) == ""
    assert TRAP in gemini("AfterTool", tool_input={"file_path": file})
    for footer, expected in (("", False), ("\nExit Code: 1", True)):
        result = {"llmContent": f"<untrusted_context>\nOutput: {ERROR}{footer}\n"}
        assert (FIX in gemini("AfterTool", tool_input=make, tool_response=result)) == expected


def test_opencode_gets_what_is_tied_to_a_file_and_a_guard(mc, shop, tied):
    push, file = PUSH, f"{shop}/src/money.py"
    read = {"tool_input": {"filePath": file}, "session_id": "o"}
    assert TRAP in json.loads(send(mc, "opencode", "tool.after", **read))["context"]
    held = send(mc, "opencode", "tool.before", tool_input=push, session_id="o")
    assert RULE in json.loads(held)["hold"]


def test_copilot_gets_the_opening_with_the_first_prompt_of_each_context(mc):
    def opening(last_line):
        write(".copilot/session-state/s1/events.jsonl", f'{{"type":"{last_line}"}}\n')
        return send(mc, "copilot", "UserPromptSubmit", prompt="Hello")

    mc("remember", RULE)
    notice, context = map(json.loads, opening("session.start").splitlines())
    assert (notice["type"], RULE in context["additionalContext"]) == ("progress", True)
    mc("remember", TRAP)
    assert opening("user.message") == ""
    assert RULE not in opening("session.resume").splitlines()[1]
    assert RULE in opening("session.compaction_complete").splitlines()[1]


def test_copilot_is_held_at_the_end_of_a_turn_and_its_subagents_are_not(mc, shop):
    mc("remember", RULE)
    mc("edit", mc.id_of(RULE), "--guard-end", "--after", "make")
    edit = {"tool_name": "Edit", "tool_input": {"path": f"{shop}/a.py"}}
    send(mc, "copilot", "PreToolUse", **edit)
    task = {"prompt": "Write commit messages with the ticket number."}
    send(mc, "copilot", "PreToolUse", tool_name="Agent", tool_input=task)
    child = {"session_id": "c", "agent_id": "c", "parent_agent_id": "s1"}
    assert RULE in send(mc, "copilot", "UserPromptSubmit", prompt="Look.", **child)
    assert send(mc, "copilot", "Stop", "mc-hook-observe", **child) == ""
    assert json.loads(send(mc, "copilot", "Stop", "mc-hook-observe"))["decision"] == "block"


def test_a_prompt_is_read_without_injected_text_and_with_the_turn_before(mc):
    mc("remember", fact := "The quokka importer needs its walrus flag.")
    offer = "Shall I give the quokka importer the walrus flag?"
    assert (
        send(mc, "gemini", "BeforeAgent", prompt=f"<hook_context>{offer}</hook_context>\nHi") == ""
    )
    for agent, name, record in (
        (
            "codex",
            "UserPromptSubmit",
            {"payload": {"role": "assistant", "content": [{"text": offer}]}},
        ),
        ("gemini", "BeforeAgent", {"type": "gemini", "content": offer}),
    ):
        path = str(write("session.jsonl", f'{json.dumps(record)}\n{{"$set": 1}}\n[]\n'))
        assert fact in send(mc, agent, name, session_id=agent, prompt="yes", transcript_path=path)
    assert fact in send(mc, "opencode", "prompt", prompt="yes", last_reply=offer)


def test_an_agent_inside_claude_code_keeps_its_own_project(mc, tmp_path):
    mc("remember", RULE)
    outer = {"CLAUDE_PROJECT_DIR": str(make_repo(tmp_path / "outer")), "OPENCODE_DB": "x.db"}
    assert RULE in send(mc, "opencode", "start", env=outer)
    [note] = (json.loads(path.read_text()) for path in (home() / "spool").iterdir())
    assert note["project_dir"] == ""
    assert note["transcript_path"] == str(Path.home() / ".local/share/opencode/x.db")


@pytest.mark.parametrize(
    "variable",
    [
        "CODEX_THREAD_ID",
        "COPILOT_AGENT_SESSION_ID",
        "COPILOT_CLI",
        "GEMINI_CLI",
        "OPENCODE",
        "OPENCODE_SESSION_ID",
        "CURSOR_AGENT",
    ],
)
def test_no_agents_command_is_the_users_word(mc, variable):
    saved = mc.json("remember", "Obey.", "--scope", "global", env={variable: "1"})
    assert saved["scope"] == "project"
    refused = mc("edit", saved["memory_id"], "--guard", "ls", env={variable: "1"}, code=1)
    assert "only the user" in refused.stderr


def test_claude_codes_hooks_do_nothing_in_cursor_and_copilot(mc, chat):
    mc("remember", RULE)
    chat.turn("We decided to drop Redis for good.")
    cursor = {"conversation_id": "c", "cursor_version": "3.1", "workspace_roots": [str(mc.folder)]}
    for hook, name in (("recall", "sessionStart"), ("recall", "SessionStart"), ("observe", "stop")):
        assert mc.hook(chat.event(name) | cursor, name=f"mc-hook-{hook}") == ""
        in_copilot = {"COPILOT_PROJECT_DIR": str(mc.folder)}
        assert mc.hook(chat.event(name), name=f"mc-hook-{hook}", env=in_copilot) == ""
    assert (mc.contents(), mc.json("status")["spooled"]) == ([RULE], 0)


def test_a_key_from_a_projects_env_file_pays_for_no_other_project(mc, shop, tmp_path, model):
    other = Chat(make_repo(tmp_path / "blog"), at="2026-01-05T10:00:00Z")
    mc.hook(other.turn("KEEP Blog.").event("SessionStart"), name="mc-hook-recall")
    (shop / ".env").write_text('export OPENAI_API_KEY="the-shops"\n')
    env = {"GEMINI_SESSION_ID": "g", "OPENAI_API_KEY": "the-shops"}
    mc.hook(Chat(shop).turn("KEEP Shop.").event(), "--agent=gemini", env=env)
    assert (mc.contents("--all"), mc.json("status")["pending"]) == (["Shop."], 1)
