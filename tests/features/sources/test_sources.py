"""sources.yaml, and what the webhook, git and reference connectors take in."""

import json
import subprocess
import sys

import pytest

from mc_hooks.app.opening import open_store
from mc_hooks.base import keys
from mc_hooks.base.errors import Missing, Problem
from mc_hooks.features.sources import declared, timelines, webhooks
from tests.features.sources.kit import LOGS, SECRET, declare, post
from tests.kit import ROOT, files_holding, git, home, sql

DEFAULT = "agent_memory", "memory", {"key": "agent"}


def saved():
    return (home() / "sources.yaml").read_text()


def entries():
    return [(s.name, s.connector, s.to_json()["config"]) for s in declared.load()]


def recent(source="logs", **options):
    with open_store() as db:
        return timelines.recent_events(db, source, **options)


@pytest.mark.parametrize(
    ("key", "labels", "entity"),
    [
        ("service=checkout", {"service": "checkout"}, ("checkout", "service")),
        (" Service = Checkout ", {"service": "Checkout"}, ("Checkout", "service")),
        ("env=prod, org=Acme, Inc", {"env": "prod", "org": "Acme, Inc"}, ("Acme, Inc", "org")),
        ("queue=a=b", {"queue": "a=b"}, ("a=b", "unknown")),
        ("agent", {"": "agent"}, ("agent", "unknown")),
    ],
)
def test_a_key_gives_labels_and_an_entity(key, labels, entity):
    assert (keys.labels_of(key), keys.entity_of(key)) == (labels, entity)


@pytest.mark.parametrize("key", ["", " ", "=", "service=", "x" * 201, "a=b," * 9000])
def test_a_key_without_a_value_or_past_the_limits_is_refused(key):
    with pytest.raises(Problem):
        keys.labels_of(key)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_is_read_as_people_save_and_type_it(encoding):
    text = (
        "- Name: Logs\r\n  CONNECTOR: Webhook\r\n  config:\r\n    labels: {Land: no, v: 1.10}\r\n"
    )
    declare(text.encode(encoding))
    assert entries() == [("logs", "webhook", {"labels": {"land": "no", "v": "1.10"}})]


def test_the_example_in_the_manual_is_listed(mc):
    declare((ROOT / "docs/sources.md").read_text().split("```yaml")[1].partition("```")[0])
    listed = mc("sources", code=1).stdout  # Its folders are not here.
    assert "runbooks (reference)" in listed
    assert "5 × service=checkout and level == error, posts to alerts.example.com" in listed


