"""install, uninstall, doctor and config."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from mc_hooks.app import doctor
from tests.kit import Answer, home

THEIRS = {
    "model": "opus",
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}], "Setup": []},
}
AUTO = {"MC_HOOKS_LLM_BACKEND": ""}


@pytest.fixture
def settings_file():
    path = Path.home() / ".claude" / "settings.json"
    path.parent.mkdir(exist_ok=True)
    return path


def python_in(folder):
    """An interpreter with our packages, in a folder of that name."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    ours = sysconfig.get_path("purelib")
    (packages / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})")
    return [folder / "bin" / "python", "-m", "mc_hooks"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_install_keeps_the_rest_and_uninstall_gives_it_back(mc, settings_file, encoding):
    settings_file.write_text(json.dumps(THEIRS, indent=1), encoding, newline="\r\n")
    original = settings_file.read_bytes()
    mc("install")
    installed = settings_file.read_bytes()
    assert "Already installed" in mc("install").stdout
    assert settings_file.read_bytes() == installed
    [backup] = settings_file.parent.glob("*.bak")
    assert backup.read_bytes() == original
    assert mc.faults() == {}
    mc("remember", "Deploys need a ticket.")
    mc("uninstall")
    assert json.loads(settings_file.read_text()) == THEIRS
    assert json.loads((Path.home() / ".claude.json").read_text()) == {}
    assert mc.contents() == ["Deploys need a ticket."]


@pytest.mark.parametrize("text", ['{"model": ', "[]", '{"hooks": {"Stop": 5}}'])
@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_settings_that_cannot_be_parsed_are_left_alone(mc, settings_file, text, command):
    settings_file.write_text(text)
    assert str(settings_file) in mc(command, code=1).stderr
    assert settings_file.read_text() == text


def test_installed_hooks_survive_spaces_and_need_no_path(mc, chat, settings_file, tmp_path):
    subprocess.run([*python_in(tmp_path / "it's my $venv"), "install"], check=True)
    [group] = json.loads(settings_file.read_text())["hooks"]["SessionEnd"]
    event = json.dumps(chat.turn("We decided to drop Redis for good.").event())
    [hook] = group["hooks"]
    subprocess.run(["env", "PATH=", hook["command"], *hook["args"]], input=event.encode())
    mc.wait_for_workers()
    assert mc.contents() == ["We decided to drop Redis for good."]
    (tmp_path / "it's my $venv" / "bin" / "python").unlink()
    assert list(mc.faults().values()) == ["mc-hooks install"]
    mc("install")
    assert mc.faults() == {}


def test_install_and_uninstall_keep_windows_line_ends(mc, settings_file):
    settings_file.write_text(json.dumps(THEIRS, indent=2) + "\n", newline="\r\n")
    original = settings_file.read_bytes()
    mc("install")
    installed = settings_file.read_bytes()
    assert installed.count(b"\r\n") == installed.count(b"\n") > original.count(b"\n")
    mc("uninstall")
    assert settings_file.read_bytes() == original


@pytest.mark.parametrize(
    ("version", "fixes"), [("2.1.99", ["claude update"]), ("2.1.169", []), ("2.10.0", [])]
)
def test_doctor_checks_the_version_of_claude_code(mc, tmp_path, monkeypatch, version, fixes):
    mc("install")
    (tmp_path / "claude").write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert list(mc.faults().values()) == fixes


def test_from_uvs_cache_it_says_to_install_the_tool(settings_file, tmp_path):
    command = python_in(tmp_path / "uv" / "archive-v0" / "abc")
    result = subprocess.run([*command, "install"], capture_output=True, text=True)
    assert (result.returncode, settings_file.exists()) == (1, False)
    assert "uv tool install" in result.stderr


def test_doctor_names_the_fix_for_each_fault(mc, shop, chat, model, settings_file):
    assert mc.faults() == {"not installed": "mc-hooks install"}
    mc("install", "--project")
    assert (shop / ".mcp.json").exists()
    assert not settings_file.exists()
    mc("install")
    assert list(mc.faults().values()) == ["mc-hooks uninstall --project"]
    mc("uninstall", "--project")
    model.reply = Answer(status=401)
    mc.hook(chat.turn("Hello.").event())
    assert "OPENAI_API_KEY" in "".join(mc.faults().values())
    assert "401" in mc("doctor", code=1).stdout


def test_other_tools_hooks_are_never_touched(mc, settings_file):
    commands = [
        "mc-hook-observe --trigger session-end",
        "uv run --project /opt/mait-code mc-hook-observe --trigger session-end",
        "/opt/mait-code/bin/mc-hook-observe",
        "echo mc-hook-recall isn't mine",
    ]
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": c} for c in commands]}]}}
    settings_file.write_text(json.dumps(theirs))
    mc("install")
    assert mc.faults() == {}
    mc("uninstall")
    assert json.loads(settings_file.read_text()) == theirs


def test_install_never_doubles_the_plugin(mc, settings_file):
    settings_file.write_text(plugin := json.dumps({"enabledPlugins": {"mc-hooks@mc-hooks": True}}))
    for scope in ([], ["--project"]):
        report = mc.json("install", *scope)
        assert (report["changes"], settings_file.read_text()) == ([], plugin)
        assert "claude plugin uninstall" in report["notes"][0]
    assert mc.faults() == {}
    settings_file.write_text(plugin.replace("true", "false"))
    assert mc.json("install")["changes"]
    settings_file.write_text(settings_file.read_text().replace('hooks": false', 'hooks": true'))
    assert "installed twice" in next(iter(mc.faults()))
    mc("install")
    assert json.loads(settings_file.read_text()) == json.loads(plugin)


def test_a_missing_or_changed_matcher_is_found_and_put_back(mc, settings_file):
    mc("install")
    whole = settings_file.read_text()
    document = json.loads(whole)
    document["hooks"]["PostToolUseFailure"][0]["matcher"] = "Nothing"
    settings_file.write_text(json.dumps(document))
    [(cause, fix)] = mc.faults().items()
    assert ("no hook for PostToolUseFailure" in cause, fix) == (True, "mc-hooks install")
    mc("install")
    assert json.loads(settings_file.read_text()) == json.loads(whole)


def test_an_old_sqlite_is_refused_by_name(monkeypatch):
    monkeypatch.setattr("_sqlite3.sqlite_version", "3.34.1")
    [fault] = [finding for finding in doctor.examine() if finding.check == "database"]
    assert (fault.status, "needs 3.35" in fault.detail) == ("fault", True)


def test_install_records_what_auto_means_and_says_who_pays(mc, chat):
    assert "not a model" in mc("install", env=AUTO | {"ANTHROPIC_API_KEY": ""}).stdout
    assert mc.json("drain", env=AUTO)["backend"] == "rules"
    assert list(mc.faults(env=AUTO).values()) == ["mc-hooks install"]
    assert "your Anthropic API key" in mc("install", env=AUTO).stdout
    without_key = AUTO | {"ANTHROPIC_API_KEY": ""}
    mc.hook(chat.turn("We decided to drop Redis for good.").event(), env=without_key)
    status = mc.json("status")
    assert (status["memories"], status["pending"]) == (0, 1)


def test_config_keeps_comments_and_yields_to_the_environment(mc):
    home().mkdir()
    (home() / "config.toml").write_text("# mine\r\nLLM_Timeout = 5\r\n", "utf-8-sig")
    mc("config", "set", "daily-budget-usd", "0.5")
    assert "# mine" in (home() / "config.toml").read_text()
    shown = mc.json("config", env={"MC_HOOKS_MIN_WINDOW_CHARS": "7"})
    assert [shown[n] for n in ("llm-timeout", "daily-budget-usd", "min-window-chars")] == [
        5,
        0.5,
        7,
    ]
    assert mc.json("config", "set", "llm-timeout", "6") == {"llm-timeout": 6}
    assert mc.json("config", "unset", "llm-timeout") == {"llm-timeout": 90}
    assert mc.json("config", "disable")["switched"] == "off"
    assert mc.json("config", "get", "llm-timeout") == 90


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("daily-budget", "1", "Did you mean daily-budget-usd"),
        ("daily-budget-usd", "-1", "0 or more"),
        ("llm-timeout", "nan", "a number"),
        ("llm-backend", "gemini", "one of auto"),
        ("secret-patterns", "(", "no regular expression"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_cause(mc, name, value, cause):
    assert cause in mc("config", "set", name, value, code=2).stderr


def test_a_broken_config_is_reported_and_loses_nothing(mc, chat, model):
    home().mkdir()
    (home() / "config.toml").write_text("secret-patterns = [oops")
    mc.hook(chat.turn("KEEP Use tabs.").event())
    assert "config.toml is not valid TOML" in next(iter(mc.faults()))
    (home() / "config.toml").unlink()
    mc("drain")
    assert mc.contents() == ["Use tabs."]


@pytest.mark.parametrize("agent", ["claude-code", "opencode"])
def test_a_second_set_of_hooks_is_pointed_out(mc, agent):
    assert "twice" not in mc("install", "--agent", agent).stdout
    assert "installed twice" in mc("install", "--agent", agent, "--project").stdout
    assert "--project` takes them out" in mc("uninstall", "--agent", agent).stdout
    assert mc.json("uninstall", "--agent", agent, "--project")["notes"] == []


def test_install_refuses_a_repeated_key_that_uninstall_could_not_take_out(mc):
    settings = Path.home() / ".claude/settings.json"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(text := '{"hooks": {"Stop": []}, "hooks": {}}')
    assert "has the key 'hooks' twice" in mc("install", "--yes", code=1).stderr
    assert settings.read_text() == text
