"""Pages, redirects and refusals. Every template escapes what it is given."""

import json
import re
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from mc_hooks.base import clock
from mc_hooks.base.phrases import clip, count, dollars
from mc_hooks.base.secrets import storable
from mc_hooks.sources import keys


def page(request: Request, template: str, code: int = 200, **given: object) -> Response:
    text = _TEMPLATES.get_template(f"{template}.html").render(request=request, **given)
    return HTMLResponse(storable(text), code)


def go(path: str, **query: object) -> Response:
    return RedirectResponse(link(path, **query), 303)


def refusal(request: Request, error: Exception) -> Response:
    """A page for a browser, and JSON for any other client."""
    assert isinstance(error, HTTPException)
    code, cause = error.status_code, storable(error.detail)
    if "text/html" in request.headers.get("accept", ""):
        reply = page(request, "refusal", code, status=code, cause=cause)
    else:
        reply = JSONResponse({"ok": False, "error": cause}, code)
    reply.headers.update(error.headers or {})
    return reply


def link(path: str, **query: object) -> str:
    """Names go in the query: in a path, `..` and `/` would mean something to the browser."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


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
_TEMPLATES.globals["link"] = link
_TEMPLATES.filters |= {
    "day": clock.day,
    "minute": clock.minute,
    "time": lambda ts: f"{clock.minute(ts)[11:]}:{ts // 1000 % 60:02}",
    "cut": clip,
    "key": keys.key_of,
    "entity": lambda labels: keys.main_label(labels)[1],
    "split_at": _split_at,
    "words": lambda name: name.replace("_", " "),
    "count": count,
    "pretty": partial(json.dumps, indent=2, ensure_ascii=False),
    "number": "{:,}".format,
    "dollars": dollars,
}
