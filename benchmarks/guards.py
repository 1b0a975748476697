"""Guards that a model proposes for the topics in `../shared/replay`, tried on that history.

The first run writes a prompt for each topic into the folder GUARD_PROMPTS, as N.prompt.txt. Have a
fresh model answer each in N.reply.txt, and run it again.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from benchmarks.replay import load, write_history
from benchmarks.rig import Figure
from mc_hooks.app.opening import open_store
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import one_line
from mc_hooks.base.project import Place
from mc_hooks.base.records import Memory, Observation
from mc_hooks.base.settings import Settings
from mc_hooks.features.review import guarding
from mc_hooks.learn import user_rules
from mc_hooks.learn.reply import object_in
from mc_hooks.recall import guards
from mc_hooks.store import projects

TELLINGS = 3
"""The model sees this many of a topic's first tellings. Only the later ones are scored."""


def measure() -> Iterator[Figure]:
    folder, topics = Path(os.environ.get("GUARD_PROMPTS", "/tmp/guard-prompts")), _topics()
    replies = [folder / f"{number}.reply.txt" for number in range(1, len(topics) + 1)]
    if not all(reply.exists() for reply in replies):
        write_prompts(folder, topics)
        yield f"Prompts in {folder} that await a reply", sum(not r.exists() for r in replies), ""
        return
    proposed = [_proposals(reply.read_text("utf-8")) for reply in replies]
    steps, rule = _history(), Memory("", "preferences", "", "project")
    trials = {text: guarding.trial(rule, text, steps) for texts in proposed for text in texts}
    offered = {text: each.holds for text, each in trials.items() if not each.is_nuisance}
    for text, each in trials.items():
        yield f"Holds of `{text}`", len(each.holds), "not offered" * each.is_nuisance
    yield f"Topics with a proposal, of {len(topics)}", sum(map(bool, proposed)), ""
    guarded = [
        (tellings, [hold for text in texts for hold in offered.get(text, ())])
        for tellings, texts in zip(topics, proposed, strict=True)
        if texts & offered.keys()
    ]
    yield "Topics with a guard that is offered", len(guarded), ""
    later = [(each, holds) for tellings, holds in guarded for each in tellings[TELLINGS:]]
    yield "Later repeats of all topics", sum(len(each[TELLINGS:]) for each in topics), ""
    yield "  of the topics with a guard", len(later), ""
    met = sum(any(_precedes(hold, each) for hold in holds) for each, holds in later)
    yield "  that came after a hold in their session", met, ""
    every = {hold for holds in offered.values() for hold in holds}
    wanted = {h for told, holds in guarded for h in holds if any(_precedes(h, t) for t in told)}
    yield "Holds", len(every), ""
    yield "  in vain: the user did not raise it later in that session", len(every - wanted), ""
    yield "Holds in an average session", len(every) / len({s.session for s in steps}), "<= 2"


def _precedes(hold: guarding.Step, telling: dict) -> bool:
    return hold.session == telling["session"] and hold.ts <= _ms(telling)


def _proposals(reply: str) -> set[str]:
    found = set()
    for rule in object_in(reply, user_rules._SCHEMA).get("new", []):
        if rule.get("chance", 0.5) >= user_rules._LEAST_CHANCE:
            with suppress(Problem):
                found.add(guards.checked(rule.get("guard", "")))
    return found - {""}


def _history() -> list[guarding.Step]:
    history = write_history(project := Path.home() / "project")
    subprocess.run(["mc-hooks", "extract", history, "--yes"], check=True, capture_output=True)
    with open_store(Settings()) as db:
        return guarding.history(db, projects.find(db, Place(str(project))), sessions=10_000)


def write_prompts(folder: Path, topics: list[list[dict]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, tellings in enumerate(topics, 1):
        said = [
            user_rules.Said(
                Observation("", "message", "", _ms(each), "", session=each["session"]),
                one_line(each["text"], 700),
                "",
            )
            for each in tellings[:TELLINGS]
        ]
        (folder / f"{number}.prompt.txt").write_text(user_rules._prompt([], said), "utf-8")


def _topics() -> list[list[dict]]:
    return [sorted(topic["occurrences"], key=_ms) for topic in load("repeats.jsonl")]


def _ms(telling: dict) -> int:
    return int(datetime.fromisoformat(telling["ts"]).timestamp() * 1000)
