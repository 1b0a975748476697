"""What people, agents and programs write on purpose."""

from __future__ import annotations

import uuid
from typing import TYPE_CHECKING, TypedDict, Unpack

from mc_hooks import agents
from mc_hooks.app.core import Core
from mc_hooks.base import clock
from mc_hooks.base.errors import NotStored, Problem
from mc_hooks.base.records import JOURNAL, KINDS, Json, Observation, known_kind, short_id, stable_id

if TYPE_CHECKING:
    from mc_hooks.base.results import Observed, Remembered
    from mc_hooks.memory.admission import Admission
    from mc_hooks.store.sessions import Capsule


class Remembering(TypedDict, total=False):
    key: str | None
    memory_type: str | None
    fields: Json | None
    replaces: str | None
    repo: str | None
    scope: str | None
    agent: str | None
    by_user: bool


class Writing(Core):
    def remember(
        self,
        content: str,
        *,
        source: str | None = None,
        session: str | None = None,
        **about: Unpack[Remembering],
    ) -> Remembered:
        """Save a memory of `repo`, or else of the project here. With neither, it is global."""
        from mc_hooks.features.sources import declared
        from mc_hooks.memory import journal

        admission = self._admission(session)
        content = admission.text(content, "content")
        kept_in = declared.memory_source(admission.name(source, "source"))
        return journal.remember(self._db, admission, self.place, content, *kept_in, **about)

    def observe(
        self,
        event: object,
        *,
        repo: str | None = None,
        session: str | None = None,
        agent: str | None = None,
        task: str | None = None,
    ) -> Observed:
        """Add to the journal. A repeat in a project on the same day gives the first event's id."""
        from mc_hooks.memory import journal
        from mc_hooks.store import observations

        admission, now = self._admission(session), clock.now()
        entry = journal.entry_of(event, agent, admission.mask)
        content_hash = entry.provenance["content_hash"]
        with self._db.transaction():
            project = admission.project(repo)
            observation = Observation(
                id=stable_id(JOURNAL, project or "", clock.day(now), content_hash),
                kind=entry.kind if entry.kind in KINDS else "message",
                content=entry.content,
                ts=now,
                source=JOURNAL,
                provenance=entry.provenance,
                session=admission.session,
                repo=project,
                agent=entry.provenance["client"],
                user=entry.provenance.get("actor"),
                task=admission.name(task, "task"),
                branch=self.place.branch if self.place else None,
            )
            is_new = observations.add(self._db, observation)
            if not is_new and observations.any_redacted(self._db, [observation.id]):
                raise NotStored("this very event was forgotten today")
        return {"ok": True, "event_id": observation.id, "content_hash": content_hash}

    def log(
        self,
        content: str,
        *,
        kind: str = "message",
        provenance: Json | None = None,
        repo: str | None = None,
        session: str | None = None,
        agent: str | None = None,
        user: str | None = None,
        task: str | None = None,
        capsule: str | None = None,
    ) -> Observation:
        """Store an observation, visible everywhere without `repo`."""
        from mc_hooks.memory.admission import check_project
        from mc_hooks.store import observations

        admission = self._admission(session)
        observation = Observation(
            id=str(uuid.uuid4()),
            kind=known_kind(kind),
            content=admission.text(content, "text"),
            ts=clock.now(),
            source="log",
            provenance=admission.fields(provenance, "provenance"),
            session=admission.session,
            agent=admission.name(agent, "agent"),
            user=admission.name(user, "user"),
            task=admission.name(task, "task"),
        )
        with self._db.transaction():
            if admission.name(repo, "repo", 4096):
                observation.repo = admission.project(repo)
            else:
                check_project(self._db, self.place)
            observation.capsule = self._open_capsule(capsule).id if capsule else None
            observations.add(self._db, observation)
        return observation

    def open_capsule(self, intent: str, repo: str | None = None, agent: str | None = None) -> Json:
        from mc_hooks.store import sessions

        admission = self._admission()
        intent, agent = admission.text(intent, "intent"), admission.name(agent, "agent")
        capsule = sessions.Capsule(short_id("c"), clock.now(), intent, agent=agent)
        with self._db.transaction():
            capsule.project = admission.project(repo)
            sessions.save(self._db, capsule)
        return sessions.describe(self._db, capsule)

    def close_capsule(self, id_: str, summary: str | None = None) -> Json:
        from mc_hooks.store import sessions

        with self._db.transaction():
            capsule = self._open_capsule(id_)
            if summary:
                admission = self._admission(capsule.id)
                capsule.project = capsule.project and admission.project(capsule.project)
                capsule.summary = admission.text(summary, "summary")
            capsule.closed = max(clock.now(), capsule.opened)
            sessions.save(self._db, capsule)
        return sessions.describe(self._db, capsule)

    def capsules(self, everything: bool = False, limit: int | None = None) -> list[Json]:
        from mc_hooks.store import sessions

        found = sessions.latest(self._db, self._view(everything), limit or -1)
        return [sessions.describe(self._db, each) for each in found]

    def capsule(self, id_: str) -> Json:
        """Return the capsule with its observations, oldest first."""
        from mc_hooks.store import sessions

        capsule = self._capsule(id_)
        inside = [each.to_json() for each in sessions.contents(self._db, capsule.id)]
        return sessions.describe(self._db, capsule) | {"observations": inside}

    def ingest(self, source: str, body: bytes) -> Json:
        """Store a webhook's events: all of them, or none if one is wrong."""
        from mc_hooks.features.sources import webhooks

        return webhooks.ingest(self._db, source, webhooks.parse_body(body))

    def add_source(self, name: str, connector: str, config: Json) -> None:
        from mc_hooks.features.sources import declared

        declared.add(name, connector, config)

    def remove_source(self, name: str) -> None:
        from mc_hooks.features.sources import declared

        declared.remove(name)

    def agent_session(self) -> str | None:
        """Return the session of the coding agent that runs this command, if one does."""
        return agents.session()

    def is_run_by_user(self) -> bool:
        return not agents.started_this_process()

    def _admission(self, session: str | None = None) -> Admission:
        from mc_hooks.memory.admission import Admission

        return Admission(self._db, self.place, session)

    def _capsule(self, id_: str) -> Capsule:
        from mc_hooks.store import sessions

        if capsule := sessions.get(self._db, id_.strip()):
            return capsule
        raise Problem(f"there is no capsule {id_!r}; `mc-hooks capsule list --all` shows them")

    def _open_capsule(self, id_: str) -> Capsule:
        capsule = self._capsule(id_)
        if capsule.closed:
            raise Problem(f"the capsule {capsule.id} was closed on {clock.minute(capsule.closed)}")
        return capsule
