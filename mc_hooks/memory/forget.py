"""Forgetting: choosing what goes, and writing its tombstones. `cleanup` then clears the files."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import islice

from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.matching import content_words, is_retold
from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import REDACTED, Change, Evidence, Json, Memory, Observation
from mc_hooks.memory import cleanup, corrections, exchanges, teammates, tombstones
from mc_hooks.memory.apply import apply, catch_up, receive, record
from mc_hooks.memory.exchanges import Fact, Hint
from mc_hooks.store import changes as log
from mc_hooks.store import erase, memories, observations, projects, sessions
from mc_hooks.store.db import Store

_MAX_SHOWN = 20


@dataclass
class Selection:
    """Everything that will go, so that it can be shown first."""

    said: list[Observation]
    remembered: list[Memory]
    named: list[Memory | Observation] = field(default_factory=list)
    """What the user named by id."""
    whole: tuple[str, str] | None = None
    """`session` or `project`, and its id."""
    hints: list[Hint] = field(default_factory=list)
    trimmed: list[Memory] = field(default_factory=list)
    """The memories that stay, and lose those hints: a quote or cues that repeat the text."""
    summaries: list[Observation] = field(default_factory=list)
    """These are written again from what remains of their sessions."""
    backups: list[str] = field(default_factory=list)
    """The files in `backups/` that are deleted, because they are from after it was said."""

    def origins(self) -> set[str]:
        items: list[Memory | Observation] = [*self.said, *self.remembered]
        return {item.id for item in items} | {o.session for o in self.summaries if o.session}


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


def select_ids(db: Store, *ids: str, asked_in: str | None = None) -> Selection:
    """Select these items and all that goes with them. `asked_in` is the session that asks."""
    named = [corrections.find(db, id_, exact=True) for id_ in ids]  # A slip cannot be undone.
    said = [item for item in named if isinstance(item, Observation)]
    chosen = [item for item in named if isinstance(item, Memory)]
    chosen += [twin for memory in chosen for twin in teammates.twins(db, memory)]
    facts = [
        Fact(o.content, _as_evidence(o)) for o in said if o.turn is not None and not o.redacted
    ]
    remembered = _with_wordings(db, chosen + _resting_on(db, said))
    if asked_in:
        subject = " ".join(item.content for item in named if item.content != REDACTED)
        asking = exchanges.under_way(erase.of_session(db, asked_in), clock.now(), subject)
        said += [o for o in asking if not o.redacted]
    return _completed(db, Selection(said, remembered, named), facts)


def _completed(db: Store, selection: Selection, facts: list[Fact]) -> Selection:
    """Add the exchanges, the hints and the summaries that go with what is selected."""
    going = {memory.id for memory in selection.remembered}
    is_project = selection.whole and selection.whole[0] == "project"
    facts = facts + [
        exchanges.fact_of(db, memory.content, evidence, memory.project_id, going)
        for memory in selection.remembered
        if memory.status != "forgotten"
        and not (memory.author or (is_project and memory.project_id))
        for evidence in memories.evidence_of(db, memory.id)
    ]
    said = list({o.id: o for o in selection.said + exchanges.of(db, facts)}.values())
    hints = exchanges.hints(db, facts, said, going)
    trimmed = {memories.main_id(db, hint.change.subject) for hint in hints}
    spoken_in = {sessions.session_of(db, o) for o in said if not o.redacted}
    spoken_in |= {fact.evidence.session for fact in facts}
    spoken_in |= cleanup.sessions_quoting(db, [fact.text for fact in facts])
    summaries = (sessions.summary(db, id_) for id_ in sorted(filter(None, spoken_in)))
    return replace(
        selection,
        said=said,
        hints=hints,
        trimmed=memories.get_all(db, sorted(trimmed)),
        summaries=[summary.as_observation() for summary in summaries if summary],
    )


def select_session(db: Store, session: str) -> Selection:
    if not (erase.of_session(db, session) or sessions.get(db, session)):
        if entries := sessions.journal(db, session):  # A day of a journal without a session.
            return _completed(db, Selection(entries, []), [])
        raise Problem(f"there is no session {session!r}; `mc-hooks capsule list --all` shows them")
    return _select_whole(db, "session", session)


def select_project(db: Store, project: str) -> Selection:
    return _select_whole(db, "project", project)


def forget(db: Store, selection: Selection) -> Forgotten:
    """Once this has begun, the next command finishes it if this one is killed."""
    with cleanup.exclusive():
        if selection.whole:
            kind, id_ = selection.whole
            record(db, "redacted", id_, {"whole": kind}, ts=(began := clock.now()))
            _forget_whole(db, selection, began)
        else:
            with db.transaction():
                log.append(db, list(_tombstones_for(db, selection)))
            catch_up(db)
        files = cleanup.finish(db)
    texts = [item.content for item in (*selection.remembered, *selection.named)]
    texts = [] if selection.whole else [t for t in dict.fromkeys(texts) if t != REDACTED]
    others = [
        {"id": item.id, "type": item.to_json()["type"], "content": one_line(item.content)}
        for item in _elsewhere(db, texts)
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


def keep_out(db: Store, new: list[Observation]) -> None:
    """Call it in a transaction before a session's next observations are stored."""
    apply(db, tombstones.for_echoes(db, exchanges.continued(db, new), [], set()))


