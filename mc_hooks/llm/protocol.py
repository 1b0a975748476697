"""What every back end takes and gives."""

from dataclasses import dataclass, field
from typing import Protocol

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json

MAX_REPLY_TOKENS = 8192
MAX_REPLY_BYTES = 1024 * 1024


@dataclass(slots=True, frozen=True)
class Request:
    prompt: str
    schema: Json | None = None
    """The shape of the reply, for back ends that can enforce one."""
    user_said: list[str] = field(default_factory=list)
    """The user's own words in the prompt, for the back end that is no model."""


@dataclass(slots=True, frozen=True)
class Reply:
    text: str
    cut_off: bool = False
    tokens: tuple[int, int] = (0, 0)
    cost: float = 0.0


class CallFailed(Problem):
    """No reply. `outage` means that no other request would have fared better."""

    def __init__(
        self, message: str, *, status: int | None = None, retry_after: str | None = None
    ) -> None:
        super().__init__(message[:300])
        self.outage = status in (401, 402, 403, 404, 429)
        self.refused = status in (400, 413, 422)
        """Whether the server is up, and objects to this very request."""
        self.retry_after = int(retry_after) if retry_after and retry_after.isdecimal() else 0


class Backend(Protocol):
    name: str
    """The back end and its model, as recorded with every memory."""

    @property
    def payer(self) -> str:
        """Who pays for its calls."""

    def complete(self, request: Request) -> Reply:
        """One call. It raises CallFailed, and may be made from several threads at once."""

    def price(self, tokens: tuple[int, int]) -> float:
        """Dollars for this many tokens in and out."""

    def close(self) -> None:
        """End any call that is still running."""
