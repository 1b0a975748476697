"""Moving in from other memory tools. Each tool has a module that only reads its store.

A model wrote what they hold, so it is trusted like Claude's words.
"""

import os
import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from mc_hooks.base import clock, off
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import one_line
from mc_hooks.base.project import Place, here, is_windows_path
from mc_hooks.base.records import Evidence, Json, Memory, bare, fingerprint, stable_id
from mc_hooks.features.sync.importers import auto_memory, claude_mem, contents, mait_code, outline
from mc_hooks.features.sync.importers.contents import Contents, Item, Mention, Note, Summary
from mc_hooks.memory import statements
from mc_hooks.memory.apply import record
from mc_hooks.memory.corrections import MAX_CHARS
from mc_hooks.memory.summaries import describe
from mc_hooks.store import changes as log
from mc_hooks.store import erase, memories, projects, sessions
from mc_hooks.store.db import Store
from mc_hooks.store.sessions import Capsule

OFF, FORGOTTEN = "switched off", "forgotten or changed here"

_KNOWN = "already here"
_CONFIDENCE = 0.6
_TITLE_CHARS = 300
_ROOM = MAX_CHARS - _TITLE_CHARS - len(": ")
_PART = re.compile(
    "|".join(rf"\S.{{0,{_ROOM - 1}}}(?={end})" for end in (r"\Z", r"\n\n", r"\n", r"\s", "")),
    re.DOTALL,
)
"""As much of a note as fits in one memory, up to the best place for a break."""


class Tool(Protocol):
    """A module in this package."""

    NAME: str

    def usual_place(self) -> Path: ...

    def is_at(self, path: Path) -> bool:
        """Return whether there seems to be a store, without opening it."""

    def read(self, path: Path) -> Contents: ...


TOOLS: dict[str, Tool] = {tool.NAME: tool for tool in (claude_mem, mait_code, auto_memory)}


def read(name: str, given: str | None) -> tuple[Path, Contents]:
    """Read a tool's store, from its usual place unless another is given."""
    tool = TOOLS[name]
    path = Path(os.path.abspath(os.path.expanduser(given))) if given else tool.usual_place()
    if not tool.is_at(path):
        raise Problem(f"there is no {name} store at {path}. Give its file or folder as PATH.")
    return path, tool.read(path)


def hints() -> list[str]:
    """Return a sentence for each store that is in its usual place."""
    return [
        f"Found {name} at {path}: `mc-hooks import --from {name}` takes what is new in it."
        for name, tool in TOOLS.items()
        if tool.is_at(path := tool.usual_place())
    ]


class LeftOut(Exception):
    """An item is not imported, for the reason given."""


class Homes:
    def __init__(self, db: Store) -> None:
        self._db, self._here = db, here()
        self._found: dict[tuple[str, str | None], str | None] = {}

    def of(self, item: Item) -> str | None:
        """Return an item's project, or None for a global one. Call it in a transaction."""
        project = None
        if item.project:
            key = item.project, sessions.project_of(self._db, item.session or "")
            if key not in self._found:
                self._found[key] = self._register(*key)
            if not (project := self._found[key]):
                raise LeftOut(OFF)
        if item.session and item.ts <= off.until(item.session):
            raise LeftOut(OFF)
        if item.ts <= erase.cutoff(self._db, item.session or "", project):
            raise LeftOut(FORGOTTEN)
        return project

    def _register(self, given: str, of_session: str | None) -> str | None:
        """Return None if the project is switched off."""
        db = self._db
        if os.path.isabs(given) or is_windows_path(given):
            return self._at(Place(given))
        name = self._db.mask.text(given)
        named = projects.with_name(db, name)
        if of_session in named:
            return None if projects.is_off(db, of_session) else of_session
        if self._here.name == name and (self._here.git or projects.find(db, self._here)):
            return self._at(self._here)
        if name in self._names_switched_off or any(projects.is_off(db, each) for each in named):
            return None
        return named[0] if len(named) == 1 else projects.register_name(db, name)

    def _at(self, place: Place) -> str | None:
        if projects.is_off(self._db, place) or projects.why_held_back(self._db, place):
            return None
        return projects.register(self._db, place)

    @cached_property
    def _names_switched_off(self) -> set[str]:
        """A project that was always switched off is not in the store."""
        listed = map(os.path.expanduser, self._db.settings.texts("disabled-projects"))
        places = [self._here, *map(Place, [*listed, *contents.all_folders()])]
        return {place.name for place in places if projects.is_off(self._db, place)}


