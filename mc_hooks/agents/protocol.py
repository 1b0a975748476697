"""What the file for a coding agent provides."""

from collections.abc import Iterator
from typing import Protocol

from mc_hooks.agents import Answer, Event

Result = tuple[str, str | None]
"""What `doctor` found, and the fix if it is a fault."""


class Agent(Protocol):
    """A module in this package. `project` is a project's folder, or None for the user's files."""

    NAME: str
    TITLE: str
    PROGRAM: str

    def home(self, *parts: str) -> str:
        """A path in the agent's own folder."""

    def read(self, fields: dict[str, str]) -> Event | None:
        """The event that a hook's input describes, unless it is to be ignored."""

    def write(self, event: Event, answer: Answer) -> dict[str, object]:
        """The hook's output. It never grants a permission."""

    def last_turn(self, event: Event) -> tuple[str, str]:
        """The prompt and the reply before this one."""

    def install(self, project: str | None) -> list[str]:
        """Add the hooks and the MCP server. Returns a line for each file that changed."""

    def uninstall(self, project: str | None) -> list[str]:
        """Remove our hooks and our MCP server, and nothing else."""

    def notes(self, project: str | None) -> list[str]:
        """What the user still has to do or to approve after `install`."""

    def check(self) -> Iterator[Result]:
        """What `doctor` finds in this folder. Nothing if mc-hooks is not installed."""
