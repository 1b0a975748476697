"""The full-text indexes. They hold no text of their own, so they can always be made again."""

from mc_hooks.base import words
from mc_hooks.store import observations, recall, summaries
from mc_hooks.store.connection import Database

NAMES = ("observation_text", "memory_text", "summary_text")


def rebuild(db: Database) -> None:
    """Make the indexes anew from the tables. Call it in a transaction."""
    for index in NAMES:
        db.execute(f"DROP TABLE IF EXISTS {index}")
        db.execute(
            f"""CREATE VIRTUAL TABLE {index}
            USING fts5 (text, content = '', tokenize = "{words.TOKENIZER}")"""
        )
    said = observations.from_rows(db, db.execute("SELECT * FROM observations WHERE NOT redacted"))
    db.executemany(
        "INSERT INTO observation_text (rowid, text) VALUES (?, ?)",
        ((each.seq, observations.searchable(each)) for each in said),
    )
    kept = db.execute("SELECT * FROM memories WHERE status != 'forgotten'")
    db.executemany(
        "INSERT INTO memory_text (rowid, text) VALUES (?, ?)",
        ((row["seq"], recall.indexed(row)) for row in kept),
    )
    db.executemany(
        "INSERT INTO summary_text (rowid, text) VALUES (?, ?)",
        ((row["seq"], summaries.searchable(row)) for row in db.execute("SELECT * FROM summaries")),
    )
