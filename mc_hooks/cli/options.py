"""How a command is declared, and the options that several share."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from mc_hooks.app import App
from mc_hooks.base import clock
from mc_hooks.base.errors import Problem

as_json = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, given: context.meta.update(json=given),
    help="Print JSON.",
)
item_id = click.argument("id_", metavar="ID")
everything = click.option("--all", "everything", is_flag=True, help="Every project and branch.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
dry_run = click.option("--dry-run", is_flag=True, help="Show what would happen, and write nothing.")


class Parsed(click.ParamType[int]):
    """A value that one of our own functions reads. Its Problem is a usage error."""

    def __init__(self, name: str, parse: Callable[[str], int]) -> None:
        self.name, self._parse = name, parse

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        try:
            return value if isinstance(value, int) else self._parse(str(value))
        except Problem as problem:
            self.fail(str(problem), param, ctx)


DURATION = Parsed("duration", clock.duration)
one_of = partial(click.Choice, case_sensitive=False)
since = click.option(
    "--since", type=Parsed("time", clock.moment), help="From this time: 2026-03-01, yesterday, 7d."
)
until = click.option(
    "--until", type=Parsed("time", partial(clock.moment, end=True)), help="Up to this time."
)


def example(*commands: str) -> str:
    """A command's epilog."""
    return "\b\nExample:\n" + "\n".join(f"  mc-hooks {command}" for command in commands)


def with_app(command: Callable[..., None]) -> Callable[..., None]:
    """Pass the command an open `App` first. With `--dry-run`, it works on a copy of the store."""

    @wraps(command)
    def run(dry_run: bool = False, **given: Any) -> None:
        opened = click.get_current_context().find_object(App)  # `/mc` brings its own.
        with opened or App(dry_run=dry_run) as app:
            command(app, **given)

    return run


def command(
    *examples: str, under: click.Group | None = None, **settings: Any
) -> Callable[[Callable[..., None]], click.Command]:
    """Declare the usual kind of command: it takes `--json`, and is passed an open `App`."""

    def declare(function: Callable[..., None]) -> click.Command:
        usual = {"name": function.__name__.rstrip("_"), "epilog": example(*examples)}
        declared: click.Command = (under or click).command(**usual | settings)(with_app(function))
        return as_json(declared)

    return declare
