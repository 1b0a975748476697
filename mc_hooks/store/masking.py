"""Reading all stored text, and putting masked text in its place. Write in a transaction."""

from collections.abc import Iterator
from contextlib import contextmanager

from mc_hooks.base.changes import Change
from mc_hooks.base.records import Observation, Window
from mc_hooks.store import changes, observations, windows
from mc_hooks.store.connection import Database, column

OFFERED = "masking offered"
"""The name in `state` that is set in a store from an earlier release, until it is masked."""
TEXTS = {"windows": ("id", "reply"), "vault_reflections": ("week", "summary")}
"""The key and the column of each text that follows from neither observations nor the log."""
_PAGE = 1000


def all_observations(db: Database) -> Iterator[Observation]:
    last = 0
    while page := observations.select(db, f"seq > ? ORDER BY seq LIMIT {_PAGE}", last):
        yield from (each for each in page if not each.redacted)
        last = page[-1].seq


def all_changes(db: Database) -> Iterator[Change]:
    last = ""
    while page := changes.select(db, f"id > ? AND words != '{{}}' ORDER BY id LIMIT {_PAGE}", last):
        yield from page
        last = page[-1].id


def all_texts(db: Database, table: str) -> list[tuple[str, str]]:
    key, name = TEXTS[table]
    return db.execute(f"SELECT {key}, {name} FROM {table} WHERE {name} NOT NULL").fetchall()


def replace_text(db: Database, table: str, id_: str, before: str, after: str) -> None:
    key, name = TEXTS[table]
    sql = f"UPDATE {table} SET {name} = ? WHERE {key} = ? AND {name} = ?"
    db.execute(sql, (after, id_, before))


@contextmanager
def observations_unguarded(db: Database) -> Iterator[None]:
    """The trigger is back before the transaction ends, so no other connection ever misses it."""
    [guard] = column(db, "SELECT sql FROM sqlite_master WHERE name = 'observations_are_immutable'")
    db.execute("DROP TRIGGER observations_are_immutable")
    yield
    db.execute(guard)


def windows_on(db: Database, message: Observation) -> list[Window]:
    sql = "SELECT id FROM windows WHERE session = ? AND ? BETWEEN first_turn AND last_turn"
    ids = column(db, sql, message.session, message.turn)
    return [window for id_ in ids if (window := windows.get(db, id_))]


def apply_again(db: Database, ids: list[str]) -> None:
    """Move changes to the end of the log, where the tables and every copy follow them anew."""
    end = "(SELECT max(seq) + 1 FROM changes)"
    # A parcel must still be found by its changes, so that a later `forget` rewrites it.
    in_parcels = f"""UPDATE parcel_changes SET change = {end}
        WHERE change = (SELECT seq FROM changes WHERE id = ?)"""
    for id_ in ids:
        db.execute(in_parcels, (id_,))
        db.execute(f"UPDATE changes SET applied = 0, seq = {end} WHERE id = ?", (id_,))
