"""The console's page that draws `stats`."""

from datetime import date, timedelta

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.app.stats import DEFAULT_DAYS, period
from mc_hooks.base import clock
from mc_hooks.store.db import Store
from mc_hooks.web import inputs
from mc_hooks.web.replies import page


def overview(request: Request, db: Store) -> Response:
    days = inputs.number("days", inputs.query(request, "days") or DEFAULT_DAYS, 3660)
    since = clock.midnight(date.today() - timedelta(days - 1))
    return page(request, "overview", days=days, report=period(db, since))
