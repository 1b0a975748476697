"""What memory gave and what it cost, in all projects, as plain data."""

import statistics
from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import TypedDict

from mc_hooks.base import clock
from mc_hooks.base.records import Json
from mc_hooks.learn.calls import CHARS_PER_TOKEN
from mc_hooks.recall import injected
from mc_hooks.recall.injected import Context, Entry
from mc_hooks.store import memories
from mc_hooks.store import stats as stored
from mc_hooks.store.db import Store

DEFAULT_DAYS = 30
_LISTED = 10
_SERIES = ("learned", "recalled", "tokens", "repeated", "not_in_context", "usd")

Days = defaultdict[str, defaultdict[str, float]]
"""Each series' values, by day."""


class Stats(TypedDict):
    since: int
    learned: Json
    recalled: Json
    tokens: Json
    repeated: Json
    spend: Json
    never_used: Json
    days: list[Json]


def report(db: Store, since: int | None, count_earlier: bool) -> Stats:
    """Report on the time from `since` until now. `days` has a row for every day in it."""
    start = clock.midnight(date.today() - timedelta(DEFAULT_DAYS - 1)) if since is None else since
    end = clock.now() + 1
    every_recall = _recalls(db)
    recalls = [entry for entry in every_recall if start <= entry.ts < end]
    days: Days = defaultdict(lambda: defaultdict(int))
    unused, oldest = stored.unused(db, {id_ for each in every_recall for id_ in each.ids}, _LISTED)
    learned = _learned(db, start, end, days)
    if count_earlier:
        learned["earlier"] = sum(row["memories"] for row in stored.learned(db, 0, start))
    first, last = (date.fromisoformat(clock.day(ts)).toordinal() for ts in (start, end))
    names = (date.fromordinal(number).isoformat() for number in range(first, last + 1))
    return {
        "since": start,
        "learned": learned,
        "recalled": _recalled(db, recalls, days),
        "tokens": _tokens(recalls),
        "repeated": _repeated(db, start, end, days),
        "spend": _spend(db, start, end, days),
        "never_used": unused | {"oldest": [memory.to_json() for memory in oldest]},
        "days": [{"day": day} | {name: days[name][day] for name in _SERIES} for day in names],
    }


def _recalls(db: Store) -> list[Entry]:
    entries = injected.since(0)
    present = stored.main_ids(db, {id_ for entry in entries for id_ in entry.ids})
    for entry in entries:
        entry.ids = [present.get(id_, id_) for id_ in entry.ids]
    return entries


def _learned(db: Store, start: int, end: int, days: Days) -> Json:
    by_category: Counter[str] = Counter()
    by_source: Counter[str] = Counter()
    for ts, category, extractor, number in stored.learned(db, start, end):
        by_category[category] += number
        by_source[extractor] += number
        days["learned"][clock.day(ts)] += number
    return {
        "memories": by_category.total(),
        "by_category": dict(by_category.most_common()),
        "by_source": dict(by_source.most_common()),
    }


def _recalled(db: Store, recalls: list[Entry], days: Days) -> Json:
    times: Counter[str] = Counter()
    by_moment: Counter[str] = Counter()
    last: dict[str, int] = {}
    for entry in recalls:
        times.update(entry.ids)
        by_moment[entry.moment or entry.event] += len(entry.ids)
        last |= dict.fromkeys(entry.ids, entry.ts)
        days["recalled"][clock.day(entry.ts)] += len(entry.ids)
        days["tokens"][clock.day(entry.ts)] += _tokens_in(entry)
    return {
        "times": times.total(),
        "memories": len(times),
        "sessions": len({entry.session for entry in recalls if entry.ids}),
        "by_moment": {moment: number for moment, number in by_moment.most_common() if number},
        "most": _most(db, times, last),
    }


def _tokens(recalls: list[Entry]) -> Json:
    """Earlier releases did not record the size of what they added."""
    by_session: Counter[str] = Counter()
    for entry in recalls:
        by_session[entry.session] += _tokens_in(entry)
    sizes = [size for size in by_session.values() if size] or [0]
    return {
        "total": sum(sizes),
        "per_session": round(statistics.mean(sizes)),
        "most_in_a_session": max(sizes),
    }


def _tokens_in(entry: Entry) -> int:
    return round(entry.characters / CHARS_PER_TOKEN)


def _repeated(db: Store, start: int, end: int, days: Days) -> Json:
    """`after_recall` counts the repeats of what was in the agent's context when they were said."""
    repeats = sorted(map(tuple, stored.repeats(db, start, end)), key=lambda repeat: repeat[0])
    missed: Counter[str] = Counter()
    for ts, id_, session in repeats:
        held = Context(session or "").holds(ts)
        is_missed = id_ not in held and id_ not in stored.main_ids(db, held).values()
        missed[id_] += is_missed
        days["repeated"][clock.day(ts)] += 1
        days["not_in_context"][clock.day(ts)] += is_missed
    last = {id_: ts for ts, id_, _ in repeats}
    most = _most(db, Counter(id_ for _, id_, _ in repeats), last)
    return {
        "times": len(repeats),
        "after_recall": len(repeats) - missed.total(),
        "not_in_context": missed.total(),
        "most": [memory | {"not_in_context": missed[memory["id"]]} for memory in most],
    }


def _spend(db: Store, start: int, end: int, days: Days) -> Json:
    rows = stored.calls(db, start, end)
    for row in rows:
        days["usd"][clock.day(row["ts"])] += row["usd"]
    names = ("usd", "calls", "input_tokens", "output_tokens")
    return {name: sum(row[name] for row in rows) for name in names}


def _most(db: Store, times: Counter[str], last: dict[str, int]) -> list[Json]:
    listed: list[Json] = []
    for id_, number in times.most_common():
        if (memory := memories.get(db, id_)) and memory.status != "forgotten":
            listed.append(memory.to_json() | {"times": number, "last": last[id_]})
        if len(listed) == _LISTED:
            break
    return listed
