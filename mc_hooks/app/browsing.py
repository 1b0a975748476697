"""What the console shows: the store, a page at a time. Only `App.browse` loads this module."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Generic, TypeVar

from mc_hooks.app import followers
from mc_hooks.base import keys, validation
from mc_hooks.base.errors import Missing, Problem
from mc_hooks.base.records import Evidence, Json, Memory, Observation, Window, fold
from mc_hooks.features.review import guarding, questions
from mc_hooks.features.sources import declared, schema, timelines, webhooks
from mc_hooks.features.sources.schema import Source
from mc_hooks.features.sync import sharing
from mc_hooks.memory import contradictions, corrections, statements
from mc_hooks.recall import injected, moments, past, scope, search, ties
from mc_hooks.recall.choose import Choice
from mc_hooks.store import (
    browse,
    graph,
    memories,
    observations,
    projects,
    recall,
    sessions,
    windows,
)
from mc_hooks.store.browse import GLOBAL as GLOBAL
from mc_hooks.store.browse import PAGE, Page
from mc_hooks.store.browse import Cursor as Cursor
from mc_hooks.store.browse import Filters as Filters
from mc_hooks.store.db import Store, values_of
from mc_hooks.store.graph import Profile
from mc_hooks.store.recall import EVERYTHING, View
from mc_hooks.store.search import Narrowing

T = TypeVar("T")
Item = Memory | Observation
Question = questions.Item
Occasion = tuple[Evidence, list[Observation]]
"""A time that a memory was said, with the conversation around it."""
Rule = tuple[Memory, guarding.Standing | None]
"""A rule, with its guard or the one that is proposed."""

MOST, STATUSES, MAX_CHARS = browse.MOST, browse.STATUSES, corrections.MAX_CHARS
MAX_BYTES, CONNECTORS = webhooks.MAX_BYTES, schema.CONNECTORS
RECALLS = 8
DRAWN = 10
"""Relationships in each direction."""
_RANKED = 10
_LARGE_STORE = 50_000
"""Observations."""


@dataclass
class Listing(Generic[T]):
    found: Page[T]
    can_rank: bool
    limit: int
    ranked: list[T]
    """What the ranked search finds besides. One more than `limit` says that it goes on."""


@dataclass
class Record:
    record: Json
    """What `show --json` prints."""
    occasions: list[Occasion]
    history: list[Memory]
    rivals: list[Memory]
    ties: list[str]
    """The commands and files that bring it back."""
    standing: guarding.Standing | None


@dataclass
class Session:
    capsule: sessions.Capsule | None
    summary: sessions.Summary | None
    found: Page[Observation]
    learnt: list[Memory]
    unread: list[Window]
    recalls: list[injected.Entry]
    given: dict[str, Item | None]
    handed: list[sessions.Summary]
    """The earlier sessions whose work it was told of."""


@dataclass
class Timeline:
    entity: Profile
    aliases: list[str]
    selector: str
    """Empty if the entity's whole timeline was asked for."""
    found: Page[Json]
    references: list[Json]
    warnings: list[str]
    incoming: list[tuple[Profile, str]]
    outgoing: list[tuple[Profile, str]]
    similar: list[str]


@dataclass
class Feed:
    source: Json
    events: list[Json]
    next: str | None
    faults: list[str]


@dataclass
class NewSession:
    project: str
    branch: str | None
    budget: int
    opening: moments.Preview
    left_out: list[recall.Row]
    """What is pinned, and yet is not in the opening."""
    added: moments.Preview | None
    known: list[Choice]
    """What would be added too, if the opening did not have it."""


