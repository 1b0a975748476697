"""sessions, and how `show` prints one."""

import click

from mc_hooks.app.opening import open_store
from mc_hooks.base import clock
from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import Json, caveats
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import emit, say
from mc_hooks.recall import past, scope
from mc_hooks.store.search import Narrowing


@click.command(epilog=example("sessions", "sessions rate limiter", "sessions --file src/cart.py"))
@click.argument("query", nargs=-1)
@click.option("--file", metavar="PATH", help="Those that edited this file, or one in this folder.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=10, show_default=True)
@click.option("--repo", metavar="DIR", help="Another project: its folder or its name.")
@options.since
@options.until
@options.everything
@options.as_json
def sessions(
    query: tuple[str, ...],
    file: str | None,
    limit: int,
    repo: str | None,
    since: int | None,
    until: int | None,
    everything: bool,
    as_json: bool,
) -> None:
    """List past sessions, or those about a topic or a file."""
    with open_store() as db:
        if repo:
            scope.known_project(db, repo)
        view = scope.view(db, everything=everything, repo=repo)
        narrowing = Narrowing(since=since, until=until)
        found = past.find(db, view, " ".join(query), file=file, narrowing=narrowing, limit=limit)
        described = [past.describe(db, each.summary, each.match) for each in found]
    if as_json:
        emit(described)
        return
    for each in described:
        _say_summary(each, width=200)
        say()
    if not found:
        say("No sessions found." if everything else "No sessions found. --all has every project.")


def say_session(record: Json) -> None:
    _say_summary(record, width=2000)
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


def _say_summary(record: Json, width: int) -> None:
    where = "@".join(filter(None, [record["project"] or "global", record["branch"]]))
    about = [clock.minute(record["active"]), where, record["agent"], f"session {record['id']}"]
    say(record["title"])
    say("  " + " · ".join(filter(None, about)), dim=True)
    for line in record["summary"].split("\n"):
        say(f"  {one_line(line, width)}")
    if "match" in record:
        say(f"  Match: {one_line(record['match'])}")
