"""Triggers: when they fire, and what they send."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from mc_hooks.app import App
from mc_hooks.base import clock
from tests.features.sources.kit import LOGS, declare, event, post, timeline
from tests.kit import ROOT, files_holding, git, home, make_repo, processes, wait_until


def watch(source=LOGS, **options):
    trigger = {"name": "alarm", "selector": "service=checkout"} | options
    declare(f"{source}  triggers:\n    - {json.dumps(trigger)}\n")


def firings():
    return [each for each in timeline("service=checkout")["items"] if each["type"] == "trigger"]


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.posts.append((self.headers["idempotency-key"], body))
        self.server.may_answer.wait(30)
        self.send_response(self.server.statuses.pop(0))
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/hook/private-part"
        server.posts, server.statuses, server.may_answer = [], [200], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.may_answer.set()
        wait_until(lambda: not processes())
        server.shutdown()


@pytest.mark.parametrize(
    ("when", "missing", "matching"),
    [
        ([], {"key": "service=cart"}, {}),
        ("content contains 'OUT of'", {}, {"content": "Out of memory"}),
        ("level == error", {"level": "info"}, {"labels": {"level": "ERROR"}}),
        ("level != info", {}, {"level": "warn"}),
        ("http.status >= 500", {"http": {"status": 99}}, {"http": {"status": "503"}}),
        (["ms > 9", "kind = error"], {"ms": "slow", "kind": "error"}, {"ms": 10, "kind": "error"}),
    ],
)
def test_a_predicate_fires_on_a_matching_event_alone(when, missing, matching):
    watch(when=when)
    post(event(**missing))
    assert firings() == []
    post(event(**matching))
    cause, firing = timeline("service=checkout")["items"][-2:]
    assert firing["provenance"] == {"trigger": "alarm", "source": "logs", "event": cause["id"]}


def test_a_count_goes_by_the_events_own_times_across_calls():
    watch(count=3, window="1m")
    post(event(ts=1000), event(ts=1061))
    post(event(ts=1100), event(ts=5000))
    assert firings() == []
    post(event(ts=1070))
    assert len(firings()) == 1


def test_a_cooldown_holds_it_back_and_then_a_new_event_is_needed(monkeypatch):
    watch(cooldown="10m")
    post(event(), event())
    post(event())
    later = clock.now() + 11 * clock.MINUTE
    monkeypatch.setattr(clock, "now", lambda: later)
    post(event(key="service=cart"))
    assert len(firings()) == 1  # Neither the held event nor the firing itself sets it off.
    post(event())
    assert len(firings()) == 2


def test_a_new_trigger_leaves_earlier_events_alone():
    declare(LOGS)
    post(event(ts=1000))
    watch()
    post(event(key="service=cart"))
    assert firings() == []


def test_a_trigger_over_memories_copies_no_text_and_keeps_projects_apart(mc, tmp_path):
    lane = "- name: agent_memory\n  connector: memory\n"
    watch(lane, when="content contains leak", count=2, window="1h")
    key = "--key", "service=checkout"
    mc("remember", "The blog has a leak.", *key, cwd=make_repo(tmp_path / "blog"))
    mc("remember", "The pool has a leak.", *key)
    assert firings() == []
    mc("remember", "The zanzibar module has a leak.", *key)
    assert "Trigger alarm fired on 2 events" in mc("timeline", "service=checkout").stdout
    assert "Trigger" not in mc("timeline", "service=checkout", cwd=tmp_path / "blog").stdout
    mc("forget", mc.id_of("The zanzibar module has a leak."))
    assert files_holding("zanzibar") == []


def test_a_trigger_stays_in_force_while_its_own_key_is_mistyped(mc):
    watch("- name: agent_memory\n  connector: memory\n")
    mc("remember", "The cart is slow.", "--key", "service=cart")
    declare((home() / "sources.yaml").read_text().replace("triggers", "trigers"))
    mc("remember", "Checkout times out.", "--key", "service=checkout")
    assert len(firings()) == 1


def test_a_git_trigger_fires_on_new_commits_and_not_on_history(shop, monkeypatch):
    watch(f"- name: code\n  connector: git\n  config: {{path: '{shop}', key: service=checkout}}\n")
    assert (len(timeline("service=checkout")["items"]), firings()) == (1, [])
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{clock.now() // 1000 + 2} +0000")
    git(shop, "commit", "--allow-empty", "-m", "Revert it")
    assert len(firings()) == 1


def test_writers_at_once_make_one_firing():
    watch(count=4, window="1h")
    code = "from tests.features.sources.kit import event, post; post(event())"
    writers = [subprocess.Popen([sys.executable, "-c", code], cwd=ROOT) for _ in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(firings()) == 1


def test_the_timeline_is_posted_without_the_writer_waiting_and_is_tried_again(receiver):
    receiver.statuses = [503, 204]
    watch(url=receiver.url)
    post(event())
    wait_until(lambda: receiver.posts)
    (child,) = processes()  # The write has returned, and the receiver has not yet answered.
    receiver.may_answer.set()
    wait_until(lambda: not Path(f"/proc/{child}").exists())  # Not even as a zombie.
    (first_key, body), (second_key, _) = receiver.posts
    assert first_key == second_key == body["firing"]["id"] == firings()[0]["id"]
    assert body["timeline"] == timeline("service=checkout")
    assert not (home() / "errors.log").exists()


def test_a_project_that_is_switched_off_is_not_posted_again(mc, shop, receiver):
    receiver.statuses = [503, 204]
    watch("- name: agent_memory\n  connector: memory\n", url=receiver.url)
    mc("remember", "Checkout times out.", "--key", "service=checkout")
    wait_until(lambda: receiver.posts)
    (shop / ".mc-hooks-off").touch()
    receiver.may_answer.set()
    wait_until(lambda: not processes())
    assert len(receiver.posts) == 1


@pytest.mark.parametrize("statuses", [[500, 429, 502], [404], [307]])
def test_delivery_gives_up_and_says_so_without_the_address(mc, receiver, statuses):
    receiver.statuses = statuses.copy()
    receiver.may_answer.set()
    watch(url=receiver.url)
    post(event())
    wait_until(lambda: receiver.posts and not processes())
    log = (home() / "errors.log").read_text()
    assert len(receiver.posts) == len(statuses)
    assert f"trigger alarm was not delivered: HTTP {statuses[-1]}" in log
    assert "private-part" not in log + mc("sources", "--json").stdout


def test_a_write_with_no_trigger_declared_loads_no_yaml():
    declare(LOGS)
    code = """import sys
from mc_hooks.app import followers
from mc_hooks.app.opening import open_store
with open_store() as db:
    followers.advance(db, "triggers")
sys.exit("ruamel.yaml" in sys.modules or "pydantic" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_another_services_event_fires_no_trigger_after_a_merge():
    watch()
    post({"content": "up", "key": "service=till"}, {"content": "up", "key": "service=shop"})
    with App() as app:
        app.merge_entities("shop", "till")
        app.remember("It takes cards.", key="service=checkout")
        app.merge_entities("till", "checkout")
    post({"content": "down", "labels": {"service": "payments", "project": "checkout"}})
    assert firings() == []
    post({"content": "down", "key": "service=shop"})
    assert len(firings()) == 1
