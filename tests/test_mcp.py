"""The MCP server, over real stdio: with the SDK's client, and with Claude Code itself."""

import json
from functools import reduce

import pytest

from tests.host import EXTRACTION, WAIT_FOR_WORKER, needs_claude, run_with_claude
from tests.kit import files_holding, item, make_repo, sql
from tests.mcp_client import connected

TOKEN = "ghp_" + "a1B2" * 9
SLOW = "Checkout times out after 30 seconds."


@pytest.fixture
def agent(shop):
    with connected(shop, CLAUDE_CODE_SESSION_ID="s1") as connection:
        yield connection


def stored(id_):
    return json.loads(sql("SELECT provenance FROM observations WHERE id = ?", id_)[0][0])


def test_the_tools_describe_themselves(agent):
    tools = agent.tools()
    assert list(tools) == [
        "observe",
        "remember",
        "search",
        "sessions",
        "timeline",
        "retire",
        "forget",
    ]
    for name, tool in tools.items():
        assert tool.input_schema["properties"] and tool.output_schema["properties"]
        assert tool.annotations.read_only_hint == (name in ("search", "sessions", "timeline"))
        assert tool.annotations.destructive_hint == (name == "forget")
        assert bool((tool.meta or {}).get("anthropic/alwaysLoad")) == (name == "search")


def test_an_agent_retires_a_memory(agent, mc):
    id_ = agent("remember", content=SLOW)["memory_id"]
    assert agent("retire", id=id_) == {"ok": True, "memory_id": id_}
    assert mc.json("show", id_)["status"] == "retired"


def test_an_agent_cannot_forget_a_memory_that_has_a_guard(agent, mc):
    id_ = agent("remember", content=SLOW)["memory_id"]
    mc("edit", id_, "--guard", "git push")
    assert "only the user" in agent.refusal("forget", id=id_)


def test_a_refusal_names_its_cause_and_stores_nothing(agent):
    assert "is empty" in agent.refusal("remember", content=" ")
    assert "nothing was stored" in agent.refusal("remember", content="<private>x</private>")
    assert "nothing was stored" in agent.refusal("observe", event="<private>x</private>")
    assert "nowhere" in agent.refusal("remember", content=SLOW, source="nowhere")
    assert "node_start" in agent.refusal("search", kind="gossip")
    assert "not a time" in agent.refusal("search", since="whenever")
    assert "length of time" in agent.refusal("timeline", key="checkout", window="a while")
    assert "no memory or observation" in agent.refusal("forget", id="m%")
    assert agent.search() == []


@pytest.fixture
def observe(agent):
    def observe(event):
        reply = agent("observe", event=event)
        assert reply["ok"] and reply["content_hash"].startswith("sha256:")
        return stored(reply["event_id"])

    return observe


def test_observe_takes_every_shape(observe):
    assert observe("ran the tests")["action"] == "ran the tests"
    assert observe('{"action": "edited", "subject": "a.py"}')["subject"] == "a.py"
    assert observe('{"action": "cut off')["action"] == '{"action": "cut off'
    assert observe({"subject": "a.py"})["action"] == "observed"
    assert observe(42).items() >= {"action": "observed", "value": 42}.items()
    assert observe([1, None, True])["value"] == [1, None, True]
    for nothing in (None, "", {}, {"action": None}):
        assert observe(nothing)["action"] == "observed"
    assert observe({"action": 7, "result": {"passed": 3}})["result"] == '{"passed": 3}'
    assert observe('{"n": NaN, "s": "\\ud800\\u0000", "big": 1' + "0" * 30 + "}")["big"] == 10**30
    assert observe("[" * 100_000)["action"].startswith("[[[")
    assert observe({"kind": ["x"], "client": "someone else"})["client"] == "editor"


