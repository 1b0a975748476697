"""Moving in from claude-mem, mait-code and auto memory."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from tests.kit import Chat, files_holding, home, make_repo, sql
from tests.other_stores import MARCH, ClaudeMem, MaitCode, auto_memory

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def mem():
    store = ClaudeMem()
    yield store
    store.db.close()


@pytest.fixture
def mait():
    store = MaitCode()
    yield store
    store.db.close()


def move(mc, tool, *arguments, **options):
    return mc.json("import", "--from", tool, "--yes", *arguments, **options)


@pytest.fixture
def moved_notes(mc, mem, tmp_path):
    mem.note("Queue on Postgres", narrative="Redis lost jobs.", facts='["Uses SKIP LOCKED"]')
    mem.note(None, text="An old row.", project="shop/hotfix", type="discovery")
    mem.note("Adopted", project="gone", merged_into_project="shop", facts="not JSON")
    mem.note("Token", narrative=f"It is {SECRET}. <private>My diary</private>")
    mem.note("Salaries", type="sensitive")
    mem.note("Posts are static", project="blog")
    mem.note("")
    return move(mc, "claude-mem", cwd=tmp_path)


def test_claude_mem_notes_keep_their_time_source_and_project(mc, moved_notes, tmp_path):
    result = moved_notes
    assert result["projects"] == {"shop": 4, "blog": 1}
    queue = "Queue on Postgres: Redis lost jobs.\n- Uses SKIP LOCKED"
    assert {queue, "An old row.", "Adopted: - not JSON"} < set(mc.contents())
    shown = mc.json("show", mc.id_of(queue))
    assert (shown["ts"], shown["scope"], shown["category"]) == (MARCH, "project", "decisions")
    [evidence] = shown["evidence"]
    assert (evidence["extractor"], evidence["speaker"]) == ("claude-mem", "assistant")
    assert mc.contents(cwd=make_repo(tmp_path / "blog")) == ["Posts are static"]
    assert "Redis lost jobs" in mc.recall("SessionStart")


def test_what_is_secret_in_claude_mem_is_left_out(moved_notes):
    result = moved_notes
    assert result["left_out"] == {"marked as sensitive": 1, "empty or private": 1}
    assert not [files for text in (SECRET, "diary", "Salaries") if (files := files_holding(text))]


def test_claude_mem_notes_that_came_in_an_export_are_not_taken_twice(mc, moved_notes, tmp_path):
    mc("export", tmp_path / "all.jsonl")
    other = {"MC_HOOKS_HOME": str(tmp_path / "other")}
    mc("import", tmp_path / "all.jsonl", env=other)
    assert move(mc, "claude-mem", env=other)["memories"] == 0


def test_a_preview_writes_nothing_and_no_terminal_means_no(mc, mem):
    mem.note("Queue on Postgres")
    mem.note("Queue on Postgres")
    assert "would import 1 new memory" in mc("import", "--from", "claude-mem", "--dry-run").stdout
    assert "--yes" in mc("import", "--from", "claude-mem", code=1).stderr
    assert not (home() / "memory.db").exists()
    assert move(mc, "claude-mem")["memories"] == 1


def test_a_second_import_undoes_no_correction(mc, mem, tmp_path):
    for title in ("Stays put", "Zanzibar plan", "Port is 80", "Moves away", "Uses npm"):
        mem.note(title)
    move(mc, "claude-mem")
    mc("forget", mc.id_of("Zanzibar plan"))
    mc("edit", mc.id_of("Port is 80"), "--content", "Port is 81")
    mc("edit", mc.id_of("Moves away"), "--scope", "global")
    mc("remember", "Uses pnpm", "--replaces", mc.id_of("Uses npm"))
    mem.db.execute("UPDATE observations SET created_at_epoch = 4000000000000")
    before = mc.json("list", "--all", "--history"), sql("SELECT count(*) FROM changes")
    assert move(mc, "claude-mem")["left_out"] == {"already here": 1, "forgotten or changed here": 4}
    assert (mc.json("list", "--all", "--history"), sql("SELECT count(*) FROM changes")) == before
    assert not files_holding("Zanzibar")
    mc("forget", "--project", "--yes")
    mem.note("From before the forgetting")
    assert move(mc, "claude-mem")["memories"] == 0


def test_a_diary_is_searched_but_opens_no_session(mc, mem):
    for number in range(100):
        mem.note(f"Read module{number}", type="discovery")
    mem.note("Queue on Postgres")
    move(mc, "claude-mem")
    opening = mc.recall("SessionStart")
    assert "Queue on Postgres" in opening and "module" not in opening
    assert "Read module42" in mc("search", "module42").stdout


def test_the_last_summary_of_a_session_is_kept_until_it_is_forgotten(mc, mem, tmp_path):
    mem.summary("Start the refunds", completed="Nothing yet")
    mem.summary("Add refunds", next_steps=f"Wire up Zanzibar, {SECRET}", created_at_epoch=MARCH + 5)
    assert [move(mc, "claude-mem")["sessions"] for _ in range(2)] == [1, 0]
    [session] = mc.json("sessions", "refunds")
    assert session["title"] == "Add refunds" and not files_holding(SECRET)
    assert "Left: Wire up Zanzibar" in mc("show", "host-1").stdout
    mem.summary("Test refunds", next_steps="Zanzibar's webhook", created_at_epoch=time.time() * 1e3)
    move(mc, "claude-mem")
    assert "Zanzibar's webhook" in mc.recall("SessionStart", env={"MC_HOOKS_HANDOFF_CHARS": "1000"})
    mc("export", tmp_path / "all.jsonl")
    mc("import", tmp_path / "all.jsonl")
    mc("forget", "--session", "host-1", "--yes")
    assert move(mc, "claude-mem")["sessions"] == 0
    assert not files_holding("Zanzibar")


def test_projects_that_are_switched_off_stay_out(mc, mem, tmp_path):
    marked, listed = make_repo(tmp_path / "marked"), make_repo(tmp_path / "listed")
    (marked / ".mc-hooks-off").touch()
    (auto_memory(marked) / "note.md").write_text("Zanzibar")
    mc("config", "disable", listed)
    for project in ("marked", "listed/worktree"):
        mem.note("Zanzibar", project=project)
        mem.summary("Zanzibar", completed="Zanzibar", project=project)
    assert move(mc, "claude-mem")["left_out"] == {"switched off": 2}
    assert move(mc, "auto-memory")["left_out"] == {"switched off": 1}
    assert not files_holding("Zanzibar")
    disabled = mc("import", "--from", "claude-mem", "-y", env={"MC_HOOKS_DISABLE": "1"}, code=1)
    assert "MC_HOOKS_DISABLE" in disabled.stderr


def test_two_projects_of_one_name_are_told_apart_by_session(mc, mem, tmp_path):
    ours, theirs = (make_repo(tmp_path / owner / "api") for owner in ("ours", "theirs"))
    chats = [Chat(folder).turn("Hello there") for folder in (ours, theirs)]
    mc("extract", "--capture-only", *(chat.path for chat in chats))
    mem.session(chats[1].session, "m2")
    mem.note("Theirs", project="api", memory_session_id="m2")
    mem.note("Whose?", project="api")
    move(mc, "claude-mem")
    assert (mc.contents(cwd=ours), mc.contents(cwd=theirs)) == ([], ["Theirs"])


def test_a_guessed_project_does_not_take_a_transcript_with_it(mc, mem, tmp_path):
    other = make_repo(tmp_path / "other" / "shop")
    chat = Chat(other).turn("About Zanzibar")
    mem.session(chat.session, "m2")
    mem.summary("Refunds", completed="The model", memory_session_id="m2")
    move(mc, "claude-mem")
    mc("extract", "--capture-only", chat.path)
    assert "About Zanzibar" in mc("search", "Zanzibar", cwd=other).stdout
    assert mc.json("search", "Zanzibar") == mc.json("search", "Xylophone")


@pytest.mark.parametrize("state", ["in use", "closed", "copied with its WAL"])
def test_the_other_store_is_read_whole_and_left_as_it_was(mc, mem, tmp_path, state):
    mem.note("Queue on Postgres")
    folder = mem.path.parent
    if state == "closed":
        mem.db.close()
    elif state != "in use":
        folder = shutil.copytree(folder, tmp_path / "a #?%", ignore=shutil.ignore_patterns("*-shm"))

    def files():  # Opening one of them in this process would release the store's locks.
        return {p.name: (p.stat().st_size, p.stat().st_mtime_ns) for p in folder.iterdir()}

    before = files()
    assert move(mc, "claude-mem", folder)["memories"] == 1
    assert files() == before


def test_a_store_that_is_not_what_it_claims_is_refused(mc, mem, mait, tmp_path):
    (tmp_path / "text.db").write_text("Not a database. " * 20)
    for tool, path, cause in [
        ("claude-mem", mait.path, "has no table observations"),
        ("mait-code", mem.path, "has no table memory_entries"),
        ("claude-mem", tmp_path / "text.db", "not a database"),
        ("mait-code", tmp_path / "absent", "there is no mait-code store"),
        ("auto-memory", mem.path, "there is no auto-memory store"),
    ]:
        assert cause in mc("import", "--from", tool, path, "--yes", code=1).stderr
    mc("remember", "Ours")
    assert "no column" in mc("import", "--from", "claude-mem", home() / "memory.db", code=1).stderr
    mc("import", code=2)


def test_mait_code_scopes_times_and_history(mc, mait):
    mait.path.with_name("project-aliases.json").write_text('{"store": "shop"}')
    old = mait.note("Port is 80", project="store", importance=10)
    mait.note("Likes tabs", entry_type="preference", scope="global", project=None)
    mait.note("Flag is on", scope="branch", branch="beta")
    mait.note("Retired", superseded_at="2026-03-02 00:00:00")
    assert move(mc, "mait-code", env={"TZ": "Asia/Tokyo"})["unverified"] == 1
    fields = ("scope", "verified", "importance", "ts")
    assert {m["content"]: tuple(map(m.get, fields)) for m in mc.json("list", "--all")} == {
        "Port is 80": ("project", True, 7, MARCH),
        "Likes tabs": ("global", False, 5, MARCH),
        "Flag is on": ("branch", True, 5, MARCH),
    }
    assert "tabs" not in mc.recall("SessionStart")
    new = mait.note("Port is 81")
    mait.db.execute("UPDATE memory_entries SET superseded_by = ? WHERE id = ?", (new, old))
    move(mc, "mait-code")
    assert mc.contents("--all") == ["Flag is on", "Likes tabs", "Port is 81"]


def test_mait_code_entities_stay_with_the_projects_that_name_them(mc, mait):
    mait.note("Checkout writes to the ledger.")
    mait.note("Hugo builds it.", project="blog")
    for name in ("Checkout", "Ledger", "Hugo"):
        mait.add("memory_entities", name=name, entity_type="service")
    link = {"relationship_type": "uses", "context": f"with {SECRET}"}
    mait.add("memory_relationships", source_entity_id=1, target_entity_id=2, **link)
    assert [move(mc, "mait-code")["entities"] for _ in range(2)] == [3, 0]
    listed = {entity["name"]: entity for entity in mc.json("entities")}
    assert set(listed) == {"Checkout", "Ledger"}
    assert listed["Checkout"]["relationships"][0]["context"] == "with [masked]"


INDEX = """# Memory
- [Tests](tests.md) — how to run them