TRIGGER = LOGS + "  triggers:\n    - name: t\n      selector: a=b\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name: logs\n", "line 1, column 1: Input should be a valid list"),
        ("- name: logs\n", "line 1, column 3: `connector` is missing"),
        ("- name: a\n  connector: kafka\n", "line 2, column 14: a connector is one of"),
        ("- name: a\n\tconnector: git\n", "line 2, column 1"),
        ("- name: a\n  connector: git\n", "needs `path`"),
        ("- name: ../a\n  connector: memory\n", "line 1, column 9: '../a' is not a name"),
        ("- name: transcript\n  connector: memory\n", "are taken"),
        ("- !!python/object/apply:os.getcwd []\n", "`name` is missing"),
        ("- name: a\x07\n", "special characters are not allowed"),
        (LOGS + "  confg: x\n", "line 3, column 10: 'confg' is not a known key"),
        (LOGS + "  name: again\n", "line 3, column 3: while constructing a mapping, found dup"),
        (LOGS + "  config: {key: 'a='}\n", "line 3, column 17: the label 'a' has no value"),
        (LOGS + LOGS, "there is already a source 'logs'"),
        (TRIGGER + "      count: 3\n", "`count` and `window` go together"),
        (TRIGGER + "      cooldown: soon\n", "line 6, column 17: 'soon' is not a length"),
        (TRIGGER + "      when: slow\n", "line 6, column 13: a condition is"),
        (TRIGGER + "      when: ms > lots\n", "compares numbers"),
        (TRIGGER + "      url: file:///notes\n", "scheme should be 'http' or 'https'"),
        ("[" * 5000, "maximum depth"),
        ("- &a [x]\n" + "- *a\n" * 101, "100 aliases"),
        ("#" * 500_000, "over the limit"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_is_reported_with_its_place(text, expected):
    declare(text)
    with pytest.raises(Problem) as caught:
        declared.load()
    assert str(home() / "sources.yaml") in str(caught.value)
    assert expected in str(caught.value)


def test_a_mistake_stops_no_write_and_is_reported_three_ways(mc, chat):
    declare(LOGS + "  config: {key: service=checkout}\n")
    post({"content": "before"})
    broken = TRIGGER + "      cooldown: [\n"
    declare(broken)
    post({"content": "during"})
    mc("remember", "The ledger is append-only.")
    mc.hook(chat.turn("Which port does the proxy use?").event())

    assert [event["key"] for event in recent()] == ["service=checkout"] * 2
    assert "The ledger is append-only." in mc.contents()
    assert sql("SELECT 1 FROM observations WHERE content LIKE 'Which port%'")
    assert saved() == broken
    assert "line 7" in mc("sources", code=1).stderr
    assert "sources.yaml, line 7" in mc("doctor", code=1).stdout
    assert (home() / "errors.log").read_text().count("line 7") == 1


def test_adding_and_removing_keep_the_rest_of_the_file():
    first = "# Mine\n- name: a  # first\n  connector: memory\n"
    second = "- name: b\n  connector: webhook\n  config:\n    key: x=y\n"
    last = "# About c\n- {name: c, connector: webhook, config: {labels: {a: no, v: 1.10}}}"
    declare(first + second + last)
    declared.add("D", "webhook", {"key": "it's: #1", "project": ""})
    assert entries()[-1] == ("d", "webhook", {"key": "it's: #1"})
    declared.remove("b")
    declared.remove("d")
    assert saved() == first + last + "\n"


@pytest.mark.parametrize(
    "text", ["", "# note", "[]\n", "---\n", '[{"name":"a","connector":"memory"}]']
)
def test_the_default_source_is_added_to_any_layout(text):
    declare(text)
    assert declared.memory_source(None) == ("agent_memory", "agent")
    assert entries()[-1] == DEFAULT and ("# note" in saved()) == ("# note" in text)


def test_a_wrong_change_leaves_the_file_alone():
    declare(LOGS)
    for source in (("logs", "memory"), ("a\nb", "memory"), ("g", "git")):
        with pytest.raises(Problem):
            declared.add(*source, {})
    with pytest.raises(Missing):
        declared.remove("other")
    assert saved() == LOGS


def test_eight_processes_make_the_default_source_once():
    code = "from mc_hooks.features.sources.declared import memory_source\n"
    code += "input(); print(memory_source(None).key)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    started = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(8)]
    for process in started:
        process.stdin.write(b"\n")
    assert [process.communicate()[0] for process in started] == [b"agent\n"] * 8
    assert entries() == [DEFAULT]


def test_the_default_source_alone_needs_no_parser():
    declared.memory_source(None)
    code = """import sys
from mc_hooks.app import followers
from mc_hooks.features.sources import declared
declared.memory_source(None), followers.advance(None, "commits")
sys.exit("pydantic" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_each_memory_source_has_its_own_fallback_key(mc):
    declare("- {name: ops, connector: memory, config: {key: team=ops}}\n" + LOGS)
    mc("remember", "Pages go to the duty phone.", "--source", "ops")
    mc("remember", "The cache is per region.")
    assert [event["key"] for event in mc.json("sources", "ops")] == ["team=ops"]
    assert [event["key"] for event in recent("agent_memory")] == ["agent"]
    assert "not a memory source" in mc("remember", "x", "--source", "logs", code=1).stderr


@pytest.mark.parametrize(
    "body",
    [
        b'[{"content": "a"}, {"content": "b\xe2\x80\xa8"}]',
        b'\xef\xbb\xbf{"content": "a"}\r\n\r\n{"content": "b\\u2028"}\r\n',
        '{\n "content": "a"\n}\n{"content": "b\u2028"}'.encode("utf-16"),
    ],
)
def test_a_body_is_a_list_or_lines(body):
    assert webhooks.parse_body(body) == [{"content": "a"}, {"content": "b\u2028"}]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b" ", "empty"),
        (b'{"content": "a"}\n{"content": }', "line 2, column 13"),
        (b'{"content": "a"}\n\n7', "line 3: an event is an object"),
        (b'{"content": "\xff"}', "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b"{}\n" * 10_001, "at most 10,000 events"),
        (b" " * (webhooks.MAX_BYTES + 1), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_its_cause(body, expected):
    with pytest.raises(Problem, match=expected):
        webhooks.parse_body(body)


@pytest.mark.parametrize(
    ("wrong", "expected"),
    [
        ({"content": None}, "`content`"),
        ({"ts": "01/02/2026"}, "`ts`"),
        ({"labels": ["a"]}, "labels are"),
        ({"labels": {"a": {}}}, "the label 'a'"),
        ({"key": 5}, "`key`"),
        ({"ms": float("nan")}, "NaN"),
        ({"dump": "x" * 70_000}, "over the limit"),
        ({"deep": json.loads("[" * 40 + "]" * 40)}, "nested"),
    ],
)
def test_one_wrong_event_stores_none(wrong, expected):
    declare(LOGS)
    with pytest.raises(Problem, match=f"event 2: .*{expected}"):
        post({"content": "fine"}, {"content": "odd"} | wrong)
    assert recent() == []


def test_an_unknown_source_has_its_own_problem():
    declare(LOGS)
    with pytest.raises(Missing, match="has logs"):
        post({"content": "a"}, source="lgos")


def test_an_event_keeps_its_time_labels_and_other_keys():
    declare(LOGS + "  config: {key: service=gateway, labels: {env: prod}}\n")
    own = {"ts": "2026-03-01T10:00:00+01:00", "labels": {"n": 7, "Service": "cart"}, "ms": 12}
    post({"content": "own"} | own, {"content": "bare", "kind": "error"})
    bare, event = recent()
    assert (event["ts"], event["key"]) == (1772355600000, "service=cart")
    assert event["labels"] == {"env": "prod", "n": "7", "service": "cart"}
    assert event["provenance"] == {"ms": 12}
    assert (bare["key"], bare["kind"]) == ("service=gateway", "error")


def test_only_an_event_with_an_id_is_a_duplicate_when_sent_again():
    declare(LOGS)
    batch = {"content": "deploy", "id": 1}, {"content": "ping", "ts": 5}
    assert [post(*batch)["ingested"] for _ in range(2)] == [2, 1]


def test_secrets_in_any_part_of_an_event_are_masked():
    declare(LOGS)
    parts = {"labels": {"who": SECRET}, "key": SECRET, "auth": {"password": "hunter2hunter2"}}
    post({"content": f"retry with {SECRET} \ud800\0"} | parts)
    assert recent()[0]["content"].startswith("retry with [masked]")
    assert files_holding(SECRET) == files_holding("hunter2") == []


def test_recent_events_are_paged_without_a_gap_when_times_are_equal():
    declare(LOGS)
    post(*({"content": str(n), "ts": 1000} for n in range(5)))
    page = recent(limit=2)
    rest = recent(before=page[-1]["id"])
    assert [event["content"] for event in page + rest] == list("43210")


def test_git_brings_each_commit_and_tag_once(mc, shop):
    declare(f"- {{name: code, connector: git, config: {{path: '{shop}'}}}}\n")
    assert [event["key"] for event in recent("code")] == ["project=shop"]
    git(shop, "commit", "--allow-empty", "-m", f"Añade retries\n\nUse {SECRET}")
    git(shop, "tag", "-a", "v1", "-m", "First release")
    git(shop, "tag", "light")
    texts = [item["content"] for item in mc.json("timeline", "project=shop")["items"]]
    assert sorted(text.partition(": ")[2] for text in texts) == [
        "Añade retries",
        "Añade retries\n\nUse [masked]",
        "First release",
        "Start",
    ]
    assert mc.json("timeline", "project=shop", cwd=shop.parent)["items"] == []


def test_git_goes_on_after_history_is_rewritten_and_pruned(mc, shop, chat):
    declare(f"- {{name: code, connector: git, config: {{path: '{shop}'}}}}\n")
    mc("forget", recent("code")[0]["id"])
    git(shop, "commit", "--amend", "--allow-empty", "-m", "Begin")
    git(shop, "reflog", "expire", "--expire=now", "--all")
    git(shop, "gc", "--prune=now")
    mc.hook(chat.turn("Hello.").event())
    stored = sql("SELECT substr(content, -5) FROM observations WHERE source = 'code' ORDER BY seq")
    assert stored == [("cted]",), ("Begin",)]


def test_a_missing_repository_or_document_is_reported_and_hides_nothing_else(mc):
    gone = "- {name: %s, connector: %s, config: {path: gone}}\n"
    declare(LOGS + gone % ("code", "git") + gone % ("docs", "reference"))
    post({"content": "still here", "key": "cart"})
    shown = mc("timeline", "cart")
    assert "still here" in shown.stdout
    for complaint in (shown.stderr, mc("sources", code=1).stderr):
        assert "source code: git cannot read" in complaint
        assert "source docs:" in complaint


def test_a_project_that_is_switched_off_takes_no_commits_or_events(mc, shop):
    by_name = "- {name: named, connector: webhook, config: {project: shop}}\n"
    code = f"- {{name: code, connector: git, config: {{path: '{shop}'}}}}\n"
    declare(LOGS + f"  config: {{project: '{shop}'}}\n" + by_name + code)
    post({"content": "before"})
    (shop / ".mc-hooks-off").touch()
    for source in ("logs", "named"):
        with pytest.raises(Problem, match="switched off"):
            post({"content": "during"}, source=source)
    assert (recent("code"), recent("named"), len(recent())) == ([], [], 1)
    (shop / ".mc-hooks-off").unlink()
    assert len(recent("code")) == 1


def test_the_mcp_timeline_stores_no_commit_and_shows_those_of_the_worker(mc, shop, chat):
    from tests.mcp_client import connected

    declare(f"- {{name: code, connector: git, config: {{path: '{shop}'}}}}\n")
    with connected(shop) as agent:
        assert agent("timeline", key="project=shop", all=True)["items"] == []
        assert sql("SELECT 1 FROM observations") == []
        mc.hook(chat.turn("Hello.").event())
        assert "Start" in agent("timeline", key="project=shop", all=True)["items"][0]["content"]
