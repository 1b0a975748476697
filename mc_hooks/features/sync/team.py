"""Exchanging one project's memories with a team's hub."""

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property

from pydantic import ValidationError

from mc_hooks.base import clock, validation
from mc_hooks.base.errors import Problem, ShutOut
from mc_hooks.base.records import OF_PROJECTS, Json, fingerprint
from mc_hooks.features.sync import hubs, postgres, sharing, team_hub
from mc_hooks.features.sync.hubs import Hubs, Outcome, Team
from mc_hooks.features.sync.sharing import Shared
from mc_hooks.features.sync.team_hub import Agreement, Row
from mc_hooks.memory import teammates
from mc_hooks.store import changes as log
from mc_hooks.store import memories, projects
from mc_hooks.store.db import Store

MAX_MEMORIES = 200_000
"""The most that one project's teammates can make this machine store."""
MAX_OF_AUTHOR = 100_000


def exchange(db: Store, remote: str, known: Hubs) -> Outcome:
    """What is received waits in the log for `apply.catch_up`."""
    if not (project := projects.with_key(db, f"remote:{remote}")):
        return Outcome(waiting=[f"no session has run in {remote} on this machine"])
    team, is_off = known.teams[remote], projects.is_off(db, project)
    with team_hub.as_member(team.url) as connection:
        places, (mode, agreed) = _on_hub(db, connection, remote, known)
        if mode == "left":
            for hub in places if places[1:] else ():  # The other machine may know only one name.
                hub.leave()
            drop(db, remote, known)
            return Outcome(left=True)
        if agreed != team.agreed:
            team.manual, team.agreed = mode == "manual", agreed
            hubs.save(known)
        run = _Exchange(db, places[0].member, remote, project, team, is_off)
        for hub in places:
            heads = hub.heads()
            run.send(hub, heads.pop(hub.member, 0))
            if not is_off:
                run.receive(hub, heads)
    return run.outcome


def withdraw(db: Store, remote: str, known: Hubs) -> None:
    """Leave the team on the hub, and take back all that the member has shared."""
    with team_hub.as_member(known.teams[remote].url) as connection:
        for hub in _on_hub(db, connection, remote, known)[0]:
            hub.leave()


def _on_hub(
    db: Store, connection: postgres.Connection, remote: str, known: Hubs
) -> tuple[list[team_hub.Project], Agreement]:
    """Return the project under each name that the hub allows, and the member's latest choice.

    A team that was joined under another spelling of the remote has teammates under both names.
    """
    team, today = known.teams[remote], projects.spellings(db, remote)[0]
    found, refusals = {}, []
    for name in [remote] if today in known.teams else [today, remote]:
        hub = team_hub.Project(connection, name)
        try:
            found[hub] = hub.agreement(Agreement(team.mode, team.agreed))
        except ShutOut as refusal:
            refusals.append(refusal)
    if not found:
        raise refusals[-1]
    latest = max(found.values(), key=lambda each: each.agreed)
    for hub in found:
        if found[hub] != latest:
            hub.agreement(latest)
    return list(found), latest


def drop(db: Store, remote: str, known: Hubs) -> None:
    """Erase a team's memories and its password from this machine."""
    with db.transaction():
        forget_progress(db, remote)
        for memory in memories.of_teammates(db, projects.with_key(db, f"remote:{remote}") or ""):
            teammates.put(db, memory.id, str(memory.author), 0, {}, {})
    del known.teams[remote]
    hubs.save(known)


def forget_progress(db: Store, remote: str) -> None:
    """The next exchange compares everything."""
    for spelling in projects.spellings(db, remote):
        log.Cursor(db, f"published {spelling}").restart()
        for name in ("published", "received", "refused", "hub"):
            db.set_state(f"{name} {spelling}", None)


