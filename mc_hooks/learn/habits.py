"""Learning habits: what the user asks for in several sessions, without ever saying "always".

In one window such a request looks like a one-off order. So a model is shown the user's short
messages from many sessions together, and the sessions that it names are counted here.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from mc_hooks.base import clock, errorlog
from mc_hooks.base.authorship import own_words
from mc_hooks.base.records import Evidence, Json, Memory, Observation, Window, cited_id
from mc_hooks.learn import backends, calls, cutting, prompt, reply
from mc_hooks.learn.backends.protocol import CallFailed, Reply, Request
from mc_hooks.learn.excerpt import listing
from mc_hooks.learn.run import Run
from mc_hooks.memory import statements
from mc_hooks.store import habits, memories, observations, projects
from mc_hooks.store import sessions as capsules
from mc_hooks.store.db import Store

MIN_SESSIONS = 3
EXTRACTED_PER_CHAR = 4
"""A search waits until extraction has sent this many times as much, which limits its cost."""
MAX_CHARS = 80_000
"""The most text in one search. It is about a month of steady work."""
_MIN_BYTES = 8
"""Shorter messages are "yes" and "go on"."""
_MAX_MESSAGE_CHARS = 400
"""Longer messages describe one task."""
_MAX_KNOWN = 60
_MAX_REPLY_CHARS = 64_000
_IMPORTANCE = 7

_TEXT = {"type": "string"}
_HABIT = {
    "content": _TEXT,
    "said": {"type": "array", "items": {"type": "integer"}},
    "known": _TEXT,
    "cues": _TEXT,
    "commands": {"type": "array", "items": _TEXT},
}
_HABITS = {"type": "array", "items": {"type": "object", "properties": _HABIT}}
_SCHEMA = reply.for_request({"type": "object", "properties": {"habits": _HABITS}})

Said = tuple[Observation, str]
"""A message, and the user's own words in it."""


@dataclass
class Search:
    """What one call to the model is shown."""

    project: str | None
    windows: list[str]
    """Those that are searched for the first time."""
    said: list[Said]
    """In the order in which they are numbered, from 1."""
    known: list[Memory]
    is_last: bool
    """Whether it leaves no window unsearched."""

    def request(self) -> Request:
        lines = []
        for _, group in groupby(enumerate(self.said, 1), key=lambda entry: entry[1][0].session):
            session = list(group)
            lines.append(f"Session of {clock.day(session[0][1][0].ts)}")
            lines += [f"{number}. {words}" for number, (_, words) in session]
        data = prompt.sections(known=listing(self.known), requests="\n".join(lines))
        text = f"{prompt.bundled('habits.md')}\n\n{data}\n\nReply with the JSON object."
        return Request(text, _SCHEMA)


def learn_after(run: Run, extracted: Iterable[Window]) -> None:
    """Search these windows' projects, as far as their share of the input and the budget allow."""
    if run.stopped or not run.done or not backends.is_model(run.backend):
        return
    sessions = dict.fromkeys(window.session for window in extracted)
    owners = (projects.canonical(run.db, capsules.project_of(run.db, s)) for s in sessions)
    for project in filter(run.may_send, dict.fromkeys(owners)):
        while (search := next_search(run.db, project)) and _can_afford(run, search):
            if not claim(run.db, search):
                break
            try:
                answer = run.ask(search.request())
            except CallFailed as failure:
                errorlog.record(f"the search for habits failed, and will be repeated: {failure}")
                return
            with run.db.transaction():
                learned = apply(run.db, search, answer, run.backend.name)
            run.learned |= {memory.id: memory for memory in learned}


