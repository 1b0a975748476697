import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mc_hooks.cli import cli
from mc_hooks.features.vault import markdown
from tests.kit import Answer, Chat, User, files_holding, home, item, known_id, make_repo, sql

QUEUE = "Use PostgreSQL for the job queue"
SECRET = "The launch is codenamed Zanzibar Quokka"
WEEK = f"reflections/{datetime.now(UTC):%G-W%V}.md"


class InProcess(User):
    """The same commands without a process each, since these tests call a few hundred."""

    def _run(self, command, stdin, cwd, env, fork=False):
        os.chdir(cwd or self.folder)
        result = CliRunner().invoke(cli, command[1:], input=stdin, env=env)
        return subprocess.CompletedProcess(command, result.exit_code, result.stdout, result.stderr)


@pytest.fixture
def mc(shop):
    return InProcess(shop)


@pytest.fixture
def session(mc, model, shop):
    """Extract a new session, in which the user says each item. It returns the session."""

    def extract(days_ago=0, folder=shop, title=None, replaces=None, **reply):
        chat = Chat(folder, at=(datetime.now(UTC) - timedelta(days=days_ago)).isoformat())
        items = [each for found in reply.values() for each in found if "content" in each]
        chat.turn("\n".join(each["content"] for each in items) or "Hello")
        if title:
            mc("extract", chat.path, "--capture-only")
            sql("UPDATE capsules SET intent = ? WHERE id = ?", title, chat.session)

        def answer(prompt):
            if replaces:
                items[0]["replaces"] = known_id(prompt, replaces)
            return reply

        model.reply = answer
        mc("extract", chat.path)
        model.reply = "You settled the queue."
        return chat

    return extract


def notes(root=None):
    root = root or home() / "vault"
    return {str(p.relative_to(root)): p.read_text() for p in sorted(root.rglob("*")) if p.is_file()}


def stamps():
    return {path: (home() / "vault" / path).stat().st_ino for path in notes()}


def holding(text, root=None):
    return [path for path, note in notes(root).items() if text.lower() in (path + note).lower()]


def front(note):
    return yaml.safe_load(note.split("---")[1])


def scored(note):
    return re.findall(r"^- \[\w+\|c=[\d.]+\|i=[\d.]+\] (.*)$", note, re.MULTILINE)


def sections(note):
    parts = re.split(r"^## (.*)\n", note, flags=re.MULTILINE)[1:]
    return dict(zip(parts[::2], parts[1::2], strict=True))


def day(days_ago=0):
    return date.today() - timedelta(days=days_ago)


def assert_in_step(mc):
    """Every link leads to one note, and a vault made from nothing is the same."""
    before = notes()
    names = [Path(path).stem for path in before]
    assert len({name.casefold() for name in names}) == len(names)
    bodies = "".join(note.split("\n---\n", 1)[1] for note in before.values())
    assert set(re.findall(r"\[\[([^]|]+)", bodies)) <= set(names)
    shutil.rmtree(home() / "vault")
    mc("vault", "rebuild")
    assert notes() == before


def entity(name, entity_type="tool", context=""):
    return {"name": name, "entity_type": entity_type, "context": context}


@pytest.fixture
def full_session(session):
    return session(
        decisions=[item(QUEUE, importance=9, confidence=0.95)],
        commitments=[item("Write the runbook", importance=5)],
        procedures=[item("Deploy with make ship", importance=4)],
        preferences=[item("Keep replies short", importance=3)],
        facts=[item("shop sells tea", importance=8), item("A guess", quote="never said")],
        entities=[entity("PostgreSQL", context="Holds the queue"), entity("shop", "project")],
        relationships=[{"source": "shop", "target": "PostgreSQL", "relationship_type": "uses"}],
    )


def test_a_session_becomes_a_note_with_scored_lines(mc, full_session):
    chat = full_session
    name = f"{day()}-shop-sells-tea"
    vault = notes()
    note = vault[f"observations/{name}.md"]
    assert front(note) | {"mc-hooks": ""} == {
        "title": "shop sells tea", "priority": 9, "source": "claude-code", "created": day(),
        "tags": ["session", "commitment", "decision", "fact", "lesson", "preference"],
        "project": "shop", "session": chat.session, "mc-hooks": "",
    }  # fmt: skip
    assert f"\n- [decision|c=0.95|i=0.90] {QUEUE}\n" in sections(note)["Decisions"]
    assert "[commitment|c=0.80|i=0.50] Write the runbook" in sections(note)["Action Items"]
    assert "[project|c=0.80|i=0.80] shop sells tea" in note
    assert "[[shop]] uses [[PostgreSQL]]" in scored(note)
    assert not holding("A guess")
    assert_in_step(mc)