class _Exchange:
    def __init__(
        self, db: Store, member: str, remote: str, project: str, team: Team, is_off: bool
    ) -> None:
        self._member, self._remote, self.outcome = member, remote, Outcome()
        self._db, self._project, self._team, self._is_off = db, project, team, is_off
        self._policy = sharing.Policy(db, project, remote, manual=team.manual)
        if db.state(f"member {project}") != member:
            db.set_state(f"member {project}", member)

    def send(self, hub: team_hub.Project, head: int) -> None:
        """Everything is compared if our rows are not as we left them, as after a restore."""
        db, name = self._db, f"published {hub.remote}"
        cursor, before = log.Cursor(db, name), json.loads(db.state(name) or "[]")
        touched = cursor.changed()
        terms = [self._is_off, self._team.agreed]
        is_whole = before != [head, *terms] or any(k in OF_PROJECTS for k, _ in touched)
        if touched or is_whole:
            if is_whole:
                there = hub.own(None)
                ids = {*memories.may_be_shared(db, self._project), *there}
            else:
                ids = self._affected_by(subject for _, subject in touched)
                there = hub.own(list(ids))
            rows = [row for id_ in sorted(ids) if (row := self._row_for(id_, there))]
            hub.write(rows, self._team.agreed)
            self.outcome.sent = max(self.outcome.sent, len(rows))
            head = hub.heads().get(hub.member, 0)
            db.set_state(name, json.dumps([head, *terms]))
            cursor.move()

    @cached_property
    def _rivals(self) -> dict[str, set[str]]:
        """Each memory's rivals by the log, which also has those that were retracted since."""
        rivals: dict[str, set[str]] = {}
        for claim in log.of_kind(self._db, "replaced"):
            rivals.setdefault(claim.subject, set()).add(claim.data["other"])
            rivals.setdefault(claim.data["other"], set()).add(claim.subject)
        return rivals

    def _affected_by(self, subjects: Iterable[str]) -> set[str]:
        db = self._db
        ids = {memories.main_id(db, subject) for subject in subjects} | self._policy.kept_back
        # A claim that was retracted is no longer in the tables, but its target holds again.
        ids |= {change.data["other"] for change in log.about(db, ids, "replaced")}
        ids |= {rival for id_ in ids for rival in memories.rival_ids(db, id_)}
        own = {id_ for id_ in ids if id_.startswith("m")}
        return {each for id_ in own for each in memories.all_ids(db, id_)}

    def _row_for(self, id_: str, there: dict[str, tuple[int, str | None]]) -> Row | None:
        """Return what to write, if the hub differs and this device knows no less than it does."""
        db, body, digest = self._db, None, None
        their_clock, their_digest = there.get(id_, (0, None))
        memory = memories.get(db, id_)
        if memory and self._policy.allows(memory, is_there=bool(their_digest)):
            if self._is_off:  # Nothing new goes out, but what is taken back is still erased.
                return None
            body = sharing.as_shared(db, memory).model_dump_json(exclude_defaults=True)
            digest = hashlib.md5(body.encode(), usedforsecurity=False).hexdigest()
        if digest == their_digest or (ours := sharing.clock_of(db, id_, self._rivals)) is None:
            return None
        return Row(id_, ours, body) if ours >= their_clock else None

    def receive(self, hub: team_hub.Project, heads: dict[str, int]) -> None:
        db, remote = self._db, hub.remote
        cursors = json.loads(db.state(f"received {remote}") or "{}")
        refused = json.loads(db.state(f"refused {remote}") or "{}")
        ahead = [a for a, head in heads.items() if head > cursors.get(a, 0) or a in refused]
        counts = memories.teammates_counts(db, self._project) if ahead else {}
        for author in filter(team_hub.NAME.fullmatch, ahead):
            # A row that was refused is tried again, because an upgrade may have made it readable.
            after = min(cursors.get(author, 0), refused.pop(author, heads[author]))
            for rows, version in hub.pages(author, after):
                room = min(
                    MAX_MEMORIES - sum(counts.values()), MAX_OF_AUTHOR - counts.get(author, 0)
                )
                with db.transaction():
                    added, causes = self._take(author, rows, room)
                    if causes and author not in refused:
                        refused[author] = after
                        self.outcome.waiting.append(f"a memory of {author}'s: {causes[0]}")
                    counts[author] = counts.get(author, 0) + added
                    cursors[author] = after = version
                    db.set_state(f"received {remote}", json.dumps(cursors))
                    db.set_state(f"refused {remote}", json.dumps(refused))

    def _take(self, author: str, rows: list[Row], room: int) -> tuple[int, list[str]]:
        """Returns how many memories are new, and why any were refused."""
        db, added, causes = self._db, 0, []
        for row in rows:
            id_ = teammates.local_id(self._remote, author, row.id)
            version: tuple[int, Json, Json] = (0, {}, {})
            try:
                if row.body is not None:
                    is_new = not memories.get(db, id_)
                    if is_new and added >= room:
                        raise Problem("this machine holds as many as it takes from a team")
                    version = self._checked(row.id, row.body)
                    added += is_new
            except Problem as problem:  # Its earlier version no longer holds either.
                causes.append(str(problem))
            self.outcome.received += teammates.put(db, id_, author, *version)
        return added, causes

    def _checked(self, id_: str, body: str) -> tuple[int, Json, Json]:
        try:
            shared = Shared.model_validate_json(body)
        except ValidationError as error:
            raise Problem(validation.explain(error)) from None
        texts = shared.model_dump(include={"content", "cues", "commands", "paths"})
        words = {name: self._db.mask.text(text) for name, text in texts.items() if text}
        data = {
            "fingerprint": fingerprint(words["content"]),
            "category": shared.category,
            "scope": "project",
            "project_id": self._project,
            "importance": shared.importance,
            "confidence": shared.confidence,
            "extractor": "team",
            "verified": True,
            "origin": id_,
            "rivals": [self._local_id(*rival) for rival in shared.rivals],
        }
        return min(shared.ts, clock.now()), data, words

    def _local_id(self, author: str, id_: str) -> str:
        if author == self._member and id_.isalnum():
            return id_
        return teammates.local_id(self._remote, author, id_)