## Build
- Use make
  with four jobs
- Run:
```sh
# not a heading

make all
```
"""


def test_auto_memory_notes_in_each_shape(mc, shop):
    folder = auto_memory(shop, transcript=False)
    (folder / "MEMORY.md").write_text(INDEX)
    flat = "---\r\ndescription: Tests: real ones\r\ntype: Feedback\r\n---\r\n\r\nNo mocks.\r\n"
    (folder / "tests.md").write_bytes(flat.encode("utf-8-sig"))
    os.utime(folder / "tests.md", (MARCH / 1000, MARCH / 1000))
    nested = "---\nmetadata:\n  type: user\n  modified: 2026-03-01T10:00:00Z\n---\nLikes tabs."
    (folder / "user.md").write_text(nested)
    (folder / "broken.md").write_bytes(b"caf\xe9 au lait")
    assert "broken.md is not UTF-8" in move(mc, "auto-memory", code=1)["problems"][0]
    listed = {m["content"]: m for m in mc.json("list")}
    assert set(listed) == {
        "Build: Use make\n  with four jobs",
        "Build: Run:\n```sh\n# not a heading\n\nmake all\n```",
        "Tests: real ones: No mocks.",
        "Likes tabs.",
    }
    fields = ("category", "scope", "verified", "ts")
    assert [
        tuple(map(listed[text].get, fields))
        for text in ("Tests: real ones: No mocks.", "Likes tabs.")
    ] == [("lessons", "project", True, MARCH), ("preferences", "project", False, MARCH)]


def test_a_rewritten_note_replaces_its_memory_unless_that_was_forgotten(mc, shop):
    folder = auto_memory(shop)
    for path, text in zip([folder, *folder.parents], ("80.", "8.", "1.", "81."), strict=False):
        (folder / "port.md").write_text(text := f"Port is {text}")
        move(mc, "auto-memory", path)
        assert mc.contents() == [text]
    mc("forget", mc.id_of("Port is 81."))
    (folder / "port.md").write_text("The port is 81.")
    move(mc, "auto-memory")
    assert mc.contents() == []


def test_a_long_note_loses_no_word(mc, shop):
    paragraphs = [f"Step {number} " + "takes care " * 30 + "always." for number in range(20)]
    (auto_memory(shop) / "long.md").write_text("\n\n".join(paragraphs))
    move(mc, "auto-memory")
    parts = mc.contents()
    assert max(map(len, parts)) <= 2000
    assert sorted("\n\n".join(parts).split("\n\n")) == sorted(paragraphs)


@pytest.mark.parametrize(
    ("above", "label"),
    [
        ("# Memory\n\n## Never do\n\n### Git\n", "Never do: Git"),
        ("# Never do\n", "Never do"),
        ("# Never keep in memory\n", "Never keep in memory"),
        ("Never do these.\n", "Never do these"),
        ("- Never do:\n", "Never do"),
        ("Never do:\n\nGit:\n", "Never do: Git"),
        ("**Never do**\n\nGit:\n", "Never do: Git"),
        ("Never do\n--------\n\n", "Never do"),
        ("## Git\n**Never do:**\n\n", "Git: Never do"),
        ("## Never do\n### SQL\n## Always\n", "Always"),
    ],
)
def test_an_item_keeps_what_it_stands_under(mc, shop, above, label):
    (auto_memory(shop) / "MEMORY.md").write_text(f"{above}- Amend\n- Force-push\n")
    move(mc, "auto-memory")
    assert mc.contents() == [f"{label}: Amend", f"{label}: Force-push"]


@pytest.mark.parametrize("index", ["Never do:\n\nAmend", "- Never do\n  - Push\n\n  - Amend"])
def test_a_blank_line_parts_nothing_from_its_warning(mc, shop, index):
    (auto_memory(shop) / "MEMORY.md").write_text(f"{index}\n\nUse tabs.\n")
    move(mc, "auto-memory")
    warning, rule = mc.contents()
    assert warning.startswith("Never do") and warning.endswith("Amend") and rule == "Use tabs."


def test_the_index_loses_no_note_of_its_own(mc, shop):
    notes = ["[Deploys](gone.md) wait for Monday", "Never push to main"]
    lists = "## Go\n### Tests\n- Use -v\n## Rust\n### Tests\n- Use -v\n"
    (auto_memory(shop) / "MEMORY.md").write_text(f"- {notes[0]}\n## {notes[1]}\n{lists}")
    for _ in range(2):
        move(mc, "auto-memory")
        assert mc.contents() == sorted([*notes, "Go: Tests: Use -v", "Rust: Tests: Use -v"])


def test_the_rest_of_a_long_note_keeps_its_heading_and_opens_no_session(mc, shop):
    items = "".join(f"- Fire kiln {number:02} while its door is open\n" for number in range(46))
    (auto_memory(shop) / "long.md").write_text(f"## Never do\n{items}")
    move(mc, "auto-memory")
    first, rest = mc.contents()
    assert rest.startswith("Never do: - Fire kiln")
    assert [memory["content"] for memory in mc.json("recall")["memories"]] == [first]


def test_backfill_and_doctor_mention_the_stores_that_they_find(mc, mem, shop, tmp_path):
    mem.db.close()
    mem.path.parent.rename(tmp_path / "moved")
    mem.path.parent.mkdir()
    settings = {"env": {"CLAUDE_MEM_DATA_DIR": str(tmp_path / "moved")}}
    Path(mem.path.parent, "settings.json").write_text(json.dumps(settings))
    (auto_memory(shop) / "note.md").write_text("A note.")
    for output in (mc("backfill", "--dry-run").stdout, mc("doctor", code=None).stdout):
        assert "--from claude-mem" in output and "--from auto-memory" in output
        assert "mait-code" not in output
