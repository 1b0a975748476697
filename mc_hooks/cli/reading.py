"""list, search, show, recall, entities."""

import json
import os
import sys
from dataclasses import asdict
from typing import Any

import click

from mc_hooks.app import App
from mc_hooks.base import clock
from mc_hooks.base.phrases import count, one_line
from mc_hooks.base.records import CATEGORIES, KINDS, Json, Memory, Observation
from mc_hooks.cli import options, output
from mc_hooks.cli.options import command, item_id
from mc_hooks.cli.output import complain, emit, reply_each, say, say_memory, say_notes

include_redacted = click.option("--include-redacted", is_flag=True, help="Also what was forgotten.")
history = click.option("--history", is_flag=True, help="Also memories that are superseded or done.")


@command("list --category decisions", "list --since yesterday")
@options.everything
@history
@click.option("--category", type=options.one_of(CATEGORIES))
@click.option("--session", help="What was learned in this session.")
@options.since
@include_redacted
def list_(app: App, everything: bool, category: str | None, **filters: Any) -> None:
    """List the memories that apply here, newest first."""
    found, pinned, total = app.memories(category, everything, **filters)
    reply_each(found, lambda m: say_memory(m, m.id in pinned and "pinned"), "No memories here.")
    is_plain = not (everything or category or filters["session"] or filters["since"])
    if is_plain and total > len(found):
        say(f"`mc-hooks list --all` shows {total:,}.", dim=True)


@command(
    'search "why did we drop Redis?"',
    "search --kind error --since yesterday",
    context_settings={"ignore_unknown_options": True},  # A question may start with a dash.
)
@click.argument("query", nargs=-1)
@click.option("--limit", type=click.IntRange(1, 100_000), default=10)
@click.option("--only", type=options.one_of(["memories", "observations"]))
@click.option("--session")
@click.option("--repo", metavar="DIR", help="Another project: its folder or its name.")
@click.option("--agent")
@click.option("--user")
@click.option("--task")
@click.option("--source", help="transcript, log, journal, or a source's name.")
@click.option("--kind", type=options.one_of(KINDS))
@options.since
@options.until
@options.everything
@history
@include_redacted
def search(app: App, query: tuple[str, ...], **given: Any) -> None:
    """Search memories and observations with a plain question."""
    _refuse_mistyped_option(query)
    hits = app.search(" ".join(query), **given)
    if (repo := given["repo"]) and not app.knows_project(repo):
        complain(f"{repo!r} is not the folder or the name of a known project.")
    emit([hit.record for hit in hits])
    for item, about in hits:
        if isinstance(item, Memory):
            say_memory(item, about["source"], about["pinned"] and "pinned")
        else:
            _say_observation(about, one_line(about["content"]))
    if not hits:
        searched_all = given["everything"] or given["session"]
        say("Nothing found." if searched_all else "Nothing found. --all searches every project.")


def _refuse_mistyped_option(query: tuple[str, ...]) -> None:
    """Other words with dashes are a question's own, as in `search --force push`."""
    names = [name for option in search.params for name in option.opts if name.startswith("--")]
    literal = sys.argv[sys.argv.index("--") :] if "--" in sys.argv else []
    for word in query:
        if word.startswith("--") and " " not in word and word not in literal:
            import difflib

            given = word.partition("=")[0].lower()
            for meant in difflib.get_close_matches(given, names, n=1, cutoff=0.82):
                raise click.UsageError(
                    f"There is no option {word}. Did you mean the option {meant}? "
                    "To search for that text, put `--` before it."
                )


def _say_observation(about: Json, text: str) -> None:
    ids = about["scopeIds"]
    say(f"{about['id']}  {text}")
    say_notes(
        about["provenance"].get("role") or about["kind"],
        about.get("project") or ids.get("repoId") or "global",
        clock.minute(about["ts"]),
        about["source"],
        ids.get("agentId"),
        "sessionId" in ids and f"session {ids['sessionId']}",
        about["pinned"] and "pinned",
        "corrected_by" in about and f"since corrected by {about['corrected_by']}",
    )


