"""Running the real Claude Code binary against a scripted API, with the kit in `../shared/host`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.kit import OUTSIDE, SHARED, needs

RUNNER = SHARED / "host" / "run_claude.sh"
EXTRACTION = "You keep the long-term memory"
"""Words that only our own prompts have."""

_TOOLS = [shutil.which(t, path=OUTSIDE["PATH"] + ":/usr/sbin") for t in ("npm", "unshare", "ip")]
needs_claude = needs(RUNNER.exists() and all(_TOOLS), "../shared/host, npm, unshare and ip")


def run_with_claude(script, rules, cwd, commands=None):
    """Run a shell script that has `claude` and our commands, sealed off from every real API.

    Returns its output, and the bodies of all requests that this home has made so far.
    """
    home = Path.home()
    (home / "rules.json").write_text(json.dumps(rules))
    # The runner needs npm's settings to fetch the binary. It clears all this before the script.
    outside = {k: v for k, v in OUTSIDE.items() if not k.startswith(("ANTHROPIC_", "CLAUDE_CO"))}
    result = subprocess.run(
        [
            shutil.which("bash"), RUNNER, "--home", home, "--cwd", cwd,
            "--script", home / "rules.json", "--path", commands or Path(sys.executable).parent,
            "--", "bash", "-ec", script,
        ],
        env=outside, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300,
    )  # fmt: skip
    assert result.returncode == 0, result.stdout + result.stderr
    logged = map(json.loads, (home / "requests.jsonl").read_text().splitlines())
    return result.stdout, [r["body"] for r in logged if r["path"] == "/v1/messages"]


WAIT_FOR_WORKER = """
for _ in $(seq 300); do
  mc-hooks status --json | tr -d ' \\n' | grep -q '"pending":0,.*"spooled":0,' && break
  sleep 0.1
done
"""
"""Unlike `drain`, this does none of the work itself."""
