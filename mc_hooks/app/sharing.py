"""Moving memory to files, to other machines and to a team."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import IO, TYPE_CHECKING, NamedTuple

from mc_hooks import agents
from mc_hooks.app.core import Core
from mc_hooks.base import files, paths, warnings
from mc_hooks.base.errors import Problem, ShutOut
from mc_hooks.base.project import Place
from mc_hooks.base.records import Memory, stable_id
from mc_hooks.base.remotes import as_spelt, name_of, respelt
from mc_hooks.store import projects

if TYPE_CHECKING:
    from mc_hooks.app.batch import Progress
    from mc_hooks.features.sync.export import Merged
    from mc_hooks.features.sync.importers import Moved
    from mc_hooks.features.sync.rounds import Report

TOOLS = ("claude-mem", "mait-code", "auto-memory")
"""The other memory tools whose stores can be imported."""
LEFT = "You left this team on another machine, so this one has left too."
_NO_TEAM = "this project has no team. `mc-hooks team join URL` joins one."


class Imported(NamedTuple):
    path: str
    moved: Moved
    written: bool
    problems: list[str]


class Offer(NamedTuple):
    """What joining a team would do, so that it can be shown first."""

    member: str
    remote: str
    hub: str
    memories: list[Memory]


class Membership(NamedTuple):
    member: str
    manual: bool
    shared: list[str]
    teammates: dict[str, int]
    report: Report


class NotJoined(Problem):
    """The project has no team."""


class Sharing(Core):
    def export(self, file: str, project: str | None = None) -> None:
        """Write the store, or what a team would get of a project. `-` is standard output."""
        from mc_hooks.features.sync.export import is_export, lines, shareable
        from mc_hooks.recall import scope

        target = os.path.realpath(file)
        is_there, is_file = os.path.exists(target), file != "-"
        fits = os.path.isfile(target) if is_there else os.path.isdir(os.path.dirname(target))
        if is_file and not fits:
            raise Problem(f"cannot write {file}: give a plain file, in a folder that exists")
        if target.startswith(os.path.realpath(paths.home("memory.db"))):
            raise Problem(f"{file} is the store itself: give another name")
        if is_file and is_there and os.path.getsize(target) and not is_export(file):
            raise Problem(
                f"{file} is not an earlier export, so it is left alone: give another name"
            )
        db = self._db
        rows = lines(db) if project is None else shareable(db, scope.known_project(db, project))
        with closing(rows):
            if is_file:
                files.write_text(file, rows, private=True)
            else:
                sys.stdout.writelines(rows)
                sys.stdout.flush()

    def merge(
        self, source: IO[bytes], name: str, agrees: Callable[[Merged], bool] | None = None
    ) -> Merged | None:
        from mc_hooks.features.sync import export

        return export.merge(self._db, source, name, agrees)

    def import_from(
        self,
        tool: str,
        given: str | None,
        agrees: Callable[[Imported], bool] | None,
        progress: Progress,
    ) -> Imported:
        """Take what is new in another tool's store. `agrees` is shown that first."""
        from mc_hooks.app.opening import scratch_store
        from mc_hooks.features.sync import importers
        from mc_hooks.features.sync.importers import move_in

        path, contents = importers.read(tool, given)
        if agrees:
            with scratch_store(self.settings) as db:
                moved = move_in(db, tool, contents, preview=True)
            if not agrees(preview := Imported(str(path), moved, False, contents.problems)):
                return preview
        with progress("Importing", len(contents.notes)) as advance:
            moved = move_in(self._db, tool, contents, on_note=advance)
        return Imported(str(path), moved, True, contents.problems)

    def import_hints(self) -> list[str]:
        from mc_hooks.features.sync import importers

        return importers.hints()

    def sync(self, only: str | None = None) -> list[Report]:
        """Exchange with every hub, or with the team of one remote."""
        from mc_hooks.features.sync import rounds

        return rounds.run(self._db, only)

    def sync_status(self) -> list[Report]:
        from mc_hooks.features.sync import rounds

        return rounds.status(self._db)

    def set_up_sync(self, given: str, key: str | None, agrees: Callable[[str], bool]) -> Report:
        """Use this folder or URL from now on, if it can be reached. `agrees` is told its name."""
        from mc_hooks.features.sync import hubs, rounds, sealing

        hub, key = rounds.check(given), None if key is None else sealing.checked(key)
        if not agrees(hubs.describe(hub)):
            raise Problem("nothing was set up")
        return rounds.set_up(self._db, hub, key)

    def has_other_machines(self) -> bool:
        from mc_hooks.features.sync import hubs

        return bool(hubs.load().own)

    def sync_key(self) -> str:
        """A hub from an earlier release gets its key in the first exchange."""
        from mc_hooks.features.sync import hubs, rounds

        failures = [] if hubs.load().key else [r.failure for r in self.sync(rounds.OWN)]
        if key := hubs.load().key:
            return key
        raise Problem(failures[0] if failures else "there is no key before `mc-hooks sync setup`")

    def stop_syncing(self, *, force: bool = False) -> bool:
        """Returns whether it was on. Only with `force` does this machine lose the hub and key."""
        from mc_hooks.features.sync import hubs, rounds

        db = self._db
        with hubs.editing() as known:
            was_on, known.off = bool(known.own) and not known.off, True
            if force:
                known.own = known.key = None
            db.set_state(f"hub {rounds.OWN}", None)
        warnings.clear(warnings.SYNC)
        return was_on

    def init_team(self, admin: str) -> str:
        """Returns the hub's name, without its password."""
        from mc_hooks.features.sync import team_hub

        return team_hub.initialise(admin)

    def add_member(self, admin: str, name: str, remotes: Iterable[str]) -> tuple[str, str | None]:
        """Returns the URL to join with, and a warning if an earlier login could not be ended."""
        from mc_hooks.features.sync import team_hub

        # A team that was joined under another spelling of a remote still uses that too.
        spelt = {as_spelt(each) or each.lower(): name_of(each) for each in remotes}
        allowed = sorted({*spelt, *(usual or respelt(each) for each, usual in spelt.items())})
        return team_hub.add_member(admin, name, allowed)

    def remove_member(self, admin: str, name: str) -> str:
        """Returns the SQL that would take what they shared off the hub."""
        from mc_hooks.features.sync import team_hub

        return team_hub.remove_member(admin, name)

    def join_team(
        self, place: Place, url: str, agrees: Callable[[Offer], bool], *, manual: bool
    ) -> Report:
        from mc_hooks.features.sync import hubs, postgres, sharing, team, team_hub

        db = self._db
        if projects.is_off(db, place):
            raise Problem(f"{place.name} is switched off. `mc-hooks config enable` switches it on.")
        if not (remote := place.remote):
            raise Problem(f"a team knows a project by its git remote, and {place.name} has none")
        with db.transaction():
            project = projects.register(db, place)
        remote = next((r for r in projects.spellings(db, remote) if r in hubs.load().teams), remote)
        with postgres.connect(url) as hub:
            joined = hubs.Team(url=url, member=team_hub.member(hub), manual=manual)
        if (old := hubs.load().teams.get(remote)) and old.member != joined.member:
            raise Problem(f"you have joined as {old.member}. Run `mc-hooks team leave` first.")
        offered = list(sharing.of_project(db, project, remote, manual=manual))
        if not agrees(Offer(joined.member, remote, hubs.describe(url), offered)):
            raise Problem("nothing was shared. `mc-hooks unshare ID` keeps one memory back.")
        with hubs.editing() as known, postgres.connect(url) as hub:
            joined.agreed = team_hub.Project(hub, remote).agree(joined.mode).agreed
            team.forget_progress(db, remote)
            known.teams[remote] = joined
        return self.sync(remote)[0]

    def leave_team(self, place: Place, *, force: bool = False) -> str | None:
        """Take the user's memories back, and erase teammates'.

        Only with `force` does this machine leave without the hub. Then it returns why that failed.
        """
        from mc_hooks.features.sync import hubs, team
        from mc_hooks.memory import apply

        failure = None
        with hubs.editing() as known:
            remote, _ = self._joined_at(place)
            try:
                team.withdraw(self._db, remote, known)
            except Problem as problem:
                if not force:
                    raise Problem(f"{problem}\n{_how_to_leave(problem)}") from None
                failure = str(problem)
            team.drop(self._db, remote, known)
        apply.catch_up(self._db)
        warnings.clear(warnings.SYNC)
        return failure

    def team_status(self, place: Place) -> Membership:
        from mc_hooks.features.sync import hubs, sharing
        from mc_hooks.store import memories

        remote, project = self._joined_at(place)
        joined = hubs.load().teams[remote]
        shared = [m.id for m in sharing.of_project(self._db, project, remote, manual=joined.manual)]
        report = next(each for each in self.sync_status() if each.project == remote)
        theirs = memories.teammates_counts(self._db, project)
        return Membership(joined.member, joined.manual, shared, theirs, report)

    def has_team(self) -> bool:
        from mc_hooks.features.sync import hubs

        return bool(hubs.load().teams)

    def share(self, id_: str, place: Place | None = None, *, shared: bool = True) -> list[str]:
        """Share a memory, or take it back, from the next exchange on. Returns teams' remotes.

        A global memory goes to the team at `place`. Without one, every team loses it.
        """
        from mc_hooks.features.sync.sharing import joined
        from mc_hooks.memory import apply, corrections

        memory = corrections.living(db := self._db, id_)
        if memory.author:
            raise Problem(f"{memory.id} is {memory.author}'s. `mc-hooks forget` hides it from you.")
        if shared and (memory.status != "current" or not memory.verified):
            state = memory.status if memory.verified else "unverified"
            raise Problem(f"{memory.id} is {state}, so it cannot be shared")
        here = projects.find(db, place) if place else None
        if shared and place and memory.project_id not in (None, here):
            raise Problem(f"{memory.id} belongs to {memory.project}. Share it in that folder.")
        project = memory.project_id or here
        teams = {r: p for r, p in joined(db).items() if p == project or not (project or place)}
        if not (teams or (project and not shared)):
            raise Problem(_NO_TEAM)
        if not shared:
            for each in {project, *teams.values()} - {None}:
                apply.record(db, "unshared", memory.id, {"project": each})
            return list(teams)
        remote, *others = [r for r in teams if place and r == place.remote] or teams
        if others:
            command = f"mc-hooks share {memory.id}"
            raise Problem(f"you have several teams. Run `{command}` in one's folder.")
        team = {"project": teams[remote], "repository": stable_id(remote)}
        apply.record(db, "shared", memory.id, team)
        return [remote]

    def share_now(self, id_: str, place: Place, *, shared: bool) -> Report | None:
        """The same from a shell, with an exchange at once if the project has a team."""
        if shared and agents.started_this_process():
            raise Problem("only you can share a memory: run this in a terminal of your own")
        reports = [self.sync(remote)[0] for remote in self.share(id_, place, shared=shared)]
        report = max(reports, key=lambda each: bool(each.error), default=None)
        if report and report.left and shared:
            raise Problem(LEFT)
        return report

    def _joined_at(self, place: Place) -> tuple[str, str]:
        """Return the remote, perhaps a former one, by which a team knows a project, and its id."""
        from mc_hooks.features.sync import rounds, sharing

        project = projects.find(self._db, place)
        remotes = [r for r, each in sharing.joined(self._db).items() if each == project]
        if not (project and remotes):
            has_left = rounds.left_elsewhere(self._db, place.remote)
            raise NotJoined(LEFT if has_left else _NO_TEAM)
        return (str(place.remote) if place.remote in remotes else remotes[0]), project


def _how_to_leave(problem: Problem) -> str:
    retry = "Run this again when the hub is back."
    if isinstance(problem, ShutOut):
        retry = "You may have been removed. If your password was renewed, join with the new URL."
    return (
        f"You have not left, because what you shared could not be taken back. {retry} "
        "`mc-hooks team leave --force` leaves on this machine alone, and the hub keeps your text."
    )
