"""Which hubs this machine uses, and how the last exchange with each went.

The key, and any password in a URL, are in a file that only its owner reads, like the token.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mc_hooks.base import files, paths, validation
from mc_hooks.base.errors import Problem
from mc_hooks.base.locks import lock


class Folder:
    def __init__(self, path: str) -> None:
        try:
            os.listdir(path)
        except (FileNotFoundError, NotADirectoryError):
            raise Problem(f"the folder {path} is not there. Is its drive connected?") from None
        self._root = Path(path, "mc-hooks")

    def listing(self) -> dict[str, int | None]:
        sizes: dict[str, int | None] = {}
        for device in _entries(self._root):
            for file in filter(Path.is_file, _entries(device)):
                if placeholder := re.fullmatch(r"\.(.+)\.icloud", file.name):
                    sizes.setdefault(f"{device.name}/{placeholder[1]}", None)
                    continue
                with suppress(FileNotFoundError):
                    sizes[f"{device.name}/{file.name}"] = file.stat().st_size
        return sizes

    def read(self, name: str, limit: int) -> bytes:
        with suppress(FileNotFoundError), (self._root / name).open("rb") as file:
            return file.read(min(limit, os.fstat(file.fileno()).st_size))
        return b""

    def write(self, name: str, body: bytes) -> None:
        for folder in (self._root, (self._root / name).parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        files.write_text(self._root / name, body.decode())

    def delete(self, name: str) -> None:
        file = self._root / name
        for each in (file, file.with_name(f".{file.name}.icloud")):
            each.unlink(missing_ok=True)


def _entries(folder: Path) -> list[Path]:
    """Unlike `glob`, it does not take a folder that may not be read for an empty one."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return list(folder.iterdir())
    return []


class Team(BaseModel):
    url: str
    member: str
    manual: bool = False
    agreed: int = 0
    """When the member chose that mode. The hub has their latest choice, and this is a copy."""

    @property
    def mode(self) -> str:
        return "manual" if self.manual else "automatic"


class Hubs(BaseModel):
    own: str | None = None
    """The folder or the URL between the user's machines."""
    key: str | None = None
    inherited: list[str] = []
    """The files that were on that hub before it had a key, and are yet to be encrypted."""
    off: bool = False
    """Only what is forgotten or masked still reaches it."""
    teams: dict[str, Team] = {}
    """By the project's remote."""


@dataclass
class Outcome:
    sent: int = 0
    received: int = 0
    waiting: list[str] = field(default_factory=list)
    """What was left out, and why."""
    left: bool = False
    """The member has left the team on another machine."""


def load() -> Hubs:
    path = paths.hubs()
    try:
        return Hubs.model_validate_json(files.read_text(path)) if os.path.exists(path) else Hubs()
    except ValidationError as error:
        raise Problem(f"{path} cannot be read: {validation.explain(error)}") from None


@contextmanager
def editing() -> Iterator[Hubs]:
    """No exchange runs meanwhile."""
    with lock("sync"):
        yield (hubs := load())
        save(hubs)


def save(hubs: Hubs) -> None:
    """Call it with the lock `sync` held."""
    if hubs.own or hubs.teams:
        files.write_text(paths.hubs(), hubs.model_dump_json(indent=2) + "\n", private=True)
    elif os.path.exists(paths.hubs()):
        os.unlink(paths.hubs())


def is_url(hub: str) -> bool:
    return "://" in hub


def describe(hub: str) -> str:
    """Return a hub's name for people. It has no password."""
    if not is_url(hub):
        return hub
    from mc_hooks.features.sync import postgres

    return postgres.describe(hub)
