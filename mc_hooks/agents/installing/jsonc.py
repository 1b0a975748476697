"""Changing JSON in place, so that its comments and its layout stay."""

import json
import re

TYPE_CHECKING = False  # Importing typing would slow the hooks.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Route = tuple[str | int, ...]

# Strings are matched as well, so that nothing inside one is taken for a comment or a comma.
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*(?s:.*?)(?:\*/|\Z))")
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[ \t]*")
_GONE = object()


def plain(text: str) -> str:
    """The text with spaces for its comments and trailing commas, so that positions stay."""
    return _blank(_LAST_COMMA, _blank(_COMMENT, text))


def changed(text: str, new: "Any") -> str:
    """The text, with the fewest edits that make it hold `new`."""
    for route, value in _edits(json.loads(plain(text)), new, ()):
        text = _edit(text, route, value)
    return text


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def _edits(old: "Any", new: "Any", route: "Route") -> "Iterator[tuple[Route, Any]]":
    if old == new:
        return
    if isinstance(old, list) and isinstance(new, list):
        staying = [each for each in old if each in new]
        if new[: len(staying)] == staying:
            gone = [at for at, each in enumerate(old) if each not in new]
            yield from (((*route, at), _GONE) for at in reversed(gone))
            old = staying
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        yield from (((*route, key), _GONE) for key in reversed(old) if key not in new)
        for key, value in new.items():
            yield from _edits(old.get(key, _GONE), value, (*route, key))
    else:
        yield route, new


def _edit(text: str, route: "Route", value: "Any") -> str:
    """Set, add or remove the member at the end of a route."""
    bare = plain(text)
    opening = len(bare) - len(bare.lstrip())
    for key in route[:-1]:
        opening = _members(bare, opening)[0][key][1]
    members, closing = _members(bare, opening)
    key, with_commas = route[-1], _blank(_COMMENT, text)
    if key not in members:
        end = max((end for _, _, end in members.values()), default=0)
        last = max((start for start, _, _ in members.values()), default=0)
        outer = _indent_at(text, opening)
        indent = _indent_at(text, last) if "\n" in text[opening:last] else outer + "  "
        name = f"{json.dumps(key)}: " if isinstance(key, str) else ""
        before, comma = text[:closing].rstrip(), ""
        if members and "," in with_commas[end:closing]:
            comma = ","
        elif members:
            before = f"{before[:end]},{before[end:]}"
        return f"{before}\n{indent}{name}{_dumped(value, indent)}{comma}\n{outer}{text[closing:]}"
    start, value_start, end = members[key]
    inside = _COMMENT.finditer(text, start if value is _GONE else value_start, end)
    comments = "".join(f"\n{found[1]}\n" for found in inside if found[1])
    if value is not _GONE:
        return text[:value_start] + comments + _dumped(value, _indent_at(text, start)) + text[end:]
    before, after = text[:start].rstrip(), text[end:]
    if with_commas[end:].lstrip().startswith(","):
        after = _without(after, with_commas.index(",", end) - end)
    elif len(members) > 1:
        before = _without(before, with_commas.rindex(",", 0, start))
    if "//" in before.rpartition("\n")[2] and not after.startswith("\n"):
        before += "\n"  # It may end in a comment that runs to the end of its line.
    return before + comments + after


def _members(bare: str, opening: int) -> "tuple[dict[str | int, tuple[int, int, int]], int]":
    """Where each member starts, where its value starts and ends, and where the container closes."""
    found: dict[str | int, tuple[int, int, int]] = {}
    decode, at = json.JSONDecoder().raw_decode, _skip(_BETWEEN, bare, opening + 1)
    while bare[at] not in "]}":
        key, after_key = decode(bare, at) if bare[opening] == "{" else (len(found), at)
        value_start = _skip(_BETWEEN, bare, after_key)
        end = decode(bare, value_start)[1]
        found[key] = at, value_start, end
        at = _skip(_BETWEEN, bare, end)
    return found, at


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _indent_at(text: str, at: int) -> str:
    line = text.rfind("\n", 0, at) + 1
    return text[line : _skip(_INDENT, text, line)]


def _dumped(value: "Any", indent: str) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False).replace("\n", "\n" + indent)


def _without(text: str, at: int) -> str:
    return text[:at] + text[at + 1 :]
