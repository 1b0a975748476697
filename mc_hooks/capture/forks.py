"""A fork of a Claude Code session starts with a copy of its lines, which may be ruled out."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

from mc_hooks.base import off
from mc_hooks.store import capsules
from mc_hooks.store.connection import Database
from mc_hooks.transcripts.events import Event

_LINE_ID = re.compile(rb'"uuid": ?"([\w-]{1,100})"')


def without_ruled_out(db: Database, path: str, events: Iterable[Event]) -> Iterable[Event]:
    """Leave out the lines that a new session shares with a switched-off one beside it."""
    if not (first := next(remaining := iter(events), None)):
        return ()
    events = chain([first], remaining)
    if not (marked := off.marked()) or not first.uuid or capsules.get(db, first.session):
        return events
    folder, own = os.path.split(path)
    parents = []
    for session in marked - {own.removesuffix(".jsonl")}:
        if os.path.isfile(other := os.path.join(folder, f"{session}.jsonl")):
            ids = _line_ids(other, os.path.getsize(other))
            parents += [(ids, off.until(session))] if first.uuid in ids else []
    return _without_copies(events, parents) if parents else events


def _without_copies(
    events: Iterable[Event], parents: list[tuple[frozenset[str], int]]
) -> Iterator[Event]:
    for event in events:
        if not any(event.uuid in ids and (event.ts or 0) <= until for ids, until in parents):
            yield event
        elif event.ts:  # The note outlasts the other transcript, and covers forks of this one.
            off.mark_until(event.session, event.ts)


@lru_cache(maxsize=1000)
def _line_ids(path: str, _size: int) -> frozenset[str]:
    with open(path, "rb") as file:
        return frozenset(id_.decode() for line in file for id_ in _LINE_ID.findall(line))
