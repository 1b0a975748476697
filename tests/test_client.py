"""The Python client, many writers at once, and the PocketFlow adapter."""

import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pocketflow import (
    AsyncFlow,
    AsyncNode,
    AsyncParallelBatchNode,
    BatchFlow,
    BatchNode,
    Flow,
    Node,
)

from mc_hooks.base.errors import NotStored, Problem
from mc_hooks.client import Client
from mc_hooks.pocketflow import record
from tests.kit import files_holding, home, make_repo, sql

TOKEN = "sk-ant-" + "a1B2" * 9


def test_the_client_writes_and_finds(shop, tmp_path, monkeypatch):
    client = Client(repo=shop, agent="nightly")
    logged = client.log("backup done", provenance={"at": tmp_path, "ratio": float("nan")})
    assert logged["provenance"] == {"at": str(tmp_path), "ratio": "nan"}
    event = client.observe({"action": "verified", "subject": "backup"})
    saved = client.remember("The backup runs at 02:00.", memory_type="Procedure")
    hits = client.search("backup", agent="nightly")
    assert {h["id"] for h in hits[1:]} == {logged["id"], event["event_id"], saved["id"]}
    assert (hits[0]["id"], hits[0]["category"]) == (saved["memory_id"], "procedures")

    other = Client(repo=make_repo(tmp_path / "other"))
    assert other.search("backup") == []
    assert other.observe({"action": "verified", "subject": "backup"}) != event
    with pytest.raises(Problem, match="must be text"):
        client.log(b"bytes")
    monkeypatch.setenv("MC_HOOKS_DISABLE", "1")
    with pytest.raises(NotStored):
        client.log("unseen")


def test_any_python_object_can_be_observed():
    class Unprintable:
        def __str__(self):
            raise RuntimeError

    loop = []
    loop += [loop, loop]
    event = {"action": ValueError(TOKEN), 1: Unprintable(), "n": 10**5000, "loop": loop}
    Client().observe(event)
    [hit] = Client().search()
    assert hit["provenance"]["extras_truncated"] and hit["provenance"]["1"] == "<Unprintable>"
    assert files_holding(TOKEN) == []


def test_threads_share_a_client():
    client = Client()
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda n: client.remember(f"Port {n} is taken.")["id"], range(20)))
    assert {id_ for (id_,) in sql("SELECT id FROM observations")} == ids


WRITER = """
import sys
from mc_hooks.client import Client

client = Client(repo=".", agent=sys.argv[1])
for n in range(500):
    write = client.remember if n % 25 == 0 else client.observe if n % 2 else client.log
    write(f"write {n} of {sys.argv[1]}")
"""


@pytest.mark.slow
def test_eight_writers_lose_nothing_while_the_worker_extracts(mc, chat, model):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, f"w{n}"], cwd=mc.folder) for n in range(8)
    ]
    decisions, extracted_meanwhile = [], False
    try:
        while any(writer.poll() is None for writer in writers):
            decisions.append(f"Rule {len(decisions)} holds.")
            mc.hook(chat.turn(f"KEEP {decisions[-1]}").event())
            extracted_meanwhile |= bool(model.requests) and writers[-1].poll() is None
            time.sleep(0.4)  # As long as a detached worker waits for a transcript to settle.
    finally:
        codes = [writer.wait() for writer in writers]
    assert codes == [0] * 8 and extracted_meanwhile
    written = sql("SELECT content FROM observations WHERE source != 'transcript' ORDER BY 1")
    assert written == sorted((f"write {n} of w{w}",) for w in range(8) for n in range(500))
    assert sql("SELECT count(*) FROM observation_text('write')") == [(4000,)]
    remembered = [f"write {n} of w{w}" for w in range(8) for n in range(0, 500, 25)]
    assert mc.contents() == sorted(decisions + remembered)
    assert not (home() / "errors.log").exists()


def trace():
    return sql("SELECT kind, content FROM observations ORDER BY seq")


