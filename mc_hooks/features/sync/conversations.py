"""Merging capsules, observations, and the record of which conversation has been extracted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from mc_hooks.base.records import Window
from mc_hooks.learn import cutting
from mc_hooks.store import observations, transfer, windows
from mc_hooks.store.db import Store

_BATCH = 200


class Span(NamedTuple):
    """A part of one message."""

    turn: int
    start: int
    end: int


def merge(db: Store, theirs: Store) -> dict[str, str]:
    """Returns the ids that their windows have here, where those differ."""
    renamed: dict[str, str] = {}
    with db.transaction() as work:
        for capsule in transfer.rows(theirs, "capsules"):  # Its changes fill in the rest.
            db.insert("capsules", {name: capsule[name] for name in ("id", "opened", "project")})
        for session in transfer.sessions(theirs):
            turns = _add_session(db, theirs, session)
            renamed |= _merge_windows(db, theirs, session, turns)
            work.let_others_write()
        others = transfer.said(theirs, None)
        while batch := list(islice(others, _BATCH)):
            observations.add(db, *batch)
            work.let_others_write()
    return renamed


def _add_session(db: Store, theirs: Store, session: str) -> dict[int, int]:
    """Returns our turn for each of theirs. They differ if the sides saw different parts of it."""
    ours = transfer.messages(db, session)
    last = max((turn for turn, _ in ours.values()), default=0)
    turns = {}
    for id_, (turn, _) in sorted(transfer.messages(theirs, session).items(), key=lambda m: m[1]):
        last += id_ not in ours
        turns[turn] = ours[id_][0] if id_ in ours else last
    said = (replace(o, turn=turns.get(o.turn or 0, 0)) for o in transfer.said(theirs, session))
    while batch := list(islice(said, _BATCH)):
        observations.add(db, *batch)
    db.update("capsules", session, turns=last)
    return turns


def _merge_windows(db: Store, theirs: Store, session: str, turns: dict[int, int]) -> dict[str, str]:
    """Conversation that either side has extracted is done. The rest waits in exactly one window."""
    sizes = dict(transfer.messages(db, session).values())
    own = windows.matching(db, sessions=[session])
    arrived, renamed = [], {}
    their_sizes = {turn: sizes[ours] for turn, ours in turns.items() if ours in sizes}
    for window in windows.matching(theirs, sessions=[session]):
        spans = [span._replace(turn=turns[span.turn]) for span in _spans(window, their_sizes)]
        moved = _over(window, spans, sizes)
        arrived += moved
        if moved and moved[0].id != window.id:
            renamed[window.id] = moved[0].id

    both = own + arrived
    kept = {w.id: w for w in sorted(filter(_is_paid_for, both), key=_rank)}
    taken: defaultdict[int, list[Span]] = defaultdict(list)
    for window in kept.values():
        _take(taken, _spans(window, sizes))
    for window in (w for w in both if not _is_paid_for(w)):
        left = [rest for span in _spans(window, sizes) for rest in _outside(span, taken[span.turn])]
        _take(taken, left)
        kept = {w.id: w for w in _over(window, left, sizes)} | kept

    before = {window.id: window for window in own}
    for id_ in before.keys() - kept.keys():
        db.delete("windows", "id", id_)
    for id_, window in kept.items():
        if id_ not in before or _rank(window) != _rank(before[id_]):
            windows.save(db, window)
    return renamed


def _is_paid_for(window: Window) -> bool:
    return window.state != "pending" or bool(window.again)


def _rank(w: Window) -> tuple[object, ...]:
    """Return a sort key. Of two windows that start at the same place, the greater one stays."""
    by_model = w.extractor not in (None, "rules")
    read = w.state != "unparsed"
    return _is_paid_for(w), w.last_turn, w.last_offset, read, by_model, w.extractor or ""


def _spans(w: Window, sizes: dict[int, int]) -> list[Span]:
    return [
        Span(
            turn,
            w.first_offset if turn == w.first_turn else 0,
            w.last_offset if turn == w.last_turn else sizes[turn],
        )
        for turn in range(w.first_turn, min(w.last_turn, w.first_turn + cutting.MAX_TURNS) + 1)
        if turn in sizes
    ]


def _take(taken: defaultdict[int, list[Span]], spans: Iterable[Span]) -> None:
    for span in spans:
        taken[span.turn].append(span)


def _outside(span: Span, taken: list[Span]) -> Iterator[Span]:
    for other in sorted(taken):
        if other.start < span.end and span.start < other.end:
            if span.start < other.start:
                yield span._replace(end=other.start)
            if other.end >= span.end:
                return
            span = span._replace(start=other.end)
    yield span


def _over(like: Window, spans: list[Span], sizes: dict[int, int]) -> list[Window]:
    """Return copies of a window that cover just these spans, one for each unbroken run."""
    if spans and spans == _spans(like, sizes):
        return [like]
    runs: list[Window] = []
    for turn, start, end in spans:
        ends_whole = runs and runs[-1].last_offset >= sizes[runs[-1].last_turn]
        if not (ends_whole and (turn, start) == (runs[-1].last_turn + 1, 0)):
            id_ = cutting.opening_at(like.session, turn, start, like.ts).id
            runs.append(replace(like, id=id_, first_turn=turn, first_offset=start, chars=0))
        runs[-1].last_turn, runs[-1].last_offset = turn, end
        runs[-1].chars += max(0, end - start)
    return runs
