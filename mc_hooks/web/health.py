"""The console's page for `doctor`, with the queue, errors and spend."""

from datetime import date, timedelta

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.app import doctor
from mc_hooks.app.doctor import condition
from mc_hooks.base import clock, errorlog
from mc_hooks.store import browse
from mc_hooks.store.db import Store
from mc_hooks.web import inputs
from mc_hooks.web.replies import page

_ERRORS = 10


def health(request: Request, db: Store) -> Response:
    findings = doctor.examine(whole_store=bool(inputs.query(request, "whole")))
    faults = [finding for finding in findings if not finding.ok]
    midnights = [clock.midnight(date.today() + timedelta(days)) for days in range(-29, 2)]
    logged = errorlog.latest(_ERRORS + 1)
    return page(
        request,
        "health",
        faults=faults,
        passed=[finding for finding in findings if finding.status == "ok"],
        now=browse.totals(db) | condition(db),
        days=[day | {"day": clock.day(day["ts"])} for day in browse.daily_spend(db, midnights)],
        errors=[(line, _is_past(line, faults)) for line in logged[:_ERRORS]],
        more_errors=len(logged) > _ERRORS,
    )


def _is_past(line: str, faults: list[doctor.Finding]) -> bool:
    """While there is a fault, it may be the cause of any of today's errors."""
    is_recent = line.startswith(clock.day(clock.now()))
    return not any(is_recent or fault.detail in line for fault in faults)
