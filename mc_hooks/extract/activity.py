"""A short digest of tool activity: what failed, what was edited, and what then passed."""

from mc_hooks.base.records import Observation
from mc_hooks.base.secrets import shorten
from mc_hooks.extract import prompt
from mc_hooks.recall import signatures

_LINE_CHARS = 300


def digest(
    before: list[Observation], within: list[Observation], limit: int
) -> list[tuple[Observation, str]]:
    """Return each line with its observation. Failures from `before` count until they are fixed."""
    lines = _lines(before + within)
    past = {o.id for o in before}
    passed = [
        at for at, (o, line) in enumerate(lines) if o.id in past and line.startswith("PASSED")
    ]
    lines = lines[max(passed, default=-1) + 1 :]
    if all(o.id in past for o, _ in lines):
        return []
    return _trimmed(lines, limit)


def _trimmed(lines: list[tuple[Observation, str]], limit: int) -> list[tuple[Observation, str]]:
    """Keep the last lines, which show what worked, and the failure that came before them."""
    size = sum(prompt.size(line) for _, line in lines)
    failure: list[tuple[Observation, str]] = []
    for start, (observation, line) in enumerate(lines):
        lead = [] if observation.kind == "error" else failure
        if size + sum(prompt.size(text) for _, text in lead) <= limit:
            return lead + lines[start:]
        size -= prompt.size(line)
        if observation.kind == "error":
            failure = [(observation, line)]
    return [entry for entry in failure if prompt.size(entry[1]) <= limit]


def _lines(activity: list[Observation]) -> list[tuple[Observation, str]]:
    lines: list[tuple[Observation, str]] = []
    failing: set[str] = set()
    others_left = 0
    for o in activity:
        heading, _, body = o.content.partition("\n")
        command = " ".join(str(o.provenance.get("arguments", {}).get("command", "")).split())
        line = None
        if o.kind == "error" and "exit_code" in o.provenance:
            failing.add(command)
            others_left = 3
            cause = " | ".join(signatures.error_lines(body)[-2:])
            line = f"FAILED: {shorten(command, 120)} => {cause}"
        elif o.kind == "file_diff" and failing:
            line = f"EDITED: {heading.partition(' ')[2]} {shorten(' '.join(body.split()), 160)}"
        elif o.kind == "command" and o.provenance.get("exit_code") == 0:
            if fixed := {each for each in failing if each in command}:
                failing -= fixed
                line = f"PASSED: {command}"
            elif failing and others_left:
                others_left -= 1
                line = f"RAN: {shorten(command, 120)}"
        if line:
            lines.append((o, shorten(line, _LINE_CHARS)))
    return lines
