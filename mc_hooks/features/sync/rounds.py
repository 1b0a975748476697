"""One round of exchanges with every hub, and what is known of each hub between rounds."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace

from mc_hooks.base import clock, errorlog, paths, warnings
from mc_hooks.base.errors import Problem, ShutOut
from mc_hooks.base.locks import lock
from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import Memory
from mc_hooks.features.sync import hubs, machines, parcels, sealing, sharing
from mc_hooks.features.sync.hubs import Folder
from mc_hooks.features.sync.parcels import Hub
from mc_hooks.features.sync.sealing import Locked, Sealed
from mc_hooks.memory import apply, cleanup
from mc_hooks.store.db import Store

OWN = "own machines"
_PATIENCE = 3 * clock.DAY
"""Being offline is normal. A session warns once a hub has been out of reach for this long."""
_MOST_WAITING = 20
_IF_SHUT_OUT = (
    "ask the team's administrator whether you were removed or your password was renewed. "
    "With a new URL, run `mc-hooks team join URL`; otherwise `mc-hooks team leave --force`. "
    "The hub keeps what you shared, even what you forget here, until you can sync again or "
    "the administrator takes it off"
)
_IF_LOCKED = (
    "run `mc-hooks sync key` on a machine that syncs, and `mc-hooks sync setup HUB --key KEY` "
    "here. Until then your changes wait. If no machine has the key, empty the hub"
)
_FIXES: dict[type, str] = {ShutOut: _IF_SHUT_OUT, Locked: _IF_LOCKED}


@dataclass(kw_only=True)
class Report(hubs.Outcome):
    hub: str
    project: str | None
    """The remote of a team's project. It is None for the user's own machines."""
    synced: int | None = None
    """When an exchange last worked."""
    error: str | None = None
    """Why the last one failed."""
    unsent: int | None = None
    """The changes that have not gone to the hub yet."""
    fix: str | None = None
    """What to do about the error, where waiting does not help."""

    @property
    def failure(self) -> str:
        """Why the exchange failed, and what happens next."""
        if self.fix:
            return warnings.line(str(self.error), self.fix)
        return f"{self.error}\nNothing is lost: the next sync tries again."


def status(db: Store) -> list[Report]:
    """Report on every hub, without reaching any."""
    known = hubs.load()
    reports = [
        replace(_last(db, team.url, remote), unsent=sharing.unsent(db, remote, manual=team.manual))
        for remote, team in known.teams.items()
    ]
    if known.own and ((own := _last(db, known.own, None)).error or not known.off):
        reports.insert(0, replace(own, unsent=None if known.off else len(parcels.unsent(db))))
    return reports


def left_elsewhere(db: Store, remote: str | None) -> bool:
    return bool(remote and json.loads(db.state(f"hub {remote}") or "{}").get("left"))


def run(db: Store, only: str | None = None) -> list[Report]:
    """Exchange with every hub, or only `OWN` or a remote's team. One that fails stops no other."""
    with lock("sync"):
        known = hubs.load()
        # It comes first, so that teams get the latest corrections.
        if known.own and only in (None, OWN) and _is_due(db, known, only):
            _attempt(db, known.own, None, known)
        teams = dict(known.teams)
        for remote, team in teams.items():
            if only in (None, remote):
                _attempt(db, team.url, remote, known)
        apply.catch_up(db)
        with suppress(Problem):  # The next command tries again, and reports it.
            cleanup.finish(db)
        left = [remote for remote in teams if remote not in known.teams]
        reports = status(db) + [_last(db, teams[remote].url, remote) for remote in left]
    _warn(reports)
    return [report for report in reports if only in (None, report.project or OWN)]


def tell(db: Store, changed: list[Memory] | None) -> list[str]:
    """Exchange now with each hub that may have these memories, or any. Returns the failures."""
    homes = {None} if changed is None else {m.project_id for m in changed if not m.author}
    remotes = [remote for remote, project in sharing.joined(db).items() if homes & {None, project}]
    return [report.failure for hub in (OWN, *remotes) for report in run(db, hub) if report.error]


def _is_due(db: Store, known: hubs.Hubs, only: str | None) -> bool:
    """While sync is off, only forgetting and masking ask for the hub, until they reach it."""
    is_asked = only == OWN or _last(db, str(known.own), None).error
    return not known.off or bool(is_asked and any(p.stale for p in parcels.known(db).values()))


