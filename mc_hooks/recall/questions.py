"""Reading a question: what it is about, whether it asks for the latest, and what answers it."""

import re

from mc_hooks.base import words
from mc_hooks.base.secrets import shorten

MAX_CHARS = 10_000
MAX_TERMS = 48
_PERIOD = r"week|month|year|night|\w+day|weekend|spring|summer|autumn|fall|winter|few|\d"
_LATEST = re.compile(
    rf"""\b(?:latest|most\ recent(?:ly)?|(?:left|leave)\ off
    | last(?=\ (?:time|sessions?|work\w*|change[ds]?|did|do|touch\w*|on|in|with|about)\b|\W*$)
    | (?:(?<=\bwe\ )|(?<=\bI\ )|(?<=\byou\ )|^)last(?!\ (?:{_PERIOD})))\b""",
    re.IGNORECASE | re.VERBOSE,
)
_ABOUT_WORK = frozenset(
    ("work", "worked", "working", "session", "sessions", "time", "thing", "happened", "touched")
)
"""In a question for the latest, these say nothing of its topic."""
_STEM_CHARS = 5


def wants_latest(question: str) -> bool:
    return bool(_LATEST.search(question[:MAX_CHARS]))


def topic_of(question: str) -> list[str]:
    """Return the terms to look for. "What did we do last?" has none."""
    rest, wants_latest = _LATEST.subn(" ", question[:MAX_CHARS])
    terms = words.terms(rest)[:MAX_TERMS]
    if not wants_latest:
        return terms
    return [term for term in terms if term not in _ABOUT_WORK and term not in words.STOP_WORDS]


def coverage(text: str, terms: list[str]) -> int:
    """Return roughly how many of the terms a text has."""
    text = words.searchable(text).lower()
    return sum(term.split()[0][:_STEM_CHARS] in text for term in terms)


def passage(text: str, terms: list[str], limit: int = 300) -> str:
    """Return the part of a long text that has the most of these terms, or else both ends."""
    if len(text) <= limit or not terms:
        return shorten(text, limit)
    text = " ".join(text[:100_000].split())
    size = limit - 2
    sentences = [0, *(end.end() for end in re.finditer(r"[.!?:] ", text))]
    starts = [*sentences, *range(0, len(text), size // 2)]
    best = max(starts, key=lambda at: coverage(text[at : at + size], terms))
    start = max(0, min(best, len(text) - size))
    return (
        ("…" if start else "") + text[start : start + size] + ("…" if text[start + size :] else "")
    )
