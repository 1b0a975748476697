"""The HTTP API and its guard, against a real server."""

import json
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import httpx2
import pytest

from mc_hooks.web.routes import ROUTES
from tests.kit import files_holding, home, sql
from tests.serving import Server

CHECKOUT = {"service": "checkout"}
LIMIT = 8 * 1024 * 1024


@pytest.fixture
def server():
    with Server() as running:
        yield running


def stored():
    return sql("SELECT count(*) FROM observations")[0][0]


@pytest.fixture
def ingested(server):
    saved = server.remember("Checkout times out after 30 s.", key="service=checkout")
    assert (saved["ok"], saved["source"], saved["ingested"]) == (True, "agent_memory", 1)
    server.add_source("logs")
    events = [
        {"content": f"line {day}", "labels": CHECKOUT, "ts": f"2020-01-0{day}"} for day in "4231"
    ]
    server.post("/ingest/logs", 202, json=events[0])
    server.post("/ingest/logs", 202, json=events[1:2])
    lines = server.post("/ingest/logs", 202, content="\n".join(map(json.dumps, events[2:])))
    assert lines.json()["ingested"] == 2
    return saved


def test_a_memory_is_in_its_timeline_with_what_was_ingested(server, mc, ingested):
    saved = ingested
    timeline = server.post("/read", 200, json={"selector": CHECKOUT}).json()
    assert [item["content"] for item in timeline["items"]] == [
        *(f"line {day}" for day in "1234"),
        "Checkout times out after 30 s.",
    ]
    assert timeline == mc.json("timeline", "service=checkout", "--all")
    recent = server.post("/read", 200, json={"selector": CHECKOUT, "window": "7d"}).json()
    assert [item["id"] for item in recent["items"]] == [saved["id"]]


def test_each_source_lists_its_own_events_in_pages(server, ingested):
    saved = ingested
    assert [each["name"] for each in server.get("/api/sources").json()] == ["agent_memory", "logs"]
    (event,) = server.get("/api/sources/agent_memory/events").json()
    assert (event["id"], event["key"]) == (saved["id"], "service=checkout")
    newest = server.get("/api/sources/logs/events", limit=3).json()
    older = server.get("/api/sources/logs/events", before=newest[-1]["id"]).json()
    assert [each["content"] for each in newest + older] == [f"line {day}" for day in "4321"]


def test_parallel_writers_lose_nothing_and_secrets_are_masked(server):
    secret = "ghp_" + "a1B2" * 9
    with ThreadPoolExecutor(8) as pool:
        saved = list(pool.map(server.remember, [f"Note {n}: {secret}" for n in range(16)]))
    listed = server.get("/api/sources/agent_memory/events").json()
    assert {each["id"] for each in listed} == {each["id"] for each in saved}
    assert files_holding(secret) == []


def test_bad_input_names_its_cause_and_stores_nothing(server):
    server.add_source("logs")
    deep = "[" * 100_000 + "]" * 100_000
    for path, body, cause in [
        ("/remember", '{"content": "a",', "line 1 column 17"),
        ("/remember", "", "bad JSON"),
        ("/remember", b'{"content": "\xff"}', "can't decode byte 0xff"),
        ("/remember", deep, "nested"),
        ("/remember", '{"content": "a", "fields": {"a": %s}}' % ("[" * 99 + "]" * 99), "32 levels"),
        ("/remember", '["a"]', "an object of names and values"),
        ("/remember", "{}", "`content` is missing"),
        ("/remember", '{"content": " "}', "content is empty"),
        ("/remember", '{"content": 5}', "must be text"),
        ("/remember", '{"content": "a", "key": {}}', "key must be text"),
        ("/remember", '{"content": "a", "by_user": true}', "'by_user' is not a known key"),
        ("/remember", '{"content": "a", "\\ud800": 1}', "valid string"),
        ("/remember", '{"content": "a", "source": "logs"}', "not a memory source"),
        ("/ingest/logs", '{"content": "a"}\n{"content"', "line 2"),
        ("/ingest/logs", '[{"content": "a"}, {"content": "b", "ts": "soon"}]', "event 2"),
        ("/ingest/logs", deep, "nested"),
        ("/read", "{}", "`selector` is missing"),
        ("/read", '{"selector": [1]}', "labels are names"),
        ("/read", '{"selector": "a", "window": {"days": 7}}', "length of time"),
        ("/read", '{"selector": "a", "limit": true}', "limit must be a whole number"),
    ]:
        assert cause in server.post(path, 400, content=body).json()["error"]
    assert "no source" in server.post("/ingest/nope", 404, json={"content": "a"}).text
    for path in ("/?from=x", "/?status=x", "/entity?name=", "/api/sources/logs/events?limit=0"):
        assert server.get(path, 400).json()["ok"] is False
    for path in ("/item?id=x", "/session?id=x", "/source?name=x", "/static/..%2Fguard.py"):
        server.get(path, 404)
    assert stored() == 0
    assert not (home() / "errors.log").exists()


