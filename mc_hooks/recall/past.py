"""Past work: finding sessions, and the whole record of a session, a memory or an observation."""

import os
from dataclasses import asdict, dataclass

from mc_hooks.base import clock, project, questions
from mc_hooks.base.errors import Problem
from mc_hooks.base.paths import below, folded
from mc_hooks.base.records import SUMMARY, Json, Memory, Observation
from mc_hooks.recall import injected, search
from mc_hooks.store import browse, graph, memories, projects, sessions
from mc_hooks.store.db import Store
from mc_hooks.store.recall import View
from mc_hooks.store.search import Narrowing
from mc_hooks.store.sessions import Summary


@dataclass(slots=True)
class Found:
    summary: Summary
    match: str | None = None
    """The passage that fits the question best, unless that is in the summary itself."""


def find(
    db: Store,
    view: View,
    question: str = "",
    *,
    file: str | None = None,
    narrowing: Narrowing = Narrowing(),  # noqa: B008 (it is frozen)
    limit: int = 10,
) -> list[Found]:
    """Return the sessions on a topic, or that edited a file or a folder, by last activity."""
    path = _in_checkout(file) if file else ""
    matches = _matches(db, view, question, narrowing) if question.strip() else None
    found: list[Found] = []
    for summary in sessions.latest_summaries(db, view, narrowing, holding=path):
        has_file = not path or any(folded(f"/{path}/") in folded(f"/{f}/") for f in summary.files)
        if has_file and (matches is None or summary.session in matches):
            found.append(Found(summary, (matches or {}).get(summary.session)))
            if len(found) == limit:
                break
    return found


def get(db: Store, id_: str) -> Summary | None:
    """Return the summary of the session that has this id, or whose id starts so."""
    id_ = id_.strip()
    if exact := sessions.summary(db, id_):
        return exact if exact.session == id_ else None
    if len(id_) < sessions.SHORT_ID:
        return None
    alike = sessions.sessions_starting_with(db, id_)
    if len(alike) > 1:
        raise Problem(f"the ids of several sessions start with {id_!r}. Give more of it.")
    return sessions.summary(db, alike[0]) if alike else None


def describe(db: Store, summary: Summary, match: str | None = None) -> Json:
    return {
        "id": summary.session,
        "type": "session",
        "title": summary.title,
        "summary": summary.content,
        "summary_id": sessions.id_of(summary.session),
        "by_model": summary.by_model,
        "topics": summary.topics,
        "files": summary.files,
        "project": projects.name_of(db, summary.project),
        "branch": summary.branch,
        "agent": summary.agent,
        "opened": summary.opened,
        "active": summary.active,
        "date": clock.day(summary.active),
    } | ({"match": match} if match else {})


def whole(db: Store, summary: Summary) -> Json:
    """Return a session with the memories that came from it, its messages and its journal."""
    said = [o for o in sessions.contents(db, summary.session) if o.role]
    said += sessions.journal(db, summary.session)
    learned = (m for m in browse.learnt_in(db, summary.session) if m.status != "forgotten")
    return describe(db, summary) | {
        "memories": [memory.to_json() for memory in learned],
        "messages": [o.to_json() for o in sorted(said, key=lambda o: o.ts)],
    }


def around(db: Store, said: Observation) -> list[Json]:
    """Return the messages just before and after an observation, in order."""
    at = said.turn or 0, said.seq
    return [
        {"id": o.id, "speaker": o.role, "content": o.content, "before": (o.turn or 0, o.seq) < at}
        for o in browse.around(db, said)
        if o.id != said.id and not o.redacted
    ]


def _matches(
    db: Store, view: View, question: str, narrowing: Narrowing
) -> dict[str, str | None] | None:
    """Return each relevant session with its best passage, or None if no topic is named."""
    if not (terms := questions.topic_of(question)):
        return None
    found: dict[str, str | None] = {}
    for item in (hit.item for hit in search.relevant(db, question, view, narrowing)):
        if isinstance(item, Observation):
            origins, is_summary = [sessions.session_of(db, item)], item.source == SUMMARY
        else:
            origins, is_summary = [e.session for e in memories.evidence_of(db, item.id)], False
        for session in filter(None, origins):
            if session not in found:
                found[session] = None if is_summary else questions.passage(item.content, terms)
    return found


def _in_checkout(file: str) -> str:
    """Return a path relative to its checkout. An unknown one counts as the end of a path."""
    path = os.path.expanduser(file)
    if os.path.isabs(path) or os.path.exists(path) or path.startswith(("./", "../")):
        path = os.path.realpath(path)
        for place in (project.Place(os.path.dirname(path)), project.here()):
            rest = below(place.checkout, path)
            if rest and (place.git or place.folder != os.path.dirname(path)):
                return rest
        return below(project.here().folder, path) or path.strip("/")
    return os.path.normpath(path)


def record_of(db: Store, item: Memory | Observation, *, recalls: int | None = None) -> Json:
    """Return the whole record: where it came from, what it replaced, and when it was recalled."""
    record = item.to_json() | {"pinned": item.id in memories.pinned(db)}
    if isinstance(item, Observation):
        return record | {"memories": [memory.id for memory in memories.quoting(db, item.id)]}
    return record | {
        "origin": memories.origin_of(db, item.id),
        "evidence": [asdict(evidence) for evidence in memories.evidence_of(db, item.id)],
        "entities": graph.of_memory(db, item.id),
        "replaces": [old.id for old in memories.replaced_by(db, item.id)],
        "history": [each.to_json() for each in chain(db, item) if each.id != item.id],
        "recalled": injected.history(item.id, recalls),
    }


def chain(db: Store, memory: Memory) -> list[Memory]:
    """Return everything that it replaced or was replaced by, near or far, oldest first."""
    found, waiting = {memory.id: memory}, [memory]
    while waiting:
        each = waiting.pop()
        successor = memories.get(db, each.superseded_by or "")
        for linked in (*memories.replaced_by(db, each.id), successor):
            if linked and linked.id not in found:
                found[linked.id] = linked
                waiting.append(linked)
    return sorted(found.values(), key=lambda each: each.ts)