@dataclass
class Moved:
    memories: int = 0
    unverified: int = 0
    """Of those memories, the ones that are not recalled until the user confirms them."""
    sessions: int = 0
    entities: int = 0
    relationships: int = 0
    projects: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    """How many of the memories each project gets, by its name."""
    left_out: dict[str, int] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not (self.memories or self.sessions or self.entities or self.relationships)


def move_in(
    db: Store,
    tool: str,
    contents: Contents,
    *,
    preview: bool = False,
    on_note: Callable[[], object] = lambda: None,
) -> Moved:
    """Store what is new. A preview only counts, but registers projects: give it a scratch store."""
    if off.disabled():
        raise Problem("nothing was imported: MC_HOOKS_DISABLE is set")
    mover, left_out = _Mover(db, tool, preview), Counter(contents.left_out)
    with db.transaction() as work:
        for note in contents.notes:
            try:
                mover.add_note(note)
            except LeftOut as reason:
                left_out[str(reason)] += 1
            on_note()
            work.let_others_write()
        for mention in contents.mentions:
            with suppress(LeftOut):
                mover.add_mention(mention)
            work.let_others_write()
        for summary in contents.summaries:
            with suppress(LeftOut):
                mover.add_summary(summary)
            work.let_others_write()
    mover.moved.left_out, mover.moved.projects = dict(left_out), dict(mover.moved.projects)
    return mover.moved