def _elsewhere(db: Store, texts: list[str]) -> list[Memory | Observation]:
    """Return the records that stay and have most of a text's words, for the user to judge."""
    found: dict[str, Memory | Observation] = {}
    for words in map(content_words, texts):
        near = erase.with_any_of(db, words)
        retelling = (each for each in near if is_retold(words, content_words(each.content)))
        found |= {each.id: each for each in islice(retelling, _MAX_SHOWN)}
    return list(found.values())


def resume(db: Store) -> None:
    """Go on with the sessions and projects whose forgetting was interrupted, or began elsewhere."""
    for kind, id_, began in erase.unfinished_cutoffs(db):
        _forget_whole(db, _select_whole(db, kind, id_, began), began)


def _select_whole(db: Store, kind: str, id_: str, until: float = math.inf) -> Selection:
    said, own = erase.all_of(db, kind, id_)
    said, own = [o for o in said if o.ts <= until], [m for m in own if m.ts <= until]
    remembered = _with_wordings(db, own + _resting_on(db, said))
    return _completed(db, Selection(said, remembered, whole=(kind, id_)), [])


def _forget_whole(db: Store, selection: Selection, began: int) -> None:
    assert selection.whole
    sessions, origins = erase.notes_of(db, *selection.whole, began)
    changes = list(_tombstones_for(db, selection))
    changes += [log.note(db, "described", id_, scrubs=True) for id_ in sessions]
    changes += [log.note(db, "mentioned", id_, scrubs=True) for id_ in origins]
    receive(db, changes)
    erase.set_cutoff(db, *selection.whole, began, finished=True)


def _tombstones_for(db: Store, selection: Selection) -> Iterator[Change]:
    """Observations come first, so that no echo is then looked for among those that go anyway."""
    going = {memory.id for memory in selection.remembered}
    named = {item.id for item in selection.named}
    own = selection.whole[1] if selection.whole else None
    echoes = []
    for o in (o for o in selection.said if not o.redacted):
        if o.id in named or (own and own in (o.session, projects.canonical(db, o.repo))):
            yield log.new(db, "redacted", o.id, {"alone": True} if o.id in named else {})
        else:
            echoes.append(o)
    yield from tombstones.for_echoes(db, echoes, selection.hints, going)
    for memory in selection.remembered:
        if memory.status != "forgotten" and memory.wording_of not in going:
            yield tombstones.for_memory(db, memory, going)


def _with_wordings(db: Store, chosen: list[Memory]) -> list[Memory]:
    """Add their earlier wordings, and the memories that were retired into them."""
    found: dict[str, Memory] = {}
    while chosen := [memory for memory in chosen if memory.id not in found]:
        for memory in chosen:
            wordings = memories.wordings(db, memory.id) if memory.edited else [memory]
            found |= {wording.id: wording for wording in wordings}
        ids = (id_ for m in chosen if not m.wording_of for id_ in memories.all_ids(db, m.id))
        chosen = erase.retired_into(db, ids)
    return list(found.values())


def _resting_on(db: Store, said: list[Observation]) -> list[Memory]:
    """Return the memories that have no support left without these observations."""
    going, found = {o.id for o in said}, []
    for memory in {m.id: m for o in said for m in memories.quoting(db, o.id)}.values():
        evidence = memories.evidence_of(db, memory.id)
        sources = {e.observation for e in evidence if e.observation}
        gone = {id_ for id_ in sources if id_ in going or observations.any_redacted(db, [id_])}
        if not memory.wording_of and not tombstones.has_support(evidence, gone):
            found.append(memory)
    return found


def sessions_of(db: Store, ids: tuple[str, ...]) -> list[str]:
    items = [corrections.find(db, id_, exact=True) for id_ in ids]
    sessions = [item.session for item in items if isinstance(item, Observation)]
    sessions += [e.session for item in items for e in memories.evidence_of(db, item.id)]
    return list(filter(None, sessions))


def _as_evidence(o: Observation) -> Evidence:
    return Evidence(o.ts, o.source, observation=o.id, session=o.session)
