"""Three stores that exchange changes in any order end with what the user meant."""

import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from mc_hooks.app.opening import open_store
from mc_hooks.base import clock
from mc_hooks.base.project import Place
from mc_hooks.base.records import Evidence, fingerprint
from mc_hooks.memory import apply, corrections, forget, statements, teammates
from mc_hooks.store import changes as log
from mc_hooks.store import memories, projects
from tests.kit import make_repo

REMOTE = "git@example.com:acme/shop.git"
ACTIONS = [
    "state",
    "state",
    "repeat",
    "reword",
    "reword",
    "rescope",
    "weigh",
    "guard",
    "pin",
    "unpin",
    "close",
    "retire",
    "reopen",
    "reopen",
    "replace",
    "retract",
    "forget",
    "exchange",
    "exchange",
    "exchange",
]


@dataclass
class Meant:
    """What the user last said about one memory, field by field."""

    content: str
    window: str
    scope: str = "project"
    importance: int = 5
    guard: str = ""
    pinned: bool = False
    done: bool = False
    retired: bool = False
    gone: bool = False
    touched: bool = False
    replaced: bool = False

    @property
    def status(self):
        ends = {"superseded": self.replaced, "retired": self.retired, "done": self.done}
        return next((name for name, holds in ends.items() if holds), "current")


