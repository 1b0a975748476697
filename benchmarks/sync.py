"""Sync and teams on a real PostgreSQL server."""

import json
import multiprocessing
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import generate
from benchmarks.rig import Figure, ratio, seconds, wait_for_worker
from mc_hooks.app import App
from mc_hooks.app.opening import open_store
from mc_hooks.base import clock
from mc_hooks.base.project import Place
from mc_hooks.base.records import REMEMBERED, USER, Evidence
from mc_hooks.features.sync import rounds, team_hub
from mc_hooks.memory import statements
from mc_hooks.store import ledger, projects
from tests import postgres
from tests.kit import Chat

MEMBERS, ROUNDS, AT_ONCE = 50, 5, 2


def measure() -> Iterator[Figure]:
    with postgres.running(durable=True) as server:
        yield from _many_members(_Team(server, "crowd"))
        yield from _hooks(_Team(server, "hooks"))
        yield from _sizes(_Team(server, "small"), _Team(server, "large"))


def _sizes(small: "_Team", large: "_Team") -> Iterator[Figure]:
    small.fill("ana", 1000)
    large.fill("ana", 50_000)
    large.run("ana", "export", "all.jsonl")
    imported = large.run("by-import", "import", "all.jsonl")
    key = json.loads((large.folder / "ana" / "hubs.json").read_text())["key"]
    own = large.run("by-sync", "sync", "setup", large.url, "--key", key, "--yes")
    joined = large.run("ben", "team", "join", large.add("ben"), "--yes")
    assert [large.count(name) for name in ("by-import", "by-sync", "ben")] == [50_000] * 3
    yield "A new machine takes in 50,000 memories, against import", own / imported, "<= 1"
    yield "A new member takes in 50,000 memories, against import", joined / imported, "<= 1"
    yield "  Seconds for that import", imported, "none"
    large.fill("ana", 50_000)
    idle = ratio(partial(large.run, "ana", "sync"), partial(small.run, "ana", "sync"), 9)
    yield "Nothing new on both hubs, 100,000 memories against 1,000", idle, "<= 1.5"
    yield "  Seconds at 100,000", large.run("ana", "sync"), "none"


class _Team:
    """A database that is a team's hub and a person's own, and a checkout of the project."""

    def __init__(self, server: postgres.Server, name: str) -> None:
        postgres.run_sql(server.url("postgres", "root"), f"CREATE DATABASE {name} OWNER admin")
        self.url, self.folder = server.url(name), Path.home() / name
        (self.folder / ".git").mkdir(parents=True)
        (self.folder / ".git" / "config").write_text('[remote "origin"]\nurl = git@a.example:b\n')
        team_hub.initialise(self.url)

    def add(self, member: str) -> str:
        return team_hub.add_member(self.url, member, [])[0]

    def use(self, machine: str) -> None:
        os.environ["MC_HOOKS_HOME"] = str(self.folder / machine)
        os.chdir(self.folder)

    def run(self, machine: str, *arguments: str) -> float:
        self.use(machine)
        start = time.perf_counter()
        subprocess.run(["mc-hooks", *arguments], capture_output=True, check=True)
        return time.perf_counter() - start

    def count(self, machine: str) -> int:
        self.use(machine)
        with open_store() as db:
            return int(ledger.counts(db)["memories"])

    def learn(self, machine: str, texts: list[str]) -> None:
        self.use(machine)
        with open_store() as db, db.transaction():
            project = projects.register(db, Place(str(self.folder)))
            for text in texts:
                evidence = Evidence(clock.now(), REMEMBERED, quote=text, speaker=USER)
                statements.keep(db, "decisions", {"content": text}, evidence, project, None)

    def fill(self, member: str, count: int) -> None:
        self.learn(member, [generate.prose(16) for _ in range(count)])
        self.run(member, "team", "join", self.add(member), "--yes")
        self.run(member, "sync", "setup", self.url, "--yes")


def _many_members(team: _Team) -> Iterator[Figure]:
    """Each is a process with a store of its own. They start together, and sync as they learn."""
    forking = multiprocessing.get_context("fork")
    together = forking.Barrier(MEMBERS, timeout=600)

    def sync() -> None:
        with open_store() as db:
            assert not rounds.run(db)[0].error

    def work(name: str, url: str) -> None:
        team.use(name)
        with App() as app:
            app.join_team(Place(str(team.folder)), url, lambda _: True, manual=False)
        together.wait()
        for turn in range(ROUNDS):
            team.learn(name, [f"Fact {turn}.{number} of {name}." for number in range(AT_ONCE)])
            sync()
        together.wait()
        sync()

    names = [f"member{number}" for number in range(MEMBERS)]
    members = [forking.Process(target=work, args=(name, team.add(name))) for name in names]
    for member in members:
        member.start()
    for member in members:
        member.join()
    wrong = sum(abs(MEMBERS * ROUNDS * AT_ONCE - team.count(name)) for name in names)
    yield f"Memories lost or doubled, {MEMBERS} members writing at once", wrong, "0"
    yield "Members whose exchange failed", sum(bool(m.exitcode) for m in members), "0"


def _hooks(team: _Team) -> Iterator[Figure]:
    """The same store, with its hubs and without."""
    team.fill("ana", 1000)
    hubs, chat = team.folder / "ana" / "hubs.json", Chat(team.folder)
    configured = hubs.read_text()

    def timed(command: str, event: dict[str, str], *, with_hubs: bool) -> Callable[[], float]:
        def once() -> float:
            hubs.write_text(configured) if with_hubs else hubs.unlink(missing_ok=True)
            taken = seconds(command, stdin=json.dumps(event))
            wait_for_worker()
            return taken

        return once

    for command, name in (
        ("mc-hook-recall", "SessionStart"),
        ("mc-hook-recall", "UserPromptSubmit"),
        ("mc-hook-observe", "Stop"),
    ):
        event = chat.turn("Hello.").event(name) | {"prompt": generate.prose(30)}
        sides = (timed(command, event, with_hubs=each) for each in (True, False))
        yield f"{name} hook with both hubs, against none", ratio(*sides, 9), "about 1"
    hubs.write_text(configured)
