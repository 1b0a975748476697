"""The queries behind `stats`. Each period is from `start` up to, and without, `end`."""

import sqlite3
from collections.abc import Iterable

from mc_hooks.base.records import EDITED, Json, Memory
from mc_hooks.store import memories
from mc_hooks.store.db import EACH, Store, each
from mc_hooks.store.recall import TRUSTED

_QUARTER_HOUR = 900_000
"""Every time zone's day begins on a quarter of an hour, so these can be added up into days."""


def learned(db: Store, start: int, end: int) -> list[sqlite3.Row]:
    """Count the user's memories by when they were first said, category and extractor."""
    sql = f"""SELECT e.ts / {_QUARTER_HOUR} * {_QUARTER_HOUR} AS ts, m.category, e.extractor,
            count(*) AS memories
        FROM evidence e CROSS JOIN memories m ON m.id = e.memory
        WHERE e.ts >= ? AND e.ts < ? AND m.status != 'forgotten' AND m.wording_of IS NULL
        AND m.author IS NULL AND NOT EXISTS (SELECT 1 FROM evidence x
            WHERE x.memory = e.memory AND (+x.ts, x.rowid) < (e.ts, e.rowid))
        GROUP BY 1, 2, 3"""
    return db.execute(sql, (start, end)).fetchall()


def repeats(db: Store, start: int, end: int) -> list[sqlite3.Row]:
    """Return each time that the user said something that was stored already, and still held.

    A change's clock says when it was stored, which for a backfill is long after it was said.
    """
    sql = f"""SELECT e.ts, e.memory, e.session FROM evidence e
        WHERE e.ts >= ? AND e.ts < ? AND e.speaker = 'user' AND e.extractor != '{EDITED}'
        AND EXISTS (SELECT 1 FROM evidence x WHERE x.memory = e.memory AND x.rowid != e.rowid)
        AND EXISTS (SELECT 1 FROM memories
            WHERE id = e.memory AND status != 'forgotten' AND wording_of IS NULL)
        AND EXISTS (SELECT 1 FROM changes c
            WHERE c.subject IN (
                SELECT e.memory UNION SELECT id FROM memory_ids WHERE memory = e.memory)
            AND c.kind = 'stated' AND +c.clock / 1000 < e.ts AND c.ts < e.ts)
        AND NOT EXISTS (SELECT 1 FROM evidence r
            WHERE r.memory IN (SELECT claimant FROM rivals WHERE other = e.memory
                UNION SELECT other FROM rivals WHERE claimant = e.memory)
            AND +r.ts < e.ts AND +r.ts > (
                SELECT max(+ts) FROM evidence WHERE memory = e.memory AND +ts < e.ts))"""
    return db.execute(sql, (start, end)).fetchall()


def calls(db: Store, start: int, end: int) -> list[sqlite3.Row]:
    sql = f"""SELECT ts / {_QUARTER_HOUR} * {_QUARTER_HOUR} AS ts, count(*) AS calls,
            sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
            total(cost) AS usd
        FROM calls WHERE ts >= ? AND ts < ? GROUP BY 1"""
    return db.execute(sql, (start, end)).fetchall()


def main_ids(db: Store, ids: Iterable[str]) -> dict[str, str]:
    """Return the present id of each of these that was merged into another memory."""
    return dict(db.execute(f"SELECT id, memory FROM memory_ids WHERE id IN {EACH}", (each(ids),)))


def unused(db: Store, used: Iterable[str], limit: int) -> tuple[Json, list[Memory]]:
    """Count the memories that could be recalled and are not among `used`, and return the oldest."""
    ids = each(used)
    sql = f"""SELECT (SELECT count(*) FROM memories m WHERE {TRUSTED}),
        (SELECT count(*) FROM memories m WHERE id IN {EACH} AND {TRUSTED})"""
    every, recalled = db.execute(sql, (ids,)).fetchone()
    oldest = f"m.id != '' AND {TRUSTED} AND m.id NOT IN {EACH} ORDER BY m.ts, m.id LIMIT ?"
    return {"memories": every - recalled, "of": every}, memories.select(db, oldest, ids, limit)
