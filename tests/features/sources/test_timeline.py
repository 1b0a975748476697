"""One entity's timeline."""

import pytest

from mc_hooks.app import App
from mc_hooks.app.opening import open_store, scratch_store
from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Evidence, Observation
from mc_hooks.features.sources import timelines
from mc_hooks.memory import statements
from mc_hooks.store import observations
from mc_hooks.store.recall import EVERYTHING
from tests.features.sources.kit import LOGS, SECRET, declare, post, timeline
from tests.kit import Chat, home, item, make_repo

CHECKOUT = {"service": "checkout"}


@pytest.fixture(autouse=True)
def logs(isolated):
    declare(LOGS)


def texts(found):
    return [each["content"] for each in found["items"]]


def extract(mc, model, text, entity, type_, at=None):
    model.reply = {
        "decisions": [item(text, entities=[entity])],
        "entities": [{"name": entity, "entity_type": type_, "context": ""}],
    }
    mc("extract", Chat(mc.folder, at=at).turn(text).path, "--yes")


def test_events_extracted_memories_and_what_was_remembered_are_in_one_order(mc, model):
    mc("remember", "Checkout leaks connections.", "--key", "service=checkout")
    extract(mc, model, "Checkout retries twice.", "Checkout", "service", "2026-03-02T00:00:00Z")
    post(
        {"content": "timeout", "ts": "2026-03-03", "labels": {"service": "CHECKOUT"}},
        {"content": "deployed", "ts": "2026-03-01", "labels": CHECKOUT},
        {"content": "other service", "labels": {"service": "cart"}},
        {"content": "other label", "labels": {"team": "checkout"}},
    )
    found = mc.json("timeline", "service=checkout")
    expected = ["deployed", "Checkout retries twice.", "timeout", "Checkout leaks connections."]
    assert texts(found) == expected
    assert found == timeline(CHECKOUT)
    assert texts(timeline("Checkout")) == [*expected, "other label"]
    assert texts(timeline("team=checkout")) == [expected[1], "other label"]
    assert texts(mc.json("timeline", "service=checkout", "--window", "1h")) == expected[-1:]


def test_an_entity_of_another_type_is_apart_until_it_is_merged(mc, model):
    extract(mc, model, "Atlas approves releases.", "Atlas", "person")
    post({"content": "up", "key": "service=atlas"}, {"content": "built", "key": "project=maps"})
    assert texts(timeline("service=atlas")) == ["up"]
    with open_store() as db, db.transaction():
        statements.merge_entities(db, "maps", "atlas")
    for selector in ("service=atlas", "project=maps", "maps"):
        assert texts(timeline(selector)) == ["Atlas approves releases.", "up", "built"]


def test_a_remembered_item_follows_its_memory_through_edit_and_forget(mc):
    mc("remember", "The pool holds 10.", "--key", "service=checkout")
    id_ = mc.id_of("The pool holds 10.")
    mc("edit", id_, "--content", "The pool holds 20.")
    (shown,) = timeline(CHECKOUT)["items"]
    assert (shown["content"], shown["memory"]) == ("The pool holds 20.", id_)
    mc("forget", id_)
    assert timeline(CHECKOUT)["items"] == mc.json("sources", "agent_memory") == []


def test_projects_do_not_mix(mc, shop, tmp_path):
    blog = make_repo(tmp_path / "blog")
    (home() / "api.md").write_text("Restart it.")
    only_shop = f"project: '{shop}', key: service=api"
    declare(
        f"- {{name: logs, connector: webhook, config: {{{only_shop}}}}}\n"
        f"- {{name: docs, connector: reference, config: {{path: api.md, {only_shop}}}}}\n"
    )
    post({"content": "shop log"})
    mc("remember", "The blog API is public.", "--key", "service=api", cwd=blog)
    here, there = (mc.json("timeline", "service=api", cwd=folder) for folder in (shop, blog))
    assert (texts(here), len(here["references"])) == (["shop log"], 1)
    assert (texts(there), there["references"]) == (["The blog API is public."], [])
    assert len(mc.json("timeline", "service=api", "--all")["items"]) == 2


