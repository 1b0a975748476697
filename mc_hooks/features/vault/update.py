"""Bringing the folder up to date: place what changed, name its notes, then write them.

The first two steps need only the database, so forgotten words leave it even when the folder
cannot be written. Each step leaves marks for the next, so a crash anywhere is made up for.
"""

import os
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, islice
from pathlib import Path

from mc_hooks.base import clock, errorlog
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock, next_in_line
from mc_hooks.base.matching import Phrases
from mc_hooks.base.records import Kind
from mc_hooks.features.vault import notes, routing, tables
from mc_hooks.features.vault.folder import Folder, NotOurs, text_of
from mc_hooks.features.vault.tables import FOLDERS, Note, Topic
from mc_hooks.store import changes as log
from mc_hooks.store import graph, memories
from mc_hooks.store.db import Store

_PATIENCE_SECONDS = 10
_BATCH = 200
"""One transaction takes this many memories or notes, so that other writers get their turn."""


def erase(db: Store, root: str, phrases: Phrases) -> list[str]:
    """Take what was just forgotten out of our notes. Returns the files that still hold its text."""
    with db.transaction():
        for pattern, folder_name in tables.routes(db):
            if phrases.are_in(f"{pattern} {folder_name}"):
                tables.set_route(db, pattern, None)
    advance(db, root, sweep=True).log()
    known = folders(db)
    # What could not be rewritten or removed may have the text in a summary's other words.
    behind = [note.path for note in tables.needing(db, "writing")]
    behind += known[0].strays({note.path for note in tables.all_notes(db)})
    found = [known[0].root / path for path in behind if known[0].is_ours(path)]
    for folder in known:
        files = (folder.root / path for path in folder.paths() if not folder.is_ours(path))
        found += [file for file in files if phrases.are_in(f"{file.name} {text_of(file)}")]
        found += folder.unreadable()
    return sorted(set(map(str, found)))


@dataclass
class Report:
    written: int = 0
    problems: list[str] = field(default_factory=list)

    def failed(self, error: Exception, file: Path) -> None:
        """A note's name has words that may later be forgotten, so it stays out of the error log."""
        if isinstance(error, OSError):
            error = Problem(f"cannot write in {file.parent} ({error.strerror})")
        self.problems.append(f"the vault is behind: {errorlog.explain(error)}")

    def log(self) -> None:
        if self.problems:
            errorlog.record(self.problems[0])


def in_passing(db: Store, root: str) -> Report:
    """Catch up after a write. If another process is waiting to do so, leave it to that one."""
    with next_in_line("vault", timeout=_PATIENCE_SECONDS) as our_turn:
        return _update(db, root, sweep=False) if our_turn else Report()


def advance(db: Store, root: str, *, sweep: bool = False) -> Report:
    """With `sweep`, also look through every folder that has been the vault for stray notes."""
    with lock("vault"):
        return _update(db, root, sweep=sweep)


@dataclass(kw_only=True)
class Rebuilt(Report):
    path: str
    notes: int
    edited: list[str]


def rebuild(db: Store, root: str) -> Rebuilt:
    with db.transaction():
        tables.change_everything(db)
    report, folder = advance(db, root, sweep=True), folders(db)[0]
    edited = sorted(str(folder.root / path) for path in folder.edited())
    return Rebuilt(path=root, notes=len(tables.all_notes(db)), edited=edited, **vars(report))


def folders(db: Store) -> list[Folder]:
    """Return the vault's folder, and then the folders that were the vault earlier."""
    current, *former = tables.roots(db)
    others = [
        root
        for root in former
        if os.path.isdir(root) and not (os.path.isdir(current) and os.path.samefile(root, current))
    ]
    return [Folder(root, db.state("vault-salt") or "") for root in (current, *others)]


def _update(db: Store, root: str, *, sweep: bool) -> Report:
    report = Report()
    with db.transaction():
        untidy = tables.begin(db, root)
    folder, *former = folders(db)
    unusable = _prepare(db, folder)
    _place(db)
    left = _name(db, folder)
    if unusable:
        report.failed(unusable, folder.root)
    else:
        if sweep or untidy:
            left = folder.strays({note.path for note in tables.all_notes(db)})
        removed = _remove(folder, left, report)
        while _write(db, folder, report):
            _name(db, folder)
        if removed:
            tables.set_tidy(db)
    if sweep or (untidy and not unusable):  # The old notes stay until there are new ones.
        for old in former:
            _remove(old, old.strays(set()), report)
    return report


def _prepare(db: Store, folder: Folder) -> Exception | None:
    """Make the folder if it is missing. Returns why it cannot be used, if so."""
    try:
        if not folder.root.is_dir():
            folder.root.mkdir(mode=0o700, parents=True)
            tables.set_need(db, tables.all_notes(db), "naming")
    except OSError as error:
        return Problem(f"cannot make the folder {folder.root} ({error.strerror}). Check vault-dir.")
    writable = os.access(folder.root, os.R_OK | os.W_OK | os.X_OK)
    return None if writable else Problem(f"{folder.root} is read-only. Check vault-dir.")


