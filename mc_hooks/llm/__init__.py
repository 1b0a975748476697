"""Back ends: one file each, each a `Backend`."""

import re
from collections.abc import Callable

from mc_hooks.base import settings
from mc_hooks.llm import anthropic, claude, openai, rules
from mc_hooks.llm.protocol import MAX_REPLY_BYTES, Backend, CallFailed, Reply, Request

_BACKENDS: dict[str, Callable[[], Backend]] = {
    "claude": claude.Claude,
    "anthropic": anthropic.Anthropic,
    "openai": openai.OpenAI,
    "rules": rules.Rules,
}
_NOTICE = re.compile(
    r"not logged in|/login|log ?in (?:again|required|expired)|invalid (?:x-)?api.key"
    r"|token has expired|authentication.(?:error|failed)|credit balance|^API Error"
    r"|(?:usage|rate|spend\w*).limit|limit (?:reached|exceeded|will reset)"
    r"|(?:hit|reached) your (?:\w+ )?limit|out of (?:extra )?usage",
    re.IGNORECASE,
)


def configured() -> Backend:
    name = settings.text("llm-backend")
    return _BACKENDS[(settings.text("auto-backend") or detect()) if name == "auto" else name]()


def detect() -> str:
    """What this machine is set up for. A `claude` that is logged out is an outage, not `rules`."""
    if claude.program() and (not anthropic.has_key() or claude.Claude().has_login):
        return "claude"
    return "anthropic" if anthropic.has_key() else "rules"


def is_model(backend: Backend) -> bool:
    return not isinstance(backend, rules.Rules)


def describe(backend: Backend) -> str:
    return f"{backend.name}, paid for by {backend.payer}"


def ask(backend: Backend, request: Request) -> Reply:
    """One call. A login or usage notice that arrives as a reply is an outage all the same."""
    try:
        reply = backend.complete(request)
    except CallFailed as failure:
        failure.outage |= bool(_NOTICE.search(str(failure)))
        raise
    text = reply.text.strip()
    if (
        len(text) < 500
        and not text.startswith(("{", "`"))
        and '"content"' not in text
        and _NOTICE.search(text)
    ):
        raise CallFailed(f"{backend.name}: {text}", status=401)
    if len(text) > MAX_REPLY_BYTES:
        text = f"[A reply past the limit of {MAX_REPLY_BYTES:,} characters was refused.]"
    return Reply(text, reply.cut_off, reply.tokens, reply.cost)
