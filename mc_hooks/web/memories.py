"""The console's list of memories, and its search."""

from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import CATEGORIES, Memory, Observation
from mc_hooks.memory import corrections
from mc_hooks.recall import search
from mc_hooks.store import browse, recall
from mc_hooks.store.browse import Filters, Page
from mc_hooks.store.db import Store
from mc_hooks.store.recall import View
from mc_hooks.store.search import Narrowing
from mc_hooks.web import inputs, many
from mc_hooks.web.replies import page


def listing(request: Request, db: Store) -> Response:
    filters, cursor = inputs.filters(request.query_params), inputs.cursor(request)
    found = browse.memory_page(db, filters, cursor)
    said = [] if cursor else browse.pinned_observations(db, filters)
    # `mc-hooks search` has no such filters, so it would find what they rule out.
    can_rank = bool(filters.query.strip()) and not (
        cursor or filters.category or filters.status not in ("current", "any")
    )
    with suppress(Problem):
        named = corrections.find(db, filters.query)
        found = Page([named], None, 1) if isinstance(named, Memory) else Page([], None, 0)
        said, can_rank = [named] if isinstance(named, Observation) else [], False
    limit = inputs.ranked(request, db) if can_rank else 0
    return page(
        request,
        "memories",
        found=found,
        said=said,
        can_rank=can_rank,
        limit=limit,
        ranked=_ranked(db, filters, found.items, limit) if limit else [],
        filters=filters,
        categories=CATEGORIES,
        statuses=browse.STATUSES,
        actions=many.offered(),
        any_stored=recall.size(db) > 0,
    )


def _ranked(
    db: Store, filters: Filters, shown: list[Memory], limit: int
) -> list[Memory | Observation]:
    """Return what `mc-hooks search` finds besides those shown. One more says that it goes on."""
    project = None if filters.project == browse.GLOBAL else filters.project or None
    view = View(project, everything=not filters.project)
    narrowing = Narrowing(history=filters.status == "any")
    hits = search.search(db, filters.query, view, narrowing, limit=len(shown) + limit + 1)
    ids = {memory.id for memory in shown}
    return [hit.item for hit in hits if hit.item.id not in ids][: limit + 1]
