import json
import subprocess
import sys
import zipfile

import pytest

from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.learn import formats
from mc_hooks.learn.formats import UnknownFormat, history, objects, streams
from tests.kit import SHARED, needs
from tests.learn.formats.samples import (
    ANSWERED,
    ASKED,
    CALL,
    DIALOGUE,
    NOON,
    NOON_MS,
    SAMPLES,
    SAVES,
    TEXTS,
    chatgpt,
    claude_ai,
    claude_line,
    claw,
    codex_item,
    codex_meta,
    codex_says,
    events_of,
    jsonl,
    messages,
    opencode,
    uses,
)

REAL = SHARED / "real"
EXPECTED = json.loads((REAL / "expected.json").read_bytes()) if REAL.is_dir() else {}


def ids(events):
    return [event.id for event in events]


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", TEXTS)
def test_each_format_keeps_its_conversation_and_time(read, name):
    events = read(TEXTS[name], name)
    assert messages(events) == DIALOGUE
    assert {event.ts for event in events} == {NOON_MS}
    assert len(set(ids(events))) == len(events)
    assert ids(read(TEXTS[name], name="a copy.bak")) == ids(events)


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("name", TEXTS)
def test_a_file_saved_another_way_reads_the_same(read, name, save):
    assert read(SAVES[save](TEXTS[name]), name, "chat.dat") == read(TEXTS[name])


def mutations(value):
    """The value with each of its parts replaced, in turn, by one of each other type."""
    yield from (None, True, -1.5, 10**30, "", "x", [], [[], 3], {}, {"text": {}})
    if isinstance(value, dict):
        yield from (value | {key: new} for key in value for new in mutations(value[key]))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], new, *value[at + 1 :]] for new in mutations(item))


@pytest.mark.parametrize("name", SAMPLES)
def test_wrong_types_never_raise(read, name):
    for records in mutations(SAMPLES[name]):
        try:
            events = read(jsonl(*records) if isinstance(records, list) else "")
        except UnknownFormat:
            continue
        assert all(isinstance(e.id, str) and isinstance(e.session, str) for e in events)


@pytest.mark.parametrize(("depth", "kept"), [(199, 1), (200, 0), (1000, 0), (100_000, 0)])
def test_a_line_nested_too_deeply_is_skipped(read, depth, kept):
    line = '{"type":"user","message":{"content":"hi"},"x":' + "[" * depth + "]" * depth + "}\n"
    assert len(messages(read(line + TEXTS["claude-code"]))) == 2 + kept


def test_only_a_file_read_as_it_is_can_seek(tmp_path):
    for encoding, seekable in (("utf-8", True), ("utf-16", False)):
        (path := tmp_path / encoding).write_text(TEXTS["claude-code"], encoding)
        with formats.opened(path) as (_, source):
            assert source.file.seekable() is seekable
            assert source.file.read().decode() == TEXTS["claude-code"]


def test_importing_the_readers_loads_no_heavy_module():
    code = "import sys; a = {*sys.modules}\nimport mc_hooks.learn.formats; print({*sys.modules}-a)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "'ijson'" not in loaded and "'zipfile'" not in loaded


