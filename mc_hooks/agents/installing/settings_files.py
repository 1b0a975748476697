"""Reading and changing an agent's JSON or TOML file. What is not changed keeps its text."""

import json
import os
import shutil
import time
from collections.abc import MutableMapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit

from mc_hooks.agents.installing import jsonc
from mc_hooks.base import files
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json


def load(path: str, *, comments: bool = False) -> Any:
    """A file that is missing or empty has no settings. With `comments`, its JSON may have them."""
    source, kind = _text(path), "TOML" if path.endswith(".toml") else "JSON"
    try:
        if kind == "TOML":
            return tomlkit.parse(source).unwrap()
        return json.loads((jsonc.plain(source) if comments else source).rstrip() or "{}")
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
        text = jsonc.changed(source if jsonc.plain(source).strip() else source + "\n{}\n", new)
        text = text if _same(json.loads(jsonc.plain(text)), new) else None
    if text is None:
        raise untouched(f"{path} cannot be changed safely, perhaps because a key is there twice")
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


def with_part(document: Json, key: str, part: Json) -> Json:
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
