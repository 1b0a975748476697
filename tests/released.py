"""The last release, taken from this repository's history, for testing what it left behind."""

import io
import os
import shutil
import subprocess
import sys
import tarfile

from tests.kit import OUTSIDE, ROOT, needs

COMMIT = "24872eb"
_GIT = shutil.which("git", path=OUTSIDE["PATH"])
_FOUND = subprocess.run([_GIT, "cat-file", "-e", COMMIT], cwd=ROOT, capture_output=True)
needs_release = needs(_FOUND.returncode == 0, f"the commit {COMMIT}")


def unpack(folder):
    archive = [_GIT, "archive", COMMIT, "mc_hooks", "prompts", "hooks.json"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(archive, cwd=ROOT))) as files:
        files.extractall(folder, filter="data")
    return folder


def run(folder, script, cwd):
    """Run a script that has the release's `mc(...)`, which returns what the command prints."""
    start = """
import json
from click.testing import CliRunner
from mc_hooks.cli import cli
def mc(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout
def id_of(text):
    return next(m["id"] for m in json.loads(mc("list", "--all", "--history", "--json")) if m["content"] == text)
"""  # noqa: E501
    environment = os.environ | {"PYTHONPATH": str(folder)}
    done = subprocess.run(
        [sys.executable, "-c", start + script], cwd=cwd, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()
