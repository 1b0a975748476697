"""Moving in from other memory tools. Each tool has a module that only reads its store."""

import os
from pathlib import Path
from typing import Protocol

from mc_hooks.base.errors import Problem
from mc_hooks.features.sync.importers import auto_memory, claude_mem, mait_code
from mc_hooks.features.sync.importers.contents import Contents


class Tool(Protocol):
    """A module in this package."""

    NAME: str

    def usual_place(self) -> Path: ...

    def is_at(self, path: Path) -> bool:
        """Return whether there seems to be a store, without opening it."""

    def read(self, path: Path) -> Contents: ...


TOOLS: dict[str, Tool] = {tool.NAME: tool for tool in (claude_mem, mait_code, auto_memory)}


def read(name: str, given: str | None) -> tuple[Path, Contents]:
    """Read a tool's store, from its usual place unless another is given."""
    tool = TOOLS[name]
    path = Path(os.path.abspath(os.path.expanduser(given))) if given else tool.usual_place()
    if not tool.is_at(path):
        raise Problem(f"there is no {name} store at {path}. Give its file or folder as PATH.")
    return path, tool.read(path)


def hints() -> list[str]:
    """Return a sentence for each store that is in its usual place."""
    return [
        f"Found {name} at {path}: `mc-hooks import --from {name}` takes what is new in it."
        for name, tool in TOOLS.items()
        if tool.is_at(path := tool.usual_place())
    ]
