"""Opening the store: creation, migrations, and damage."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mc_hooks.base import errorlog, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.store import indexes
from mc_hooks.store.connection import VERSION, Database, connect, version_of

MIGRATIONS = Path(__file__).with_name("migrations")


class Damaged(Problem):
    pass


@contextmanager
def open_store() -> Iterator[Database]:
    """`memory.db`, ready for use. If it turns out to be damaged, it is set aside."""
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
        raise _set_aside(path, inode, error) from error


@contextmanager
def scratch_store() -> Iterator[Database]:
    """A private copy for a dry run, which vanishes when it is closed."""
    with closing(connect("")) as db:
        if os.path.exists(paths.home("memory.db")):
            with open_store() as real:
                real.backup(db)
        else:
            migrate(db, MIGRATIONS)
        yield db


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


def damaged_files() -> list[Path]:
    return sorted(Path(paths.home()).glob("memory.damaged-*.db"))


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


def _set_aside(path: Path, inode: int | None, cause: Exception) -> Damaged:
    with lock("migrate"):
        if _inode(path) == inode:  # Else another process was here first, and this file is new.
            aside = f"memory.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.db"
            for suffix in ("-wal", "-shm", ""):
                if (part := path.with_name(path.name + suffix)).exists():
                    part.rename(path.with_name(aside + suffix))
    names = ", ".join(aside.name for aside in damaged_files())
    problem = Damaged(
        f"{path} was damaged ({cause}). It is set aside as {names}, "
        "and a new one takes its place. `mc-hooks backfill` reads your history again."
    )
    errorlog.record(problem)
    return problem
