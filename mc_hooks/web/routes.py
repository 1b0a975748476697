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

from mc_hooks.app import App
from mc_hooks.base import errorlog
from mc_hooks.base.errors import Damaged, Missing, Problem
from mc_hooks.web import api, confirming, memories, pages
from mc_hooks.web.guard import Guard
from mc_hooks.web.replies import refusal

Handler = Callable[[Request, App], Response]

ROUTES: dict[str, Handler] = {
    "POST /remember": api.remember,
    "POST /ingest/{source}": api.ingest,
    "POST /read": api.read,
    "GET /api/sources": api.list_sources,
    "GET /api/sources/{source}/events": api.events,
    "GET /": memories.listing,
    "GET /new": memories.new,
    "POST /new": memories.add,
    "GET /item": memories.one,
    "POST /item": memories.edit,
    "POST /mark": memories.mark,
    "POST /undo": memories.undo,
    "GET /rules": memories.rules,
    "GET /forget": confirming.ask_to_forget,
    "POST /forget": confirming.forget,
    "GET /many": confirming.ask,
    "POST /many": confirming.change,
    "GET /review": confirming.review,
    "POST /review": confirming.decide,
    "GET /preview": pages.preview,
    "GET /entities": pages.entities,
    "GET /entity": pages.entity,
    "GET /merge": confirming.ask_to_merge,
    "POST /entity": confirming.merge,
    "POST /entity/separate": confirming.separate,
    "GET /sources": pages.sources,
    "POST /sources": pages.add_source,
    "GET /source": pages.source,
    "POST /source/remove": pages.remove_source,
    "GET /sessions": pages.sessions,
    "GET /session": pages.session,
    "GET /health": pages.health,
}


def create(token: str) -> ASGIApp:
    routes = [_route(spelling, handler) for spelling, handler in ROUTES.items()]
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return Guard(Starlette(False, [*routes, static], None, {HTTPException: refusal}), token)


def _route(spelling: str, handler: Handler) -> Route:
    def endpoint(request: Request) -> Response:
        try:
            # One connection a request: an open reader would keep `forget` from erasing the WAL.
            with App() as app:
                request.state.app, app.place = app, None  # A server has no current folder.
                return handler(request, app)
        except HTTPException:
            raise
        except Exception as error:
            raise HTTPException(_status_of(error), errorlog.report(error)) from None

    method, path = spelling.split()
    return Route(path, endpoint, methods=[method])


def _status_of(error: Exception) -> int:
    if isinstance(error, Damaged | sqlite3.OperationalError | OSError):
        return 503  # The request is fine, and worth sending again.
    return 404 if isinstance(error, Missing) else 400 if isinstance(error, Problem) else 500
