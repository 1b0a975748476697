"""Changing `config.toml`, with the user's comments kept, and switching a project off or on."""

import os
from contextlib import closing
from typing import cast

from mc_hooks.app.core import Core
from mc_hooks.base import files, paths, settings, switch, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.settings import Settings
from mc_hooks.store import projects


class BadSetting(Problem):
    """A name or a value that was given is wrong, and nothing was changed."""


class Configuring(Core):
    def set_setting(self, name: str, given: object) -> tuple[settings.Value, str]:
        """Returns the stored value, and where the one that now holds comes from."""
        try:
            value = check(name := known(name), given)
        except Problem as problem:
            raise BadSetting(str(problem)) from None
        if name == "prompt-file" and value and not os.path.isfile(str(value)):
            raise BadSetting(f"there is no file {value}")
        store({name: value})
        return value, Settings().lookup(name)[1]

    def unset_setting(self, name: str) -> settings.Value:
        """Returns the value that now holds. A misspelt name in the file can be unset too."""
        spelt = settings.canonical(name)
        store({spelt if spelt in self.settings.stored else known(name): None})
        return Settings().lookup(spelt)[0] if spelt in settings.DEFAULTS else ""

    def switch_session_off(self, session: str) -> None:
        from mc_hooks.base import off

        off.mark(session, for_ever=True)

    def switch_project(self, place: Place, *, on: bool) -> list[str]:
        """Returns the entries of the projects that this one replaced, which stay off."""
        from mc_hooks.store import schema

        db = self._db if schema.exists() else self.enter_context(closing(schema.empty_database()))
        ours = switch.entries_for(place, projects.keys(db, projects.find(db, place)))
        given = self.settings.stored.get("disabled-projects", [])  # A variable's list is not saved.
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
            with self._db.transaction():
                projects.register(self._db, place)
        warnings.clear(warnings.HELD)
        return replaced


def known(name: str) -> str:
    import difflib

    spelt = settings.canonical(name)
    if spelt not in settings.DEFAULTS:
        near = difflib.get_close_matches(spelt, settings.DEFAULTS, 1)
        hint = f"Did you mean {near[0]}?" if near else "`mc-hooks config` lists them."
        raise BadSetting(f"there is no setting {name!r}. {hint}")
    return spelt


def misspelt(current: Settings) -> str | None:
    """Return the message for an unknown name in the file, if any. Such a line has no effect."""
    try:
        for name in current.stored:
            known(name)
    except Problem as problem:
        return str(problem)
    return None


def check(name: str, given: object) -> settings.Value:
    from mc_hooks.base import secrets
    from mc_hooks.learn.backends import protocol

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
    import tomlkit

    from mc_hooks.base.locks import lock

    path = os.path.join(paths.folder(), "config.toml")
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
