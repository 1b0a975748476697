"""Options that several commands share."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from mc_hooks.app import App
from mc_hooks.base import clock
from mc_hooks.base.errors import Problem

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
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
    def run(*context: click.Context, **given: Any) -> None:
        opened = click.get_current_context().find_object(App)  # `/mc` brings its own.
        with opened or App(dry_run=given.get("dry_run", False)) as app:
            command(app, *context, **given)

    return run
