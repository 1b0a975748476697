"""What every write passes on its way in: the off switches, the limits and the mask."""

import os

from mc_hooks.base import off, switch, warnings
from mc_hooks.base.errors import NotStored, Problem
from mc_hooks.base.plain import MAX_CHARS, MAX_CONTAINERS, cut
from mc_hooks.base.project import Place
from mc_hooks.base.records import Json
from mc_hooks.base.secrets import MAX_DEPTH
from mc_hooks.store import projects
from mc_hooks.store.db import Store

MAX_NAME_CHARS = 500


class Admission:
    """One write, from a place and a session. It cannot be made where memory is switched off."""

    def __init__(self, db: Store, place: Place | None, session: str | None = None) -> None:
        self._db, self.mask, self._place = db, db.mask, place
        self.session = self.name(session, "session")
        check_session(self.session)
        if place and switch.is_off(place):
            raise NotStored(f"the project {place.name} is switched off")

    def project(self, repo: str | None = None) -> str | None:
        """That of `repo` (a folder or a name), or else of the place. Call it in a transaction."""
        db, repo = self._db, self.name(repo, "repo", 4096)
        if repo and self._place and _is_folder_of(repo, self._place):
            repo = None  # So the folder is looked at once.
        check_project(db, self._place, repo)
        if repo:
            return projects.register_named(db, repo)
        return projects.register(db, self._place) if self._place else None

    def text(self, given: object, what: str) -> str:
        """Text that has to be there."""
        if masked := self.name(given, what, MAX_CHARS):
            return masked
        if "<private" in str(given).lower():
            raise NotStored(f"the {what} is all inside <private>")
        raise Problem(f"the {what} is empty")

    def name(self, given: object, what: str, limit: int = MAX_NAME_CHARS) -> str | None:
        """Text that may be missing."""
        if given is None:
            return None
        if not isinstance(given, str):
            raise Problem(f"the {what} must be text, not {type(given).__name__}")
        if len(given) > limit:
            raise Problem(f"the {what} is longer than {limit:,} characters")
        return self.mask.text(given).strip() or None

    def fields(self, given: object, what: str) -> Json:
        if not isinstance(given, dict | None):
            raise Problem(f"the {what} must be a JSON object, not {type(given).__name__}")
        plain, truncated = cut(given or {}, chars=MAX_CHARS)
        if truncated:
            raise Problem(
                f"the {what} must fit in {MAX_CHARS:,} characters, {MAX_DEPTH} levels, "
                f"and {MAX_CONTAINERS:,} objects and lists"
            )
        masked: Json = self.mask.json(plain)
        return masked


def _is_folder_of(repo: str, place: Place) -> bool:
    return projects.is_path(repo) and os.path.realpath(os.path.expanduser(repo)) == place.folder


def check_session(session: str | None = None) -> None:
    """Refuse a write from a process or a session that is switched off."""
    if off.disabled():
        raise NotStored("MC_HOOKS_DISABLE is set")
    if session and off.until(session) == off.FOR_EVER:
        raise NotStored("the session was started with MC_HOOKS_DISABLE")


def check_project(db: Store, place: Place | None, repo: str | None = None) -> None:
    """Refuse a write from a place, or to a project's folder or name, that is switched off."""
    if place and projects.is_off(db, place):
        raise NotStored(f"the project {place.name} is switched off")
    if repo and projects.is_named_off(db, repo):
        raise NotStored(f"the project {repo} is switched off")
    if place and (held := projects.why_held_back(db, place)):
        raise NotStored(warnings.line(*held))
