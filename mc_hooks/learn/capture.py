"""Reading files on from where the last run stopped."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from mc_hooks.base import clock, errorlog, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.learn import formats
from mc_hooks.learn.formats.events import Event
from mc_hooks.learn.formats.streams import is_database
from mc_hooks.learn.recording import SessionWriter, Wanted
from mc_hooks.store import ledger
from mc_hooks.store import transcripts as progress_of
from mc_hooks.store.db import Store
from mc_hooks.store.transcripts import Progress

_DIGEST_BYTES = 4096


class Capture:
    """One run over any number of files. `held` keeps hooks from extracting what it finds."""

    def __init__(self, db: Store, *, held: bool, wanted: Wanted | None = None) -> None:
        self._db, self._held, self._wanted = db, held, wanted
        self.added = 0
        self.held_back: dict[str, str] = {}
        """Why sessions that might belong to a switched-off project were not read, and the fix."""
        self.empty: list[str] = []
        """The files that have content, and in which no conversation was found."""

    def follow(self, path: str, folder: str | None) -> None:
        """Have every later run catch up on this file, which need not exist yet."""
        with self._db.transaction():
            progress = progress_of.get(self._db, path)
            progress.live, progress.folder = True, folder or progress.folder
            if is_in_database(path):
                progress.mtime = time.time_ns()  # It has no time of its own, so note the hook's.
            progress_of.save(self._db, progress)

    def read(self, path: str) -> None:
        """A file, an agent's database, or one session in a database: `DATABASE/SESSION`."""
        if is_in_database(path):
            self._read_database(*os.path.split(path))
        elif is_database(path):
            self._read_database(path, None)
        else:
            self._read_file(path)

    def _read_file(self, path: str) -> None:
        progress = progress_of.get(self._db, path)
        stat = os.stat(path)
        if not os.path.isfile(path):
            raise Problem(f"{path} is not a file")
        if (stat.st_size, stat.st_mtime_ns) == (progress.size, progress.mtime):
            return
        with formats.opened(Path(path), from_hook=progress.live) as (format_, source):
            if source.resumable and progress.digest == _digest(path, progress.offset):
                source.offset = source.file.seek(progress.resume)
                source.state = json.loads(progress.state)
                source.counted = progress.offset
            from_start = not source.offset
            undated = stat.st_mtime_ns // 1_000_000
            writer = self._write(progress, format_.name, format_.read(source), undated)
        is_unknown = not source.head and stat.st_size
        has_content = is_unknown or source.head.strip(" \t\r\n[]")
        is_waiting = format_.name == "claude-code" and source.unanswered is not None
        if from_start and has_content and not writer.found and not is_waiting:
            self.empty.append(path)
            if not progress.live:  # It is reported each time, and a later release may read it.
                return
            if is_unknown:
                errorlog.record_once(f"{path} is in no known transcript format")
        if writer.left_out:
            return
        with self._db.transaction():
            progress = progress_of.get(self._db, path)  # A hook may have named it meanwhile.
            progress.size, progress.mtime = stat.st_size, stat.st_mtime_ns
            progress.offset = source.offset if source.resumable else stat.st_size
            progress.resume = source.offset if source.unanswered is None else source.unanswered
            progress.digest = _digest(path, progress.offset) if source.resumable else ""
            progress.state = json.dumps(source.state)
            progress_of.save(self._db, progress)
            ledger.count_skipped(self._db, source.skipped)
        if source.skipped:
            errorlog.record(
                f"{path}: skipped {source.skipped} line(s): "
                "not JSON, or past the limit of size or nesting"
            )

    def _read_database(self, path: str, only: str | None) -> None:
        from mc_hooks.learn.formats import databases  # Most agents keep none.

        found = False
        with closing(databases.AgentDatabase(path)) as db:
            if not (format_ := databases.format_of(db)):
                raise Problem(f"{path} is a database in no known transcript format")
            # Older sessions are history, which is extracted only when the user asks for it.
            since = 0 if self._held else clock.now() - clock.HOUR
            sessions = {only: since} if only else format_.sessions(db)
            for session in (id_ for id_, changed in sessions.items() if changed >= since):
                progress = progress_of.get(self._db, os.path.join(path, session))
                marks = json.loads(progress.state)
                events = format_.read_session(db, session, marks)
                writer = self._write(progress, format_.NAME, events, clock.now())
                found |= writer.found
                if not writer.left_out and json.dumps(marks) != progress.state:
                    with self._db.transaction():
                        progress = progress_of.get(self._db, progress.path)
                        progress.state = json.dumps(marks)
                        progress_of.save(self._db, progress)
        if sessions and not only and not found and not progress_of.sessions_in(self._db, path):
            self.empty.append(path)

    def _write(
        self, progress: Progress, agent: str, events: Iterable[Event], undated: int
    ) -> SessionWriter:
        writer = SessionWriter(self._db, progress, agent, held=self._held, wanted=self._wanted)
        try:
            writer.write(events, undated)
        finally:
            self.added += writer.added
            self.held_back |= writer.held_back
        if writer.held_back and not self._held:
            warnings.put(warnings.HELD, *writer.held_back[0])
        return writer


def is_in_database(path: str) -> bool:
    return is_database(os.path.dirname(path))


def naming(path: str, error: Exception) -> str:
    """Why a file could not be read, with its name."""
    cause = errorlog.explain(error)
    return cause if path in cause else f"{path}: {cause}"


def _digest(path: str, offset: int) -> str:
    with open(path, "rb") as file:
        head = file.read(min(offset, _DIGEST_BYTES))
        file.seek(max(0, offset - _DIGEST_BYTES))
        return hashlib.sha256(head + file.read(min(offset, _DIGEST_BYTES))).hexdigest()[:32]
