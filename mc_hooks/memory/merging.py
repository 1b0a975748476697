"""Making two entities one."""

from mc_hooks import copies
from mc_hooks.base.errors import Problem
from mc_hooks.store import browse, graph
from mc_hooks.store.connection import Database, transaction


def merge(db: Database, name: str, into: str) -> str:
    """`name` becomes another name of `into`, also in later events. Returns the key that stays."""
    with transaction(db):
        gone, kept = _key(db, name), _key(db, into)
        if gone == kept:
            raise Problem(f"{name!r:.80} and {into!r:.80} are one entity already")
        graph.merge(db, gone, kept)
    copies.refresh(db)
    return kept


def _key(db: Database, name: str) -> str:
    key = graph.key_of(db, name)
    if not browse.entity(db, key):
        raise Problem(f"there is no entity {name!r:.80}")
    return key
