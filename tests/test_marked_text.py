"""Marked text under every origin is found just where the rules allow, whatever is done to it.

Ana has a laptop and a desktop with a hub between them, and is in a team with Ben. Every mark is a
word of its own, which is looked for in every byte of each machine and hub.
"""

import random
import re
from contextlib import chdir
from dataclasses import dataclass, field
from itertools import chain
from subprocess import CompletedProcess

import pytest
from click.testing import CliRunner

from mc_hooks.cli import cli
from mc_hooks.features.sync.hubs import Folder
from mc_hooks.features.sync.sealing import Sealed
from tests.kit import Chat, git, item, make_repo, section
from tests.machines import REMOTE, Machine
from tests.other_stores import auto_memory
from tests.postgres import needs_postgres, run_sql

pytestmark = [needs_postgres, pytest.mark.slow]

AS_AGENT = {"CLAUDE_CODE_SESSION_ID": "a-session"}
PLANTS = {
    # Its origin, the scope that a model asks for, the scope that it gets, and whether a team
    # gets it unasked while it is the project's.
    "typed": ("user", "project", "project", True),
    "typed for everywhere": ("user", "global", "global", True),
    "typed at length": ("user", "global", "project", True),
    "typed as a commitment": ("user", "project", "project", False),
    "typed in another project": ("user", "project", "project", False),
    "typed under another remote": ("user", "project", "project", False),
    "answered": ("assistant", "global", "project", False),
    "pasted": ("outside", "global", "project", False),
    "read on a page": ("outside", "global", "project", False),
    "scripted": ("unattended", "global", "project", False),
    "seen to fix": ("assistant", "global", "project", True),
    "saved": ("user", None, "project", True),
    "saved by the agent": ("assistant", None, "project", False),
    "imported": ("outside", None, "project", False),
}
CATEGORIES = {"typed as a commitment": "commitments", "seen to fix": "bugs_fixed"}


@dataclass(eq=False)
class Mark:
    """A memory as the rules say that it must be."""

    text: str
    how: str
    origin: str
    scope: str
    goes_unasked: bool
    machine: Machine = field(repr=False)
    """The last that changed it."""
    id: str = ""
    status: str = "current"
    chosen: bool | None = None
    """What `share` or `unshare` last said of it."""
    replaced: "Mark | None" = field(default=None, repr=False)
    earlier: list[str] = field(default_factory=list)
    chat: Chat | None = field(default=None, repr=False)
    heard_on: Machine | None = field(default=None, repr=False)
    echoes: dict[str, Machine] = field(default_factory=dict, repr=False)
    """A word of each exchange that said or repeated it, and where that was."""
    aside: str = ""
    """A word of another exchange in its session."""

    @property
    def is_kept_back(self):
        if self.chosen is None:
            return bool(self.replaced and self.replaced.is_kept_back)
        return not self.chosen

    @property
    def is_shared(self):
        unasked = self.goes_unasked and self.scope == "project" and not self.is_kept_back
        return self.status == "current" and (unasked if self.chosen is None else self.chosen)


class Quick(Machine):
    """Its commands run in this process, because there are hundreds of them."""

    def _run(self, command, stdin, cwd, env, fork=False):
        if command[0] != "mc-hooks":
            return super()._run(command, stdin, cwd, env, fork)
        with chdir(cwd or self.folder):
            env = {"MC_HOOKS_HOME": str(self.home)} | (env or {})
            result = CliRunner().invoke(cli, command[1:], env=env, catch_exceptions=False)
        return CompletedProcess(command, result.exit_code, result.stdout, result.stderr)


