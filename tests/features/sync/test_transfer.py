"""export and import, between homes that stand for machines."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mc_hooks.app.opening import open_store
from mc_hooks.cli import cli
from mc_hooks.memory import statements
from tests.kit import Chat, git, item, keep_marked, known_id, make_repo, section

REMOTE = "git@example.com:acme/shop.git"
QUEUE = "The job queue runs on PostgreSQL."
SECRET = "The zanzibar cluster is being sold."


class Machine:
    """A home and a clone of its own. The commands run in this process, which is quicker."""

    def __init__(self, root, remote=REMOTE):
        self.home, self.folder = root / "home", make_repo(root / "shop", remote)

    @contextlib.contextmanager
    def active(self):
        with pytest.MonkeyPatch.context() as patch, contextlib.chdir(self.folder):
            patch.setenv("MC_HOOKS_HOME", str(self.home))
            yield

    def __call__(self, *arguments, stdin=None, code=0):
        with self.active():
            result = CliRunner().invoke(cli, list(map(str, arguments)), stdin)
        assert "unexpected" not in result.output, (self.home / "errors.log").read_text()
        assert code in (None, result.exit_code), result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def hears(self, *statements, at=None):
        chat = Chat(self.folder, at=at)
        for statement in statements:
            chat.turn(f"KEEP {statement}")
        self.extracts(chat)
        return chat

    def extracts(self, chat, *options):
        """Its own copy of the transcript, written in its own clone."""
        copy = self.folder.with_name(chat.path.name)
        copy.write_text(chat.path.read_text().replace(str(chat.folder), str(self.folder)))
        self("extract", copy, "--yes", *options)

    def export(self):
        return self("export").stdout

    def takes(self, export):
        return self.json("import", "-", "--yes", stdin=export)

    def memories(self):
        return {m["content"]: m for m in self.json("list", "--all", "--history")}

    def current(self):
        return sorted(m["content"] for m in self.json("list"))

    def id_of(self, content):
        return self.memories()[content]["id"]

    def merges(self, name, into):
        with self.active(), open_store() as db:
            statements.merge_entities(db, name, into)

    def holding(self, text):
        files = (path for path in self.home.rglob("*") if path.is_file())
        return [path.name for path in files if text.encode() in path.read_bytes().lower()]

    def state(self):
        """The rows that travel, but the path at which each machine read a transcript."""
        records = [json.loads(line) for line in self.export().splitlines()[1:-1]]
        records = [record for record in records if record["record"] != "change"]
        for record in records:
            record.get("provenance", {}).pop("file", None)
        return sorted(json.dumps(record) for record in records)


def swap(one, other, *, equal=True):
    exports = one.export(), other.export()
    for machine, export in zip((other, one), exports, strict=True):
        machine.takes(export)
        once = machine.state()
        again = machine.takes(export)
        assert (again["observations"], again["memories"], again["forgotten"]) == (0, 0, 0)
        assert machine.state() == once
    assert not equal or one.state() == other.state()


def with_entities(prompt):
    """Each statement's second word is a tool that the shop uses."""
    items = keep_marked(prompt)["decisions"]
    names = [each["content"].split()[1] for each in items]
    return {
        "decisions": items,
        "entities": [{"name": name, "entity_type": "tool", "context": name} for name in names],
        "relationships": [{"source": "shop", "target": name, "context": name} for name in names],
    }


@pytest.fixture
def a(tmp_path, model):
    model.reply = with_entities
    return Machine(tmp_path / "a")


@pytest.fixture
def b(tmp_path, model):
    return Machine(tmp_path / "b", "https://example.com/acme/shop")


def test_a_store_moves_through_a_pipe_to_a_clone_at_another_path(mc, a, model):
    a.hears(QUEUE, "Die Größe\u2028bleibt 中文.")
    a("remember", "Checkout pages the payments team.", "--key", "service=checkout")
    a("log", "deploy 41 failed", "--kind", "error")
    a("pin", a.id_of(QUEUE))
    git(mc.folder, "remote", "add", "origin", REMOTE)
    subprocess.run(
        ["sh", "-c", 'MC_HOOKS_HOME="$0" mc-hooks export | mc-hooks import -', a.home], check=True
    )
    assert mc.contents() == a.current() and len(a.current()) == 3
    assert mc("export").stdout == a.export()
    assert mc.json("search", "deploy 41")[0]["content"] == "deploy 41 failed"
    assert QUEUE in mc.recall("SessionStart")


