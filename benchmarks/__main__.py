"""`python -m benchmarks [NAME...]` prints each figure beside its target."""

from importlib import import_module

import click

from benchmarks.rig import scratch_home

NAMES = (
    "hooks",
    "startup",
    "capture",
    "size",
    "agents",
    "calls",
    "locomo",
    "replay",
    "search",
    "recall",
    "rules",
    "guards",
    "masking",
    "forgetting",
    "console",
    "sync",
)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
def main(names: tuple[str, ...]) -> None:
    for name in names or NAMES:
        click.secho(name, bold=True)
        with scratch_home():
            for label, figure, target in import_module(f"benchmarks.{name}").measure():
                click.echo(f"  {label:<66} {figure:>9,.3f}  {target}")


main()
