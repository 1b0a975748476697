"""Finding forgotten text again, in any letter case and with any punctuation."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from zlib import crc32

from mc_hooks.base.records import REDACTED, fingerprint, fold
from mc_hooks.base.words import STOP_WORDS

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_DISTINCT_WORDS, _DISTINCT_CHARS = 3, 16


def words_in(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def content_words(text: str) -> set[str]:
    return set(words_in(text)) - STOP_WORDS


def marks_in(text: str) -> set[str]:
    """Return what may give a fact away by itself: its long numbers, long words and acronyms.

    "142,500", "142.5k" and "1-4-2-5" are one number.
    """
    spelt = re.findall(r"\d{4,}", text) + re.findall(r"\d(?:[ ,.'_-]?\d){3,}", text)
    numbers = (re.sub(r"\D", "", each) for each in spelt)
    marks = {short if len(short := digits.rstrip("0")) > 2 else digits for digits in numbers}
    long_words = re.findall(r"\b[^\W\d_]{7,}\b", text.lower())
    return marks.union(re.findall(r"\b[A-Z]{3,}\b", text), long_words)


def is_distinct(text: str) -> bool:
    """Return whether a text is long enough that meeting it elsewhere is no coincidence."""
    is_long = len(text) >= _DISTINCT_CHARS or len(words_in(text)) >= _DISTINCT_WORDS
    return is_long and text != REDACTED


class Phrases:
    """Any number of texts, which are looked for together in time that does not grow with them."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._wanted = {tuple(words) for text in texts if (words := words_in(text))}
        self._lengths: defaultdict[tuple[str, ...], set[int]] = defaultdict(set)
        for phrase in self._wanted:
            self._lengths[phrase[:2]].add(len(phrase))
        self._single = {phrase[0] for phrase in self._wanted if len(phrase) == 1}

    def are_in(self, text: str) -> bool:
        words = words_in(text) if self._wanted else []
        return not self._single.isdisjoint(words) or any(
            tuple(words[start : start + length]) in self._wanted
            for start, opening in enumerate(pairwise(words))
            if opening in self._lengths
            for length in self._lengths[opening]
        )


def digest(text: str) -> str:
    """Return what finds a phrase again without saying it: its length and two hashes."""
    words = words_in(text)
    return f"{_opening(*words[:2])} {len(words)} {fingerprint(' '.join(words))}"


def _opening(*words: str) -> int:
    return crc32(" ".join(words).encode()) & 0xFFFF


class Digests(dict[str, int]):
    """A time for each phrase, by its `digest`."""

    @cached_property
    def _lengths(self) -> dict[int, set[int]]:
        lengths = defaultdict(set)
        for opening, length, _ in map(str.split, self):
            lengths[int(opening)].add(int(length))
        return lengths

    def last_for(self, text: str) -> int:
        """Return the latest time of the phrases that a text has, or -1."""
        words = words_in(text)
        times = (
            self.get(digest(" ".join(words[start : start + length])), -1)
            for start in range(len(words))
            for size in (1, 2)  # A phrase may be one long word.
            for length in self._lengths.get(_opening(*words[start : start + size]), ())
            if length >= size
        )
        return max(times, default=-1)


def is_retold(fact: set[str], words: set[str]) -> bool:
    """Return whether these words are most of a fact's. It is a guess, so no message goes by it."""
    return len(fact & words) >= max(min(2, len(fact)), len(fact) / 2, 1)


def text_in(value: object) -> str:
    """Return all the text in a JSON value."""
    if isinstance(value, dict | list):
        return " ".join(map(text_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""