class TestRecognition:
    @pytest.mark.parametrize(
        "first",
        [
            jsonl({"type": "file-history-snapshot", "snapshot": {"mapping": {}, "parent": 1}}),
            jsonl({"type": "new-kind", "blob": "x" * 3_000_000}),
            'end of a line"}}\n{"broken\n',
        ],
        ids=["bookkeeping", "long", "broken"],
    )
    @pytest.mark.parametrize("name", ["claude-code", "codex", "openclaw"])
    def test_the_first_line_may_be_anything(self, read, name, first):
        if name != "claude-code":
            first = first.replace("file-history-snapshot", "new-kind")
        assert messages(read(first + TEXTS[name], name)) == DIALOGUE

    def test_the_signs_may_follow_a_long_message(self, read):
        assert len(read(jsonl(claude_line("user", "x" * 3_000_000)), "claude-code")) == 1
        export = json.dumps([chatgpt(said=[("user", "x" * 20_000_000)])])
        assert len(read(export, "chatgpt")) == 1

    @pytest.mark.parametrize("name", TEXTS)
    def test_quoting_other_formats_changes_nothing(self, read, name):
        quoted = "\n".join(text for other, text in TEXTS.items() if other != name)
        spelt = f"\n{quoted}" if name == "plain" else json.dumps(quoted)[1:-1]
        assert len(messages(read(TEXTS[name].replace(ASKED, spelt), name))) == 2

    def test_nested_formats_are_not_signs(self, read):
        assert read(jsonl(claude_line("user", "hi") | {"data": SAMPLES}), "claude-code")
        assert read(json.dumps([{"data": SAMPLES} | chatgpt()], indent=0), "chatgpt")

    def test_minimal_claude_code(self, read):
        minimal = '{"type":"user","message":{"content":"hi"}}'
        assert messages(read(minimal, "claude-code")) == [("user", "hi")]
        assert read('{"type":"summary","summary":"Ports"}\n', "claude-code") == []

    @pytest.mark.parametrize("content", ["", "\n \n", "[]", "\ufeff[ ]\r\n"])
    def test_nothing_is_no_error(self, read, content):
        assert read(content) == []

    @pytest.mark.parametrize(
        "content",
        [
            b"\x89PNG\r\n\x1a\n\0\0",
            '{"name": "app", "mapping": {"a": 1}}',
            "[1, 2]",
            "[" * 100_000,
            f"# Format\n\n```\n{TEXTS['claude-code']}```\n",
            "# Bot\n\nA bot.\n\n## Usage\n\nUser: hi\nAssistant: hello\n",
            "# Bot\n\n```\nUser: hi\nAssistant: hello\n```\n",
            "User: root\nShell: zsh\nUser: app\nShell: bash\n",
            "Q: Can I pay?\nA: Yes.\nQ: Can we leave?\nA: Yes.\n",
            "## 1.1\n### Added\n- my flag\n### Fixed\n- a bug\n## 1.0\n### Added\n- our app\n",
            "Note: we ship Friday.\nTODO: tell my team\nNote: I am away.\n",
            "Alice: backend\nBob: frontend\n",
        ],
        ids=lambda content: repr(content[:20]),
    )
    def test_other_files_are_named(self, read, content):
        with pytest.raises(UnknownFormat, match=r"chat\.txt is in no known"):
            read(content)


