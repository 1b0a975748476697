"""What every request passes first: Host, Origin, the token, and the size of its body."""

import asyncio
import contextlib
import hashlib
import hmac
import os
import re
import secrets

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mc_hooks.app.browsing import MAX_BYTES
from mc_hooks.base import files, paths
from mc_hooks.base.locks import lock
from mc_hooks.web.replies import refusal

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d{1,5}))?", re.IGNORECASE)
_PUBLIC = ("/static/console.css", "/static/icon.svg")
"""The page that says how to unlock the console needs these."""
_HEADERS = {
    b"content-security-policy": b"default-src 'none'; script-src 'self'; style-src 'self'; "
    b"img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    b"frame-ancestors 'none'",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",  # With no-referrer, our own forms would lose their Origin.
    b"x-content-type-options": b"nosniff",
    b"cache-control": b"no-store",  # What is forgotten must not live on in a browser's cache.
}


def token() -> str:
    """`MC_HOOKS_TOKEN`, else the one in the home folder, which is made on first use."""
    if given := os.environ.get("MC_HOOKS_TOKEN", "").strip():
        return given
    path = paths.home("token")
    with lock("token"):
        if not os.path.exists(path) or not files.read_text(path).strip():
            files.write_text(path, secrets.token_urlsafe(32) + "\n")
    os.chmod(path, 0o600)
    return files.read_text(path).strip()


def sender_token(token: str, source: str) -> str:
    """It opens one source's route for sending, and nothing else."""
    return hmac.new(token.encode(), f"/ingest/{source}".lower().encode(), "sha256").hexdigest()


class Guard:
    """Lets a request through with its whole body in `request.state.body`, or answers it."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token
        self._cookie = hashlib.sha256(f"cookie {token}".encode()).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS.items()]
            await send(message)

        request = Request(scope, receive)
        try:
            answer = self._admit(request) or self._app
            request.state.body = await _body(request)
        except HTTPException as error:
            await _refuse(refusal(request, error), receive, send_guarded)
        except ClientDisconnect:
            pass
        else:
            await answer(scope, receive, send_guarded)

    def _admit(self, request: Request) -> Response | None:
        """Raises unless the request may pass. The printed link is answered with the cookie."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not (address := _LOOPBACK.fullmatch(host)):
            raise HTTPException(403, "the Host header must be 127.0.0.1 or localhost")
        if origin not in (None, f"http://{host}"):
            raise HTTPException(403, "a page from another Origin may not call this server")
        if request.scope["path"] in _PUBLIC:
            return None
        # Browsers share cookies between ports, and two stores may be open at once.
        name = f"mc-hooks-{address[1] or 80}"
        offered = request.query_params.get("token", "")
        if (request.method, request.scope["path"]) == ("GET", "/") and _same(offered, self._token):
            welcome = RedirectResponse("/", 303)
            welcome.set_cookie(name, self._cookie, httponly=True, samesite="strict")
            return welcome
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        accepted = [self._token]
        if sent := re.fullmatch("/ingest/([^/]+)", request.scope["path"]):
            accepted.append(sender_token(self._token, sent[1]))
        if scheme.lower() == "bearer" and any(_same(bearer.strip(), each) for each in accepted):
            return None
        if not _same(request.cookies.get(name, ""), self._cookie):
            raise HTTPException(
                401,
                "the token is missing or wrong. Open the link that `mc-hooks serve` printed, "
                "or send `Authorization: Bearer TOKEN`.",
                {"www-authenticate": "Bearer"},
            )
        if request.method not in ("GET", "HEAD") and not origin:
            raise HTTPException(403, "a change needs an Origin header, or the bearer token")
        return None


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"the body is over the limit of {MAX_BYTES:,} bytes")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BYTES:
            raise too_large
    return bytes(body)


async def _refuse(reply: Response, receive: Receive, send: Send) -> None:
    """Answer at once, then let the client finish sending, or it would see only a broken pipe."""
    start = {"status": reply.status_code, "headers": reply.raw_headers}
    await send({"type": "http.response.start", **start})
    await send({"type": "http.response.body", "body": reply.body, "more_body": True})
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(2):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
