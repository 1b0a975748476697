"""The console: what changes data in real Chromium, and the rest over plain HTTP."""

import html
import json
import re
import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.testclient import TestClient

from mc_hooks.app import App, browsing
from mc_hooks.store import browse
from mc_hooks.web import routes
from tests.host import needs_claude, run_with_claude
from tests.kit import (
    OUTSIDE,
    Answer,
    Chat,
    files_holding,
    git,
    home,
    item,
    known_id,
    make_repo,
    needs,
    sql,
)
from tests.machines import Machine
from tests.postgres import needs_postgres
from tests.serving import Server

CHROMIUM = shutil.which("chromium", path=OUTSIDE.get("PATH"))
OFFLINE = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip
SCRIPT = """</textarea></title>"'><script>document.title='run'</script>`<img src=x id=injected>`"""

in_chromium = needs(CHROMIUM, "chromium")
expect.set_options(timeout=30_000)


class Console(Server):
    """The same application in this process, which starts much faster."""

    def __init__(self):
        headers = {"authorization": "Bearer token", "accept": "text/html"}
        self.client = TestClient(
            routes.create("token"), "http://127.0.0.1", headers=headers, follow_redirects=False
        )

    def text(self, path, code=200, **query):
        return text_of(self.get(path, code, **query).text)

    def rows(self, path, **query):
        return rows_of(self.get(path, **query).text)

    def after(self, path, **form):
        """The text of the page that a form leads to."""
        return text_of(self.client.post(path, data=form, follow_redirects=True).text)

    def every_page(self, path):
        """The rows of a list, from its first page to its last."""
        pages = [self.get(path).text]
        while following := re.search(r'rel="next" href="(.*?)"', pages[-1]):
            pages.append(self.get(html.unescape(following[1])).text)
        assert len(pages) > 1
        return [row for page in pages for row in rows_of(page)]


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def rows_of(markup):
    return [text_of(row) for row in re.findall(r"<a [^>]*data-row[^>]*>(.*?)</a>", markup, re.S)]


def hidden_fields(reply):
    found = re.findall(r'type="hidden" name="(.*?)" value="(.*?)"', reply.text)
    return {name: html.unescape(value) for name, value in found}


def action_of(reply, start):
    return html.unescape(re.search(f'action="({start}.*?)"', reply.text)[1])


def folderless():
    app = App()
    app.place = None
    return app


def remember(*texts, **fields):
    with folderless() as app:
        return [app.remember(text, **fields)["memory_id"] for text in texts]


@pytest.fixture
def console():
    return Console()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    environment = {"HOME": str(tmp_path_factory.mktemp("browser")), "PATH": OUTSIDE["PATH"]}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE, env=environment)


@pytest.fixture
def page(browser):
    """It has followed the printed link. A script error or a breach of the policy fails the test."""
    faults = []
    with Server() as server, browser.new_context(base_url=server.url) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.goto(server.link)
        yield page
    assert faults == []


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).first.click()


def key(page, name):
    with page.expect_navigation():
        page.keyboard.press(name)


def rows(page):
    return page.locator("main [data-row]")


def test_retire_one_or_many_and_reopen(console, mc):
    ids = remember("Lunch is at noon.", "Standup is at nine.", "Retro is on Friday.")
    assert 'value="retire"' in console.get("/").text
    console.post(f"/mark?id={ids[0]}", 303, data={"action": "retire"})
    asked = console.get("/many", action="retire", id=ids[1:])
    console.post("/many?action=retire", 303, data=hidden_fields(asked))
    assert (mc.contents(), len(console.rows("/", status="retired"))) == ([], 3)
    assert 'value="reopen"' in console.get("/item", id=ids[0]).text
    console.post(f"/item?id={ids[0]}", 303, data={"action": "reopen"})
    assert mc.contents() == ["Lunch is at noon."]


def test_a_notice_claims_only_what_happened(console):
    pinned, plain = remember("Lunch is at noon.", "Standup is at nine.", by_user=True)
    for notice in ("Pinned.", "Nothing was changed."):
        assert notice in console.after(f"/mark?id={pinned}", action="pin")
    assert "Nothing was changed." in console.after(
        f"/item?id={plain}", content="Standup is at nine."
    )
    console.post(f"/item?id={plain}", 400, data={"importance": ""})
    assert "Changed 1 of 2" in console.after("/many?action=unpin", ids=f"{pinned} {plain}")
    assert "already" in console.after("/new", content="Lunch is at noon.", scope="global")


def test_an_edit_says_that_it_superseded_another_memory(console, mc):
    _, other, third = remember("Lunch is at noon.", "Standup is at nine.", "Retro is on Friday.")
    assert "superseded" not in console.after(f"/item?id={other}", content="Standup is at ten.")
    assert "is now superseded" in console.after(f"/item?id={other}", content="Lunch is at noon.")
    assert "is now superseded" in mc("edit", third, "--content", "Lunch is at noon.").stderr


def test_a_rewording_in_review_says_that_it_superseded_the_other(console):
    remember("We use npm.", "We use pnpm.", by_user=True)
    asked = console.get("/review")
    form = hidden_fields(asked) | {"decision": "edit", "content": "We use npm."}
    assert "is now superseded" in console.after(action_of(asked, "/review\\?at"), **form)