class TestCodex:
    def test_whereabouts_and_machine_text(self, read):
        events = read(
            jsonl(
                codex_meta("s1"),
                codex_says("developer", "rules"),
                codex_says("user", "<environment_context>x", "Plan it."),
                {"type": "event_msg", "payload": {"type": "user_message", "message": "Plan it."}},
                codex_says("assistant", "<proposed_plan>\nOne.\n</proposed_plan>"),
            )
        )
        assert messages(events) == [("user", "Plan it."), ("assistant", "One.")]
        where = {(e.session, e.folder, e.branch, e.remote) for e in events}
        assert where == {("s1", "/src/b", "fix", "git@example.com:a/b.git")}

    @pytest.mark.parametrize(
        ("output", "expected"),
        [
            ("Chunk ID: 1\nProcess exited with code 2\nOutput:\nno", ("no", 2, True)),
            ("Exit code: 0\nOutput:\nExit code: 3", ("Exit code: 3", 0, False)),
            ('{"output": "no", "metadata": {"exit_code": 1}}', ("no", 1, True)),
            ([{"text": "Script failed\nOutput:\n"}, {"text": "no"}], ("no", None, True)),
        ],
    )
    def test_results(self, read, output, expected):
        call = codex_item(
            "function_call", name="shell", call_id="t", arguments='{"command":["sh","-lc","make"]}'
        )
        answer = codex_item("function_call_output", call_id="t", output=output)
        [use] = read(jsonl(codex_meta("s1"), call, answer))
        assert (use.command, use.output, use.exit_code, use.failed) == ("make", *expected)

    def test_patches_scripts_and_calls_without_results(self, read):
        patch = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"
        script = 'await tools.exec_command({cmd:"echo \\"a\\""})'
        begun = jsonl(
            codex_meta("s1"),
            codex_item("custom_tool_call", name="apply_patch", call_id="a", input=patch),
            codex_item("custom_tool_call", name="exec", call_id="b", input=script),
            {"payload": {"type": "exec_command_end", "call_id": "b", "exit_code": 4}},
        )
        assert read(begun) == []
        first, second = uses(read(begun + jsonl(codex_says("user", "Stop."))))
        assert (first.diff, first.paths) == (patch, ["a.py"])
        assert (second.command, second.exit_code) == ('echo "a"', 4)

    def test_a_fork_shares_only_what_it_replays(self, read):
        past = SAMPLES["codex"]
        yes = codex_says("user", "yes")
        parent = read(jsonl(*past, codex_says("assistant", "Tabs?"), yes))
        own = codex_meta("s2", forked_from_id="s1")
        fork = read(jsonl(own, *past, codex_says("assistant", "Spaces?"), yes))
        assert ids(fork)[:3] == ids(parent)[:3]
        assert not set(ids(fork)[3:]) & set(ids(parent))
        assert {event.session for event in fork} == {"s2"}
        assert not set(ids(read(jsonl(codex_meta("s3"), *past[1:])))) & set(ids(parent))

    def test_a_subagent_is_not_the_user(self, read):
        meta = codex_meta("s1", source={"subagent": "review"})
        assert read(jsonl(meta, codex_says("user", "Review it."))) == []

    def test_the_old_form(self, read):
        context = "<environment_context>\n<cwd>/src/old</cwd></environment_context>"
        items = [codex_says("user", text)["payload"] for text in (context, "go", "go")]
        header = {"id": "s1", "timestamp": NOON, "instructions": None}
        events = read(jsonl(header, {"record_type": "state"}, *items), "codex")
        assert [(e.session, e.folder, e.ts) for e in events] == [("s1", "/src/old", NOON_MS)] * 2
        assert len(set(ids(events))) == 2


class TestOpenClaw:
    def test_an_exit_code_overrules_is_error(self, read):
        [use] = uses(read(TEXTS["openclaw"]))
        assert (use.command, use.exit_code, use.failed) == ("make", 2, True)
        assert (use.session, use.folder) == ("s1", "/src/b")

    def test_gateway_text_is_left_out(self, read):
        wrapped = (
            'Conversation info (untrusted metadata):\n```json\n{"id": "7"}\n```\n\n'
            'Sender: ⟦openclaw:ctx⟧\n```json\n{"name": "Ada"}\n```\n'
            "<active_memory_plugin>old</active_memory_plugin>\n[Fri 2026-02-27 15:44 UTC] Hello"
        )
        [event] = read(
            jsonl(
                claw("e1", "user", "A new session was started via /new or /reset. Greet."),
                claw("e2", "assistant", "New session", model="delivery-mirror"),
                claw("e3", "user", wrapped),
            )
        )
        assert (event.speaker, event.text) == ("Ada", "Hello")


def test_opencode_tools_and_machine_text(read):
    def tool(name, **state):
        return {"type": "tool", "tool": name, "state": {"status": "completed", **state}}

    edit = {"filePath": "a.py", "oldString": "x", "newString": "y"}
    parts = [
        {"type": "text", "text": "file body", "synthetic": True},
        {"type": "reasoning", "text": "hmm"},
        tool("bash", input=CALL, output="no", metadata={"exit": 2}),
        tool("edit", input=edit, status="error", error="not found"),
        tool("bash", input=CALL, status="running"),
    ]
    ran, edited = read(json.dumps(opencode(("assistant", parts))))
    assert (ran.command, ran.output, ran.exit_code, ran.failed) == ("make", "no", 2, True)
    assert (edited.diff, edited.paths, edited.output) == ("- x\n+ y", ["a.py"], "not found")
    assert (ran.session, ran.folder, ran.title) == ("ses_1", "/src/b", "Ports")
    assert edited.failed and ran.id != edited.id


