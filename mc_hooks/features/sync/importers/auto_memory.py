"""Claude Code's auto memory: a folder of Markdown notes for each project, and an index."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from mc_hooks.base import clock, errorlog, files, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import Json
from mc_hooks.base.secrets import Masker
from mc_hooks.features.sync.importers import contents, outline
from mc_hooks.features.sync.importers.contents import Contents, Note, text_of

NAME = "auto-memory"

_MAX_CHARS = 1_000_000
_KINDS = {"feedback": ("lessons", 6), "user": ("preferences", 5), "reference": ("facts", 4)}
"""The category and importance of each type of note. Any other is a fact of importance 5."""
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.{0,10000}?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_POINTER = re.compile(r"\[[^\]\n]{0,300}\]\((?!\w+:)([^)\n]{1,300}\.md)\)", re.IGNORECASE)


def usual_place() -> Path:
    return Path(paths.claude("projects"))


def is_at(path: Path) -> bool:
    return any(_files(path))


def read(path: Path) -> Contents:
    contents, found, mask = Contents(), sorted(_files(path)), Masker()
    projects = {folder: _project(folder) for folder in {file.parent for file in found}}
    for file in found:
        try:
            text = files.read_text(file, _MAX_CHARS + 1)
            if len(text) > _MAX_CHARS:
                raise Problem(f"{file} is longer than {_MAX_CHARS:,} characters")
            modified = file.stat().st_mtime_ns // 1_000_000
        except (OSError, Problem) as error:
            contents.problems.append(errorlog.explain(error))
            continue
        project = projects[file.parent]
        if file.name.lower() == "memory.md":  # A secret may span entries, so it goes first.
            contents.notes += _entries(file, mask.text(text), project, modified)
        else:
            contents.notes.append(_note(file, text, project, modified))
    return contents


def _files(path: Path) -> Iterator[Path]:
    """PATH is Claude Code's folder, or any level in it down to one note."""
    levels = (sorted(path.glob(f"{above}memory/")) for above in ("projects/*/", "*/", ""))
    folders = next(filter(None, levels), [])
    if not folders and (path.name == "memory" or os.path.exists(path / "MEMORY.md")):
        folders = [path]
    inside = (file for folder in folders for file in folder.rglob("[!.]*"))
    return (
        file
        for file in (inside if folders else [path])
        if file.suffix.lower() == ".md" and os.path.isfile(file)
    )


def _project(folder: Path) -> str:
    """Return the folder that the notes are about or, if that is unknown, the nearest name."""
    memory = next((each for each in (folder, *folder.parents) if each.name == "memory"), None)
    owner = memory.parent if memory else folder
    if known := contents.folder_of(owner):
        return known
    is_in_repository = not owner.name.startswith("-") and Place(str(owner)).git
    return str(owner) if is_in_repository else owner.name


def _note(file: Path, text: str, project: str, modified: int) -> Note:
    front = _FRONT_MATTER.match(text := text.strip())
    fields = _fields(front[1]) if front else {}
    category, importance = _KINDS.get(text_of(fields.get("type")).lower(), ("facts", 5))
    return Note(
        project=project,
        ts=clock.parse(fields.get("modified")) or modified,
        session=text_of(fields.get("originsessionid")) or None,
        key=file.name,
        title=text_of(fields.get("description")),
        text=text[front.end() :].strip() if front else text,
        category=category,
        importance=importance,
    )


def _fields(front_matter: str) -> Json:
    """Fields stand at the top or under `metadata`. Every value is read as text."""
    with suppress(YAMLError, RecursionError):
        if isinstance(fields := YAML(typ="base").load(front_matter), dict):
            nested = fields.get("metadata")
            fields |= nested if isinstance(nested, dict) else {}
            return {str(name).lower(): value for name, value in fields.items()}
    # A model writes these, and often leaves a colon in a description unquoted.
    lines = (line.partition(":") for line in front_matter.splitlines())
    return {name.strip().lower(): value.strip() for name, _, value in lines}


def _entries(file: Path, index: str, project: str, modified: int) -> Iterator[Note]:
    """The index points to the other files, and may hold notes of its own under headings."""
    keys = set()
    for entry in outline.entries(index):
        pointer = _POINTER.match(entry.text.lstrip("*"))
        only_points = (
            pointer and "\n" not in entry.text and os.path.isfile(file.parent / pointer[1])
        )
        if re.search(r"\w", entry.text) and not only_points:
            key = f"{''.join(entry.headings[-1:])} {entry.text}"
            yield Note(
                project=project,
                ts=modified,
                key="" if key in keys else key,
                title=entry.context,
                text=entry.text,
                category="facts",
                importance=5,
            )
            keys.add(key)
