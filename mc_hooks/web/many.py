"""Changing one memory or many, after a page that shows what will happen."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json, Memory, Observation, stable_id
from mc_hooks.features.sync import hubs, membership
from mc_hooks.memory import corrections
from mc_hooks.memory import forget as forgetting
from mc_hooks.recall import scope
from mc_hooks.store import browse
from mc_hooks.store.db import Store
from mc_hooks.web import inputs
from mc_hooks.web.replies import go, page

Item = Memory | Observation
_ACTIONS: dict[str, Callable[..., object]] = {
    "pin": corrections.pin,
    "unpin": corrections.unpin,
    "move": corrections.edit,
    "share": membership.share,
    "unshare": partial(membership.share, shared=False),
}
_OUTDATED = Problem("these have changed since you were shown them. Look again, and then confirm.")


def offered() -> list[str]:
    """Sharing is offered once the user has joined a team."""
    with suppress(Problem):  # Health reports a file that cannot be read.
        if hubs.load().teams:
            return list(_ACTIONS)
    return [name for name in _ACTIONS if "share" not in name]


def ask_to_forget(request: Request, db: Store, problem: Problem | None = None) -> Response:
    chosen, is_cut = _chosen(request, db)
    selection = forgetting.select_ids(db, *(item.id for item in chosen))
    named = {item.id for item in chosen}
    return page(
        request,
        "forget",
        409 if problem else 200,
        chosen=chosen,
        is_cut=is_cut,
        with_it=[memory for memory in selection.remembered if memory.id not in named],
        said=[each for each in selection.said if each.id not in named and not each.redacted],
        shown=_digest([*selection.remembered, *selection.said]),
        back=inputs.back(request),
        problem=problem,
    )


def forget(request: Request, db: Store) -> Response:
    selection = forgetting.select_ids(db, *(item.id for item in _chosen(request, db)[0]))
    going: list[Item] = [*selection.remembered, *selection.said]
    # A confirmation that is sent twice has nothing new to show.
    if _is_outdated(request, going) and not all(map(_is_forgotten, going)):
        return ask_to_forget(request, db, _OUTDATED)
    result, back = forgetting.forget(db, selection), inputs.back(request)
    if result.still_in:
        return page(request, "forgotten", result=result, back=back)
    return go(back, did="forget", n=len(selection.named))


def ask(request: Request, db: Store, problem: Problem | None = None) -> Response:
    chosen, is_cut = _chosen(request, db)
    return page(
        request,
        "many",
        409 if problem else 200,
        action=inputs.choice("action", inputs.query(request, "action"), _ACTIONS, "pin"),
        chosen=chosen,
        is_cut=is_cut,
        shown=_digest(chosen),
        back=inputs.back(request),
        problem=problem,
    )


def change(request: Request, db: Store) -> Response:
    """One that cannot be changed stops no other."""
    action = inputs.choice("action", inputs.query(request, "action"), _ACTIONS, "pin")
    chosen, refused = _chosen(request, db)[0], []
    options = _destination(request, db) if action == "move" else {}
    if _is_outdated(request, chosen):
        return ask(request, db, _OUTDATED)
    with db.transaction() as work:
        for item in chosen:
            try:
                _ACTIONS[action](db, item.id, **options)
            except Problem as problem:
                refused.append((item, problem))
            work.let_others_write()
    done, back = len(chosen) - len(refused), inputs.back(request)
    if refused:
        return page(request, "refused", done=done, refused=refused, back=back)
    return go(back, did=action, n=done)


def _destination(request: Request, db: Store) -> Json:
    scope_, project = inputs.scope(inputs.form(request).get("scope", ""))
    if not scope_:
        raise Problem("choose where to move them")
    return {"scope": scope_, "project": project and scope.known_project(db, project)}


def _chosen(request: Request, db: Store) -> tuple[Sequence[Item], bool]:
    """Return what was selected, and whether more match than can be changed at once."""
    ids = inputs.form(request).get("ids", "").split() or request.query_params.getlist("id")
    if inputs.query(request, "all"):
        filters = inputs.filters(QueryParams(inputs.back(request).partition("?")[2]))
        if (found := browse.memory_page(db, filters, size=browse.MOST)).items:
            return found.items, bool(found.next)
    if not 0 < len(ids) <= browse.MOST:
        raise Problem(f"select from 1 to {browse.MOST:,} memories first")
    return [inputs.item(db, id_) for id_ in dict.fromkeys(ids)], False


def _is_forgotten(item: Item) -> bool:
    return item.status == "forgotten" if isinstance(item, Memory) else bool(item.redacted)


def _digest(items: Iterable[Item]) -> str:
    homes = (
        (i, (i.project_id, i.branch, i.status) if isinstance(i, Memory) else "") for i in items
    )
    return stable_id(*sorted(f"{item.id} {home} {item.content}" for item, home in homes))


def _is_outdated(request: Request, items: Iterable[Item]) -> bool:
    return inputs.form(request).get("shown") not in (None, _digest(items))