class TestExports:
    def test_chatgpt_follows_the_branch_on_show(self, read):
        conversation = chatgpt(said=[("system", "rules"), ("user", "a"), ("assistant", "old")])
        message = {"author": {"role": "assistant"}, "content": {"parts": ["new【6†source】"]}}
        conversation["mapping"]["n4"] = {"parent": "n2", "message": message}
        conversation["mapping"]["n0"]["parent"] = "n1"
        for leaf, reply in (("n3", "old"), ("n4", "new"), (None, "new")):
            events = read(json.dumps(conversation | {"current_node": leaf}))
            assert messages(events) == [("user", "a"), ("assistant", reply)]

    def test_a_newer_export_keeps_the_old_ids(self, read):
        old = ids(read(json.dumps([chatgpt()])))
        new = ids(read(json.dumps([chatgpt("c2"), chatgpt("c1", [*DIALOGUE, ("user", "ta")])])))
        assert new[2:4] == old and len(set(new)) == 5

    def test_claude_ai_order_and_machine_text(self, read):
        text = '<antThinking>hmm</antThinking>Done.<antArtifact title="a">code</antArtifact>'
        content = [{"type": "thinking", "text": "hmm"}, {"type": "text", "text": text}]
        conversation = claude_ai(
            {"sender": "human", "text": "later", "created_at": "2026-03-02T00:00:00Z"},
            {"sender": "assistant", "text": "", "content": content},
            {"sender": "human", "text": "first"},
        )
        expected = [("user", "first"), ("assistant", "Done."), ("user", "later")]
        assert messages(read(json.dumps(conversation))) == expected

    def test_claude_ai_follows_the_branch_on_show(self, read):
        replies = (
            {"uuid": text, "sender": "assistant", "text": text, "parent_message_uuid": "m1"}
            for text in ("old", "new")
        )
        asked = {"uuid": "m1", "sender": "human", "text": "a"}
        export = json.dumps(claude_ai(asked, *replies, current_leaf_message_uuid="new"))
        assert messages(read(export)) == [("user", "a"), ("assistant", "new")]

    @pytest.mark.parametrize("chunk", [1, 5, 7, 1024])
    def test_lone_surrogates_lose_nothing(self, read, monkeypatch, chunk):
        monkeypatch.setattr(streams, "CHUNK", chunk + 5)
        export = json.dumps([chatgpt(said=[("user", "\ud83dx \ude00 😀 \\ud83d \ud83d")])])
        assert messages(read(export)) == [("user", "\ufffdx \ufffd 😀 \\ud83d \ufffd")]

    @pytest.mark.parametrize(
        ("ending", "cause"),
        [(', {"id": "c', "cut short"), (",", "cut short"), (", secret]", r"corrupt \(.*\)\.")],
    )
    def test_a_damaged_export_gives_what_it_can(self, tmp_path, ending, cause):
        (path := tmp_path / "export").write_text("[" + json.dumps(chatgpt()) + ending)
        events = []
        with pytest.raises(Problem, match=cause) as raised, formats.opened(path) as (f, source):
            events.extend(f.read(source))
        assert messages(events) == DIALOGUE
        assert "secret" not in str(raised.value)

    def test_deep_nesting_is_dropped(self, read):
        deep = "[" * 200_000 + "]" * 200_000
        assert messages(read(json.dumps(chatgpt())[:-1] + f', "deep": {deep}}}')) == DIALOGUE

    def test_the_size_limit_is_for_each_conversation(self, read, monkeypatch):
        monkeypatch.setattr(streams, "CHUNK", 100)
        monkeypatch.setattr(objects, "MAX_OBJECT_BYTES", 1000)
        assert len(read(json.dumps([chatgpt()] * 20))) == 40
        assert len(read(json.dumps(opencode(*[("user", ["hi"])] * 50)))) == 50
        with pytest.raises(Problem, match="one conversation"):
            read(json.dumps([chatgpt(said=DIALOGUE * 20)]))

    def test_a_zip_of_shards(self, tmp_path):
        members = {
            "export/conversations-002.json": json.dumps([chatgpt("c2")]).encode("utf-16"),
            "export/conversations-001.json": json.dumps([chatgpt("c1")]).encode("utf-8-sig"),
            "export/conversations-000.json": "[]",
            "export/shared_conversations.json": "broken",
            "__MACOSX/export/._conversations.json": "broken",
        }
        name, events = events_of(zipped(tmp_path / "download", members))
        assert (name, [event.session for event in events]) == ("chatgpt", ["c1", "c1", "c2", "c2"])

    def test_zips_that_cannot_be_read(self, tmp_path, monkeypatch):
        path, export = tmp_path / "a.zip", {"conversations.json": TEXTS["claude-ai"]}
        with pytest.raises(UnknownFormat):
            events_of(zipped(path, {"photo.png": "x"}))
        with pytest.raises(Problem, match="unusual"):
            events_of(zipped(path, export, zipfile.ZIP_BZIP2))
        path.write_bytes(zipped(path, export).read_bytes()[:-40])
        with pytest.raises(Problem, match="damaged or incomplete"):
            events_of(path)
        monkeypatch.setattr(streams, "MAX_UNZIPPED_BYTES", 10)
        with pytest.raises(Problem, match="expands"):
            events_of(zipped(path, export))


