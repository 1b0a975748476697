"""Search and the hand-off on one team's sessions, which are read in place from `../shared/replay`.

The scripted model writes no summaries, so these are the figures without a model's.
"""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from benchmarks import replay
from benchmarks.rig import Figure
from mc_hooks import mcp
from mc_hooks.app.opening import open_store
from mc_hooks.base import questions
from mc_hooks.base.project import Place
from mc_hooks.recall import handoff, search
from mc_hooks.store import memories
from mc_hooks.store.db import Store
from mc_hooks.store.recall import EVERYTHING


def measure() -> Iterator[Figure]:
    project = replay.learn(Path.home() / "project")
    history = replay.write_history(project)
    capture = ["mc-hooks", "extract", history, "--capture-only"]
    subprocess.run(capture, check=True, capture_output=True)
    with open_store() as db:
        yield from score(db, project)


def score(db: Store, project: Path) -> Iterator[Figure]:
    answered, content, text = [], 0, 0
    for case in replay.load("search.jsonl"):
        hits = [search.describe(db, hit) for hit in search.search(db, case["question"], EVERYTHING)]
        sessions = {session for hit in hits[:5] for session in _sessions_of(db, hit)}
        answered.append(not sessions.isdisjoint(case["answer_sessions"]))
        terms = questions.topic_of(case["question"])
        brief = [mcp._brief(mcp._compact(hit, terms), with_project=False) for hit in hits]
        content += sum(len(hit["content"]) for hit in brief)
        text += len(json.dumps({"results": brief}, ensure_ascii=False, separators=(",", ":")))
    yield f"Answers in the top 5, of {len(answered)} questions", mean(answered), ">= 0.85"
    yield "Share of an MCP result's text that is content", content / text, ">= 0.70"
    with patch.object(handoff, "FRESH_DAYS", 36_500):
        size = len(handoff.for_new_session(db, Place(str(project)), "").text)
    yield "Characters of the hand-off after the last session", size, "<= 1,000"


def _sessions_of(db: Store, hit: dict) -> list[str | None]:
    if hit["type"] == "memory":
        return [evidence.session for evidence in memories.evidence_of(db, hit["id"])]
    return [hit["scopeIds"].get("sessionId")]
