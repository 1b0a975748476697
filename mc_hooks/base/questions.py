"""Reading a question: what it is about, whether it asks for the latest, and what answers it."""

import re
from contextlib import suppress
from datetime import date, timedelta

from mc_hooks.base import clock, words
from mc_hooks.base.errors import Problem
from mc_hooks.base.secrets import shorten

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>20\d\d)"
_ABSOLUTE = [
    re.compile(rf"\b{pattern}\b", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)",
        rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}",
        rf"{_MONTH} {_DAY},? ?{_YEAR}",
        rf"{_MONTH},? {_YEAR}",
    )
]
# How many days ago each begins and ends.
_RELATIVE = {"today": (0, 0), "yesterday": (1, 1), "this week": (7, 0), "last week": (14, 1)}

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


def days_named_in(question: str) -> tuple[int, int] | None:
    """The first and last moment of the days that it names."""
    for found in filter(None, (pattern.search(question) for pattern in _ABSOLUTE)):
        name, day = found["month"].lower(), found.groupdict().get("day")
        month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
        spelt = f"{int(found['year'])}-{month:02}" + (f"-{int(day):02}" if day else "")
        with suppress(Problem):  # There is no such day.
            return clock.moment(spelt), clock.moment(spelt, end=True)
    for phrase, ago in _RELATIVE.items():
        if re.search(rf"\b{phrase}\b", question, re.IGNORECASE):
            first, last = (str(date.today() - timedelta(days)) for days in ago)
            return clock.moment(first), clock.moment(last, end=True)
    return None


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
