"""mask."""

from dataclasses import asdict

import click

from mc_hooks.app.opening import open_store
from mc_hooks.base.errors import Problem
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, confirm, emit, say
from mc_hooks.memory import masking


@click.command(epilog=example("mask --dry-run"))
@options.dry_run
@options.yes
@options.as_json
def mask(dry_run: bool, yes: bool, as_json: bool) -> None:
    """Mask the secrets in what is already stored.

    It applies the current rules and your `secret-patterns`.
    """
    with open_store() as db:
        report = masking.mask(db) if yes and not dry_run else masking.preview(db)
        found = any(report.counts.values())
        if found and not as_json:
            _say_found(report)
        if not (dry_run or yes):
            if not found:
                masking.withdraw_offer(db)
            elif confirm(f"Mask {sum(report.counts.values()):,} in all, and delete the backups?"):
                report = masking.mask(db)
            else:
                raise Problem("nothing was masked")
    if as_json:
        emit({"dry_run": dry_run} | asdict(report))
    elif not found:
        say("Nothing that is stored needs masking.")
    else:
        say("Nothing was written." if dry_run else "They are masked, and the old bytes are gone.")
    if report.still_in:
        complain("\n  ".join(["These were left alone, and may hold a secret:", *report.still_in]))


def _say_found(report: masking.Report) -> None:
    counts = (f"{kind} {number:,}" for kind, number in report.counts.items() if number)
    say(f"Records with a secret: {', '.join(counts)}. For example:")
    for each in report.examples:
        say(f"  {each['text']}", dim=True)
