"""The console's pages for sessions and capsules."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.base import clock
from mc_hooks.base.records import Json
from mc_hooks.recall import injected, past
from mc_hooks.store import browse, memories, observations, sessions, windows
from mc_hooks.store.db import Store, values_of
from mc_hooks.store.recall import View
from mc_hooks.store.search import Narrowing
from mc_hooks.web import inputs
from mc_hooks.web.replies import page

_PERIODS = {"1d": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days"}


def listing(request: Request, db: Store) -> Response:
    query, project, agent = (inputs.query(request, name) for name in ("q", "project", "agent"))
    period = inputs.choice("period", inputs.query(request, "period"), _PERIODS)
    since, cursor = clock.now() - clock.duration(period) if period else 0, inputs.cursor(request)
    found = browse.session_page(
        db, query=query, project=project, agent=agent, since=since, before=cursor
    )
    can_rank = bool(query.strip()) and not cursor
    limit, ranked = inputs.ranked(request, db) if can_rank else 0, []
    if limit:
        view, shown = View(project, everything=not project), {each["id"] for each in found.items}
        narrowing = Narrowing(agent=agent, since=since or None)
        hits = past.find(db, view, query, narrowing=narrowing, limit=len(shown) + limit + 1)
        ranked = [_row(hit) for hit in hits if hit.summary.session not in shown]
    return page(
        request,
        "sessions",
        found=found,
        can_rank=can_rank,
        limit=limit,
        ranked=ranked,
        filters={"q": query, "project": project, "agent": agent, "period": period},
        agents=browse.agents(db),
        periods=_PERIODS,
    )


def one(request: Request, db: Store) -> Response:
    id_ = inputs.query(request, "id")
    capsule, summary = sessions.get(db, id_), sessions.summary(db, id_)
    found = browse.contents_page(db, id_, inputs.cursor(request))
    recalls = injected.of_session(id_) if id_ else []
    learnt = [memory for memory in browse.learnt_in(db, id_) if not memory.wording_of]
    if not (capsule or summary or found.items or recalls or learnt):
        raise HTTPException(404, f"nothing is stored from the session {id_!r}")
    given = {each for entry in recalls for each in entry.ids}
    return page(
        request,
        "session",
        id=id_,
        back=inputs.back(request, "/sessions"),
        capsule=capsule,
        summary=summary,
        found=found,
        learnt=learnt,
        unread=[w for w in windows.matching(db, sessions=[id_]) if w.state != "done"],
        recalls=[entry.to_json() for entry in recalls],
        given={
            each: memories.get(db, memories.main_id(db, each)) or observations.get(db, each)
            for each in given
        },
    )


def _row(hit: past.Found) -> Json:
    summary = hit.summary
    return values_of(summary) | {"id": summary.session, "content": hit.match or summary.content}