def check(given: str) -> str:
    """Return the folder or URL as it is to be stored, if it can be the user's own hub."""
    if hubs.is_url(given):
        hubs.describe(given)
        return given
    if "password=" in given or (given.startswith("postgres") and "@" in given):
        raise Problem("give a URL like postgresql://USER:PASSWORD@HOST/DATABASE, or a folder")
    folder = os.path.abspath(os.path.expanduser(given))
    if not os.path.isdir(needed := folder if os.path.exists(folder) else os.path.dirname(folder)):
        raise Problem(f"{needed} is not a folder. Check the path, or connect its drive.")
    if paths.below(os.path.realpath(folder), os.path.realpath(paths.home())):
        raise Problem(f"{folder} holds mc-hooks' own home. Give a folder that is kept in step.")
    return folder


def set_up(db: Store, hub: str, key: str | None) -> Report:
    """Use what `check` returned from now on, if it can be reached."""
    if not (key or hubs.is_url(hub)):
        os.makedirs(hub, mode=0o700, exist_ok=True)
    with _opened(hub) as opened, hubs.editing() as known:
        names = opened.listing()
        if key and not names:
            raise Problem(f"{hubs.describe(hub)} holds no hub to join. Is that the right place?")
        if key:
            Sealed(opened, key)  # A wrong key changes nothing.
            if known.key not in (None, key) and known.own == hub:
                with suppress(Locked):
                    Sealed(opened, str(known.key)).give_up(parcels.known(db))
        known.own, known.key, known.off = hub, key or known.key, False
        known.inherited = [] if sealing.has_key(names) else list(names)
    return run(db)[0]


@contextmanager
def _opened(hub: str) -> Iterator[Hub]:
    if not hubs.is_url(hub):
        yield Folder(hub)
        return
    from mc_hooks.features.sync import postgres

    with postgres.connect(hub) as connection:
        yield postgres.ParcelTable(connection)


def _with_own(db: Store, hub: str, known: hubs.Hubs) -> hubs.Outcome:
    with _opened(hub) as opened:
        if not known.key:
            if sealing.has_key(names := opened.listing()):
                raise Locked("the hub is encrypted, and this machine has no key")
            known.key, known.inherited = sealing.new_key(), list(names)
            hubs.save(known)
        sealed = Sealed(opened, known.key)
        sealed.take_over({*known.inherited, *parcels.known(db)})
        if known.inherited:
            known.inherited = sorted(opened.listing().keys() & known.inherited)
            hubs.save(known)
        exchange = machines.Exchange(db, sealed)
        outcome = exchange.erase() if known.off else exchange.run()
        outcome.waiting += sealed.unread()
        return outcome


def _with_team(db: Store, remote: str, known: hubs.Hubs) -> hubs.Outcome:
    from mc_hooks.features.sync import team

    return team.exchange(db, remote, known)


def _attempt(db: Store, hub: str, remote: str | None, known: hubs.Hubs) -> None:
    report = _last(db, hub, remote)
    try:
        outcome = _with_team(db, remote, known) if remote else _with_own(db, hub, known)
    except (Problem, OSError) as error:
        report.error = errorlog.masked(one_line(errorlog.explain(error), 500))
        report.fix = _FIXES.get(type(error))
        report.sent = report.received = 0
    else:
        report = replace(report, synced=clock.now(), error=None, fix=None, **asdict(outcome))
        report.waiting = [errorlog.masked(one_line(w)) for w in outcome.waiting[:_MOST_WAITING]]
    db.set_state(f"hub {remote or OWN}", json.dumps(asdict(report)))


def _last(db: Store, hub: str, remote: str | None) -> Report:
    try:
        name = hubs.describe(hub)
    except Problem as problem:
        return Report(hub="PostgreSQL", project=remote, error=str(problem))
    kept = json.loads(db.state(f"hub {remote or OWN}") or "{}")
    return Report(**kept) if kept.get("hub") == name else Report(hub=name, project=remote)


def _warn(reports: list[Report]) -> None:
    for report in reports:
        if report.error and report.fix:
            warnings.put(warnings.SYNC, report.error, report.fix)
            return
        if report.error and report.synced and report.synced < clock.now() - _PATIENCE:
            cause = f"nothing was synced since {clock.day(report.synced)}: {report.error}"
            warnings.put(warnings.SYNC, cause, "correct that, then run `mc-hooks sync`")
            return
    warnings.clear(warnings.SYNC)
