"""The console's pages for memories: find, look, correct, forget."""

from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import CATEGORIES, SCOPES, Memory, Observation
from mc_hooks.memory import corrections
from mc_hooks.memory import forget as forgetting
from mc_hooks.store import browse, observations, pins, recall
from mc_hooks.store.connection import Database
from mc_hooks.web import inputs
from mc_hooks.web.replies import go, page

_OCCASIONS = 5
_RECALLS = 8
_MARKS: dict[str, Callable[[Database, str], object]] = {
    "pin": corrections.pin,
    "unpin": corrections.unpin,
    "close": corrections.close,
}


def listing(request: Request, db: Database) -> Response:
    status = inputs.query(request, "status")
    filters = {
        "query": inputs.query(request, "q"),
        "project": inputs.query(request, "project"),
        "category": inputs.choice("category", inputs.query(request, "category"), CATEGORIES),
        "status": inputs.choice("status", status, browse.STATUSES, "current"),
    }
    return page(
        request,
        "memories",
        found=browse.memory_page(db, **filters, before=inputs.cursor(request)),
        filters=filters,
        projects=browse.projects(db),
        categories=CATEGORIES,
        statuses=browse.STATUSES,
        pinned=pins.active(db),
        any_stored=recall.size(db) > 0,
    )


def one(request: Request, db: Database, problem: Problem | None = None) -> Response:
    item = _find(request, db)
    record = corrections.describe(db, item, recalls=_RECALLS + 1)
    if isinstance(item, Observation):
        return page(
            request, "observation", said=item, record=record, around=browse.around(db, item)
        )
    occasions = [
        (
            each,
            browse.around(db, said) if (said := observations.get(db, each["observation"])) else [],
        )
        for each in reversed(record["evidence"][-_OCCASIONS:])
    ]
    return page(
        request,
        "memory",
        400 if problem else 200,
        memory=item,
        record=record,
        occasions=occasions,
        recalls=_RECALLS,
        draft=record | (inputs.form(request) if problem else {}),
        max_chars=corrections.MAX_CHARS,
        problem=problem,
    )


def edit(request: Request, db: Database) -> Response:
    item, form = _find(request, db), inputs.form(request)
    content = form.get("content")
    # The same words again would be a new statement, which only an unverified memory needs.
    if isinstance(item, Memory) and item.verified and content == item.content:
        content = None
    try:
        importance = form.get("importance")
        saved = corrections.edit(
            db,
            item.id,
            content=content,
            scope=inputs.choice("scope", form.get("scope"), SCOPES),
            importance=inputs.number("importance", importance, 10) if importance else None,
        )
    except Problem as problem:
        if not isinstance(item, Memory):
            raise
        return one(request, db, problem)
    return go("/item", id=saved.id, did="save")


def mark(request: Request, db: Database) -> Response:
    """Pin, unpin, or close a commitment."""
    item, form = _find(request, db), inputs.form(request)
    action = inputs.choice("action", form.get("action"), _MARKS, "pin")
    _MARKS[action](db, item.id)
    if "back" in form:
        return go(f"/?{form['back']}#{item.id}")
    return go("/item", id=item.id, did=action)


def ask_to_forget(request: Request, db: Database) -> Response:
    item = _find(request, db)
    return page(request, "forget", item=item, selection=forgetting.select_ids(db, item.id))


def forget(request: Request, db: Database) -> Response:
    selection = forgetting.select_ids(db, _find(request, db).id)
    return page(request, "forgotten", result=forgetting.forget(db, selection))


def _find(request: Request, db: Database) -> Memory | Observation:
    try:
        return corrections.find(db, inputs.query(request, "id"))
    except Problem as problem:
        raise HTTPException(404, str(problem)) from None
