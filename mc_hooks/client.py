"""The store, for other Python programs."""

import os
from dataclasses import dataclass

from mc_hooks.app.opening import open_store
from mc_hooks.base import clock, project
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.memory import journal
from mc_hooks.memory.admission import NotStored
from mc_hooks.memory.journal import known_kind
from mc_hooks.recall import search as ranking
from mc_hooks.store.search import Narrowing

__all__ = ["Client", "NotStored", "Problem"]


@dataclass(frozen=True, kw_only=True)
class Client:
    """Works as the commands do in the current folder, or in `repo`: a project's folder or name.

    Its ids go on what it writes. It keeps nothing open, so threads can share one.
    """

    repo: str | os.PathLike[str] | None = None
    session: str | None = None
    agent: str | None = None
    task: str | None = None

    def log(
        self,
        content: str,
        *,
        kind: str = "message",
        provenance: Json | None = None,
        user: str | None = None,
        capsule: str | None = None,
    ) -> Json:
        """Record an observation and return it. Without `repo`, it is visible everywhere."""
        with open_store() as db:
            return journal.log(
                db,
                content,
                kind=kind,
                provenance=provenance,
                place=project.here(),
                repo=self._repo,
                session=self.session,
                agent=self.agent,
                user=user,
                task=self.task,
                capsule=capsule,
            ).to_json()

    def observe(self, event: object) -> Json:
        """Add to the journal: `{"action", "subject", "result", "actor"}`, or any other shape."""
        with open_store() as db:
            return journal.observe(
                db,
                event,
                place=project.here(),
                repo=self._repo,
                session=self.session,
                client=self.agent,
                task=self.task,
            )

    def remember(
        self,
        content: str,
        *,
        key: str | None = None,
        memory_type: str | None = None,
        fields: Json | None = None,
        source: str | None = None,
        replaces: str | None = None,
    ) -> Json:
        """Save a memory of this project, for later sessions to recall."""
        with open_store() as db:
            return journal.remember(
                db,
                content,
                key=key,
                memory_type=memory_type,
                fields=fields,
                source=source,
                replaces=replaces,
                place=project.here(),
                repo=self._repo,
                session=self.session,
                agent=self.agent,
            )

    def search(
        self,
        query: str = "",
        *,
        limit: int = 10,
        only: str | None = None,
        session: str | None = None,
        agent: str | None = None,
        user: str | None = None,
        task: str | None = None,
        kind: str | None = None,
        source: str | None = None,
        since: str | None = None,
        until: str | None = None,
        everything: bool = False,
    ) -> list[Json]:
        """The hits of `mc-hooks search --json`. Times are such as 2026-03-01, yesterday or 7d."""
        if only not in (None, "memories", "observations"):
            raise Problem(f"only must be memories or observations, not {only!r}")
        if limit < 1:
            raise Problem(f"the limit must be 1 or more, not {limit}")
        narrowing = Narrowing(
            session=session,
            agent=agent,
            user=user,
            task=task,
            source=source,
            kind=kind and known_kind(kind),
            since=clock.moment(since) if since else None,
            until=clock.moment(until, end=True) if until else None,
        )
        with open_store() as db:
            hits = ranking.find(
                db, query, narrowing, repo=self._repo, everything=everything, only=only, limit=limit
            )
            return [ranking.describe(db, hit) for hit in hits]

    @property
    def _repo(self) -> str | None:
        return os.path.abspath(self.repo) if isinstance(self.repo, os.PathLike) else self.repo
