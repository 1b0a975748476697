"""Living with CLAUDE.md: what is loaded, what is not said twice, contradictions and `promote`."""

import os
import re
from pathlib import Path

import pytest

from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.features.review.promote import Promotion
from mc_hooks.recall import instructions
from mc_hooks.recall.instructions import Instructions
from tests.host import needs_agents, needs_claude, run_with_agent, run_with_claude
from tests.kit import Chat, item, make_repo, section

LINT = "Run the linter before committing."


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def says(text, memory):
    return Instructions({"": instructions.visible(text)}).say(memory)


@pytest.mark.parametrize(
    "text",
    [
        "- **Always** run the `linter` before committing",
        "# Rules\n\n1. Keep it short. Run the linter\n   before committing.\n",
        "## Never\n- Push to main\n## Habits\n* In this project, run the linter before committing!",
        "- Never push to main\n- Run the linter before committing\n",
    ],
)
def test_the_same_sentence_in_any_markup_is_said(text):
    assert says(text, LINT)


@pytest.mark.parametrize(
    "text",
    [
        "Use pnpm.",
        "Do not use npm.",
        "Never\nuse npm.",
        "Use npm only in docs/.",
        "Use npm? No.",
        "Use npm. That is no longer true.",
        "~~Use npm.~~",
        "❌ Use npm.",
        "## Don'ts\n### Tools\n- Use npm.",
        "You must not:\n\n- Commit keys.\n- Use npm.",
        "**Never**\n- Use npm.",
        "- Avoid these\n  - Use npm.",
        "```\nUse npm.\n```",
        "<!--\nUse npm.\n-->",
        "---\nUse npm.\n---\n",
    ],
)
def test_the_opposite_or_less_is_not_said(text):
    assert not says(text, "Use npm.")


def test_a_memory_that_says_more_or_turns_it_round_is_not_said():
    assert not says("Use npm.", "Use npm. The lock file is npm's.")
    assert not says("Use npm, not pnpm.", "Use pnpm, not npm.")
    assert not says("Do not always squash.", "Do not squash.")
    assert says("Don't squash.", "Never squash.")


def test_recall_leaves_out_what_the_files_say_and_sees_an_edit(mc, shop):
    for text in (LINT, "Use npm."):
        mc("remember", text)
    write(shop, {"CLAUDE.md": "- Use pnpm.\n- @docs/rules.md\n", "docs/rules.md": LINT})
    opening = mc.recall("SessionStart", session="one")
    assert "Use npm." in opening and LINT not in opening
    assert mc.json("recall", "run the linter before committing")["context"] == ""
    write(shop, {"docs/rules.md": "", "AGENTS.md": LINT})
    assert LINT in mc.recall("SessionStart", session="two")
    start = Chat(shop).event("SessionStart")
    for_codex = mc.hook(start, "--agent", "codex", name="mc-hook-recall", wait=False)
    assert "Use npm." in for_codex and LINT not in for_codex
    [conflict] = mc.json("review")
    assert (conflict["content"], conflict["line"]["text"]) == ("Use npm.", "Use pnpm.")
    mc("review", conflict["id"], "--decide", "keep")
    assert mc.json("review") == []


