"""The console's page that shows what an agent would be given."""

from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.recall import moments, scope, study
from mc_hooks.store import browse, recall
from mc_hooks.store.db import Store
from mc_hooks.web import inputs
from mc_hooks.web.replies import page

_MOMENTS = {"prompt": "Prompt", "command": "Command", "file": "File", "failure": "Error"}


def preview(request: Request, db: Store) -> Response:
    moment = inputs.choice("moment", inputs.query(request, "moment"), _MOMENTS, "prompt")
    text, named = inputs.query(request, "text"), inputs.query(request, "project")
    if not named:
        newest = browse.memory_page(db, browse.Filters()).items
        named = next((m.project_id for m in newest if m.project_id), browse.GLOBAL)
    project = None if named == browse.GLOBAL else scope.known_project(db, named)
    place = scope.place_of(db, project)
    place.branch = inputs.query(request, "branch").strip() or place.branch
    study.refresh(db)
    opening = moments.preview(db, place, "opening")
    given = {choice.row["id"] for choice in opening.notes.chosen}
    added = alone = None
    if text.strip():
        added = moments.preview(db, place, moment, text, given)
        alone = moments.preview(db, place, moment, text)
    pinned = [*recall.pinned_memories(db, project), *recall.pinned_observations(db, project)]
    return page(
        request,
        "preview",
        project=project or browse.GLOBAL,
        branch=place.branch,
        moments=_MOMENTS,
        moment=moment,
        text=text,
        opening=opening,
        added=added,
        known=[c for c in alone.notes.chosen if c.row["id"] in given] if alone else [],
        left_out=[row for row in pinned if row["id"] not in given],
        budget=moments.opening_budget(db.settings),
    )
