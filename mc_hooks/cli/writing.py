"""log, remember, capsule, mcp."""

import gc
import json
import sys
from typing import Any

import click

from mc_hooks.app import App
from mc_hooks.base import clock
from mc_hooks.base.phrases import count, one_line
from mc_hooks.base.plain import MAX_CHARS
from mc_hooks.base.records import KINDS, SCOPES, Json
from mc_hooks.cli import options
from mc_hooks.cli.options import command, example, item_id
from mc_hooks.cli.output import emit, reply, reply_each, say, say_notes


def _text_or_stdin(_: click.Context, __: click.Parameter, given: str) -> str:
    if given != "-":
        return given
    # Enough bytes to be past the limit in any script, so that endless input ends too.
    return sys.stdin.buffer.read(4 * MAX_CHARS + 8).decode("utf-8-sig", "replace")


def _json_object(_: click.Context, __: click.Parameter, given: str | None) -> Json | None:
    try:
        parsed = json.loads(given or "{}")
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"it is not JSON that can be read: {error}") from None
    if not isinstance(parsed, dict):
        raise click.BadParameter('it must be a JSON object, such as {"tool": "make"}')
    return parsed


text = click.argument("text", callback=_text_or_stdin)
repo = click.option("--repo", metavar="DIR", help="The project: its folder or its name.")


@command(
    'log "Deployed 2.4.1 to staging" --repo . --agent release-bot',
    """log - --kind error --provenance '{"tool": "make"}' < build.log""",
)
@text
@click.option("--kind", type=options.one_of(KINDS), default="message")
@click.option("--session")
@repo
@click.option("--agent")
@click.option("--user")
@click.option("--task")
@click.option("--capsule", metavar="ID", help="An open capsule to put it in.")
@click.option("--provenance", metavar="JSON", callback=_json_object, help="Where it came from.")
def log(app: App, text: str, **about: Any) -> None:
    """Record an event or a note that search can find.

    It is seen in every project, unless you give --repo. `-` reads standard input.
    """
    observation = app.log(text, **about)
    reply(observation, observation.id)


@command(
    'remember "Checkout times out after 30 s" --key service=checkout',
    'remember "Use uv, never pip" --type preference',
)
@text
@click.option("--key", help="What it is about: service=checkout, or a bare name.")
@click.option(
    "--type", "memory_type", help="fact (the default), preference, decision, procedure, lesson ..."
)
@click.option(
    "--scope", type=options.one_of(SCOPES), help="By default global for a preference, else project."
)
@repo
@click.option("--replaces", metavar="ID", help="The memory that this one corrects.")
@click.option("--source", help="A memory source in sources.yaml, if not agent_memory.")
@click.option("--fields", metavar="JSON", callback=_json_object, help="More to keep with it.")
def remember(app: App, text: str, **about: Any) -> None:
    """Save a memory for later sessions. `-` reads stdin."""
    saved = app.remember(text, session=app.agent_session(), by_user=app.is_run_by_user(), **about)
    emit(saved)
    under = f" under {saved['key']}" if about["key"] else ""
    say(f"Remembered {saved['memory_id']} ({saved['scope']}){under}.")
    if "note" in saved:
        say(saved["note"], dim=True)
    if "replaced" in saved:
        say(f"It replaces {saved['replaced']}.")
    for rival in saved.get("contradicts", []):
        say(f"It may contradict {rival['id']}: {one_line(rival['content'])}")
    if "contradicts" in saved:
        say("If so, run the same command with --replaces ID.", dim=True)


@click.group(epilog=example('capsule open --intent "Move the queue"', "capsule list"))
def capsule() -> None:
    """Group the observations of one piece of work. A session is a capsule by itself."""


@command('capsule open --intent "Move the queue to PostgreSQL"', under=capsule)
@click.option("--intent", required=True, help="What the work is for.")
@repo
@click.option("--agent")
def open_(app: App, intent: str, repo: str | None, agent: str | None) -> None:
    """Start a capsule, and print its id for `log --capsule`."""
    opened = app.open_capsule(intent, repo, agent)
    reply(opened, opened["id"])


@command('capsule close c3f2a9c41d07e --summary "Moved; Redis is gone"', under=capsule)
@item_id
@click.option("--summary", help="How it ended.")
def close(app: App, id_: str, summary: str | None) -> None:
    """End a capsule. Nothing more can be logged to it."""
    closed = app.close_capsule(id_, summary)
    emit(closed)
    _say_capsule(closed)


@command("capsule list --all", under=capsule)
@options.everything
@click.option("--limit", type=click.IntRange(1, 1_000_000), help="At most this many.")
def list_(app: App, everything: bool, limit: int | None) -> None:
    """List this project's capsules and sessions, newest first."""
    reply_each(app.capsules(everything, limit), _say_capsule, "No capsules here.")


@command("capsule show c3f2a9c41d07e", under=capsule)
@item_id
def show(app: App, id_: str) -> None:
    """Show a capsule or a session with its observations."""
    about = app.capsule(id_)
    emit(about)
    _say_capsule(about)
    for each in about["observations"]:
        what = one_line(f"{each['provenance'].get('role') or each['kind']}: {each['content']}")
        say(f"\n{clock.minute(each['ts'])}  {what}")
        say_notes(each["id"], indent=18)


def _say_capsule(about: Json) -> None:
    say(one_line(f"{about['id']}  {about['intent'] or about['opening'] or ''}"))
    if about["summary"]:
        say(" " * 15 + one_line(about["summary"]))
    state = "session" if about["type"] == "session" else about["status"]
    size = count(about["size"], "observation")
    say_notes(state, about["project"], clock.minute(about["opened"]), about["agent"], size)


@click.command(epilog=example("mcp"))
def mcp() -> None:
    """Serve the MCP tools on stdin and stdout. `install` tells Claude Code to run this."""
    gc.disable()  # The SDK takes a second to import, and collections would add a tenth to that.
    from mc_hooks.mcp import server

    gc.enable()
    server.run()
