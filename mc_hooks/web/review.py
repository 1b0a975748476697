"""The console's page for what needs a person, one decision at a time."""

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import stable_id
from mc_hooks.features.review import questions, staleness
from mc_hooks.memory import corrections
from mc_hooks.store import browse, memories
from mc_hooks.store.db import Store
from mc_hooks.store.recall import EVERYTHING
from mc_hooks.web import inputs
from mc_hooks.web.memory import occasions
from mc_hooks.web.replies import go, page

_OCCASIONS = 2


def one(request: Request, db: Store, problem: Problem | None = None) -> Response:
    staleness.follow(db)
    items, is_cut = _items(request, db)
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
        sides=[(m, occasions(db, memories.evidence_of(db, m.id)[-_OCCASIONS:])) for m in sides],
        shown=item and _digest(item),
        meanings=questions.DECISIONS,
        draft=inputs.form(request).get("content") if key in keys else None,
        max_chars=corrections.MAX_CHARS,
        problem=problem,
    )


def decide(request: Request, db: Store) -> Response:
    """Forgetting is not decided here, because it has a page that shows what would go."""
    form, key = inputs.form(request), inputs.query(request, "at")
    decision = inputs.choice("decision", form.get("decision"), ("keep", "replace", "yield", "edit"))
    item = next((each for each in _items(request, db)[0] if each.key == key), None)
    try:
        if not item or form.get("shown") != _digest(item):
            raise Problem("that memory has changed since you were shown it.")
        questions.decide(db, item, decision, form.get("content"))
    except Problem as problem:
        return one(request, db, problem)
    return go(f"/review?{request.url.query}", at=form.get("next"), did=decision)


def _items(request: Request, db: Store) -> tuple[list[questions.Item], bool]:
    """Return the items, and whether older memories were left out to keep each decision quick."""
    project = inputs.query(request, "project")
    size = 2**31 if inputs.query(request, "all") else browse.MOST
    pages = [
        browse.memory_page(db, browse.Filters(project=project, status=status), size=size)
        for status in ("current", "stale", "unverified")
    ]
    among = {memory.id: memory for found in pages for memory in found.items}
    newest_first = sorted(among.values(), key=lambda memory: -memory.ts)
    return questions.items(db, EVERYTHING, among=newest_first), any(found.next for found in pages)


def _digest(item: questions.Item) -> str:
    return stable_id(*(f"{m.ts} {m.content}" for m in (item.memory, item.rival) if m))
