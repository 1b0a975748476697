"""backfill, observe, extract, drain."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mc_hooks.app import App
from mc_hooks.base import clock
from mc_hooks.base.phrases import count, dollars
from mc_hooks.cli import options
from mc_hooks.cli.options import command
from mc_hooks.cli.output import (
    complain,
    confirm,
    emit,
    progress,
    reply,
    say,
    say_memory,
    table,
)

if TYPE_CHECKING:
    from mc_hooks.app.batch import Batch
    from mc_hooks.base.records import Window

_LISTED = 40


@command("backfill --since 30d --max-cost 2")
@options.since
@click.option("--project", help="Only this project: its folder or its name.")
@click.option("--max-cost", type=click.FloatRange(min=0), help="Stop before spending more dollars.")
@click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 32),
    default=8,
    show_default=True,
    help="Model calls at once.",
)
@options.dry_run
@options.yes
def backfill(
    app: App, since: int | None, project: str | None, max_cost: float | None, jobs: int, yes: bool
) -> None:
    """Learn from your past sessions, after showing the cost.

    It finds the sessions of Claude Code, and of the other agents on this machine. Ctrl-C loses
    nothing, and the next run goes on.
    """
    batch = app.batch(progress).of_history(since, project)
    plan = _show_plan(batch)
    if not batch.found:
        say("No history was found. For an export or a folder, run `mc-hooks extract PATH`.")
    elif project and not batch.todo:
        say(f"Nothing new is from {project!r}. `mc-hooks backfill --dry-run` lists projects.")
    for hint in app.import_hints():
        say(hint)
    if not app.dry_run:
        batch.extract(confirm, yes=yes, always_ask=True, jobs=jobs, max_cost=max_cost)
    _finish(batch, plan, extracted=not app.dry_run)


@command("observe --active", "observe --watch ~/.codex/sessions --daemon")
@click.option("--compress", multiple=True, type=click.Path(path_type=Path), help="This file, once.")
@click.option("--active", is_flag=True, help="Sessions that changed in the last hour, once.")
@click.option(
    "--watch",
    "folders",
    multiple=True,
    help="Follow this folder.",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
)
@click.option(
    "--daemon", is_flag=True, help="Follow in the background: every assistant, or --watch."
)
@click.option("--stop", is_flag=True, help="Stop the daemon.")
@options.dry_run
@options.yes
def observe(
    app: App,
    compress: tuple[Path, ...],
    active: bool,
    folders: tuple[Path, ...],
    daemon: bool,
    stop: bool,
    yes: bool,
) -> None:
    """Learn from assistants that have no hooks."""
    from mc_hooks.app import watch

    if stop:
        pid = watch.daemon_pid() if app.dry_run else watch.stop_daemon()
        done = "Would stop" if app.dry_run else "Stopped"
        reply({"stopped": pid}, f"{done} process {pid}." if pid else "No daemon is running.")
    elif compress or active or (app.dry_run and (folders or daemon)):
        everywhere = active or (daemon and not folders)
        batch = app.batch(progress).of_active(compress, folders, everywhere)
        _extract_or_plan(batch, yes)
    elif daemon:
        pid, watched = watch.start_daemon(list(folders))
        reply({"daemon": pid}, f"Watching {', '.join(map(str, watched))} as process {pid}.")
    elif folders:
        complain(f"Watching {', '.join(map(str, folders))}. Ctrl-C stops.")
        try:
            for changed in watch.changes(list(folders)):
                if added := watch.feed(changed, complain):
                    reply({"observations": added}, count(added, "new observation"))
        except KeyboardInterrupt:
            pass
    else:
        raise click.UsageError("Give one of --compress, --active, --watch, --daemon and --stop.")


@command("extract ~/Downloads/export.zip", "extract --again --since 7d")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--again", is_flag=True, help="Extract again, replacing the earlier results.")
@click.option("--session", "sessions", multiple=True, help="Only this session.")
@options.since
@options.until
@options.dry_run
@click.option("--capture-only", is_flag=True, help="Store the conversation, and call no model.")
@options.yes
def extract(app: App, paths: tuple[Path, ...], capture_only: bool, yes: bool, **which: Any) -> None:
    """Learn from transcripts, chat exports or folders of them.

    With no PATHS it takes what is pending. --again works from the database, so the transcript may
    be gone. Alone, it retries unreadable replies and redoes with a model what `rules` extracted.
    """
    batch = app.batch(progress).of_paths(paths, **which)
    if capture_only and not app.dry_run:
        _finish(batch, {}, extracted=False)
    else:
        _extract_or_plan(batch, yes)


@command("drain")
@options.yes
def drain(app: App, yes: bool) -> None:
    """Learn now from all the conversation that is waiting."""
    _extract_or_plan(app.batch(progress).of_spool(), yes)


def _extract_or_plan(batch: Batch, yes: bool) -> None:
    plan = _show_plan(batch, each_window=True) if batch.dry_run else {}
    if not batch.dry_run:
        batch.extract(confirm, yes=yes)
    _finish(batch, plan, extracted=not batch.dry_run)


def _show_plan(batch: Batch, *, each_window: bool = False) -> dict[str, object]:
    """Print the sessions, windows, tokens and cost of each project, and return that for JSON."""
    costs, listed = batch.costs(), [(w.session, clock.day(w.ts), w.chars) for w in batch.todo]
    if costs:
        if each_window:
            table(["Session", "Date", "Characters"], [[s, day, f"{n:,}"] for s, day, n in listed])
            say()
        rows = [
            [
                each["project"] or "(none)",
                *(f"{n:,}" for n in (each["sessions"], each["windows"], each["tokens"])),
                dollars(each["usd"]),
            ]
            for each in costs
        ]
        table(["Project", "Sessions", "Windows", "Tokens", "Estimated cost"], rows)
    plan = [{"session": session, "date": day, "chars": chars} for session, day, chars in listed]
    return {"projects": costs, "plan": plan} if each_window else {"projects": costs}


def _finish(batch: Batch, plan: dict[str, object], *, extracted: bool) -> None:
    """Report, and exit 1 if work was left undone."""
    run, learned, left = batch.run, batch.learned(), batch.left()
    undone = extracted and bool(left or run.stopped)
    counts = {"files": batch.files, "observations": batch.captured, "windows": len(batch.todo)}
    done = {"extracted": run.done, "calls": run.calls, "usd": run.usd, "memories": len(learned)}
    details = {
        "backend": run.backend.name,
        "dry_run": batch.dry_run,
        "estimate": asdict(batch.estimate()),
        "learned": learned,
        "stopped": run.stopped,
        "error": run.error,
        "problems": batch.problems,
        "empty": batch.empty,
        "held_back": batch.held_back,
        "removed_activity": batch.removed,
    }
    emit(counts | done | batch.queue() | plan | details)
    if batch.removed:
        removed = count(batch.removed, "observation")
        say(f"Removed {removed} of tool activity older than keep-activity-days.")
    for memory in learned[:_LISTED]:
        say_memory(memory)
    if len(learned) > _LISTED:
        say(f"… and {len(learned) - _LISTED:,} more: `mc-hooks list --all`")
    if learned:
        say()
    say(_summary(batch, len(learned), extracted))
    if batch.empty and not batch.problems:
        files = count(len(batch.empty), "file")
        complain(f"No conversation was found in {files}, such as {batch.empty[0]}.")
    complain(*batch.held_back, *batch.problems)
    if undone:
        _explain(batch, left)
    raise SystemExit(undone or bool(batch.problems))


def _summary(batch: Batch, learned: int, extracted: bool) -> str:
    run = batch.run
    was_read_before = batch.todo and not batch.captured
    read = "" if was_read_before else f"{count(batch.captured, 'new observation')}, "
    if not extracted:
        estimate = batch.estimate()
        then = "Nothing was written." if batch.dry_run else "`mc-hooks drain` extracts them."
        cost = f"about {dollars(estimate.usd)} with {run.backend.name}"
        return f"{read}{count(estimate.windows, 'window')}, {cost}. {then}"
    if not batch.todo:
        return f"{read}nothing to extract."
    how = (
        f"{count(run.calls, 'call')} to {run.backend.name}, {dollars(run.usd)}."
        if run.backend.is_model
        else "The rules back end is not a model: it keeps only explicit statements."
    )
    return f"{read}{count(run.done, 'window')} extracted, {count(learned, 'memory')}. {how}"


def _explain(batch: Batch, left: list[Window]) -> None:
    unparsed = sum(window.state == "unparsed" for window in left)
    complain(batch.run.error, batch.run.stopped)
    if pending := len(left) - unparsed:
        complain(
            f"{count(pending, 'window')} still pending. Nothing is lost: `mc-hooks drain` goes on."
        )
    if unparsed:
        complain(
            f"{count(unparsed, 'reply')} could not be read: `mc-hooks extract --again` retries."
        )
