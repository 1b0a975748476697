"""Reading and changing an agent's JSON or TOML file. What is not changed keeps its text."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterator, MutableMapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit

from mc_hooks.base import files
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json

Route = tuple[str | int, ...]

# Strings are matched as well, so that nothing inside one is taken for a comment or a comma.
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*(?s:.*?)(?:\*/|\Z))")
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[ \t]*")
_GONE = object()


def load(path: str, *, comments: bool = False) -> Any:
    """A file that is missing or empty has no settings. With `comments`, its JSON may have them."""
    source, kind = _text(path), "TOML" if path.endswith(".toml") else "JSON"
    try:
        if kind == "TOML":
            return tomlkit.parse(source).unwrap()
        return json.loads((plain_json(source) if comments else source).rstrip() or "{}")
    except (ValueError, RecursionError, tomlkit.exceptions.TOMLKitError) as error:
        raise untouched(f"{path} is not valid {kind} ({error})") from None


def save(path: str, old: Json, new: Json) -> list[str]:
    """Back the file up and change it. Returns a line that says so, if anything changed."""
    if new == old:
        return []
    source = _text(path)
    if path.endswith(".toml"):
        # Among dotted keys, a table with a header would take in the keys that follow it.
        tries = (_changed_toml(source, old, new, inline=inline) for inline in (False, True))
        text = next((each for each in tries if _same(tomlkit.parse(each).unwrap(), new)), None)
    else:
        try:
            text = changed_json(source if plain_json(source).strip() else source + "\n{}\n", new)
        except KeyError as key:  # Taking out the last would bring the one before it into force.
            raise untouched(f"{path} has the key {key} twice") from None
        text = text if _same(json.loads(plain_json(text)), new) else None
    if text is None:
        raise untouched(f"{path} cannot be changed safely")
    backup = ""
    if os.path.exists(path):
        stem = f"{path}.{time.strftime('%Y%m%d-%H%M%S')}"
        free = next(p for n in range(1000) if not os.path.exists(p := f"{stem}{-n or ''}.bak"))
        backup = f" (backup: {os.path.basename(shutil.copy2(path, free))})"
    return [line + backup for line in save_text(path, text if source else text.lstrip())]


def save_text(path: str, text: str) -> list[str]:
    if _text(path) == text:
        return []
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    has_crlf = os.path.exists(path) and b"\r\n" in Path(path).read_bytes()
    files.write_text(path, text.replace("\n", "\r\n") if has_crlf else text)
    return [f"Wrote {path}"]


def with_part(document: Json, key: str, part: object) -> Json:
    """The document with that part, or without the key if the part is empty."""
    return document | {key: part} if part else {k: v for k, v in document.items() if k != key}


def untouched(cause: str) -> Problem:
    return Problem(f"{cause}. It is untouched: fix it first.")


def _text(path: str) -> str:
    return files.read_text(path) if os.path.exists(path) else ""


def _same(one: Json, other: Json) -> bool:
    """Unlike `==`, this also holds for a `nan`."""
    return len({json.dumps(each, sort_keys=True, default=str) for each in (one, other)}) == 1


def _changed_toml(source: str, old: Json, new: Json, *, inline: bool) -> str:
    """A table that is taken out would take the comments before the next one with it."""
    document = tomlkit.parse(source)
    _update(document, old, new, inline)
    before, after, lines = source.split("\n"), document.as_string().split("\n"), []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            lines += [line for line in before[start:end] if line.lstrip().startswith("#")]
        lines += after[new_start:new_end]
    return "\n".join(lines)


def _update(table: MutableMapping[str, Any], old: Json, new: Json, inline: bool) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            _update(table[key], old[key], value, inline)
        elif isinstance(value, dict) and inline:
            table[key] = tomlkit.inline_table()
            table[key].update(value)
        elif key not in old or old[key] != value:
            table[key] = value


def plain_json(text: str) -> str:
    """The text with spaces for its comments and trailing commas, so that positions stay."""
    return _blank(_LAST_COMMA, _blank(_COMMENT, text))


def changed_json(text: str, new: Any) -> str:
    """The text, with the fewest edits that make it hold `new`."""
    for route, value in _edits(json.loads(plain_json(text)), new, ()):
        text = _edit(text, route, value)
    return text


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def _edits(old: Any, new: Any, route: Route) -> Iterator[tuple[Route, Any]]:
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


def _edit(text: str, route: Route, value: Any) -> str:
    """Set, add or remove the member at the end of a route."""
    bare = plain_json(text)
    opening = len(bare) - len(bare.lstrip())
    for key in route[:-1]:
        opening = _members(bare, opening, key)[0][key][1]
    members, closing = _members(bare, opening, route[-1])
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


def _members(
    bare: str, opening: int, changing: str | int
) -> tuple[dict[str | int, tuple[int, int, int]], int]:
    """Where each member starts, where its value starts and ends, and where the container closes."""
    found: dict[str | int, tuple[int, int, int]] = {}
    decode, at = json.JSONDecoder().raw_decode, _skip(_BETWEEN, bare, opening + 1)
    while bare[at] not in "]}":
        key, after_key = decode(bare, at) if bare[opening] == "{" else (len(found), at)
        value_start = _skip(_BETWEEN, bare, after_key)
        end = decode(bare, value_start)[1]
        if key == changing and key in found:
            raise KeyError(key)
        found[key] = at, value_start, end
        at = _skip(_BETWEEN, bare, end)
    return found, at


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _indent_at(text: str, at: int) -> str:
    line = text.rfind("\n", 0, at) + 1
    return text[line : _skip(_INDENT, text, line)]


def _dumped(value: Any, indent: str) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False).replace("\n", "\n" + indent)


def _without(text: str, at: int) -> str:
    return text[:at] + text[at + 1 :]