def test_an_export_file_is_private_and_never_the_store(a, tmp_path):
    a.hears(QUEUE)
    (target := tmp_path / "out.jsonl").write_text('{"format":"mc-hooks","version":1}')
    target.chmod(0o644)
    a("export", target)
    assert (target.stat().st_mode & 0o777, target.read_text()) == (0o600, a.export())
    assert "store itself" in a("export", a.home / "memory.db", code=1).stderr
    assert "folder that exists" in a("export", tmp_path / "no" / "out", code=1).stderr


def test_an_export_is_of_one_moment(a, b):
    Chat(a.folder).turn("x" * 300_000)
    a("extract", Path.home() / ".claude", "--capture-only")
    environment = os.environ | {"MC_HOOKS_HOME": str(a.home)}
    with subprocess.Popen(["mc-hooks", "export"], stdout=subprocess.PIPE, env=environment) as run:
        start = run.stdout.read(1000)  # It now waits on the full pipe, before the memories.
        a("remember", QUEUE)
        b.takes(start + run.stdout.read())
    assert b.memories() == {} and b.json("status")["observations"] == 2


def test_a_repository_without_a_remote_is_known_by_its_path(tmp_path, model):
    machine = Machine(tmp_path / "c", remote=None)
    machine.hears(QUEUE)
    export = machine.export()
    shutil.rmtree(machine.home)
    machine.takes(export)
    assert machine.current() == [QUEUE]


def test_a_project_that_gained_its_remote_later_is_the_same(tmp_path, b):
    late = Machine(tmp_path / "c", remote=None)
    late.hears(QUEUE)
    git(late.folder, "remote", "add", "origin", REMOTE)
    late.hears("Use tabs here.")
    b.hears(QUEUE)
    swap(late, b)
    assert late.current() == b.current() == [QUEUE, "Use tabs here."]


def test_one_transcript_extracted_on_both_sides_counts_once(a, b):
    b.extracts(a.hears(QUEUE))
    b.hears(QUEUE)
    swap(a, b)
    assert [m["confirmations"] for m in a.json("list")] == [2]


def test_edits_pins_closings_and_replacements_meet(a, b, model):
    a.hears(QUEUE, "Use tabs here.", at="2026-01-01T10:00:00Z")
    model.reply = {"commitments": [item("Ship the audit.")]}
    a.hears("Ship the audit.")
    swap(a, b)
    a("edit", a.id_of(QUEUE), "--content", "The queue is Redis.")
    b("edit", b.id_of(QUEUE), "--content", "The queue is NATS.")
    a("done", a.id_of("Ship the audit."))
    model.reply = lambda prompt: {
        "decisions": [item("Use spaces here.", replaces=known_id(prompt, "Use tabs"))]
    }
    b.hears("Use spaces here.")
    b("pin", b.id_of("Use spaces here."))
    swap(a, b)
    assert {text: m["status"] for text, m in a.memories().items()} == {
        QUEUE: "superseded",
        "The queue is Redis.": "superseded",
        "The queue is NATS.": "current",
        "Ship the audit.": "done",
        "Use tabs here.": "superseded",
        "Use spaces here.": "current",
    }
    assert a.json("show", a.id_of("Use spaces here."))["pinned"]
    assert [hit["content"] for hit in a.json("search", "NATS")] == ["The queue is NATS."]


def test_entities_merged_in_opposite_directions_are_one(a, b):
    b.extracts(a.hears("Use pg daily.", "Use postgres nightly."))
    a.merges("pg", "postgres")
    b.merges("postgres", "pg")
    swap(a, b)
    assert sorted(entity["name"] for entity in a.json("entities")) == ["postgres", "shop"]


@pytest.mark.parametrize("how", ["memory", "observation", "session", "project"])
@pytest.mark.parametrize("shared", ["by import", "by transcript"])
def test_what_one_side_forgot_leaves_no_byte_on_the_other(a, b, how, shared):
    chat = a.hears(SECRET)
    b.takes(a.export()) if shared == "by import" else b.extracts(chat)
    if how != "project":
        b.hears(QUEUE)
    old = b.export()
    assert any(name.endswith(".md") for name in b.holding("zanzibar"))
    said = a.json("show", a.id_of(SECRET))["evidence"][0]["observation"]
    targets = {"memory": [a.id_of(SECRET)], "observation": [said], "project": ["--project", "."]}
    a("forget", *targets.get(how, ["--session", chat.session]), "--yes")
    if how == "project":  # It goes on both sides, up to now.
        b.hears(QUEUE)
    swap(a, b)
    b.takes(old)
    b.extracts(chat, "--again")
    assert a.holding("zanzibar") == b.holding("zanzibar") == []
    assert a.current() == b.current() == [QUEUE]