def test_a_large_body_is_refused_however_it_is_sent(server):
    body = b'{"content": "a"}'.ljust(LIMIT + 1)
    for content in (body, iter([body[:LIMIT], body[LIMIT:]])):
        assert f"{LIMIT:,}" in server.post("/remember", 413, content=content).text
    for sent in (b"", body):  # It neither waits for the body, nor cuts off a client that sends it.
        connection = HTTPConnection("127.0.0.1", server.port)
        headers = {**server.client.headers, "connection": "close", "content-length": len(body)}
        connection.request("POST", "/remember", sent, headers)
        assert connection.getresponse().status == 413
        connection.close()
    assert stored() == 0
    server.post("/remember", 202, content=body[:LIMIT])


def test_every_route_needs_the_token(server):
    wrong = [{}, {"authorization": b"Bearer \xff"}, {"cookie": f"mc-hooks-{server.port}=x"}]
    with httpx2.Client(base_url=server.url) as stranger:
        for route in [*ROUTES, "GET /static/console.js", "GET /?token=x", "GET /?token="]:
            for headers in wrong:
                reply = stranger.request(*route.split(), headers=headers, json={"content": "a"})
                assert reply.status_code == 401, route
        assert "mc-hooks serve" in stranger.get("/", headers={"accept": "text/html"}).text
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert stored() == 0


def test_the_link_sets_a_cookie_that_no_other_site_can_use(server):
    with httpx2.Client(base_url=server.url) as browser:
        welcome = browser.get(server.link)
        assert (welcome.status_code, welcome.headers["location"]) == (303, "/")
        assert {"HttpOnly", "SameSite=strict"} <= set(welcome.headers["set-cookie"].split("; "))
        page = browser.get("/")
        assert (page.status_code, page.headers["cache-control"]) == (200, "no-store")
        assert "unsafe" not in page.headers["content-security-policy"]

        def post(client, **headers):
            return client.post("/remember", json={"content": "a"}, headers=headers).status_code

        for client in (browser, server.client):
            for origin in ("http://example.com", "null", "http://127.0.0.1:1"):
                assert post(client, origin=origin) == 403
            for host in ("example.com", "localhost.example.com", "127.0.0.1@example.com"):
                assert post(client, host=host, origin=f"http://{host}") == 403
        assert post(browser) == 403
        assert stored() == 0
        assert post(browser, origin=server.url) == 202
        assert post(server.client, host=f"localhost:{server.port}") == 202


def test_the_token_is_kept_privately_unless_one_is_given(monkeypatch):
    with Server() as first:
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait() == 0
    assert stat.S_IMODE((home() / "token").stat().st_mode) == 0o600
    with Server() as second:
        assert second.token == first.token
        second.get("/")
    assert second.process.returncode == 0  # After SIGTERM.
    monkeypatch.setenv("MC_HOOKS_TOKEN", "a&b=c;+d")
    with Server() as third:
        assert third.token == "a&b=c;+d"
        assert httpx2.get(third.link, follow_redirects=True).status_code == 200
        old = {"authorization": f"Bearer {first.token}"}
        assert third.client.get("/", headers=old).status_code == 401


def test_a_port_in_use_is_named(mc):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: address already in use" in mc("serve", "--port", port, code=1).stderr


def test_forget_erases_while_the_server_runs(server, mc):
    saved = server.remember("The vault opens with marzipan.")
    for path in ("/", "/?q=vault", "/entity?name=agent", "/sources", "/health"):
        server.get(path)
    mc("forget", saved["memory_id"])
    assert files_holding("marzipan") == []
    assert server.get("/api/sources/agent_memory/events").json() == []


def test_a_senders_token_can_only_send_to_its_source(server, mc):
    server.add_source("logs")
    server.add_source("alerts")
    sender = {"authorization": f"Bearer {mc('sources', 'logs', '--token').stdout.strip()}"}
    server.post("/ingest/logs", 202, json={"content": "deployed"}, headers=sender)
    for path in ("/ingest/alerts", "/read", "/remember", "/forget"):
        server.post(path, 401, json={"content": "deployed"}, headers=sender)
    assert server.client.get("/api/sources/logs/events", headers=sender).status_code == 401
    assert "webhook" in mc("sources", "agent_memory", "--token", code=2).stderr