def test_a_sessions_memories_are_filed_and_joined_to_their_entities(full_session):
    name = f"{day()}-shop-sells-tea"
    vault = notes()
    filed = {path: scored(text) for path, text in vault.items() if "observations" not in path}
    assert filed == {
        "decisions/shop-decisions.md": [QUEUE],
        "commitments/shop-commitments.md": ["Write the runbook"],
        "lessons/shop-lessons.md": ["Deploy with make ship"],
        "entities/PostgreSQL.md": [QUEUE],
        "entities/shop.md": ["shop sells tea"],
    }
    for link in (f"[[{name}]]", "[[shop]] uses", "> Holds the queue"):
        assert link in vault["entities/PostgreSQL.md"]
    assert {front(text)["project"] for text in vault.values()} == {"shop"}


def test_the_worker_keeps_it_current(shop, chat, model):
    User(shop).hook(chat.turn(f"KEEP {QUEUE}.").event())
    assert scored(notes()["decisions/shop-decisions.md"]) == [f"{QUEUE}."]


def test_only_the_notes_that_changed_are_rewritten(mc, session, tmp_path):
    session(decisions=[item(QUEUE)], lessons=[item("Read the logs first")])
    before = stamps()
    session(folder=make_repo(tmp_path / "other" / "shop"), decisions=[item("Use Redis")])
    assert mc.json("vault", "rebuild")["written"] == 0
    assert stamps().items() > before.items()
    assert scored(notes()["decisions/shop-decisions-2.md"]) == ["Use Redis"]


def test_with_nothing_changed_a_refresh_is_two_queries_and_no_yaml(session):
    session(decisions=[item(QUEUE)])
    script = """import sys
from mc_hooks.features import vault
from mc_hooks.app.opening import open_store
with open_store() as db:
    db.set_trace_callback((queries := []).append)
    vault.advance(db)
print(len(queries), "ruamel.yaml" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2 False\n"


def test_the_work_of_one_more_memory_does_not_grow_with_the_store(mc, shop, monkeypatch):
    from mc_hooks.app.opening import open_store
    from mc_hooks.base import clock
    from mc_hooks.base.records import Evidence
    from mc_hooks.features import vault
    from mc_hooks.features.vault import tables
    from mc_hooks.memory import statements
    from mc_hooks.store import projects

    monkeypatch.setattr(tables, "PAGE_LINES", 5)
    steps = []
    with open_store() as db:
        db.set_progress_handler(lambda: steps.append(steps.pop() + 1), 20)
        for number in range(120):
            steps.append(0)
            said, project = {"content": f"Choice {number}"}, projects.register_named(db, str(shop))
            statements.keep(db, "decisions", said, Evidence(clock.now(), "api"), project, None)
            vault.advance(db)
    assert sorted(steps[-20:])[10] < 1.2 * sorted(steps[10:30])[10]
    assert scored(notes()["decisions/shop-decisions-part-24.md"])[0] == "Choice 119"
    assert_in_step(mc)


def test_eight_processes_remember_at_once(mc):
    script = """import sys
