"""The console, in real Chromium."""

import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from mc_hooks import journal
from mc_hooks.memory.opening import open_store
from tests.kit import OUTSIDE, Chat, files_holding, home, item, known_id, needs, sql
from tests.serving import Server
from tests.test_mcp import connected

CHROMIUM = shutil.which("chromium", path=OUTSIDE.get("PATH"))
OFFLINE = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip
SCRIPT = """</textarea></title>"'><script>document.title='run'</script><img src=x id=injected>"""

pytestmark = needs(CHROMIUM, "chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    environment = {"HOME": str(tmp_path_factory.mktemp("browser")), "PATH": OUTSIDE["PATH"]}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE, env=environment)


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def page(browser, server):
    """It has followed the printed link. A script error or a breach of the policy fails the test."""
    faults = []
    with browser.new_context(base_url=server.url) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.goto(server.link)
        yield page
    assert faults == []


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def rows(page, within="main"):
    return page.locator(f"{within} [data-row]")


def every_page(page, path):
    """The rows of a list, from its first page to its last."""
    page.goto(path)
    found, following = rows(page).all_text_contents(), page.locator("a[rel=next]")
    assert following.count()
    while following.count():
        with page.expect_navigation():
            following.click()
        found += rows(page).all_text_contents()
    return found


def test_remember_see_correct_and_forget(page, server, shop, mc):
    expect(page.get_by_text("No memories yet")).to_be_visible()
    with connected(shop) as agent:
        agent("remember", content="Checkout needs a larger pool.", key="service=checkout")
        agent("remember", content=SCRIPT)
    follow(page, "Sources")
    page.get_by_label("Name", exact=True).fill("deploys")
    press(page, "Add")
    expect(page.get_by_text("The source is added")).to_be_visible()
    server.add_source("logs")
    for source, content, ago in [
        ("logs", "Recovered", -60),
        ("deploys", "Deployed 2.4.0", 600),
        ("logs", "Pool exhausted", 300),
    ]:
        event = {"content": content, "labels": {"service": "checkout"}, "ts": time.time() - ago}
        server.post(f"/ingest/{source}", 202, json=event)

    follow(page, "Sources")
    follow(page, "agent_memory")
    expect(page.get_by_role("heading", name="Recent events")).to_be_visible()
    expect(rows(page)).to_have_text([SCRIPT, "Checkout needs a larger pool."])
    expect(page.locator(".event a.mono")).to_have_text(["agent", "service=checkout"])
    follow(page, "service=checkout")
    timeline = ["Recovered", "Checkout needs a larger pool.", "Pool exhausted", "Deployed 2.4.0"]
    expect(rows(page)).to_have_text(timeline)

    follow(page, "Checkout needs a larger pool.")
    page.get_by_label("Text").fill("Checkout needs a pool of forty.")
    page.get_by_label("Scope").select_option("global")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("Checkout needs a pool of forty.")
    assert "pool of forty" in mc.recall("SessionStart", cwd=home())
    press(page, "Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    follow(page, "Forget")
    assert files_holding("pool of forty")
    press(page, "Forget")
    expect(page.locator("h1")).to_have_text("Forgotten")
    assert files_holding("pool of forty") == files_holding("larger pool") == []
    follow(page, "Memories")
    expect(rows(page)).to_have_text([SCRIPT])


def test_stored_text_stays_text_on_every_page(page, server, mc, chat, model):
    name = "../a?b=c&d#" + SCRIPT
    model.reply = {
        "facts": [item(SCRIPT, entities=[name])],
        "entities": [{"name": name, "entity_type": "tool", "context": SCRIPT}],
        "relationships": [{"source": name, "target": "other", "relationship_type": "uses"}],
    }
    mc("extract", chat.turn(SCRIPT, SCRIPT).path, "--yes")
    server.add_source("logs", key=SCRIPT)
    server.post(
        "/ingest/logs", 202, json={"content": SCRIPT, "labels": {SCRIPT: name}, "x": SCRIPT}
    )
    (home() / "errors.log").write_text(f"2026-01-01 00:00 {SCRIPT}\n")
    waiting, seen = {"/"}, set()
    while waiting:
        seen.add(path := waiting.pop())
        assert page.goto(path).status == 200, path
        assert page.locator("#injected, body script").count() == 0, path
        assert "</script>" in page.locator("main").text_content() + page.title() or "other" in path
        links = page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
        waiting |= {link.partition("#")[0] or "/" for link in links} - seen
    kinds = {path.partition("?")[0] for path in seen}
    assert kinds >= {"/item", "/forget", "/entity", "/source", "/session", "/health"}


def test_a_memory_shows_its_conversation_its_past_and_its_recalls(page, mc, shop, model):
    old, new = "The queue is in Redis.", "The queue is in PostgreSQL."
    model.reply = {"decisions": [item(old)]}
    mc("extract", Chat(shop, at="2020-01-01T00:00:00Z").turn(old).path, "--yes")
    model.reply = lambda prompt: {
        "decisions": [item(new, "move the queue", replaces=known_id(prompt, old))]
    }
    chat = Chat(shop).turn("Why are jobs lost?", "Redis restarted.").turn("So move the queue.")
    mc("extract", chat.path, "--yes")
    mc.recall("SessionStart")
    page.reload()
    follow(page, new)
    expect(page.locator("mark")).to_have_text("move the queue")
    for text in ("Redis restarted.", "What it replaced", old, "as a session opened"):
        expect(page.get_by_text(text)).to_be_visible()

    page.get_by_label("Text").fill("<private>all of it</private>")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("1 to 2,000 characters")
    expect(page.get_by_label("Text")).to_have_value("<private>all of it</private>")
    follow(page, old)
    page.get_by_label("Importance").fill("2")
    press(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert mc.contents() == [new]

    follow(page, "Sessions")
    follow(page, "Why are jobs lost?")
    expect(rows(page, "aside")).to_have_text([new])


def test_search_filters_and_keys(page, server):
    auth, cpp, due = "Authentication uses passkeys.", "The parser is in C++.", "Ship the parser."
    server.remember(auth, repo="shop", memory_type="decision")
    server.remember(cpp, repo="blog")
    server.remember(due, memory_type="commitment")
    page.reload()
    page.keyboard.press("/")
    page.keyboard.type("pars")
    expect(rows(page)).to_have_text([due, cpp])
    page.keyboard.press("ArrowDown")
    page.keyboard.type("jk")
    page.keyboard.press("Enter")
    press(page, "Done")
    expect(page.get_by_text("Marked as done")).to_be_visible()
    page.keyboard.press("1")
    expect(rows(page)).to_have_text([cpp, auth])
    page.get_by_role("button", name="Pin").last.click()
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    for label, choice, expected in [
        ("Status", "Pinned", [auth]),
        ("Status", "Done", [due]),
        ("Status", "Any", [due, cpp, auth]),
        ("Project", "Global only", [due]),
        ("Project", "blog", [cpp]),
        ("Category", "Decisions", []),
    ]:
        page.get_by_label(label).select_option(label=choice)
        expect(rows(page)).to_have_text(expected)
    for typed in ["authentication"[:length] for length in range(2, 15)] + ["passkeys, AUTH"]:
        assert auth in server.get("/", q=typed).text, typed
    assert cpp in server.get("/", q="c++").text
    for typed in ('"', "parser passkeys", "NEAR(a b) OR *", "\0", "text:x"):
        assert "No memory matches" in server.get("/", q=typed).text, typed


def test_paging_misses_and_repeats_nothing(page, server, mc, chat):
    names = [f"note {number:03}" for number in range(90)]
    with open_store() as db:
        for name in names:
            journal.remember(db, name, key=name)
        for name in names[:45]:
            journal.open_capsule(db, name)
    sql("UPDATE memories SET ts = 1000")
    server.add_source("logs", key="service=checkout")
    server.post("/ingest/logs", 202, json=[{"content": name, "ts": 1000} for name in names])
    for path in ("/", "/?q=note", "/source?name=logs", "/entity?name=checkout"):
        assert every_page(page, path) == names[::-1], path
    assert every_page(page, "/entities") == ["checkout", *names]
    assert every_page(page, "/entities?q=Note") == names
    assert every_page(page, "/sessions") == names[44::-1]
    for name in names[:25]:
        chat.turn(name)
    mc("extract", chat.path, "--capture-only")
    assert len(every_page(page, f"/session?id={chat.session}")) == 50


def test_merging_joins_timelines_and_relationships(page, server, mc, chat, model):
    model.reply = {
        "facts": [item("Postgres holds the orders.", entities=["Postgres"])],
        "relationships": [{"source": "Shop", "target": "Postgres", "relationship_type": "uses"}],
    }
    mc("extract", chat.turn("Postgres holds the orders.").path, "--yes")
    server.add_source("logs")
    server.post("/ingest/logs", 202, json={"content": "Vacuumed", "key": "tool=postgresql"})
    follow(page, "Entities")
    follow(page, "Postgres")
    for other, cause in [("nothing", "there is no entity"), ("POSTGRES", "one entity already")]:
        page.get_by_label("another name for").fill(other)
        press(page, "Merge")
        expect(page.get_by_role("alert")).to_contain_text(cause)
    page.get_by_label("another name for").fill("PostgreSQL")
    press(page, "Merge")
    expect(rows(page)).to_have_text(["Vacuumed", "Postgres holds the orders."])
    expect(page.locator("svg text")).to_contain_text(["Shop", "uses", "postgresql"])
    server.post("/ingest/logs", 202, json={"content": "Restarted", "key": "tool=postgres"})
    assert len(mc.json("timeline", "postgresql")["items"]) == 3
    follow(page, "Entities")
    expect(rows(page)).to_have_text(["postgresql", "Shop"])


def test_sources_report_mistakes_and_can_be_removed(page, server):
    follow(page, "Sources")
    page.get_by_label("Name", exact=True).fill("history")
    page.get_by_label("Connector").select_option("git")
    press(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("needs `path`")
    page.get_by_label("Connector").select_option("webhook")
    press(page, "Add")
    page.get_by_text("Remove this source").click()
    press(page, "Remove")
    expect(page.get_by_text("No sources yet")).to_be_visible()
    (home() / "sources.yaml").write_text("- name: logs\n  connector: pigeon\n")
    page.reload()
    expect(page.get_by_text("line 2, column 14")).to_be_visible()


def test_health_shows_the_queue_errors_and_spend(page, mc, chat, model):
    model.reply = "no JSON here"
    mc("extract", chat.turn("Hello there.").path, "--yes", code=None)
    mc("extract", chat.turn("And again.").path, "--capture-only")
    sql("DELETE FROM calls")
    for ago, usd in [(0, 0.25), (0, 0.25), (86_400, 0.25)]:
        sql("INSERT INTO calls VALUES (?, 'm', 1, 1, ?, 0)", (time.time() - ago) * 1000, usd)
    (home() / "errors.log").write_text("2026-01-01 00:00 older\n2026-01-02 00:00 newer\n")
    follow(page, "Health")
    expect(page.locator(".figures b")).to_have_text(
        ["0", "4", "$0.50", "$0.75", "0", "1", "1", "0"]
    )
    expect(page.locator("pre")).to_contain_text(["no JSON here", "newer", "older"])
    heights = page.eval_on_selector_all("rect", "all => all.map(bar => bar.height.baseVal.value)")
    assert heights[-1] == pytest.approx(2 * heights[-2], 0.01) != 0 == sum(heights[:-2])
