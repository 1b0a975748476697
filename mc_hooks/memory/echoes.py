"""Finding the records that repeat a fact, which go with it or are shown to the user."""

import re
from collections import defaultdict

from mc_hooks.base.matching import Phrases, content_words, is_distinct
from mc_hooks.base.records import Evidence, Memory, Observation
from mc_hooks.store import erase, observations
from mc_hooks.store.db import Store

MAX_SHOWN = 20
_LONG_WORD = 8
_RARE_SESSIONS = 3
"""A name or number that occurs in more sessions than this does not point to one fact."""


class Fact:
    """A statement that can be recognised in other words."""

    def __init__(self, db: Store, text: str) -> None:
        self.words = content_words(text)
        spelt = re.findall(r"\w+", text)
        names = (word for word in spelt[1:] if not word.islower() or len(word) >= _LONG_WORD)
        self._db, self._names = db, content_words(" ".join(names))

    def is_retold_in(self, text: str) -> bool:
        """Return whether the text has most of the fact's words."""
        shared = self.words & content_words(text)
        return len(shared) >= max(min(2, len(self.words)), len(self.words) / 2, 1)

    def may_be_in(self, text: str) -> bool:
        """For text from the fact's own exchange: one rare word or number, such as a PIN, counts."""
        return self.is_retold_in(text) or any(map(self._is_rare, self.words & content_words(text)))

    def is_named_in(self, text: str) -> bool:
        """For text from elsewhere: one rare name or number counts, but no ordinary word."""
        return self.is_retold_in(text) or any(map(self._is_rare, self._names & content_words(text)))

    def _is_rare(self, word: str) -> bool:
        is_particular = len(word) >= (5 if word.isalpha() else 3)
        return is_particular and erase.sessions_with(self._db, word) <= _RARE_SESSIONS


def of(db: Store, facts: list[tuple[str, Evidence]]) -> list[Observation]:
    """Return the observations that go with these facts, each given with where it was said.

    They are the quoted message, whatever echoes the fact in that exchange, and whatever holds its
    very text elsewhere in that session.
    """
    found: list[Observation | None] = []
    by_session: defaultdict[str, list[tuple[str, Evidence]]] = defaultdict(list)
    for text, evidence in facts:
        found.append(observations.get(db, evidence.observation))
        if evidence.session:
            by_session[evidence.session].append((text, evidence))
    for session, own in by_session.items():
        said = erase.of_session(db, session)
        if all(o.redacted for o in said):
            continue
        texts = (each for text, evidence in own for each in (text, evidence.quote or ""))
        phrases = Phrases(filter(is_distinct, texts))
        found += [o for o in said if phrases.are_in(_all_text(o))]
        exchanges = _exchanges(said)
        exchange_of = {o.id: exchange for exchange in exchanges for o in exchange}
        for text, evidence in own:
            # A memory that an agent saved is no message, but was saved during an exchange.
            begun = (each for each in reversed(exchanges) if each[0].ts <= evidence.ts)
            fact = Fact(db, text)
            for o in exchange_of.get(evidence.observation or "") or next(begun, []):
                # Where its quote was not found, the exchange may be about something else.
                is_subject = o.role and evidence.observation
                if fact.may_be_in(o.content) if is_subject else fact.is_retold_in(_all_text(o)):
                    found.append(o)
    return list({o.id: o for o in found if o and not o.redacted}.values())


def elsewhere(db: Store, texts: list[str]) -> list[Memory | Observation]:
    """Return the records that may still hold one of these facts, the likeliest first."""
    found: dict[str, Memory | Observation] = {}
    for fact in (Fact(db, text) for text in texts[:MAX_SHOWN]):
        near = erase.with_any_of(db, fact.words)
        found |= {each.id: each for each in near if fact.is_retold_in(each.content)}
        found |= {each.id: each for each in near if fact.is_named_in(each.content)}
    return list(found.values())[:MAX_SHOWN]


def _exchanges(said: list[Observation]) -> list[list[Observation]]:
    """Split a transcript into the user's messages, each with all that answers it."""
    exchanges: list[list[Observation]] = []
    for o in (o for o in said if o.turn is not None):
        if not exchanges or (o.role == "user" and exchanges[-1][-1].role != "user"):
            exchanges.append([])
        exchanges[-1].append(o)
    return exchanges


def _all_text(o: Observation) -> str:
    arguments = o.provenance.get("arguments")
    values = arguments.values() if isinstance(arguments, dict) else o.provenance.values()
    return " ".join([o.content, *(() if o.role else map(str, values))])
