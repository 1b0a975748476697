"""Running real coding agents against a scripted API, with the kits in `../shared`."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.kit import OUTSIDE, SHARED, needs

RUNNER = SHARED / "host" / "run_claude.sh"
AGENT_KIT = SHARED / "agents"
EXTRACTION = "You keep the long-term memory"
"""Words that only our own prompts have."""

_TOOLS = [shutil.which(t, path=OUTSIDE["PATH"] + ":/usr/sbin") for t in ("npm", "unshare", "ip")]
needs_claude = needs(RUNNER.exists() and all(_TOOLS), "../shared/host, npm, unshare and ip")
needs_agents = needs(AGENT_KIT.exists() and all(_TOOLS), "../shared/agents, npm, unshare and ip")
_AS_A_PERSON = "export MC_HOOKS_TRUST_HEADLESS=1\n"
# A runner needs npm's settings to fetch the binary. It clears all this before the script.
_FOR_RUNNER = {k: v for k, v in OUTSIDE.items() if not k.startswith(("ANTHROPIC_", "CLAUDE_CO"))}


def run_with_claude(script, rules, cwd, commands=None):
    """Run a shell script that has `claude` and our commands, sealed off from every real API.

    Returns its output, and the bodies of all requests that this home has made so far.
    """
    home = Path.home()
    (home / "rules.json").write_text(json.dumps(rules))
    result = subprocess.run(
        [
            shutil.which("bash"), RUNNER, "--home", home, "--cwd", cwd,
            "--script", home / "rules.json", "--path", commands or Path(sys.executable).parent,
            "--", "bash", "-ec", _AS_A_PERSON + script,
        ],
        env=_FOR_RUNNER, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300,
    )  # fmt: skip
    assert result.returncode == 0, result.stdout + result.stderr
    logged = map(json.loads, (home / "requests.jsonl").read_text().splitlines())
    return result.stdout, [r["body"] for r in logged if r["path"] == "/v1/messages"]


def run_with_agent(agent, script):
    """Like `run_with_claude`, in `~/project`, for codex, copilot, gemini, opencode or opencode2.

    Returns the text of each request that the script made.
    """
    log = Path.home() / "requests.jsonl"
    log.unlink(missing_ok=True)
    script = f"PATH=$PATH:{shlex.quote(str(Path(sys.executable).parent))}\n{script}"
    result = subprocess.run(
        [
            shutil.which("bash"),
            AGENT_KIT / "run_agent.sh",
            agent,
            Path.home(),
            "bash",
            "-ec",
            _AS_A_PERSON + script,
        ],
        env=_FOR_RUNNER,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return log.read_text().splitlines()


WAIT_FOR_WORKER = """
for _ in $(seq 100); do
  # Asking for the status is costly, so wait for the signs that cost nothing first.
  for _ in $(seq 20); do compgen -G ~/.mc-hooks/spool/'*.json' >/dev/null && sleep 0.1; done
  flock -w 30 ~/.mc-hooks/locks/worker.lock true 2>/dev/null || true
  mc-hooks status --json | tr -d ' \\n' | grep -q '"pending":0,.*"spooled":0,' && break
  sleep 0.1
done
"""
"""Unlike `drain`, this does none of the work itself."""
