"""mait-code: extracted memories with a scope, and one graph of entities for all projects."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mc_hooks.base import clock, files
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import branch_or_none
from mc_hooks.base.records import ENTITY_TYPES, Json, bare
from mc_hooks.features.sync.importers.contents import (
    Contents,
    Mention,
    Note,
    file_at,
    read_tables,
    text_of,
)

NAME = "mait-code"

_FILE = "memory.db"
_TABLES = {
    "memory_entries": {"id", "content", "entry_type", "importance", "created_at"},
    "memory_entities": set(),
    "memory_relationships": set(),
}
_CATEGORIES = {
    "preference": "preferences",
    "decision": "decisions",
    "procedure": "procedures",
    "insight": "lessons",
    "event": "milestones",
    "task": "commitments",
}
_MAX_IMPORTANCE = 7
"""What the user saves here on purpose has 8, and must outrank another tool's notes."""


def usual_place() -> Path:
    folder = os.environ.get("MAIT_CODE_DATA_DIR") or "~/.claude/mait-code-data"
    return Path(os.path.expanduser(folder))


def is_at(path: Path) -> bool:
    return os.path.isfile(file_at(path, _FILE))


def read(path: Path) -> Contents:
    file = file_at(path, _FILE)
    entries, entities, relationships = read_tables(file, NAME, _TABLES)
    aliases = _aliases(file.with_name("project-aliases.json"))
    replaced = defaultdict(list)
    for row in entries:
        replaced[row.get("superseded_by")].append(row)
    contents = Contents()
    for row in entries:
        if row.get("superseded_by") or row.get("superseded_at"):
            contents.left_out["superseded"] += 1
        elif (ts := _time(row["created_at"])) is None:
            contents.left_out["without a date"] += 1
        else:
            contents.notes.append(_note(row, ts, aliases, _history(row, replaced)))
    contents.mentions = list(_mentions(entities, relationships, contents.notes))
    return contents


def _note(row: Json, ts: int, aliases: Json, earlier: list[str]) -> Note:
    project, scope = text_of(row.get("project")), row.get("scope", "global")
    project = text_of(aliases.get(project)) or project or "unknown-project"
    importance = row["importance"] if isinstance(row["importance"], int) else 5
    return Note(
        project=None if scope == "global" else project,
        branch=branch_or_none(text_of(row.get("branch"))) if scope == "branch" else None,
        ts=ts,
        text=text_of(row["content"]),
        category=_CATEGORIES.get(row["entry_type"], "facts"),
        importance=max(1, min(importance, _MAX_IMPORTANCE)),
        earlier=earlier,
    )


def _history(row: Json, replaced: dict[object, list[Json]]) -> list[str]:
    chain = [row]
    for each in chain:
        chain += replaced.pop(each["id"], [])
    return [text_of(each["content"]) for each in chain[1:]]


def _mentions(entities: list[Json], links: list[Json], notes: list[Note]) -> Iterator[Mention]:
    """An entity belongs to the projects whose notes name it, so that projects stay apart."""
    names = {row.get("id"): name for row in entities if (name := text_of(row.get("name")))}
    homes = _tie(list(names.values()), notes)
    for row in entities:
        if name := names.get(row.get("id"), ""):
            type_ = row.get("entity_type") if row.get("entity_type") in ENTITY_TYPES else "unknown"
            entity = {"name": name, "entity_type": type_}
            yield from _in_each(homes[name], row, name, {"entities": [entity]})
    for row in links:
        source, target = (names.get(row.get(f"{end}_entity_id")) for end in ("source", "target"))
        if source and target:
            type_ = text_of(row.get("relationship_type")) or "related_to"
            link = {"source": source, "target": target, "relationship_type": type_}
            extraction = {"relationships": [link | {"context": text_of(row.get("context"))}]}
            projects = homes[source] & homes[target] or homes[source] or homes[target]
            yield from _in_each(projects, row, f"{source} {type_} {target}", extraction)


def _in_each(projects: set[str | None], row: Json, key: str, extraction: Json) -> list[Mention]:
    ts = _time(row.get("first_seen")) or 0
    return [Mention(project=p, ts=ts, key=key, extraction=extraction) for p in projects or [None]]


def _tie(names: list[str], notes: list[Note]) -> defaultdict[str, set[str | None]]:
    """Give each note the entities that it names. Returns the projects that name each entity."""
    by_first_word = defaultdict(list)
    for name in names:
        by_first_word[bare(name).partition(" ")[0]].append((name, f" {bare(name)} "))
    homes: defaultdict[str, set[str | None]] = defaultdict(set)
    for note in notes:
        text = f" {bare(note.text)} "
        for word in dict.fromkeys(text.split()):
            note.entities += [name for name, words in by_first_word.get(word, ()) if words in text]
        for name in note.entities:
            homes[name].add(note.project)
    return homes


def _time(value: object) -> int | None:
    """SQLite's own timestamps are UTC, but do not say so."""
    return clock.parse(f"{value}Z") or clock.parse(value)


def _aliases(file: Path) -> Json:
    try:
        aliases = json.loads(files.read_text(file)) if file.exists() else {}
    except ValueError as error:
        raise Problem(f"{file} is not JSON: {error}") from None
    return aliases if isinstance(aliases, dict) else {}
