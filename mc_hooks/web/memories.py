"""The console's pages for memories: list, search, look, add and correct."""

from collections.abc import Callable
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.app import App, browsing
from mc_hooks.app.correcting import Edited
from mc_hooks.base import validation
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import CATEGORIES, Json, Memory, Observation, stable_id
from mc_hooks.web import confirming, inputs
from mc_hooks.web.replies import go, page, report

_MARKS = ("pin", "unpin", "close", "retire", "reopen", "guard", "unguard")


def listing(request: Request, app: App) -> Response:
    filters = inputs.filters(request.query_params)
    found, said = app.browse.memories(filters, inputs.cursor(request), inputs.ranked(request))
    return page(
        request,
        "memories",
        said=said,
        filters=filters,
        categories=CATEGORIES,
        statuses=browsing.STATUSES,
        actions=confirming.offered(app),
        shared=app.browse.shared([*found.found.items, *found.ranked]),
        any_stored=not app.browse.is_empty(),
        **vars(found),
    )


def rules(request: Request, app: App) -> Response:
    project = inputs.query(request, "project")
    return page(request, "rules", project=project, rules=app.browse.rules(project))


def one(request: Request, app: App, problem: Problem | None = None) -> Response:
    item = app.browse.item(inputs.query(request, "id"))
    common: Json = {"back": inputs.back(request, ""), "left_out": app.browse.is_left_out(item)}
    if isinstance(item, Observation):
        around, resting = app.browse.observation(item)
        return page(request, "observation", said=item, around=around, resting=resting, **common)
    return page(
        request,
        "memory",
        400 if problem else 200,
        memory=item,
        recalls=browsing.RECALLS,
        actions=confirming.offered(app),
        draft=_fields(item) | (_typed(item, inputs.form(request)) if problem else {}),
        shown={name: stable_id(value) for name, value in _fields(item).items()},
        problem=problem,
        **vars(app.browse.memory(item, is_new=inputs.query(request, "did") == "remember")),
        shared=app.browse.shared([item]),
        **common,
    )


def new(request: Request, app: App, problem: Problem | None = None) -> Response:
    project = inputs.query(request, "project")
    home = "global" if project in ("", browsing.GLOBAL) else f"project:{project}"
    return page(
        request,
        "new",
        400 if problem else 200,
        draft={"content": "", "category": "facts", "scope": home} | inputs.form(request),
        categories=CATEGORIES,
        back=inputs.back(request),
        problem=problem,
    )


def add(request: Request, app: App) -> Response:
    form = inputs.form(request)
    try:
        scope_, project = inputs.scope(form.get("scope", ""))
        saved = app.remember(
            form.get("content", ""),
            memory_type=inputs.choice("category", form.get("category"), CATEGORIES) or None,
            repo=app.browse.known_project(project),
            scope=scope_ or None,
            by_user=True,
        )
    except Problem as problem:
        return new(request, app, problem)
    did = "repeat" if app.living(saved["memory_id"]).confirmations > 1 else "remember"
    return go("/item", id=saved["memory_id"], did=did, back=inputs.back(request, ""))


def edit(request: Request, app: App) -> Response:
    """Save what was typed, whichever of the form's buttons was pressed."""
    id_, form = app.browse.item(inputs.query(request, "id")).id, inputs.form(request)
    action = inputs.choice("action", form.get("action"), _MARKS)
    also: list[str] = []
    try:
        with app.together() as step:
            if other := form.get("replaces"):
                did = "replace" if app.replace(id_, other).superseded_by else "except"
            else:
                saved, _, also = _save(app, app.living(id_), form, confirms=not action)
                id_, did = saved.id, action or "save"
            if action:
                _mark(app, action, id_)
    except Problem as problem:
        return one(request, app, problem)
    return report("/item", did, step, id=id_, also=" ".join(also), back=inputs.back(request, ""))


def mark(request: Request, app: App) -> Response:
    item, back = app.browse.item(inputs.query(request, "id")), inputs.back(request)
    action = inputs.choice("action", inputs.form(request).get("action"), _MARKS, "pin")
    with app.together() as step:
        _mark(app, action, item.id)
    reply = report(back, action, step)
    reply.headers["location"] += f"#{item.id}"  # A long list stays where it was.
    return reply


def undo(request: Request, app: App) -> Response:
    question = inputs.query(request, "asked")
    was_open = app.undo(inputs.query(request, "step"), question)
    return go(inputs.back(request), did="undo" if was_open else "nothing", at=question)


def _mark(app: App, action: str, id_: str) -> None:
    marks: list[Callable[[str], object]] = [app.pin, app.unpin, app.done, app.retire, app.reopen]
    marks += [app.accept_guard, partial(app.edit, guard="")]
    marks[_MARKS.index(action)](id_)


def _fields(memory: Memory) -> dict[str, str]:
    return {
        "content": memory.content.replace("\r\n", "\n"),
        "scope": f"project:{memory.project_id}" if memory.scope == "project" else memory.scope,
        "importance": str(memory.importance),
        "guard": memory.guard,
    }


def _typed(memory: Memory, form: dict[str, str]) -> dict[str, str]:
    """Return the fields that differ from what the page showed, of which the form has hashes."""
    return {
        name: form[name]
        for name, now in _fields(memory).items()
        if form.get(name, now) != now and stable_id(form[name]) != form.get(f"shown-{name}")
    }


def _save(app: App, memory: Memory, form: dict[str, str], *, confirms: bool) -> Edited:
    typed = _typed(memory, form)
    # Saving an unverified memory makes it the user's own word, even with the same text.
    if confirms and not memory.verified:
        typed.setdefault("content", memory.content)
    for name, now in _fields(memory).items():
        if name in typed and form.get(f"shown-{name}") not in (None, stable_id(now)):
            raise Problem(
                f"its {'text' if name == 'content' else name} was changed after you opened the "
                "page. It is shown here as it is now, and the form has what you typed."
            )
    if not typed:
        return Edited(memory, [], [])
    scope_, project = inputs.scope(typed.get("scope", ""))
    importance = typed.get("importance")
    return app.edit(
        memory.id,
        content=typed.get("content"),
        scope=scope_,
        project=project,
        importance=None if importance is None else validation.whole("importance", importance, 10),
        guard=typed.get("guard"),
    )
