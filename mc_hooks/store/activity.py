"""Removing old tool activity. Conversation stays, and so does whatever anything else refers to."""

from mc_hooks.base.records import EARLIER_TURNS, TRANSCRIPT
from mc_hooks.store import observations
from mc_hooks.store.connection import Database, column

# A memory is tied to the files that were edited between a prompt and the reply that it quotes.
_LED_TO_EVIDENCE = """SELECT 1 FROM evidence e CROSS JOIN observations said
    ON said.id = e.observation AND +said.turn > observations.turn
    WHERE e.session = ?1 AND NOT EXISTS (
        SELECT 1 FROM observations prompt WHERE prompt.session = ?1 AND +prompt.role = 'user'
        AND prompt.turn > observations.turn AND prompt.turn <= said.turn)"""
# The newest row stays, because SQLite would use its number again, and cursors have passed that.
_UNNEEDED = f"""session = ?1 AND ts <= ?2
    AND source = '{TRANSCRIPT}' AND kind != 'message' AND NOT redacted
    AND seq < (SELECT max(seq) FROM observations)
    AND id NOT IN (SELECT id FROM pins)
    AND NOT EXISTS (SELECT 1 FROM evidence WHERE observation = observations.id)
    AND NOT EXISTS (SELECT 1 FROM fixes WHERE observation = observations.id)
    AND NOT EXISTS (
        SELECT 1 FROM windows w WHERE w.session = ?1 AND w.state != 'done'
        AND observations.turn BETWEEN w.first_turn - {EARLIER_TURNS} AND w.last_turn)
    AND NOT (kind = 'file_diff' AND EXISTS ({_LED_TO_EVIDENCE}))"""


def sessions(db: Database) -> list[str]:
    return column(db, "SELECT id FROM capsules")


def remove(db: Database, session: str, until: int) -> None:
    """Remove a session's activity up to a time, for good. Call it in a transaction."""
    if old := observations.select(db, _UNNEEDED, session, until):
        observations.remove(db, old)
