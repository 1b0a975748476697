"""The console's pages for sessions, entities and sources, and those that report."""

from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.app import App, browsing, doctor
from mc_hooks.base import clock, errorlog, paths
from mc_hooks.base.errors import Problem
from mc_hooks.web import inputs
from mc_hooks.web.replies import go, page

_PERIODS = {"1d": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days"}
_MOMENTS = {"prompt": "Prompt", "command": "Command", "file": "File", "failure": "Error"}
_ERRORS = 10


def sessions(request: Request, app: App) -> Response:
    query, project, agent = (inputs.query(request, name) for name in ("q", "project", "agent"))
    period = inputs.choice("period", inputs.query(request, "period"), _PERIODS)
    since = clock.now() - clock.duration(period) if period else 0
    listing, agents = app.browse.sessions(
        query, project, agent, since, inputs.cursor(request), inputs.ranked(request)
    )
    given = {"q": query, "project": project, "agent": agent, "period": period}
    return page(
        request, "sessions", filters=given, agents=agents, periods=_PERIODS, **vars(listing)
    )


def session(request: Request, app: App) -> Response:
    id_, back = inputs.query(request, "id"), inputs.back(request, "/sessions")
    found = app.browse.session(id_, inputs.cursor(request))
    return page(request, "session", id=id_, back=back, **vars(found))


def entities(request: Request, app: App) -> Response:
    typed = inputs.query(request, "q").strip()
    found, merged, end = app.browse.entities(typed, inputs.query(request, "from"))
    return page(request, "entities", typed=typed, entities=found, merged=merged, next=end)


def entity(request: Request, app: App, problem: Problem | None = None) -> Response:
    return page(
        request,
        "entity",
        400 if problem else 200,
        drawn=browsing.DRAWN,
        into=inputs.query(request, "into"),
        problem=problem,
        **vars(app.browse.entity(inputs.query(request, "name"), inputs.cursor(request))),
    )


def sources(request: Request, app: App, problem: Problem | None = None) -> Response:
    latest, faults, path = app.browse.sources()
    return page(
        request,
        "sources",
        400 if problem else 200,
        sources=latest,
        connectors=browsing.CONNECTORS,
        path=path,
        faults=faults,
        draft=inputs.form(request),
        problem=problem,
    )


def source(request: Request, app: App) -> Response:
    feed = app.browse.source(inputs.query(request, "name"), inputs.query(request, "from"))
    return page(request, "source", **vars(feed))


def add_source(request: Request, app: App) -> Response:
    form = {name: value.strip() for name, value in inputs.form(request).items()}
    name, connector = form.pop("name", ""), form.pop("connector", "")
    try:
        app.add_source(name, connector, {k: v for k, v in form.items() if v})
    except Problem as problem:
        return sources(request, app, problem)
    return go("/source", name=name, did="add")


def remove_source(request: Request, app: App) -> Response:
    app.remove_source(inputs.query(request, "name"))
    return go("/sources", did="remove")


def preview(request: Request, app: App) -> Response:
    moment = inputs.choice("moment", inputs.query(request, "moment"), _MOMENTS, "prompt")
    project, branch, text = (inputs.query(request, name) for name in ("project", "branch", "text"))
    given = app.browse.new_session(project, branch.strip(), moment, text.replace("\r", ""))
    return page(request, "preview", moments=_MOMENTS, moment=moment, text=text, **vars(given))


def health(request: Request, app: App) -> Response:
    findings = app.doctor(whole_store=bool(inputs.query(request, "whole")))
    faults = [finding for finding in findings if not finding.ok]
    since, now = inputs.query(request, "since"), None
    with suppress(Problem):  # A setting that it cannot read is among the faults.
        now = app.status()
    logged = errorlog.latest(_ERRORS + 1)
    return page(
        request,
        "health",
        faults=faults,
        passed=[finding for finding in findings if finding.status == "ok"],
        now=now,
        since=since,
        report=app.stats(clock.moment(since) if since else None, count_earlier=False),
        errors=[(line, _is_past(line, faults)) for line in logged[:_ERRORS]],
        more_errors=logged[_ERRORS:] and paths.home("errors.log"),
    )


def _is_past(line: str, faults: list[doctor.Finding]) -> bool:
    """While there is a fault, it may be the cause of any of today's errors."""
    is_recent = line.startswith(clock.day(clock.now()))
    return not any(is_recent or fault.detail in line for fault in faults)