def test_forgetting_reaches_other_tellings_but_not_siblings_or_a_later_one(a, b):
    a.hears(f"{SECRET} KEEP {QUEUE}")
    b.takes(a.export())
    b.hears(SECRET)
    a("forget", a.id_of(SECRET))
    swap(a, b)
    assert b.current() == [QUEUE] and b.holding("zanzibar") == []
    b.hears(SECRET)
    swap(a, b)
    assert a.current() == [QUEUE, SECRET]


def test_a_forgotten_capsule_loses_its_notes(a, b):
    id_ = a.json("capsule", "open", "--intent", "Sell zanzibar")["id"]
    a("capsule", "close", id_, "--summary", "Sold zanzibar")
    b.takes(a.export())
    assert b.holding("zanzibar")
    a("forget", "--session", id_, "--yes")
    swap(a, b)
    assert a.holding("zanzibar") == b.holding("zanzibar") == []


def test_an_erasure_that_was_held_up_is_finished_by_the_next_command(a, b):
    b.extracts(a.hears(SECRET))
    a("forget", a.id_of(SECRET))
    with contextlib.closing(sqlite3.connect(b.home / "memory.db")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM memories")
        assert "another program" in b("import", "-", "--yes", stdin=a.export(), code=1).stderr
        reader.rollback()
        assert b.holding("zanzibar")
        b("list")
        assert b.holding("zanzibar") == []


def sent(model):
    """The statements that the model has been asked about since the last look."""
    conversation = " ".join(section(prompt) for prompt in model.prompts)
    model.requests.clear()
    return sorted(word for word in conversation.split() if word.startswith("item"))


@pytest.mark.parametrize("context", ["0", "2000"])
def test_conversation_is_paid_for_once_however_each_side_cut_it(a, b, model, monkeypatch, context):
    chat = Chat(a.folder).turn("item1 " + "word " * 300 + "item2")
    a.extracts(chat)
    monkeypatch.setenv("MC_HOOKS_LLM_CONTEXT_TOKENS", context)
    b.extracts(chat.turn("item3"), "--capture-only")
    assert sent(model) == ["item1", "item2"]
    swap(a, b, equal=False)
    b("drain", "--yes")
    assert sent(model) == ["item3"]
    a.takes(b.export())
    a.extracts(chat)
    a("drain", "--yes")
    assert sent(model) == []


def test_a_session_that_went_on_differently_on_each_side_loses_nothing(a, b, model):
    chat = Chat(a.folder).turn("item1")
    a.extracts(chat)
    start = chat.path.read_bytes()
    a.extracts(chat.turn("item2"))
    chat.path.write_bytes(start)
    b.extracts(chat.turn("item3"), "--capture-only")
    sent(model)
    swap(a, b, equal=False)
    for machine in (a, b):
        machine("drain", "--yes")
        assert sent(model) == ["item3"]


def test_hooks_leave_imported_conversation_alone(mc, chat, a, model):
    a.extracts(Chat(a.folder).turn("item1"), "--capture-only")
    assert mc.json("import", "-", stdin=a.export())["pending"] == 1
    mc.hook(chat.turn("item2").event())
    assert sent(model) == ["item2"]


def test_text_is_masked_on_the_way_in(a, b):
    a.hears("Use placeholder daily.")
    a("log", "built", "--provenance", '{"note": "placeholder"}')
    key = "ghp_" + "a1" * 18
    b.takes(a.export().replace("placeholder", key))
    assert b.current() == ["Use [masked] daily."] and b.holding(key) == []


@pytest.fixture
def export(a):
    a.hears(QUEUE)
    return a.export()


def test_a_file_saved_another_way_reads_the_same(a, export, tmp_path):
    text = export.replace("PostgreSQL", "Größe")
    forms = [
        text.encode(),
        text.encode("utf-8-sig"),
        text.replace("\n", "\r\n").encode("utf-16"),
        text.replace("\n", "\r").encode("utf-16-be"),
        ("\n" + text.replace("\n", "\n \n")).encode(),
        text.rstrip().encode(),
    ]
    states = []
    for number, form in enumerate(forms):
        a.home = tmp_path / str(number)
        a.takes(form)
        states.append(a.state())
    assert states == [states[0]] * len(forms)
    assert a.current() == ["The job queue runs on Größe."]


def test_a_damaged_file_is_refused_by_line_and_changes_nothing(b, export):
    lines = export.encode().splitlines(keepends=True)
    at = next(n for n, line in enumerate(lines) if b'"record": "memory"' in line)
    before, line, after = b"".join(lines[:at]), lines[at], b"".join(lines[at + 1 :])

    def changed(**fields):
        return before + json.dumps(json.loads(line) | fields).encode() + b"\n" + after

    b.hears("Use tabs here.")
    state = b.state()
    for data, number, cause in [
        (b"", 1, "empty"),
        (b'{"type": "user"}\n', 1, "not from `mc-hooks export`"),
        (export.replace('"version": 3', '"version": 4').encode(), 1, "format 4"),
        (before, at + 1, "cut short"),
        (before + line[:40], at + 1, "cut short"),
        (before + line[:40] + b"\n" + after, at + 1, "not JSON"),
        (before + line.replace(b"job", b"j\xffb") + after, at + 1, "not UTF-8"),
        (before + b"[" * 100_000 + b"\n" + after, at + 1, "nested"),
        (before + b"[]\n" + after, at + 1, "not a JSON object"),
        (before + after, len(lines) - 1, "counts"),
        (before + line + line + after, at + 2, "twice"),
        (export.encode() * 2, len(lines) + 1, "after the end"),
        (changed(record="wish"), at + 1, "no kind of record"),
        (changed(colour="red"), at + 1, "colour"),
        (changed(content=None), at + 1, "content: input should be a valid string"),
        (changed(content=["x"]), at + 1, "content: input should be a valid string"),
        (changed(scope="all"), at + 1, "scope: input should be 'global'"),
        (changed(ts=10**30), at + 1, "ts: input should be less than"),
        (changed(confidence=float("nan")), at + 1, "confidence: input should be"),
    ]:
        message = b("import", "-", stdin=data, code=1).stderr
        assert f"line {number}: " in message and cause in message
    assert b.state() == state


STATEMENTS = ["Use alpha for the queue.", "Use beta for the cache.", "Use gamma for the index."]
STEPS = st.lists(
    st.tuples(
        st.sampled_from(
            ["hear", "hear", "replace", "remember", "edit", "pin", "forget", "unite", "import"]
        ),
        st.integers(0, 1),
        st.integers(0, 2),
    ),
    min_size=4,
    max_size=10,
)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=STEPS)
def test_any_two_histories_converge(a, b, model, steps):
    chats = [Chat(a.folder, at="2026-01-01T10:00:00Z").turn(f"KEEP {s}") for s in STATEMENTS]
    for machine in (a, b):
        machine.home = Path(tempfile.mkdtemp(dir=machine.folder.parent))
        machine.extracts(chats[0])
    for step, side, n in steps:
        machine, other = (a, b) if side else (b, a)
        ids = [m["id"] for m in sorted(machine.json("list"), key=lambda m: m["content"])]
        if step == "hear":
            machine.extracts(chats[n])
        elif step == "replace":
            model.reply = {"decisions": [item(STATEMENTS[n], replaces=ids[:1])]}
            machine.hears(STATEMENTS[n])
            model.reply = with_entities
        elif step == "remember":
            machine("remember", STATEMENTS[n])
        elif step == "import":
            machine.takes(other.export())
        elif step == "unite":
            names = [entity["name"] for entity in machine.json("entities")]
            if len(names) > 1:
                machine.merges(names[n % len(names)], names[(n + 1) % len(names)])
        elif ids:
            options = ["--content", STATEMENTS[n]] if step == "edit" else []
            machine(step, ids[n % len(ids)], *options)
    swap(a, b)


