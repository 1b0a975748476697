"""The sources that `sources.yaml` declares. Its parsers are slow to import, so that is put off."""

from __future__ import annotations

import contextlib
import os
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from mc_hooks.base import errorlog, files, keys, paths
from mc_hooks.base.errors import Missing, Problem
from mc_hooks.base.locks import lock
from mc_hooks.base.records import Json, fold
from mc_hooks.features.sources import FILE, LAST_GOOD, MAX_CHARS

if TYPE_CHECKING:
    from mc_hooks.features.sources.schema import Source

DEFAULT = "agent_memory"
_ONLY_THE_DEFAULT = f"- name: {DEFAULT}\n  connector: memory\n  config:\n    key: {keys.FALLBACK}\n"


class MemorySource(NamedTuple):
    name: str = DEFAULT
    key: str = keys.FALLBACK


def path() -> str:
    return paths.home(FILE)


def load() -> list[Source]:
    """The sources as the file has them now. A mistake is a Problem that gives its place."""
    return list(_parse(path(), _text(path())))


def in_force() -> list[Source]:
    """As `load`, but while the file has a mistake, the last version without one applies."""
    last_good = paths.home(LAST_GOOD)
    try:
        text = _text(path())
        found = _parse(path(), text)
    except Problem as problem:
        errorlog.record_once(str(problem))
        return list(_parse(last_good, _text(last_good)))
    if text != _text(last_good):
        with contextlib.suppress(OSError):
            files.write_text(last_good, text)
    return list(found)


def named(name: str, connector: str | None = None) -> Source:
    """The source in force with this name. If a connector is given, it has to have that one."""
    found = next((each for each in in_force() if each.name == fold(name)), None)
    if not found:
        known = ", ".join(each.name for each in load()) or "none"  # A mistake may be the cause.
        raise Missing(f"there is no source {name!r:.80}; {path()} has {known}")
    if connector not in (None, found.connector):
        raise Problem(f"{found.name} is a {found.connector} source, not a {connector} source")
    return found


def memory_source(name: str | None) -> MemorySource:
    """Where `remember` writes. The default source is declared on its first use."""
    name = fold(name or DEFAULT)
    if name == DEFAULT:
        with contextlib.suppress(Problem):
            if _text(path()) == _ONLY_THE_DEFAULT:  # As most users have it. No parser is needed.
                return MemorySource()
        if all(each.name != name for each in in_force()):
            with contextlib.suppress(Problem, OSError):  # It was just added, or the file is wrong.
                add(DEFAULT, "memory", {})
            return MemorySource()
    return MemorySource(name, named(name, "memory").key)


def add(name: str, connector: str, config: Json) -> None:
    """Append an entry. Triggers are declared in the file itself."""
    from mc_hooks.base import validation
    from mc_hooks.features.sources import schema

    source = validation.check(
        schema.Source, {"name": name, "connector": connector, "config": config}
    )
    if source.config.path and not os.path.exists(source.path):
        raise Problem(f"there is no file or folder {source.path}")
    with lock("sources"):
        if any(each.name == source.name for each in load()):
            raise Problem(f"there is already a source {source.name!r}")
        _save(schema.appended(_text(path()), source.model_dump(exclude_defaults=True)))


def remove(name: str) -> None:
    """Remove a source from the file. Its events stay."""
    from mc_hooks.features.sources import schema

    with lock("sources"):
        _save(schema.without(_text(path()), load().index(named(name))))


def _text(file: str) -> str:
    try:
        return files.read_text(file, MAX_CHARS + 1)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise Problem(errorlog.explain(error)) from None


@lru_cache(maxsize=4)
def _parse(file: str, text: str) -> list[Source]:
    if not text:
        return []
    from mc_hooks.features.sources import schema

    return schema.parse(file, text, schema.SOURCES)


def _save(text: str) -> None:
    _parse(path(), text)  # A file with a mistake is never written.
    files.write_text(path(), text)
    in_force()
