"""The console's pages for sessions and capsules."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from mc_hooks.store import browse, capsules, projects
from mc_hooks.store.connection import Database
from mc_hooks.web import inputs
from mc_hooks.web.replies import page


def listing(request: Request, db: Database) -> Response:
    return page(request, "sessions", found=browse.capsule_page(db, inputs.cursor(request)))


def one(request: Request, db: Database) -> Response:
    id_ = inputs.query(request, "id")
    capsule, found = capsules.get(db, id_), browse.contents_page(db, id_, inputs.cursor(request))
    if not (capsule or found.items):
        raise HTTPException(404, f"nothing is stored from the session {id_!r}")
    capsule = capsule or capsules.Capsule(id_, found.items[0].ts)  # `log --session` opens none.
    return page(
        request,
        "session",
        capsule=capsule,
        project=projects.name_of(db, capsule.project),
        found=found,
        learnt=browse.learnt_in(db, id_),
    )
