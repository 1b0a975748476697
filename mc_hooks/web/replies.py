"""Pages, redirects and refusals. Every template escapes what it is given."""

import json
import re
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import jinja2
from markupsafe import Markup, escape
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from mc_hooks.app import browsing
from mc_hooks.app.correcting import SIDE_EFFECTS, Step
from mc_hooks.base import clock, keys, questions
from mc_hooks.base.phrases import clip, count, dollars
from mc_hooks.base.records import Json
from mc_hooks.base.secrets import storable

_CODE = re.compile(r"(?<!`)(`|```)(?:(?<=```)\w*\n)?([^`]+)\1(?!`)")
_MOMENTS = {
    "opening": "as the session opened",
    "subagent": "for a subagent",
    "prompt": "for a prompt",
    "command": "for a command",
    "file": "for a file",
    "failure": "after an error",
    "guard": "to hold a command",
}


def page(request: Request, template: str, code: int = 200, **given: object) -> Response:
    return _rendered(request, template, code, request.state.app.browse.frame() | given)


def go(address: str, **query: object) -> Response:
    return RedirectResponse(link(address, **query), 303)


def report(address: str, did: str, step: Step, **query: object) -> Response:
    """Go to a page that says what a step did, and offers to undo it."""
    outcome = {"did": did, "undo": step.id} if step.changed else {"did": "nothing"}
    return go(address, **outcome, **query)


def refusal(request: Request, error: Exception) -> Response:
    """A page for a browser, and JSON for any other client."""
    assert isinstance(error, HTTPException)
    code, cause = error.status_code, storable(error.detail)
    if "text/html" in request.headers.get("accept", ""):
        reply = _rendered(request, "refusal", code, {"status": code, "cause": cause})
    else:
        reply = JSONResponse({"ok": False, "error": cause}, code)
    reply.headers.update(error.headers or {})
    return reply


def link(address: str, **query: object) -> str:
    """Return the address with these parameters in place of its own. An empty one is left out.

    Names go in the query: in a path, `..` and `/` would mean something to the browser.
    """
    path, _, own = address.partition("?")
    merged = dict(parse_qsl(own)) | query if own else query
    given = urlencode({name: value for name, value in merged.items() if value})
    return f"{path}?{given}" if given else path


def _rendered(request: Request, template: str, code: int, given: Json) -> Response:
    query = request.scope["query_string"].decode("latin-1")
    here = link(f"{request.scope['path']}?{query}", did="", also="", n="", undo="", asked="")
    text = _TEMPLATES.get_template(f"{template}.html").render(given, request=request, here=here)
    return HTMLResponse(storable(text), code)


def _prose(text: object) -> Markup:
    """Escape a text, and show what it has in backticks as code."""
    return Markup(_CODE.sub(r"<code>\2</code>", str(escape(text))))


def _split_at(text: str, quote: str | None, margin: int = 500) -> tuple[str, str, str]:
    """What comes before a quote, the quote as it was said, and what follows."""
    pattern = r"\s+".join(map(re.escape, (quote or "").split()))
    if not pattern or not (found := re.search(pattern, text, re.IGNORECASE)):
        return clip(text, margin), "", ""
    before = clip(text[: found.start()][::-1], margin)[::-1]
    return before, found[0], clip(text[found.end() :], margin)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"link": link, "MOST": browsing.MOST, "max_chars": browsing.MAX_CHARS}
_TEMPLATES.globals["SIDE_EFFECTS"] = SIDE_EFFECTS
_TEMPLATES.filters |= {
    "day": clock.day,
    "minute": clock.minute,
    "time": lambda ts: f"{clock.minute(ts)[11:]}:{ts // 1000 % 60:02}",
    "cut": clip,
    "key": keys.key_of,
    "prose": _prose,
    "passage": lambda text, query: questions.passage(text, questions.topic_of(query)),
    "moment": lambda name: _MOMENTS.get(name, name),
    "split_at": _split_at,
    "words": lambda name: name.replace("_", " "),
    "count": count,
    "pretty": partial(json.dumps, indent=2, ensure_ascii=False),
    "number": "{:,}".format,
    "dollars": dollars,
}