class Browsing:
    def __init__(self, db: Store) -> None:
        self._db = db

    def frame(self) -> Json:
        """Return what every page needs to show a memory's project, its pin and its key."""
        db = self._db
        filed = partial(memories.filed_under, db, merged=False)
        return {"projects": browse.projects(db), "pinned": memories.pinned(db), "filed": filed}

    def is_empty(self) -> bool:
        return not recall.size(self._db)

    def item(self, id_: str) -> Item:
        try:
            return corrections.find(self._db, id_)
        except Problem as problem:
            raise Missing(problem) from None

    def known_project(self, name: str | None) -> str | None:
        return scope.known_project(self._db, name) if name else None

    def matching(self, filters: Filters) -> Page[Memory]:
        """Return as many as can be changed at once."""
        return browse.memory_page(self._db, self._completed(filters), size=browse.MOST)

    def shared(self, among: Sequence[Item]) -> dict[str, list[str]]:
        """Return the teams that get each of these. Health reports a file that cannot be read."""
        with suppress(Problem):
            return sharing.teams_with(self._db, [m for m in among if isinstance(m, Memory)])
        return {}

    def rules(self, project: str) -> dict[str | None, list[Rule]]:
        """Return the user's rules by project, the global ones first."""
        rules = browse.rules(self._db, project)
        standings = {each.memory.id: each for each in guarding.standings(self._db, rules)}
        homes = groupby(rules, lambda rule: rule.project_id)
        return {home: [(rule, standings.get(rule.id)) for rule in own] for home, own in homes}

    def memories(
        self, filters: Filters, before: Cursor | None, ranked: int | None
    ) -> tuple[Listing[Item], list[Observation]]:
        """Return a page of memories, and the observations that are pinned or named."""
        db = self._db
        with suppress(Problem):
            named = corrections.find(db, filters.query)
            if isinstance(named, Observation):
                return Listing(Page([], None, 0), False, 0, []), [named]
            return Listing(Page([named], None, 1), False, 0, []), []
        found = browse.memory_page(db, self._completed(filters), before)
        # `mc-hooks search` has no such filters, so it would find what they rule out.
        is_plain = not filters.category and filters.status in ("current", "any")
        can_rank = bool(filters.query.strip()) and is_plain and not before
        more: list[Item] = []
        if limit := self._limit(ranked) if can_rank else 0:
            project = None if filters.project == GLOBAL else filters.project or None
            view = View(project, everything=not filters.project)
            narrowing = Narrowing(history=filters.status == "any")
            shown = {memory.id for memory in found.items}
            hits = search.search(db, filters.query, view, narrowing, limit=len(shown) + limit + 1)
            more = [hit.item for hit in hits if hit.item.id not in shown][: limit + 1]
        said = [] if before else browse.pinned_observations(db, filters)
        return Listing(found, can_rank, limit, more), said

    def memory(self, memory: Memory, *, is_new: bool) -> Record:
        row = recall.by_id(self._db, memory.id)
        return Record(
            past.record_of(self._db, memory, recalls=RECALLS + 1),
            self.occasions(memory, 5),
            [each for each in past.chain(self._db, memory) if each.id != memory.id],
            contradictions.likely(self._db, memory, *browse.projects(self._db)) if is_new else [],
            [tie for kind in ties.of(self._db, row) for tie in kind] if row else [],
            next(iter(guarding.standings(self._db, [memory])), None),
        )

    def observation(self, said: Observation) -> tuple[list[Observation], list[Memory]]:
        """Return the messages around it, and the memories that rest on it."""
        return browse.around(self._db, said), memories.quoting(self._db, said.id)

    def occasions(self, memory: Memory, most: int) -> list[Occasion]:
        """Return the latest, newest first."""
        db = self._db
        latest = memories.evidence_of(db, memory.id)[::-1][:most]
        said = ((each, observations.get(db, each.observation or "")) for each in latest)
        return [(each, browse.around(db, message) if message else []) for each, message in said]

    def is_left_out(self, item: Item) -> bool:
        """Return whether it is pinned, and yet does not open its project's sessions."""
        db = self._db
        if item.id not in memories.pinned(db):
            return False
        project = item.project_id if isinstance(item, Memory) else projects.canonical(db, item.repo)
        place = scope.place_of(db, project)
        if isinstance(item, Memory) and item.branch:
            place.branch = item.branch
        opening = moments.preview(db, place, "opening")
        return all(each.row["id"] != item.id for each in opening.notes.chosen)

    def sessions(
        self,
        query: str,
        project: str,
        agent: str,
        since: int,
        before: Cursor | None,
        ranked: int | None,
    ) -> tuple[Listing[Json], list[str]]:
        """Return a page of sessions, and the names of all agents that have any."""
        db = self._db
        found = browse.session_page(
            db, query=query, project=project, agent=agent, since=since, before=before
        )
        can_rank, more = bool(query.strip()) and not before, []
        if limit := self._limit(ranked) if can_rank else 0:
            view, shown = View(project, everything=not project), {s["id"] for s in found.items}
            narrowing = Narrowing(agent=agent, since=since or None)
            hits = past.find(db, view, query, narrowing=narrowing, limit=len(shown) + limit + 1)
            more = [_row(hit) for hit in hits if hit.summary.session not in shown]
        return Listing(found, can_rank, limit, more), browse.agents(db)

    def session(self, id_: str, after: Cursor | None) -> Session:
        db = self._db
        capsule, summary = sessions.get(db, id_), sessions.summary(db, id_)
        found = browse.contents_page(db, id_, after)
        recalls = injected.of_session(id_) if id_ else []
        learnt = [memory for memory in browse.learnt_in(db, id_) if not memory.wording_of]
        if not (capsule or summary or found.items or recalls or learnt):
            raise Missing(f"nothing is stored from the session {id_!r}")
        unread = [each for each in windows.matching(db, sessions=[id_]) if each.state != "done"]
        given = {
            each: memories.get(db, memories.main_id(db, each)) or observations.get(db, each)
            for each in {each for entry in recalls for each in entry.ids}
        }
        handed = filter(None, (sessions.summary(db, key) for key in injected.looked_up(id_)))
        return Session(capsule, summary, found, learnt, unread, recalls, given, list(handed))

    def entities(self, typed: str, after: str) -> tuple[list[Profile], dict[str, str], str | None]:
        """Return those that start so, the names merged into others, and where the page ends."""
        db = self._db
        prefix = fold(typed.partition(",")[0].rpartition("=")[2] if "=" in typed else typed)
        found = graph.keys_starting(db, prefix, after, PAGE + 1)
        return (
            [entity for key in found[:PAGE] if (entity := graph.named(db, key))],
            graph.aliases_starting(db, prefix) if prefix and not after else {},
            found[PAGE - 1] if found[PAGE:] else None,
        )

    def entity(self, name: str, before: Cursor | None = None, size: int = PAGE) -> Timeline:
        """`name` is an entity's, or else a key such as `service=checkout,env=prod`."""
        db = self._db
        known = graph.named(db, graph.key_of(db, name))
        labels = {"": name} if known else keys.labels_of(name)
        key = graph.key_of(db, keys.main_label(labels)[1])
        # Many items can share a time, so the cursor also counts those that were shown with it.
        until, shown = before or (None, 0)
        read = timelines.read(
            db,
            labels,
            EVERYTHING,
            until=until,
            limit=size + shown,
            of_type=known.type if known else "",
        )
        newest_first = read["items"][::-1]
        times = [item["ts"] for item in newest_first]
        end = (times[-1], times.count(times[-1])) if read["truncated"] else None
        return Timeline(
            entity=graph.named(db, key) or Profile(key, **read["entity"]),
            aliases=graph.aliases_of(db, key),
            selector="" if list(labels) == [""] else read["key"],
            found=Page(newest_first[shown:], end),
            references=read["references"],
            warnings=read["warnings"],
            incoming=graph.neighbours(db, key, outgoing=False, limit=DRAWN + 1),
            outgoing=graph.neighbours(db, key, outgoing=True, limit=DRAWN + 1),
            similar=graph.keys_starting(db, key[:3], "", 10),
        )

    def before_merging(self, name: str, into: str) -> list[Timeline]:
        """Return the entity that would go, and the one that would stay."""
        both = statements.entities_to_merge(self._db, name, into)
        return [self.entity(key, size=5) for key in both]

    def sources(self) -> tuple[list[tuple[Source, list[Json]]], list[str], str]:
        """Return each source with its latest events, their faults, and the file that has them."""
        db = self._db
        faults = timelines.faults(db)
        try:
            declared.load()
        except Problem as mistake:
            faults.insert(0, f"{mistake}. Until it is fixed, the last good version applies.")
        latest = [(s, timelines.recent_events(db, s.name, limit=4)) for s in declared.in_force()]
        return latest, faults, declared.path()

    def source(self, name: str, before: str) -> Feed:
        db, source = self._db, declared.named(name)
        if source.connector == "reference":  # Documents have no ids, so their pages go by number.
            start = validation.whole("from", before, timelines.MAX_DOCUMENTS) if before else 0
            events = timelines.recent_events(db, source.name, limit=start + PAGE + 1)[start:]
            end = str(start + PAGE) if events[PAGE:] else None
        else:
            events = timelines.recent_events(db, source.name, limit=PAGE + 1, before=before or None)
            end = events[PAGE - 1]["id"] if events[PAGE:] else None
        faults = timelines.faults(db) if source.config.path else []
        own = [fault for fault in faults if fault.startswith(f"source {source.name}:")]
        return Feed(source.to_json(), events[:PAGE], end, own)

    def questions(self, project: str, *, everything: bool) -> tuple[list[Question], bool]:
        """Return what needs review, and whether older memories were left out to keep it quick."""
        db, size = self._db, 2**31 if everything else browse.MOST
        followers.advance(db, "review")
        pages = [
            browse.memory_page(db, Filters(project=project, status=status), size=size)
            for status in ("current", "stale", "unverified")
        ]
        among = {memory.id: memory for found in pages for memory in found.items}
        newest_first = sorted(among.values(), key=lambda memory: -memory.ts)
        return questions.items(db, EVERYTHING, among=newest_first), any(p.next for p in pages)

    def new_session(self, named: str, branch: str, moment: str, text: str) -> NewSession:
        """Return what a session would be given, by default in the newest memory's project."""
        db = self._db
        if not named:
            newest = browse.memory_page(db, Filters()).items
            named = next((m.project_id for m in newest if m.project_id), GLOBAL)
        project = None if named == GLOBAL else scope.known_project(db, named)
        place = scope.place_of(db, project)
        place.branch = branch or place.branch
        followers.advance(db, "recall")
        opening = moments.preview(db, place, "opening")
        given = {choice.row["id"] for choice in opening.notes.chosen}
        pinned = [*recall.pinned_memories(db, project), *recall.pinned_observations(db, project)]
        alone = moments.preview(db, place, moment, text).notes.chosen if text.strip() else []
        return NewSession(
            project=project or GLOBAL,
            branch=place.branch,
            budget=moments.opening_budget(db.settings),
            opening=opening,
            left_out=[row for row in pinned if row["id"] not in given],
            added=moments.preview(db, place, moment, text, given) if text.strip() else None,
            known=[choice for choice in alone if choice.row["id"] in given],
        )

    def _completed(self, filters: Filters) -> Filters:
        if filters.status != "shared":
            return filters
        current = browse.memory_page(self._db, Filters(project=filters.project), size=2**31)
        teams = self.shared(current.items)
        return replace(filters, shared=[id_ for id_ in teams if teams[id_]])

    def _limit(self, asked: int | None) -> int:
        """Return how many results of the ranked search to show. It is slow in a large store."""
        if asked is not None:
            return asked
        return _RANKED if observations.count(self._db) < _LARGE_STORE else 0


def _row(hit: past.Found) -> Json:
    summary = hit.summary
    return values_of(summary) | {"id": summary.session, "content": hit.match or summary.content}
