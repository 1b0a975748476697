"""The HTTP API. It has no current folder, so it sees every project."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mc_hooks.app import App
from mc_hooks.base import clock, validation
from mc_hooks.base.results import MAX_LIMIT
from mc_hooks.web import inputs


def remember(request: Request, app: App) -> Response:
    optional = "key", "memory_type", "fields", "source", "repo", "agent", "replaces"
    return JSONResponse(app.remember(**inputs.json_object(request, "content", *optional)), 202)


def ingest(request: Request, app: App) -> Response:
    return JSONResponse(app.ingest(request.path_params["source"], request.state.body), 202)


def read(request: Request, app: App) -> Response:
    given = inputs.json_object(request, "selector", "window", "limit")
    window = None if given.get("window") is None else clock.duration(f"{given['window']!s:.60}")
    limit = validation.whole("limit", given.get("limit", 200), MAX_LIMIT)
    return JSONResponse(app.timeline(given["selector"], window=window, limit=limit))


def list_sources(request: Request, app: App) -> Response:
    return JSONResponse([source.to_json() for source in app.sources()])


def events(request: Request, app: App) -> Response:
    limit = validation.whole("limit", inputs.query(request, "limit") or 50, MAX_LIMIT)
    name, before = request.path_params["source"], inputs.query(request, "before") or None
    return JSONResponse(app.events(name, limit=limit, before=before))
