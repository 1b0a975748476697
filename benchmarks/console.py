"""Each console page's time at 100,000 memories and 1,000,000 observations, over a hundredth."""

import os
import random
import time
from bisect import bisect
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from itertools import accumulate
from pathlib import Path

from benchmarks.rig import Figure, scratch_home
from mc_hooks.app.opening import open_store
from mc_hooks.base import clock
from mc_hooks.base.records import CATEGORIES, TRANSCRIPT, Evidence, Memory, Observation, fingerprint
from mc_hooks.features import vault
from mc_hooks.features.sources import declared
from mc_hooks.features.vault import tables
from mc_hooks.memory import statements
from mc_hooks.recall import injected
from mc_hooks.store import ledger, memories, observations, projects
from mc_hooks.store import sessions as summaries
from mc_hooks.store.changes import Cursor
from mc_hooks.store.db import Store
from tests.serving import Server

SESSIONS = 10_000
"""Each has 80 messages, 20 log lines and 10 memories. They are spread over three years."""
SPAN = 1095 * clock.DAY
RUNS = 25

_LONG_AGO = f"{clock.now() - SPAN * 9 // 10}_0"
# A small store adds the ranked search to a list at once, and a large one afterwards.
# These pages set `ranked`, so that like is compared with like.
PAGES = {
    "memories": "/",
    "memories, deep page": f"/?from={_LONG_AGO}",
    "memories, any status in the main project": "/?status=any&project=main",
    "memories, a small project": "/?project=small",
    "memories, filters that match nothing": "/?project=main&category=facts&status=done",
    "memories, pinned": "/?status=pinned",
    "search, one letter": "/?q=c&ranked=0",
    "search, half a common word": "/?q=chec&ranked=0",
    "search, a word in 40% of memories": "/?q=checkout&ranked=0",
    "search, three common words": "/?q=checkout+deploy+cache&ranked=0",
    "search, a rare word": "/?q=zeppelin&ranked=0",
    "search, no match": "/?q=checkout+xylophone&ranked=0",
    "search, deep page": "/?q=checkout&from=0_200&ranked=0",
    "search, a common word in a small project": "/?q=checkout&project=small&ranked=0",
    "search, a common word, one category": "/?q=deploy&category=decisions",
    "search, a common word, old decisions": "/?q=deploy&status=superseded&category=decisions",
    "search, a common word that a large project lacks": "/?q=invoice&project=main&ranked=0",
    "ranked search, a rare word": "/?q=zeppelin&ranked=10",
    "ranked search, a word in half of all messages": "/?q=checkout&ranked=10",
    "one memory, pinned": "/item?id=m1-1",
    "one memory, often recalled": "/item?id=m50-0",
    "one memory, never recalled": "/item?id=m20-0",
    "forget, the question": "/forget?id=m50-0",
    "move, the question": "/many?action=move&id=m50-0&id=m50-1",
    "add a memory": "/new",
    "review": "/review",
    "preview of an opening": "/preview?project=main",
    "preview of a prompt": "/preview?project=main&text=why+did+the+zeppelin+release+fail",
    "rules": "/rules",
    "entities": "/entities",
    "entities, search": "/entities?q=d",
    "entities, deep page": "/entities?from=r",
    "timeline of the busiest entity": "/entity?name=checkout",
    "timeline, deep page": f"/entity?name=checkout&from={_LONG_AGO}",
    "timeline of a middling entity": "/entity?name=release",
    "sources": "/sources",
    "recent events": "/source?name=logs",
    "recent events, deep page": "/source?name=logs&from=log10-0",
    "sessions": "/sessions",
    "sessions, deep page": f"/sessions?from={_LONG_AGO}",
    "sessions, a small project": "/sessions?project=small",
    "sessions, search": "/sessions?q=checkout&ranked=0",
    "sessions, search with no match": "/sessions?q=xylophone&ranked=0",
    "one session": "/session?id=s50",
    "health": "/health",
}


