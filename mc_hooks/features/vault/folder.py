"""The vault on disk, where our notes lie among a person's files.

A note carries a checksum of its path and text. The file alone thus shows whether it is ours and
untouched, whatever crashed, and no other file is ever replaced or removed.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from mc_hooks.base import files
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import fold, stable_id

_CHECKSUM_LINE = re.compile(r"^mc-hooks: (\S+)\n", re.MULTILINE)
_DRAFT = re.compile(r".+\.md\.[0-9a-f]{8}\.tmp")
_MAX_BYTES = 32 * 1024 * 1024


class NotOurs(Exception):
    """A person made or edited the file."""


class Folder:
    """Paths are relative to `root`. `salt` keeps one store from claiming another's notes."""

    def __init__(self, root: str, salt: str) -> None:
        self.root, self._salt = Path(root), salt

    def is_free(self, path: str) -> bool:
        return not os.path.lexists(self.root / path) or self.is_ours(path)

    def is_ours(self, path: str) -> bool:
        return self._checksum_fits(path, self._read(path))

    def edited(self) -> list[str]:
        """The files that were once our notes."""
        others = (path for path in self.paths() if path.endswith(".md") and not self.is_ours(path))
        return [path for path in others if _CHECKSUM_LINE.search(self._read(path))]

    def write(self, path: str, render: Callable[[], str]) -> bool:
        """Write a note, and return whether the file had to change."""
        target = self._inside(path)
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        text = render()
        line, before = f"mc-hooks: {self._checksum(path, text)}\n", self._read(path)
        if line in before:  # Our text is unchanged, so any edit by a person stays.
            return False
        if os.path.lexists(target) and not self._checksum_fits(path, before):
            raise NotOurs
        files.write_text(target, text.replace("\n---\n", f"\n{line}---\n", 1))
        return True

    def remove(self, path: str) -> None:
        """Remove it if it is ours, and then the folders that this leaves empty."""
        if _DRAFT.fullmatch(path) or self.is_ours(path):
            self._inside(path).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                for parent in Path(path).parents[:-1]:
                    (self.root / parent).rmdir()

    def paths(self) -> Iterator[str]:
        """Every file. It does not follow links to folders."""
        for parent, _, names in os.walk(self.root):
            yield from (Path(parent, name).relative_to(self.root).as_posix() for name in names)

    def unreadable(self) -> list[Path]:
        """The folders that `paths` cannot look into."""
        errors: list[OSError] = []
        list(os.walk(self.root, onerror=errors.append))
        return [Path(error.filename) for error in errors if isinstance(error, PermissionError)]

    def strays(self, wanted: set[str]) -> list[str]:
        """Our notes that are not wanted, and what an interrupted write left."""
        kept = set(map(fold, wanted))  # A file system may give a name back in another form.
        return [
            path
            for path in self.paths()
            if _DRAFT.fullmatch(path)
            or (path.endswith(".md") and fold(path) not in kept and self.is_ours(path))
        ]

    def _inside(self, path: str) -> Path:
        target = self.root / path
        if not Path(os.path.realpath(target.parent)).is_relative_to(self.root):
            raise Problem(f"{target.parent} is a link that leads out of the vault")
        return target

    def _read(self, path: str) -> str:
        return "" if os.path.islink(self.root / path) else text_of(self.root / path)

    def _checksum_fits(self, path: str, text: str) -> bool:
        line = _CHECKSUM_LINE.search(text)
        return line is not None and line[1] == self._checksum(path, text.replace(line[0], "", 1))

    def _checksum(self, path: str, text: str) -> str:
        return "n" + stable_id(self._salt, fold(path), text)[-12:]


def text_of(file: Path) -> str:
    """The text of a file however it was saved. Empty for one that is huge or cannot be read."""
    with contextlib.suppress(OSError):
        if file.is_file() and file.stat().st_size <= _MAX_BYTES:
            text = files.read_text(file, errors="replace")
            return "" if text.count("\ufffd", 0, 4096) > 1000 else text  # A picture, say.
    return ""
