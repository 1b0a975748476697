"""Changes that a person confirms, after a page that shows what will happen."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.app import App, browsing
from mc_hooks.app.browsing import Item, Question
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import DECISIONS, Json, Memory, stable_id
from mc_hooks.web import inputs, pages
from mc_hooks.web.replies import go, page

_ACTIONS = ("pin", "unpin", "move", "share", "unshare", "retire")
_OUTDATED = Problem("these have changed since you were shown them. Look again, and then confirm.")


def offered(app: App) -> list[str]:
    """Sharing is offered once the user has joined a team."""
    with suppress(Problem):  # Health reports a file that cannot be read.
        if app.has_team():
            return list(_ACTIONS)
    return [name for name in _ACTIONS if "share" not in name]


def ask_to_forget(request: Request, app: App, problem: Problem | None = None) -> Response:
    chosen, is_cut = _chosen(request, app)
    selection = app.select(*(item.id for item in chosen))
    named = {item.id for item in chosen}
    return page(
        request,
        "forget",
        409 if problem else 200,
        chosen=chosen,
        is_cut=is_cut,
        selection=selection,
        with_it=[memory for memory in selection.remembered if memory.id not in named],
        said=[each for each in selection.said if each.id not in named and not each.redacted],
        shown=_digest([*selection.remembered, *selection.said, *selection.trimmed]),
        cancel=inputs.back(request, inputs.back(request), "cancel"),
        back=inputs.back(request),
        problem=problem,
    )


def forget(request: Request, app: App) -> Response:
    selection = app.select(*(item.id for item in _chosen(request, app)[0]))
    going: list[Item] = [*selection.remembered, *selection.said]
    # A confirmation that is sent twice has nothing new to show.
    if _is_outdated(request, going + selection.trimmed) and not all(map(_is_forgotten, going)):
        return ask_to_forget(request, app, _OUTDATED)
    result, back = app.forget(selection), inputs.back(request)
    if result.still_in or result.unreached:
        return page(request, "forgotten", result=result, back=back)
    return go(back, did="forget", n=len(selection.named))


def ask(request: Request, app: App, problem: Problem | None = None) -> Response:
    chosen, is_cut = _chosen(request, app)
    return page(
        request,
        "many",
        409 if problem else 200,
        action=inputs.choice("action", inputs.query(request, "action"), _ACTIONS, "pin"),
        chosen=chosen,
        shared=app.browse.shared(chosen),
        is_cut=is_cut,
        shown=_digest(chosen),
        back=inputs.back(request),
        problem=problem,
    )


def change(request: Request, app: App) -> Response:
    """One that cannot be changed stops no other."""
    action = inputs.choice("action", inputs.query(request, "action"), _ACTIONS, "pin")
    chosen = _chosen(request, app)[0]
    options = _destination(request, app) if action == "move" else {}
    if _is_outdated(request, chosen):
        return ask(request, app, _OUTDATED)
    changes: dict[str, Callable[[str], object]] = {
        "pin": app.pin,
        "unpin": app.unpin,
        "move": partial(app.edit, **options),
        "retire": app.retire,
        "share": app.share,
        "unshare": partial(app.share, shared=False),
    }
    causes = app.change_each([item.id for item in chosen], changes[action])
    refused = [(item, causes[item.id]) for item in chosen if item.id in causes]
    done, back = len(chosen) - len(refused), inputs.back(request)
    if refused:
        return page(request, "refused", done=done, refused=refused, back=back)
    return go(back, did=action, n=done)


def review(request: Request, app: App, problem: Problem | None = None) -> Response:
    items, is_cut = _questions(request, app)
    keys = [item.key for item in items]
    at = keys.index(key) if (key := inputs.query(request, "at")) in keys else 0
    item = items[at] if items else None
    sides = [memory for memory in (item.memory, item.rival) if memory] if item else []
    return page(
        request,
        "review",
        409 if problem else 200,
        item=item,
        number=at + 1,
        total=len(items),
        following=items[at + 1 :] + items[:at],
        is_cut=is_cut,
        sides=[(m, app.browse.occasions(m, 2)) for m in sides],
        shown=item and _question_digest(item),
        meanings=DECISIONS,
        draft=inputs.form(request).get("content"),
        is_same=key in keys,
        problem=problem,
    )


def decide(request: Request, app: App) -> Response:
    """Forgetting is not decided here, because it has a page that shows what would go."""
    form, key = inputs.form(request), inputs.query(request, "at")
    decision = inputs.choice(
        "decision", form.get("decision"), [d for d in DECISIONS if d != "forget"]
    )
    item = next((each for each in _questions(request, app)[0] if each.key == key), None)
    try:
        if not item or form.get("shown") != _question_digest(item):
            raise Problem("that memory has changed since you were shown it.")
        with app.together() as step:
            also = app.decide(item, decision, form.get("content"))
    except Problem as problem:
        return review(request, app, problem)
    address = f"/review?{request.url.query}"
    return go(
        address, at=form.get("next"), did=decision, also=" ".join(also), undo=step.id, asked=key
    )


def ask_to_merge(request: Request, app: App) -> Response:
    name, into = inputs.query(request, "name"), inputs.query(request, "into")
    try:
        return page(request, "merge", sides=app.browse.before_merging(name, into))
    except Problem as problem:
        return pages.entity(request, app, problem)


def merge(request: Request, app: App) -> Response:
    name, into = inputs.query(request, "name"), inputs.form(request).get("into", "")
    return go("/entity", name=app.merge_entities(name, into), did="merge", asked=name)


def separate(request: Request, app: App) -> Response:
    app.separate_entity(name := inputs.form(request).get("name", ""))
    return go("/entity", name=name, did="separate")


def _questions(request: Request, app: App) -> tuple[list[Question], bool]:
    project, everything = inputs.query(request, "project"), bool(inputs.query(request, "all"))
    return app.browse.questions(project, everything=everything)


def _question_digest(item: Question) -> str:
    texts = (f"{m.ts} {m.content}" for m in (item.memory, item.rival) if m)
    return stable_id(*texts, item.standing.guard if item.standing else "")


def _destination(request: Request, app: App) -> Json:
    scope_, project = inputs.scope(inputs.form(request).get("scope", ""))
    if not scope_:
        raise Problem("choose where to move them")
    return {"scope": scope_, "project": app.browse.known_project(project)}


def _chosen(request: Request, app: App) -> tuple[Sequence[Item], bool]:
    """Return what was selected, and whether more match than can be changed at once."""
    ids = inputs.form(request).get("ids", "").split() or request.query_params.getlist("id")
    is_cut = False
    if inputs.query(request, "all"):
        filters = inputs.filters(QueryParams(inputs.back(request).partition("?")[2]))
        found, unticked = app.browse.matching(filters), request.query_params.getlist("except")
        ids += [memory.id for memory in found.items if memory.id not in unticked]
        ids = list(dict.fromkeys(ids))
        ids, is_cut = ids[: browsing.MOST], bool(found.next or ids[browsing.MOST :])
    if not 0 < len(ids) <= browsing.MOST:
        raise Problem(f"select from 1 to {browsing.MOST:,} memories first")
    return [app.browse.item(id_) for id_ in dict.fromkeys(ids)], is_cut


def _is_forgotten(item: Item) -> bool:
    return item.status == "forgotten" if isinstance(item, Memory) else bool(item.redacted)


def _digest(items: Iterable[Item]) -> str:
    homes = (
        (i, (i.project_id, i.branch, i.status) if isinstance(i, Memory) else "") for i in items
    )
    return stable_id(*sorted(f"{item.id} {home} {item.content}" for item, home in homes))


def _is_outdated(request: Request, items: Iterable[Item]) -> bool:
    return inputs.form(request).get("shown") not in (None, _digest(items))
