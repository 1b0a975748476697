"""The queue of windows."""

from collections.abc import Iterable

from mc_hooks.base.records import EARLIER_TURNS, Observation, Window
from mc_hooks.store.db import EACH, Store, each, values_of


def save(db: Store, window: Window) -> None:
    db.insert("windows", values_of(window), replace=True)


def get(db: Store, id_: str) -> Window | None:
    return next(iter(_select(db, "id = ?", id_)), None)


def last_of(db: Store, session: str) -> Window | None:
    newest = "session = ? ORDER BY first_turn DESC, first_offset DESC LIMIT 1"
    return next(iter(_select(db, newest, session)), None)


def pending(db: Store, *, held: bool | None = None) -> list[Window]:
    return matching(db, state="pending", held=held)


def matching(
    db: Store,
    *,
    sessions: Iterable[str] | None = None,
    state: str | None = None,
    held: bool | None = None,
    since: int | None = None,
    until: int | None = None,
) -> list[Window]:
    """Oldest first, but those that keep failing last, so that they hold nothing up."""
    tests = {
        f"session IN {EACH}": None if sessions is None else each(sessions),
        "state = ?": state,
        "held = ?": held,
        "ts >= ?": since,
        "ts <= ?": until,
    }
    given = {test: value for test, value in tests.items() if value is not None}
    order = " ORDER BY attempts, ts, first_turn, first_offset"
    return _select(db, " AND ".join(["1", *given]) + order, *given.values())


def over(db: Store, said: Observation, ahead: int = EARLIER_TURNS) -> list[Window]:
    """Return the windows that showed it to a model: its own, and those `ahead`, as context."""
    showing = "session = ?1 AND first_turn <= ?2 + ?3 AND last_turn >= ?2"
    return _select(db, showing, said.session, said.turn, ahead)


def make_due(db: Store, sessions: Iterable[str], trigger: str) -> None:
    sql = f"UPDATE windows SET trigger = ? WHERE trigger IS NULL AND session IN {EACH}"
    db.execute(sql, (trigger, each(sessions)))


def make_ripe_due(db: Store, *, min_chars: float, older_than: int) -> None:
    db.execute(
        """UPDATE windows SET trigger = 'stop'
        WHERE state = 'pending' AND held = 0 AND trigger IS NULL AND (chars >= ? OR ts <= ?)""",
        (min_chars, older_than),
    )


def _select(db: Store, condition: str, *parameters: object) -> list[Window]:
    rows = db.execute(f"SELECT * FROM windows WHERE {condition}", parameters)
    return [Window(**row) for row in rows]
