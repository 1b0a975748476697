"""Changing `config.toml`, with the user's comments kept, and switching a project off or on."""

import difflib
import os
from contextlib import closing
from pathlib import Path
from typing import cast

import tomlkit

from mc_hooks.app.opening import open_store
from mc_hooks.base import files, paths, secrets, settings, switch, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.base.project import Place
from mc_hooks.base.settings import Settings
from mc_hooks.learn.backends import protocol
from mc_hooks.store import projects
from mc_hooks.store.schema import empty_database, exists


def known(name: str) -> str:
    spelt = settings.canonical(name)
    if spelt not in settings.DEFAULTS:
        near = difflib.get_close_matches(spelt, settings.DEFAULTS, 1)
        hint = f"Did you mean {near[0]}?" if near else "`mc-hooks config` lists them."
        raise Problem(f"there is no setting {name!r}. {hint}")
    return spelt


def misspelt() -> str | None:
    """Return the message for an unknown name in the file, if any. Such a line has no effect."""
    try:
        for name in Settings().stored:
            known(name)
    except Problem as problem:
        return str(problem)
    return None


def check(name: str, given: object) -> settings.Value:
    value = settings.convert(name, given, "")
    if name == "secret-patterns" and isinstance(value, list):
        for pattern in value:
            secrets.compile_pattern(pattern)
    if name == "llm-price" and value:
        protocol.parse_price(str(value))
    if name in ("vault-dir", "prompt-file") and value:
        return os.path.abspath(os.path.expanduser(str(value)))
    return value


def store(changes: dict[str, settings.Value | None]) -> None:
    """Write these settings. A value of None removes the setting."""
    path = Path(paths.folder(), "config.toml")
    with lock("config"):
        source = settings.file_text()
        settings.parse(source)
        document = tomlkit.parse(source)
        for name, value in changes.items():
            spelt = next((key for key in document if settings.canonical(key) == name), name)
            if value is None:
                document.pop(spelt, None)
            else:
                document[spelt] = value
        files.write_text(path, tomlkit.dumps(document))


def switch_project(place: Place, *, on: bool) -> list[str]:
    """Switch a project on or off. Returns the entries of those that it replaced, which stay off."""
    with open_store() if exists() else closing(empty_database()) as db:
        ours = switch.entries_for(place, projects.keys(db, projects.find(db, place)))
        given = db.settings.stored.get("disabled-projects", [])  # A variable's list is not saved.
        entries = cast(list[str], settings.convert("disabled-projects", given, "config.toml"))
        replaced = switch.keep_replaced_off(ours) if on else []
        entries = [e for e in entries if e not in ours] + replaced if on else [*entries, place.root]
        store({"disabled-projects": list(dict.fromkeys(entries)) or None})
        switch.refresh_notes(ours if on else [])
        if on and projects.is_off(db, place):
            raise Problem(
                f"{place.name} is still off: by a {switch.MARKER} file in or above one of its "
                "folders, or by another entry in disabled-projects"
            )
    if on and switch.suspect(place):  # The user has now said that it is a project of its own.
        with open_store() as db, db.transaction():
            projects.register(db, place)
    warnings.clear(warnings.HELD)
    return replaced
