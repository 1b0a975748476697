"""`log`: one observation, as it is given."""

import uuid

from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import KINDS, Json, Observation
from mc_hooks.journal.admission import Admission, check_project
from mc_hooks.journal.capsules import still_open
from mc_hooks.store import observations
from mc_hooks.store.connection import Database, transaction

SOURCE = "log"


def log(
    db: Database,
    content: str,
    *,
    kind: str = "message",
    provenance: Json | None = None,
    place: Place | None = None,
    repo: str | None = None,
    session: str | None = None,
    agent: str | None = None,
    user: str | None = None,
    task: str | None = None,
    capsule: str | None = None,
) -> Observation:
    """Store an observation, visible everywhere without `repo`. `place` must be switched on."""
    admission = Admission(place, session)
    observation = Observation(
        id=str(uuid.uuid4()),
        kind=known_kind(kind),
        content=admission.text(content, "text"),
        ts=clock.now(),
        source=SOURCE,
        provenance=admission.fields(provenance, "provenance"),
        session=admission.session,
        agent=admission.name(agent, "agent"),
        user=admission.name(user, "user"),
        task=admission.name(task, "task"),
    )
    with transaction(db):
        if admission.name(repo, "repo", 4096):
            observation.repo = admission.project(db, repo)
        else:
            check_project(db, place)
        observation.capsule = still_open(db, capsule).id if capsule else None
        observations.add(db, observation)
    return observation


def known_kind(kind: str) -> str:
    if kind not in KINDS:
        raise Problem(f"{kind!r} is not a kind of observation. They are: {', '.join(KINDS)}")
    return kind
