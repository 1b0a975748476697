"""The README's commands, as they are written."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.kit import OUTSIDE, ROOT, Chat, needs
from tests.serving import Server

README = (ROOT / "README.md").read_text("utf-8")
UV = shutil.which("uv", path=OUTSIDE["PATH"])


def commands(language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", README, re.DOTALL | re.MULTILINE)
    return [line for block in blocks for line in block.splitlines()]


def without_ids(text):
    return re.sub(r"m[0-9a-f]{12}", "ID", text)


def test_the_first_example_prints_what_the_readme_shows(mc):
    lines = commands("console")
    shutil.copytree(ROOT / "examples", mc.folder / "examples")
    script = "\n".join(line.removeprefix("$ ") for line in lines if line.startswith("$ "))
    script = script.replace("uv run ", "")  # The tests run under it already.
    printed = subprocess.check_output(["sh", "-ec", script], cwd=mc.folder, text=True)
    shown = without_ids("\n".join(line for line in lines if not line.startswith("$ ")))
    assert re.fullmatch(".*".join(map(re.escape, shown.split("…"))), without_ids(printed), re.S)
    assert not (Path.home() / ".mc-hooks").exists()


@needs(UV, "uv")
def test_a_first_day(mc, tmp_path, monkeypatch, safe_path):
    mc.installed, tools = True, tmp_path / "tools"
    places = {"UV_TOOL_DIR": str(tools), "UV_TOOL_BIN_DIR": str(tools / "bin")}
    pins = {"UV_CONSTRAINT": str(ROOT / ".ci/constraints.txt"), "UV_PYTHON": sys.executable}
    monkeypatch.setenv("PATH", f"{tools / 'bin'}:{safe_path}")
    Chat(mc.folder).turn("We decided to drop Redis for good.")
    printed = {}
    for line in commands("sh"):
        program, command, *rest = shlex.split(line, comments=True)
        if program == "uv":
            environment = OUTSIDE | places | pins | {"UV_COMPILE_BYTECODE": "0"}
            subprocess.run([UV, command, *rest], cwd=ROOT, env=environment, check=True)
        elif command == "serve":
            with Server() as server:
                printed[command] = server.get("/").text
        else:
            given = [printed["list"].split()[0] if word == "ID" else word for word in rest]
            answer = ["--yes"] if command == "backfill" else []  # There is no terminal to ask on.
            printed[command] = mc(command, *given, *answer).stdout
        if command == "install" and program == "mc-hooks":
            assert str(tools) in (Path.home() / ".claude/settings.json").read_text()
    assert all("port 8080" in printed[command] for command in ("list", "search", "recall", "show"))
    assert "port 8081" in printed["edit"]
    assert "drop Redis" in printed["serve"]
    assert "Staging" not in printed["serve"]
    assert "mc-hook" not in (Path.home() / ".claude/settings.json").read_text()
    assert not (tools / "bin" / "mc-hooks").exists()