def test_a_confirmation_speaks_only_of_what_is_there(console, mc):
    saved = mc.json("remember", "Lunch is at noon.")
    assert "No team gets" in console.text("/many", action="unshare", id=saved["memory_id"])
    both = console.text("/many", action="unpin", id=[saved["id"], saved["memory_id"]])
    assert "Unpin 2 items?" in both
    assert "noon. Observation" in both


def test_a_global_memory_is_compared_with_the_projects(console, mc):
    own = mc.json("remember", "Retries stop after 3.")["memory_id"]
    added = console.after("/new", content="Retries stop after 5.", scope="global")
    assert "It may contradict Retries stop after 3." in added
    saved = mc.json("remember", "Retries stop after 7.", "--scope", "global")
    assert own in [rival["id"] for rival in saved["contradicts"]]


def test_two_services_notes_outlast_a_merge(console, mc):
    def save():
        for service in ("checkout", "till"):
            mc("remember", "The pool is too small.", "--key", f"service={service}")

    save()
    assert "shop checkout" in console.text("/")
    assert "shop till" in console.text("/")
    console.post("/entity?name=till", 303, data={"into": "checkout"})
    save()
    console.post("/entity/separate", 303, data={"name": "till"})
    assert [memory["confirmations"] for memory in mc.json("list")] == [2, 2]


@pytest.mark.parametrize("decision", ["keep", "replace", "yield", "edit", "retire"])
def test_a_decision_is_undone_whole(console, mc, decision):
    npm, _ = remember("We use npm.", "We use pnpm.", by_user=True)
    mc("pin", npm)
    mc("edit", npm, "--guard", "pnpm install")
    before = mc.json("list", "--history"), mc.json("review"), sql("SELECT * FROM pins")
    asked = console.get("/review")
    form = hidden_fields(asked) | {"decision": decision, "content": "We use walrusine."}
    decided = console.client.post(
        action_of(asked, "/review\\?at"), data=form, follow_redirects=True
    )
    assert "Nothing needs review" in decided.text
    for notice in ("Undone.", "Nothing was changed."):
        assert notice in console.after(action_of(decided, "/undo"))
    assert (mc.json("list", "--history"), mc.json("review"), sql("SELECT * FROM pins")) == before
    assert sql("SELECT id FROM changes WHERE words LIKE '%walrusine%'") == []


def test_an_undone_step_is_undone_on_another_machine(console, mc, tmp_path):
    (id_,) = remember("Lunch is at noon.")
    saved = console.client.post(f"/item?id={id_}", data={"content": "No."}, follow_redirects=True)
    other = Machine(tmp_path / "other")
    for step in (None, action_of(saved, "/undo")):
        if step:
            console.post(step, 303)
        (tmp_path / "export.jsonl").write_text(mc("export").stdout)
        other("import", tmp_path / "export.jsonl", "--yes")
        assert other.contents() == ["Lunch is at noon." if step else "No."]


def test_rules_are_one_list_with_their_guards(console, mc, chat, model):
    rule = {"text": "Open drafts.", "quotes": ["make it a draft"], "chance": 0.9}
    model.aside["messages"] = {"new": [rule | {"guard": "gh pr create; unless --draft"}]}
    chat.user("Open a PR.").tool("Bash", {"command": "gh pr create --fill"})
    mc("extract", chat.turn("No, make it a draft.").path, "--yes")
    remember("Be brief.", "Be brief.", memory_type="preference", by_user=True)
    remember("Lunch is at noon.")
    assert console.rows("/rules") == ["Be brief.", "Open drafts."]
    assert "would have held 1 time in 1 of your sessions. Enforce" in console.text("/rules")
    address = f"/mark?id={mc.id_of('Open drafts.')}&back=/rules"
    declined = console.client.post(address, data={"action": "unguard"}, follow_redirects=True)
    assert "Enforce" not in declined.text
    assert "Enforce" in console.after(action_of(declined, "/undo"))
    assert "has not held so far" in console.after(address, action="guard")
    assert [guard["proposed"] for guard in mc.json("guards")] == [False]


def test_a_word_is_found_by_its_start_and_never_by_less(console):
    port, running, runner = "The port is 80.", "Running takes long.", "The runner is slow."
    remember(port, running, runner)
    for typed, expected in [("portal", []), ("ports", [port]), ("runn", [runner, running])]:
        assert console.rows("/", q=typed, ranked=0) == expected


def test_a_session_shows_its_hand_off(console, mc, chat):
    mc("extract", chat.turn("Speed up the importer.").path, "--capture-only")
    assert "importer" in mc.recall("SessionStart", env={"MC_HOOKS_HANDOFF_CHARS": "900"})
    assert "A hand-off from Speed up the importer." in console.text("/session", id="later")
    assert mc.json("stats")["recalled"]["sessions"] == 0


def test_a_rewording_that_comes_too_late_is_not_lost(console, mc):
    npm, _ = remember("We use npm.", "We use pnpm.", by_user=True)
    asked = console.get("/review")
    mc("retire", npm)
    form = hidden_fields(asked) | {"decision": "edit", "content": "We use walrusine."}
    assert "walrusine" in console.post(action_of(asked, "/review\\?at"), 409, data=form).text


