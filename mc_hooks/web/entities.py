"""The console's pages for entities."""

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import fold
from mc_hooks.memory import entities
from mc_hooks.sources import timelines
from mc_hooks.store import browse, graph
from mc_hooks.store.browse import PAGE
from mc_hooks.store.connection import Database
from mc_hooks.store.visibility import EVERYTHING
from mc_hooks.web import inputs
from mc_hooks.web.replies import go, page

_DRAWN = 10
"""Relationships in each direction."""


def listing(request: Request, db: Database) -> Response:
    typed = inputs.query(request, "q")
    prefix = fold(typed.rpartition("=")[2])
    keys = browse.entity_keys(db, prefix, inputs.query(request, "from"), PAGE + 1)
    return page(
        request,
        "entities",
        typed=typed,
        entities=[entity for key in keys[:PAGE] if (entity := browse.entity(db, key))],
        next=keys[PAGE - 1] if keys[PAGE:] else None,
    )


def one(request: Request, db: Database, problem: Problem | None = None) -> Response:
    key = graph.key_of(db, inputs.query(request, "name"))
    # Many items can share a time, so the cursor also counts those that were shown with it.
    until, shown = inputs.cursor(request) or (None, 0)
    timeline = timelines.read(db, {"": key}, EVERYTHING, until=until, limit=PAGE + shown)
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
        draft=inputs.form(request),
        problem=problem,
    )


def merge(request: Request, db: Database) -> Response:
    try:
        kept = entities.merge(
            db, inputs.query(request, "name"), inputs.form(request).get("into", "")
        )
    except Problem as problem:
        return one(request, db, problem)
    return go("/entity", name=kept, did="merge")
