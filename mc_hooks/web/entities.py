"""The console's pages for entities."""

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.base import keys
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import fold
from mc_hooks.features.sources import timelines
from mc_hooks.memory import statements
from mc_hooks.store import browse, graph
from mc_hooks.store.browse import PAGE
from mc_hooks.store.db import Store
from mc_hooks.store.recall import EVERYTHING
from mc_hooks.web import inputs
from mc_hooks.web.replies import go, page

_DRAWN = 10
"""Relationships in each direction."""


def listing(request: Request, db: Store) -> Response:
    typed, after = inputs.query(request, "q").strip(), inputs.query(request, "from")
    prefix = fold(typed.partition(",")[0].rpartition("=")[2] if "=" in typed else typed)
    found = browse.entity_keys(db, prefix, after, PAGE + 1)
    return page(
        request,
        "entities",
        typed=typed,
        entities=[entity for key in found[:PAGE] if (entity := browse.entity(db, key))],
        merged=browse.aliases_starting(db, prefix) if prefix and not after else {},
        next=found[PAGE - 1] if found[PAGE:] else None,
    )


def one(request: Request, db: Store, problem: Problem | None = None) -> Response:
    """`name` is an entity's, or else a key such as `service=checkout,env=prod`."""
    name = inputs.query(request, "name")
    is_entity = bool(browse.entity(db, graph.key_of(db, name)))
    labels = {"": name} if is_entity else keys.labels_of(name)
    key = graph.key_of(db, keys.main_label(labels)[1])
    # Many items can share a time, so the cursor also counts those that were shown with it.
    until, shown = inputs.cursor(request) or (None, 0)
    timeline = timelines.read(
        db, labels, EVERYTHING, until=until, limit=PAGE + shown, entity_only=is_entity
    )
    newest_first = timeline["items"][::-1]
    times = [item["ts"] for item in newest_first]
    return page(
        request,
        "entity",
        400 if problem else 200,
        entity={"key": key, "context": ""} | timeline["entity"] | (browse.entity(db, key) or {}),
        aliases=graph.aliases_of(db, key),
        timeline=timeline,
        items=newest_first[shown:],
        next=(times[-1], times.count(times[-1])) if timeline["truncated"] else None,
        incoming=browse.neighbours(db, key, outgoing=False, limit=_DRAWN + 1),
        outgoing=browse.neighbours(db, key, outgoing=True, limit=_DRAWN + 1),
        drawn=_DRAWN,
        similar=browse.entity_keys(db, key[:3], "", 10),
        selector="" if list(labels) == [""] else timeline["key"],
        into=inputs.query(request, "into"),
        problem=problem,
    )


def ask_to_merge(request: Request, db: Store) -> Response:
    try:
        both = statements.entities_to_merge(
            db, inputs.query(request, "name"), inputs.query(request, "into")
        )
    except Problem as problem:
        return one(request, db, problem)
    sides = [
        (
            browse.entity(db, key),
            timelines.read(db, {"": key}, EVERYTHING, limit=5, entity_only=True),
        )
        for key in both
    ]
    return page(request, "merge", sides=sides)


def merge(request: Request, db: Store) -> Response:
    kept = statements.merge_entities(
        db, inputs.query(request, "name"), inputs.form(request).get("into", "")
    )
    return go("/entity", name=kept, did="merge")
