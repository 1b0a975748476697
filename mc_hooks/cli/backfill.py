"""backfill, observe."""

import os
from pathlib import Path

import click

from mc_hooks.app import watch
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count
from mc_hooks.base.project import Place
from mc_hooks.base.records import Window
from mc_hooks.cli import options
from mc_hooks.cli.batch import batch
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, emit, say
from mc_hooks.features.sync import importers
from mc_hooks.learn.formats import history
from mc_hooks.store import projects, sessions, windows
from mc_hooks.store.db import Store


@click.command(epilog=example("backfill --since 30d --max-cost 2"))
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
@options.as_json
def backfill(
    since: int | None,
    project: str | None,
    max_cost: float | None,
    jobs: int,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Learn from your past sessions, after showing the cost.

    It finds the sessions of Claude Code, Codex, Gemini CLI, OpenCode and OpenClaw. Ctrl-C loses
    nothing, and the next run goes on.
    """
    folder = os.path.expanduser(project or "")
    target = Place(folder) if os.path.isabs(folder) or os.path.isdir(folder) else None

    def wanted(ts: int, place: Place | None) -> bool:
        ours = place and (project == place.name or (target and place.is_same_project(target)))
        return ts >= (since or 0) and bool(ours or not project)

    with batch(dry_run=dry_run, as_json=as_json) as work:
        found = [path for path in history.find() if path.stat().st_mtime * 1000 >= (since or 0)]
        todo = windows.matching(
            work.db, sessions=work.capture(found, wanted), state="pending", since=since
        )
        if project:
            todo = [window for window in todo if _is_of(work.db, window, project, target)]
        work.take(todo)
        work.show_plan()
        if not found and not as_json:
            say("No history was found. For an export or a folder, run `mc-hooks extract PATH`.")
        elif project and not todo and not as_json:
            say(f"Nothing new is from {project!r}. `mc-hooks backfill --dry-run` lists projects.")
        for hint in [] if as_json else importers.hints():
            say(hint)
        if not dry_run:
            work.extract(yes=yes, always_ask=True, jobs=jobs, max_cost=max_cost)
        work.finish()


def _is_of(db: Store, window: Window, name: str, place: Place | None) -> bool:
    id_ = sessions.project_of(db, window.session)
    return bool(id_) and (
        projects.name_of(db, id_) == name or id_ == (place and projects.find(db, place))
    )


@click.command(epilog=example("observe --active", "observe --watch ~/.codex/sessions --daemon"))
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
@options.as_json
def observe(
    compress: tuple[Path, ...],
    active: bool,
    folders: tuple[Path, ...],
    daemon: bool,
    stop: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Learn from assistants that have no hooks."""
    if stop:
        pid = watch.daemon_pid() if dry_run else watch.stop_daemon()
        done = "Would stop" if dry_run else "Stopped"
        message = f"{done} process {pid}." if pid else "No daemon is running."
        emit({"stopped": pid}) if as_json else say(message)
    elif compress or active or (dry_run and (folders or daemon)):
        followed = [path for folder in folders for path in history.under(folder)]
        everywhere = history.find() if active or (daemon and not folders) else ()
        with batch(dry_run=dry_run, as_json=as_json) as work:
            sessions = work.capture([*compress, *watch.active([*followed, *everywhere])])
            work.take(windows.matching(work.db, sessions=sessions, state="pending"))
            work.show_plan(each_window=True) if dry_run else work.extract(yes=yes)
            work.finish()
    elif daemon:
        if not (watched := list(folders) or history.roots()):
            raise Problem("no assistant's folder was found. Name one with --watch DIR.")
        pid = watch.start_daemon(watched)
        message = f"Watching {', '.join(map(str, watched))} as process {pid}."
        emit({"daemon": pid}) if as_json else say(message)
    elif folders:
        complain(f"Watching {', '.join(map(str, folders))}. Ctrl-C stops.")
        try:
            for changed in watch.changes(list(folders)):
                if added := watch.feed(changed, complain):
                    message = count(added, "new observation")
                    emit({"observations": added}) if as_json else say(message)
        except KeyboardInterrupt:
            pass
    else:
        raise click.UsageError("Give one of --compress, --active, --watch, --daemon and --stop.")
