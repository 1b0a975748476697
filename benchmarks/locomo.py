"""Search on LoCoMo (Maharana et al., ACL 2024; CC BY-NC 4.0), which is read in place."""

import json
import statistics
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.rig import Figure, scratch_home, seconds
from mc_hooks.app.opening import open_store
from mc_hooks.recall.search import search
from mc_hooks.store.recall import EVERYTHING
from tests.kit import SHARED, Chat

DATA = SHARED / "locomo" / "tune.json"
TARGETS = {5: ">= 0.67", 10: ">= 0.77"}


def measure() -> Iterator[Figure]:
    if not DATA.exists():
        print(f"  Skipped: it needs {DATA}")
        return
    samples = json.loads(DATA.read_text("utf-8"))
    for named, label in ((True, "each turn starts with its speaker"), (False, "no speakers")):
        results = [result for sample in samples for result in _answers(sample, named)]
        for k, target in TARGETS.items():
            recall = statistics.mean(len(gold & set(top[:k])) / len(gold) for gold, top in results)
            yield f"Turn R@{k}, {len(results)} questions, {label}", recall, target


def _answers(sample: dict, named: bool) -> list[tuple[set[str], list[str]]]:
    """Each question's evidence turns, and the turns that search gives. One sample is one store."""
    with scratch_home() as home:
        turns = _write_transcripts(sample["conversation"], named)
        seconds("mc-hooks", "extract", "--capture-only", home / ".claude")
        with open_store() as db:
            return [
                (
                    gold,
                    [
                        hit.item.provenance.get("uuid")
                        for hit in search(db, qa["question"], EVERYTHING)
                    ],
                )
                for qa in sample["qa"]
                if qa["category"] <= 4 and (gold := turns & set(qa["evidence"]))
            ]


def _write_transcripts(conversation: dict, named: bool) -> set[str]:
    ids = set()
    for name, turns in conversation.items():
        if isinstance(turns, list):
            when = datetime.strptime(conversation[f"{name}_date_time"], "%I:%M %p on %d %B, %Y")
            chat = Chat(Path.home(), at=when.replace(tzinfo=UTC).isoformat())
            for turn in turns:
                role = "user" if turn["speaker"] == conversation["speaker_a"] else "assistant"
                text = (
                    f"{turn['speaker']}: " * named
                    + f"{turn['text']} {turn.get('blip_caption', '')}"
                )
                chat.write(chat.line(role, [{"type": "text", "text": text}], uuid=turn["dia_id"]))
                ids.add(turn["dia_id"])
    return ids
