"""Opening the store: creation, migrations, indexes and damage."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from mc_hooks.base import errorlog, paths, words
from mc_hooks.base.errors import Damaged, Reindexed
from mc_hooks.base.locks import lock
from mc_hooks.base.settings import Settings
from mc_hooks.store import observations, recall, sessions
from mc_hooks.store.db import VERSION, Store, version_of

NAMES = ("observation_text", "memory_text", "summary_text")

ZEROED = "zeroed"
"""The state which says that all that was ever deleted from the file was also overwritten."""

MIGRATIONS = Path(__file__).with_name("migrations")


def rebuild(db: Store) -> None:
    """Make the indexes anew from the tables. Call it in a transaction."""
    for index in NAMES:
        db.execute(f"DROP TABLE IF EXISTS {index}")
        db.execute(
            f"""CREATE VIRTUAL TABLE {index}
            USING fts5 (text, content = '', tokenize = "{words.TOKENIZER}")"""
        )
    said = observations.from_rows(db, db.execute("SELECT * FROM observations WHERE NOT redacted"))
    db.index("observation_text", ((each.seq, observations.searchable(each)) for each in said))
    kept = db.execute("SELECT * FROM memories WHERE status != 'forgotten'")
    db.index("memory_text", ((row["seq"], recall.indexed(row)) for row in kept))
    told = db.execute("SELECT * FROM summaries")
    db.index("summary_text", ((row["seq"], sessions.searchable(row)) for row in told))


def damaged_files() -> list[Path]:
    return sorted(Path(paths.home()).glob("memory.damaged-*.db"))


def reindex(path: Path) -> bool:
    """Make the file anew from its tables. It is left untouched unless all of them can be read."""
    with suppress(sqlite3.DatabaseError), closing(Store(str(path))) as db:
        while True:
            version = db.value("PRAGMA data_version")
            with closing(_copy_tables(db)) as sound:
                if version == db.value("PRAGMA data_version"):  # Else another process has written.
                    sound.backup(db)
                    return True
    return False


def set_aside(path: Path) -> Path:
    aside = f"memory.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.db"
    for suffix in ("-wal", "-shm", ""):
        if (part := path.with_name(path.name + suffix)).exists():
            part.rename(path.with_name(aside + suffix))
    return path.with_name(aside)


def salvage(aside: Path, db: Store) -> None:
    """Copy into a new store what can still be read of the log, so that forgotten text stays out."""
    with suppress(sqlite3.DatabaseError), db.transaction():
        with closing(sqlite3.connect(f"{aside.as_uri()}?mode=ro", uri=True)) as old:
            for table in ("projects", "project_keys", "cutoffs", "changes"):
                with suppress(sqlite3.DatabaseError):
                    _copy_rows(old, db, table)
        db.execute("UPDATE changes SET applied = 0")


def _copy_tables(db: Store) -> Store:
    sound = Store("")
    schema = db.execute("SELECT * FROM sqlite_master WHERE sql NOT NULL ORDER BY type != 'table'")
    with sound.transaction():
        for each in schema.fetchall():
            if not each["name"].startswith((*(f"{name}_" for name in NAMES), "sqlite_")):
                sound.execute(each["sql"])
                if each["type"] == "table" and each["rootpage"]:
                    _copy_rows(db, sound, each["name"])
        rebuild(sound)
    sound.execute(f"PRAGMA user_version = {db.value('PRAGMA user_version')}")
    return sound


def _copy_rows(source: sqlite3.Connection, target: Store, table: str) -> None:
    rows = source.execute(f"SELECT * FROM {table} NOT INDEXED")
    names = ", ".join(f'"{name}"' for name, *_ in rows.description)
    marks = ", ".join("?" * len(rows.description))
    target.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)


@contextmanager
def open_database(settings: Settings | None = None) -> Iterator[Store]:
    """Open and migrate `memory.db`. Whatever writes opens it with `app.opening` instead."""
    path = Path(paths.folder(), "memory.db")
    inode = _inode(path)
    try:
        with closing(Store(str(path), settings)) as db:
            if version_of(db) < VERSION:
                with lock("migrate"):
                    migrate(db, MIGRATIONS)
            db.execute("PRAGMA temp_store = MEMORY")
            yield db
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        errorlog.record(problem := _repair(path, inode, error))
        raise problem from error


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def exists() -> bool:
    return os.path.exists(paths.home("memory.db"))


def empty_database() -> Store:
    """Return a new store in a nameless file, which vanishes when it is closed."""
    migrate(db := Store(""), MIGRATIONS)
    return db


def copy_of(db: Store) -> Store:
    db.backup(copy := Store("", db.settings))
    return copy


def migrate(db: Store, folder: Path) -> None:
    """Apply the numbered scripts that `db` lacks, all or none, after a backup."""
    current = db.value("PRAGMA user_version")
    scripts = [path for path in sorted(folder.glob("*.sql")) if int(path.name[:4]) > current]
    if scripts and current:
        name = f"memory-format-{current}-{time.strftime('%Y%m%d-%H%M%S')}.db"
        with closing(Store(os.path.join(paths.folder("backups"), name))) as backup:
            db.backup(backup)
    _switch_to_wal(db)
    if not scripts:
        return
    sql = "\n;".join(script.read_text("utf-8") for script in scripts)
    try:
        db.executescript(f"BEGIN IMMEDIATE; {sql}")
        rebuild(db)  # So a release may change how text is indexed.
        if not current:
            db.set_state(ZEROED, "yes")
        db.execute(f"PRAGMA user_version = {int(scripts[-1].name[:4])}")
        db.commit()
    finally:
        db.rollback()


def check(db: Store) -> None:
    """Read the whole file, and fail as any other reader would on meeting damage."""
    if (verdict := db.value("PRAGMA quick_check(1)")) != "ok":
        error = sqlite3.DatabaseError(" ".join(verdict.split()))
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error


def _switch_to_wal(db: Store) -> None:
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
            if reindex(path):
                return Reindexed(
                    f"an index in {path} was damaged. It is rebuilt, and nothing was lost."
                )
            aside = set_aside(path)
            with closing(Store(str(path))) as db:
                migrate(db, MIGRATIONS)
                salvage(aside, db)
    names = ", ".join(aside.name for aside in damaged_files())
    return Damaged(
        f"{path} was damaged ({cause}). It is set aside as {names}, and a new one has the "
        "memories that could still be read. `mc-hooks backfill` reads your history again."
    )
