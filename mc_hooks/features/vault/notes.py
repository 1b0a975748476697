"""What each kind of note is called, and what it says."""

from collections import defaultdict
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from mc_hooks.base import clock
from mc_hooks.base.phrases import joined
from mc_hooks.base.records import Json, Memory
from mc_hooks.features.vault import routing, tables
from mc_hooks.features.vault.markdown import document, file_name, inline, link, shortened, slug
from mc_hooks.features.vault.tables import Note
from mc_hooks.store import graph, projects, sessions
from mc_hooks.store.db import Store

TYPES = {
    "decisions": "decision", "preferences": "preference", "commitments": "commitment",
    "lessons": "lesson", "procedures": "lesson", "bugs_fixed": "lesson",
    "milestones": "milestone", "facts": "fact",
}  # fmt: skip
STABLE = "Stable across sessions"
CRITICAL = "Critical"
CHANGED = "What changed"
OPEN = "Open commitments"
_RELATIONSHIPS, _PAST = "Relationships", "No longer current"
_SECTION_OF = {
    "decision": "Decisions", "preference": "Preferences", "lesson": "Lessons",
    "commitment": "Action Items", "milestone": "Milestones", "project": "Project", "fact": "Facts",
}  # fmt: skip
_ORDER = (STABLE, CRITICAL, "Notable", CHANGED, OPEN, *_SECTION_OF.values(), _RELATIONSHIPS, _PAST)
_TITLE_CHARS = 80
_SOURCES_LINKED = 3
_RELATIONSHIP_SCORE = "[relationship|c=0.80|i=0.30]"  # The model does not score relationships.


class _About(NamedTuple):
    project: str | None = None
    day: str | None = None
    source: str = "mc-hooks"
    opening: str = ""
    topics: tuple[str, ...] = ()


def headed(db: Store, note: Note) -> Note | None:
    """Return the note with its preferred name and its title, or None if it is empty."""
    entity = graph.profile(db, note.subject) if note.kind == "entity" else None
    if tables.is_empty(db, note) and not (entity and note.page == 1):
        return None
    project, day, *_ = _about(db, note)
    tag = ""
    match note.kind:
        case "session":
            title = shortened(_session_title(db, note), _TITLE_CHARS) or "Session"
            name = f"{day}-{slug(title) or 'session'}"
        case "day":
            title = f"Remembered for {project or 'every project'}"
            name = f"{day}-{slug(project or 'global') or 'project'}-remembered"
        case "entity":
            title, tag = (entity.name, entity.type) if entity else (note.subject, "unknown")
            name = file_name(title) or "entity"
        case "digest":
            label = note.folder.rpartition("/")[2]
            title = f"{label[0].upper()}{label[1:]} for {project or 'every project'}"
            name = f"{slug(project or 'global') or 'project'}-{slug(label)}"
        case _:
            name, title = note.subject, f"Reflection {note.subject}"
    if note.page > 1:
        name, title = f"{name}-part-{note.page}", f"{title} (part {note.page})"
    return replace(note, name=name, title=title, tag=tag)


def render(db: Store, note: Note) -> str:
    lines = tables.lines(db, note)
    if note.kind != "reflection":
        lines.sort(key=lambda line: -(line[0].ts if note.kind == "digest" else line[0].importance))
    listed = [memory for memory, _ in lines]
    linked = tables.linked(db, {id_ for m in listed for id_ in (m.id, m.superseded_by) if id_})
    about = _about(db, note)
    sections = defaultdict(list, {_RELATIONSHIPS: _relationships(db, note)})
    for memory, section in lines:
        type_ = _type_of(memory, linked.get(memory.id, []))
        if note.kind == "digest":
            section = "Critical" if memory.importance >= routing.CRITICAL else "Notable"
        elif memory.status != "current" and section != CHANGED:
            section = _PAST
        details = _details(note, about.project, memory, linked)
        line = f"- {_statement(memory, type_)}\n  {details}"
        sections[section or _SECTION_OF[type_]].append(line)
    body = [f"## {name}\n\n" + "\n".join(sections[name]) for name in _ORDER if sections[name]]
    title = f"# {inline(note.title)}"
    return document(_properties(note, about, listed), [title, about.opening, *body])


def _about(db: Store, note: Note) -> _About:
    if note.kind == "session" and (capsule := sessions.get(db, note.subject)):
        project = projects.name_of(db, capsule.project)
        written = sessions.read(db, capsule.id).written
        parts = written.parts().items()
        told = "\n>\n".join(_paragraph(f"{name.title()}: {text}") for name, text in parts)
        return _About(
            project,
            clock.day(capsule.opened),
            capsule.agent or "session",
            opening=told if note.page == 1 else "",
            topics=tuple(filter(None, map(slug, written.topics))),
        )
    if note.kind == "day":
        day, _, project = note.subject.partition(" ")
        return _About(projects.name_of(db, project), day, "remember")
    if note.kind == "digest":
        return _About(projects.name_of(db, note.subject))
    if note.kind == "entity" and note.page == 1 and (entity := graph.profile(db, note.subject)):
        opening = entity.context and _paragraph(entity.context)
        return _About(entity.project, clock.day(entity.first_seen), opening=opening)
    if note.kind == "reflection" and (record := tables.reflection(db, note.subject)):
        period = f"From {clock.day(record.since)} to {clock.day(record.until)}"
        summary = record.summary and f", as a model summed it up:\n\n{_paragraph(record.summary)}"
        return _About(day=clock.day(record.until), opening=period + (summary or "."))
    return _About()