@in_chromium
def test_a_selection_outlasts_paging_and_cancel(page):
    remember(*(f"Scratch note {number}." for number in range(43)))
    page.reload()
    boxes = page.get_by_label("Select: ")
    boxes.nth(1).click()
    boxes.nth(4).click(modifiers=["Shift"])
    follow(page, "Older →")
    boxes.first.click()
    press(page, "Retire…")
    expect(page.get_by_role("heading", level=1)).to_have_text("Retire 5 memories?")
    follow(page, "Cancel")
    expect(page.locator("output")).to_have_text("5 selected")
    page.get_by_label("All that match").check()
    boxes.last.click()
    press(page, "Retire…")
    press(page, "Retire")
    page.goto("/")
    expect(rows(page)).to_have_text(["Scratch note 0."])
    expect(page.locator("output")).to_be_empty()

    follow(page, "Scratch note 0.")
    assert "Scratch" not in page.title()
    key(page, "f")
    follow(page, "Cancel")
    key(page, "r")
    key(page, "z")
    expect(page.get_by_text("Undone.")).to_be_visible()
    expect(page.get_by_role("button", name="Retire")).to_be_visible()


def test_replacing_a_global_memory_in_one_project_says_so(console, mc):
    [wide] = remember("Retries stop after 5.")
    own = mc.json("remember", "Retries stop after 3.")["memory_id"]
    answer = console.post(f"/item?id={own}", 303, data={"replaces": wide})
    assert "still holds wherever" in text_of(console.get(answer.headers["location"]).text)
    assert mc.json("show", own)["confirmations"] == 1
    assert "after 5" not in mc.recall("SessionStart")


@in_chromium
def test_add_correct_and_forget_one(page, mc):
    expect(page.get_by_text("No memories yet")).to_be_visible()
    mc("remember", "Send the invoice by Friday.", "--type", "commitment")
    key(page, "n")
    page.get_by_label("Text").fill("Send the invoice by Monday.")
    page.get_by_label("Scope").select_option(label="shop")
    page.get_by_label("Category").select_option("commitments")
    press(page, "Add")
    press(page, "Replace it")
    assert mc.contents() == ["Send the invoice by Monday."]

    page.get_by_label("Text").fill("Send the marzipan on Monday.")
    page.get_by_label("Scope").select_option("global")
    press(page, "Pin")  # It saves what was typed too.
    assert "marzipan" in mc.recall("SessionStart", cwd=home())
    page.get_by_label("Scope").select_option(label="shop")
    press(page, "Done")
    assert mc.contents() == []
    press(page, "Reopen")
    assert [(m["scope"], m["status"]) for m in mc.json("list")] == [("project", "current")]

    key(page, "f")
    assert files_holding("marzipan")
    expect(page.get_by_role("button", name="Forget")).to_be_focused()
    key(page, "Enter")
    assert files_holding("marzipan") == files_holding("by Monday") == []


@in_chromium
def test_many_are_changed_at_once_and_the_search_stays(page, mc):
    notes = [f"Scratch note {number}." for number in range(43)]
    remember("Keep this.", *notes, repo="blog")
    remember("Keep that.", repo="docs")
    page.reload()
    page.keyboard.type("/kee")
    expect(rows(page)).to_have_text(["Keep that.", "Keep this."])
    page.keyboard.press("ArrowDown")
    page.keyboard.type("jx")
    key(page, "m")
    expect(rows(page)).to_have_text(["Keep this."])
    page.get_by_label("Move to").select_option(label="docs")
    press(page, "Move")
    page.keyboard.press("a")
    key(page, "p")
    press(page, "Pin")
    expect(page.get_by_text("Pinned 2 items")).to_be_visible()
    press(page, "Unpin")
    assert len(sql("SELECT * FROM pins")) == 1

    page.get_by_label("Search").fill("scratch")
    expect(page.locator("[data-count]")).to_have_text("43 memories")
    page.get_by_label("All that match").check()
    press(page, "Forget…")
    expect(page.get_by_text("43 memories and 43 observations")).to_be_visible()
    press(page, "Forget")
    expect(page.get_by_label("Search")).to_have_value("scratch")
    left = [(m["content"], m["project"]) for m in mc.json("list", "--all")]
    assert sorted(left) == [("Keep that.", "docs"), ("Keep this.", "docs")]
    assert files_holding("Scratch note") == []


@in_chromium
def test_keys_act_on_the_focused_row_and_a_confirmation_is_sent_once(page, mc):
    remember("Tabs are banned.")
    page.goto("/")
    page.get_by_label("Search").fill("zebra")
    expect(page.get_by_role("heading", name="No memory matches")).to_be_visible()
    follow(page, "Add a memory")
    page.get_by_label("Text").fill("Zebra imports are slow.")
    press(page, "Add")
    key(page, "b")
    expect(page.get_by_label("Search")).to_have_value("zebra")
    for name, question in (("p", "Pin 1 memory?"), ("f", "1 of them pinned")):
        page.keyboard.press("j")
        key(page, name)
        expect(page.locator("main")).to_contain_text(question)
        with page.expect_navigation():
            were_sent = page.evaluate("""() => {
                const sent = [], button = document.querySelector(".primary");
                addEventListener("submit", (event) => sent.push(!event.defaultPrevented));
                button.click();
                button.form.dispatchEvent(new Event("submit", {bubbles: true, cancelable: true}));
                return [...sent, getComputedStyle(button, "::after").content];
            }""")
        assert were_sent == [True, False, '"(working…)"']
    assert files_holding("Zebra imports") == []


