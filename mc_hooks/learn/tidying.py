"""Keeping the store clean. Extraction sees one window; here a model sees related memories together.

Nothing is erased or reworded, so `reopen` or `edit` undoes any of it.
"""

from mc_hooks.base import clock
from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import Json, Memory, fingerprint
from mc_hooks.learn import cutting, excerpt, prompt
from mc_hooks.learn.reply import INTEGER, TEXT, array, fields
from mc_hooks.learn.run import Run
from mc_hooks.memory import statements, tombstones
from mc_hooks.memory.apply import record
from mc_hooks.recall import relevance, scope
from mc_hooks.recall.instructions import Line
from mc_hooks.store import memories, upkeep
from mc_hooks.store.db import Store

DUE = 8
"""A call waits for this many new memories, unless one lacks cues or windows ran side by side."""
_MOST_NEW, _NEAREST, _LINE_BYTES = 30, 6, 2000

_IDS, _TEXTS = array(INTEGER), array(TEXT)
_SCHEMA = fields(
    same=array(fields(keep=INTEGER, others=_IDS)),
    outdated=array(fields(id=INTEGER, by=INTEGER)),
    spent=_IDS,
    lift=_IDS,
    covered=array(fields(id=INTEGER, line=TEXT)),
    cues=array(fields(id=INTEGER, cues=TEXT, commands=_TEXTS, paths=_TEXTS)),
)


def tidy(run: Run) -> None:
    # However much waits, the calls stay in proportion to what the run has learned.
    db, calls_left = run.db, 1 + 2 * len(run.learned) // _MOST_NEW
    for project in filter(run.may_send, upkeep.untidy_projects(db)):
        while calls_left and (new := upkeep.untidied(db, project, _MOST_NEW)):
            saw_each_other = len(new) < 2 or not run.overlapped
            if len(new) < DUE and saw_each_other and not any(_needs_cues(db, m) for m in new):
                break
            calls_left -= 1
            if not _tidy_around(run, project, new):
                return


def _tidy_around(run: Run, project: str | None, new: list[Memory]) -> bool:
    db = run.db
    room = cutting.window_chars(db.settings) * 2 // 3
    nearest = [relevance.related(db, project, f"{m.content} {m.cues}")[:_NEAREST] for m in new]
    ids = [row["id"] for rank in range(_NEAREST) for rows in nearest for row in rows[rank:][:1]]
    near = memories.get_all(db, dict.fromkeys(ids))
    shown: dict[str, Memory] = {}
    for memory in (*new, *near, *upkeep.latest(db, project, 100)):
        if memory.id not in shown and not memory.author and (room > 0 or not shown):
            shown[memory.id] = memory
            room -= len(_line(db, memory, memory in new))
    notes = dict(enumerate(sorted(shown.values(), key=lambda memory: memory.ts), 1))
    said, place = " ".join(m.content for m in new), scope.home_of(db, project)
    lines = excerpt.related_lines(db, place, "claude-code", said, _LINE_BYTES) if place else {}
    data = prompt.sections(
        notes="\n".join(f"{number}. {_line(db, m, m in new)}" for number, m in notes.items()),
        instructions=excerpt.listing_of_lines(lines),
    )
    given = run.ask_aside(f"{prompt.bundled('tidy.md')}\n\n{data}", _SCHEMA)
    with db.transaction():
        if given is None or tombstones.any_forgotten(db, [], list(notes.values())):
            return False
        _apply(db, project, notes, lines, given)
        upkeep.mark_tidied(db, [memory for memory in new if memory.id in shown])
    return True


def _line(db: Store, memory: Memory, is_new: bool) -> str:
    about = [
        clock.day(memory.ts),
        memory.category,
        "the user" if statements.is_users(db, memory) else "the assistant",
        memory.branch,
        not memory.project_id and "every project",
        is_new and "new",
        upkeep.is_fixed(db, memory) and "fixed",
        _needs_cues(db, memory) and "needs cues",
    ]
    return f"({', '.join(each for each in about if each)}) {one_line(memory.content, 600)}"


def _needs_cues(db: Store, memory: Memory) -> bool:
    """It was saved by hand, imported or reworded."""
    is_extracted = any(each.window for each in memories.evidence_of(db, memory.id))
    return not memory.tied and bool(memory.edited or not (is_extracted or memory.cues))


def _apply(
    db: Store, project: str | None, notes: dict[int, Memory], lines: dict[str, Line], given: Json
) -> None:
    def current(number: int | None) -> Memory | None:
        """The note, unless it has changed since it was shown."""
        now = memories.get(db, notes[number].id) if number in notes else None
        is_same = now and now.status == "current" and now.content == notes[number or 0].content
        return now if is_same else None

    def free(number: int | None, heir: Memory | None = None) -> Memory | None:
        """The note, if it may give way: to nothing, or to a memory that reaches as far."""
        memory = current(number)
        if not memory or memory.project_id != project or upkeep.is_fixed(db, memory):
            return None
        if heir and (heir.id == memory.id or not statements.may_replace(db, heir, memory)):
            return None
        return memory

    for item in given.get("cues", []):
        if (memory := current(item.get("id"))) and _needs_cues(db, memory):
            ties = {name: "\n".join(item.get(name, [])) for name in ("commands", "paths")}
            record(db, "cued", memory.id, words=ties | {"cues": item.get("cues", "")})
    for memory in filter(None, map(free, given.get("lift", []))):
        if memory.branch:
            record(db, "landed", memory.id, {"branch": memory.branch})
    for item in given.get("same", []):
        for number in item.get("others", []):
            kept = current(item.get("keep"))
            if kept and (memory := free(number, kept)):
                if kept.branch not in (None, memory.branch):  # It holds on both, so it is wider.
                    if not free(item["keep"]):
                        continue
                    record(db, "landed", kept.id, {"branch": kept.branch})
                # A commitment may give way to anyone's note, which is not the user's for that.
                if not upkeep.is_fixed(db, kept) and memory.category != "commitments":
                    statements.restate(db, kept, memories.evidence_of(db, memory.id))
                record(db, "retired", memory.id, {"into": kept.id})
    for item in given.get("outdated", []):
        later = current(item.get("by"))
        if later and (memory := free(item.get("id"), later)) and memory.ts <= later.ts:
            if later.branch in (None, memory.branch) or not memory.branch:
                statements.replace(db, later.id, memory.id)
            else:  # Memories of two branches never meet, so neither can supersede the other.
                record(db, "retired", memory.id)
        elif later and (kept := current(item.get("id"))) and kept.ts < later.ts:
            memories.add_conflict(db, later.id, fingerprint(kept.content))  # The user decides.
    for memory in filter(None, map(free, given.get("spent", []))):
        if not statements.is_users(db, memory) or memory.branch:
            record(db, "retired", memory.id)
    for item in given.get("covered", []):
        memory, line = free(item.get("id")), lines.get(item.get("line", ""))
        # The user stated a rule although the file was loaded, so the file alone is not enough.
        if memory and line and memory.category != "preferences":
            record(db, "cued", memory.id, words={"covered": line.text})
