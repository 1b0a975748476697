"""What the recall hook answers at each moment of a session, for any agent."""

import os
import time

from mc_hooks.agents import Agent, Answer, Event
from mc_hooks.base import detach, off, paths, project, switch
from mc_hooks.hooks import notices
from mc_hooks.hooks.event import sessions
from mc_hooks.recall import outdated, toolindex
from mc_hooks.recall.injected import Context
from mc_hooks.recall.moments import Recall
from mc_hooks.store import projects
from mc_hooks.store.db import peek

_SECONDS_BETWEEN_MIGRATIONS = 300


def to(agent: Agent, event: Event) -> Answer:
    place = project.of_session(event.project_dir, event.cwd or os.getcwd())
    if event.session and off.until(event.session) == off.FOR_EVER:
        return Answer()
    if switch.is_off(place):
        return _mark_as_off(event)
    answer = Answer()
    context = Context(event.session, event.subagent)
    if event.context_is_new:
        context.clear()
    if "opening" in event.moments:
        answer.warning = notices.start_session(event)
    elif "prompt" in event.moments:
        answer.warning = notices.new_faults(event.session)
    if not (db := peek()):
        _have_store_migrated()
        return answer
    try:
        if projects.is_off(db, place):  # The store knows the project's other folders.
            return _mark_as_off(event)
        if "consent" in event.moments:
            answer.subject = notices.subject(db, event.fields.get("tool_input.id", ""))
            return answer
        before = context.holds()
        if toolindex.Index().guards:
            from mc_hooks.hooks import guarding

            if reason := guarding.serve(event, Recall(db, place)):
                return Answer(reason, holds=True)
        # Other kinds of subagent, such as Explore and Plan, may start without instruction files.
        kind = event.fields.get("agent_type") if event.subagent else None
        reader = agent.NAME if kind in (None, "general-purpose") else ""
        for moment in event.moments:
            here = Recall(db, place, context.holds(), reader)
            text = _serve(moment, agent, event, here, context)
            answer.text = f"{answer.text}\n{text}".strip()
        if "prompt" in event.moments:
            answer.text = f"{outdated.tell(db, place, context, event.name)}\n{answer.text}".strip()
        answer.notice = notices.line(db, place, event, context.holds() - before)
    finally:
        db.close()
    return answer


def _have_store_migrated() -> None:
    """Start the worker, but not at every hook: a migration may be slow, or keep failing."""
    started = paths.home("migration-started")
    last = os.path.getmtime(started) if os.path.exists(started) else 0
    is_due = abs(time.time() - last) > _SECONDS_BETWEEN_MIGRATIONS
    if is_due and os.path.exists(paths.home("memory.db")):
        open(started, "wb").close()
        detach.start("mc_hooks.worker")


def _mark_as_off(event: Event) -> Answer:
    for session in sessions(event.fields):
        off.mark(session, for_ever=False)
    return Answer()


def _serve(moment: str, agent: Agent, event: Event, here: Recall, context: Context) -> str:
    if moment == "opening":
        notes = here.opening(event.session, event.source)
    elif moment == "subagent":
        notes = here.subagent(context.latest_tasks())
    elif moment == "task":
        context.record_task(here.task(event.fields.get("tool_input.prompt", "")))
        return ""
    elif moment == "prompt":
        notes = here.prompt(event.prompt, lambda: agent.last_turn(event), event.session)
    elif moment == "failure":
        notes = here.failure(event.error)
    elif moment in ("guard", "end"):
        return ""
    else:
        hits = toolindex.Index().hits(event.command, event.file)
        if hits <= context.holds():
            return ""
        notes = here.command(event.command) if event.command else here.file(event.file)
        context.record_look_up(hits)
    notes.record(context, event.name)
    return notes.text