class World:
    """Time moves on by a second with each step, and is the same on every machine."""

    def __init__(self, root, monkeypatch, dice):
        self.place, self.patch, self.dice = (
            Place(str(make_repo(root / "shop", REMOTE))),
            monkeypatch,
            dice,
        )
        self.homes = [Path(tempfile.mkdtemp(dir=root)) for _ in range(3)]
        self.now, self.meant, self.secrets = 1_800_000_000_000, {}, []
        self.project = None
        monkeypatch.setattr(clock, "now", lambda: self.now)

    def store(self, number):
        self.patch.setenv("MC_HOOKS_HOME", str(self.homes[number]))
        return open_store()

    def exchange(self, source, target):
        """Shuffled, in small batches, and with some changes twice."""
        with self.store(source) as db:
            changes = log.select(db, "1")
        changes += self.dice.sample(changes, len(changes) // 4)
        self.dice.shuffle(changes)
        with self.store(target) as db:
            for start in range(0, len(changes), 5):
                apply.receive(db, changes[start : start + 5])

    def step(self, action, number):
        self.now += 1000
        if action == "exchange":
            return self.exchange(number, (number + self.dice.choice([1, 2])) % 3)
        with self.store(number) as db:
            with db.transaction():
                self.project = projects.register(db, self.place)
            if action == "state":
                return self.state(db)
            unless = "status = 'current'" if action == "reopen" else "status = 'superseded'"
            living = "status != 'forgotten' AND wording_of IS NULL"
            listed = memories.select(db, f"{living} AND NOT {unless} ORDER BY seq")
            if known := [(m, meant) for m in listed if not (meant := self.meant_for(db, m)).gone]:
                getattr(self, action)(db, *self.dice.choice(known))
        return None

    def meant_for(self, db, memory):
        return next(self.meant[id_] for id_ in memories.all_ids(db, memory.id) if id_ in self.meant)

    def say(self, db, content, window):
        with db.transaction():
            evidence = Evidence(self.now, "model", quote=content, window=window)
            item = {"content": content, "scope": "project"}
            return statements.keep(db, "commitments", item, evidence, self.project, None)

    def state(self, db):
        meant = Meant(f"Ship word{self.now}x.", f"w{self.now}")
        memory = self.say(db, meant.content, meant.window)
        self.meant[memory.id] = meant
        return memory

    def repeat(self, db, memory, meant):
        """On any machine, which may not have the memory yet and so makes a duplicate."""
        if not meant.replaced and meant.scope == "project" and not meant.touched:
            with self.store(self.dice.randrange(3)) as other:
                with other.transaction():
                    projects.register(other, self.place)
                self.meant.setdefault(self.say(other, meant.content, f"w{self.now}").id, meant)
            meant.done, meant.touched, meant.window = False, True, None
            for source, target in ((0, 1), (1, 2), (2, 0), (0, 1)) * 2:
                self.exchange(source, target)

    def reword(self, db, memory, meant):
        meant.content, meant.touched = f"Ship word{self.now}x.", True
        corrections.edit(db, memory.id, content=meant.content)

    def rescope(self, db, memory, meant):
        if not meant.replaced and meant.window != "claims":
            meant.scope = "global" if memory.scope == "project" else "project"
            meant.touched = True
            corrections.edit(db, memory.id, scope=meant.scope, place=self.place)

    def weigh(self, db, memory, meant):
        meant.importance, meant.touched = memory.importance % 10 + 1, True
        corrections.edit(db, memory.id, importance=meant.importance)

    def guard(self, db, memory, meant):
        meant.guard, meant.touched = f"git {self.now}", True
        corrections.edit(db, memory.id, guard=meant.guard)

    def pin(self, db, memory, meant):
        if memory.status == "current":
            meant.pinned = meant.touched = True
            corrections.pin(db, memory.id)

    def unpin(self, db, memory, meant):
        meant.pinned &= not corrections.unpin(db, memory.id)

    def close(self, db, memory, meant):
        meant.done = meant.touched = True
        corrections.close(db, memory.id)

    def retire(self, db, memory, meant):
        meant.retired = meant.touched = True
        corrections.retire(db, memory.id)

    def reopen(self, db, memory, meant):
        meant.done = meant.retired = meant.replaced = False
        meant.window, meant.touched = "claims", True
        corrections.reopen(db, memory.id)

    def replace(self, db, memory, meant):
        if meant.scope == "project":
            heir = self.state(db)
            self.meant[heir.id].window, self.meant[heir.id].touched = "claims", True
            meant.replaced = True
            with db.transaction():
                statements.replace(db, heir.id, memory.id)

    def retract(self, db, memory, meant):
        if not meant.touched:
            meant.gone, before = True, log.new(db, "retracted", "").clock
            apply.record(db, "retracted", memory.id, {"window": meant.window, "before": before})

    def forget(self, db, memory, meant):
        meant.gone = True
        self.secrets += [meant.content, memory.content]
        forget.forget(db, forget.select_ids(db, memory.id))


@pytest.mark.parametrize("seed", range(8))
def test_three_stores_end_with_what_the_user_meant(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    world = World(tmp_path, monkeypatch, dice)
    for action in ["state", "state", "exchange", *dice.choices(ACTIONS, k=45)]:
        world.step(action, dice.randrange(3))
    for source, target in ((0, 1), (1, 2), (2, 0), (0, 1)) * 2:
        world.exchange(source, target)
    expected = {
        m.content: (m.status, m.scope, m.importance, m.guard, m.pinned)
        for m in world.meant.values()
        if not m.gone
    }
    for number, home in enumerate(world.homes):
        with world.store(number) as db:
            found = memories.select(db, "status != 'forgotten' AND wording_of IS NULL")
            pinned = memories.pinned(db)
        assert len(found) == len(expected)
        assert {
            m.content: (m.status, m.scope, m.importance, m.guard, m.id in pinned) for m in found
        } == expected
        stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
        assert [text for text in world.secrets if text.split()[1].encode() in stored] == []


def test_a_cursor_on_the_log_sees_each_version_of_a_teammates_memory():
    with open_store() as db:
        for text in ("Staging uses port 8080.", "Staging uses port 8081."):
            log.Cursor(db, "test").move()
            data = {"fingerprint": fingerprint(text), "category": "facts", "scope": "global"}
            data |= {"importance": 5, "confidence": 1, "extractor": "team", "verified": True}
            with db.transaction():
                teammates.put(db, "t1", "ana", 1, data, {"content": text})
            apply.catch_up(db)
            assert log.Cursor(db, "test").changed() == [("stated", "t1")]
        assert [change.words for change in log.about(db, ["t1"])] == [{"content": text}]


def test_a_teammates_memory_can_be_retired_and_reopened():
    text = "Staging uses port 8080."
    data = {"fingerprint": fingerprint(text), "category": "facts", "scope": "global"}
    data |= {"importance": 5, "confidence": 1, "extractor": "team", "verified": True}
    with open_store() as db:
        with db.transaction():
            teammates.put(db, "t1", "ana", 1, data, {"content": text})
        apply.catch_up(db)
        assert corrections.retire(db, "t1").status == "retired"
        assert corrections.reopen(db, "t1").status == "current"
