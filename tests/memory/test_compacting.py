"""Erased bytes leave the database, which is written anew only when it must be."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from mc_hooks.app.opening import open_store
from mc_hooks.base.records import Evidence, fingerprint
from mc_hooks.memory import apply, cleanup, corrections, forget, statements, teammates
from tests.kit import files_holding, home, sql


@pytest.fixture
def marks():
    """A store in which rows have moved about, and the word that each memory alone has."""
    dice, marks = random.Random(1), {}

    def word():
        return "".join(dice.choices("bcdfghjkmnpqrtvwxz", k=14))

    with open_store() as db, db.transaction():
        for number in range(600):
            text = " ".join([*(word() for _ in range(dice.randrange(12))), mark := word(), word()])
            said = Evidence(number, "model", quote=text)
            memory = statements.keep(db, "facts", {"content": text}, said, None, None)
            marks[memory.id] = mark[4:]  # The index leaves out what it shares with the word before.
            corrections.edit(db, dice.choice(list(marks)), importance=dice.randrange(1, 11))
    return marks


def written():
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


def test_the_copies_that_sqlite_left_inside_pages_go_too(marks, tmp_path):
    sql("VACUUM INTO ?", str(tmp_path / "tidy.db"))
    stored, tidy = (home() / "memory.db").read_bytes(), (tmp_path / "tidy.db").read_bytes()
    extra = {id_: stored.count(m.encode()) - tidy.count(m.encode()) for id_, m in marks.items()}
    for id_ in sorted(extra, key=extra.get)[-3:]:
        with open_store() as db:
            forget.forget(db, forget.select_ids(db, id_))
        assert files_holding(marks[id_]) == []


def test_a_store_from_before_deleted_text_was_overwritten_is_cleared_too(mc):
    id_ = mc.json("remember", "The buyer is walrusine.")["memory_id"]
    with closing(sqlite3.connect(home() / "memory.db")) as old:
        old.executescript("""PRAGMA secure_delete = OFF; DELETE FROM state WHERE name = 'zeroed';
            CREATE TABLE gone AS SELECT a.content FROM memories a, sqlite_master, sqlite_master b;
            DROP TABLE gone""")
    mc("forget", id_)
    assert files_holding("walrusine") == []


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="only Linux counts bytes written")
def test_a_teammates_edit_writes_a_small_part_of_the_store(mc, chat):
    for number in range(300):
        chat.turn(f"Message {number} " + f"word{number} is here " * 600)
    mc("extract", "--capture-only", chat.path)
    with open_store() as db:
        for text in ("The buyer is walrusine.", "The buyer is unknown."):
            before = written()
            data = {"fingerprint": fingerprint(text), "category": "facts", "scope": "global"}
            data |= {"importance": 5, "confidence": 1, "extractor": "team", "verified": True}
            with db.transaction():
                teammates.put(db, "t1", "ana", 1, data, {"content": text})
            apply.catch_up(db)
            cleanup.finish(db)
        share = (written() - before) / (home() / "memory.db").stat().st_size
    assert share < 0.5
    assert files_holding("walrusin") == []