def _place(db: Store) -> None:
    """Follow the change log: list each changed memory in its notes, and mark those notes."""
    cursor = log.Cursor(db, "vault")
    routes, ids = tables.routes(db), dict[str, None]()
    with db.transaction() as work:
        for kind, subject in cursor.changed():
            ids |= dict.fromkeys(_affected_by(db, kind, subject))
            work.let_others_write()
    waiting = iter(ids)
    while batch := list(islice(waiting, _BATCH)):
        # A person's regular expression may be slow, so it runs outside the transaction.
        topics = {id_: _topics(db, id_, routes) for id_ in batch}
        with db.transaction():
            for id_ in batch:
                tables.place(db, id_, topics[id_])
    with db.transaction():
        cursor.move()


def _affected_by(db: Store, kind: Kind, subject: str) -> list[str]:
    """Mark the notes that a change alters, and return the memories that it may move."""
    match kind:
        case "extracted" | "pinned" | "unpinned" | "located":
            return []
        case "joined" | "named":
            return tables.touch_project(db, subject)
        case "aliased":
            named, origins = tables.of_merged_entities(db)
            return named + [id_ for each in origins for id_ in _affected_by(db, "mentioned", each)]
        case "mentioned" | "redacted" | "described":
            tables.touch(db, subject)
            return tables.said_in(db, subject) if kind == "described" else []
    ids = sorted(memories.all_ids(db, subject))
    for id_ in ids if kind in ("reworded", "undone", "retracted", "forgotten") else ():
        tables.drop_summaries(db, id_)
    # A rival's line points to this memory, and a retracted one leaves only its claims in the log.
    claims = log.about(db, ids, "replaced") if kind == "retracted" else []
    rivals = {rival for id_ in ids for rival in memories.rival_ids(db, id_)}
    return [*ids, *sorted(rivals), *(memories.main_id(db, c.data["other"]) for c in claims)]


def _topics(db: Store, id_: str, routes: list[routing.Route]) -> list[Topic]:
    """Return the notes that should list this memory."""
    if not (memory := tables.shown(db, id_)):
        return []
    project, folder = memory.project_id or "", FOLDERS["session"]
    topics = [
        Topic("session", session, folder)
        if session
        else Topic("day", f"{clock.day(ts)} {project}", folder)
        for session, ts in tables.occasions(db, memory) or [(None, memory.ts)]
    ]
    if memory.status == "current":
        topics += [Topic("entity", key, FOLDERS["entity"]) for key in graph.of_memory(db, id_)]
        to = routing.destination(routes, memory.content, memory.category, memory.importance)
        topics += [Topic("digest", project, to.folder)] if to.folder else []
    return topics


def _name(db: Store, folder: Folder) -> list[str]:
    """Name the notes. Return their old paths, which may hold forgotten words and aren't stored."""
    left: list[str] = []
    while batch := tables.needing(db, "naming", _BATCH):
        headed = [notes.headed(db, note) for note in batch]
        with db.transaction():
            tables.set_need(db, batch, "writing")
            for note, wanted in zip(batch, headed, strict=True):
                now = wanted and replace(wanted, name=_free_name(db, folder, note, wanted.name))
                if not now:
                    tables.drop(db, note)
                elif now != note:
                    tables.rename(db, now)
                if note.name and not (now and now.name == note.name):
                    left.append(note.path)
    return left


def _free_name(db: Store, folder: Folder, note: Note, wanted: str) -> str:
    """Return a name that is unique in the vault in any letter case, so that wikilinks find it."""
    return next(
        name
        for name in (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
        if name == note.name
        or (not tables.is_taken(db, name, note) and folder.is_free(f"{note.folder}/{name}.md"))
    )


def _write(db: Store, folder: Folder, report: Report) -> bool:
    """Write the notes. Return whether one needs a new name, because a person's file has it."""
    done, displaced = [], []
    for note in tables.needing(db, "writing"):
        try:
            report.written += folder.write(note.path, partial(notes.render, db, note))
            done.append(note)
        except NotOurs:
            displaced.append(note)
            errorlog.record(
                "a note in the vault was edited by hand. It is left alone, and goes on in a new "
                "file beside it. `mc-hooks vault rebuild` lists such files."
            )
        except (OSError, Problem) as error:
            report.failed(error, folder.root / note.path)
    with db.transaction():
        tables.set_need(db, done, None)
        for note in displaced:
            tables.rename(db, replace(note, name=""))
        tables.set_need(db, displaced, "naming")
    return bool(displaced)


def _remove(folder: Folder, paths: list[str], report: Report) -> bool:
    """Returns whether all went well."""
    before = len(report.problems)
    for path in paths:
        try:
            folder.remove(path)
        except (OSError, Problem) as error:
            report.failed(error, folder.root / path)
    return len(report.problems) == before
