"""The calls to a model, and what they cost."""

from mc_hooks.base import clock
from mc_hooks.base.records import Json
from mc_hooks.store.connection import Database

Entry = tuple[int, int]
"""A call's row and its time. The row alone is not enough, because VACUUM renumbers rows."""


def record_call(
    db: Database, extractor: str, tokens: tuple[int, int], cost: float, *, confirmed: bool = False
) -> Entry:
    now = clock.now()
    row = (now, extractor, *tokens, cost, confirmed)
    return db.execute("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?)", row).lastrowid or 0, now


def correct_call(db: Database, entry: Entry, tokens: tuple[int, int], cost: float) -> None:
    sql = """UPDATE calls SET input_tokens = ?, output_tokens = ?, cost = ?
        WHERE (rowid, ts) = (?, ?)"""
    db.execute(sql, (*tokens, cost, *entry))


def cancel_call(db: Database, entry: Entry) -> None:
    db.execute("DELETE FROM calls WHERE (rowid, ts) = (?, ?)", entry)


def spend(db: Database, since: int) -> Json:
    """`budgeted_usd` leaves out what the user confirmed by hand."""
    sql = """SELECT count(*) AS calls, ifnull(sum(input_tokens), 0) AS input_tokens,
        ifnull(sum(output_tokens), 0) AS output_tokens, total(cost) AS usd,
        total(cost * NOT confirmed) AS budgeted_usd FROM calls WHERE ts >= ?"""
    return dict(db.execute(sql, (since,)).fetchone())