def measure() -> list[Figure]:
    homes = [Path.home() / "large", Path.home() / "small"]
    for home, sessions in zip(homes, (SESSIONS, SESSIONS // 100), strict=True):
        build(home, sessions)
    return compare(*homes)


def compare(*homes: Path) -> list[Figure]:
    """The fastest of several requests to each real server, taken in turns."""
    with ExitStack() as stack:
        timers = []
        for home in homes:
            os.environ["MC_HOOKS_HOME"] = str(home)
            server = stack.enter_context(Server())
            connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", server.port)))
            timers.append(partial(_milliseconds, connection, server.token))
        figures = []
        for name, path in PAGES.items():
            times = RUNS // 8 if name.startswith("ranked") else RUNS
            runs = [[timer(path) for timer in timers] for _ in range(times)]
            large, small = map(min, zip(*runs, strict=True))
            figures.append((f"{name} ({small:.1f} and {large:.1f} ms)", large / small, "at most 3"))
        return figures


def build(home: Path, sessions: int) -> None:
    os.environ["MC_HOOKS_HOME"] = str(home)
    declared.add("logs", "webhook", {})
    writer, start = _Writer(sessions), clock.now() - SPAN
    with open_store() as db, db.transaction():
        db.execute("PRAGMA cache_size = -500000")
        for number in range(sessions):
            writer.session(db, number, start + SPAN * number // sessions)
        db.execute("UPDATE calls SET ts = ? + ? * (rowid - 1) / ?", (start, SPAN, sessions))
        for number in range(10):
            db.insert("pins", {"id": f"m{number}-1"})
        Cursor(db, "summaries").move()
        _skip_vault(db)


def _skip_vault(db: Store) -> None:
    """No page reads the vault, and writing one of this size would take minutes."""
    tables.begin(db, vault.root(db))
    Cursor(db, "vault").move()
    tables.set_tidy(db)
    db.execute("UPDATE vault_notes SET needs = NULL")


class _Writer:
    """Words and entities follow Zipf's law. One project has most sessions, and one has two."""

    def __init__(self, sessions: int) -> None:
        self.random = random.Random(1)
        letters = "abcdefghijklmnopqrstuvw"
        made_up = ["".join(self.random.choices(letters, k=7)) for _ in range(20_000)]
        self.words = ["checkout", "deploy", "cache", "queue", *made_up[:5], "release", *made_up[5:]]
        self.weights = list(accumulate(1 / (rank + 2) for rank in range(len(self.words))))
        self.entities = sessions

    def pick(self, count: int, among: int = 20_000) -> list[str]:
        top = self.weights[among - 1]
        ranks = (bisect(self.weights, self.random.random() * top) for _ in range(count))
        return [self.words[rank] for rank in ranks]

    def session(self, db: Store, number: int, ts: int) -> None:
        id_ = f"s{number}"
        name = "small" if number in (3, 4) else "main" if number % 3 else f"side{number % 60}"
        project = projects.register_named(db, name)
        summaries.save(db, summaries.Capsule(id_, ts, project=project, turns=80))
        said = [
            Observation(
                f"o{number}-{turn}", "message", " ".join(self.pick(20)), ts + turn, TRANSCRIPT,
                session=id_, repo=project, role=("assistant", "user")[turn % 2], turn=turn,
            )
            for turn in range(1, 81)
        ]  # fmt: skip
        logs = [
            Observation(
                f"log{number}-{line}", "message", " ".join(self.pick(8)), ts + line, "logs",
                key=f"service={service}", labels={"service": service, "level": "info"},
            )
            for line, service in enumerate(self.pick(20, 8))
        ]  # fmt: skip
        observations.add(db, *said, *logs)
        links = [self.pick(2, self.entities) for _ in range(3)]
        extraction = {"relationships": [{"source": one, "target": other} for one, other in links]}
        statements.mention(db, extraction, origin=id_, project=project, ts=ts)
        ledger.record_call(db, "haiku", (9000, 400), 0.011)
        title, done = (" ".join(self.pick(length)) for length in (6, 30))
        summary = summaries.Summary(
            session=id_,
            project=project,
            branch=None,
            agent="claude-code",
            opened=ts,
            active=ts + 80,
            title=title,
            content=f"Done: {done}",
            files=[],
            topics=[],
            by_model=True,
        )
        summaries.save_summary(db, id_, summary)
        for index in range(10):
            self.memory(db, f"m{number}-{index}", said[8 * index])
        if ts > clock.now() - injected.KEEP_DAYS * clock.DAY:
            given = ["m50-0", *(f"m{number - 1}-{index}" for index in range(10))]
            for _ in range(3):
                reasons = dict.fromkeys(given[self.random.randrange(2) :], "shares rare words")
                injected.Context(id_).record("UserPromptSubmit", "prompt", reasons, 900)

    def memory(self, db: Store, id_: str, said: Observation) -> None:
        extra = ["invoice"] * (said.repo != "main") + ["zeppelin"] * id_.startswith("m7-")
        memory = Memory(
            id_, self.random.choice(CATEGORIES), " ".join(self.pick(10) + extra), "project",
            said.repo, ts=said.ts, status="superseded" if self.random.random() < 0.2 else "current",
        )  # fmt: skip
        quote = said.content[:40]
        evidence = Evidence(said.ts, "haiku", True, said.id, quote, said.role, said.session)
        named = set(self.pick(2, self.entities))
        entry = memories.Entry(memory, fingerprint(memory.content), [evidence], entities=named)
        memories.save(db, id_, {id_}, [entry])


def _milliseconds(connection: HTTPConnection, token: str, path: str) -> float:
    connection.close()  # The server drops one that is idle while the other store is slow.
    connection.connect()
    start = time.perf_counter()
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    body = response.read()
    assert response.status == 200, body
    return 1000 * (time.perf_counter() - start)


if __name__ == "__main__":
    with scratch_home():
        for label, figure, target in measure():
            print(f"{label:<66} {figure:5.2f}  {target}")
