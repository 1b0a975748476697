"""Changing `config.toml`, with the user's comments kept."""

import difflib
import os
from pathlib import Path

import tomlkit

from mc_hooks.base import files, paths, secrets, settings
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.llm import prices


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
        for name in settings.parse(settings.file_text()):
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
        prices.parse(str(value))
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
