"""config."""

import json
import os

import click

from mc_hooks.app import config as config_file
from mc_hooks.app.config import switch_project
from mc_hooks.base import settings, switch
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.settings import Settings
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, emit, say


@click.command(
    epilog=example("config", "config set daily-budget-usd 0.50", "config disable ~/work/client"),
    context_settings={"ignore_unknown_options": True},
)
@click.argument("words", nargs=-1, metavar="[get|set|unset NAME [VALUE]] [disable|enable [DIR]]")
@options.as_json
def config(words: tuple[str, ...], as_json: bool) -> None:
    """Show or change settings, or switch a project off or on.

    A list takes several values. `get` and `set` may be left out.
    """
    match words:
        case [] | ["list" | "show"]:
            _list(as_json)
        case ["disable" | "enable" as action, *folder] if len(folder) < 2:
            place = Place((*folder, ".")[0])
            # A folder that is gone is taken only if it is listed or in doubt, and so is no typo.
            if not (switch.entries_for(place, {}) or switch.suspect(place)):
                click.Path(exists=True, file_okay=False)((*folder, ".")[0])
            replaced = switch_project(place, on=action == "enable")
            state = "on" if action == "enable" else "off"
            if as_json:
                emit({"project": place.name, "folder": place.root, "switched": state})
            else:
                say(f"{place.name} is switched {state} ({place.root}).")
            for entry in replaced:
                complain(
                    "The project that was in this folder before stays off, and so does what was "
                    f"said here until now. It is listed as {entry!r}."
                )
        case ["unset", name]:
            name = settings.canonical(name) if _is_stored(name) else _known(name)
            config_file.store({name: None})
            _report(name, Settings().lookup(name)[0] if name in settings.DEFAULTS else "", as_json)
        case ["get", name] | [name]:
            value = Settings().lookup(_known(name))[0]
            emit(value) if as_json else say(_shown(value))
        case ["set", name, *values] | [name, *values]:
            _set(_known(name), values, as_json)


def _list(as_json: bool) -> None:
    found = {name: Settings().lookup(name) for name in settings.DEFAULTS}
    if as_json:
        emit({name: value for name, (value, _) in found.items()})
        return
    for name, (value, origin) in found.items():
        shown = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else _shown(value)
        say(f"{name} = {shown}")
        say(f"    {settings.DEFAULTS[name][1]} ({origin})", dim=True)


def _set(name: str, values: list[str], as_json: bool) -> None:
    if not values:
        raise click.UsageError(f"{name} needs a value")
    try:
        value = config_file.check(name, values[0] if len(values) == 1 else values)
    except Problem as problem:
        raise click.UsageError(str(problem)) from None
    if name == "prompt-file" and value and not os.path.isfile(str(value)):
        raise click.UsageError(f"there is no file {value}")
    config_file.store({name: value})
    _report(name, value, as_json)
    if (origin := Settings().lookup(name)[1]) != "config.toml":
        complain(f"{origin} is set in your environment, and outranks it.")


def _report(name: str, value: settings.Value, as_json: bool) -> None:
    emit({name: value}) if as_json else say(f"{name} = {_shown(value) or '(not set)'}")


def _known(name: str) -> str:
    try:
        return config_file.known(name)
    except Problem as problem:
        raise click.UsageError(str(problem)) from None


def _is_stored(name: str) -> bool:
    return settings.canonical(name) in Settings().stored


def _shown(value: settings.Value) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