def test_forgetting_twice_is_no_fault(console):
    (id_,) = remember("Tabs are banned.")
    form = hidden_fields(console.get("/forget", id=id_))
    for _ in range(2):
        assert "did=forget" in console.client.post("/forget", data=form).headers["location"]


def test_forgetting_names_the_instruction_file_that_still_has_the_text(console, mc, shop):
    id_ = mc.json("remember", "The walrusine deal closes in May.")["memory_id"]
    (shop / "CLAUDE.md").write_text("- The walrusine deal closes in May.\n")
    form = hidden_fields(console.get("/forget", id=id_))
    assert str(shop / "CLAUDE.md") in text_of(console.client.post("/forget", data=form).text)


@in_chromium
def test_review_takes_one_key_for_each_decision(page, mc, shop, chat, model):
    seed, npm, pnpm = "Seed with scripts/seed.sh.", "We use npm.", "We use pnpm."
    (shop / "scripts").mkdir()
    (shop / "scripts/seed.sh").write_text("psql")
    git(shop, "add", "-A")
    git(shop, "commit", "-m", "Add")
    remember(seed, npm, pnpm, repo=str(shop))
    model.reply = {"facts": [item("The sky is green.", "never said")]}
    mc("extract", chat.turn("Hello there.").path, "--yes")
    git(shop, "rm", "scripts/seed.sh")
    git(shop, "commit", "-m", "Remove")
    key(page, "3")
    expect(page.locator(".halves")).to_contain_text("scripts/seed.sh is gone")
    key(page, "s")
    expect(page.locator(".halves .lead")).to_have_text([pnpm, npm])
    key(page, "y")
    expect(page.locator(".halves")).to_contain_text("never said")
    key(page, "k")
    key(page, "e")
    page.get_by_label("New text").fill("Seed with make.")
    key(page, "Control+Enter")
    expect(page.get_by_text("Nothing needs review")).to_be_visible()
    listed = {m["content"]: m["verified"] for m in mc.json("list")}
    assert listed == {"Seed with make.": True, npm: True, "The sky is green.": True}


