"""Reading what a request gives: its form, its query, its JSON."""

import json
import re
from collections.abc import Collection
from urllib.parse import parse_qsl

from starlette.requests import Request

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.base.secrets import MAX_DEPTH
from mc_hooks.store.browse import Cursor

_MAX_FIELDS = 50


def form(request: Request) -> dict[str, str]:
    try:
        fields = parse_qsl(request.state.body.decode(), True, max_num_fields=_MAX_FIELDS)
    except ValueError:
        raise Problem(f"a form must be UTF-8, with at most {_MAX_FIELDS} fields") from None
    return {name: value.replace("\r\n", "\n") for name, value in fields}


def json_object(request: Request, *allowed: str) -> Json:
    """The first key is required. Any that would be ignored is refused, as a likely mistake."""
    try:
        given = json.loads(request.state.body)
    except RecursionError:
        raise Problem(f"bad JSON: it is nested more than {MAX_DEPTH} levels deep") from None
    except ValueError as error:
        raise Problem(f"bad JSON: {error}") from None
    if not isinstance(given, dict):
        raise Problem(f"the body must be a JSON object with `{allowed[0]}`")
    if unknown := given.keys() - allowed:
        raise Problem(f"the key {min(unknown)!r:.60} is not one of {', '.join(allowed)}")
    if given.get(allowed[0]) is None:
        raise Problem(f"`{allowed[0]}` is missing")
    return given


def query(request: Request, name: str) -> str:
    return request.query_params.get(name, "")


def choice(name: str, given: str | None, choices: Collection[str], default: str = "") -> str:
    if given and given not in choices:
        raise Problem(f"{name} must be one of {', '.join(choices)}, not {given!r:.60}")
    return given or default


def number(name: str, given: object, highest: int) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", str(given)) or not 1 <= int(str(given)) <= highest:
        raise Problem(f"{name} must be a whole number from 1 to {highest:,}, not {given!r:.60}")
    return int(str(given))


def cursor(request: Request) -> Cursor | None:
    """Where the page before this one ended."""
    if not (given := query(request, "from")):
        return None
    if not (found := re.fullmatch(r"(-?[0-9]{1,18})_([0-9]{1,18})", given)):
        raise Problem(f"{given!r:.60} is not a place in this list")
    return int(found[1]), int(found[2])
