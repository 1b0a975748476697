"""The console's pages for sources."""

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.base.errors import Problem
from mc_hooks.features.sources import declared, reference, timelines
from mc_hooks.store.browse import PAGE
from mc_hooks.store.db import Store
from mc_hooks.web import inputs
from mc_hooks.web.replies import go, page


def listing(request: Request, db: Store, problem: Problem | None = None) -> Response:
    faults = timelines.faults(db)
    try:
        declared.load()
    except Problem as mistake:
        faults.insert(0, f"{mistake}. Until it is fixed, the last good version applies.")
    return page(
        request,
        "sources",
        400 if problem else 200,
        sources=[
            (each, timelines.recent_events(db, each.name, limit=4)) for each in declared.in_force()
        ],
        connectors=declared.CONNECTORS,
        path=declared.path(),
        faults=faults,
        draft=inputs.form(request),
        problem=problem,
    )


def one(request: Request, db: Store) -> Response:
    source = declared.named(inputs.query(request, "name"))
    before = inputs.query(request, "from") or None
    if source.connector == "reference":  # Documents have no ids, so their pages go by number.
        start = inputs.number("from", before, reference.MAX_DOCUMENTS) if before else 0
        events = timelines.recent_events(db, source.name, limit=start + PAGE + 1)[start:]
        following = str(start + PAGE) if events[PAGE:] else None
    else:
        events = timelines.recent_events(db, source.name, limit=PAGE + 1, before=before)
        following = events[PAGE - 1]["id"] if events[PAGE:] else None
    faults = timelines.faults(db) if source.config.path else []
    return page(
        request,
        "source",
        source=source.to_json(),
        events=events[:PAGE],
        next=following,
        faults=[fault for fault in faults if fault.startswith(f"source {source.name}:")],
    )


def add(request: Request, db: Store) -> Response:
    form = {name: value.strip() for name, value in inputs.form(request).items()}
    name, connector = form.pop("name", ""), form.pop("connector", "")
    try:
        declared.add(name, connector, {k: v for k, v in form.items() if v})
    except Problem as problem:
        return listing(request, db, problem)
    return go("/source", name=name, did="add")


def remove(request: Request, db: Store) -> Response:
    declared.remove(inputs.query(request, "name"))
    return go("/sources", did="remove")