def _properties(note: Note, about: _About, listed: list[Memory]) -> Json:
    current = [memory for memory in listed if memory.status == "current"]
    names = sorted(filter(None, {about.project, *(memory.project for memory in listed)}))
    created = about.day or clock.day(min((memory.ts for memory in listed), default=0))
    kind = {"day": "remembered", "digest": slug(note.folder)}.get(note.kind, note.kind)
    types = sorted({TYPES[memory.category] for memory in current})
    return {
        "title": note.title,
        "priority": max((memory.importance for memory in current), default=1),
        "source": about.source,
        "created": date.fromisoformat(created),
        "tags": list(dict.fromkeys([kind, *(about.topics or types)])),
        "project": names[0] if len(names) == 1 else names,
        "session": note.kind == "session" and note.subject,
        "type": note.tag,
    }


def _relationships(db: Store, note: Note) -> list[str]:
    def named(key: str) -> str:
        found = tables.first_page(db, "entity", key)
        return link(found.name, found.title) if found else inline(key)

    def said(source: str, type_: str, target: str, context: str = "") -> str:
        sentence = f"{named(source)} {inline(type_.replace('_', ' '))} {named(target)}"
        return joined(": ", sentence, inline(context))

    if (note.kind, note.page) == ("session", 1):
        found = tables.relationships_from(db, note.subject)
        return [f"- {_RELATIONSHIP_SCORE} {said(*each)}" for each in found]
    if (note.kind, note.page) == ("entity", 1):
        return [f"- {said(*each)}" for each in tables.relationships_of(db, note.subject)]
    return []


def _statement(memory: Memory, type_: str) -> str:
    if memory.status != "current":
        return f"~~{inline(memory.content)}~~"
    scores = f"c={memory.confidence:.2f}|i={memory.importance / 10:.2f}"
    return f"[{type_}|{scores}] {inline(memory.content)}"


def _details(note: Note, project: str | None, memory: Memory, linked: dict[str, list[Note]]) -> str:
    """Return a memory's second line: its id, scope, sessions, state and entities."""
    is_source = note.kind in ("session", "day")
    others = linked.get(memory.id, [])
    where = joined("@", memory.project or "global", memory.branch)
    fate = ""
    if memory.status == "superseded":
        successor = _sources(linked.get(memory.superseded_by or "", []))[:1]
        fate = " in ".join(["replaced", *(link(n.name) for n in successor if n.id != note.id)])
    elif memory.status != "current":
        since = memory.closed if memory.status == "done" else memory.retired
        fate = f"{memory.status} on {clock.day(since or memory.ts)}"
    is_given = where == (project or "global") and note.kind not in ("entity", "reflection")
    return joined(
        " · ",
        inline(f"`{memory.id}`"),
        "" if is_given else inline(where),
        "" if is_source else ", ".join(link(n.name) for n in _sources(others)[-_SOURCES_LINKED:]),
        fate,
        inline(f"stale: {memory.stale}") if memory.stale else "",
        inline(memory.renamed or ""),
        ", ".join(link(n.name, n.title) for n in others if n.kind == "entity" and n.id != note.id),
    )


def _sources(notes: list[Note]) -> list[Note]:
    return [note for note in notes if note.kind != "entity"]


def _type_of(memory: Memory, notes: list[Note]) -> str:
    type_ = TYPES[memory.category]
    return "project" if type_ == "fact" and any(note.tag == "project" for note in notes) else type_


def _paragraph(text: str) -> str:
    """A quotation that cannot be taken for a heading, a list or a block of code."""
    line = inline(text)
    opens_a_block = line.startswith(("#", "-", "*", "+", ">", "[", "```", "$$"))
    return f"> \\{line}" if opens_a_block else f"> {line}"


def _session_title(db: Store, note: Note) -> str:
    """Return the title of the session's summary, else the agent's title, else a memory's text."""
    session = sessions.read(db, note.subject)
    if session.written.title:
        return session.written.title
    capsule = session.capsule
    if capsule and capsule.intent and not tables.has_forgotten(db, capsule.id):
        return capsule.intent
    current = [memory for memory, _ in tables.lines(db, note) if memory.status == "current"]
    # The first of the top tier, so that the note seldom changes its name as the session goes on.
    top = max(current, key=lambda memory: routing.tier(memory.importance), default=None)
    return top.content if top else ""
