"""Reading what a request gives: its form, its query, its JSON."""

import json
import re
from collections.abc import Collection
from typing import Any
from urllib.parse import parse_qsl

from pydantic import create_model
from starlette.datastructures import QueryParams
from starlette.requests import Request

from mc_hooks.app.browsing import MOST, STATUSES, Cursor, Filters
from mc_hooks.base import validation
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import CATEGORIES, SCOPES, Json

_MAX_FIELDS = 50


def form(request: Request) -> dict[str, str]:
    try:
        fields = parse_qsl(request.state.body.decode(), True, max_num_fields=_MAX_FIELDS)
    except ValueError:
        raise Problem(f"a form must be UTF-8, with at most {_MAX_FIELDS} fields") from None
    return {name: value.replace("\r\n", "\n") for name, value in fields}


def json_object(request: Request, required: str, *optional: str) -> Json:
    """A key that would be ignored is refused, as a likely mistake."""
    fields: Json = {required: (Any, ...)} | dict.fromkeys(optional, (Any, None))
    model = create_model("Body", __config__={"extra": "forbid"}, **fields)
    try:  # Pydantic's own parser refuses a byte order mark and lone surrogates.
        given: Json = json.loads(request.state.body)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise Problem(f"bad JSON: {cause}") from None
    validation.check(model, given)
    return given


def query(request: Request, name: str) -> str:
    return request.query_params.get(name, "")


def filters(given: QueryParams) -> Filters:
    return Filters(
        query=given.get("q", ""),
        project=given.get("project", ""),
        category=choice("category", given.get("category"), CATEGORIES),
        status=choice("status", given.get("status"), STATUSES, "current"),
    )


def back(request: Request, default: str = "/", name: str = "back") -> str:
    """Return the console's page to go back to afterwards. It is never another site's."""
    given = query(request, name)
    return given if re.fullmatch(r"/[a-z]*(\?[!-~]*)?", given) else default


def ranked(request: Request) -> int | None:
    """Return how many results of the ranked search were asked for."""
    if (given := query(request, "ranked")) == "0":
        return 0
    return validation.whole("ranked", given, MOST) if given else None


def choice(name: str, given: str | None, choices: Collection[str], default: str = "") -> str:
    if given and given not in choices:
        raise Problem(f"{name} must be one of {', '.join(choices)}, not {given!r:.60}")
    return given or default


def scope(given: str) -> tuple[str, str | None]:
    """Return a scope and its project, from a choice such as `global` or `project:ID`."""
    name, _, project = given.partition(":")
    return choice("scope", name, SCOPES), project or None


def cursor(request: Request) -> Cursor | None:
    """Where the page before this one ended."""
    if not (given := query(request, "from")):
        return None
    if not (found := re.fullmatch(r"(-?[0-9]{1,18})_([0-9]{1,18})", given)):
        raise Problem(f"{given!r:.60} is not a place in this list")
    return int(found[1]), int(found[2])
