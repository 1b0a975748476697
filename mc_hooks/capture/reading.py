"""Reading files on from where the last run stopped."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mc_hooks import transcripts
from mc_hooks.base import errorlog
from mc_hooks.base.errors import Problem
from mc_hooks.capture import cursors
from mc_hooks.capture.sessions import SessionWriter, Wanted
from mc_hooks.store import ledger
from mc_hooks.store import transcripts as progress_of
from mc_hooks.store.connection import Database, transaction
from mc_hooks.store.transcripts import Progress
from mc_hooks.transcripts import claude_code
from mc_hooks.transcripts.events import Format, Transcript

_DIGEST_BYTES = 4096


class Capture:
    """One run over any number of files. `held` keeps hooks from extracting what it finds."""

    def __init__(self, db: Database, *, held: bool, wanted: Wanted | None = None) -> None:
        self._db, self._held, self._wanted = db, held, wanted
        self._cursors = cursors.load_cursors()
        self._moved: dict[str, int] = {}
        self.added = 0

    def save_cursors(self) -> None:
        """Once, at the end: writing the file for each transcript would be quadratic."""
        if self._moved:
            cursors.set_cursors(self._moved)

    def follow(self, path: str, folder: str | None) -> None:
        """Have every later run catch up on this file, which need not exist yet."""
        with transaction(self._db):
            progress = progress_of.get(self._db, path)
            progress.live, progress.folder = True, folder or progress.folder
            progress_of.save(self._db, progress)

    def read(self, path: str) -> None:
        progress = progress_of.get(self._db, path)
        stat = os.stat(path)
        if not os.path.isfile(path):
            raise Problem(f"{path} is not a file")
        if (stat.st_size, stat.st_mtime_ns) == (progress.size, progress.mtime) and self._agrees(
            progress
        ):
            return
        with _opened(path, progress.live) as (format_, source):
            resumable = format_ is claude_code and source.file.seekable()
            if (
                resumable
                and self._agrees(progress)
                and progress.digest == _digest(path, progress.offset)
            ):
                source.offset = source.file.seek(progress.resume)
            writer = SessionWriter(
                self._db,
                path,
                format_.NAME,
                folder=progress.folder,
                held=self._held,
                wanted=self._wanted,
            )
            try:
                writer.write(format_.read(source), stat.st_mtime_ns // 1_000_000)
            finally:
                self.added += writer.added
        if writer.left_out:
            return
        with transaction(self._db):
            progress = progress_of.get(self._db, path)  # A hook may have named it meanwhile.
            progress.size, progress.mtime = stat.st_size, stat.st_mtime_ns
            progress.offset = self._moved[path] = source.offset if resumable else stat.st_size
            progress.resume = source.offset if source.unanswered is None else source.unanswered
            progress.digest = _digest(path, progress.offset) if resumable else ""
            progress_of.save(self._db, progress)
            ledger.count_skipped(self._db, source.skipped)
        if source.skipped:
            errorlog.record(
                f"{path}: skipped {source.skipped} line(s) past the limit of size or nesting"
            )

    def _agrees(self, progress: Progress) -> bool:
        """Whether the cursor is where the database says that reading stopped."""
        cursor = self._moved.get(progress.path, self._cursors.get(progress.path, {}).get("offset"))
        return bool(cursor == progress.offset)


def naming(path: str, error: Exception) -> str:
    """Why a file could not be read, with its name."""
    cause = errorlog.explain(error)
    return cause if path in cause else f"{path}: {cause}"


@contextmanager
def _opened(path: str, from_hook: bool) -> Iterator[tuple[Format, Transcript]]:
    with ExitStack() as stack:
        try:
            found = stack.enter_context(transcripts.opened(Path(path)))
        except transcripts.UnknownFormat:
            if not from_hook:
                raise
            found = claude_code, Transcript(stack.enter_context(open(path, "rb")), Path(path).stem)
        yield found


def _digest(path: str, offset: int) -> str:
    with open(path, "rb") as file:
        head = file.read(min(offset, _DIGEST_BYTES))
        file.seek(max(0, offset - _DIGEST_BYTES))
        return hashlib.sha256(head + file.read(min(offset, _DIGEST_BYTES))).hexdigest()[:32]
