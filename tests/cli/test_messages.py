"""After a slip or a surprising result, the command says what happened."""

from tests.kit import home

PORT = "Staging runs on port 8080."


def test_export_overwrites_only_an_export(mc):
    (mc.folder / "notes.txt").write_text("precious")
    assert "left alone" in mc("export", "notes.txt", code=1).stderr
    assert (mc.folder / "notes.txt").read_text() == "precious"
    mc("export", "all.jsonl")
    mc("remember", PORT)
    mc("export", "all.jsonl")
    assert PORT in (mc.folder / "all.jsonl").read_text()


def test_the_start_of_an_id_names_a_memory(mc):
    id_ = mc.json("remember", "Staging runs on port 8080.")["memory_id"]
    assert mc.json("show", id_[:5])["id"] == id_
    assert "there is no memory" in mc("retire", id_[:4], code=1).stderr
    mc("retire", id_[:5])
    assert mc.contents() == []


def test_search_marks_what_was_corrected(mc):
    old = mc.json("remember", PORT)["memory_id"]
    assert "corrected" not in mc("search", "staging").stdout
    new = mc.json("edit", old, "--content", "Staging runs on port 8081.")["id"]
    [said] = mc.json("search", "staging", "--only", "observations")
    assert (said["content"], said["corrected_by"]) == (PORT, new)
    assert f"Forgot {new}, with 1 earlier wording." in mc("forget", new).stdout
    assert "already forgotten" in mc("forget", new).stdout


def test_the_fallback_key_is_no_entity(mc):
    mc("remember", PORT)
    assert mc.json("entities") == []
    assert PORT in mc("timeline", "agent").stdout


def test_status_names_a_misspelt_setting(mc):
    home().mkdir()
    (home() / "config.toml").write_text("daily-budget = 0.1")
    assert "Did you mean daily-budget-usd?" in mc("status").stdout


def test_typos_get_a_hint_and_leave_no_last_error(mc):
    assert "'search'" in mc("serach", code=2).stderr
    assert "no file" in mc("config", "set", "prompt-file", "nope.md", code=2).stderr
    assert "known project" in mc("search", "port", "--repo", "nosuch").stderr
    assert "--content" in mc("edit", mc.json("remember", PORT)["memory_id"], code=2).stderr
    mc("import", "nope.jsonl", code=1)
    assert mc.json("status")["last_error"] is None


def test_lists_show_pins_openings_and_what_is_elsewhere(mc, chat, tmp_path):
    mc("pin", mc.json("remember", PORT)["memory_id"])
    mc("remember", "Elsewhere is elsewhere.", cwd=tmp_path / "elsewhere")
    listed = mc("list").stdout
    assert "pinned" in listed
    assert "--all` shows 2" in listed
    mc("extract", chat.turn("Why is the queue slow?").path)
    assert "Why is the queue slow?" in mc("capsule", "list").stdout


def test_search_refuses_only_a_near_miss_of_an_option(mc):
    mc("remember", "Never use --force to push, nor --sinse, --sort or --allow-empty.")
    for slip in ("--sinse", "--limt=3", "--All", "--jsno"):
        assert "Did you mean" in mc("search", "push", slip, code=2).stderr
    for words in (["--force", "push"], ["--", "--sinse"], ["--sort"], ["--allow-empty"]):
        assert "Never use" in mc("search", *words).stdout
