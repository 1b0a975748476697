"""timeline, sources."""

import click

from mc_hooks.app.opening import open_store
from mc_hooks.base import clock, keys
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import Json, caveats
from mc_hooks.cli import options
from mc_hooks.cli.options import example
from mc_hooks.cli.output import complain, emit, say
from mc_hooks.features.sources import declared, timelines
from mc_hooks.recall import scope

LIMIT = click.IntRange(1, timelines.MAX_LIMIT)


@click.command(epilog=example("timeline service=checkout --window 7d", "timeline checkout"))
@click.argument("entity")
@click.option("--window", type=options.DURATION, help="Only this far back: 12h, 7d.")
@click.option("--limit", type=LIMIT, default=200, show_default=True, help="The newest items.")
@options.everything
@options.as_json
def timeline(entity: str, window: int | None, limit: int, everything: bool, as_json: bool) -> None:
    """Show the history of a person, a service or a tool.

    It has the entity's events and memories in time order, and its reference documents.
    """
    with open_store() as db:
        found = timelines.read(
            db, entity, scope.view(db, everything=everything), window=window, limit=limit
        )
    for warning in found["warnings"]:
        complain(f"mc-hooks: {warning}")
    if as_json:
        emit(found)
        return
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


@click.command(epilog=example("sources", "sources agent_memory --limit 10"))
@click.argument("name", required=False)
@click.option("--limit", type=LIMIT, default=50, show_default=True, help="The newest events.")
@options.as_json
def sources(name: str | None, limit: int, as_json: bool) -> None:
    """List the sources of events, or show one's recent events.

    It also checks sources.yaml.
    """
    if not name:
        _list(as_json)
        return
    with open_store() as db:
        events = timelines.recent_events(db, name, limit=limit)
    if as_json:
        emit(events)
        return
    for event in events:
        _say_item(event, event["key"])
    if not events:
        say("No events yet.")


def _list(as_json: bool) -> None:
    listed = [source.to_json() for source in declared.load()]
    if as_json:
        emit(listed)
    elif not listed:
        say(f"No sources yet. They are declared in {declared.path()}.")
    for source in [] if as_json else listed:
        settings = (
            f"{option}: {keys.key_of(value) if option == 'labels' else value}"
            for option, value in source["config"].items()
        )
        say(" · ".join([f"{source['name']} ({source['connector']})", *settings]))
        for trigger in source["triggers"]:
            watches = " and ".join([keys.key_of(trigger["selector"]), *trigger["when"]])
            posts = f", posts to {trigger['posts_to']}" if trigger["posts_to"] else ""
            say(f"    trigger {trigger['name']}: {trigger['count']} × {watches}{posts}", dim=True)
    with open_store() as db:
        if faults := timelines.faults(db):
            raise Problem("\n".join(faults))


def _say_item(item: Json, origin: str | None) -> None:
    notes = [origin, item.get("category"), *caveats(item), item.get("memory") or item.get("id")]
    say(f"{clock.minute(item['ts'])}  {one_line(item['content'])}")
    say(" " * 18 + " · ".join(note for note in notes if note), dim=True)
