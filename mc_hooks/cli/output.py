"""Printing. Stored text is never markup, and cannot steer the terminal.

A command gives its result both ways: `emit` prints only with `--json`, and `say` only without.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import click

from mc_hooks.base import clock
from mc_hooks.base.phrases import joined, one_line
from mc_hooks.base.records import Json, Memory, caveats

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
T = TypeVar("T")


def wants_json() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get("json"))


def say(text: str = "", *, dim: bool = False) -> None:
    if not wants_json():
        click.secho(_CONTROL.sub("", text), dim=dim or None)


def emit(value: object) -> None:
    if wants_json():
        click.echo(json.dumps(value, indent=2, default=lambda record: record.to_json()))


def reply(value: object, *lines: str) -> None:
    emit(value)
    say("\n".join(lines))


def reply_each(items: Sequence[T], say_one: Callable[[T], None], if_none: str) -> None:
    emit(items)
    for item in () if wants_json() else items:
        say_one(item)
    if not items:
        say(if_none)


def complain(*lines: str | None) -> None:
    for line in filter(None, lines):
        click.echo(_CONTROL.sub("", line), err=True)


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm(question: str) -> bool:
    """With no terminal to ask on, the answer is no."""
    if has_terminal():
        return click.confirm(question, err=True)
    complain(f"{question} There is no terminal to ask on, so no. Pass --yes to agree.")
    return False


def say_notes(*notes: object, indent: int = 15) -> None:
    """Print the line that goes under an item. The usual indent is the width of an id."""
    say(" " * indent + joined(" · ", *notes), dim=True)


def say_memory(memory: Memory, *notes: object) -> None:
    state = [
        f"superseded by {memory.superseded_by}" if memory.superseded_by else memory.status,
        "" if memory.verified else "unverified",
        memory.guard and f"guards {memory.guard}",
        memory.stale and f"stale: {memory.stale}",
        memory.renamed,
    ]
    by = f"by {', '.join(memory.authors.split())}" if memory.authors else ""
    where = "global" if memory.scope == "global" else joined("@", memory.project, memory.branch)
    about = [memory.category, where, by, clock.day(memory.ts), *state, *notes]
    say(f"{memory.id}  {one_line(memory.content, 2000)}")
    say_notes(*(part for part in about if part != "current"))


def say_session(record: Json) -> None:
    say_summary(record, width=2000)
    if record["memories"]:
        say("\nMemories")
    for memory in record["memories"]:
        say(f"  {memory['id']}  {one_line(memory['content'])}")
        if notes := caveats(memory):
            say_notes(*notes, indent=4)
    if record["messages"]:
        say("\nMessages")
    for said in record["messages"]:
        say(f"  {said['provenance'].get('role') or said['source']}: {one_line(said['content'])}")
        say_notes(clock.minute(said["ts"]), said["id"], indent=4)


def say_summary(record: Json, width: int) -> None:
    where = joined("@", record["project"] or "global", record["branch"])
    about = [clock.minute(record["active"]), where, record["agent"], f"session {record['id']}"]
    say(record["title"])
    say_notes(*about, indent=2)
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
    Console(quiet=wants_json()).print(grid)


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
