"""The console's pages for one memory or observation: look, add, correct."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import CATEGORIES, Evidence, Json, Memory, Observation, stable_id
from mc_hooks.memory import contradictions, corrections, journal
from mc_hooks.recall import past, scope
from mc_hooks.recall.moments import preview
from mc_hooks.store import browse, memories, observations, projects
from mc_hooks.store.db import Store
from mc_hooks.web import inputs, many
from mc_hooks.web.replies import go, link, page

_OCCASIONS = 5
_RECALLS = 8
_MARKS: dict[str, Callable[[Store, str], object]] = {
    "pin": corrections.pin,
    "unpin": corrections.unpin,
    "close": corrections.close,
    "reopen": corrections.reopen,
}


def one(request: Request, db: Store, problem: Problem | None = None) -> Response:
    item = inputs.item(db, inputs.query(request, "id"))
    record = past.record_of(db, item, recalls=_RECALLS + 1)
    shared: Json = {
        "record": record,
        "back": inputs.back(request, ""),
        "left_out": record["pinned"] and not _opens_sessions(db, item),
    }
    if isinstance(item, Observation):
        return page(
            request,
            "observation",
            said=item,
            around=browse.around(db, item),
            resting=memories.quoting(db, item.id),
            **shared,
        )
    is_new = inputs.query(request, "did") == "remember"
    return page(
        request,
        "memory",
        400 if problem else 200,
        memory=item,
        occasions=occasions(db, memories.evidence_of(db, item.id)[-_OCCASIONS:]),
        history=[each for each in past.chain(db, item) if each.id != item.id],
        rivals=contradictions.likely(db, item) if is_new else [],
        recalls=_RECALLS,
        actions=many.offered(),
        draft=_fields(item) | (_typed(item, inputs.form(request)) if problem else {}),
        shown={name: stable_id(value) for name, value in _fields(item).items()},
        max_chars=corrections.MAX_CHARS,
        problem=problem,
        **shared,
    )


def occasions(db: Store, evidence: list[Evidence]) -> list[tuple[Evidence, list[Observation]]]:
    """Return each occasion with the conversation around it, newest first."""
    said = ((each, observations.get(db, each.observation or "")) for each in reversed(evidence))
    return [(each, browse.around(db, message) if message else []) for each, message in said]


def new(request: Request, db: Store, problem: Problem | None = None) -> Response:
    project = inputs.query(request, "project")
    home = "global" if project in ("", browse.GLOBAL) else f"project:{project}"
    return page(
        request,
        "new",
        400 if problem else 200,
        draft={"content": "", "category": "facts", "scope": home} | inputs.form(request),
        categories=CATEGORIES,
        back=inputs.back(request),
        max_chars=corrections.MAX_CHARS,
        problem=problem,
    )


def add(request: Request, db: Store) -> Response:
    form = inputs.form(request)
    try:
        scope_, project = inputs.scope(form.get("scope", ""))
        saved = journal.remember(
            db,
            form.get("content", ""),
            memory_type=inputs.choice("category", form.get("category"), CATEGORIES) or None,
            repo=_known(db, project),
            scope=scope_ or None,
            replaces=form.get("replaces"),
            by_user=True,
        )
    except Problem as problem:
        return new(request, db, problem)
    return go("/item", id=saved["memory_id"], did="remember", back=inputs.back(request, ""))


def edit(request: Request, db: Store) -> Response:
    """Save what was typed, whichever of the form's buttons was pressed."""
    id_, form = inputs.item(db, inputs.query(request, "id")).id, inputs.form(request)
    action = inputs.choice("action", form.get("action"), _MARKS)
    try:
        with db.transaction():
            id_ = _save(db, corrections.living(db, id_), form, confirms=not action)
            if action:
                _MARKS[action](db, id_)
    except Problem as problem:
        return one(request, db, problem)
    return go("/item", id=id_, did=action or "save", back=inputs.back(request, ""))


def mark(request: Request, db: Store) -> Response:
    item = inputs.item(db, inputs.query(request, "id"))
    action = inputs.choice("action", inputs.form(request).get("action"), _MARKS, "pin")
    _MARKS[action](db, item.id)
    if back := inputs.back(request, ""):
        return RedirectResponse(f"{link(back)}#{item.id}", 303)
    return go("/item", id=item.id, did=action)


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


def _save(db: Store, memory: Memory, form: dict[str, str], *, confirms: bool) -> str:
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
        return memory.id
    scope_, project = inputs.scope(typed.get("scope", ""))
    importance = typed.get("importance")
    return corrections.edit(
        db,
        memory.id,
        content=typed.get("content"),
        scope=scope_,
        project=_known(db, project),
        importance=inputs.number("importance", importance, 10) if importance else None,
        guard=typed.get("guard"),
    ).id


def _known(db: Store, project: str | None) -> str | None:
    return scope.known_project(db, project) if project else None


def _opens_sessions(db: Store, item: Memory | Observation) -> bool:
    project = item.project_id if isinstance(item, Memory) else projects.canonical(db, item.repo)
    place = scope.place_of(db, project)
    if isinstance(item, Memory) and item.branch:
        place.branch = item.branch
    return any(each.row["id"] == item.id for each in preview(db, place, "opening").notes.chosen)
