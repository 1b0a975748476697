"""How much is stored, how much waits for extraction, and how much was skipped."""

from mc_hooks.base.records import Json
from mc_hooks.store import observations, state
from mc_hooks.store.connection import Database


def counts(db: Database) -> Json:
    sql = f"""SELECT
        {observations.COUNT} AS observations,
        (SELECT count(*) FROM memories WHERE status = 'current') AS memories,
        (SELECT count(*) FROM memories WHERE status = 'current' AND NOT verified) AS unverified,
        (SELECT count(DISTINCT entity) FROM mentions) AS entities"""
    return dict(db.execute(sql).fetchone()) | queue(db)


def queue(db: Database) -> Json:
    """`held` is the part of `pending` that hooks leave alone."""
    sql = """SELECT
        (SELECT count(*) FROM windows WHERE state = 'pending') AS pending,
        (SELECT count(*) FROM windows WHERE state = 'pending' AND held = 1) AS held,
        (SELECT count(*) FROM windows WHERE state = 'unparsed') AS unparsed"""
    return dict(db.execute(sql).fetchone())


def count_skipped(db: Database, more: int = 0) -> int:
    """How many lines and hook events were broken or past a limit."""
    total = int(state.get(db, "skipped") or 0) + more
    if more:
        state.put(db, "skipped", str(total))
    return total
