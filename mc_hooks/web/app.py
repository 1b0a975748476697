"""Every route, and the one error boundary around them."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from mc_hooks.app.opening import open_store
from mc_hooks.base import errorlog
from mc_hooks.base.errors import Damaged, Problem
from mc_hooks.features.sources.declared import UnknownSource
from mc_hooks.store.db import Store
from mc_hooks.web import (
    api,
    entities,
    health,
    many,
    memories,
    memory,
    overview,
    preview,
    review,
    sessions,
    sources,
)
from mc_hooks.web.guard import Guard
from mc_hooks.web.replies import refusal

Handler = Callable[[Request, Store], Response]

ROUTES: dict[str, Handler] = {
    "POST /remember": api.remember,
    "POST /ingest/{source}": api.ingest,
    "POST /read": api.read,
    "GET /api/sources": api.list_sources,
    "GET /api/sources/{source}/events": api.events,
    "GET /": memories.listing,
    "GET /new": memory.new,
    "POST /new": memory.add,
    "GET /item": memory.one,
    "POST /item": memory.edit,
    "POST /mark": memory.mark,
    "GET /forget": many.ask_to_forget,
    "POST /forget": many.forget,
    "GET /many": many.ask,
    "POST /many": many.change,
    "GET /review": review.one,
    "POST /review": review.decide,
    "GET /preview": preview.preview,
    "GET /overview": overview.overview,
    "GET /entities": entities.listing,
    "GET /entity": entities.one,
    "GET /merge": entities.ask_to_merge,
    "POST /entity": entities.merge,
    "GET /sources": sources.listing,
    "POST /sources": sources.add,
    "GET /source": sources.one,
    "POST /source/remove": sources.remove,
    "GET /sessions": sessions.listing,
    "GET /session": sessions.one,
    "GET /health": health.health,
}


def create(token: str) -> ASGIApp:
    routes = [_route(spelling, handler) for spelling, handler in ROUTES.items()]
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return Guard(Starlette(False, [*routes, static], None, {HTTPException: refusal}), token)


def _route(spelling: str, handler: Handler) -> Route:
    def endpoint(request: Request) -> Response:
        try:
            # One connection a request: an open reader would keep `forget` from erasing the WAL.
            with open_store() as db:
                request.state.db = db
                return handler(request, db)
        except HTTPException:
            raise
        except Exception as error:
            raise HTTPException(_status_of(error), errorlog.report(error)) from None

    method, path = spelling.split()
    return Route(path, endpoint, methods=[method])


def _status_of(error: Exception) -> int:
    if isinstance(error, Damaged | sqlite3.OperationalError | OSError):
        return 503  # The request is fine, and worth sending again.
    return 404 if isinstance(error, UnknownSource) else 400 if isinstance(error, Problem) else 500