class Flaky(Node):
    def exec(self, _):
        if self.cur_retry == 0:
            raise TimeoutError("slow")
        return {"rows": 2, "password": "hunter2", "log": f"key:\n{TOKEN}"}

    def post(self, shared, *_):
        shared["laps"] = shared.get("laps", 0) + 1
        return "again" if shared["laps"] < shared.get("wanted", 1) else None


class Double(BatchNode):
    def prep(self, shared):
        return [1, None]

    def exec(self, item):
        return 2 * item

    def exec_fallback(self, item, error):
        return 0

    def post(self, shared, _, doubled):
        shared["doubled"] = doubled
        return "done"


def test_a_flow_with_retries_and_a_batch_is_recorded():
    first, shared = Flaky(max_retries=2), {}
    first >> Double()
    assert record(record(Flow(first))).run(shared) == "done"
    assert shared["doubled"] == [2, 0]
    assert trace() == [
        ("node_start", "Flaky started"),
        ("node_error", "Flaky raised TimeoutError: slow"),
        (
            "node_output",
            'Flaky returned: {"rows": 2, "password": "[masked]", "log": "key:\\n[masked]"}',
        ),
        ("node_end", "Flaky ended with the action default"),
        ("node_start", "Double started"),
        (
            "node_error",
            "Double raised TypeError: unsupported operand type(s) for *: 'int' and 'NoneType'",
        ),
        ("node_output", "Double returned: [2, 0]"),
        ("node_end", "Double ended with the action done"),
    ]
    [hit] = Client().search("slow", kind="node_error", agent="pocketflow")
    assert hit["provenance"]["node"] == "Flaky"


def test_nested_flows_and_loops_are_followed():
    class PerFile(BatchFlow):
        def prep(self, shared):
            return [{"file": "a"}, {"file": "b"}]

    node = Flaky(max_retries=2)
    node - "again" >> node
    node >> Node()
    record(Flow(PerFile(node)), Client(session="run-1")).run({"wanted": 2})
    starts = sql("SELECT content FROM observations WHERE kind = 'node_start' AND session = 'run-1'")
    expected = [("Flaky", "a"), ("Flaky", "a"), ("Node", "a"), ("Flaky", "b"), ("Node", "b")]
    assert sorted(starts) == sorted((f'{n} started: {{"file": "{f}"}}',) for n, f in expected)


def test_a_failure_is_recorded_once_and_still_raised():
    class BadPrep(Node):
        def prep(self, shared):
            return shared["missing"]

    for node, error in ((Flaky(), TimeoutError), (BadPrep(), KeyError)):
        with pytest.raises(error):
            record(node).run({})
    assert [kind for kind, _ in trace()] == ["node_start", "node_error", "node_end"] * 2
    assert trace()[-1][1] == "BadPrep ended in failure"


def test_async_and_parallel_nodes_are_recorded():
    class Fetch(AsyncParallelBatchNode):
        async def prep_async(self, shared):
            self.failures = ["b"]
            return ["a", "b"]

        async def exec_async(self, item):
            await asyncio.sleep(0)
            if item in self.failures:
                raise OSError(self.failures.pop())
            return item.upper()

    first = Fetch(max_retries=2)
    first >> AsyncNode() >> Double()
    assert asyncio.run(record(AsyncFlow(first)).run_async({})) == "done"
    assert [content for _, content in trace()][:5] == [
        "Fetch started",
        "Fetch raised OSError: b",
        'Fetch returned: ["A", "B"]',
        "Fetch ended with the action default",
        "AsyncNode started",
    ]
    assert trace()[-1][1] == "Double ended with the action done"


def test_a_flow_runs_even_if_nothing_can_be_recorded(tmp_path, monkeypatch, recwarn):
    monkeypatch.setenv("MC_HOOKS_DISABLE", "1")
    assert record(Double()).run({}) == "done"
    assert trace() == [] and not recwarn
    (tmp_path / "a file").touch()
    monkeypatch.setenv("MC_HOOKS_HOME", str(tmp_path / "a file"))
    with pytest.warns(UserWarning, match="recorded nothing"):
        assert record(Double()).run({}) == "done"
