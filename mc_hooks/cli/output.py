"""Printing. Stored text is never markup, and cannot steer the terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from mc_hooks.base import clock
from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import Json, Memory, caveats

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def say(text: str = "", *, dim: bool = False) -> None:
    click.secho(_CONTROL.sub("", text), dim=dim or None)


def complain(text: str) -> None:
    click.echo(_CONTROL.sub("", text), err=True)


def emit(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def reply(as_json: bool, value: object, *lines: str) -> None:
    """Print a command's result, either for a program or for a person."""
    emit(value) if as_json else say("\n".join(lines))


def confirm(question: str) -> bool:
    """With no terminal to ask on, the answer is no."""
    if sys.stdin and sys.stdin.isatty():
        return click.confirm(question, err=True)
    complain(f"{question} There is no terminal to ask on, so no. Pass --yes to agree.")
    return False


def say_memory(memory: Memory, *notes: str) -> None:
    where = (
        "global"
        if memory.scope == "global"
        else "@".join(filter(None, [memory.project, memory.branch]))
    )
    state = [
        f"superseded by {memory.superseded_by}" if memory.superseded_by else memory.status,
        "" if memory.verified else "unverified",
        memory.guard and f"guards {memory.guard}",
        f"stale: {memory.stale}" if memory.stale else "",
        memory.renamed or "",
    ]
    by = f"by {', '.join(memory.authors.split())}" if memory.authors else ""
    about = [memory.category, where, by, clock.day(memory.ts), *state, *notes]
    say(f"{memory.id}  {one_line(memory.content, 2000)}")
    say(" " * 15 + " · ".join(part for part in about if part not in ("", "current")), dim=True)


def say_session(record: Json) -> None:
    say_summary(record, width=2000)
    if record["memories"]:
        say("\nMemories")
    for memory in record["memories"]:
        say(f"  {memory['id']}  {one_line(memory['content'])}")
        if notes := caveats(memory):
            say("    " + " · ".join(notes), dim=True)
    if record["messages"]:
        say("\nMessages")
    for said in record["messages"]:
        say(f"  {said['provenance'].get('role') or said['source']}: {one_line(said['content'])}")
        say(f"    {clock.minute(said['ts'])} · {said['id']}", dim=True)


def say_summary(record: Json, width: int) -> None:
    where = "@".join(filter(None, [record["project"] or "global", record["branch"]]))
    about = [clock.minute(record["active"]), where, record["agent"], f"session {record['id']}"]
    say(record["title"])
    say("  " + " · ".join(filter(None, about)), dim=True)
    for line in record["summary"].split("\n"):
        say(f"  {one_line(line, width)}")
    if "match" in record:
        say(f"  Match: {one_line(record['match'])}")


def table(headings: list[str], rows: list[list[str]]) -> None:
    """Print a table whose first column is text, and whose others are numbers."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        grid.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(_CONTROL.sub("", cell)) for cell in row))
    Console().print(grid)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], object]]:
    """Show a progress bar on a terminal, and yield the function that advances it by one."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)