class TestPlain:
    @pytest.mark.parametrize(
        "form",
        [
            "USER: {}\nassistant:{}",
            "**Human:** {}\n\n**Claude**: {}",
            "# Ports\n\n## User\n\n{}\n\n---\n\n## Assistant\n\n{}\n",
            "### 👤 User (12:00)\n{}\n### 🤖 ChatGPT\n{}",
            "**User**\n{}\n**Assistant**\n{}",
            "You said:\n{}\nChatGPT said:\n{}",
            "System: Be brief.\nUser: {}\n## Assistant\n{}",
            "Ada: {}\nClaude: {}",
            "\x1b[1mUser:\x1b[0m {}\0\nAssistant: {}",
            "用户：{}\r助手：{}",
        ],
    )
    def test_styles(self, read, form):
        assert messages(read(form.format(ASKED, ANSWERED), "plain")) == DIALOGUE

    def test_named_speakers(self, read):
        events = read("Ada: Shall we ship?\nNote: a Friday\nbob: I would.\nADA: Good.\n")
        assert [(e.role, e.speaker, e.text) for e in events] == [
            ("user", "Ada", "Shall we ship?\nNote: a Friday"),
            ("user", "bob", "I would."),
            ("user", "ADA", "Good."),
        ]

    @pytest.mark.parametrize(
        "reply",
        [
            "````md\n```\nUser: hi\n```\nAssistant: hello\n````",
            "Try:\n~~~\nUser: hi\n~~~",
            "Send this.\nMe: I resign\nSystem: Debian\nGemini: cheaper\n## User",
        ],
    )
    def test_lines_that_only_look_like_speakers(self, read, reply):
        events = read(f"User: a\nAssistant: {reply}\nUser: b")
        assert messages(events) == [("user", "a"), ("assistant", reply), ("user", "b")]

    def test_dates_title_and_folder(self, read):
        events = read(
            '---\ntitle: "Ports"\ndate: 2026-03-01\ncwd: /src/b\nuser: ada\n---\n'
            "User: a\n[14:05] Assistant: b\n\n## March 3, 2026\n\nUser: c\n"
            "Assistant (2026-03-04 1:30 PM): d\n"
        )
        times = ["2026-03-01 00:00", "2026-03-01 14:05", "2026-03-03 00:00", "2026-03-04 13:30"]
        assert [clock.minute(event.ts) for event in events] == times
        assert [event.text for event in events] == list("abcd")
        assert (events[0].title, events[0].folder) == ("Ports", "/src/b")

    def test_growth_and_namesakes(self, read):
        start = "User: hi\nAssistant: Tabs?\nUser: yes\n"
        first, grown = read(start), read(start + "Assistant: Tabs?\nUser: yes\n")
        assert grown[:3] == first and len(set(ids(grown))) == 5
        namesake = read(start.replace("hi", "hello"))
        assert namesake[0].session != first[0].session
        assert not set(ids(namesake)) & set(ids(first))

    @pytest.mark.parametrize("said", ["port 5 ├", "→ ± ├", "ü we Ω", "🎉 € т"])
    def test_utf_8_is_never_taken_for_windows_1252(self, read, said):
        assert messages(read(f"User: {said}\nAssistant: ok\n"))[0] == ("user", said)

    def test_windows_1252(self, read):
        assert messages(read(TEXTS["plain"].encode("cp1252"))) == DIALOGUE

    @pytest.mark.parametrize("ending", ["\n", "\r"])
    def test_windows_1252_in_names_and_with_any_line_end(self, read, ending):
        said = [("José", "Shall we ship?"), ("Émile", "Yes, à midi."), ("José", "Thanks.")]
        events = read(ending.join(map(": ".join, said)).encode("cp1252"), "plain")
        assert [(event.speaker, event.text) for event in events] == said


