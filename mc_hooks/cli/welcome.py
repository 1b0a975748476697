"""The end of `install`: taking in the history that is on the disk, and showing some of it."""

import os
from collections.abc import Callable

from mc_hooks.app import App
from mc_hooks.base import clock
from mc_hooks.base.phrases import count, dollars, one_line
from mc_hooks.cli.output import complain, confirm, progress, say, wants_json

_SHOWN = 3
_JOBS = 8


def take_in(app: App, only_here: bool, agrees: Callable[[str], bool] | None, *, yes: bool) -> None:
    """Only an answer on a terminal agrees to spending."""
    if not (unread := app.unread_history()):
        return
    question = f"Make {count(unread, 'past transcript')} searchable now? That calls no model."
    if not (agrees and agrees(question)):
        say("`mc-hooks install` offers that again, and `mc-hooks backfill` learns from them.")
        return
    batch = app.batch(progress).of_history(None, os.getcwd() if only_here else None)
    if held := batch.held_back:
        doubt = "may belong to a switched-off project, and stayed out"
        complain(f"{count(len(held), 'folder')} {doubt}. `mc-hooks backfill --dry-run` says more.")
    complain(*batch.problems)
    if wants_json() or not batch.todo:
        return
    app.advance("summaries")
    sessions = count(len({window.session for window in batch.todo}), "past session")
    say(f"\nTook in {sessions}. `mc-hooks search` finds what was said there.")
    if not yes:
        batch.extract(confirm, yes=False, always_ask=True, jobs=_JOBS)
    complain(batch.run.error)
    if learned := batch.learned():
        say(f"Learned {count(len(learned), 'memory')}, for {dollars(batch.run.usd)}.")
    if left := batch.left():
        cost = dollars(batch.estimate().usd * len(left) / len(batch.todo))
        say(f"`mc-hooks backfill` learns from them, for about {cost}.")
    _show_something(app)


def _show_something(app: App) -> None:
    rules = app.memories("preferences", everything=True).memories
    if repeated := [rule for rule in rules if rule.confirmations > 1]:
        say("\nWhat you repeat most:")
        for rule in sorted(repeated, key=lambda rule: -rule.confirmations)[:_SHOWN]:
            say(f"  {count(rule.confirmations, 'time')}: {one_line(rule.content, 100)}")
    elif latest := app.sessions(limit=_SHOWN, everything=True):
        say("\nYour last sessions:")
        for _, each in latest:
            where = " ".join(filter(None, [clock.day(each["active"]), each["project"]]))
            say(f"  {where}: {one_line(each['title'], 80)}")
