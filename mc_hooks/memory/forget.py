"""Forgetting: choosing what goes, and writing its tombstones. `cleanup` then clears the files."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import REDACTED, Change, Evidence, Json, Memory, Observation
from mc_hooks.memory import cleanup, corrections, echoes, teammates, tombstones
from mc_hooks.memory.apply import catch_up, receive
from mc_hooks.store import changes as log
from mc_hooks.store import erase, memories, observations, sessions
from mc_hooks.store.db import Store


@dataclass
class Selection:
    """Everything that will go, so that it can be shown first."""

    said: list[Observation]
    remembered: list[Memory]
    named: list[Memory | Observation] = field(default_factory=list)
    """What the user named by id."""
    whole: tuple[str, str] | None = None
    """`session` or `project`, and its id."""


@dataclass
class Forgotten:
    memories: list[str]
    observations: list[str]
    still_in: list[str]
    """Ids and files that may hold the text too, and that only the user may remove."""
    others: list[Json]
    """The id, type and text of each such record."""
    retired: list[str]
    """What the memories had replaced, which does not come back."""
    instruction_files: list[str] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)
    """Why a team's hub may still have the text, for each that was not reached."""

    def to_json(self) -> Json:
        return {"ok": True} | asdict(self)


def select_ids(db: Store, *ids: str) -> Selection:
    """Select these items, their earlier wordings, and the memories that rest on them alone."""
    named = [corrections.find(db, id_) for id_ in ids]
    said = [item for item in named if isinstance(item, Observation)]
    chosen = [item for item in named if isinstance(item, Memory)]
    chosen += [twin for memory in chosen if memory.author for twin in teammates.twins(db, memory)]
    remembered = _with_wordings(db, chosen + _resting_on(db, said))
    facts = [(m.content, e) for m in remembered for e in _own_evidence(db, m)]
    facts += [(o.content, _as_evidence(o)) for o in said if o.role == "user" and not o.redacted]
    said += echoes.of(db, facts)
    return Selection(list({o.id: o for o in said}.values()), remembered, named)


def select_session(db: Store, session: str) -> Selection:
    if not (erase.of_session(db, session) or sessions.get(db, session)):
        if entries := sessions.journal(db, session):  # A day of a journal without a session.
            return Selection(entries, [])
        raise Problem(f"there is no session {session!r}; `mc-hooks capsule list --all` shows them")
    return _select_whole(db, "session", session)


def select_project(db: Store, project: str) -> Selection:
    return _select_whole(db, "project", project)


def forget(db: Store, selection: Selection) -> Forgotten:
    """Once this has begun, the next command finishes it if this one is killed."""
    with cleanup.exclusive():
        if selection.whole:
            _forget_whole(db, selection, clock.now())
        else:
            with db.transaction():
                log.append(db, list(_tombstones_for(db, selection)))
            catch_up(db)
        files = cleanup.finish(db)
    texts = [item.content for item in (*selection.remembered, *selection.named)]
    texts = [] if selection.whole else [t for t in dict.fromkeys(texts) if t != REDACTED]
    others = [
        {"id": item.id, "type": item.to_json()["type"], "content": one_line(item.content)}
        for item in echoes.elsewhere(db, texts)
    ]
    named = [] if selection.whole else selection.remembered
    replaced = [old for memory in named for old in memories.replaced_by(db, memory.id)]
    return Forgotten(
        memories=[memory.id for memory in selection.remembered],
        observations=[o.id for o in selection.said],
        still_in=[other["id"] for other in others] + files,
        others=others,
        retired=[old.id for old in replaced if old.status == "superseded"],
    )


def resume(db: Store) -> None:
    """Go on with the sessions and projects whose forgetting was interrupted."""
    for kind, id_, began in erase.unfinished_cutoffs(db):
        selection = _select_whole(db, kind, id_)
        selection.said = [o for o in selection.said if o.ts <= began]
        selection.remembered = [m for m in selection.remembered if m.ts <= began]
        _forget_whole(db, selection, began)


def _select_whole(db: Store, kind: str, id_: str) -> Selection:
    if kind == "project":
        said, own = erase.of_project(db, id_)
    else:
        said, own = erase.of_session(db, id_), erase.only_from_session(db, id_)
    return Selection(said, _with_wordings(db, own + _resting_on(db, said)), whole=(kind, id_))


def _forget_whole(db: Store, selection: Selection, began: int) -> None:
    assert selection.whole
    erase.set_cutoff(db, *selection.whole, began, finished=False)
    sessions, origins = erase.notes_of(db, *selection.whole)
    changes = list(_tombstones_for(db, selection))
    changes += [log.note(db, "described", id_, scrubs=True) for id_ in sessions]
    changes += [log.note(db, "mentioned", id_, scrubs=True) for id_ in origins]
    receive(db, changes)
    erase.set_cutoff(db, *selection.whole, began, finished=True)


def _tombstones_for(db: Store, selection: Selection) -> Iterator[Change]:
    """Observations come first, so that no echo is then looked for among those that go anyway."""
    going = {memory.id for memory in selection.remembered}
    named = {item.id for item in selection.named}
    for o in selection.said:
        if not o.redacted:
            yield tombstones.for_observation(db, o.id, going, alone=o.id in named)
    for memory in selection.remembered:
        if memory.status != "forgotten" and memory.wording_of not in going:
            yield tombstones.for_memory(db, memory, going)


def _with_wordings(db: Store, chosen: list[Memory]) -> list[Memory]:
    found = (
        wording
        for memory in chosen
        for wording in (memories.wordings(db, memory.id) if memory.edited else [memory])
    )
    return list({memory.id: memory for memory in found}.values())


def _own_evidence(db: Store, memory: Memory) -> list[Evidence]:
    return [] if memory.status == "forgotten" else memories.evidence_of(db, memory.id)


def _resting_on(db: Store, said: list[Observation]) -> list[Memory]:
    """Return the memories that have no support left without these observations."""
    going, found = {o.id for o in said}, []
    for memory in {m.id: m for o in said for m in memories.quoting(db, o.id)}.values():
        evidence = memories.evidence_of(db, memory.id)
        others = {e.observation for e in evidence if e.observation} - going
        gone = {e.observation or "" for e in evidence} & going
        gone |= {id_ for id_ in others if observations.any_redacted(db, [id_])}
        if not memory.wording_of and not tombstones.has_support(evidence, gone):
            found.append(memory)
    return found


def sessions_of(db: Store, ids: tuple[str, ...]) -> list[str]:
    items = [corrections.find(db, id_) for id_ in ids]
    sessions = [item.session for item in items if isinstance(item, Observation)]
    sessions += [e.session for item in items for e in memories.evidence_of(db, item.id)]
    return list(filter(None, sessions))


def _as_evidence(o: Observation) -> Evidence:
    return Evidence(o.ts, o.source, observation=o.id, session=o.session)
