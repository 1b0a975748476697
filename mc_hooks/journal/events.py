"""`observe`: an agent's own journal. No event is refused for its shape."""

import hashlib
import json

from mc_hooks.base import clock
from mc_hooks.base.phrases import clip
from mc_hooks.base.project import Place
from mc_hooks.base.records import JOURNAL, KINDS, Json, Observation, stable_id
from mc_hooks.base.secrets import shorten
from mc_hooks.journal.admission import MAX_CHARS, Admission, NotStored
from mc_hooks.journal.values import as_text, cut
from mc_hooks.store import observations
from mc_hooks.store.connection import Database, transaction

DISPLAY_CHARS = {"action": 200, "subject": 1000, "result": 2000, "actor": 120}
EXTRAS_CONTAINERS = 200
EXTRAS_CHARS = 65_536
_SEARCHED_EXTRAS_CHARS = 500
_OURS = {"client", "content_hash", "extras_truncated", *(f"{name}_full" for name in DISPLAY_CHARS)}
"""Keys that an event cannot set."""


def observe(
    db: Database,
    event: object,
    *,
    place: Place | None = None,
    repo: str | None = None,
    session: str | None = None,
    client: str | None = None,
    task: str | None = None,
) -> Json:
    """A repeat in the same project on the same day gives the first event's id."""
    admission = Admission(place, session)
    plain, too_deep = cut(_as_object(event))
    given = admission.mask.json({name: value for name, value in plain.items() if name not in _OURS})
    if "<private" in as_text(plain).lower() and not any(map(_is_said, given.values())):
        raise NotStored("the event is all inside <private>")
    if not _is_said(given.get("action")):
        given["action"] = "observed"
    canonical = json.dumps(given, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    content_hash = "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()
    shown, (extras, truncated) = _shown(given), _extras(given)
    client = client and admission.mask.text(client, DISPLAY_CHARS["actor"])
    provenance = shown | extras | {"client": client, "content_hash": content_hash}
    if truncated or too_deep:
        provenance["extras_truncated"] = True
    kind, now = given["kind"] if given.get("kind") in KINDS else "message", clock.now()
    with transaction(db):
        project = admission.project(db, repo)
        observation = Observation(
            id=stable_id(JOURNAL, project or "", clock.day(now), content_hash),
            kind=kind,
            content=_content(shown, extras),
            ts=now,
            source=JOURNAL,
            provenance=provenance,
            session=admission.session,
            repo=project,
            agent=client,
            user=shown.get("actor"),
            task=admission.name(task, "task"),
            branch=place.branch if place else None,
        )
        is_new = observations.add(db, observation)
        if not is_new and observations.any_redacted(db, [observation.id]):
            raise NotStored("this very event was forgotten today")
    return {"ok": True, "event_id": observation.id, "content_hash": content_hash}


def _as_object(event: object) -> Json:
    if isinstance(event, str):
        try:
            parsed = json.loads(event)
        except (ValueError, RecursionError):
            parsed = event
        event = parsed if isinstance(parsed, dict | list | str) else event
    if isinstance(event, dict):
        return event
    return {"action": event} if isinstance(event, str | None) else {"value": event}


def _is_said(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None


def _shown(event: Json) -> Json:
    shown = {}
    for name, limit in DISPLAY_CHARS.items():
        if _is_said(event.get(name)):
            text = as_text(event[name])
            shown[name] = clip(text, limit)
            if len(text) > limit:
                shown[f"{name}_full"] = shorten(text, MAX_CHARS)
    return shown


def _extras(event: Json) -> tuple[Json, bool]:
    # Smallest first, so that one huge value does not crowd out the others.
    names = sorted(event.keys() - DISPLAY_CHARS, key=lambda n: (len(n + as_text(event[n])), n))
    extras = {name: event[name] for name in names}
    return cut(extras, containers=EXTRAS_CONTAINERS + 1, chars=EXTRAS_CHARS)


def _content(shown: Json, extras: Json) -> str:
    """What is searched and shown: `edited src/cart.py: tests pass`, then the start of the rest."""
    did = " ".join(shown[name] for name in ("action", "subject") if name in shown)
    headline = f"{did}: {shown['result']}" if "result" in shown else did
    rest = ", ".join(f"{name}={as_text(value)}" for name, value in extras.items() if name != "kind")
    return f"{headline}\n{rest[:_SEARCHED_EXTRAS_CHARS]}".strip()