def next_search(db: Store, project: str | None) -> Search | None:
    """The messages that are new, with as many earlier ones as fit. None if it can find nothing."""
    room = (
        cutting.window_chars(db.settings) if db.settings.number("llm-context-tokens") else MAX_CHARS
    )
    # A forgotten habit leaves no text to compare with, and it may have been said more often than
    # its evidence shows. So nothing that was said before a preference was forgotten counts.
    after = habits.last_forgotten(db, project)
    while waiting := habits.unsearched_windows(db, project):
        # Some of the room is left for earlier messages, which the new ones may repeat.
        count, new = _fill(db, waiting, after, room * 2 // 3, at_least=1)
        is_last = count == len(waiting)
        ids = {o.id for o, _ in new}
        if ids - habits.quoted(db, ids):
            _, earlier = _fill(db, habits.searched_windows(db, project), after, room - _size(new))
            said = _by_session(earlier + new)
            if len({o.session for o, _ in said}) >= MIN_SESSIONS:
                return Search(project, waiting[:count], said, _known(db, project, room), is_last)
            if is_last:
                return None
        habits.mark_searched(db, waiting[:count])
    return None


def _by_session(said: list[Said]) -> list[Said]:
    said = sorted(said, key=lambda each: (each[0].ts, each[0].turn))
    opened = {o.session: o.ts for o, _ in reversed(said)}
    return sorted(said, key=lambda each: (opened[each[0].session], each[0].session))


def _known(db: Store, project: str | None, room: int) -> list[Memory]:
    known = habits.repeatable(db, project, _MAX_KNOWN)
    while len(listing(known)) > room // 4:
        known.pop()
    return known


def claim(db: Store, search: Search) -> bool:
    """Count a search against the project's allowance. Returns False if too little is left."""
    request = search.request()
    price = EXTRACTED_PER_CHAR * (len(request.prompt) + len(json.dumps(request.schema)))
    overhead = len(prompt.instructions(db.settings)) + len(json.dumps(reply.for_request()))
    with db.transaction():
        earned = habits.extracted_chars(db, search.project, overhead)
        left = earned - habits.spent_chars(db, search.project) - price
        if left < 0:
            return False
        # What a large backfill has earned must not pay for a search after every later turn.
        left = min(left, price) if search.is_last else left
        habits.set_spent_chars(db, search.project, earned - left)
    return True


def apply(db: Store, search: Search, answer: Reply, extractor: str) -> list[Memory]:
    """Keep the habits in a reply that its messages support. Call it in a transaction."""
    ids = [o.id for o, _ in search.said]
    oldest = min(o.ts for o, _ in search.said)
    if observations.any_redacted(db, ids) or habits.last_forgotten(db, search.project) >= oldest:
        return []  # Something was forgotten while the model was reading.
    habits.mark_searched(db, search.windows)
    learned: list[Memory] = []
    for habit in _habits_in(answer):
        numbers = {str(each) for each in _as_list(habit.get("said"))}
        said = [each for number, each in enumerate(search.said, 1) if str(number) in numbers]
        if statement := _statement(db, search, habit, said):
            kept = [
                statements.keep(db, *statement, _evidence(each, extractor), search.project, None)
                for each in said
            ]
            learned += filter(None, kept[-1:])
    return learned


def _statement(db: Store, search: Search, habit: Json, said: list[Said]) -> tuple[str, Json] | None:
    """The category and item that these messages are evidence for: a known memory, or a new one."""
    named = cited_id(str(habit.get("known")))
    if any(memory.id == named for memory in search.known):
        known = memories.get(db, named)
        if not known or known.status != "current":
            return None
        fields = ("content", "scope", "importance", "confidence")
        return known.category, {name: getattr(known, name) for name in fields}
    given = {name: habit.get(name) for name in ("content", "cues", "commands")}
    items = (reply.clean(db.mask.json({"preferences": [given]})) or {}).get("preferences")
    if not items or len({o.session for o, _ in said}) < MIN_SESSIONS:
        return None
    # It was seen in one project, so it is not assumed of the others. A global memory stays global.
    same = memories.saying(db, items[0]["content"])
    is_global = any(memory.scope == "global" and memory.status == "current" for memory in same)
    scope = "global" if is_global else "project"
    return "preferences", items[0] | {"scope": scope, "importance": _IMPORTANCE}


def _evidence(said: Said, extractor: str) -> Evidence:
    message, words = said
    return Evidence(
        ts=message.ts,
        extractor=extractor,
        observation=message.id,
        quote=words,
        speaker="user",
        session=message.session,
    )


def _habits_in(answer: Reply) -> list[Json]:
    import json_repair

    try:
        found = json_repair.loads(reply.after_thinking(answer.text)[:_MAX_REPLY_CHARS])
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict | list):
        errorlog.record("a reply about habits was unreadable. The next search covers its messages.")
    listed = [
        habit
        for each in _as_list(found)
        if isinstance(each, dict)
        for habit in _as_list(each.get("habits"))
        if isinstance(habit, dict)
    ]
    return listed[:-1] if answer.cut_off else listed[: reply.MAX_ITEMS]


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _fill(
    db: Store, windows: list[str], after: int, room: int, *, at_least: int = 0
) -> tuple[int, list[Said]]:
    """For how many of these windows the short messages fit, and those messages."""
    said: list[Said] = []
    for count, window in enumerate(windows):
        more = _short_messages(db, window, after)
        if count >= at_least and _size(more) > room:
            return count, said
        said += more
        room -= _size(more)
    return len(windows), said


def _short_messages(db: Store, window: str, after: int) -> list[Said]:
    found: dict[str, Said] = {}
    for message in habits.user_messages(db, window, after):
        words = " ".join(own_words(message.content).split())
        is_short = len(words.encode()) >= _MIN_BYTES and len(words) <= _MAX_MESSAGE_CHARS
        if is_short and "speaker" not in message.provenance:  # A named speaker may be anyone.
            found.setdefault(words, (message, words))
    return list(found.values())


def _size(said: list[Said]) -> int:
    return sum(len(words) for _, words in said)


def _can_afford(run: Run, search: Search) -> bool:
    """A search that must wait is no failure of the run, so this does not stop it."""
    cost = run.price(search.request())
    in_budget = run.confirmed or not cost or cost <= calls.left_today(run.db)
    return in_budget and run.usd + cost <= run.max_cost
