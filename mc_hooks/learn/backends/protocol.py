"""What every back end takes and gives, how it calls out and fails, and what its models cost."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from threading import Lock
from typing import Any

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


def cause_of(message: str, status: int | None) -> Cause:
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


class Backend:
    is_model = True

    def __init__(self, settings: Settings) -> None:
        self.settings, self.model = settings, settings.text("extraction-model")
        self._lock = Lock()
        self._prepared: Any = None

    @property
    def name(self) -> str:
        """The back end and its model, as recorded with every memory."""
        return f"{type(self).__name__.lower()}:{self.model or 'default'}"

    @property
    def payer(self) -> str:
        """Who pays for its calls."""
        raise NotImplementedError

    def describe(self) -> str:
        return f"{self.name}, paid for by {self.payer}"

    def complete(self, request: Request) -> Reply:
        """One call. It raises CallFailed, and may be made from several threads at once."""
        raise NotImplementedError

    def price(self, tokens: tuple[int, int]) -> float:
        """Dollars for this many tokens in and out."""
        return cost(self.settings, self.model, tokens)

    def fixes(self) -> dict[Cause, str]:
        """What to do about the failures whose fix depends on the back end."""
        return {}

    def close(self) -> None:
        """End any call that would outlast this process."""

    def _once(self, prepare: Callable[[], Any]) -> Any:
        """Return what all calls share, such as a client. The first one makes it."""
        with self._lock:
            self._prepared = self._prepared or prepare()
        return self._prepared

    def _client(self, make: Callable[[], Any]) -> Any:
        """An HTTP client reads the proxy and certificate variables when it is made."""
        import httpx2

        try:
            return self._once(make)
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
    listed = (rates for part, rates in _PRICES.items() if part in model_id(model))
    rates = parse_price(own) if (own := settings.text("llm-price")) else next(listed, default)
    return (tokens[0] * rates[0] + tokens[1] * rates[1]) / 1e6


def parse_price(price: str) -> tuple[float, float]:
    try:
        per_input, per_output = map(float, price.split(","))
    except ValueError:
        raise Problem(f"llm-price must be two numbers such as 0.1,0.5, not {price!r}") from None
    return per_input, per_output


class Program(Backend):
    """A back end that runs an agent's program."""

    title: str

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._running: set[subprocess.Popen[bytes]] = set()

    def run(
        self, arguments: list[str], stdin: str, environment: Mapping[str, str]
    ) -> tuple[str, str]:
        """Return its output, and the start of its error output."""
        name = type(self).__name__.lower()
        reinstall = f"install {self.title}, and run `mc-hooks install`"
        if not (path := find_program(name, self.settings)):
            raise CallFailed(Cause.SETUP, f"the {name} program was not found", fix=reinstall)
        timeout = self.settings.number("llm-timeout")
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
                raise CallFailed(Cause.SETUP, detail, fix=reinstall) from None
            self._running.add(process)
            try:
                process.communicate(stdin.encode("utf-8", "replace"), timeout)
            except subprocess.TimeoutExpired:
                raise CallFailed(Cause.TIMEOUT, f"{name}: no reply within {timeout:g} s") from None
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