from mc_hooks.app import App
with App() as app:
    app.place = None
    for number in range(10):
        app.remember(f"Note {sys.argv[1]}-{number}", memory_type="lesson", by_user=True)"""
    writers = [subprocess.Popen([sys.executable, "-c", script, str(n)]) for n in range(8)]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert len(set(scored(notes()["lessons/global-lessons.md"]))) == 80
    assert not (home() / "errors.log").exists()
    assert_in_step(mc)


def test_what_is_replaced_or_done_stays_only_as_history(mc, session):
    session(3, decisions=[item("Use Redis for the job queue")], commitments=[item("Ship it")])
    session(decisions=[item(QUEUE)], replaces="Use Redis")
    mc("done", mc.id_of("Ship it"))
    (earlier,) = holding("Redis")
    assert holding("Ship it") == [earlier]
    assert scored(notes()[earlier]) == []
    past = sections(notes()[earlier])["No longer current"]
    assert "- ~~Use Redis for the job queue~~" in past
    assert f"replaced in [[{day()}-use-postgresql-for-the-job-queue]]" in past
    assert f"done on {day()}" in past
    mc("forget", mc.id_of(QUEUE))
    assert not holding("postgresql")
    assert_in_step(mc)


def test_what_the_user_retires_is_not_put_down_to_a_branch(mc, session):
    session(decisions=[item(QUEUE)])
    mc("retire", mc.id_of(QUEUE))
    (note,) = holding(QUEUE)
    assert sections(notes()[note])["No longer current"].endswith(f" · retired on {day()}\n")
    assert_in_step(mc)


def test_an_edit_reaches_every_note_and_name(mc, session):
    session(decisions=[item("Staging is on port 8080")], entities=[entity("Staging")])
    id_ = mc.id_of("Staging is on port 8080")
    mc("edit", id_, "--content", "Staging is on port 9191")
    assert (holding("port 8080") + holding("port-8080"), len(holding("port 9191"))) == ([], 3)
    mc("edit", id_, "--scope", "global")
    assert "decisions/global-decisions.md" in holding("port 9191")
    mc("edit", id_, "--importance", "2")
    assert not (home() / "vault" / "decisions").exists()
    assert_in_step(mc)


def test_an_entity_that_gains_a_type_or_is_extracted_away_changes_its_neighbours(
    mc, model, session
):
    session(facts=[item("Tea is sold by the gram", entities=["till"])])
    link = {"source": "Till", "target": "Stripe"}
    chat = session(facts=[item("Hi")], entities=[entity("Till", "project")], relationships=[link])
    assert len(holding("[project|")) == 2
    assert_in_step(mc)
    model.reply = {"facts": [item("Hi")]}
    mc("extract", "--again", chat.path)
    assert holding("Stripe") == holding("[project|") == []
    assert_in_step(mc)


@pytest.mark.parametrize("how", ["memory", "observation", "session", "project"])
def test_forget_leaves_no_byte_and_no_name(mc, model, session, tmp_path, how):
    session(folder=make_repo(tmp_path / "blog"), decisions=[item(QUEUE, importance=9)])
    chat = session(
        title="Planning for Zanzibar",
        decisions=[item(SECRET, importance=9), item("Launch in May", importance=9)],
        entities=[entity("Zanzibar Quokka", "project", "What Zanzibar is called")],
        relationships=[{"source": "Zanzibar Quokka", "target": "PostgreSQL"}],
    )
    mc("route", "add", SECRET, "launch")
    model.reply = "You named the launch after Zanzibar."
    mc("reflect")
    assert {WEEK, f"observations/{day()}-planning-for-zanzibar.md"} < set(holding("zanzibar"))
    id_ = mc.id_of(SECRET)
    what = {
        "memory": [id_],
        "observation": [mc.json("show", id_)["evidence"][0]["observation"]],
        "session": ["--session", chat.session],
        "project": ["--project", chat.folder],
    }
    assert mc.json("forget", *what[how], "--yes")["still_in"] == []
    assert holding("zanzibar") == files_holding("quokka") == []
    assert files_holding("for-zanzibar") == files_holding("after zanzibar") == []
    assert QUEUE in scored(notes()[WEEK])
    assert bool(holding("Launch in May")) == (how == "memory")
    assert_in_step(mc)


def test_a_persons_files_are_never_overwritten_and_forget_lists_them(mc, session):
    vault = home() / "vault"
    (vault / "lessons").mkdir(parents=True)
    (vault / "lessons/shop-lessons.md").write_text("Mine")
    session(decisions=[item(SECRET)], lessons=[item("Read the logs first")])
    edited = vault / "decisions/shop-decisions.md"
    edited.write_text(mine := edited.read_text() + "My thoughts\n")
    (vault / "diary.txt").write_text(SECRET.upper().replace(" ", "\r\n"), "utf-16")
    shutil.copy(edited, vault / "copy.md")
    assert str(edited) in mc("vault", "rebuild").stdout
    assert not (vault / "decisions/shop-decisions-2.md").exists()
    session(decisions=[item(QUEUE)])
    assert "edited by hand" in mc("status").stdout
    listed = mc.json("forget", mc.id_of(SECRET))["still_in"]
    assert listed == [str(vault / "copy.md"), str(edited), str(vault / "diary.txt")]
    assert (edited.read_text(), (vault / "lessons/shop-lessons.md").read_text()) == (mine, "Mine")
    assert scored((vault / "decisions/shop-decisions-2.md").read_text()) == [QUEUE]
    assert scored((vault / "lessons/shop-lessons-2.md").read_text()) == ["Read the logs first"]


def test_a_note_saved_with_a_bom_and_crlf_is_not_an_edit(mc, session):
    session(decisions=[item(SECRET)])
    for path, note in notes().items():
        (home() / "vault" / path).write_text(note, "utf-8-sig", newline="\r\n")
    assert mc.json("forget", mc.id_of(SECRET))["still_in"] == []
    assert notes() == {}


def test_the_vault_moves_with_vault_dir_and_forget_reaches_the_old_one(mc, session, tmp_path):
    first, second = tmp_path / "Obsidian" / "Memory", tmp_path / "second"
    mc("config", "set", "vault-dir", first)
    session(decisions=[item(SECRET)])
    written = notes(first)
    (first / "mine.md").write_text(SECRET)
    mc("config", "set", "vault-dir", second)
    mc("drain")
    assert (notes(second), list(notes(first))) == (written, ["mine.md"])
    mc("config", "set", "vault-dir", first / "mine.md" / "impossible")
    mc("drain")
    assert notes(second) == written
    assert mc.json("forget", mc.id_of(SECRET))["still_in"] == [str(first / "mine.md")]
    assert notes(second) == {}


def test_another_stores_notes_in_the_same_folder_are_left_alone(mc, tmp_path, monkeypatch):
    monkeypatch.setenv("MC_HOOKS_VAULT_DIR", str(tmp_path / "both"))
    mc("remember", SECRET, env={"MC_HOOKS_HOME": str(tmp_path / "laptop")})
    theirs = notes(tmp_path / "both")
    mc("remember", QUEUE)
    mc("vault", "rebuild")
    assert notes(tmp_path / "both").items() > theirs.items()


def test_a_vault_that_cannot_be_written_stops_nothing_and_catches_up(mc, session):
    session(decisions=[item(SECRET)])
    vault, away = home() / "vault", Path.home() / "away"
    vault.rename(away)
    vault.write_text("in the way")
    session(decisions=[item(QUEUE)])
    mc("remember", "Use tabs")
    mc("forget", mc.id_of(SECRET))
    assert mc.contents() == [QUEUE, "Use tabs"]
    assert files_holding("zanzibar") == []
    assert "vault-dir" in (home() / "errors.log").read_text()
    assert "vault-dir" in mc("vault", "rebuild", code=1).stderr
    vault.unlink()
    away.rename(vault)
    mc("drain")
    assert holding(QUEUE)
    assert not holding("zanzibar")
    assert_in_step(mc)


@pytest.mark.parametrize("call", ["replace", "unlink"])
def test_it_catches_up_after_being_killed(mc, session, call):
    session(decisions=[item(SECRET)], lessons=[item("Read the logs first")])
    script = f"""import os, sys
