"""What every back end takes and gives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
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
    unusable: str | None = None
    """Why the text is no answer, such as a refusal. Asking again would only cost more."""


class Cause(Enum):
    """Why a call failed, in the words that the user reads."""

    SETUP = "the back end cannot start"
    LOGIN = "there is no login or key"
    KEY = "the key or login was refused"
    MODEL = "the model was not found"
    ADDRESS = "the server answers, but the API is not at this address"
    CREDIT = "the account has no credit left"
    LIMIT = "a usage limit was reached"
    SERVER = "the server is down or cannot be reached"
    TIMEOUT = "the call timed out"
    REQUEST = "the request was refused"


_BY_STATUS = {
    400: Cause.REQUEST,
    401: Cause.KEY,
    402: Cause.CREDIT,
    403: Cause.KEY,
    404: Cause.MODEL,
    413: Cause.REQUEST,
    422: Cause.REQUEST,
    429: Cause.LIMIT,
}
# Servers disagree on the status: spent credit and an unknown model often come as a plain 400.
_BY_WORDING = {
    Cause.LOGIN: r"not logged in|no credential",
    Cause.CREDIT: r"credit balance|insufficient.(quota|credit|balance|funds)",
    Cause.LIMIT: r"quota|(usage|rate|spend\w*|hour|weekly|session).limit"
    r"|(hit|reached) your (\w+ )?limit|out of (extra )?usage",
    Cause.KEY: r"/login|log ?in (again|required|expired)|(invalid|incorrect) (x-)?api.key"
    r"|token has expired|authentication.(error|failed)|failed to authenticate",
    Cause.MODEL: r"model.{0,100}(not.found|does not exist|is invalid)|(invalid|unknown) model",
}
_NO_API = (
    r"<(!doctype|html|head|body)\b|page not found|cannot post|(invalid|unknown) (request )?url"
)


def cause_of(message: str, status: int | None = None) -> Cause:
    # A web server or a router answered, where the API would have sent an error of its own.
    if status in (200, 404, 405) and re.search(_NO_API, message[:2000], re.IGNORECASE):
        return Cause.ADDRESS
    for cause, wording in _BY_WORDING.items():
        if re.search(wording, message[:2000], re.IGNORECASE):
            return cause
    return _BY_STATUS.get(status or 0, Cause.SERVER)


class CallFailed(Problem):
    """A call that gave no reply."""

    def __init__(
        self,
        cause: Cause,
        detail: str,
        *,
        fix: str = "",
        retry_after: str | None = None,
        paid: Reply | None = None,
        maybe_paid: bool = False,
    ) -> None:
        super().__init__(f"{cause.value} ({' '.join(detail[:260].split())})")
        self.cause = cause
        self.fix = fix
        """What the user can do. `llm.ask` fills in the back end's usual fix for the cause."""
        self.retry_after = int(retry_after) if retry_after and retry_after.isdecimal() else 0
        self.paid = paid
        """The tokens and the cost, if the failure reported any."""
        self.maybe_paid = maybe_paid or cause is Cause.TIMEOUT
        """Whether the model may have done the work, although no bill came back."""

    @property
    def outage(self) -> bool:
        """Whether any other request would certainly fail too."""
        return self.cause not in (Cause.SERVER, Cause.TIMEOUT, Cause.REQUEST)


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

    def fixes(self) -> Mapping[Cause, str]:
        """What to do about the failures whose fix depends on the back end."""

    def close(self) -> None:
        """End any call that is still running."""