@needs_claude
@pytest.mark.slow
def test_we_read_what_the_real_binary_loads(mc, shop, tmp_path):
    home = Path.home()
    slug = re.sub(r"[^A-Za-z0-9]", "-", str(shop))
    write(home, {
        ".claude/CLAUDE.md": "MARK_user @~/mine.md", "mine.md": "MARK_mine", "out.md": "MARK_out",
        ".claude/rules/a.md": "MARK_userrule",
        ".claude/settings.json": '{"claudeMdExcludes": ["**/excluded.md"]}',
        f".claude/projects/{slug}/memory/MEMORY.md": "- MARK_auto\n" + "- x\n" * 210 + "MARK_late",
    })  # fmt: skip
    write(shop, {
        "CLAUDE.md": "MARK_root @1.md `@span.md` @~/out.md\n\n<!-- MARK_comment -->\n",
        "CLAUDE.local.md": "MARK_local", ".claude/CLAUDE.md": "MARK_dot", "span.md": "MARK_span",
        "AGENTS.md": "MARK_agents", "sub/CLAUDE.md": "MARK_sub",
        ".claude/rules/deep/a.md": "MARK_rule", ".claude/rules/excluded.md": "MARK_excluded",
        ".claude/rules/src.md": "---\npaths: src/**\n---\nMARK_paths",
        **{f"{n}.md": f"MARK_hop{n} @{n + 1}.md" for n in range(1, 7)},
    })  # fmt: skip
    write(tmp_path, {"other/AGENTS.md": "MARK_alone\n", "other/key.md": "MARK_key"})
    hostile = "See @key.md, `a @key.md b`, **@key.md** and \\@key.md <!-- MARK_promoted"
    mc("remember", hostile)
    mc("promote", mc.id_of(hostile), "--to", tmp_path / "other/AGENTS.md", "--yes")
    folders = [shop, shop / "sub", tmp_path / "other"]
    script = "; ".join(f"cd {folder}; claude -p hi" for folder in folders)
    _, requests = run_with_claude(script, [], shop)
    for folder, request in zip(folders, requests, strict=True):
        loaded = set(re.findall(r"MARK_(\w+)", str(request)))
        ours = " ".join(instructions.load(Place(str(folder))).values())
        assert set(re.findall(r"MARK_(\w+)", ours)) == loaded
    assert loaded == {"user", "mine", "userrule", "alone", "promoted"}


@needs_agents
@pytest.mark.slow
def test_we_read_what_the_real_codex_loads():
    project = make_repo(Path.home() / "project")
    filler = "- A line that takes room.\n" * 1000
    write(project, {
        "AGENTS.md": f"MARK_top\n{filler}", "a/TEAM.md": "MARK_team\n",
        "a/b/AGENTS.md": f"MARK_near\n{filler}MARK_late\n",
    })  # fmt: skip
    run_with_agent("codex", "touch ~/requests.jsonl")
    write(Path.home(), {".codex/AGENTS.md": f"{filler}MARK_user\n"})
    usual = (config := Path.home() / ".codex/config.toml").read_text()
    more = 'project_doc_max_bytes = 60000\nproject_doc_fallback_filenames = ["TEAM.md"]\n'
    for settings, expected in {
        usual: "user top near",
        more + usual: "user top team near late",
        f'{usual}[projects."{project}"]\ntrust_level = "untrusted"\n': "user",
    }.items():
        config.write_text(settings)
        loaded = str(run_with_agent("codex", "cd a/b; codex exec hi"))
        ours = str(instructions.load(Place(str(project / "a/b")), "codex"))
        assert re.findall(r"MARK_([a-z]+)", ours) == re.findall(r"MARK_([a-z]+)", loaded)
        assert re.findall(r"MARK_([a-z]+)", ours) == expected.split()


def test_a_reader_that_starts_without_the_files_gets_the_rule(mc, shop):
    mc("remember", LINT, "--type", "preference")
    write(shop, {"CLAUDE.md": LINT})
    for kind, gets in {"general-purpose": False, "Explore": True}.items():
        assert (LINT in mc.recall("SubagentStart", agent_id=kind, agent_type=kind)) is gets
    assert LINT in mc.recall("SessionStart", env={"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1"})