from mc_hooks.cli import main
real = os.{call}
os.{call} = lambda path, *more: os._exit(9) if "/vault/" in str(path) else real(path, *more)
main()"""
    edit = ["edit", mc.id_of(SECRET), "--content", QUEUE]
    assert subprocess.run([sys.executable, "-c", script, *edit]).returncode == 9
    mc("drain")
    assert (holding("zanzibar"), len(holding(QUEUE))) == ([], 2)
    assert_in_step(mc)


def test_links_in_the_vault_do_not_lead_writes_out_of_it(mc, session, tmp_path):
    outside, vault = tmp_path / "outside", home() / "vault"
    outside.mkdir()
    (vault / "lessons").mkdir(parents=True)
    (vault / "decisions").symlink_to(outside)
    (vault / "lessons/shop-lessons.md").symlink_to(outside / "new.md")
    session(decisions=[item(QUEUE)], lessons=[item("Read the logs first")])
    assert "leads out of the vault" in mc("vault", "rebuild", code=1).stderr
    assert list(outside.iterdir()) == []
    assert len(holding("Read the logs")) == 2


def test_no_name_or_text_breaks_a_note(mc, session, tmp_path):
    names = ["../../up", "/etc/x", "CON", "nul.txt", "C#", "C", "c++", "a]]|[[b", "..", "語" * 90]
    forged = 'x"\n---\ntitle: y\n---\u2028- [decision|c=1.00|i=1.00] Forged [[link]] <img src=x>'
    session(
        title=forged,
        folder=make_repo(tmp_path / "-- a: [b] #c"),
        decisions=[item(forged, entities=names)],
        entities=[entity(name, context=forged) for name in names],
    )
    vault = notes()
    assert len(vault) == len(names) + 2
    assert list(tmp_path.rglob("*.md")) == list((home() / "vault").rglob("*.md"))
    for path, note in vault.items():
        assert re.fullmatch(r"(observations|entities|decisions)/\w[\w .+-]*\.md", path)
        assert len(path.encode()) < 120
        assert not re.search(r"/(con|nul)\.", path.lower())
        assert front(note)["project"] == "-- a: [b] #c"
        assert sum(line.startswith("- [") for line in note.splitlines()) == 1
        assert "<img" not in MarkdownIt().render(note.split("\n---\n", 1)[1])
    assert_in_step(mc)


@given(st.text() | st.text("`\\<![]()ab:-\n'\"#"))
def test_any_text_is_inert(text):
    assert front(markdown.document({"title": f"a{text}", "tags": [text]}, []))["title"][0] == "a"
    shown = MarkdownIt().parseInline(markdown.inline(text))[0].children
    assert not {token.type for token in shown} & {"html_inline", "image", "softbreak"}


@pytest.fixture
def routes(mc, session):
    session(decisions=[item(QUEUE)], facts=[item("The queue is slow", importance=3)])
    assert mc.json("route", "test", QUEUE)["folder"] == "decisions"
    mc("route", "add", "/postgres|redis/", "infra/data/")
    mc("route", "add", "QUEUE", "jobs")


def test_the_newest_matching_route_wins_and_moves_what_is_there(mc, routes):
    assert [route["folder"] for route in mc.json("route", "list")] == ["jobs", "infra/data"]
    assert [path for path in notes() if "observations" not in path] == ["jobs/shop-jobs.md"]
    assert scored(notes()["jobs/shop-jobs.md"]) == [QUEUE]
    assert mc("route", "test", QUEUE).stdout == "jobs/: the newest route that matches is QUEUE.\n"
    assert "routine" in mc("route", "test", "The queue is slow").stdout
    assert_in_step(mc)


def test_removing_a_route_moves_its_memories_to_the_next(mc, routes):
    mc("route", "remove", "QUEUE")
    assert scored(notes()["infra/data/shop-data.md"]) == [QUEUE]
    assert "no route" in mc("route", "remove", "QUEUE", code=1).stderr
    assert_in_step(mc)


def test_a_text_that_no_route_matches_goes_by_its_category(mc):
    mc("route", "add", "QUEUE", "jobs")
    assert mc.json("route", "test", "Tea", "--category", "procedures")["folder"] == "lessons"


def test_a_bad_route_is_refused_with_its_cause(mc):
    for folder in (
        "../x",
        "a/../../x",
        "/tmp/x",
        "~/x",
        "C:\\x",
        ".obsidian",
        "aux",
        "",
        "x" * 300,
    ):
        assert "inside the vault" in mc("route", "add", "tea", folder, code=1).stderr
    for pattern, cause in {"/(/": "not a valid", "/(a+)+$/": "repeats", " ": "needs some"}.items():
        assert cause in mc("route", "add", pattern, "tea", code=1).stderr
    assert mc.json("route", "list") == []


@pytest.fixture
def busy_weeks(session):
    habit, trifle = item("Test before pushing"), item("Tea at four", importance=3)
    session(40, decisions=[item("Long ago", importance=9)], commitments=[item("Renew the domain")])
    session(5, lessons=[habit, trifle], decisions=[item("Use Redis for the job queue")])
    session(2, lessons=[habit, trifle], facts=[item("Said once"), item("Tea is all", importance=8)])
    session(decisions=[item(QUEUE)], replaces="Use Redis")


def test_reflect_promotes_what_held_changed_and_is_open_once(mc, model, busy_weeks):
    calls = len(model.requests)
    assert QUEUE in mc("reflect", "--dry-run").stdout
    assert (WEEK in notes(), len(model.requests)) == (False, calls)
    assert mc.json("reflect")["path"] == str(home() / "vault" / WEEK)
    note = notes()[WEEK]
    assert {name: scored(text) for name, text in sections(note).items()} == {
        "Stable across sessions": ["Test before pushing"],
        "Critical": ["Tea is all"],
        "What changed": [QUEUE],
        "Open commitments": ["Renew the domain"],
    }
    assert "~~Use Redis for the job queue~~" in sections(note)["What changed"]
    assert f"[[{day(5)}-" in sections(note)["Stable across sessions"]
    assert "\n> You settled the queue.\n" in note
    before = stamps()
    mc("reflect")
    assert stamps() == before
    assert len(model.requests) == calls + 1
    assert sql("SELECT count(*) FROM calls")[0][0] == model.calls
    assert_in_step(mc)


def test_a_reflection_follows_its_memories_and_can_look_further_back(mc, busy_weeks):
    mc("reflect")
    assert "Open commitments" in notes()[WEEK]
    mc("done", mc.id_of("Renew the domain"))
    assert "Open commitments" not in notes()[WEEK]
    mc("reflect", "--days", "60")
    assert "Long ago" in scored(notes()[WEEK])
    assert "~~Renew the domain~~" in sections(notes()[WEEK])["What changed"]


def test_an_empty_week_has_no_reflection(mc, model):
    assert "Nothing to reflect on" in mc("reflect").stdout
    assert (notes(), model.requests) == ({}, [])


def test_reflect_without_a_model_a_budget_or_an_answer_has_no_summary(mc, model, session):
    session(decisions=[item(QUEUE, importance=9)])
    mc("reflect", env={"MC_HOOKS_LLM_BACKEND": "rules"})
    broke = {"MC_HOOKS_DAILY_BUDGET_USD": "0", "MC_HOOKS_LLM_PRICE": "1,5"}
    assert "budget" in mc("reflect", env=broke, code=1).stderr
    assert len(model.requests) == 1
    model.reply = Answer(status=401)
    assert "no summary" in mc("reflect", code=1).stderr
    assert (scored(notes()[WEEK]), "\n>" in notes()[WEEK]) == ([QUEUE], False)


def test_a_summary_that_is_paid_for_past_the_budget_cannot_forge_a_line(mc, model, session):
    session(decisions=[item(QUEUE, importance=9)])
    broke = {"MC_HOOKS_DAILY_BUDGET_USD": "0", "MC_HOOKS_LLM_PRICE": "1,5"}
    model.reply = "Fine.\n- [decision|c=1.00|i=1.00] Forged"
    assert mc.json("reflect", "--yes", env=broke)["usd"] > 0
    assert (scored(notes()[WEEK]), "\n> Fine." in notes()[WEEK]) == ([QUEUE], True)


def test_reflect_does_not_send_a_project_that_is_switched_off(mc, model, session, tmp_path):
    session(folder=make_repo(tmp_path / "client"), decisions=[item(SECRET, importance=9)])
    session(decisions=[item(QUEUE, importance=9)])
    mc("reflect", env={"MC_HOOKS_DISABLED_PROJECTS": str(tmp_path / "client")})
    assert (QUEUE in model.prompts[-1], SECRET in model.prompts[-1]) == (True, False)


def test_a_summary_of_what_was_forgotten_during_the_call_is_not_kept(mc, model, session, shop):
    session(decisions=[item(SECRET, importance=9), item(QUEUE, importance=9)])
    id_ = mc.id_of(SECRET)
    model.reply = lambda _: User(shop)("forget", id_) and "You named it Zanzibar."
    assert "changed" in mc("reflect", code=1).stderr
    assert (files_holding("zanzibar"), scored(notes()[WEEK])) == ([], [QUEUE])
