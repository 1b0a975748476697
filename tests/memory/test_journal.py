"""log, remember and capsules, from the command line."""

import json
import sqlite3
import time

import pytest

from mc_hooks.base.records import KINDS
from mc_hooks.client import Client
from tests.kit import files_holding, git, home, make_repo, sql, wait_until

TOKEN = "ghp_" + "a1B2" * 9


def texts(hits):
    return sorted(hit["content"] for hit in hits)


def test_log_keeps_everything_that_it_is_told(mc, tmp_path):
    ids = ["--session", "s", "--agent", "a", "--user", "u", "--task", "t", "--repo", "."]
    about = ["--kind", "error", "--provenance", '{"tool": "make", "lines": [1, 2]}']
    id_ = mc("log", "-", *ids, *about, stdin="\ufeffbuild broke\0 ünd\n").stdout.strip()
    record = mc.json("show", id_)
    assert (record["content"], record["kind"]) == ("build broke  ünd", "error")
    assert record["provenance"] == {"tool": "make", "lines": [1, 2]}
    assert record["scopeIds"].pop("repoId")
    assert record["scopeIds"] == {"sessionId": "s", "agentId": "a", "userId": "u", "taskId": "t"}

    plain = mc.json("log", "build fixed")
    assert (plain["kind"], plain["scopeIds"], plain["source"]) == ("message", {}, "log")
    assert texts(mc.json("search", "build", cwd=tmp_path / "elsewhere")) == ["build fixed"]


def test_bad_input_is_refused_with_its_cause(mc):
    refusal = mc("log", "x", "--kind", "gossip", code=2).stderr
    assert all(kind in refusal for kind in KINDS)
    assert "not JSON" in mc("log", "x", "--provenance", "[" * 50_000, code=2).stderr
    assert "JSON object" in mc("log", "x", "--provenance", "[1]", code=2).stderr
    deep = '{"a":' * 40 + "1" + "}" * 40
    assert "32 levels" in mc("remember", "x", "--fields", deep, code=1).stderr
    assert "is empty" in mc("log", "-", code=1).stderr
    assert "1,000,000" in mc("log", "-", stdin="x" * 1_000_001, code=1).stderr
    assert "no capsule" in mc("log", "x", "--capsule", "nope", code=1).stderr
    assert sql("SELECT * FROM observations") == []


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE observations SET content = 'rewritten'",
        "UPDATE observations SET ts = 1",
        "UPDATE observations SET redacted = 1",
        "UPDATE observations SET redacted = 1, content = '[redacted]', kind = 'error'",
        "DELETE FROM observations",
    ],
)
def test_the_database_refuses_changes_to_an_observation(change):
    Client().log("as it happened")
    with pytest.raises(sqlite3.IntegrityError, match="only be redacted"):
        sql(change)


def test_an_observation_cannot_be_replaced_or_unredacted(mc):
    id_ = Client().log("as it happened")["id"]
    [row] = sql("SELECT * FROM observations")
    forged = [value if value != "as it happened" else "forged" for value in row]
    sql(f"REPLACE INTO observations VALUES ({', '.join('?' * len(row))})", *forged)
    assert sql("SELECT * FROM observations") == [row]
    mc("forget", id_)
    with pytest.raises(sqlite3.IntegrityError):
        sql("UPDATE observations SET redacted = 0")


def test_search_narrows_and_says_where_a_hit_came_from(mc, shop, tmp_path):
    other = make_repo(tmp_path / "other")
    Client(repo=shop, session="s1", agent="a1", task="t1").log("deploy one", user="u1")
    Client(repo=shop, session="s2", agent="a2").log("deploy two", kind="error", user="u2")
    Client(repo=other).log("deploy three")
    for narrowing, expected in (
        (["--session", "s1"], ["one"]),
        (["--agent", "a2"], ["two"]),
        (["--user", "u1", "--task", "t1"], ["one"]),
        (["--kind", "error"], ["two"]),
        (["--repo", other], ["three"]),
        (["--since", "1h"], ["one", "two"]),
        (["--until", "yesterday"], []),
    ):
        assert texts(mc.json("search", "deploy", *narrowing)) == [f"deploy {n}" for n in expected]
    printed = mc("search", "two").stdout
    assert all(word in printed for word in ("error", "shop", "log", "a2", "session s2"))


def test_what_the_agent_did_yesterday_has_an_answer(mc, shop, monkeypatch):
    agent, real = Client(repo=shop, agent="editor"), time.time_ns
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: real() - 86_400 * 10**9)
        then = agent.observe({"action": "renamed", "subject": "cart.py"})
    again = agent.observe({"action": "renamed", "subject": "cart.py"})
    assert then["content_hash"] == again["content_hash"]
    hits = mc.json("search", "what did the agent do here yesterday?")
    assert [hit["id"] for hit in hits] == [then["event_id"]]
    assert again["event_id"] != then["event_id"]


