"""Recall on six weeks of one team's sessions, which are read in place from `../shared/replay`.

The earlier sessions are extracted by a scripted model that returns the labelled memories. Each
later prompt then gets a new session: its opening, the prompt, and the first tool calls of its turn.
The hook's own code answers them, in this process.
"""

import gzip
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import pytest

from benchmarks.rig import Figure
from mc_hooks.hooks.recall import answer
from tests.kit import ROOT, SHARED, Chat, Model, section

DATA = SHARED / "replay"
FIELDS = ("content", "quote", "cues", "scope", "importance")
TOO_LATE = re.compile(r"git (commit|push)|gh pr create")
"""Context counts only if it reaches the model before one of these runs."""


@dataclass
class Turn:
    case: dict
    opening: set[str]
    added: set[str]
    in_time: set[str]
    characters: int


def measure() -> Iterator[Figure]:
    turns = replay(learn(Path.home() / "project"))
    halves = [[t for t in turns if int(t.case["session"][0], 16) % 2 == odd] for odd in (0, 1)]
    for name, part in zip(("all", "one half", "other half"), (turns, *halves), strict=True):
        yield from ((f"{name}: {label}", figure, "") for label, figure in score(part).items())


def load(name: str) -> list[dict]:
    with (gzip.open if name.endswith(".gz") else open)(DATA / name, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write_history(project: Path, before: str = "9999") -> Path:
    """Write the sessions as transcripts, up to a time. Returns their folder."""
    history = project.with_name("history")
    for folder in (project / ".git", history):
        folder.mkdir(parents=True, exist_ok=True)
    for each in load("sessions.jsonl.gz"):
        lines = (
            x | {"gitBranch": "main"} for x in each["lines"] if x.get("timestamp", "") < before
        )
        text = "".join(json.dumps(line) + "\n" for line in lines).replace("$PROJECT", str(project))
        (history / f"{each['session']}.jsonl").write_text(text, "utf-8")
    return history


def learn(project: Path) -> Path:
    """Extract what was said before the first labelled prompt."""
    memories, cutoff = load("memories.jsonl"), min(case["ts"] for case in load("prompts.jsonl"))
    history = write_history(project, cutoff)

    def reply(prompt: str) -> dict:
        conversation, found = _squeezed(section(prompt)), {"facts": []}
        for memory in memories:
            if _squeezed(memory["quote"]) in conversation:
                found.setdefault(memory["category"], []).append({f: memory[f] for f in FIELDS})
        return found

    with pytest.MonkeyPatch.context() as environment, Model(environment) as model:
        model.reply = reply
        model.use("openai")
        subprocess.run(["mc-hooks", "extract", history, "--yes"], check=True, capture_output=True)
    return project


def replay(project: Path) -> list[Turn]:
    texts = {memory["id"]: _squeezed(memory["content"]) for memory in load("memories.jsonl")}
    tools = json.loads((ROOT / "hooks.json").read_text())["hooks"]["PreToolUse"][0]["matcher"]

    def within(context: str) -> set[str]:
        return {id_ for id_, text in texts.items() if text in context}

    turns = []
    for case in load("prompts.jsonl"):
        if case["prompt"].startswith("Implement the following plan"):  # Claude wrote these.
            continue
        chat = Chat(project).turn(case["previous_user"] or "", case["previous_assistant"] or "")
        opening = _context(chat, "SessionStart", {})
        added, in_time = _context(chat, "UserPromptSubmit", {"prompt": case["prompt"]}), None
        for call in case["next_tools"]:
            if in_time is None and TOO_LATE.search(call.get("command", "")):
                in_time = added
            if re.fullmatch(tools, call["tool"]):
                given = {"tool_input.command": call.get("command", "")}
                given["tool_input.file_path"] = str(project / (call.get("file") or ""))
                added += _context(chat, "PreToolUse", given)
        in_time = added if in_time is None else in_time
        turns.append(Turn(case, within(opening), within(added), within(in_time), len(added)))
    return turns


def score(turns: list[Turn]) -> dict[str, float]:
    def is_welcome(turn: Turn, id_: str) -> bool:
        return id_ in turn.case["relevant"] or id_ in turn.case["harmless"]

    needs = [(turn, id_) for turn in turns for id_ in turn.case["relevant"]]
    needless = [turn for turn in turns if not turn.case["relevant"]]
    sampled = [turn for turn in turns if turn.case["sampled"] == "random"]
    return {
        "needs met by the opening": mean(id_ in t.opening for t, id_ in needs),
        "needs met": mean(id_ in t.opening | t.in_time for t, id_ in needs),
        "noise": mean(not all(is_welcome(t, id_) for id_ in t.added) for t in needless),
        "useful": mean(is_welcome(t, id_) for t in sampled for id_ in t.added),
        "added characters": mean(turn.characters for turn in turns),
    }


def _context(chat: Chat, event: str, fields: dict[str, str]) -> str:
    output = answer(chat.event(event) | fields)
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


def _squeezed(text: str) -> str:
    return " ".join(text.split())
