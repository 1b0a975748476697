"""What every back end takes and gives, how it calls out and fails, and what its models cost."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from typing import Protocol

from mc_hooks.base import paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.base.settings import Settings

MAX_REPLY_TOKENS = 8192
MAX_REPLY_BYTES = 1024 * 1024
_NO_API = (
    r"<(!doctype|html|head|body)\b|page not found|cannot post|(invalid|unknown) (request )?url"
)

ALIASES = {
    "haiku": "claude-haiku-5-5",
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
}

# Dollars per million tokens in and out, as Claude Code 2.1.358 counts them. The first match wins.
_PRICES = {
    "haiku-5": (0.1, 0.5),
    "haiku": (1.0, 5.0),
    "sonnet-5": (2.0, 10.0),
    "sonnet": (3.0, 15.0),
    "opus-5-5": (4.0, 20.0),
    "opus-5-6": (4.0, 20.0),
    "opus": (5.0, 25.0),
    "fable-5-2": (8.0, 40.0),
    "fable": (10.0, 50.0),
    "mythos-5-2": (8.0, 40.0),
    "mythos": (10.0, 50.0),
}
UNKNOWN = (5.0, 25.0)
"""A model that we do not know counts as an expensive one, so that the budget still protects."""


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
        """What the user can do. `backends.ask` fills in the back end's usual fix for the cause."""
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
    settings: Settings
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


@contextmanager
def starting_client() -> Iterator[None]:
    """An HTTP client reads the proxy and certificate variables when it is made."""
    import httpx2

    try:
        yield
    except (ValueError, OSError, ImportError, httpx2.InvalidURL) as error:
        fix = (
            "correct ALL_PROXY, HTTPS_PROXY, NO_PROXY or SSL_CERT_FILE. "
            "A proxy's address starts with http://, https:// or socks5://"
        )
        raise CallFailed(Cause.SETUP, str(error), fix=fix) from None


def failure(server: str, error: BaseException, timeout: float) -> CallFailed:
    import httpx2

    if isinstance(error, httpx2.ReadTimeout):
        return CallFailed(Cause.TIMEOUT, f"{server}: no reply within {timeout:g} s")
    was_sent = isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError)
    detail = f"{server}: {str(error) or type(error).__name__}"
    return CallFailed(Cause.SERVER, detail, maybe_paid=was_sent)


def model_id(name: str) -> str:
    return ALIASES.get(name.lower(), name)


def cost(
    settings: Settings, model: str, tokens: tuple[int, int], default: tuple[float, float] = UNKNOWN
) -> float:
    rates = next((rates for part, rates in _PRICES.items() if part in model_id(model)), default)
    if own := settings.text("llm-price"):
        rates = parse_price(own)
    return (tokens[0] * rates[0] + tokens[1] * rates[1]) / 1e6


def parse_price(price: str) -> tuple[float, float]:
    try:
        per_input, per_output = map(float, price.split(","))
    except ValueError:
        raise Problem(f"llm-price must be two numbers such as 0.1,0.5, not {price!r}") from None
    return per_input, per_output


class Program:
    def __init__(self, name: str, title: str, settings: Settings) -> None:
        self._name, self._settings = name, settings
        self._reinstall = f"install {title}, and run `mc-hooks install`"
        self._running: set[subprocess.Popen[bytes]] = set()

    def run(
        self, arguments: list[str], stdin: str, environment: Mapping[str, str]
    ) -> tuple[str, str]:
        """Return its output, and the start of its error output."""
        if not (path := find_program(self._name, self._settings)):
            detail = f"the {self._name} program was not found"
            raise CallFailed(Cause.SETUP, detail, fix=self._reinstall)
        timeout = self._settings.number("llm-timeout")
        # Files, not pipes: they bound our memory, and no grandchild can keep us waiting on them.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            try:
                process = subprocess.Popen(
                    [path, *arguments],
                    stdin=subprocess.PIPE,
                    stdout=out,
                    stderr=err,
                    cwd=os.path.abspath(os.sep),  # Out of reach of any project's settings.
                    env=environment,
                    start_new_session=True,
                )
            except OSError as error:
                detail = f"cannot run {path}: {error.strerror}"
                raise CallFailed(Cause.SETUP, detail, fix=self._reinstall) from None
            self._running.add(process)
            try:
                process.communicate(stdin.encode("utf-8", "replace"), timeout)
            except subprocess.TimeoutExpired:
                detail = f"{self._name}: no reply within {timeout:g} s"
                raise CallFailed(Cause.TIMEOUT, detail) from None
            finally:
                _kill_with_children(process)
                self._running.discard(process)
            out.seek(0)
            err.seek(0)
            output, complaint = out.read(8 * MAX_REPLY_BYTES), err.read(4096)
        return output.decode(errors="replace"), complaint.decode(errors="replace")

    def close(self) -> None:
        for process in list(self._running):
            _kill_with_children(process)


def find_program(name: str, settings: Settings) -> str | None:
    """The path that `install` recorded for a program, or else the one on PATH."""
    recorded = settings.text(f"{name}-path")
    return (recorded and paths.program(recorded)) or paths.program(name)


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            taskkill = os.path.join(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
            subprocess.run([taskkill, "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
