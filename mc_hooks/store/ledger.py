"""How much is stored, waiting and skipped, and what the calls to a model cost."""

from mc_hooks.base import clock
from mc_hooks.base.records import Json
from mc_hooks.store import observations
from mc_hooks.store.db import Store

Entry = tuple[int, int]
"""A call's row and its time. The row alone is not enough, because VACUUM renumbers rows."""


def counts(db: Store) -> Json:
    sql = f"""SELECT
        {observations.COUNT} AS observations,
        (SELECT count(*) FROM memories WHERE status = 'current') AS memories,
        (SELECT count(*) FROM memories WHERE status = 'current' AND NOT verified) AS unverified,
        (SELECT count(DISTINCT entity) FROM mentions) AS entities"""
    return dict(db.execute(sql).fetchone()) | queue(db)


def queue(db: Store) -> Json:
    """`held` is the part of `pending` that hooks leave alone."""
    sql = """SELECT
        (SELECT count(*) FROM windows WHERE state = 'pending') AS pending,
        (SELECT count(*) FROM windows WHERE state = 'pending' AND held = 1) AS held,
        (SELECT count(*) FROM windows WHERE state = 'unparsed') AS unparsed"""
    return dict(db.execute(sql).fetchone())


def count_skipped(db: Store, more: int = 0) -> int:
    """How many lines and hook events were broken or past a limit."""
    total = int(db.state("skipped") or 0) + more
    if more:
        db.set_state("skipped", str(total))
    return total


def record_call(
    db: Store, extractor: str, tokens: tuple[int, int], cost: float, *, confirmed: bool = False
) -> Entry:
    now = clock.now()
    row = (now, extractor, *tokens, cost, confirmed)
    return db.execute("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?)", row).lastrowid or 0, now


def correct_call(db: Store, entry: Entry, tokens: tuple[int, int], cost: float) -> None:
    sql = """UPDATE calls SET input_tokens = ?, output_tokens = ?, cost = ?
        WHERE (rowid, ts) = (?, ?)"""
    db.execute(sql, (*tokens, cost, *entry))


def cancel_call(db: Store, entry: Entry) -> None:
    db.execute("DELETE FROM calls WHERE (rowid, ts) = (?, ?)", entry)


def spend(db: Store, since: int) -> Json:
    """`budgeted_usd` leaves out what the user confirmed by hand."""
    sql = """SELECT count(*) AS calls, ifnull(sum(input_tokens), 0) AS input_tokens,
        ifnull(sum(output_tokens), 0) AS output_tokens, total(cost) AS usd,
        total(cost * NOT confirmed) AS budgeted_usd FROM calls WHERE ts >= ?"""
    return dict(db.execute(sql, (since,)).fetchone())