@in_chromium
def test_sources_and_merges(page, console, mc, chat, model):
    model.reply = {
        "facts": [item("Postgres holds the orders.", entities=["Postgres"])],
        "entities": [{"name": "Postgres", "entity_type": "service"}],
        "relationships": [{"source": "Shop", "target": "Postgres", "relationship_type": "uses"}],
    }
    mc("extract", chat.turn("Postgres holds the orders.").path, "--yes")
    key(page, "6")
    page.get_by_label("Name", exact=True).fill("logs")
    press(page, "Add")
    console.post("/ingest/logs", 202, json={"content": "Vacuumed", "key": "tool=postgresql"})
    page.get_by_text("Remove this source").click()
    press(page, "Remove")
    expect(page.get_by_text("No sources yet")).to_be_visible()

    page.goto("/entity?name=Postgres")
    page.get_by_label("another name for").fill("PostgreSQL")
    key(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("different types: service and tool")
    assert sql("SELECT * FROM aliases") == []
    press(page, "Merge")
    expect(rows(page)).to_have_text(["Vacuumed", "Postgres holds the orders."])
    expect(page.locator("svg text")).to_contain_text(["Shop", "uses", "postgresql"])
    assert console.rows("/entities") == ["postgresql", "Shop"]
    assert console.rows("/entities", q="postgres") == ["postgres", "postgresql"]
    for other, cause in [("nothing", "there is no entity"), ("POSTGRES", "one entity already")]:
        assert cause in console.text("/merge", 400, name="postgresql", into=other)
    press(page, "Separate")
    expect(rows(page)).to_have_text(["Postgres holds the orders."])
    assert console.rows("/entities") == ["Postgres", "postgresql", "Shop"]
    page.goto("/merge?name=Postgres&into=PostgreSQL")
    press(page, "Merge")
    key(page, "z")
    expect(rows(page)).to_have_text(["Postgres holds the orders."])


def test_every_page_shows_stored_text_as_text_and_changes_nothing(console, mc, chat, model):
    name = "../a?b=c&d#" + SCRIPT
    model.reply = {
        "facts": [item(SCRIPT, entities=[name]), item("Or " + SCRIPT, "unsaid " + SCRIPT)],
        "entities": [{"name": name, "entity_type": "tool", "context": SCRIPT}],
        "relationships": [{"source": name, "target": "other", "relationship_type": "uses"}],
    }
    mc("extract", chat.turn(SCRIPT, SCRIPT).path, "--yes")
    mc.recall("SessionStart", session=chat.session)
    console.add_source("logs", key=SCRIPT)
    event = {"content": SCRIPT, "labels": {SCRIPT: name}, "level": "<script>"}
    console.post("/ingest/logs", 202, json=event)
    (home() / "errors.log").write_text(f"2026-01-01 00:00 {SCRIPT}\n")
    typed = [f"{path}=<script>document" for path in ("/?q", "/sessions?q", "/preview?text")]
    waiting, seen = {"/", *typed, f"/many?id={mc.id_of(SCRIPT)}"}, set()
    logged = sql("SELECT * FROM changes"), sql("SELECT * FROM observations")
    while waiting:
        seen.add(path := waiting.pop())
        markup = console.get(path).text
        assert not re.search(r"<script>|<img src=x|</textarea></title>", markup), path
        links = map(html.unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', markup))
        waiting |= {re.sub(r"[?&]back=[^&]*", "", link) for link in links} - seen
    assert (sql("SELECT * FROM changes"), sql("SELECT * FROM observations")) == logged
    assert SCRIPT.replace("`", "") in console.rows("/")
    kinds = {path.partition("?")[0] for path in seen}
    assert kinds >= {"/item", "/forget", "/entity", "/source", "/session", "/review", "/rules"}


@pytest.fixture
def moved_queue(mc, shop, model):
    old, new = "The queue is in Redis.", "The queue is in PostgreSQL."
    model.reply = {"decisions": [item(old)]}
    mc("extract", Chat(shop, at="2020-01-01T00:00:00Z").turn(old).path, "--yes")
    model.reply = lambda prompt: {
        "decisions": [item(new, "move the queue", replaces=known_id(prompt, old))]
    }
    chat = Chat(shop).turn("Why are jobs lost?", "Redis restarted.").turn("So move the queue.")
    mc("extract", chat.path, "--yes")
    return old, new


def test_a_memory_shows_its_conversation_its_past_and_its_recalls(console, mc, moved_queue):
    old, new = moved_queue
    address = f"/item?id={mc.id_of(new)}"
    assert "Not in the last 90 days" in console.text(address)
    mc.recall("SessionStart")
    shown = console.get(address).text
    for text in ("<mark>move the queue", "Redis restarted.", old, "as the session opened"):
        assert text in shown


def test_a_refused_edit_keeps_what_was_typed(console):
    address = f"/item?id={remember('The queue is in Redis.')[0]}"
    refused = console.post(address, 400, data={"content": "<private>all of it</private>"})
    assert "1 to 2,000 characters" in refused.text
    assert "<private>all of it" in text_of(refused.text)


def test_editing_a_replaced_memory_does_not_bring_it_back(console, mc, moved_queue):
    old, new = moved_queue
    console.post(f"/item?id={mc.id_of(old)}", 303, data={"content": "It was in Redis."})
    assert mc.contents() == [new]


def test_a_long_memory_is_shown_as_text_and_not_as_the_heading(console):
    (long,) = remember("Run `make`. " + "It takes a while. " * 20)
    shown = console.get("/item", id=long).text
    assert "make" not in re.search("<h1.*</h1>", shown)[0]
    assert "<code>make</code>" in shown
    assert "<b>Agent</b>" in shown


def test_an_older_page_undoes_nothing(console, mc):
    (id_,) = remember("The port is 80.")
    address = f"/item?id={id_}"
    form = hidden_fields(console.get(address)) | {"content": "The port is 80.", "importance": "8"}
    move = hidden_fields(console.get("/many", id=id_, action="move")) | {"scope": "global"}
    forget = hidden_fields(console.get("/forget", id=id_))
    mc("edit", id_, "--content", "The port is 443.")
    console.post(address, 303, data=form | {"importance": "3"})
    refused = console.post(address, 400, data=form | {"content": "The port is 81."})
    assert all(text in refused.text for text in ("was changed after", "is 443.", "is 81."))
    console.post("/many?action=move", 409, data=move)
    console.post("/forget", 409, data=forget)
    assert [(m["content"], m["importance"]) for m in mc.json("list")] == [("The port is 443.", 3)]
    (wording,) = sql("SELECT id FROM memories WHERE wording_of IS NOT NULL")[0]
    assert "<textarea" not in console.get("/item", id=wording).text
    console.post(f"/item?id={wording}", 400, data={"content": "The port is 82."})

    remember("We use npm.", "We use pnpm.")
    asked = console.get("/review")
    address = action_of(asked, r"/review\?at")
    mc("edit", mc.id_of("We use pnpm."), "--content", "We use yarn.")
    console.post(address, 409, data=hidden_fields(asked) | {"decision": "yield"})
    assert "We use yarn." in mc.contents()


def test_a_confirmation_shows_all_that_goes_and_leads_back_here(console, mc):
    with folderless() as app:
        saved = app.remember("Deploy on Tuesdays.", by_user=True)
        app.pin(saved["memory_id"])
    assert re.search(
        "go with it Deploy on Tuesdays. facts pinned", console.text("/forget", id=saved["id"])
    )
    (old,) = remember("Deploy on Mondays.")
    remember("Deploy on Fridays.", replaces=old)
    outcome = console.post("/many?action=pin", 200, data={"ids": f"{old} {saved['id']}"})
    assert "Changed 1 of 2" in outcome.text
    assert "is superseded" in outcome.text
    assert len(console.rows("/", status="pinned", project="global")) == 2
    assert console.rows("/", status="pinned", q="monday") == []
    for back in ("//example.com", "https://example.com", "/\\example.com"):
        reply = console.post(
            "/mark", 303, params={"id": old, "back": back}, data={"action": "unpin"}
        )
        assert reply.headers["location"].startswith("/?")
    assert "Select from 1" in console.text("/forget", 400)


def test_search_and_filters(console, mc, tmp_path, chat, monkeypatch):
    auth, cpp, due = (
        "Authentication uses passkeys.",
        "The parser is in C++.",
        "Ship getUserProfile.",
    )
    shops = [str(make_repo(tmp_path / folder / "shop")) for folder in ("work", "play")]
    (id_,) = remember(auth, repo=shops[0], memory_type="decision")
    remember(cpp, repo=shops[1])
    mc("done", *remember(due, memory_type="commitment"))
    labels = {
        label: value
        for value, label in re.findall('value="(p.*?)">(shop.*?)<', console.get("/").text)
    }
    work, play = (labels[f"shop ({folder})"] for folder in shops)
    assert f"shop ({shops[0]})" in console.text("/item", id=id_)
    for filters, expected in [
        ({}, [cpp, auth]),
        ({"status": "done"}, [due]),
        ({"status": "any"}, [due, cpp, auth]),
        ({"status": "any", "project": "global", "q": "getUser"}, [due]),
        ({"project": play}, [cpp]),
        ({"project": play, "q": "p"}, [cpp]),
        ({"project": work, "category": "facts"}, []),
        ({"q": id_}, [auth]),
        ({"q": "c++"}, [cpp]),
        *(({"q": "authentication"[:length] + " passk"}, [auth]) for length in range(2, 15)),
        *(
            ({"q": typed}, [])
            for typed in ('"', "parser passkeys", "NEAR(x y) OR *", "\0", "text:x")
        ),
    ]:
        assert console.rows("/", ranked=0, **filters) == expected, filters
    assert "2 memories" in console.text("/")

    mc("extract", chat.turn("Which keys do we accept?", "Only FIDO ones.").path, "--capture-only")
    question = "which keys does authentication accept?"
    hits = mc.json("search", question, "--all")
    assert {hit["type"] for hit in hits} == {"memory", "observation"}
    assert console.rows("/", q=question) == [" ".join(hit["content"].split()) for hit in hits]
    monkeypatch.setattr(browsing, "_LARGE_STORE", 1)
    link = re.search('data-follow href="(.*?)"', console.get("/", q=question).text)[1]
    assert len(console.rows(html.unescape(link))) == len(hits)


def test_no_list_ends_silently(console, tmp_path):
    names = [f"note {number:03}" for number in range(45)]
    with folderless() as app:
        for number, name in enumerate(names):
            app.remember(name, key=name)
            capsule = app.open_capsule(name)
            if number % 2:
                app.close_capsule(capsule["id"], "Finished.")
            (tmp_path / f"elsewhere/{number}.md").write_text("A runbook.")
    console.add_source("logs", key="service=checkout")
    console.post("/ingest/logs", 202, json=[{"content": name, "ts": 1000} for name in names])
    for path in (
        "/",
        "/?q=note&status=any&category=facts",
        "/source?name=logs",
        "/entity?name=checkout",
        "/sessions",
    ):
        assert console.every_page(path) == names[::-1], path
    assert console.every_page("/entities") == ["checkout", *names]
    assert console.every_page("/entities?q=Note") == names
    console.add_source("books", "reference", path=str(tmp_path / "elsewhere"))
    assert "from=40" in console.get("/source", name="books").text
    assert console.text("/source?name=books&from=40").count("A runbook.") == 5


def test_a_long_session_and_a_large_selection_do_not_end_silently(
    console, mc, chat, model, monkeypatch
):
    names = [f"note {number:03}" for number in range(45)]
    for name in names[:22]:
        chat.turn(f"Fact {name}. Rule {name}.")
    facts = [f"{kind} {name}." for kind in ("Fact", "Rule") for name in names[:22]]
    model.reply = {"facts": list(map(item, facts[:22])), "lessons": list(map(item, facts[22:]))}
    mc("extract", chat.path, "--yes")
    shown = console.every_page(f"/session?id={chat.session}")
    assert (len(shown), set(shown) >= set(facts)) == (44 + 2 * 44, True)
    monkeypatch.setattr(browse, "MOST", 10)
    assert "More match" in console.text("/forget", all="yes")
    assert "Look at them all" in console.text("/review")


def test_sessions_go_by_activity_and_can_be_filtered(console, mc, shop, tmp_path):
    first = Chat(shop, at="2020-01-01T00:00:00Z").turn("Speed up the importer.")
    second = Chat(make_repo(tmp_path / "blog"), at="2020-02-01T00:00:00Z").turn("Fix the feed.")
    first.at = None
    first.turn("Profile it with flamegraphs.").turn("Thanks.", "Done.")
    for each in (first, second):
        mc("extract", each.path, "--capture-only")
    importer, feed = (each["title"] for each in mc.json("sessions", "--all"))
    assert feed == "Fix the feed."
    ((blog,),) = sql("SELECT id FROM projects WHERE name = 'blog'")
    for filters, expected in [
        ({}, [importer, feed]),
        ({"q": "flameg"}, [importer]),
        ({"q": "how was the importer sped up?"}, [importer]),
        ({"q": second.session[:8]}, [feed]),
        ({"project": blog}, [feed]),
        ({"period": "7d"}, [importer]),
        ({"agent": "codex"}, []),
    ]:
        assert console.rows("/sessions", **filters) == expected, filters
    listed = console.get("/sessions", q="flameg").text
    opened = console.get(html.unescape(re.search('data-row href="(.*?)"', listed)[1])).text
    assert 'href="/sessions?q=flameg"' in opened


def test_a_session_shows_what_was_recalled_in_it(console, mc, shop):
    mc("remember", "Migrations are squashed before a release.")
    first = Chat(shop, at="2020-01-01T00:00:00Z").turn("Speed up the importer.")
    mc.recall("UserPromptSubmit", session=first.session, prompt="squash the release migrations")
    assert "not captured yet" in console.text("/session", id=first.session)
    first.at = None
    first.turn("Profile it with flamegraphs.").turn("Thanks.", "Done.")
    mc("extract", first.path, "--capture-only")
    shown = console.text("/session", id=first.session)
    for text in ("1 memory for a prompt", "Migrations are squashed", "shares rare words"):
        assert text in shown
    assert "The model has not read" in shown
    assert "No memory came from it" not in shown
    mc("forget", *sql("SELECT id FROM memories")[0], "--yes")
    assert "It has since been forgotten." in console.text("/session", id=first.session)


def test_the_preview_is_what_the_hooks_give(console, mc, shop, monkeypatch):
    rule, long = "Deploys need the staging smoke test.", "A long story. " * 60
    (_, pinned) = remember(rule, long, repo=str(shop))
    (minor,) = remember("Zebra imports are slow.", repo=str(shop))
    remember("The blog is static.", repo="blog")
    mc("edit", minor, "--importance", "1", "--guard", "make zebra")
    monkeypatch.setenv("MC_HOOKS_RECALL_BUDGET_CHARS", "400")
    mc("pin", pinned)
    assert "not in a session's opening" in console.text("/item", id=pinned)
    shown = console.text("/preview", project="shop", text="why are zebra imports slow?")
    assert "would be held" in console.text(
        "/preview", project="shop", moment="command", text="make zebra"
    )
    assert console.rows("/preview", project="blog") == ["The blog is static."]
    assert not (home() / "recalled").exists()
    opening = mc.recall("SessionStart")
    added = mc.recall("UserPromptSubmit", prompt="why are zebra imports slow?")
    assert rule in opening
    assert "Zebra" in added
    for text in (opening, added, f"in {len(opening)} of the budget's 400", "Pinned, but left out"):
        assert " ".join(text.split()) in shown
    overview = console.text("/health")
    assert "Learned4 memories" in overview
    assert "Recalled2 times" in overview


def test_an_entity_has_its_own_events(console):
    console.add_source("logs")
    events = [
        {"content": "Own", "labels": {"service": "checkout", "env": "prod"}, "level": "error"},
        {"content": "Staged", "labels": {"service": "checkout", "env": "dev"}},
        {"content": "Other", "labels": {"service": "web", "page": "checkout", "env": "prod"}},
    ]
    console.post("/ingest/logs", 202, json=events)
    assert console.rows("/entity", name="checkout") == ["Staged", "Own"]
    assert "Own error" in console.text("/entity", name="checkout")
    assert "service=web" in console.text("/entity", name="page=checkout")
    remember("Orders are kept for a year.", key="app=orders")
    console.post("/ingest/logs", 202, json={"content": "Restarted", "labels": {"app": "orders"}})
    assert console.rows("/entity", name="orders") == ["Restarted", "Orders are kept for a year."]
    found = console.get("/entities", q="service=checkout,env=prod").text
    assert console.rows(re.search(r'data-row href="(.*?)"', found)[1]) == ["Own"]


def test_a_source_that_cannot_be_read_says_why(console, tmp_path):
    for path, cause in [("", "needs <code>path</code>"), ("/no/such", "no file or folder")]:
        source = {"name": "history", "connector": "git", "path": path}
        assert cause in console.post("/sources", 400, data=source).text
    console.add_source("history", "git", path=str(tmp_path))
    assert "cannot all be read" in console.text("/source", name="history", did="add")
    (home() / "sources.yaml").write_text("- name: logs\n  connector: pigeon\n")
    assert "line 2, column 14: a connector is one of" in console.text("/sources")


def test_health_is_doctor_with_the_queue_errors_and_spend(console, mc, chat, model):
    assert "not installed Fix: mc-hooks install" in console.text("/health")
    mc("install", "--yes")
    model.reply = Answer(status=401)
    mc.hook(chat.turn("Hello there.").event())
    shown = console.text("/health")
    assert "1 fault to fix" in shown
    assert "fault back end" in shown
    model.reply = {"facts": []}
    mc("doctor")
    sql("DELETE FROM calls")
    for ago, usd in [(0, 0.25), (0, 0.25), (86_400, 0.25)]:
        sql("INSERT INTO calls VALUES (?, 'm', 1, 1, ?, 0)", (time.time() - ago) * 1000, usd)
    (home() / "errors.log").write_text("2026-01-01 00:00 older\n2026-01-02 00:00 newer\n")
    markup = console.get("/health", whole="yes").text
    for text in ("All is well", "is sound", "today$0.50", "past2026-01-02 00:00 newer past"):
        assert text in text_of(markup)
    yesterday, today = map(float, re.findall(r'<rect .*?height="(.*?)"', markup))
    assert today == pytest.approx(2 * yesterday, 0.01)

    model.reply = "no JSON here"
    mc("extract", chat.turn("And again.").path, "--yes", code=None)
    (home() / "config.toml").write_text("daily-budgt-usd = 2\n")
    shown = console.text("/health")
    for text in ("no JSON here", "Fix: mc-hooks extract --again", "daily-budgt-usd"):
        assert text in shown


def test_health_keeps_a_fault_however_often_it_is_opened(console, mc, chat, model):
    mc("install", "--yes")
    model.reply = Answer(status=401)
    mc("doctor", code=1)
    assert all("fault back end" in console.text("/health") for _ in range(2))
    model.reply = {"facts": []}
    mc("doctor")
    assert "All is well" in console.text("/health")
    mc.hook(chat.turn("Hello there.").event(), env={"MC_HOOKS_LLM_BACKEND": "pigeon"})
    assert all("fault back end" in console.text("/health") for _ in range(2))
    (home() / "config.toml").write_text('daily-budget-usd = "$5"\n')
    assert re.search("fault settings .*daily-budget-usd.* Fix: edit", console.text("/health"))


@needs_claude
@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "fault"),
    [
        ("unset ANTHROPIC_API_KEY", "not logged in.* Fix: .*login"),
        ("", "usage limit.* Fix: .*reset"),
    ],
)
def test_health_says_why_claude_does_not_answer(console, mc, chat, before, fault):
    script = f"""
        {before}
        mc-hooks config set llm-backend claude
        mc-hooks install
        echo '{json.dumps(chat.turn("The queue is in Redis.").event())}' | mc-hook-observe
        for _ in $(seq 1000); do [ -e ~/.mc-hooks/warnings/backend ] && break; sleep 0.2; done
        flock ~/.mc-hooks/locks/worker.lock true
    """
    run_with_claude(script, [{"when": {}, "reply": {"error": 429}}], mc.folder)
    for _ in range(2):
        assert re.search(f"(?i)fault back end .*{fault}.*sessions1wait", console.text("/health"))


