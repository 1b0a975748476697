"""What goes with a forgotten fact: each exchange that said it, repeated it or asked to forget it.

An exchange is a message of the user's with all that answers it, tool activity included.
"""

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import groupby
from typing import NamedTuple

from mc_hooks.base.matching import Phrases, content_words, is_distinct, marks_in, text_in
from mc_hooks.base.records import REMEMBERED, Change, Evidence, Observation
from mc_hooks.store import changes as log
from mc_hooks.store import erase, memories, observations
from mc_hooks.store.db import Store

_FORGET = "mc-hooks forget"
"""The content of an observation of an agent's call to `forget`."""
_HINTS = ("quote", "cues", "entities")


class Fact(NamedTuple):
    """One occasion on which something that is being forgotten was said."""

    text: str
    evidence: Evidence
    project: str | None = None
    everywhere: bool = False
    """Whether repeats go in all the sessions of its project, or of every project if it has none."""


class Hint(NamedTuple):
    """The quote, the cues or the entities in a change to a memory that stays."""

    change: Change
    part: str


def fact_of(db: Store, text: str, evidence: Evidence, project: str | None, going: set[str]) -> Fact:
    """Other sessions keep a text that is too short to tell, or that another memory keeps too."""
    if project and evidence.ts <= erase.cutoff(db, "", project):  # All of its project goes anyway.
        return Fact(text, evidence, project)
    is_kept = any(
        other.status != "forgotten"
        and other.id not in going
        and (not project or other.project_id in (None, project))
        for other in memories.saying(db, text)
    )
    return Fact(text, evidence, project, everywhere=is_distinct(text) and not is_kept)


def of(db: Store, facts: list[Fact]) -> list[Observation]:
    """Return all that is not yet redacted of the exchanges that said or repeated these facts."""
    found: list[Observation | None] = []
    said_in: defaultdict[str | None, list[Fact]] = defaultdict(list)
    for fact in facts:
        found.append(observations.get(db, fact.evidence.observation))
        said_in[fact.evidence.session].append(fact)
    for text, project in {(fact.text, fact.project) for fact in facts if fact.everywhere}:
        for repeating in erase.sessions_saying(db, text, project):
            said_in[repeating].append(Fact(text, Evidence(-1, "")))
    for session, own in said_in.items():
        said = erase.of_session(db, session) if session else []
        if all(o.redacted for o in said):
            continue
        texts = (text for fact in own for text in (fact.text, fact.evidence.quote or ""))
        phrases = Phrases(filter(is_distinct, texts))
        ids = {fact.evidence.observation for fact in own}
        repeats = {o.id for o in said if phrases.are_in(_all_text(o))}
        found += _around(said, ids | repeats | _marked(db, said, own))
        # What an agent saved is no message, but it was saved during an exchange.
        for fact in (fact for fact in own if fact.evidence.extractor == REMEMBERED):
            found += under_way(said, fact.evidence.ts, fact.text)
    return list({o.id: o for o in found if o and not o.redacted}.values())


def _marked(db: Store, said: list[Observation], facts: list[Fact]) -> set[str]:
    """Return a session's messages that have a mark which came into it with one of these facts."""
    having: defaultdict[str, list[Observation]] = defaultdict(list)
    for message in (o for o in said if o.role):
        for mark in marks_in(message.content):
            having[mark].append(message)
    found = set()
    for fact in facts:
        for mark in marks_in(fact.text) & having.keys():
            first, *later = having[mark]
            if later and first.id == fact.evidence.observation and not _is_common(db, mark, later):
                found |= {o.id for o in later}
    return found


def _is_common(db: Store, mark: str, later: list[Observation]) -> bool:
    """A word is if the user typed it again, or another session has it."""
    is_retyped = any(o.role == "user" for o in later)
    return mark.isalpha() and bool(is_retyped or erase.sessions_saying(db, mark, None)[1:])


def under_way(said: list[Observation], ts: int, subject: str) -> list[Observation]:
    """Return a session's exchange at a time, unless it has no word of the subject.

    A program can be wrong about which session it runs in.
    """
    begun = [exchange for exchange in _split(said) if exchange[0].ts <= ts]
    words = content_words(subject)
    return begun[-1] if begun and any(words & content_words(o.content) for o in begun[-1]) else []


def continued(db: Store, new: list[Observation]) -> list[Observation]:
    """Return what must go as a session's next observations are captured, with or among them.

    That is the rest of a forgotten exchange, an exchange in which the agent forgot something, and
    one that had repeated a fact by the time that it was forgotten.
    """
    said = erase.last_exchange(db, new[0].session or "") + new
    ids = {o.id for o in said if o.redacted and o.role == "user"}
    ids |= {
        call.id
        for exchange in _split(said)
        for call in exchange
        if (call.kind, call.content) == ("tool_call", _FORGET)
        and erase.any_forgotten_since(db, exchange[0].ts)
    }
    if digests := erase.forgotten_phrases(db, new[0].repo, min(o.ts for o in new)):
        ids |= {o.id for o in new if not log.is_after(db, o.ts, digests.last_for(_all_text(o)))}
    return [o for o in _around(said, ids) if not o.redacted]


def hints(db: Store, facts: list[Fact], said: list[Observation], going: set[str]) -> list[Hint]:
    """Return what other memories keep beside their text, and that would give a fact away.

    It has a word of the fact that their own text lacks, and a model wrote it together with the
    fact, or it makes up all of the fact's words.
    """
    gone = {o.id for o in said}
    private: defaultdict[str, set[str]] = defaultdict(set)
    for fact in facts:
        origins = filter(None, (fact.evidence.observation, fact.evidence.window))
        near = erase.memories_from(db, origins)
        near += erase.memories_with_all(db, fact.text) if fact.everywhere else []
        for id_ in set(near) - going:
            private[id_] |= content_words(f"{fact.text} {fact.evidence.quote or ''}")
    phrases = Phrases(filter(is_distinct, (fact.text for fact in facts)))
    quoting = erase.memories_from(db, gone)
    found = []
    for id_ in {*private, *quoting} - going:
        own = [m for m in memories.wordings(db, id_) if m.id not in going]
        telling = private[id_] - content_words(" ".join(m.content for m in own))
        for change in memories.history(db, id_):
            source = change.data.get("observation")
            is_still_said = source and not (
                source in gone or observations.any_redacted(db, [source])
            )
            for part in (part for part in _HINTS if not (part == "quote" and is_still_said)):
                text = text_in(change.words.get(part))
                if not change.teammate and (telling & content_words(text) or phrases.are_in(text)):
                    found.append(Hint(change, part))
    return found


def _around(said: list[Observation], ids: Container[str | None]) -> list[Observation]:
    hit = (exchange for exchange in _split(said) if any(o.id in ids for o in exchange))
    return list({o.id: o for exchange in hit for o in exchange}.values())


def _split(said: list[Observation]) -> Iterator[list[Observation]]:
    """An answer belongs to each of the messages that the user sent since the last one."""
    asked: list[Observation] = []
    turns = (o for o in said if o.turn is not None)
    for is_users, run in groupby(turns, lambda o: o.role == "user"):
        if is_users:
            asked = list(run)
            continue
        answer = list(run)
        yield from [[message, *answer] for message in asked] or [answer]
        asked = []
    yield from ([message] for message in asked)


def _all_text(o: Observation) -> str:
    return f"{o.content} {text_in(o.provenance.get('arguments'))}"
