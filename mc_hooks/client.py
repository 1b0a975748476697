"""The store, for other Python programs."""

import os
from dataclasses import dataclass
from typing import Unpack

from mc_hooks.app import App
from mc_hooks.app.reading import Filters
from mc_hooks.base.errors import NotStored, Problem
from mc_hooks.base.records import Json
from mc_hooks.base.results import Observed, Remembered

__all__ = ["Client", "NotStored", "Problem"]


class Searching(Filters, total=False):
    limit: int
    only: str | None
    since: str | None
    until: str | None
    everything: bool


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
        with App() as app:
            about: Json = {"kind": kind, "provenance": provenance, "user": user, "capsule": capsule}
            return app.log(content, task=self.task, **self._ids | about).to_json()

    def observe(self, event: object) -> Observed:
        """Add to the journal: `{"action", "subject", "result", "actor"}`, or any other shape."""
        with App() as app:
            return app.observe(event, task=self.task, **self._ids)

    def remember(
        self,
        content: str,
        *,
        key: str | None = None,
        memory_type: str | None = None,
        fields: Json | None = None,
        source: str | None = None,
        replaces: str | None = None,
    ) -> Remembered:
        """Save a memory of this project, for later sessions to recall."""
        with App() as app:
            return app.remember(
                content,
                key=key,
                memory_type=memory_type,
                fields=fields,
                source=source,
                replaces=replaces,
                **self._ids,
            )

    def search(self, query: str = "", **options: Unpack[Searching]) -> list[Json]:
        """The hits of `mc-hooks search --json`. Times are such as 2026-03-01, yesterday or 7d."""
        with App() as app:
            return [hit.record for hit in app.search(query, repo=self._ids["repo"], **options)]

    @property
    def _ids(self) -> Json:
        repo = os.path.abspath(self.repo) if isinstance(self.repo, os.PathLike) else self.repo
        return {"repo": repo, "session": self.session, "agent": self.agent}
