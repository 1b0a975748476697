"""Looking things up."""

from __future__ import annotations

import os
import re
from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple, TypedDict, Unpack

from mc_hooks.app.core import Core
from mc_hooks.base import clock, paths, project
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json, Memory, Observation, Window, cited_id, known_kind
from mc_hooks.store import projects

if TYPE_CHECKING:
    from mc_hooks.app.browsing import Browsing
    from mc_hooks.app.stats import Stats
    from mc_hooks.base.results import Timeline
    from mc_hooks.features.sources.schema import Source
    from mc_hooks.recall.moments import Preview
    from mc_hooks.store.graph import Entity
    from mc_hooks.store.sessions import Summary


class Filters(TypedDict, total=False):
    session: str | None
    agent: str | None
    user: str | None
    task: str | None
    kind: str | None
    source: str | None
    include_redacted: bool
    history: bool


class Found(NamedTuple):
    """Something stored, with the fields that `--json` prints for it."""

    item: Memory | Observation | Summary | Window
    record: Json


class Listing(NamedTuple):
    memories: list[Memory]
    pinned: set[str]
    in_all_projects: int


class Reading(Core):
    @property
    def browse(self) -> Browsing:
        """The console's views, which read a page at a time."""
        from mc_hooks.app.browsing import Browsing

        return Browsing(self._db)

    def memories(
        self,
        category: str | None = None,
        everything: bool = False,
        since: int | None = None,
        **filters: Unpack[Filters],
    ) -> Listing:
        """Return the memories that apply here, or that a session taught, newest first."""
        from mc_hooks.store import ledger, memories, search

        db = self._db
        if memories.branches(db):  # Else git and all that applies changes need not be loaded.
            self.advance("branches")
        filters["session"] = session = self._whole_id(filters.get("session"))
        view = self._view(everything or bool(session))
        found = search.list_memories(db, view, search.Narrowing(since=since, **filters))
        found = [memory for memory in found if category in (None, memory.category)]
        return Listing(found, memories.pinned(db), ledger.counts(db)["memories"])

    def named(self, name: str, *, history: bool = False) -> list[Memory]:
        """Return the memories whose id starts so, or else those here that have all these words."""
        from mc_hooks.base.matching import content_words, words_in
        from mc_hooks.store import news

        if re.fullmatch("m[0-9a-f]{4,12}", start := cited_id(name)):
            return self._with_ids(news.ids_starting_with(self._db, start))
        words = set(words_in(name))
        here = self.memories(history=history).memories if content_words(name) else []
        meant = [m for m in here if not (history and (m.status == "current" or m.wording_of))]
        return [memory for memory in meant if words <= set(words_in(memory.content))]

    def given_to(self, session: str) -> list[Memory]:
        """Return what was recalled into a session, the latest first, as it stands now."""
        from mc_hooks.recall import injected

        entries = reversed(injected.of_session(session))
        return self._with_ids([id_ for entry in entries for id_ in entry.ids])

    def taught_in(self, session: str) -> list[Memory]:
        taught = self.memories(session=session, history=True).memories if session else []
        return [memory for memory in taught if not memory.wording_of]

    def _with_ids(self, ids: list[str]) -> list[Memory]:
        from mc_hooks.store import memories

        return memories.get_all(self._db, dict.fromkeys(ids))

    def _whole_id(self, session: str | None) -> str | None:
        """A session may be named by the start of its id, as `sessions` prints it."""
        from mc_hooks.store import sessions

        if not session or len(session) != sessions.SHORT_ID:
            return session
        whole = sessions.sessions_starting_with(self._db, session)
        return whole[0] if len(whole) == 1 else session

    def search(
        self,
        query: str = "",
        *,
        limit: int = 10,
        only: str | None = None,
        repo: str | None = None,
        everything: bool = False,
        since: int | str | None = None,
        until: int | str | None = None,
        **filters: Unpack[Filters],
    ) -> list[Found]:
        """Search from here, or from `repo`. A session is found in any project."""
        from mc_hooks.recall import search
        from mc_hooks.store.search import Narrowing

        if only not in (None, "memories", "observations"):
            raise Problem(f"only must be memories or observations, not {only!r}")
        if limit < 1:
            raise Problem(f"the limit must be 1 or more, not {limit}")
        if kind := filters.get("kind"):
            known_kind(kind)
        db = self._db
        filters["session"] = session = self._whole_id(filters.get("session"))
        narrowing = Narrowing(since=_time(since), until=_time(until, end=True), **filters)
        view = self._view(everything or bool(session and not repo), repo)
        hits = search.search(db, query, view, narrowing, only=only, limit=limit)
        return [Found(hit.item, search.describe(db, hit)) for hit in hits]

    def knows_project(self, name: str) -> bool:
        return bool(projects.find_named(self._db, name))

    def show(self, id_: str) -> Found:
        """Return all of a session, a memory, an observation, or a window with its reply."""
        from mc_hooks.recall import past
        from mc_hooks.store import windows

        if window := windows.get(self._db, id_):
            return Found(window, asdict(window))
        if summary := past.get(self._db, id_):
            return Found(summary, past.whole(self._db, summary))
        return self.hit(id_)

    def hit(self, id_: str) -> Found:
        """Open a hit of `search`. An observation comes with the messages around it."""
        from mc_hooks.recall import past

        summary = past.get(self._db, id_)
        item = summary.as_observation() if summary else self.item(id_)
        record = past.record_of(self._db, item)
        if isinstance(item, Observation):
            record["around"] = past.around(self._db, item)
        elif os.path.exists(paths.hubs()):
            from mc_hooks.features.sync import sharing

            record["shared_with"] = sharing.teams_with(self._db, [item]).get(item.id, [])
        else:
            record["shared_with"] = []
        return Found(item, record)

    def item(self, id_: str) -> Memory | Observation:
        from mc_hooks.memory import corrections

        return corrections.find(self._db, id_)

    def history(self, memory: Memory) -> list[Memory]:
        """Return it with everything that it replaced or was replaced by, oldest first."""
        from mc_hooks.recall import past

        return past.chain(self._db, memory)

    def sessions(
        self,
        query: str = "",
        *,
        file: str | None = None,
        limit: int = 10,
        repo: str | None = None,
        everything: bool = False,
        since: int | None = None,
        until: int | None = None,
    ) -> list[Found]:
        """Return the sessions on a topic, or that edited a file, by last activity."""
        from mc_hooks.recall import past, scope
        from mc_hooks.store.search import Narrowing

        if repo:
            scope.known_project(self._db, repo)
        view, narrowing = self._view(everything, repo), Narrowing(since=since, until=until)
        found = past.find(self._db, view, query, file=file, narrowing=narrowing, limit=limit)
        return [Found(f.summary, past.describe(self._db, f.summary, f.match)) for f in found]

    def recall(self, moment: str, text: str = "") -> Preview:
        """Return what an agent here would be given at a moment, for a prompt, command or file."""
        from mc_hooks.recall import moments

        self.advance("recall")
        return moments.preview(self._db, project.here(), moment, text)

    def entities(self, name: str | None = None, everything: bool = False) -> list[Entity]:
        """Return the entity with this name, or else all, the most mentioned first."""
        from mc_hooks.store import graph

        view = self._view(everything)
        if not name:
            return sorted(graph.entities(self._db, view), key=lambda each: -each.mention_count)
        if entity := graph.get(self._db, name, view):
            return [entity]
        raise Problem(f"there is no entity {name!r} here")

    def timeline(
        self,
        selector: dict[str, str] | str,
        *,
        window: int | None = None,
        limit: int = 200,
        everything: bool = False,
        read_only: bool = False,
    ) -> Timeline:
        from mc_hooks.features.sources.timelines import read

        view = self._view(everything)
        return read(self._db, selector, view, window=window, limit=limit, read_only=read_only)

    def sources(self) -> list[Source]:
        from mc_hooks.features.sources import declared

        return list(declared.load())

    def sources_file(self) -> str:
        from mc_hooks.features.sources import declared

        return declared.path()

    def check_sources(self) -> None:
        """Raise what is wrong with the repositories and documents that the sources name."""
        from mc_hooks.features.sources import timelines

        if faults := timelines.faults(self._db):
            raise Problem("\n".join(faults))

    def events(self, source: str, *, limit: int = 50, before: str | None = None) -> list[Json]:
        from mc_hooks.features.sources import timelines

        return timelines.recent_events(self._db, source, limit=limit, before=before)

    def stats(self, since: int | None = None, *, count_earlier: bool = True) -> Stats:
        """To count what was learned before the period, every memory has to be read."""
        from mc_hooks.app import stats

        return stats.report(self._db, since, count_earlier)


def _time(given: int | str | None, *, end: bool = False) -> int | None:
    if isinstance(given, str):
        return clock.moment(given, end=end) if given else None
    return given
