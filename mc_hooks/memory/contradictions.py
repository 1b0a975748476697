"""Guessing, without a model, what a memory contradicts: another memory, or an instruction file."""

import re
from collections.abc import Iterator
from itertools import pairwise

from mc_hooks.base.matching import content_words
from mc_hooks.base.project import Place
from mc_hooks.base.records import Memory, fingerprint
from mc_hooks.base.secrets import Masker
from mc_hooks.recall import instructions, relevance
from mc_hooks.recall.instructions import NEGATIONS, Instructions, Line, sentences
from mc_hooks.store import memories
from mc_hooks.store.db import Store

_ALTERNATIVES = (
    "npm pnpm yarn bun",
    "pip uv poetry pipenv conda",
    "jest vitest mocha",
    "pytest unittest",
    "maven gradle",
    "tabs spaces",
)
"""A project chooses one from each of these."""
_CHOICE_OF = {name: names for names in _ALTERNATIVES for name in names.split()}
_CHOOSING = ("use", "uses", "using", "prefer", "prefers", "with", "is")

_MOST = 3


def lines_at(place: Place, mask: Masker, *agents: str) -> list[Line]:
    """Return the lines of these agents' instruction files, masked."""
    texts = {p: t for agent in agents for p, t in instructions.load(place, agent).items()}
    return Instructions({path: mask.text(text) for path, text in texts.items()}).lines()


def key_of(line: Line) -> str:
    """Return a hash that stays the same when the line only moves."""
    return fingerprint(line.meaning)


def with_alternatives(words: set[str]) -> set[str]:
    """A conversation about npm bears on a line about pnpm."""
    return words.union(*(_CHOICE_OF[word].split() for word in words & _CHOICE_OF.keys()))


def stances(text: str) -> dict[str, str]:
    """Return what a text says on each question. Two texts that differ on one may conflict."""
    found: dict[str, set[str]] = {}
    for sentence in sentences(text):
        for question, answer in _stances_in(sentence.split()):
            found.setdefault(question, set()).add(answer)
    return {question: answers.pop() for question, answers in found.items() if len(answers) == 1}


def _stances_in(words: list[str]) -> Iterator[tuple[str, str]]:
    denials = [at for at, word in enumerate(words) if word in NEGATIONS]
    plain = " ".join(word for word in words if word not in NEGATIONS)
    yield plain, "no" if denials else "yes"
    if denials and denials[0] < 2:
        return
    affirmed = words[: denials[0]] if denials else words
    if len(affirmed) > 2 and (numbers := re.findall(r"\b\d[\d.]*\b", " ".join(affirmed))):
        yield re.sub(r"\b\d[\d.]*\b", "#", " ".join(words)), " ".join(numbers)
    for before, word in pairwise(affirmed):
        if before in _CHOOSING and word in _CHOICE_OF:
            yield _CHOICE_OF[word], word


def likely(db: Store, memory: Memory, *projects: str | None) -> list[Memory]:
    """Return the current memories that say nearly the same, but differ somewhere.

    A global memory is compared with those of these projects too.
    """
    own, found = content_words(memory.content), []
    homes = projects if projects and not memory.project_id else [memory.project_id]
    rows = {row["id"]: row for home in homes for row in relevance.related(db, home, memory.content)}
    for row in rows.values():
        theirs = content_words(row["content"])
        shared = len(own & theirs)
        is_close = 2 * shared >= max(len(own), len(theirs)) and row["id"] != memory.id
        if is_close and (other := memories.get(db, row["id"])) and other.content != memory.content:
            found.append((-shared, other.id, other))
    closest = (other for *_, other in sorted(found))
    return [other for other in closest if not memories.are_apart(db, memory.id, other.id)][:_MOST]