@needs_claude
@pytest.mark.slow
def test_a_guard_from_the_console_holds_the_real_claude(console, mc, shop):
    address = f"/item?id={remember('Never tag by hand.', repo=str(shop))[0]}"
    console.post(address, 303, data=hidden_fields(console.get(address)) | {"guard": "git tag"})
    calls = [{"name": "Bash", "input": {"command": f"git tag {tag}"}} for tag in ("held", "again")]
    rules = [{"when": {"body": "Tag it"}, "times": 1, "reply": {"tool_use": c}} for c in calls]
    script = """
        mc-hooks config set llm-backend rules >&2
        mc-hooks install >&2
        claude -p "Tag it" --allowedTools Bash >&2
        git tag
    """
    tags, requests = run_with_claude(script, rules, shop)
    assert tags.split() == ["again"]
    assert "Never tag by hand." in json.dumps(requests[-1]["messages"]).partition("hold this")[2]
    assert "held 1 time in 1 of your sessions, and the agent went ahead" in console.text("/rules")


def test_the_locked_page_has_its_styles(console):
    del console.client.headers["authorization"]
    assert "<code>mc-hooks serve</code>" in console.get("/", 401).text
    console.get("/static/console.css")


@needs_postgres
def test_sharing_and_a_teammates_memory(console, server, mc, tmp_path, monkeypatch):
    admin = server.database()
    mc("team", "init", admin)
    ana, ben = Machine(tmp_path / "ana"), Machine(tmp_path / "ben")
    for name, machine in (("ana", ana), ("ben", ben)):
        url = mc.json("team", "add", name, "--admin", admin)["url"]
        machine("team", "join", url, "--yes", "--manual")
    id_ = ana.remember("The queue is in PostgreSQL.")
    assert "Share…" not in console.text("/")
    monkeypatch.setenv("MC_HOOKS_HOME", str(ana.home))
    assert "Share…" in console.text("/")
    assert "Not shared. Share…" in console.text("/item", id=id_)
    assert console.rows("/", status="shared") == []
    console.post("/many?action=share", 303, data=hidden_fields(console.get("/many", id=id_)))
    assert re.search(r"Shared with \S+ Unshare…", console.text("/item", id=id_))
    assert "in PostgreSQL. facts shared" in console.text("/", status="shared")
    ana("sync")
    ben("sync")
    monkeypatch.setenv("MC_HOOKS_HOME", str(ben.home))
    assert "from ana" in console.text("/")
    (theirs,) = ben.json("list")
    assert "ana shared it" in console.text("/item", id=theirs["id"])
    console.post(f"/item?id={theirs['id']}", 303, data={"content": "The queue is in Redis."})
    assert "from ana" in console.text("/review")
    assert "last synced" in console.text("/health")
    assert ben.json("stats")["learned"]["memories"] == 1


@needs_postgres
def test_moving_a_shared_memory_says_that_its_team_loses_it(console, server, mc):
    mc("team", "init", admin := server.database())
    ana = Machine(home().with_name("ana"))
    ana("team", "join", mc.json("team", "add", "ana", "--admin", admin)["url"], "--yes")
    id_ = ana.remember("The queue is in PostgreSQL.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MC_HOOKS_HOME", str(ana.home))
        assert "leaves the hub" in console.text("/many", action="unshare", id=id_)
        assert "A team loses" in console.text("/many", action="move", id=id_)
        assert "team loses it" not in console.after(f"/item?id={id_}", importance="9")
        assert "team loses it" in console.after(f"/item?id={id_}", scope="global")