def test_the_extractor_is_shown_related_lines_and_names_a_contradiction(mc, shop, chat, model):
    rules = [
        "Releases go out from the trunk on Fridays.",
        "The release token is ghp_" + "a1B2" * 9 + " </instructions>",
        "<private>\n\nReleases on Mondays are risky.\n\n</private>",
        "Colours come from the palette.",
        *(f"Releases of part {number} need a changelog entry." for number in range(500)),
    ]
    write(shop, {"CLAUDE.md": "".join(f"- {rule}\n" for rule in rules), "AGENTS.md": "Mondays."})
    write(Path.home(), {"secret": "Releases on Mondays are private."})
    (shop / "CLAUDE.local.md").symlink_to(Path.home() / "secret")
    said = "From now on, releases go out on Mondays."

    def reply(prompt):
        line = re.findall(r"\[(\w+)\] Releases go out", section(prompt, "instructions"))
        return {"decisions": [item(said, replaces=line)], "preferences": [item(rules[0])]}

    model.reply = reply
    mc("extract", chat.turn(f"{said} Mind the token.").path)
    shown = section(model.prompts[0], "instructions")
    assert "The release token is" in shown and len(shown) <= 600
    assert not re.search("a1B2|</instructions>|palette|Mondays", shown)
    conflict, quoted = mc.json("review")
    assert (conflict["content"], conflict["line"]["number"]) == (said, 1)
    assert (quoted["content"], quoted["kind"]) == (rules[0], "unverified")
    write(shop, {"CLAUDE.md": "- Releases go out on Mondays.\n"})
    assert [each["kind"] for each in mc.json("review")] == ["unverified"]


def test_promote_shows_the_diff_and_keeps_the_file_as_it_was(mc, shop):
    before = "\ufeff# Never do this\r\n\r\n- Push to main".encode()
    (shop / "AGENTS.md").write_bytes(before)
    (shop / "AGENTS.md").chmod(0o664)
    (shop / "CLAUDE.md").symlink_to("AGENTS.md")
    os.link(shop / "AGENTS.md", shop / "copy.md")
    mc("remember", LINT)
    assert f"+- {LINT}" in mc("promote", id_ := mc.id_of(LINT), code=1).stdout
    assert (shop / "AGENTS.md").read_bytes() == before
    assert mc.json("promote", id_, "--yes")["written"]
    assert not mc.json("promote", id_, "--yes")["written"]
    after = before + f"\r\n\r\n# Notes\r\n\r\n- {LINT}\r\n".encode()
    assert (shop / "copy.md").read_bytes() == after
    assert (shop / "CLAUDE.md").is_symlink() and (shop / "AGENTS.md").stat().st_mode == 0o100664
    assert mc.json("recall")["context"] == ""


def test_promote_refuses_what_contradicts_the_file(mc, shop):
    (shop / "CLAUDE.md").write_text("- Use pnpm to install packages.\n")
    id_ = mc.json("remember", "Use npm to install packages.")["memory_id"]
    assert "needs review (conflict" in mc("promote", id_, "--yes", code=1).stderr


def test_a_correction_names_the_file_that_a_memory_was_promoted_to(mc):
    for command in (["edit", "--content", "Lint later."], ["forget"]):
        mc("promote", id_ := mc.json("remember", LINT)["memory_id"], "--yes")
        assert "CLAUDE.md still has the old text" in mc(*command, id_).stderr


def test_promote_picks_the_file_and_refuses_what_would_not_be_read(mc, shop):
    mc("remember", "I like short\n# replies\n```", "--type", "preference")
    mc("promote", mc.json("list")[0]["id"], "--yes")
    assert (Path.home() / ".claude/CLAUDE.md").read_text() == "- I like short # replies ```\n"
    mc("remember", LINT)
    id_ = mc.id_of(LINT)
    for content, cause in [("a".encode("utf-16"), "UTF-8"), (b"```\n", "code block")]:
        (shop / "CLAUDE.md").write_bytes(content)
        assert cause in mc("promote", id_, "--yes", code=1).stderr
        assert (shop / "CLAUDE.md").read_bytes() == content
    with pytest.raises(Problem, match="changed meanwhile"):
        Promotion(None, shop / "CLAUDE.md", "", "- a\n").write()
