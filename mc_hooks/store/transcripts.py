"""Which files have been read, how far, and which sessions were in them."""

import os
from dataclasses import dataclass

from mc_hooks.store.db import EACH, Store, each, values_of


@dataclass(slots=True)
class Progress:
    path: str
    size: int = 0
    mtime: int = 0
    offset: int = 0
    resume: int = 0
    """Where to read on from: before `offset` if a tool call there still lacks its result."""
    digest: str = ""
    """A hash of the bytes at the start and before `offset`, which shows a replaced file."""
    live: bool = False
    folder: str | None = None
    state: str = "{}"
    """What the reader needs in order to go on from `resume`, as JSON."""


def get(db: Store, path: str) -> Progress:
    row = db.execute("SELECT * FROM transcripts WHERE path = ?", (path,)).fetchone()
    return Progress(**row) if row else Progress(path)


def save(db: Store, progress: Progress) -> None:
    db.insert("transcripts", values_of(progress), replace=True)


def live(db: Store) -> list[tuple[str, int, int]]:
    """The path, size and modification time of each file that hooks follow."""
    return db.execute("SELECT path, size, mtime FROM transcripts WHERE live").fetchall()


def drop(db: Store, path: str) -> None:
    db.execute("DELETE FROM transcripts WHERE path = ?", (path,))


def link(db: Store, path: str, session: str) -> None:
    db.execute("INSERT OR IGNORE INTO capsule_files VALUES (?, ?)", (path, session))


def sessions_in(db: Store, path: str) -> list[str]:
    """The sessions read from this file or from below this folder, even if it is gone now."""
    sql = "SELECT DISTINCT capsule FROM capsule_files WHERE path = ? OR path BETWEEN ? AND ?"
    below = os.path.join(path, "")
    return db.column(sql, path, below, below + "\U0010ffff")


def folders_of(db: Store, session: str) -> list[str]:
    sql = """SELECT folder FROM capsule_files JOIN transcripts USING (path)
        WHERE capsule = ? AND folder IS NOT NULL"""
    return db.column(sql, session)


def files_of(db: Store, sessions: list[str]) -> list[str]:
    """Return the files that hold one of these sessions and no other."""
    sql = f"""SELECT path FROM capsule_files WHERE path IN (
        SELECT path FROM capsule_files WHERE capsule IN {EACH}) GROUP BY path HAVING count(*) = 1"""
    return db.column(sql, each(sessions))