def test_observe_keeps_what_fits_its_limits_and_marks_what_does_not(observe):
    extras = {"files": ["a.py"], "nested": {"n": 1.5, "none": None}}
    assert observe(extras).items() >= extras.items()
    assert "extras_truncated" not in observe({"rows": [[n] for n in range(199)]})
    deep = reduce(lambda inner, _: {"in": inner}, range(150), {})
    for too_much in (deep, [[n] for n in range(200)], "x" * 3_000_000, list(range(100_000))):
        kept = observe({"big": too_much, "small": 1})
        assert kept["extras_truncated"] and kept["small"] == 1
        assert len(json.dumps(kept)) < 66_000

    limits = {"action": 200, "subject": 1000, "result": 2000, "actor": 120}
    at_the_limit = {name: "é" * limit for name, limit in limits.items()}
    assert observe(at_the_limit).items() >= at_the_limit.items()
    long = observe(dict.fromkeys(limits, "é" * 5000))
    for name, limit in limits.items():
        assert (len(long[name]), long[f"{name}_full"]) == (limit, "é" * 5000)


def test_the_journal_is_searchable_at_once_and_a_repeat_is_one_event(agent, mc):
    event = {"action": "migrated", "subject": "orders table", "result": "ok", "actor": "ops"}
    first = agent("observe", event=event)
    assert agent("observe", event=json.dumps(dict(reversed(event.items())))) == first
    assert agent("observe", event=event | {"actor": "qa"})["event_id"] != first["event_id"]
    agent("observe", event={"action": "deploy", "result": f"bad {TOKEN}", "kind": "error"})

    [hit] = agent.search("orders", user="ops")
    assert (hit["id"], hit["content"]) == (first["event_id"], "migrated orders table: ok")
    assert (hit["source"], hit["project"]) == ("journal", "shop")
    assert hit["scopeIds"].items() >= {"sessionId": "s1", "agentId": "editor"}.items()
    assert [h["content"] for h in agent.search(kind="error")] == ["deploy: bad [masked]"]
    assert agent.search("orders", until="yesterday") == []
    question = "what did the agent do here today?"
    assert len(agent.search(question)) == len(mc.json("search", question)) == 3


@pytest.fixture
def two_memories(agent):
    saved = agent("remember", content=SLOW, key="service=checkout", fields={"ticket": "zebra-77"})
    assert (saved["source"], saved["ingested"], "note" in saved) == ("agent_memory", 1, False)
    later = agent("remember", content="Retries are off. " * 100, key="service=checkout")
    assert "note" not in agent("remember", content="Invoices go out on Monday.")
    return saved, later


def test_what_is_remembered_is_in_search_and_the_timeline(agent, two_memories):
    saved, later = two_memories
    assert agent.search("why does checkout time out?")[0]["id"] == saved["memory_id"]
    assert all(len(hit["content"]) <= 400 for hit in agent.search("retries"))
    assert len(agent.search(id=later["id"])[0]["content"]) > 1600
    [evidence] = agent.search(id=saved["memory_id"])[0]["evidence"]
    assert (evidence["observation"], evidence["speaker"]) == (saved["id"], "assistant")

    line = json.dumps(agent("timeline", key="service=checkout", window="1d"))
    assert line.index(SLOW) < line.index("Retries are off") and "Invoices" not in line


def test_forget_leaves_nothing_of_a_memory_its_key_or_an_event(agent, mc, two_memories):
    saved, _ = two_memories
    forgotten = agent("forget", id=saved["memory_id"])
    assert (forgotten["observations"], forgotten["still_in"]) == ([saved["id"]], [])
    assert files_holding("times out after") == files_holding("zebra") == []
    assert SLOW not in json.dumps([agent.search("checkout"), agent("timeline", key="checkout")])

    private = agent("remember", content="She is leaving in March.", key="person=quokka")
    agent("forget", id=private["id"])
    assert files_holding("quokka") == files_holding("leaving") == []
    event = agent("observe", event={"action": "met the wombat", "where": "Hobart"})
    agent("forget", id=event["event_id"])
    assert files_holding("wombat") == files_holding("hobart") == []