class _Mover:
    def __init__(self, db: Store, tool: str, preview: bool) -> None:
        self._db, self._tool, self._preview = db, tool, preview
        self._homes, self._mask, self._pinned = Homes(db), db.mask, memories.pinned(db)
        self._seen: set[tuple[str | None, str | None, str]] = set()
        self.moved = Moved()

    def add_note(self, note: Note) -> None:
        """Each note has an origin of its own, by which a later import finds what became of it."""
        project = self._homes.of(note)
        if not (texts := self._texts(note)):
            raise LeftOut("empty or private")
        keys = [note.key or f"{note.title} {note.text}", *(f" {text}" for text in note.earlier)]
        origins = [self._origin(note, f"{note.branch} {key}") for key in keys]
        before = [(m, origin) for origin in origins for m in memories.from_window(self._db, origin)]
        if any(self._was_acted_on(memory) for memory, _ in before):
            raise LeftOut(FORGOTTEN)
        stored = {fingerprint(memory.content) for memory, _ in before}
        new = [text for text in texts if fingerprint(text) not in stored]
        new = [text for text in new if self._is_new(text, project, note.branch)]
        for memory, origin in [] if self._preview else before:
            if fingerprint(memory.content) not in map(fingerprint, texts):  # It was rewritten.
                now = log.new(self._db, "retracted", memory.id).clock
                record(self._db, "retracted", memory.id, {"window": origin, "before": now})
        if not new:
            raise LeftOut(_KNOWN)
        for text in new:
            # What is left over from a long note would open sessions only because it is short.
            is_scrap = 2 * len(text) < max(map(len, texts))
            self._keep(replace(note, importance=1) if is_scrap else note, text, project, origins[0])

    def add_mention(self, mention: Mention) -> None:
        project, origin = self._homes.of(mention), self._origin(mention, f"entity {mention.key}")
        if log.about(self._db, [origin]):
            return
        self.moved.entities += "entities" in mention.extraction
        self.moved.relationships += "relationships" in mention.extraction
        if not self._preview:
            masked = self._mask.json(mention.extraction, MAX_CHARS)
            statements.mention(self._db, masked, origin=origin, project=project, ts=mention.ts)

    def add_summary(self, summary: Summary) -> None:
        """Store a summary, unless the session has a later one, or one that was forgotten."""
        db, project = self._db, self._homes.of(summary)
        session = self._mask.text(summary.session)
        masked = self._mask.json(summary.parts).items()
        parts: Json = {name: line for name, text in masked if (line := one_line(text, MAX_CHARS))}
        known = sessions.read(db, session)
        known_until = max(known.written.through, known.forgotten_until)
        if not parts or summary.ts <= known_until or known.times_scrubbed:
            return
        self.moved.sessions += 1
        if self._preview:
            return
        if not known.capsule:
            sessions.save(db, Capsule(session, summary.started, project=project, agent=self._tool))
        describe(db, session, sessions.Written(summary.ts, **parts))

    def _texts(self, note: Note) -> list[str]:
        """A note that is too long for one memory becomes several, each with the title."""
        title = one_line(self._mask.text(note.title), _TITLE_CHARS).rstrip(".:")
        whole = self._mask.text(note.text).strip()
        entries = list(outline.entries(whole)) if len(whole) > _ROOM else []
        texts = []
        for part in _PART.finditer(whole):
            at = bisect(entries, part.start(), key=lambda entry: entry.end)
            above = entries[at].context if part.start() and entries[at:] else ""
            above = one_line(above, _TITLE_CHARS // 2)
            label = f"{one_line(title, _TITLE_CHARS // 2 - 2)}: {above}" if above else title
            has_label = not bare(label) or f"{bare(part[0])} ".startswith(f"{bare(label)} ")
            texts.append(part[0] if has_label else f"{label.lstrip(': ')}: {part[0]}")
        return [text.strip() for text in texts or [title] if bare(text)]

    def _origin(self, item: Item, key: str) -> str:
        return stable_id(self._tool, item.project or "", self._mask.text(key))

    def _was_acted_on(self, memory: Memory) -> bool:
        is_marked = memory.edited or memory.closed or memory.id in self._pinned
        return bool(is_marked or memory.status != "current")

    def _is_new(self, text: str, project: str | None, branch: str | None) -> bool:
        """A text that was ever here gets no more evidence, which could undo a correction."""
        same = [m for m in memories.saying(self._db, text) if m.project_id in (None, project)]
        known = any(m.status != "current" or _covers(m, project, branch) for m in same)
        is_repeat = (key := (project, branch, fingerprint(text))) in self._seen
        self._seen.add(key)
        return not (known or is_repeat)

    def _keep(self, note: Note, text: str, project: str | None, origin: str) -> None:
        # Only the user's own words make a preference or a global memory that is recalled.
        verified = bool(project) and note.category != "preferences"
        item = {
            "content": text,
            "scope": "branch" if note.branch else "project",  # With no project, this is global.
            "importance": note.importance,
            "confidence": _CONFIDENCE,
            "entities": self._mask.json(note.entities),
        }
        evidence = Evidence(
            ts=min(note.ts, clock.now()),
            extractor=self._tool,
            verified=verified,
            speaker="assistant",
            session=self._mask.json(note.session),
            window=origin,
        )
        branch = self._mask.json(note.branch)
        if self._preview or statements.keep(
            self._db, note.category, item, evidence, project, branch
        ):
            self.moved.memories += 1
            self.moved.unverified += not verified
            self.moved.projects[projects.name_of(self._db, project) or "(global)"] += 1


def _covers(memory: Memory, project: str | None, branch: str | None) -> bool:
    """An unverified global memory is never recalled, so it does not stand in for a project's."""
    return memory.branch in (None, branch) and (memory.verified or memory.project_id == project)
