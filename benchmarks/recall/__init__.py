"""What the prompt hook injects, on model-written and model-labelled memories and prompts."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import Figure, scratch_home
from mc_hooks.hooks.recall import answer
from mc_hooks.observe import store_extraction

HALVES = {"tune": ("none", "none"), "heldout": (">= 0.85", "<= 0.05")}


def load(name: str) -> list[dict]:
    text = Path(__file__).with_name(f"{name}.jsonl").read_text("utf-8")
    return [json.loads(line) for line in text.splitlines()]


def fill_store(*fields: str) -> dict[str, str]:
    """Returns each memory's text by its id in the data."""
    for memory in load("memories"):
        folder = memory["project"] and Path.home() / memory["project"]
        if folder:
            folder.mkdir(exist_ok=True)
        item = {name: memory[name] for name in fields} | {"scope": "project"}
        store_extraction({memory["category"]: [item]}, project=folder and str(folder))
    return {memory["id"]: memory["content"] for memory in load("memories")}


def measure() -> Iterator[Figure]:
    for label, more in (("with cues", ["cues"]), ("without cues", [])):
        with scratch_home():
            texts = fill_store("content", "importance", *more)
            yield from ((f"{label}, {what}", *rest) for what, *rest in _figures(texts))


def _figures(texts: dict[str, str]) -> Iterator[Figure]:
    for half, (found_target, noise_target) in HALVES.items():
        results = [(case["relevant"], _injected(case)) for case in load(half)]
        found = [any(texts[id_] in given for id_ in ids) for ids, given in results if ids]
        noise = [bool(given) for ids, given in results if not ids]
        for label, outcomes, target in (
            ("right memory injected, of {} prompts", found, found_target),
            ("anything injected, of {} others", noise, noise_target),
        ):
            yield f"{half}: {label.format(len(outcomes))}", statistics.mean(outcomes), target


def _injected(case: dict) -> str:
    folder = str(Path.home() / case["project"])
    event = {"hook_event_name": "UserPromptSubmit", "cwd": folder, "prompt": case["prompt"]}
    return answer(event).get("hookSpecificOutput", {}).get("additionalContext", "")
