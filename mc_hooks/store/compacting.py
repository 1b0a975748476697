"""Getting erased bytes out of `memory.db`, without writing all of it again.

SQLite zeroes what it deletes (`secure_delete`). That leaves the search indexes, which only mark a
row as deleted, the WAL, and the old copies of rows that SQLite moved within a page.
"""

import os
import sqlite3
import struct
import sys
from collections.abc import Iterator
from functools import cache

from mc_hooks.base.errors import Problem
from mc_hooks.base.matching import content_words
from mc_hooks.store import erase, schema
from mc_hooks.store.db import BUSY_SECONDS, Store

_MERGED_PAGES = 16
_MOST_TRACED = 2000
"""With more erased records than this, the file is written anew without looking for copies."""
_LEAST_LETTERS, _ENDING = 4, 24
_TABLE_LEAF, _INDEX_LEAF, _INDEX_BRANCH = 13, 10, 2


def compact(db: Store, mark: int) -> None:
    """Finish the erasures up to this mark."""
    texts, origins, _ = erase.unfinished(db)
    db.cache_more()
    # A teammate's edit has no origin, and changes nothing but a memory.
    for index in schema.NAMES if origins else ("memory_text", "summary_text"):
        _merge(db, index)
    # The origins stay, so that if this is killed, the next run looks for the same records.
    db.execute("UPDATE erasures SET text = NULL WHERE seq <= ?", (mark,))
    _empty_wal(db)
    is_wide = erase.ANYWHERE in origins or len(origins) > _MOST_TRACED
    if is_wide or not db.state(schema.ZEROED) or _has_copies(db, texts, origins):
        _rewrite(db)
    db.execute("DELETE FROM erasures WHERE seq <= ?", (mark,))


def shrink(db: Store) -> None:
    """Give back the room that removed observations took."""
    _merge(db, "observation_text")
    _rewrite(db)


def _rewrite(db: Store) -> None:
    db.execute("PRAGMA temp_store = FILE")  # VACUUM makes a whole copy.
    db.execute("VACUUM")
    _empty_wal(db)
    db.set_state(schema.ZEROED, "yes")


def _merge(db: Store, index: str) -> None:
    """Small steps use the pages that they free again, and write half as much as `optimize`."""
    # A single segment would not be merged, and its delete markers would keep their terms.
    db.index(index, [(-1, "x")])
    db.index(index, [(-1, "x")], remove=True)
    step = f"INSERT INTO {index} ({index}, rank) VALUES ('merge', ?)"
    with db.transaction():
        before = db.total_changes
        db.execute(step, (-_MERGED_PAGES,))  # A negative number starts a merge of all segments.
        while db.total_changes - before > 1:
            before = db.total_changes
            db.execute(step, (_MERGED_PAGES,))
        for table in (f"{index}_data", f"{index}_idx"):
            _move_to_clean_pages(db, table)


def _move_to_clean_pages(db: Store, table: str) -> None:
    """Pieces of old segments lie between an index's rows, where no search would recognise them."""
    found = db.execute(f"SELECT * FROM {table}")
    marks, rows = ", ".join("?" * len(found.description)), found.fetchall()
    try:
        db.execute(f"DELETE FROM {table}")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise
        db.set_state(schema.ZEROED, None)  # Some builds of SQLite keep these tables to themselves.
    else:
        db.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)


def _has_copies(db: Store, texts: list[str], ids: set[str]) -> bool:
    """Search the unused middle of each page: a table's by id, and an index's by word."""
    unused: dict[int, list[bytes]] = {_TABLE_LEAF: [], _INDEX_LEAF: [], _INDEX_BRANCH: []}
    for page in _pages(db):
        if page[0] in unused:
            cells, end = struct.unpack_from(">HH", page, 3)
            start = (12 if page[0] == _INDEX_BRANCH else 8) + 2 * cells
            unused[page[0]].append(page[start:end].strip(b"\0"))
    rows = b"\0".join(unused.pop(_TABLE_LEAF))
    keys = b"\0".join(each for kind in unused.values() for each in kind).lower()
    words = (word.encode() for word in content_words(" ".join(texts)))
    return (
        any(id_.encode() in rows for id_ in ids)
        or any(text.encode()[-_ENDING:] in rows for text in texts)
        or any(word in keys for word in words if len(word) >= _LEAST_LETTERS)
    )


def _pages(db: Store) -> Iterator[bytes]:
    if path := db.execute("PRAGMA database_list").fetchone()["file"]:  # A dry run has none.
        size, file = db.value("PRAGMA page_size"), os.stat(path)
        for offset in range(size, file.st_size, size):
            yield _read(path, file.st_ino, size, offset) or b"\0"


def _read(path: str, inode: int, size: int, offset: int) -> bytes:
    if sys.platform != "win32":
        return os.pread(_descriptor(path, inode), size, offset)
    with open(path, "rb", buffering=0) as file:
        file.seek(offset)
        return file.read(size)


@cache
def _descriptor(path: str, _inode: int) -> int:
    """It is never closed, because that would give up the locks which SQLite holds on the file."""
    return os.open(path, os.O_RDONLY)


def _empty_wal(db: Store) -> None:
    db.execute("PRAGMA busy_timeout = 500")  # Writers wait for as long as a checkpoint does.
    try:
        for _ in range(6):
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            if not db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                return
    finally:
        db.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")
    raise Problem(
        "It is forgotten, but another program is reading memory.db, so old bytes remain in the "
        "file. They go with the first mc-hooks command after you close that program."
    )
