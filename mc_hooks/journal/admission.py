"""What every write passes on its way in: the off switches, the limits and the mask."""

from mc_hooks.base import off
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import Json
from mc_hooks.base.secrets import MAX_DEPTH, Masker
from mc_hooks.journal.values import MAX_CONTAINERS, cut
from mc_hooks.store import projects
from mc_hooks.store.connection import Database

MAX_CHARS = 1_000_000
MAX_NAME_CHARS = 500


class NotStored(Problem):
    """The input is fine, but the user has asked for it not to be kept."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"nothing was stored: {cause}")


class Admission:
    """One write, from a place and a session. It cannot be made where memory is switched off."""

    def __init__(self, place: Place | None, session: str | None = None) -> None:
        self.mask, self._place = Masker(), place
        self.session = self.name(session, "session")
        if off.disabled():
            raise NotStored("MC_HOOKS_DISABLE is set")
        if self.session and off.until(self.session) == off.FOR_EVER:
            raise NotStored("the session was started with MC_HOOKS_DISABLE")
        if place:
            _must_be_on(place)

    def project(self, db: Database, repo: str | None = None) -> str | None:
        """That of `repo` (a folder or a name), or else of the place. Call it in a transaction."""
        if not (repo := self.name(repo, "repo", 4096)):
            return projects.register(db, self._place) if self._place else None
        project = projects.register_named(db, repo)
        for folder in projects.folders(db, project):
            _must_be_on(Place(folder))
        return project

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


def _must_be_on(place: Place) -> None:
    if place.is_off():
        raise NotStored(f"the project {place.name} is switched off")