def test_fields_merge_separately_and_every_correction_travels(a, b, model):
    chat = a.hears(QUEUE, "Use tabs here.")
    owed = a.json("remember", "Ship the audit.", "--type", "commitment")["memory_id"]
    a("done", owed)
    a("pin", id_ := a.id_of(QUEUE))
    old = a.export()
    b.takes(old)
    a("edit", id_, "--content", "The queue is Redis.")
    b("edit", id_, "--importance", "10")
    a("unpin", id_)
    b("reopen", owed)
    model.reply = {"decisions": [item("Indent with tabs.", "Use tabs here.")]}
    a.extracts(chat, "--again")
    swap(a, b)
    a.takes(old)
    assert a.current() == ["Indent with tabs.", "Ship the audit.", "The queue is Redis."]
    assert [a.json("show", id_)[name] for name in ("importance", "pinned")] == [10, False]


def test_a_branch_that_this_machine_never_had_stays_a_branch(a, b, model):
    git(a.folder, "switch", "-c", "feature")
    model.reply = {"facts": [item(QUEUE)]}
    a.extracts(Chat(a.folder, "feature").turn(QUEUE))
    b("remember", "Use tabs here.")
    swap(a, b)
    b("drain")
    assert (b.current(), b.memories()[QUEUE]["scope"]) == (["Use tabs here."], "branch")
