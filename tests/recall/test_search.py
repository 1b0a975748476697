"""Any text is a question, and the best answer comes first."""

from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from mc_hooks.app.opening import open_store
from mc_hooks.client import Client
from mc_hooks.recall.search import search
from mc_hooks.store.recall import EVERYTHING
from tests.kit import Chat, item

FOUND_BY = {
    "what's Bob's \"flaky\" AND test*": "The flaky test belongs to Bob.",
    "C++": "The parser is written in C++ now.",
    "C#": "The launcher is C# code.",
    "src/app.py": "Routes live in src/app.py, nowhere else.",
    "POL-358": "That is ticket POL-358.",
    "v2.5.1": "We pinned it to 2.5.1.",
    "getUserById": "Call getUserById first.",
    "user by id": "Call getUserById first.",
    "缓存": "我们决定用内存缓存来加速。",
    "データベース": "新しいデータベースを使います。",
    "ระบบ": "เราปิดระบบทุกวันจันทร์",
    "ปี": "เราย้ายในปีหน้า",
    "नाम": "डेटाबेस का नाम गलत है",
    "fragile": "⚠️fragile goods",
    "Grösse": "Die Grösse ist begrenzt.",
    "-NEAR( deploying": "We deploy on Mondays.",
}
DECOYS = ["Plan C is a fallback.", "The app has no src folder.", "POL-359 needs 2.5.10, 358 too."]


def test_identifiers_and_other_scripts_are_found(mc, shop):
    for text in {*FOUND_BY.values(), *DECOYS}:
        folder = Chat(shop).user(text).path.parent
    mc("extract", folder, "--capture-only")
    assert {query: mc.json("search", query)[0]["content"] for query in FOUND_BY} == FOUND_BY
    assert mc.json("search", "गाना") == mc.json("search", "เพลงนี้") == []


def test_any_text_is_a_valid_query(mc, chat):
    mc("extract", chat.turn("We decided to drop Redis for good.").path)

    @given(st.text() | st.text("\"'*^:()-+{} ANDORNEAR\0"))
    def check(text):
        assert search(db, f"{text} redis", EVERYTHING)
        search(db, text, EVERYTHING)

    with open_store() as db:
        check()


def test_memories_rank_by_relevance_then_importance_recency_and_repeats(mc, shop, model):
    def say(text, at="2026-06-01", importance=5):
        model.reply = {"decisions": [item(text, importance=importance)]}
        mc("extract", Chat(shop, at=f"{at}T10:00:00Z").turn(text).path)

    say("Queue retries are capped.", "2020-01-01", 1)
    say("Queue alerts are loud.", importance=9)
    say("Queue names are short.", "2026-05-31")
    say("Queue names are short.", "2026-05-31")
    say("Queue jobs are small.")
    say("Queue logs are kept.", "2024-01-01")
    hits = mc.json("search", "queue retries", "--only", "memories")
    assert [hit["content"].split()[1] for hit in hits] == [
        "retries",
        "alerts",
        "names",
        "jobs",
        "logs",
    ]
    first = mc("search", "queue retries", "--limit", "1").stdout
    assert all(part in first for part in ("2020-01-01", "shop", "openai"))


def test_an_answer_is_found_by_the_words_of_its_question(mc, chat):
    chat.turn("Which port does the staging database listen on?", "It is 6543.")
    for number in range(5):
        chat.turn(f"Rename helper {number}.")
    mc("extract", chat.path, "--capture-only")
    hits = mc.json("search", "staging database port", "--limit", "2")
    assert "It is 6543." in [hit["content"] for hit in hits]
    assert {"id", "type", "score", "kind", "ts", "scopeIds", "provenance"} <= hits[0].keys()


def test_stored_text_cannot_steer_the_terminal(mc, chat):
    mc("extract", chat.user("heron \x1b]0;owned\x07 [bold]x[/bold]").path, "--capture-only")
    output = mc("search", "heron").stdout
    assert "\x1b" not in output
    assert "[bold]x[/bold]" in output


def test_the_command_and_the_client_find_the_same(mc, shop):
    mc("log", "The heron is everyone's.")
    mc("log", "The heron is the shop's.", "--repo", shop)
    hits = mc.json("search", "heron", "--repo", shop)
    assert len(hits) == 2
    assert hits == Client(repo=shop).search("heron")


def test_a_year_or_a_month_is_the_whole_of_it(mc):
    mc("log", "The queue moved.")
    year, month = date.today().year, f"{date.today():%Y-%m}"
    for period in (str(year), month):
        assert len(mc.json("search", "queue", "--since", period, "--until", period)) == 1
    assert mc.json("search", "queue", "--until", str(year - 1)) == []
    assert mc.json("search", "queue", "--since", f"{year + 1}-1") == []
