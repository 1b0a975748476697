"""The HTTP API. It has no current folder, so it sees every project."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mc_hooks.base import clock
from mc_hooks.features.sources import declared, timelines, webhooks
from mc_hooks.memory import journal
from mc_hooks.store.db import Store
from mc_hooks.store.recall import EVERYTHING
from mc_hooks.web import inputs


def remember(request: Request, db: Store) -> Response:
    optional = "key", "memory_type", "fields", "source", "repo", "agent", "replaces"
    given = inputs.json_object(request, "content", *optional)
    return JSONResponse(journal.remember(db, **given), 202)


def ingest(request: Request, db: Store) -> Response:
    events = webhooks.parse_body(request.state.body)
    return JSONResponse(webhooks.ingest(db, request.path_params["source"], events), 202)


def read(request: Request, db: Store) -> Response:
    given = inputs.json_object(request, "selector", "window", "limit")
    window = None if given.get("window") is None else clock.duration(f"{given['window']!s:.60}")
    limit = inputs.number("limit", given.get("limit", 200), timelines.MAX_LIMIT)
    return JSONResponse(
        timelines.read(db, given["selector"], EVERYTHING, window=window, limit=limit)
    )


def list_sources(request: Request, db: Store) -> Response:
    return JSONResponse([source.to_json() for source in declared.load()])


def events(request: Request, db: Store) -> Response:
    limit = inputs.number("limit", inputs.query(request, "limit") or 50, timelines.MAX_LIMIT)
    name, before = request.path_params["source"], inputs.query(request, "before") or None
    return JSONResponse(timelines.recent_events(db, name, limit=limit, before=before))
