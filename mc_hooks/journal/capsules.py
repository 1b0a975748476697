"""Capsules that are opened and closed by hand."""

from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import Json, short_id
from mc_hooks.journal.admission import Admission
from mc_hooks.store import capsules
from mc_hooks.store.capsules import Capsule
from mc_hooks.store.connection import Database, transaction


def open_capsule(
    db: Database,
    intent: str,
    *,
    place: Place | None = None,
    repo: str | None = None,
    agent: str | None = None,
) -> Json:
    admission = Admission(place)
    capsule = Capsule(
        short_id("c"),
        clock.now(),
        admission.text(intent, "intent"),
        agent=admission.name(agent, "agent"),
    )
    with transaction(db):
        capsule.project = admission.project(db, repo)
        capsules.save(db, capsule)
    return capsules.describe(db, capsule)


def close_capsule(
    db: Database, id_: str, summary: str | None = None, *, place: Place | None = None
) -> Json:
    with transaction(db):
        capsule = still_open(db, id_)
        if summary:
            admission = Admission(place, capsule.id)
            capsule.project = capsule.project and admission.project(db, capsule.project)
            capsule.summary = admission.text(summary, "summary")
        capsule.closed = max(clock.now(), capsule.opened)
        capsules.save(db, capsule)
    return capsules.describe(db, capsule)


def show_capsule(db: Database, id_: str) -> Json:
    """The capsule with its observations, oldest first."""
    capsule = _find(db, id_)
    inside = [observation.to_json() for observation in capsules.contents(db, capsule.id)]
    return capsules.describe(db, capsule) | {"observations": inside}


def still_open(db: Database, id_: str) -> Capsule:
    capsule = _find(db, id_)
    if capsule.closed:
        raise Problem(f"the capsule {capsule.id} was closed on {clock.minute(capsule.closed)}")
    return capsule


def _find(db: Database, id_: str) -> Capsule:
    if capsule := capsules.get(db, id_.strip()):
        return capsule
    raise Problem(f"there is no capsule {id_!r}; `mc-hooks capsule list --all` shows them")
