"""Exchanging changes between one person's machines.

There is no cursor on the hub. Each exchange compares its listing with the parcels that this device
knows, so late commits, files out of order and a hub that has lost files need no rules of their own.
"""

import io
import os
from collections.abc import Iterator
from contextlib import suppress

import orjson

from mc_hooks.base import paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock
from mc_hooks.base.phrases import count
from mc_hooks.base.records import Change, Json, Observation
from mc_hooks.base.secrets.repeats import masked_in
from mc_hooks.features.sync import conversations, export, parcels
from mc_hooks.features.sync.checking import Checker
from mc_hooks.features.sync.hubs import Outcome
from mc_hooks.features.sync.parcels import Hub, Parcel
from mc_hooks.memory import apply, cleanup, masking
from mc_hooks.store import changes as log
from mc_hooks.store import observations, projects, sessions, transfer
from mc_hooks.store.changes import Cursor
from mc_hooks.store.db import Store, values_of

_MESSAGES = ("asked", "last_asked", "closing")
_FULL = 500
"""A full parcel has this many changes. Forgetting one of them rewrites the whole parcel."""
_MOST_SMALL = 16
"""When a device has this many parcels that are not full, it joins them."""


class Exchange:
    def __init__(self, db: Store, hub: Hub) -> None:
        self._db, self._hub = db, hub
        self._listing = hub.listing()
        self._outcome = Outcome()
        self._off = projects.switched_off(db)
        self._with_conversations = db.settings.is_on("sync-conversations")
        self._device = _device(db)

    def run(self) -> Outcome:
        db = self._db
        self._start_over_if_settings_changed()
        # Receiving comes first, so that nothing is sent that another machine has forgotten.
        self._receive()
        apply.catch_up(db)
        with suppress(Problem):  # The next command tries again, and reports it.
            cleanup.finish(db)
        self._send()
        problems = [f"{p.name}: {p.problem}" for p in parcels.known(db).values() if p.problem]
        self._outcome.waiting += problems
        return self._outcome

    def erase(self) -> Outcome:
        """Take erased words off the hub and send the tombstones, but exchange nothing else."""
        db = self._db
        stale = [parcel for parcel in parcels.known(db).values() if parcel.stale]
        new = parcels.changes(db, parcels.unsent(db))
        tombstones = [change.id for change in new if change.kind in ("forgotten", "redacted")]
        self._send_changes(parcels.contents(db, stale), tombstones)
        if any(parcel.session for parcel in stale):  # They go again when sync is switched on.
            Cursor(db, "conversations").restart()
        self._delete(stale)
        return self._outcome

    def _start_over_if_settings_changed(self) -> None:
        """If a project or conversations were switched on, send what was held back until now."""
        now = " ".join([str(self._with_conversations), *sorted(self._off)])
        if self._db.state("sent under") != now:
            with self._db.transaction():
                self._db.set_state("sent under", now)
                for name in ("own machines", "conversations"):
                    Cursor(self._db, name).restart()

    def _receive(self) -> None:
        known, check = parcels.known(self._db), Checker()
        for name, size in self._listing.items():
            kind = parcels.kind_of(name)
            if not kind or (name in known and not known[name].problem):
                continue
            try:
                body = parcels.fetch(self._hub, name, size)
                if kind == "changes":
                    self._take_changes(name, body, check)
                elif not self._is_in_own_folder(name):
                    self._take_conversation(name, body)
            except (Problem, OSError) as problem:
                if not self._is_in_own_folder(name):
                    self._outcome.waiting.append(f"{name}: {problem}")

    def _take_changes(self, name: str, body: bytes, check: Checker) -> None:
        db, given, new, refused = self._db, {}, [], []
        for line in body.splitlines():
            try:
                record = parcels.parse(line)
                given[str(record.get("id"))] = record
            except Problem as problem:
                refused.append(problem)
        logged = {change.id: change.words for change in parcels.changes(db, given)}
        is_stale = self._compare({id_: (logged[id_], given[id_].get("words")) for id_ in logged})
        for record in (record for id_, record in given.items() if id_ not in logged):
            try:
                new.append(check.change(record))
            except Problem as problem:
                refused.append(problem)
        if new and self._is_in_own_folder(name):  # A copy of this home writes under our id.
            self._device = _device(db, anew=True)
        how_many = f"{count(len(refused), 'change')} refused"
        cause = f"{how_many}, perhaps from a newer release ({refused[0]})" if refused else None
        with db.transaction():
            log.append(db, new)
            if not self._is_in_own_folder(name):
                size = self._listing[name] or 0
                parcels.add(db, name, size, given, problem=cause, stale=is_stale)
        self._outcome.received += len(new)

    def _take_conversation(self, name: str, body: bytes) -> None:
        db = self._db
        with transfer.staging() as theirs, theirs.transaction():
            export.read(io.BytesIO(body), "the conversation", theirs)
            session = next(iter(transfer.sessions(theirs)), None)
            ours = {o.id: o for o in observations.select(db, "session = ?", session)}
            both = [(ours[o.id], o) for o in transfer.said(theirs, session) if o.id in ours]
            is_stale = self._compare({a.id: (_words(a), _words(b)) for a, b in both})
            # An extraction in flight would write its window back over the merged one.
            with lock("history"), lock("worker"), db.transaction():
                before = Cursor(db, "conversations")
                conversations.merge(db, theirs)
                if before.observation == before.last_observation:  # It need not go back.
                    Cursor(db, "conversations").move()
                erased = observations.select(db, "session = ? AND redacted", session)
                whole = observations.select(theirs, "NOT redacted")
                is_stale |= bool({o.id for o in erased} & {o.id for o in whole})
                parcels.add(db, name, self._listing[name] or 0, session=session, stale=is_stale)

    def _compare(self, copies: dict[str, tuple[Json, object]]) -> bool:
        """Mask what their copies have masked. Returns whether they have words that ours lost."""
        pairs = {id_: (a, b) for id_, (a, b) in copies.items() if a != b and isinstance(b, dict)}
        found = {id_: masked_in(*pair) for id_, pair in pairs.items()}
        if secrets := {id_: values for id_, values in found.items() if values}:
            masking.mask(self._db, secrets)
        return any(
            masked_in(theirs, ours) or any(theirs[name] for name in theirs.keys() - ours.keys())
            for ours, theirs in pairs.values()
        )

    def _send(self) -> None:
        """A parcel is noted before it is written, so one that is lost is written again."""
        db, known = self._db, parcels.known(self._db)
        gone = [p for p in known.values() if p.name not in self._listing]
        outdated = self._outdated([p for p in known.values() if p.name in self._listing])
        logged, said = Cursor(db, "own machines"), Cursor(db, "conversations")
        new = parcels.unsent(db)
        # Another device's changes are put back too, because that device may never return.
        self._send_changes([*parcels.contents(db, outdated), *parcels.only_in(db, gone)], new)
        sessions = {p.session for p in outdated if self._with_conversations or not p.mine}
        if self._with_conversations:
            there = {p.session for p in known.values() if p not in gone}
            sessions |= {p.session for p in gone if p.mine} - there
            sessions |= set(parcels.sessions_after(db, said.observation, logged.change))
        for session in filter(None, sessions):
            self._send_conversation(session)
            outdated += [p for p in known.values() if p.mine and p.session == session]
        # Any other file in our folder is a conflicted copy or an old parcel, with old words.
        for name in [n for n in self._listing if self._is_in_own_folder(n) and n not in known]:
            self._hub.delete(name)
        self._delete([*outdated, *gone])
        with db.transaction():
            if logged.change != logged.last_change:
                logged.move()
            if said.observation != said.last_observation:
                said.move()

    def _delete(self, replaced: list[Parcel]) -> None:
        for parcel in replaced:
            self._hub.delete(parcel.name)
        with self._db.transaction():
            for parcel in replaced:
                parcels.remove(self._db, parcel)

    def _outdated(self, there: list[Parcel]) -> list[Parcel]:
        """Whoever erases words replaces their parcel, because its writer may never return."""
        found = [
            p
            for p in there
            if (p.stale and not p.problem)
            or (p.mine and self._listing[p.name] not in (p.size, None))
            or (p.mine and p.session and not self._with_conversations)
        ]
        ours = [p for p in there if p.mine and self._is_in_own_folder(p.name) and p not in found]
        small = [parcel for parcel in ours if 0 < parcel.changes < _FULL]
        return found + small if len(small) >= _MOST_SMALL else found

    def _send_changes(self, again: list[str], new: list[str]) -> None:
        ids, is_new = list(dict.fromkeys([*again, *new])), set(new)
        for start in range(0, len(ids), _FULL):
            with self._db.transaction():  # No words are erased between reading and noting them.
                batch = parcels.changes(self._db, ids[start : start + _FULL])
                batch = [c for c in batch if c.id not in is_new or not self._is_held_back(c)]
                name, body = parcels.pack(self._device, "changes", map(self._line_of, batch))
                if not batch:
                    continue
                parcels.add(self._db, name, len(body), [c.id for c in batch], mine=True)
            self._hub.write(name, body)
            self._outcome.sent += sum(change.id in is_new for change in batch)

    def _send_conversation(self, session: str) -> None:
        db = self._db
        if sessions.project_of(db, session) in self._off:
            return
        with db.transaction():
            lines = (line.encode() for line in export.conversation(db, session))
            name, body = parcels.pack(self._device, "conversation", lines)
            if len(body) > parcels.MAX_BYTES:
                self._outcome.waiting.append(f"the conversation {session} is too large to send")
                return
            parcels.add(db, name, len(body), mine=self._with_conversations, session=session)
        self._hub.write(name, body)

    def _line_of(self, change: Change) -> bytes:
        """A session's outline repeats some of its messages, which stay with the conversation."""
        if "outline" in change.words and not self._with_conversations:
            outline = change.words["outline"]
            change.words["outline"] = {k: v for k, v in outline.items() if k not in _MESSAGES}
        return orjson.dumps(values_of(change)) + b"\n"

    def _is_held_back(self, change: Change) -> bool:
        """A project that is switched off sends no words. Its tombstones have none, and travel."""
        if not (self._off and change.words):
            return False
        return not self._off.isdisjoint(_projects_of(self._db, change))

    def _is_in_own_folder(self, name: str) -> bool:
        return name.startswith(f"{self._device}/")


def _words(said: Observation) -> Json:
    return {"content": said.content, "provenance": said.provenance, "labels": said.labels}


def _projects_of(db: Store, change: Change) -> Iterator[str | None]:
    yield from (change.subject, change.data.get("said_in"))
    for each in log.about(db, [change.subject]):
        yield each.data.get("project_id") or each.data.get("project")


def _device(db: Store, *, anew: bool = False) -> str:
    """Return this device's id. A store that was copied here gets a new one."""
    path = os.path.realpath(paths.home("memory.db"))
    here, before = f"{os.stat(path).st_ino} {path!a}", db.state("device's file")
    if anew or before != here:
        with db.transaction():
            db.set_state("device", os.urandom(6).hex())
            db.set_state("device's file", here)
    return str(db.state("device"))