def test_an_agent_stays_in_its_project_and_can_be_switched_off(mc, shop, tmp_path):
    other = make_repo(tmp_path / "other")
    mc("remember", "The blog is built with Hugo.", cwd=other)
    with connected(tmp_path, mode="legacy", CLAUDE_PROJECT_DIR=str(shop)) as agent:
        agent("remember", content="Answer in short sentences.", memory_type="preference")
        assert stored(agent("observe", event="started")["event_id"])["client"] == "editor"
        assert agent.search("Hugo") == []
        assert agent.search("Hugo", all=True) and agent.search("Hugo", repo="other")
        (shop / ".mc-hooks-off").touch()
        assert "switched off" in agent.refusal("observe", event="met the wombat")
        assert "switched off" in agent.refusal("remember", content="It is a wombat.")
        (shop / ".mc-hooks-off").unlink()
    assert files_holding("wombat") == []
    assert "short sentences" in mc.recall("SessionStart")
    assert "short sentences" not in mc.recall("SessionStart", cwd=other, session="another")


@needs_claude
@pytest.mark.slow
@pytest.mark.parametrize("backend", ["rules", "anthropic"])
def test_claude_code_remembers_in_one_session_and_searches_in_the_next(mc, backend):
    def calls(prompt, tool, **arguments):
        use = {"name": f"mcp__mc-hooks__{tool}", "input": arguments}
        return {"times": 1, "when": {"body": prompt}, "reply": {"tool_use": use}}

    said, saved = "checkout is slow on Fridays", "Checkout slows down every Friday."
    repeated = {"facts": [item(saved, said)]}
    rules = [
        {"when": {"last_user": EXTRACTION, "body": said}, "reply": {"text": repeated}},
        {"when": {"last_user": EXTRACTION}, "reply": {"text": {"facts": []}}},
        calls("Remember that", "remember", content=saved, key="service=checkout"),
        calls("Look it up", "search", query="checkout Friday"),
    ]
    script = f"""
        mc-hooks config set llm-backend {backend}
        mc-hooks install
        claude -p "Remember that {said}." --allowedTools mcp__mc-hooks
        {WAIT_FOR_WORKER}
        claude -p "Look it up." --allowedTools mcp__mc-hooks
        mc-hooks drain
    """
    _, requests = run_with_claude(script, rules, mc.folder)
    [memory] = mc.json("list", "--all", "--history")
    assert memory["content"] == saved
    evidence = mc.json("show", memory["id"])["evidence"]
    [by_tool] = [each for each in evidence if each["extractor"] == "remember"]
    in_session = mc.json("capsule", "show", by_tool["session"])["observations"]
    assert {each["source"] for each in in_session} == {"transcript", "agent_memory"}

    results = [
        json.dumps(block)
        for request in requests
        for message in request["messages"]
        for block in message["content"]
        if isinstance(block, dict) and block["type"] == "tool_result"
    ]
    assert memory["id"] in results[-1] and saved in results[-1]
    captured = sql("SELECT content || provenance FROM observations WHERE source = 'transcript'")
    assert any("mc-hooks search" in text for (text,) in captured)
    assert not any(saved in text or memory["id"] in text for (text,) in captured)
    ours = [json.dumps(r) for r in requests if EXTRACTION in json.dumps(r["messages"])]
    assert bool(ours) == (backend != "rules")
    assert not any(by_tool["observation"] in request for request in ours)


def test_forget_names_the_same_files_from_every_entry_point(agent, mc, shop):
    texts = [SLOW, "Deploys go out on Tuesdays.", "The queue lives in PostgreSQL."]
    ids = [mc.json("remember", text, cwd=shop)["memory_id"] for text in texts]
    for id_ in ids:
        mc("promote", id_, "--yes", cwd=shop)
    holder = str(shop / "CLAUDE.md")
    assert holder in mc("forget", ids[0], cwd=shop).stderr
    by_command, by_tool = mc.json("forget", ids[1], cwd=shop), agent("forget", id=ids[2])
    assert by_command["still_in"] == by_tool["still_in"] == [holder]
    assert by_command.keys() == by_tool.keys()
