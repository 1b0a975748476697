"""extract, drain."""

import os
from pathlib import Path

import click

from mc_hooks.app import flow
from mc_hooks.base import warnings
from mc_hooks.base.locks import lock
from mc_hooks.base.records import Window
from mc_hooks.cli import options
from mc_hooks.cli.batch import Batch, batch
from mc_hooks.cli.options import example
from mc_hooks.learn import backends
from mc_hooks.store import observations, transcripts, windows


@click.command(epilog=example("extract ~/Downloads/export.zip", "extract --again --since 7d"))
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--again", is_flag=True, help="Extract again, replacing the earlier results.")
@click.option("--session", multiple=True, help="Only this session.")
@options.since
@options.until
@options.dry_run
@click.option("--capture-only", is_flag=True, help="Store the conversation, and call no model.")
@options.yes
@options.as_json
def extract(
    paths: tuple[Path, ...],
    again: bool,
    session: tuple[str, ...],
    since: int | None,
    until: int | None,
    dry_run: bool,
    capture_only: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Learn from transcripts, chat exports or folders of them.

    With no PATHS it takes what is pending. --again works from the database, so the transcript may
    be gone. Alone, it retries unreadable replies and redoes with a model what `rules` extracted.
    """
    with batch(dry_run=dry_run, as_json=as_json) as work:
        stored = {path: transcripts.sessions_in(work.db, os.path.abspath(path)) for path in paths}
        sessions = work.capture(
            (path for path in paths if path.exists() or not (again and stored[path])), named=True
        )
        sessions += [id_ for ids in stored.values() for id_ in ids]
        chosen = list(session) or (sessions if paths else None)
        work.problems += [
            f"There is no session {id_!r}." for id_ in session if not windows.last_of(work.db, id_)
        ]
        found = windows.matching(
            work.db, sessions=chosen, since=since, until=until, state=None if again else "pending"
        )
        alone = chosen is None and since is None and until is None
        work.take(_worth_repeating(work, found, alone) if again else found)
        if dry_run:
            work.show_plan(each_window=True)
        elif not capture_only:
            work.extract(yes=yes)
        work.finish(extracting=not capture_only)


def _worth_repeating(work: Batch, found: list[Window], alone: bool) -> list[Window]:
    has_model = backends.is_model(work.run.backend)
    if alone:
        return [w for w in found if has_model and (w.state == "unparsed" or w.extractor == "rules")]
    kept = [w for w in found if has_model or w.extractor in (None, "rules")]
    if len(kept) < len(found):
        work.problems.append("What a model extracted was left alone: `rules` would only lose it.")
    return kept


@click.command(epilog=example("drain"))
@options.yes
@options.as_json
def drain(yes: bool, as_json: bool) -> None:
    """Learn now from all the conversation that is waiting."""
    with batch(as_json=as_json) as work:
        with lock("worker"):
            removed_before = observations.removed(work.db)
            work.captured = flow.catch_up(work.db)
            work.removed = observations.removed(work.db) - removed_before
            if unread := warnings.standing().get(warnings.TRANSCRIPT):
                work.problems.append(warnings.line(*unread))
            work.take(windows.pending(work.db))
        work.extract(yes=yes)
        work.finish()
