"""sessions, timeline, sources, stats."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from mc_hooks.app import App
from mc_hooks.base import clock, keys
from mc_hooks.base.phrases import count, dollars, one_line
from mc_hooks.base.records import Json, caveats
from mc_hooks.base.results import MAX_LIMIT
from mc_hooks.cli import options, output
from mc_hooks.cli.options import command
from mc_hooks.cli.output import complain, emit, reply, reply_each, say, say_notes, say_summary

if TYPE_CHECKING:
    from mc_hooks.app.stats import Stats

LIMIT = click.IntRange(1, MAX_LIMIT)
_LISTED = 5


@command("sessions", "sessions rate limiter", "sessions --file src/cart.py")
@click.argument("query", nargs=-1)
@click.option("--file", metavar="PATH", help="Those that edited this file, or one in this folder.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=10)
@click.option("--repo", metavar="DIR", help="Another project: its folder or its name.")
@options.since
@options.until
@options.everything
def sessions(app: App, query: tuple[str, ...], everything: bool, **by: Any) -> None:
    """List past sessions, or those about a topic or a file."""
    found = [each.record for each in app.sessions(" ".join(query), everything=everything, **by)]
    emit(found)
    for each in found:
        say_summary(each, width=200)
        say()
    if not found:
        say("No sessions found." if everything else "No sessions found. --all has every project.")


@command("timeline service=checkout --window 7d", "timeline checkout")
@click.argument("entity")
@click.option("--window", type=options.DURATION, help="Only this far back: 12h, 7d.")
@click.option("--limit", type=LIMIT, default=200, help="The newest items.")
@options.everything
def timeline(app: App, entity: str, everything: bool, **span: Any) -> None:
    """Show the history of a person, a service or a tool.

    It has the entity's events and memories in time order, and its reference documents.
    """
    found = app.timeline(entity, everything=everything, **span)
    complain(*(f"mc-hooks: {warning}" for warning in found["warnings"]))
    emit(found)
    if found["truncated"]:
        say("There are earlier items. --limit shows more.", dim=True)
    for item in found["items"]:
        _say_item(item, item["source"])
    if not found["items"]:
        hint = "" if everything else " --all looks in every project."
        say(f"Nothing about {found['key']}.{hint}")
    for document in found["references"]:
        say(f"\nReference: {document['title']} ({document['path']})", dim=True)
        say(document["content"].rstrip())


@command("sources", "sources agent_memory --limit 10")
@click.argument("name", required=False)
@click.option("--limit", type=LIMIT, default=50, help="The newest events.")
@click.option("--token", is_flag=True, help="Print a token that can only send to this webhook.")
def sources(app: App, name: str | None, limit: int, token: bool) -> None:
    """List the sources of events, or show one's recent events.

    It also checks sources.yaml.
    """
    if token:
        from mc_hooks.web import guard

        hooks = {each.name.lower() for each in app.sources() if each.connector == "webhook"}
        if not name or name.lower() not in hooks:
            raise click.UsageError("--token needs the NAME of a webhook in sources.yaml.")
        sender = guard.sender_token(guard.token(), name)
        reply({"token": sender}, sender)
    elif name:
        events = app.events(name, limit=limit)
        reply_each(events, lambda event: _say_item(event, event["key"]), "No events yet.")
    else:
        listed = [source.to_json() for source in app.sources()]
        none = f"No sources yet. They are declared in {app.sources_file()}."
        reply_each(listed, _say_source, none)
        app.check_sources()


def _say_source(source: Json) -> None:
    settings = (
        f"{option}: {keys.key_of(value) if option == 'labels' else value}"
        for option, value in source["config"].items()
    )
    say(" · ".join([f"{source['name']} ({source['connector']})", *settings]))
    for trigger in source["triggers"]:
        watches = " and ".join([keys.key_of(trigger["selector"]), *trigger["when"]])
        posts = f", posts to {trigger['posts_to']}" if trigger["posts_to"] else ""
        say(f"    trigger {trigger['name']}: {trigger['count']} × {watches}{posts}", dim=True)


def _say_item(item: Json, origin: str | None) -> None:
    notes = [origin, item.get("category"), *caveats(item), item.get("memory") or item.get("id")]
    say(f"{clock.minute(item['ts'])}  {one_line(item['content'])}")
    say_notes(*notes, indent=18)


@command("stats", "stats --since 7d --json")
@options.since
def stats(app: App, since: int | None) -> None:
    """Show what was learned, recalled, repeated and spent.

    It covers the last 30 days, unless you give --since.
    """
    report = app.stats(since)
    emit(report)
    say(f"Since {clock.day(report['since'])}, in all projects")
    for label, line in _totals(report).items():
        say(f"{label:<11} {line}")
    if earlier := report["learned"]["earlier"]:
        say(
            f"Not counted as learned: {count(earlier, 'memory')} first said before this period, "
            "even if extracted in it. `--since` reaches further back."
        )
    names = ("learned", "recalled", "tokens", "repeated", "not_in_context")
    if rows := [
        [day["day"], *(f"{day[name]:,}" for name in names), dollars(day["usd"])]
        for day in report["days"]
        if day["usd"] or any(day[name] for name in names)
    ]:
        say()
        output.table(
            ["Day", *(name.replace("_", " ").capitalize() for name in names), "Spent"], rows
        )
    _list("Recalled most", report["recalled"]["most"])
    _list("Repeated most", report["repeated"]["most"])
    _list("Never used, oldest first", report["never_used"]["oldest"])


def _totals(report: Stats) -> dict[str, str]:
    learned, recalled, tokens = report["learned"], report["recalled"], report["tokens"]
    repeated, spend, unused = report["repeated"], report["spend"], report["never_used"]
    return {
        "Learned": count(learned["memories"], "memory") + _shares(learned["by_category"]),
        "Recalled": f"{count(recalled['memories'], 'memory')}, {count(recalled['times'], 'time')} "
        f"in {count(recalled['sessions'], 'session')}{_shares(recalled['by_moment'])}",
        "Added": f"about {count(tokens['per_session'], 'token')} per session, "
        f"and at most {tokens['most_in_a_session']:,}",
        "Repeated": f"{count(repeated['times'], 'time')} you said what was already stored: "
        f"{repeated['after_recall']:,} in context, {repeated['not_in_context']:,} not",
        "Spent": f"{dollars(spend['usd'])} in {count(spend['calls'], 'call')}",
        "Never used": f"{unused['memories']:,} of {count(unused['of'], 'memory')}",
    }


def _shares(numbers: dict[str, int]) -> str:
    shares = ", ".join(f"{name} {number:,}" for name, number in numbers.items())
    return f" ({shares})" if shares else ""


def _list(heading: str, memories: list[Json]) -> None:
    if memories:
        say(f"\n{heading}")
    for memory in memories[:_LISTED]:
        when = clock.day(memory.get("last") or memory["ts"])
        when = f"{count(memory['times'], 'time')}, last {when}" if "times" in memory else when
        notes = "; ".join([when, *caveats(memory)])
        say(f"{memory['id']}  {one_line(memory['content'], 60)}  ({notes})")