@command("show m3f2a9c41d07e")
@item_id
def show(app: App, id_: str) -> None:
    """Show a memory, a session or an observation in full.

    A memory comes with its evidence, and an observation with the messages around it. The id of
    an unreadable model reply, which `status` lists, shows that reply.
    """
    item, record = app.show(id_)
    emit(record)
    if isinstance(item, Memory):
        _show_memory(app, item, record)
    elif isinstance(item, Observation):
        _say_observation(record, item.content)
        say(json.dumps(item.provenance, indent=2, ensure_ascii=False))
        for near in record["around"]:
            when = "Before" if near["before"] else "After"
            say(f"{when}, {near['speaker']}: {one_line(near['content'], 600)}")
    elif "reply" in record:
        say(record["reply"] or f"This window is {record['state']}.")
    else:
        output.say_session(record)


def _show_memory(app: App, memory: Memory, record: Json) -> None:
    merits = f"importance {memory.importance}", f"confidence {memory.confidence:g}"
    say_memory(memory, *merits, record["pinned"] and "pinned")
    say(f"\nOrigin: {record['origin']}\n\nEvidence")
    for each in record["evidence"]:
        quote = f': "{one_line(each["quote"])}"' if each["quote"] else ""
        say(f"  {clock.minute(each['ts'])} {each['speaker'] or 'source not found'}{quote}")
        names = ("extractor", "observation", "session")
        say_notes(*(f"{name} {each[name]}" for name in names if each[name]), indent=4)
    if record["history"]:
        say("\nHistory")
        for link in app.history(memory):
            say_memory(link)
    if recalled := record["recalled"]:
        last = clock.minute(recalled[-1]["ts"])
        say(f"\nRecalled {count(len(recalled), 'time')}, last on {last}.")


@command("recall", 'recall "add a retry to the job queue"', 'recall --command "git add ."')
@click.argument("prompt", required=False)
@click.option("--error", is_flag=True, help="PROMPT is the output of a failed command.")
@click.option("--command", metavar="CMD", help="What this shell command would bring back.")
@click.option("--file", metavar="PATH", help="What reading or editing this file would bring back.")
@click.option("--subagent", is_flag=True, help="What a subagent starts with.")
def recall(
    app: App, prompt: str | None, error: bool, command: str | None, file: str | None, subagent: bool
) -> None:
    """Preview what the agent would be given, and why.

    With no PROMPT, it shows what a new session starts with.
    """
    if sum(each is not None for each in (prompt, command, file)) > 1:
        raise click.UsageError("Give only one of PROMPT, --command and --file.")
    if command is not None:
        event, moment, text = "PreToolUse", "command", command
    elif file is not None:
        event, moment, text = "PreToolUse", "file", os.path.abspath(file)
    elif prompt is not None and error:
        event, moment, text = "PostToolUseFailure", "failure", prompt
    elif prompt is not None:
        event, moment, text = "UserPromptSubmit", "prompt", prompt
    elif subagent:
        event, moment, text = "SubagentStart", "subagent", ""
    else:
        event, moment, text = "SessionStart", "opening", ""
    shown = app.recall(moment, text)
    notes, cause = shown.notes, shown.why_empty
    reasons = [{"id": c.row["id"], "content": c.row["content"], "why": c.why} for c in notes.chosen]
    emit({"event": event, "moment": notes.moment, "context": notes.text, "memories": reasons})
    say(f"{notes.text}\n" if notes.text else f"Nothing would be injected: {cause}.")
    for each in reasons:
        say(f"{each['id']}  {each['why']}", dim=True)


@command("entities", "entities checkout")
@click.argument("name", required=False)
@options.everything
def entities(app: App, name: str | None, everything: bool) -> None:
    """List the people, services and tools that were mentioned."""
    found = app.entities(name, everything)
    emit([asdict(entity) for entity in found])
    for entity in found:
        about = f"{entity.entity_type}, {count(entity.mention_count, 'mention')}"
        say(one_line(f"{entity.name} ({about}) {entity.context}"))
        for link in entity.relationships:
            if name or link["source"] == entity.key:
                say(f"    {link['source']} {link['relationship_type']} {link['target']}", dim=True)
    if not found:
        say("No entities here.")
