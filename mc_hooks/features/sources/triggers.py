"""The trigger engine. It runs after every write, over the events that came since its last run."""

import json
import os
import threading
from collections import defaultdict

from mc_hooks.base import clock, detach, errorlog, keys
from mc_hooks.base.records import Observation, stable_id
from mc_hooks.features.sources import declared, tables
from mc_hooks.features.sources.schema import FIRINGS, MAX_COUNT, Source, Trigger
from mc_hooks.store import observations, projects
from mc_hooks.store.changes import Cursor
from mc_hooks.store.db import Store


def advance(db: Store) -> None:
    """Call it outside any transaction. It never fails, for the write before it has succeeded."""
    try:
        if watched := [source for source in declared.in_force() if source.triggers]:
            _run(db, watched, os.stat(declared.path()).st_mtime_ns // 1_000_000)
    except Exception as error:
        errorlog.record_once(error, "triggers did not run: ")


def _run(db: Store, watched: list[Source], saved: int) -> None:
    """`saved` is when sources.yaml last changed. A new trigger leaves alone what came before."""
    cursor = Cursor(db, "triggers")
    if cursor.observation == cursor.last_observation and _version(db) == saved:
        return
    fired = []
    with db.transaction():
        cursor, version = Cursor(db, "triggers"), _version(db)
        for source in watched:
            # A repository's history arrives all at once, and is no news.
            since = saved if version != saved or source.connector == "git" else 0
            events = list(tables.arrived(db, source.name, after=cursor.observation, since=since))
            for trigger in source.triggers if events else ():
                fired += [(trigger, each) for each in _firings(db, source, trigger, events)]
        db.set_state("triggers", str(saved))
        Cursor(db, "triggers").move()  # Past the firings too.
    for trigger, firing in fired:
        if trigger.url:
            _deliver(firing)


def _version(db: Store) -> int:
    return int(db.state("triggers") or 0)


def _firings(
    db: Store, source: Source, trigger: Trigger, events: list[Observation]
) -> list[Observation]:
    """Store and return at most one firing for each project, which has its own cooldown."""
    wanted = [tables.label_filter(db, *label) for label in trigger.selector.items()]
    matching, found = defaultdict(list), []
    for event in events:
        if all(w.is_in(event.labels) for w in wanted) and all(c.holds(event) for c in trigger.when):
            matching[event.repo].append(event)
    for repo, matches in matching.items():
        mark = f"trigger:{source.name}:{trigger.name}:{projects.canonical(db, repo)}"
        if _fires(db, mark, trigger, matches):
            found.append(_record(source, trigger, matches[-1]))
    return observations.add(db, *found)


def _fires(db: Store, mark: str, trigger: Trigger, matches: list[Observation]) -> bool:
    """Count these matches with those before. Only their times are kept."""
    last, times = json.loads(db.state(mark) or "[null, []]")
    now = clock.now()
    if last and 0 <= now - last < trigger.cooldown:
        return False
    times += [event.ts for event in matches]
    ordered = sorted(times)
    spans = zip(ordered, ordered[trigger.count - 1 :], strict=False)
    fires = any(end - start <= trigger.window for start, end in spans)
    db.set_state(mark, json.dumps([now, []] if fires else [last, times[-MAX_COUNT:]]))
    return fires


def _record(source: Source, trigger: Trigger, cause: Observation) -> Observation:
    """A firing has the event's id but none of its words, so forgetting the event is enough."""
    what = f"{trigger.count} events" if trigger.count > 1 else "an event"
    return Observation(
        id=stable_id(FIRINGS, trigger.name, cause.id),
        kind="message",
        content=f"Trigger {trigger.name} fired on {what} from {source.name}",
        ts=clock.now(),
        source=FIRINGS,
        provenance={"trigger": trigger.name, "source": source.name, "event": cause.id},
        repo=cause.repo,
        key=keys.key_of(trigger.selector),
        labels=trigger.selector,
    )


def _deliver(firing: Observation) -> None:
    child = detach.start("mc_hooks.features.sources.delivery", firing.id)
    if os.name == "posix":  # A server lives on, and would collect zombies.
        threading.Thread(target=os.waitpid, args=(child, 0), daemon=True).start()
