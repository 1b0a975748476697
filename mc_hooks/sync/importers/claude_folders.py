"""Which folder each of Claude Code's `projects/SLUG` stands for. A slug cannot be reversed."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mc_hooks.base import paths

_FIRST_LINES = 50
_MAX_LINE_BYTES = 1 << 20


def all_folders() -> list[str]:
    """Return the folders in which Claude Code has worked."""
    return list(filter(None, map(folder_of, Path(paths.claude("projects")).glob("*/"))))


def folder_of(project: Path) -> str | None:
    """Ask the transcripts in it, and the disk once Claude Code has deleted those."""
    other = None
    for folder in _working_folders(project):
        if paths.claude_slug(folder) == project.name:
            return folder
        other = other or folder
    return next(_on_disk(Path("/"), project.name), other)


def _working_folders(project: Path) -> Iterator[str]:
    for transcript in sorted(project.glob("*.jsonl")):
        with suppress(OSError), transcript.open("rb") as file:
            for line in islice(iter(lambda: file.readline(_MAX_LINE_BYTES), b""), _FIRST_LINES):
                with suppress(ValueError, RecursionError, AttributeError):
                    if isinstance(folder := json.loads(line).get("cwd"), str):
                        yield folder
                        break


def _on_disk(parent: Path, slug: str) -> Iterator[str]:
    with suppress(OSError):
        for child in sorted(parent.iterdir()):
            if (own := paths.claude_slug(str(child))) == slug and child.is_dir():
                yield str(child)
            elif slug.startswith(f"{own}-"):
                yield from _on_disk(child, slug)
