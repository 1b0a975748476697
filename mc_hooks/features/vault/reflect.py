"""The weekly reflection: what held, what changed and what is open, under a model's summary."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

from mc_hooks.base import clock
from mc_hooks.base.locks import lock
from mc_hooks.base.phrases import dollars, joined
from mc_hooks.base.records import Memory, stable_id
from mc_hooks.features.vault import markdown, root, routing, tables, update
from mc_hooks.features.vault.notes import CHANGED, CRITICAL, OPEN, STABLE
from mc_hooks.features.vault.tables import Reflection
from mc_hooks.learn import calls, prompt
from mc_hooks.learn.backends.protocol import CallFailed, Request
from mc_hooks.learn.reply import after_thinking
from mc_hooks.learn.run import Run
from mc_hooks.store import memories
from mc_hooks.store.db import Store

_SENT_LINES = 40
"""The most lines of each section that the model is shown."""
_SENT_CHARS = 300
_SUMMARY_CHARS = 1500
_REPLY_TOKENS = 200


@dataclass
class Findings:
    record: Reflection
    sections: dict[str, list[Memory]]
    path: str | None = None
    """The note, once it is written."""
    problems: list[str] = field(default_factory=list)


def gather(db: Store, days: int) -> Findings:
    """This week's reflection. It has the stored summary if the same things were found before."""
    today = date.today()
    since = clock.midnight(date.fromordinal(today.toordinal() - days))
    found: dict[str, dict[str, Memory]] = {STABLE: {}, CRITICAL: {}, CHANGED: {}, OPEN: {}}
    for memory in tables.to_reflect_on(db, since):
        dates = {clock.day(ts) for _, ts in tables.occasions(db, memory) if ts >= since}
        replaced = [old for old in memories.replaced_by(db, memory.id) if tables.shown(db, old.id)]
        is_notable = any(each.importance >= routing.NOTABLE for each in (memory, *replaced))
        if memory.status == "current" and memory.category == "commitments":
            found[OPEN][memory.id] = memory
        elif is_notable and ((replaced and dates) or memory.status == "done"):
            found[CHANGED] |= {each.id: each for each in (memory, *replaced)}
        elif memory.status == "current" and memory.importance >= routing.NOTABLE and len(dates) > 1:
            found[STABLE][memory.id] = memory
        elif memory.status == "current" and memory.importance >= routing.CRITICAL and dates:
            found[CRITICAL][memory.id] = memory
    sections = {name: list(members.values()) for name, members in found.items()}
    basis = stable_id(
        str(days),
        *(name + m.id + m.status + m.content for name in sections for m in sections[name]),
    )
    week = today.strftime("%G-W%V")
    stored = tables.reflection(db, week)
    same = stored if stored and stored.basis == basis else None
    return Findings(same or Reflection(week, since, clock.now(), basis), sections)


def reflect(run: Run, days: int, confirm: Callable[[str], bool]) -> Findings:
    """Write the note. `confirm` is asked before a call that would pass today's budget."""
    db = run.db
    with lock("reflect"):
        asked = gather(db, days)
        summary = _summarise(run, asked, confirm) if asked.record.summary is None else None
        with db.transaction():
            findings = gather(db, days)
            record = findings.record
            if summary is not None and record.basis == asked.record.basis:
                record.summary = summary
            elif summary is not None:  # Something in it may have been forgotten meanwhile.
                run.stopped = "The memories changed while the model was writing."
            lines = {m.id: name for name, members in findings.sections.items() for m in members}
            tables.save_reflection(db, record, lines)
    findings.problems = update.advance(db, root(db)).problems
    if (note := tables.first_page(db, "reflection", record.week)) and not findings.problems:
        findings.path = f"{root(db)}/{note.path}"
    if cause := run.error or run.stopped:
        again = "There is no summary yet: run `mc-hooks reflect` again."
        findings.problems.append(f"{cause.rstrip('.')}. {again}")
    return findings


def _summarise(run: Run, findings: Findings, confirm: Callable[[str], bool]) -> str | None:
    listing = "\n\n".join(
        "\n".join([f"{name}:", *lines[:_SENT_LINES]])
        for name, members in findings.sections.items()
        if (lines := [_line(memory) for memory in members if run.may_send(memory.project_id)])
    )
    if not listing or not run.backend.is_model:
        return None
    text = f"{prompt.bundled('reflect.md')}\n\n{prompt.sections(known=listing)}"
    cost = run.backend.price((round(len(text) / calls.CHARS_PER_TOKEN), _REPLY_TOKENS))
    if not run.confirmed and cost > max(0, calls.left_today(run.db)):
        run.confirmed = confirm(
            f"Write a summary with {run.backend.describe()}? "
            f"That is about {dollars(cost)}, more than is left of today's budget."
        )
        if not run.confirmed:
            run.stopped = "The summary would pass today's budget."
            return None
    try:
        reply = run.ask(Request(text))
    except CallFailed as failure:
        run.error = str(failure)
        return None
    prose = after_thinking(reply.text).strip()
    if reply.cut_off or prose.startswith(("{", "[", "```")):
        return ""  # It was paid for, and asking again would give the same.
    return markdown.flat(run.db.mask.text(prose, _SUMMARY_CHARS))


def _line(memory: Memory) -> str:
    state = {"superseded": "replaced", "current": ""}.get(memory.status, memory.status)
    about = joined(", ", memory.project or "every project", clock.day(memory.ts), state)
    return f"- {markdown.shortened(memory.content, _SENT_CHARS)} ({markdown.flat(about)})"
