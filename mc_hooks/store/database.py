"""Opening the store: creation, migrations, and damage."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mc_hooks.base import errorlog, paths
from mc_hooks.base.errors import Damaged
from mc_hooks.base.locks import lock
from mc_hooks.store import indexes, repair
from mc_hooks.store.connection import VERSION, Database, connect, version_of

MIGRATIONS = Path(__file__).with_name("migrations")


@contextmanager
def open_database() -> Iterator[Database]:
    """Open and migrate `memory.db`. Whatever writes opens it with `memory.opening` instead."""
    path = Path(paths.folder(), "memory.db")
    inode = _inode(path)
    try:
        with closing(connect(str(path))) as db:
            if version_of(db) < VERSION:
                with lock("migrate"):
                    migrate(db, MIGRATIONS)
            db.execute("PRAGMA temp_store = MEMORY")
            yield db
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        raise _repair(path, inode, error) from error


def exists() -> bool:
    return os.path.exists(paths.home("memory.db"))


def empty_database() -> Database:
    """Return a new store in a nameless file, which vanishes when it is closed."""
    migrate(db := connect(""), MIGRATIONS)
    return db


def copy_of(db: Database) -> Database:
    db.backup(copy := connect(""))
    return copy


def migrate(db: Database, folder: Path) -> None:
    """Apply the numbered scripts that `db` lacks, all or none, after a backup."""
    current = db.execute("PRAGMA user_version").fetchone()[0]
    scripts = [path for path in sorted(folder.glob("*.sql")) if int(path.name[:4]) > current]
    if scripts and current:
        name = f"memory-format-{current}-{time.strftime('%Y%m%d-%H%M%S')}.db"
        with closing(connect(os.path.join(paths.folder("backups"), name))) as backup:
            db.backup(backup)
    _switch_to_wal(db)
    if not scripts:
        return
    sql = "\n;".join(script.read_text("utf-8") for script in scripts)
    try:
        db.executescript(f"BEGIN IMMEDIATE; {sql}")
        indexes.rebuild(db)  # So a release may change how text is indexed.
        db.execute(f"PRAGMA user_version = {int(scripts[-1].name[:4])}")
        db.commit()
    finally:
        db.rollback()


def check(db: Database) -> None:
    """Read the whole file, and fail as any other reader would on meeting damage."""
    if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        error = sqlite3.DatabaseError(" ".join(verdict.split()))
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error


def _switch_to_wal(db: Database) -> None:
    # This pragma does not wait for readers as other statements do.
    for tries_left in reversed(range(200)):
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not tries_left or error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.025)


def _inode(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def _repair(path: Path, inode: int | None, cause: Exception) -> Damaged:
    with lock("migrate"):
        if _inode(path) == inode:  # Else another process was here first, and this file is new.
            if reindexed := repair.reindex(path):
                return reindexed
            aside = repair.set_aside(path)
            with closing(connect(str(path))) as db:
                migrate(db, MIGRATIONS)
                repair.salvage(aside, db)
    names = ", ".join(aside.name for aside in repair.damaged_files())
    problem = Damaged(
        f"{path} was damaged ({cause}). It is set aside as {names}, and a new one has the "
        "memories that could still be read. `mc-hooks backfill` reads your history again."
    )
    errorlog.record(problem)
    return problem
