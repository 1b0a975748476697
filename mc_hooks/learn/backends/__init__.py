"""Back ends: one file each, each with a subclass of `Backend`."""

import re
from dataclasses import replace
from importlib import import_module

from mc_hooks.base.settings import Settings
from mc_hooks.learn import endpoints
from mc_hooks.learn.backends import protocol
from mc_hooks.learn.backends.protocol import Backend, CallFailed, Cause, Reply, Request, cause_of

# A class is in the module of its name, which is imported only if it is chosen.
_CLASSES = {name.lower(): name for name in ("Claude", "Codex", "Anthropic", "OpenAI", "Rules")}
# A notice is recognised by how it starts, because a real answer may be about logins or limits.
_NOTICE = re.compile(
    r"""(?:Error:\ )?(?:
        API\ Error(?::|\ \() | \{\s*"type":\s*"error"
      | You(?:['’]ve|\ have)\ (?:hit|reached)\ your\ (?:[\w-]+\ ){0,2}limit
      | You['’]re\ out\ of\ (?:extra\ )?usage | (?:Your\ )?credit\ balance\ is\ too\ low
      | (?: Not\ logged\ in | Please\ run\ /login | Failed\ to\ authenticate
          | Invalid\ (?:x-)?api.key | Authentication.(?:error|failed)
          | Log\ ?in\ (?:required|expired) | (?:OAuth|Your)\ token\ has\ (?:expired|been\ revoked)
          | (?:Claude\ (?:AI\ )?)?(?:usage|rate|spend\w*|weekly|session|\d+-hour)\ limit
            \ (?:reached|exceeded)
        )\ ?(?:[.,:·∙|-]|$)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_NOTICE = 500
ANOTHER_MODEL = "choose another model with `mc-hooks config set extraction-model NAME`"
_FIXES = {
    Cause.ADDRESS: "correct ANTHROPIC_BASE_URL where Claude Code starts, and restart Claude Code",
    Cause.CREDIT: "add credit to the account with the provider, or use another key",
    Cause.LIMIT: "wait for the limit to reset, or raise it with the provider",
    Cause.SERVER: "check the network, ANTHROPIC_BASE_URL and any proxy, or wait for the server",
    Cause.TIMEOUT: "allow more time with `mc-hooks config set llm-timeout SECONDS`",
}


def configured(settings: Settings) -> Backend:
    name = settings.text("llm-backend")
    if name == "auto":
        name = settings.text("auto-backend") or detect(settings)
    backend: Backend = getattr(import_module(f"{__name__}.{name}"), _CLASSES[name])(settings)
    return backend


def detect(settings: Settings) -> str:
    """What this machine is set up for. A `claude` that is logged out is an outage, not `rules`."""
    from mc_hooks.learn.backends import anthropic, claude

    if protocol.find_program("claude", settings) and (
        not anthropic.has_key() or claude.Claude(settings).has_login
    ):
        return "claude"
    if anthropic.has_key():
        return "anthropic"
    return "codex" if protocol.find_program("codex", settings) else "rules"


def ask(backend: Backend, request: Request) -> Reply:
    """One call, unrecorded. Only `run.Run` may use this, because it keeps the ledger."""
    try:
        reply = backend.complete(request)
        text = reply.text.strip()
        if not reply.unusable and len(text) < _LONGEST_NOTICE and _NOTICE.match(text):
            status = re.search(r"\b[45]\d\d\b", text)
            cause = cause_of(text, int(status[0]) if status else None)
            raise CallFailed(cause, f"{backend.name}: {text}", paid=reply)
    except CallFailed as failure:
        if failure.cause in (Cause.MODEL, Cause.ADDRESS) and _has_doubled_path(backend):
            detail = f"{backend.name}: ANTHROPIC_BASE_URL has /v1 in it, and /v1/messages is added"
            fix = "take /v1 off the end of ANTHROPIC_BASE_URL, and restart Claude Code"
            raise CallFailed(
                Cause.ADDRESS, detail, fix=fix, paid=failure.paid, maybe_paid=failure.maybe_paid
            ) from None
        failure.fix = failure.fix or (_FIXES | backend.fixes()).get(failure.cause, ANOTHER_MODEL)
        raise
    if len(text) > protocol.MAX_REPLY_BYTES:
        text = f"[A reply past the limit of {protocol.MAX_REPLY_BYTES:,} characters was refused.]"
    return replace(reply, text=text)


def _has_doubled_path(backend: Backend) -> bool:
    """Anthropic's clients add `/v1/messages` to the address, and take any 404 for a wrong model."""
    address = endpoints.variable("ANTHROPIC_BASE_URL").rstrip("/").removesuffix("/messages")
    return backend.name.startswith(("anthropic:", "claude:")) and address.endswith("/v1")