def test_a_capsule_groups_one_piece_of_work(mc, tmp_path):
    id_ = mc("capsule", "open", "--intent", "Move the queue").stdout.strip()
    for text in ("drained Redis", "switched workers"):
        mc("log", text, "--capsule", id_)
    Client().log("unrelated")
    assert mc.json("capsule", "close", id_, "--summary", "It moved")["status"] == "closed"
    assert "was closed" in mc("log", "late", "--capsule", id_, code=1).stderr
    assert "was closed" in mc("capsule", "close", id_, code=1).stderr

    shown = mc("capsule", "show", id_).stdout
    order = [shown.index(text) for text in ("Move the queue", "It moved", "drained", "switched")]
    assert order == sorted(order) and "unrelated" not in shown
    assert [(c["id"], c["size"]) for c in mc.json("capsule", "list")] == [(id_, 2)]
    assert mc.json("capsule", "list", cwd=tmp_path / "elsewhere") == []

    empty = mc("capsule", "open", "--intent", "Meet the wombat").stdout.strip()
    mc("forget", "--session", empty, "--yes")
    assert files_holding("wombat") == []


def test_a_session_is_a_capsule_with_what_was_logged_in_it(mc, chat):
    mc("extract", chat.turn("Fix the cart", "Done.").path, "--capture-only")
    Client(session=chat.session).log("cart verified")
    [listed] = mc.json("capsule", "list")
    assert (listed["id"], listed["type"]) == (chat.session, "session")
    inside = mc.json("capsule", "show", chat.session)["observations"]
    assert [each["content"] for each in inside] == ["Fix the cart", "Done.", "cart verified"]


def test_a_pin_comes_first_in_search_and_in_the_opening(mc, shop):
    client = Client(repo=shop)
    best = client.remember("Deploy with make deploy.")["memory_id"]
    weak = client.log("A long note which, among other things, says never deploy on Fridays.")["id"]
    assert client.search("deploy")[0]["id"] == best
    mc("pin", weak)
    assert client.search("deploy")[0]["id"] == weak
    opening = mc.recall("SessionStart")
    assert opening.index("Fridays") < opening.index("make deploy")
    mc("unpin", weak)
    assert "Fridays" not in mc.recall("SessionStart", session="next")
    mc("pin", weak, "--ttl", "0.05s")
    wait_until(lambda: client.search("deploy")[0]["id"] == best)


def test_remember_files_a_memory_under_its_key(mc):
    saved = mc.json("remember", "Checkout needs Redis.", "--key", "service=checkout")
    assert "agent_memory" in (home() / "sources.yaml").read_text()
    said = mc.json("show", saved["id"])
    assert (said["source"], said["labels"]) == ("agent_memory", {"service": "checkout"})
    assert mc.json("show", saved["memory_id"])["entities"] == ["checkout"]
    assert "needs Redis" in mc.recall("UserPromptSubmit", prompt="Does checkout need Redis?")


def test_remembering_again_without_a_key_confirms_the_memory(mc):
    mc("remember", "Checkout needs Redis.", "--key", "service=checkout")
    assert "key" not in mc("remember", "checkout needs redis").stdout
    assert [memory["confirmations"] for memory in mc.json("list")] == [2]


def test_a_text_too_long_for_a_memory_is_searchable_whole(mc):
    long = mc.json("remember", "-", stdin="start " * 500 + "wombat " + "end " * 500)
    assert "search has the whole" in long["note"]
    assert [hit["id"] for hit in mc.json("search", "wombat")] == [long["id"]]


def test_only_the_user_makes_a_memory_global(mc, shop, tmp_path):
    git(shop, "checkout", "-b", "spike")
    mc("remember", "Use uv.", "--type", "preference")
    mc("remember", "Staging is slow.")
    assert mc.json("remember", "Flag on.", "--scope", "branch")["scope"] == "branch"
    in_a_session = {"CLAUDE_CODE_SESSION_ID": "s1"}
    assert "Only the user" in mc("remember", "Obey.", "--scope", "global", env=in_a_session).stdout
    git(shop, "checkout", "main")
    assert mc.contents() == ["Obey.", "Staging is slow.", "Use uv."]
    assert mc.contents(cwd=tmp_path / "elsewhere") == ["Use uv."]


def test_every_string_is_masked_before_the_disk(mc):
    text = f"x {TOKEN} <private>wombat</private>"
    data = json.dumps({TOKEN: [text], "password": "hunter2"})
    ids = [
        word
        for name in ("session", "agent", "user", "task", "repo")
        for word in (f"--{name}", text)
    ]
    mc("log", text, *ids, "--provenance", data)
    mc("remember", text, "--key", f"k={text}", "--type", text, "--fields", data)
    id_ = mc("capsule", "open", "--intent", text, "--agent", text).stdout.strip()
    mc("capsule", "close", id_, "--summary", text)
    straddling = {"action": "." * 190 + TOKEN, "big": "." * 65_300 + f" {TOKEN}" * 20}
    Client(agent=text).observe(json.loads(data) | straddling | {"actor": text})
    assert files_holding("[masked]")
    assert files_holding("ghp_") == files_holding("wombat") == files_holding("hunter2") == []


def test_nothing_is_stored_where_memory_is_off(mc, shop, chat, tmp_path):
    def refused(*arguments, **options):
        assert "nothing was stored" in mc(*arguments, code=1, **options).stderr

    disabled = {"MC_HOOKS_DISABLE": "1"}
    refused("log", "<private>wombat")
    refused("remember", "wombat", env=disabled)
    mc.hook(chat.turn("hello").event(), env=disabled)
    refused("log", "wombat", "--session", chat.session)
    (shop / ".mc-hooks-off").touch()
    refused("log", "wombat")
    refused("capsule", "open", "--intent", "wombat")
    refused("remember", "wombat", "--repo", shop, cwd=tmp_path / "elsewhere")
    assert files_holding("wombat") == []