class World:
    def __init__(self, root, admin, dice, with_conversations):
        self.root, self.admin, self.dice = root, admin, dice
        self.with_conversations = with_conversations
        self.laptop, self.desktop, self.ben = (Quick(root / n) for n in ("one", "two", "ben"))
        self.own = [self.laptop, self.desktop]
        self.notes = make_repo(root / "notes")
        self.words, self.marks, self.bens = [], [], {}
        self.hidden, self.taken_back, self.unsettled = set(), set(), set()
        self.laptop("team", "init", admin)
        self.laptop("sync", "setup", root / "hub", "--yes")
        self.key = self.laptop.key()
        self.desktop("sync", "setup", root / "hub", "--key", self.key, "--yes")
        for name, machines in (("ana", self.own), ("ben", [self.ben])):
            url = self.ben.json("team", "add", name, "--admin", admin)["url"]
            for machine in machines:
                machine("team", "join", url, "--yes")
        for machine in self.own if with_conversations else ():
            machine("config", "set", "sync-conversations", "true")

    def word(self):
        self.words.append("".join(self.dice.choices("bcdfghjkmnpqrtvwxz", k=10)))
        return self.words[-1]

    def sentence(self):
        return f"Use {self.word()} for {self.word()}."

    def extraction(self, prompt):
        """A model that keeps every marked sentence, and repeats it wherever it can."""
        reply = {"decisions": [], "commitments": [], "bugs_fixed": [], "entities": []}
        found = list(dict.fromkeys(re.findall(r"Use \w{10} for \S+\.", section(prompt))))
        for text in found:
            name = text.split()[1]
            how = next((m.how for m in self.marks if name in " ".join([m.text, *m.earlier])), "")
            scope = PLANTS.get(how, PLANTS["typed"])[1]
            reply[CATEGORIES.get(how, "decisions")].append(item(text, scope=scope, cues=name))
            reply["entities"].append({"name": name, "entity_type": "tool", "context": text})
        return reply | {"summary": {"title": "Some work", "goal": " ".join(found)}}

    def plant(self, how):
        origin, _, scope, goes = PLANTS[how]
        machine = self.dice.choice(self.own)
        self.marks.append(mark := Mark(self.sentence(), how, origin, scope, goes, machine))
        self.unsettled.add(mark)
        if how == "imported":
            (auto_memory(machine.folder) / "note.md").write_text(mark.text)
            machine("import", "--from", "auto-memory", "--yes")
        elif how.startswith("saved"):
            machine("remember", mark.text, env=AS_AGENT if origin == "assistant" else None)
        else:
            self.converse(mark, machine)
        return mark

    def converse(self, mark, machine):
        how, text = mark.how, mark.text
        mark.heard_on, mark.aside, echo = machine, self.word(), self.word()
        mark.echoes[echo] = machine
        mark.chat = chat = Chat(self.notes if "another project" in how else machine.folder)
        marks = {"entrypoint": "sdk-cli"} if how == "scripted" else {}
        chat.user(f"Sort {mark.aside}. <private>{self.word()}</private>", **marks).assistant("Ok.")
        prompt = {"typed at length": f"{text}\nThat is all.", "pasted": f"See:\n```\n{text}\n```"}
        is_answer = how in ("answered", "read on a page", "seen to fix")
        chat.user("Go on." if is_answer else prompt.get(how, text), **marks)
        if how == "read on a page":
            chat.tool("WebFetch", {"url": "https://example.com"}, text)
        if how == "seen to fix":
            chat.tool("Bash", {"command": "make test"}, "Exit code 1\nerror: it broke", True)
            chat.tool("Bash", {"command": "make test"}, "ok")
        chat.assistant(f"{text if is_answer else 'Noted.'} Then {echo}.")
        if "another remote" in how:
            git(machine.folder, "remote", "set-url", "origin", "https://example.org/rival/app.git")
        machine.hook(chat.event())
        git(machine.folder, "remote", "set-url", "origin", f"https://{REMOTE}.git")

    def pick(self, suits=lambda mark: mark.status == "current"):
        """A memory, and a machine that knows how it stands."""
        mark = self.dice.choice([m for m in self.marks if m.id and suits(m)])
        if mark not in self.unsettled:
            mark.machine = self.dice.choice(self.own)
        self.unsettled.add(mark)
        return mark, mark.machine

    def reword(self):
        mark, machine = self.pick()
        mark.earlier.append(mark.text)
        mark.text, mark.origin = self.sentence(), "user"
        mark.goes_unasked = not re.search("commitment|another|imported", mark.how)
        machine("edit", mark.id, "--content", mark.text)

    def let_the_agent_reword(self):
        mark, machine = self.pick(lambda m: m.status == "current" and m.scope == "project")
        mark.earlier.append(mark.text)
        mark.text, mark.goes_unasked = self.sentence(), False
        mark.origin = "assistant" if mark.origin == "user" else mark.origin
        machine("edit", mark.id, "--content", mark.text, env=AS_AGENT)

    def repeat(self):
        """The assistant says a few again in later sessions, where no model keeps them."""
        for mark in self.dice.sample([m for m in self.marks if "another" not in m.how], 6):
            machine, echo = self.dice.choice(self.own), self.word()
            mark.echoes[echo] = machine
            chat = Chat(machine.folder).turn(f"What of {echo}?", f"We {mark.text.lower()}")
            machine.hook(chat.event())

    def confirm(self):
        """As keeping it in a review does."""
        mark, machine = self.pick(lambda m: m.status == "current" and m.origin != "user")
        machine("edit", mark.id, "--content", mark.text)

    def replace(self):
        old, machine = self.pick(lambda m: m.status == "current" and "another" not in m.how)
        new = Mark(self.sentence(), old.how, "user", old.scope, "commit" not in old.how, machine)
        new.how = new.how.replace("imported", "saved")
        new.id = machine.remember(new.text, "--replaces", old.id)
        old.status, new.replaced = "superseded", old
        self.marks.append(new)
        self.unsettled.add(new)

    def move(self):
        mark, machine = self.pick(lambda m: m.status == "current" and "another" not in m.how)
        mark.scope = "project" if mark.scope == "global" else "global"
        machine("edit", mark.id, "--scope", mark.scope)

    def retire(self):
        mark, machine = self.pick()
        mark.status = "retired"
        machine("retire", mark.id)

    def reopen(self):
        if any(mark.status in ("retired", "superseded") for mark in self.marks):
            mark, machine = self.pick(lambda m: m.status in ("retired", "superseded"))
            mark.status = "current"
            machine("reopen", mark.id)

    def share(self):
        mark, machine = self.pick(lambda m: m.status == "current" and "another" not in m.how)
        mark.chosen = True
        machine("share", mark.id)

    def unshare(self):
        mark, machine = self.pick(lambda m: m.is_shared)
        mark.chosen = False
        machine("unshare", mark.id)

    def forget(self, suits=lambda mark: True):
        """Either machine may do it, even one that has not heard of the last edit."""
        mark, _ = self.pick(
            lambda m: m.status != "forgotten" and m not in self.unsettled and suits(m)
        )
        if self.dice.random() < 0.5 and mark.status == "current":
            mark.machine("edit", mark.id, "--content", self.sentence())
        mark.status, mark.echoes = "forgotten", {}
        self.dice.choice(self.own)("forget", mark.id, "--yes")

    def forget_part_of_a_session(self):
        self.forget(lambda mark: mark.chat)

    def forget_a_session(self):
        mark, _ = self.pick(lambda m: m.chat and m.status != "forgotten")
        mark.status, mark.echoes, mark.aside = "forgotten", {}, ""
        self.dice.choice(self.own)("forget", "--session", mark.chat.session, "--yes")

    def mask(self):
        mark, machine = self.pick(lambda m: m.status == "current" and "[" not in m.text)
        secret = mark.text.split()[-1].rstrip(".")
        mark.text = mark.text.replace(secret, "[masked]")
        machine("config", "set", "secret-patterns", secret)
        machine("mask", "--yes")

    def extract_again(self):
        for machine in self.own:
            chats = [mark.chat.path for mark in self.marks if mark.heard_on is machine]
            machine("extract", *chats, "--again", "--yes")

    def import_an_old_export(self):
        self.laptop("import", self.root / "old.jsonl", "--yes")

    def merge_projects(self):
        machine = next(m.heard_on for m in self.marks if "another project" in m.how)
        machine("projects", "merge", self.notes, machine.folder)

    def let_ben_correct(self):
        id_ = self.dice.choice(sorted(self.bens))
        self.bens[id_].append(self.sentence())
        self.ben("edit", id_, "--content", self.bens[id_][-1])

    def let_ben_take_one_back(self):
        self.taken_back.add(id_ := self.dice.choice(sorted(self.bens)))
        self.ben("unshare", id_)

    def hide_one_of_bens(self):
        self.settle()
        self.hidden.add(id_ := self.dice.choice(sorted(self.bens.keys() - self.taken_back)))
        machine = self.dice.choice(self.own)
        machine("forget", machine.id_of(self.bens[id_][-1]), "--yes")

    def settle(self):
        for machine in (self.ben, *self.own, *self.own, self.ben):
            assert not any(hub["waiting"] for hub in machine.json("sync")["hubs"])
        self.unsettled.clear()

    def check(self):
        self.settle()
        living = [mark for mark in self.marks if mark.status != "forgotten"]
        shared = [mark.text for mark in living if mark.is_shared]
        bens = {id_: texts[-1] for id_, texts in self.bens.items() if id_ not in self.taken_back}
        kept = [text for mark in living for text in (mark.text, *mark.earlier)]
        for machine in self.own:
            listed = {m["content"]: m for m in machine.json("list", "--all", "--history")}
            theirs = [text for id_, text in bens.items() if id_ not in self.hidden]
            assert listed.keys() - {"[redacted]"} == {*kept, *theirs}
            for mark in living:
                found = listed[mark.text]
                assert (found["status"], found["scope"]) == (mark.status, mark.scope), mark
                mark.id = found["id"]
            self.has_just(contents(machine.home), kept + theirs + self.heard(machine))
        hub = Sealed(Folder(str(self.root / "hub")), self.key)
        opened = b"".join(hub.read(name, 1 << 26) for name in hub.listing())
        self.has_just(opened, kept + self.heard(None))
        self.has_just(contents(self.root / "hub"), [])
        rows = run_sql(self.admin, "SELECT m::text FROM mc_hooks.memories m")
        self.has_just(str(rows).encode(), [*shared, *bens.values()])
        self.has_just(contents(self.ben.home), [*shared, *chain(*self.bens.values())])
        assert self.ben.contents() == sorted(shared + [texts[-1] for texts in self.bens.values()])

    def heard(self, machine):
        said = [pair for m in self.marks for pair in (*m.echoes.items(), (m.aside, m.heard_on))]
        return [
            word for word, where in said if where and (self.with_conversations or where is machine)
        ]

    def has_just(self, data, texts):
        """A search index leaves out the letters that a word has in common with the one before."""
        found = {word for word in self.words if word[2:].encode() in data}
        wanted = set(re.findall(r"\w+", " ".join(texts))).intersection(self.words)
        wrong = {w: [m for m in self.marks if w in str(m)] for w in found ^ wanted}
        assert not wrong, f"leaked: {found - wanted}, lost: {wanted - found}, of {wrong}"