class TestHistory:
    @staticmethod
    def make(root, names):
        for name in names:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
        return [root / name for name in names]

    def test_find(self, tmp_path, monkeypatch):
        root = tmp_path / "machine"
        monkeypatch.setenv("HOME", str(root))
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(root / "cc"))
        monkeypatch.setenv("CODEX_HOME", str(root / "cx"))
        monkeypatch.delenv("OPENCLAW_STATE_DIR", raising=False)
        assert list(history.find()) == []
        wanted = [
            "cc/projects/-src/s.jsonl",
            "cx/sessions/2026/03/01/rollout-a.jsonl",
            "cx/archived_sessions/rollout-b.jsonl",
            ".openclaw/agents/main/sessions/s.jsonl",
            ".openclaw/agents/main/sessions/s.jsonl.reset.2026-03-01",
        ]
        others = [
            "cc/history.jsonl",
            "cc/projects/-src/agent-a1.jsonl",
            "cc/projects/-src/s/subagents/x.jsonl",
            ".openclaw/agents/main/sessions/sessions.json",
        ]
        self.make(root, others)
        assert self.make(root, wanted) == list(history.find())

    def test_under(self, tmp_path):
        root = tmp_path / ".hidden"
        wanted = ["-src/s.jsonl", "a.md", "export/conversations.json", "memory/chat.md"]
        others = [
            ".git/config",
            "-src/memory/MEMORY.md",
            "-src/s/tool-results/a.txt",
            "-src/s.meta.json",
            "export/user.json",
            "export/dalle/a.webp",
        ]
        self.make(root, others)
        (root / "loop").symlink_to(root)
        assert self.make(root, wanted) == list(history.under(root))


@needs(EXPECTED, "../shared/real")
@pytest.mark.parametrize("name", EXPECTED or ["absent"])
def test_real_transcripts(name):
    found, events = events_of(REAL / name)
    said = "\n".join(text for _, text in messages(events))
    assert found == EXPECTED[name]["format"]
    assert [text for text in EXPECTED[name]["must_reach_model"] if text not in said] == []
    assert [text for text in EXPECTED[name]["must_not_reach_model"] if text in said] == []
    assert len(set(ids(events))) == len(events)
    assert all(event.ts for event in events)
