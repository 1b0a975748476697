"""Finding a known secret again where nothing marks it as one, as in a reply that repeats it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from mc_hooks.base.secrets import MASK
from mc_hooks.base.secrets.values import Span

MIN_CHARS = 8
_CUT = "[…]"
_LEAST_PIECE = 3
_LEAD_CHARS = 12
_RUN = re.compile(rf"\S{{{MIN_CHARS},}}")
_DIGIT = re.compile(r"\d")


def masked_spans(before: str, after: str) -> list[Span]:
    """The parts of `before` that are masks in `after`."""
    first, *kept = after.split(MASK)
    spans, start = [], len(first)
    for number, piece in enumerate(kept, 1):
        is_last = number == len(kept)
        end = len(before) - len(piece) if is_last else before.find(piece, start + 1)
        if end <= start:
            break
        spans.append((start, end))
        start = end + len(piece)
    return spans


def differences(before: Any, after: Any) -> Iterator[tuple[str, str]]:
    """Each text in a JSON value that masking changed, with what became of it."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        yield from differences(list(before.items()), list(after.items()))
    elif isinstance(before, list | tuple) and isinstance(after, list | tuple):
        for pair in zip(before, after, strict=False):
            yield from differences(*pair)
    else:
        yield str(before), str(after)


def secrets_in(before: Any, after: Any) -> set[str]:
    """What masking took out of a JSON value."""
    changed = differences(before, after)
    return {old[a:b] for old, new in changed for a, b in masked_spans(old, new)} - {MASK}


def with_their_leads(before: Any, after: Any) -> dict[str, str]:
    """Each secret with the text that leads up to it, and what masking made of the two."""
    return {
        lead + old[start:end]: lead + MASK
        for old, new in differences(before, after)
        for start, end in masked_spans(old, new)
        if (lead := old[:start][-_LEAD_CHARS:]).strip()
    }


def masked_in(ours: Any, theirs: Any) -> set[str]:
    """What another copy of a JSON value has masked. It may differ in other ways too."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        ours, theirs = ([each[key] for key in ours if key in theirs] for each in (ours, theirs))
    if isinstance(ours, list) and isinstance(theirs, list):
        return set().union(*map(masked_in, ours, theirs))
    if not (isinstance(ours, str) and isinstance(theirs, str)):
        return set()
    spans = masked_spans(ours, theirs)
    edges = [0, *(edge for span in spans for edge in span), len(ours)]
    rest = [ours[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return {ours[a:b] for a, b in spans} - {MASK} if rest == theirs.split(MASK) else set()


def without(secrets: Iterable[str], value: Any) -> Any:
    """A JSON value with these secrets masked wherever they stand."""
    if isinstance(value, dict):
        return {key: without(secrets, item) for key, item in value.items()}
    if isinstance(value, list):
        return [without(secrets, item) for item in value]
    for secret in sorted(secrets, key=len, reverse=True) if isinstance(value, str) else ():
        value = value.replace(secret, MASK)
    return value


def as_in_parts(joined: str, parts: Iterable[tuple[str, str]]) -> str:
    """Text that was put together from parts, without what masking took out of each of them."""
    for old, new in parts:
        joined, whole = re.subn(rf"(?<!\S){re.escape(old)}(?!\S)", new.replace("\\", r"\\"), joined)
        if not whole:  # It was flattened or shortened.
            for secret in sorted(secrets_in(old, new), key=len, reverse=True):
                joined = _without(" ".join(secret.split()), _without(secret, joined))
    return joined


def _without(secret: str, text: str) -> str:
    if not secret.strip():
        return text
    word = rf"(?<!/){re.escape(secret)}(?![\w/])"
    text = text.replace(secret, MASK) if is_distinctive(secret) else re.sub(word, MASK, text)
    for size in range(min(len(secret), len(text)), _LEAST_PIECE, -1) if _CUT in text else ():
        text = text.replace(secret[:size] + _CUT, MASK + _CUT)
        text = text.replace(_CUT + secret[-size:], _CUT + MASK)
    return text


def is_distinctive(secret: str) -> bool:
    """A password may be an ordinary word, which must stay wherever it is used as one."""
    has_letter = any(map(str.isalpha, secret))
    return bool(_RUN.fullmatch(secret) and _DIGIT.search(secret) and has_letter)


class Repeats:
    """Masks these distinctive secrets in any letter case, in time that is linear in the text.

    `phrases` has what becomes of each phrase that holds a secret of any kind.
    """

    def __init__(self, secrets: Iterable[str], phrases: dict[str, str] | None = None) -> None:
        self._phrases = phrases or {}
        self._by_start: defaultdict[str, set[str]] = defaultdict(set)
        for secret in secrets:
            self._by_start[secret.lower()[:MIN_CHARS]].add(secret)

    def json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.json(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        for phrase, masked in self._phrases.items():
            text = text.replace(phrase, masked)
        runs = filter(_DIGIT.search, _RUN.findall(text.lower()))
        starts = {run[at : at + MIN_CHARS] for run in runs for at in range(len(run))}
        found = (
            secret for start in self._by_start.keys() & starts for secret in self._by_start[start]
        )
        for secret in sorted(found, key=len, reverse=True):
            text = re.sub(re.escape(secret), MASK, text, flags=re.IGNORECASE)
        return text
