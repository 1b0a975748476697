"""Opening the store for a command, and leaving everything that follows it up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from mc_hooks.base import errorlog
from mc_hooks.base.locks import lock
from mc_hooks.base.settings import Settings
from mc_hooks.store import changes as log
from mc_hooks.store import erase
from mc_hooks.store.db import Store
from mc_hooks.store.schema import copy_of, empty_database, exists, is_damage, open_database


@contextmanager
def open_store(settings: Settings | None = None) -> Iterator[Store]:
    """Open `memory.db`. Work that an earlier process left half done is finished first."""
    with open_database(settings) as db:
        db.holders = _Holders()
        _finish_interrupted(db)
        if db.total_changes:  # It was upgraded just now, or a write had been cut short.
            advance(db, "summaries")
        try:
            yield db
        except sqlite3.Error:
            raise
        except BaseException:  # What was committed before a refusal or Ctrl-C still counts.
            _follow(db)
            raise
        _follow(db)


@contextmanager
def scratch_store(settings: Settings | None = None) -> Iterator[Store]:
    """Open a private copy for a dry run, which vanishes when it is closed."""
    if exists():
        with open_store(settings) as real:
            scratch = copy_of(real)
    else:
        scratch = empty_database()
    try:
        yield scratch
    finally:
        scratch.close()


def _finish_interrupted(db: Store) -> None:
    """There is seldom anything to do, and a command that only reads should start fast."""
    if db.state("unseeded"):
        from mc_hooks.memory import seeding

        with lock("migrate"):
            if db.state("unseeded"):
                seeding.seed(db)
    if log.waiting(db, 1) or erase.is_unfinished(db) or erase.unfinished_cutoffs(db):
        from mc_hooks.memory import apply, cleanup, forget

        try:
            with cleanup.exclusive().acquire(blocking=False):
                apply.catch_up(db)
                forget.resume(db)
                cleanup.finish(db)
        except TimeoutError:
            pass  # Another process is finishing it.
        except Exception as error:  # Such as a full disk. The next command tries again.
            if isinstance(error, sqlite3.Error) and is_damage(error):
                raise
            errorlog.record_once(error)


def _follow(db: Store) -> None:
    if db.total_changes and not db.in_transaction:
        _finish_interrupted(db)
        advance(db)


def advance(db: Store, *names: str) -> None:
    from mc_hooks.app import followers

    followers.advance(db, *names)


class _Holders:
    """The list of them, which a command that only reads need not import."""

    def __iter__(self) -> "Iterator[erase.Holder]":
        from mc_hooks.app.holders import HOLDERS

        return iter(HOLDERS)
