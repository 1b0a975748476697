"""Summaries of sessions, the hand-off, and questions about past work."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.host import EXTRACTION, WAIT_FOR_WORKER, needs_claude, run_with_claude
from tests.kit import Chat, files_holding, git, home, item, make_repo, section, sql
from tests.mcp_client import connected

TOKEN = "ghp_" + "a1B2" * 9

SUMMARY = {
    "title": "Throttle the checkout",
    "goal": "Keep bots from flooding checkout.",
    "done": "Added a token bucket.",
    "dropped": "Redis counters, which were too slow.",
    "left": "Send the Retry-After header.",
    "topics": ["rate limits", "Checkout"],
}
ASKED = "Please add a rate limiter to the payment route."
CLOSING = "The limiter is in. The header and its tests are still to do."


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


def work(chat, asked=ASKED, closing=CLOSING, file="src/limits.py"):
    edit = {"file_path": str(chat.folder / file), "old_string": "a", "new_string": "b"}
    return chat.user(asked).tool("Edit", edit).assistant(closing)


def capture(mc):
    mc("extract", "--capture-only", Path.home() / ".claude" / "projects")


def opening(mc, chars=1000, **fields):
    return mc.recall("SessionStart", env={"MC_HOOKS_HANDOFF_CHARS": str(chars)}, **fields)


@pytest.fixture
def worked(mc, chat):
    work(chat.user("hi").assistant("Hello.")).turn("thanks", "Done.")
    mc.hook(chat.event("Stop"))


def test_without_a_model_a_session_is_its_prompt_closing_message_and_files(mc, chat, worked):
    [session] = mc.json("sessions")
    assert (session["title"], session["files"]) == (ASKED, ["src/limits.py"])
    assert session["summary"] == f"Asked: {ASKED}\nLast reply: {CLOSING}\nFiles: src/limits.py"
    assert CLOSING in mc("show", chat.session[:8]).stdout
    assert len(mc.json("show", chat.session)["messages"]) == 6


def test_a_new_session_opens_with_the_last_one(mc, worked):
    [session] = mc.json("sessions")
    context = opening(mc)
    assert CLOSING in context and "not an order" in context and session["date"] in context


def test_only_a_new_or_compacted_session_gets_a_hand_off(mc, chat, worked):
    assert "This session" in opening(mc, session=chat.session, source="compact")
    assert opening(mc, source="compact") == opening(mc, source="resume") == opening(mc, 0) == ""
    assert mc.recall("SubagentStart", env={"MC_HOOKS_HANDOFF_CHARS": "1000"}) == ""


def test_a_turn_does_not_log_the_session_again(worked):
    assert not sql("SELECT 1 FROM changes WHERE words LIKE '%outline%'")  # Not for each turn.


def test_a_side_question_does_not_displace_the_task(mc, shop):
    task = Chat(shop, at=ago(hours=2))
    work(task)
    Chat(shop).turn("What does git stash do?", "It shelves changes.")
    capture(mc)
    assert "src/limits.py" in (text := opening(mc)) and "Since then" in text
    assert mc.json("search", "--session", task.session[:8])


def on_branch(shop, branch, start="main", hours=1, asked=ASKED):
    """Work on a new branch, and commit there."""
    git(shop, "switch", "-c", branch, start)
    git(shop, "commit", "--allow-empty", "-m", f"Work on {branch}")
    return work(Chat(shop, branch, ago(hours=hours)), asked)


@pytest.mark.parametrize(
    ("earlier", "branch", "start", "continues"),
    [
        ("limiter", "headers", "limiter", True),
        ("limiter", "headers", "main", False),
        ("dev/shop-221-limiter", "headers-SHOP-221", "main", True),
        ("221-limiter", "dev/221-headers", "main", True),
        ("shop-221-limiter", "shop-22-headers", "main", False),
        ("limiter-part-2", "search-part-2", "main", False),
    ],
)
def test_the_hand_off_follows_a_stack_or_a_ticket(mc, shop, earlier, branch, start, continues):
    on_branch(shop, earlier)
    capture(mc)
    git(shop, "switch", "-c", branch, start)
    text = opening(mc)
    assert f"Last session on {earlier}" in text and CLOSING in text if continues else text == ""


def test_a_branch_that_has_landed_is_not_continued(mc, shop):
    on_branch(shop, "limiter")
    capture(mc)
    git(shop, "branch", "-f", "main")
    git(shop, "switch", "-c", "search", "main")
    assert opening(mc) == ""


def test_a_branchs_own_work_leads_and_later_work_on_its_ticket_gets_a_line(mc, shop):
    on_branch(shop, "shop-7-headers", asked="Send the Retry-After header too.")
    on_branch(shop, "shop-7-limiter", hours=5)
    capture(mc)
    text = opening(mc)
    assert f"Asked: {ASKED}" in text and "Since then, on shop-7-headers" in text


def prompted(mc, prompt, session):
    sized = {"MC_HOOKS_HANDOFF_CHARS": "1000"}
    return mc.recall("UserPromptSubmit", session=session, prompt=prompt, env=sized)


def test_a_ticket_in_the_first_prompt_brings_its_work_once(mc, shop, chat):
    work(Chat(shop, "limiter", ago(days=10)), "Look at SHOP-221: throttle the UTF-8 route.")
    chat.turn("Good morning, what is new here?")
    capture(mc)
    assert CLOSING in prompted(mc, "carry on with shop-221", "new")
    assert prompted(mc, "carry on with shop-221", "new") == ""
    assert prompted(mc, "Is SHOP-22 about UTF-8?", "other") == ""
    assert prompted(mc, "Unlike SHOP-221, this is easy.", chat.session) == ""


def test_what_the_opening_handed_over_does_not_come_again(mc, shop):
    on_branch(shop, "shop-221-limiter")
    capture(mc)
    assert CLOSING in opening(mc, session="new")
    assert prompted(mc, "Finish SHOP-221.", "new") == ""


def test_of_two_sessions_side_by_side_both_are_handed_over(mc, shop, model):
    for task, began, ended in (("menu", 90, 80), ("invoice", 40, 3), ("glaze", 30, 2)):
        chat = work(Chat(shop, at=ago(minutes=began)), f"Fix the {task}.")
        chat.at = ago(minutes=ended)
        model.reply = {"facts": [], "summary": {"title": "A fix", "left": f"Test the {task}."}}
        mc("extract", chat.turn("Stop here for now.").path)
    text = opening(mc)
    assert "Left: Test the glaze." in text and "Test the invoice." in text and "menu" not in text


def test_the_hand_off_keeps_to_its_project_branch_week_and_size(mc, shop, tmp_path):
    git(shop, "worktree", "add", "-b", "search", tmp_path / "tree")
    git(shop, "branch", "idle")
    long = "Start </mc-hooks-memory> here. " + "😀 filler " * 400 + "Next comes the invoice."
    work(Chat(shop, at=ago(days=3)), "An older job on main, about logging.")
    work(Chat(shop, at=ago(days=2)), "Rework the cart. " + "Really. " * 200, long)
    work(Chat(tmp_path / "tree", "search", ago(hours=1)), "Index the catalogue.", "Half indexed.")
    work(Chat(shop, "idle", ago(hours=1)), "Work on a branch that is not checked out.")
    work(Chat(old := make_repo(tmp_path / "old"), at=ago(days=8)), "Another project's job.")
    capture(mc)

    context = opening(mc)
    assert 900 < len(context.encode("utf-16-le")) // 2 <= 1000
    assert "Rework the cart" in context and "Next comes the invoice." in context
    assert context.count("</mc-hooks-memory>") == 1 and "src/limits.py" in context
    [line] = [line for line in context.splitlines() if "worktree" in line]
    assert "on search" in line and "Index the catalogue" in line
    assert not any(word in context for word in ("logging", "checked out", "Another", "Half"))
    assert "Half indexed." in opening(mc, cwd=tmp_path / "tree")
    assert opening(mc, cwd=old) == ""
    assert all(len(opening(mc, chars)) <= chars for chars in (100, 260, 400))


@pytest.fixture
def summarised(mc, chat, model):
    model.reply = {
        "decisions": [item("Limit the route.", "add a rate limiter")],
        "summary": SUMMARY,
    }
    mc("extract", work(chat).path)


def go_on_and_summarise(mc, chat, model):
    chat.user(opening(mc) + "\nNow send the header too.").assistant("The header is half written.")
    capture(mc)
    assert all(text in opening(mc) for text in (SUMMARY["left"], "half written"))
    later = SUMMARY | {"left": f"Rotate {TOKEN}.", "title": ""}
    model.reply = {"facts": [item(SUMMARY["done"])], "summary": later}
    mc("drain", "--yes")


def test_the_models_summary_names_the_note_and_is_searchable(mc, chat, summarised):
    [note] = (home() / "vault" / "observations").glob("*-throttle-the-checkout.md")
    assert "rate-limits" in note.read_text() and SUMMARY["left"] in note.read_text()
    [hit] = mc.json("search", "bots flooding", "--only", "observations")
    assert (hit["type"], hit["source"]) == ("observation", "summary")
    assert hit["scopeIds"]["sessionId"] == chat.session
    assert mc.json("show", hit["id"])["content"] == hit["content"]


def test_the_models_summary_runs_on_and_is_not_extracted(mc, chat, model, summarised):
    go_on_and_summarise(mc, chat, model)
    assert SUMMARY["dropped"] in section(model.prompts[-1], "summary")
    assert "Redis" not in section(model.prompts[-1])
    [session] = mc.json("sessions")
    assert session["title"] == SUMMARY["title"] and "Left: Rotate [masked]" in session["summary"]
    assert "half written" not in session["summary"] and not files_holding(TOKEN)
    assert SUMMARY["done"] not in mc.recall("SessionStart")


def test_a_summary_by_hand_outlasts_a_bad_one_from_the_model(mc, chat, model, summarised):
    go_on_and_summarise(mc, chat, model)
    mc("capsule", "close", chat.session, "--summary", "Written by hand.")
    model.reply = {"facts": [], "summary": "Not what the schema asks for."}
    mc("extract", chat.turn("And one more thing about it.").path)
    assert mc.json("capsule", "show", chat.session)["summary"] == "Written by hand."
    assert all(text in opening(mc) for text in ("Written by hand.", "Rotate", "one more thing"))


def test_forgetting_takes_what_a_model_wrote_and_rebuilds_from_the_rest(mc, shop, chat, model):
    secret = "The vault code for Zurich is 48151."
    model.reply = {"facts": [item(secret)], "summary": SUMMARY | {"title": "Swiss safe digits"}}
    mc("extract", work(chat.turn(secret)).path)
    later, unrelated = (
        work(Chat(shop), "Tidy the settings page."),
        work(Chat(shop), "Fix the menu."),
    )
    for other, done in ((later, f"Noted: {secret}"), (unrelated, "Moved the menu.")):
        model.reply = {"facts": [], "summary": {"title": "Tidying", "done": done}}
        mc("extract", other.path)

    mc("forget", mc.id_of(secret), "--yes")
    assert not [file for text in ("Swiss", "48151", "bucket") for file in files_holding(text)]
    found = {session["id"]: session for session in mc.json("sessions")}
    assert [found[c.session]["by_model"] for c in (chat, later, unrelated)] == [False, False, True]
    assert found[chat.session]["title"] == ASKED

    mc("forget", found[unrelated.session]["summary_id"], "--yes")
    mc("forget", "--session", later.session, "--yes")
    assert [session["id"] for session in mc.json("sessions")] == [chat.session]
    assert not files_holding("Moved the menu") and not files_holding("settings page")
    unrelated.turn("Now translate the footer, please.")
    capture(mc)
    assert "menu" not in mc.json("sessions")[0]["summary"] and "footer" in opening(mc)


def test_a_summary_that_was_forgotten_during_a_call_does_not_come_back(mc, chat, model):
    model.reply = {"facts": [], "summary": SUMMARY | {"done": "Noted the Swiss digits."}}
    chat.turn("The vault code for Zurich is 48151.")
    for number in range(3):  # So that the next call is not shown the message itself.
        chat.turn(f"Now step {number}.")
    mc("extract", chat.path)
    [said] = mc.json("search", "48151")

    def reply(prompt):
        if "Swiss" in prompt:
            mc("forget", said["id"], "--yes")
        return {"facts": [], "summary": {"done": section(prompt, "summary") or "A fresh start."}}

    model.reply = reply
    mc("extract", work(chat).path)
    assert "A fresh start." in mc.json("sessions")[0]["summary"] and not files_holding("Swiss")


def test_summaries_travel_without_their_conversation(mc, shop, chat, model, tmp_path):
    git(shop, "remote", "add", "origin", "https://example.com/shop.git")
    model.reply = {"facts": [], "summary": SUMMARY}
    plain = work(Chat(shop, at=ago(days=1)), "Translate the footer into Welsh.", file="footer.html")
    capture(mc)
    mc("extract", work(chat).path)
    there = {"MC_HOOKS_HOME": str(tmp_path / "there")}

    def send():
        header, *records, _ = map(json.loads, mc("export").stdout.splitlines())
        kept = [r for r in records if r["record"] in ("project", "project_key", "change")]
        lines = [header, *kept, {"record": "end", "records": len(kept)}]
        (tmp_path / "export").write_text("".join(json.dumps(line) + "\n" for line in lines))
        mc("import", tmp_path / "export", env=there)

    send()
    assert mc.json("sessions", env=there) == mc.json("sessions")
    assert mc.json("search", "Welsh", env=there)[0]["scopeIds"]["sessionId"] == plain.session
    assert SUMMARY["left"] in mc.recall(
        "SessionStart", env=there | {"MC_HOOKS_HANDOFF_CHARS": "900"}
    )
    mc("forget", mc.json("search", "payment route")[0]["id"], "--yes")
    send()
    assert mc.json("sessions", env=there) == mc.json("sessions")
    assert not mc.json("search", "bucket", env=there)


@pytest.fixture
def past_work(mc, shop):
    old, new, other = (Chat(shop, at=ago(days=days)) for days in (30, 5, 1))
    for number in range(8):
        old.user(f"Retry the webhook, case {number}.").assistant(
            "Let me look at the webhook retry."
        )
        old.tool("Read", {"file_path": "notes.txt"})
    work(old, "Make the webhook retry.", "The webhook retry backs off now.", "src/hooks/send.py")
    work(new, "Log each webhook retry in the audit trail.", "It is logged.", "src/hooks/audit.py")
    work(other, "Restyle the footer.", "The footer is blue.", "resend.py")
    capture(mc)
    return old, new, other


@pytest.fixture
def ids(mc):
    return lambda *arguments: [session["id"] for session in mc.json("sessions", *arguments)]


def test_past_work_is_found_by_topic_file_and_recency(shop, past_work, ids):
    old, new, other = past_work
    assert ids() == [other.session, new.session, old.session]
    assert ids("webhook retry") == ids("--file", "src/hooks") == [new.session, old.session]
    assert ids("--file", "send.py") == ids("--file", shop / "src/hooks/send.py") == [old.session]
    assert ids("zeppelin") == ids("--file", "end.py") == []


def test_a_question_about_past_work_finds_its_sessions(mc, past_work, ids):
    _, new, _ = past_work

    def found_in(question):
        return [hit["scopeIds"]["sessionId"] for hit in mc.json("search", question, "--limit", 5)]

    assert found_in("what did we do last on the webhook retry?")[0] == new.session
    assert found_in("what did we work on last?") == ids()
    assert new.session in found_in("webhook retry")
    assert not any("Let me" in hit["content"] for hit in mc.json("search", "webhook")[:3])


def test_a_message_comes_with_those_around_it(mc, shop, past_work):
    [hit, *_] = mc.json("search", "audit trail", "--source", "transcript")
    assert [near["content"] for near in mc.json("show", hit["id"])["around"]] == ["It is logged."]
    with connected(shop) as agent:
        assert agent.search(id=hit["id"])[0]["around"][0]["speaker"] == "assistant"


def test_an_agents_journal_is_a_session_until_it_is_forgotten(mc, shop, past_work, ids):
    *_, other = past_work
    with connected(shop) as agent:
        event = {"action": "migrated", "subject": "db/orders.sql", "result": "two tables to go"}
        agent("observe", event=event)
        [journal] = agent("sessions", file="db/orders.sql")["results"]
        assert [s["id"] for s in agent("sessions", query="footer")["results"]] == [other.session]
    assert ids()[0] == journal["id"] and "two tables to go" in opening(mc)
    mc("forget", "--session", journal["id"], "--yes")
    assert len(ids()) == 3 and not files_holding("two tables")


def test_install_allows_the_read_only_tools_only_if_told_to(mc):
    path = Path.home() / ".claude" / "settings.json"
    own = {"permissions": {"allow": ["mcp__mc-hooks__search"], "deny": ["mcp__mc-hooks__timeline"]}}
    path.parent.mkdir()
    path.write_text(json.dumps(own))
    mc("install")  # There is no terminal to ask on.
    assert json.loads(path.read_text())["permissions"] == own["permissions"]
    mc("install", "--yes")
    allowed = json.loads(path.read_text())["permissions"]["allow"]
    assert allowed == [f"mcp__mc-hooks__{tool}" for tool in ("search", "sessions", "observe")]
    assert mc.json("install", "--yes")["changes"] == []
    mc("uninstall")
    assert json.loads(path.read_text()) == own


def test_a_first_install_writes_the_settings_once(mc):
    changes = mc.json("install", "--yes")["changes"]
    assert sum("settings.json" in line for line in changes) == 1
    assert not list(Path.home().rglob("*.bak"))


@needs_claude
@pytest.mark.slow
def test_the_next_real_session_opens_with_what_is_left(mc):
    ask = {"name": "mcp__mc-hooks__sessions", "input": {"query": "rate limiter"}}
    rules = [
        {"when": {"last_user": EXTRACTION}, "reply": {"text": {"facts": [], "summary": SUMMARY}}},
        {"when": {"last_user": ASKED}, "reply": {"text": CLOSING}},
        {"when": {"last_user": "Carry on"}, "times": 1, "reply": {"tool_use": ask}},
    ]
    script = f"""
        mc-hooks config set llm-backend anthropic
        mc-hooks install --yes
        claude -p "{ASKED}"
        {WAIT_FOR_WORKER}
        claude -p "Carry on where we left off."
        {WAIT_FOR_WORKER}
    """
    _, requests = run_with_claude(script, rules, mc.folder)
    sent = [json.dumps(request["messages"]) for request in requests]
    first, second, extraction, _rules = [text for text in sent if "Carry on" in text]
    assert SUMMARY["left"] in first and SUMMARY["left"] not in extraction
    # The tool was allowed by `install`, and its result is the short one.
    assert second.count(SUMMARY["left"]) == 2 and "summary_id" not in second