def test_a_selector_needs_all_of_its_labels_and_a_limit_keeps_the_newest():
    both = {"team": "checkout"} | CHECKOUT
    post(*({"content": str(n), "ts": n, "labels": both | {"odd": n % 2}} for n in range(6)))
    assert texts(timeline("odd=1,service=checkout")) == ["1", "3", "5"]
    newest = timeline("checkout", limit=2)
    assert (texts(newest), newest["truncated"]) == (["4", "5"], True)
    assert not timeline("checkout", limit=6)["truncated"]


def test_reference_documents_are_shown_whatever_the_window(mc):
    folder = home() / "runbooks"
    folder.mkdir()
    front = "---\r\nlabels: {service: checkout, env: %s}\r\n---\r\n"
    (folder / "a.md").write_text(front % "prod" + f"# Roll back\r\nUse {SECRET}", "utf-8-sig")
    (folder / "b.md").write_text(front % "test" + "Reset it.")
    (folder / "checkout.txt").write_text("Named after it.")
    (folder / "cart.md").write_text("Another service.")
    declare("- {name: docs, connector: reference, config: {path: runbooks}}")
    first, named = timeline("service=checkout,env=prod", window=1)["references"]
    assert (first["title"], first["content"]) == ("Roll back", "# Roll back\nUse [masked]")
    assert named["content"] == "Named after it."
    (folder / "b.md").write_text(front % "test" + "Wipe it.")
    assert "Wipe it." in mc("timeline", "checkout").stdout


def test_stored_text_and_selectors_stay_text(mc):
    name = "x'); DROP TABLE labels; --"
    post({"content": "red \x1b[31m[bold]alert", "key": name})
    assert "red [31m[bold]alert" in mc("timeline", name).stdout
    for selector in ({}, {"service": ""}, {"service": None}, ["service"]):
        with pytest.raises(Problem):
            timeline(selector)


def test_the_work_of_a_read_does_not_grow_with_the_store():
    def steps_with(db, numbers):
        with db.transaction():
            for n in numbers:
                event = Observation(f"o{n}", "message", "log", n, "logs", labels=CHECKOUT)
                observations.add(db, event)
                said = {"content": f"f{n}", "entities": ["checkout"]}
                statements.keep(db, "facts", said, Evidence(n, "rules"), None, None)
        steps = []
        db.set_progress_handler(lambda: steps.append(1), 100)
        found = timelines.read(db, CHECKOUT, EVERYTHING, window=clock.now(), limit=10)
        timelines.recent_events(db, "logs", limit=10)
        db.set_progress_handler(None, 0)
        assert [each["content"] for each in found["items"][-2:]] == ["log", f"f{n}"]
        return len(steps)

    with scratch_store() as db:
        assert steps_with(db, range(2100)) * 1.2 > steps_with(db, range(2100, 4200))


def test_a_merge_takes_in_no_other_services_events_and_can_be_taken_back(mc, model):
    extract(mc, model, "The till retries twice.", "till", "service")
    post({"content": "own", "labels": CHECKOUT}, {"content": "old", "key": "service=till"})
    post({"content": "theirs", "labels": {"service": "payments", "project": "checkout"}})
    apart = mc.json("entities"), timeline("service=till"), timeline(CHECKOUT)
    with App() as app:
        app.merge_entities("till", "service=checkout")
        assert sorted(texts(timeline(CHECKOUT))) == ["The till retries twice.", "old", "own"]
        app.separate_entity("Till")
    assert (mc.json("entities"), timeline("service=till"), timeline(CHECKOUT)) == apart


def test_two_services_notes_stay_two_in_the_same_words(mc):
    def save(service):
        return mc.json("remember", "Runs on 2 replicas.", "--key", f"service={service}")

    checkout, payments, again = map(save, ("checkout", "payments", "Payments"))
    assert checkout["memory_id"] != payments["memory_id"] == again["memory_id"]
    mc("edit", payments["memory_id"], "--content", "Runs on 5 replicas.")
    assert (texts(timeline(CHECKOUT)), mc.json("review")) == (["Runs on 2 replicas."], [])
    mc("edit", payments["memory_id"], "--content", "Runs on 2 replicas.")
    assert mc.contents() == ["Runs on 2 replicas."] * 2