def contents(folder):
    """The names and bytes of its files. The settings have the pattern that names a secret."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "config.toml"]
    return b"".join(bytes(path) + path.read_bytes() for path in files).lower()


CHANGES = [
    *(World.reword, World.let_the_agent_reword, World.confirm, World.replace, World.move),
    *(World.retire, World.reopen, World.share, World.unshare, World.mask, World.merge_projects),
    *(World.forget, World.forget_part_of_a_session, World.forget_a_session),
    *(World.import_an_old_export, World.let_ben_correct, World.hide_one_of_bens),
    *(World.let_ben_take_one_back, World.extract_again),
]


@pytest.mark.parametrize("seed", range(2))
def test_each_mark_is_only_where_the_rules_allow_and_nothing_else_is_lost(
    tmp_path, server, model, seed
):
    dice = random.Random(seed)
    world = World(tmp_path, server.database(), dice, with_conversations=bool(seed % 2))
    model.reply = world.extraction
    for how in dice.sample(list(PLANTS), len(PLANTS)):
        world.plant(how)
    off = Chat(world.laptop.folder).turn(world.sentence())
    world.laptop.hook(off.event(), env={"MC_HOOKS_DISABLE": "1"})
    for text in (world.sentence(), world.sentence()):
        world.bens[world.ben.remember(text)] = [text]
    world.check()
    world.repeat()
    world.laptop("export", tmp_path / "old.jsonl")
    for step, change in enumerate(dice.sample(CHANGES, len(CHANGES)), 1):
        print(change.__name__)  # A failure shows the steps that led to it.
        change(world)
        if step % 6 == 0:
            world.check()
    world.extract_again()
    world.import_an_old_export()
    world.check()
    for mark in (mark for mark in world.marks if mark.status != "forgotten"):
        assert dice.choice(world.own).json("show", mark.id)["origin"] == mark.origin, mark
