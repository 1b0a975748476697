"""Masking, done once on the way in, before text reaches the disk or a model.

Each module finds one kind of secret. Their patterns repeat only possessively or up to a bound, so
masking takes linear time.
"""

import re
from functools import lru_cache
from typing import Any

from mc_hooks.base.errors import Problem
from mc_hooks.base.secrets import named, places
from mc_hooks.base.secrets.named import Kind, is_secret, kind_of, named_values
from mc_hooks.base.secrets.places import blocks, without_private
from mc_hooks.base.secrets.values import REACH, Span, pattern, tokens
from mc_hooks.base.settings import Settings

MASK = "[masked]"
MAX_DEPTH = 32
_MAX_ROUNDS = 8
_SHORT = 200
_CLOSING_TAG = 42  # The most that a rule reads below the line of a value.
# A word or a path. It has no run as long as a token's, and nothing between a name and a value.
_SIMPLE = re.compile(r"[\w-]{0,15}+(?:[./][\w-]{0,15}+)*+", re.ASCII)
# A list's name can be any number of lines above it.
_LIST_ITEM = r"""[\s+]*+\\*+["'`][^\s"'`]{16}"""
_ONE_WORD = r"""(?:(?i:it['’]?s|it is|sure,|here:) )?[`"']?(\S{6,200}?)[`"']?"""
_PLAIN = r"[^\W\d_][a-z'’]*[.!?]*|(?:[~.]?/|\w+://|\[masked).*|\$[A-Z_]+|[\w/-]*\.[a-z]{1,5}"
_SECRET = r"(?i)(?<![a-z])(?:pass(?:word|phrase|code|wort)|secret|token|(?:api|access).key|pin)\b"
_REQUEST = r"(?i)\?|\b(?:paste|provide|enter|send|share|give|tell|need)\b"


class Masker:
    """Masks the built-in patterns and the user's own `secret-patterns`."""

    def __init__(self, settings: Settings | None = None, also: tuple[str, ...] = ()) -> None:
        own = [*(settings or Settings()).texts("secret-patterns"), *map(re.escape, also)]
        self._own = list(map(compile_pattern, own))
        # The same paths and names of arguments come up in one tool call after another.
        self._short_text = lru_cache(maxsize=128)(self._masked)

    def text(self, text: str, limit: int | None = None) -> str:
        """The text, safe to store. Past `limit` characters it loses its middle, after masking."""
        masked = self._short_text(text) if len(text) <= _SHORT else self._masked(text, limit)
        if not limit or len(masked) <= limit:
            return masked
        # The cut can change how its neighbours read, and what is stored must mask to itself.
        return self._masked(shorten(masked, limit))

    def _masked(self, text: str, limit: int | None = None) -> str:
        if not self._own and _SIMPLE.fullmatch(text):
            return text
        text = storable(text)
        # Masking one thing can bring another beside a name, so it goes on until nothing changes.
        for _ in range(_MAX_ROUNDS):
            masked = self._hide_once(without_private(text) if "<" in text else text, limit)
            if masked == text:
                return text
            text = masked
        return MASK  # Only text that is built to keep changing gets here.

    def json(self, value: Any, limit: int | None = None, depth: int = 0) -> Any:
        """A JSON value with every string masked, and every value whose name says secret."""
        if isinstance(value, str):
            return self.text(value, limit)
        if not isinstance(value, dict | list | tuple):
            return value
        if depth >= MAX_DEPTH:
            return "[…]"
        if not isinstance(value, dict):
            return [
                self.json(_hidden(_as_option(before), item), limit, depth + 1)
                for before, item in zip([None, *value], value, strict=False)
            ]
        if "value" in value and isinstance(name := value.get("name"), str):
            value = value | {"value": _hidden(name, value["value"])}
        return {
            self.text(str(key)): self.json(_hidden(str(key), item), limit, depth + 1)
            for key, item in value.items()
        }

    def _hide_once(self, text: str, limit: int | None) -> str:
        spans = blocks(text)
        for own in self._own:
            spans += [match.span() for match in own.finditer(text) if match[0]]
        if limit and len(text) > limit + REACH and not spans and _ends_hold_no_secret(text, limit):
            return text
        spans += _secrets(text)
        return _without_spans(text, spans) if spans else text


def given_in_answer(question: str, answer: str) -> str | None:
    """Return the answer's one word, if it is no ordinary one and a secret was just asked for."""
    if not (found := pattern(_ONE_WORD).fullmatch(answer)) or pattern(_PLAIN).fullmatch(found[1]):
        return None
    sentences = pattern(r"(?<=[.!?])\s|\n").split(question[-2 * _SHORT :])
    asks = any(pattern(_SECRET).search(s) and pattern(_REQUEST).search(s) for s in sentences)
    return found[1] if asks else None


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise Problem(f"secret-patterns: {pattern!r} is no regular expression: {error}") from None


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters: the start and the end."""
    half = (limit - 3) // 2
    return text if len(text) <= limit else f"{text[:half]}[…]{text[-half:]}"


def storable(text: str) -> str:
    """Without NUL and lone surrogates, which SQLite and UTF-8 cannot hold."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", " ")


def _secrets(text: str) -> list[Span]:
    plain = text.encode("ascii", "replace")  # Quicker to search, and with the same positions.
    spans, lowered = tokens(text, plain), plain.lower().decode()
    spans += places.placed_values(text, lowered)
    for hint in filter(lowered.__contains__, named.HINTS):
        spans += named_values(text, lowered, hint)
        if hint in places.COLUMN_HINTS and "\n" in text:
            spans += places.column_values(text, lowered, hint)
    if not text.isascii():
        for hint in filter(text.__contains__, named.FOREIGN_HINTS):
            spans += named_values(text, text, hint)
    return spans


def _ends_hold_no_secret(text: str, limit: int) -> bool:
    """Whether the start and the end, which are all that is kept, are safe without the middle."""
    head, tail = text.find("\n", limit // 2), text.rfind("\n", 0, -(limit // 2))
    above = tail - REACH
    if not 0 <= head < above or pattern(_LIST_ITEM).match(text, text.rfind("\n", 0, above) + 1):
        return False
    if places.may_run_through(text, tail + 1):
        return False
    return not _secrets(f"{text[: head + _CLOSING_TAG]}\n{text[above:]}")


def _as_option(item: object) -> str:
    """In a list of a command's arguments, an option is the name of the next one."""
    return item if isinstance(item, str) and pattern(r"--[\w-]++").fullmatch(item) else ""


def _hidden(name: str, item: Any) -> Any:
    """The item, or the mask if its name says that it is a secret."""
    if not (kind := kind_of(name[-100:])):
        return item
    if isinstance(item, list):
        return [_hidden(name, one) if isinstance(one, str) else one for one in item]
    if isinstance(item, bool) or not isinstance(item, str | int):
        return item
    return MASK if kind is not Kind.UNCLEAR or is_secret(kind, str(item), assigned=True) else item


def _without_spans(text: str, spans: list[Span]) -> str:
    # A span that overlaps an earlier mask joins it, so that no mask is cut in two.
    masks = [mask.span() for mask in pattern(re.escape(MASK)).finditer(text)]
    kept, position = [], 0
    for start, end in sorted([*spans, *masks]):
        if start >= position:
            kept += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*kept, text[position:]])
