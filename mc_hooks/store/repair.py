"""What to do with a damaged database: rebuild its indexes, or else set it aside."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from mc_hooks.base import errorlog, paths
from mc_hooks.base.errors import Reindexed
from mc_hooks.store import indexes
from mc_hooks.store.connection import Database, connect, transaction


def damaged_files() -> list[Path]:
    return sorted(Path(paths.home()).glob("memory.damaged-*.db"))


def reindex(path: Path) -> Reindexed | None:
    """Make the file anew from its tables. It is left untouched unless all of them can be read."""
    with suppress(sqlite3.DatabaseError), closing(connect(str(path))) as db:
        while True:
            version = _data_version(db)
            with closing(_copy_tables(db)) as sound:
                if version == _data_version(db):  # Else another process has written meanwhile.
                    sound.backup(db)
                    problem = Reindexed(
                        f"an index in {path} was damaged. It is rebuilt, and nothing was lost."
                    )
                    errorlog.record(problem)
                    return problem
    return None


def set_aside(path: Path) -> Path:
    aside = f"memory.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.db"
    for suffix in ("-wal", "-shm", ""):
        if (part := path.with_name(path.name + suffix)).exists():
            part.rename(path.with_name(aside + suffix))
    return path.with_name(aside)


def salvage(aside: Path, db: Database) -> None:
    """Copy into a new store what can still be read of the log, so that forgotten text stays out."""
    with suppress(sqlite3.DatabaseError), transaction(db):
        old = sqlite3.connect(f"{aside.as_uri()}?mode=ro", uri=True)
        with closing(old):
            for table in ("projects", "project_keys", "cutoffs", "changes"):
                with suppress(sqlite3.DatabaseError):
                    _copy_rows(old, db, table)
        db.execute("UPDATE changes SET applied = 0")


def _copy_tables(db: Database) -> Database:
    sound = connect("")
    schema = db.execute("SELECT * FROM sqlite_master WHERE sql NOT NULL ORDER BY type != 'table'")
    with transaction(sound):
        for each in schema.fetchall():
            if not each["name"].startswith((*(f"{name}_" for name in indexes.NAMES), "sqlite_")):
                sound.execute(each["sql"])
                if each["type"] == "table" and each["rootpage"]:
                    _copy_rows(db, sound, each["name"])
        indexes.rebuild(sound)
    sound.execute(f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]}")
    return sound


def _copy_rows(source: Database, target: Database, table: str) -> None:
    rows = source.execute(f"SELECT * FROM {table} NOT INDEXED")
    names = ", ".join(f'"{name}"' for name, *_ in rows.description)
    marks = ", ".join("?" * len(rows.description))
    target.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)


def _data_version(db: Database) -> int:
    return int(db.execute("PRAGMA data_version").fetchone()[0])
