"""The console's page for the queue, errors and spend."""

from datetime import date, timedelta

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.base import clock, errorlog
from mc_hooks.setup.status import condition
from mc_hooks.store import browse
from mc_hooks.store.connection import Database
from mc_hooks.web.replies import page


def health(request: Request, db: Database) -> Response:
    midnights = [clock.midnight(date.today() + timedelta(days)) for days in range(-29, 2)]
    return page(
        request,
        "health",
        now=browse.totals(db) | condition(db),
        days=browse.daily_spend(db, midnights),
        errors=errorlog.latest(10),
    )
