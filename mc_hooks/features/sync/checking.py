"""Checking and masking records from outside this store, whether from a file or a hub."""

import re
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
)

from mc_hooks.base import clock
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import (
    CATEGORIES,
    KINDS,
    OWNER,
    REDACTED,
    SCOPES,
    STATUSES,
    WITH_TEXT,
    Change,
    Json,
    fingerprint,
)
from mc_hooks.base.secrets import Masker, storable


def _masked(value: Any, info: ValidationInfo) -> Any:
    mask: Callable[[Any], Any] = info.context  # type: ignore[assignment]
    return mask(value)


# Masking an id would break what it ties together.
_Id = Annotated[
    str, Field(max_length=4096), BeforeValidator(lambda v: storable(v) if isinstance(v, str) else v)
]
_Text = Annotated[str, AfterValidator(_masked)]
_Number = Annotated[int, Field(ge=0, le=10**14)]  # As a time, every date function takes this.
_TYPES: dict[str, Any] = {
    name: type_
    for type_, names in (
        (_Id, "id canonical project project_id said_in repo session capsule fingerprint memory"),
        (_Id, "observation window origin claimant other stamp subject device into as"),
        (_Id, "wording wording_of repository change"),
        (_Number, "ts opened closed edited retired until mentioned generation confirmations turn"),
        (_Number, "first_turn first_offset last_turn last_offset chars active through horizon"),
        (Annotated[int, Field(ge=0, le=10**17)], "clock before"),
        (bool, "redacted verified affirms alone chosen inferred passed"),
        (list[_Id], "seen spared"),
        (list[_Text], "entities signatures files topics"),
        (Annotated[Json, AfterValidator(_masked)], "provenance"),
        (Annotated[dict[str, str], AfterValidator(_masked)], "labels"),
        (Json, "data words"),
        (Annotated[int, Field(ge=1, le=10)], "importance"),
        (Annotated[float, Field(ge=0, le=1)], "confidence"),
        (Literal[OWNER], "author"),  # A teammate's memories come only from the team's hub.
        (Literal[CATEGORIES], "category"),
        (Literal[SCOPES], "scope"),
        (Literal["quote", "cues", "entities"], "part"),
        (Literal["session", "project"], "whole"),
        (Literal[STATUSES], "status"),
        (Literal["pending", "done", "unparsed"], "state"),
    )
    for name in names.split()
}
"""The type of each field that is not plain text."""

_MOST_AHEAD = 9 * 10**16
"""A wrong clock is accepted, and ours counts on from it. The limit moves on faster than that."""

_HOME = "scope project_id? branch?"
_CHANGES: dict[str, tuple[str, str]] = {
    "stated": (
        f"fingerprint category {_HOME} said_in? importance confidence as? extractor verified "
        "observation? speaker? session? window? inferred? horizon? repository?",
        "content? quote? cues? commands? paths? entities?",
    ),
    "reworded": ("fingerprint affirms seen? speaker? as?", "content? cues? entities?"),
    "rescoped": (_HOME, ""),
    "weighted": ("importance", ""),
    "guarded": ("", "guard?"),
    "pinned": ("until?", ""),
    "unpinned": ("", ""),
    "closed": ("", ""),
    "retired": ("into?", ""),
    "reopened": ("", ""),
    "cued": ("", "cues? commands? paths? covered? guard?"),
    "replaced": ("other fingerprint?", ""),
    "retracted": ("window before", ""),
    "redated": ("", ""),
    "diagnosed": ("observation passed?", "signatures?"),
    "landed": ("branch", ""),
    "dropped": ("branch", ""),
    "restored": ("branch", ""),
    "merged": ("into", ""),
    "shared": ("project repository?", ""),
    "unshared": ("project", ""),
    "undone": ("change", ""),
    "forgotten": ("spared? wording?", ""),
    "redacted": ("spared? alone? part? whole?", ""),
    "mentioned": ("project? mentioned? generation?", "mentions? relationships?"),
    "aliased": ("", "alias entity"),
    "described": (
        "opened? closed? project? agent? generation? origin?",
        "intent? summary? written? outline?",
    ),
    "named": ("chosen?", "name"),
    "located": ("stamp?", "key?"),
    "joined": ("into", ""),
}
"""The fields of `data` and `words` in each kind of change that travels. `?` marks optional ones."""


class Checker:
    """Its methods return what may be stored, or raise a Problem that names the bad field."""

    def __init__(self) -> None:
        self._mask = Masker().json

    def row(self, record: str, fields: str, given: Json) -> Json:
        row = self._checked(fields, given, Literal[KINDS])
        if record == "observation" and row["redacted"]:
            row |= {"content": REDACTED, "labels": {}, "key": None}
        if record == "memory":
            _check_memory(row["id"], row)
            living = {"fingerprint": fingerprint(row["content"])}  # Masking may have changed it.
            row |= {"content": REDACTED, "cues": ""} if row["status"] == "forgotten" else living
        return row

    def change(self, given: Json) -> Change:
        fields = " ".join(Change.__slots__)
        change = Change(**self._checked(fields, given, Literal[tuple(_CHANGES)]))
        if change.clock > _MOST_AHEAD + clock.now() * 1000:
            raise Problem("clock: it is thousands of years ahead")
        data, words = _CHANGES[change.kind]
        change.data, change.words = (
            self._checked(data, change.data),
            self._checked(words, change.words),
        )
        if "scope" in change.data:
            _check_memory(change.subject, change.data)
        if change.kind in WITH_TEXT and "content" in change.words:
            change.data["fingerprint"] = fingerprint(change.words["content"])
        return change

    def _checked(self, fields: str, given: Json, kinds: Any = None) -> Json:
        try:
            model = _model(fields, kinds).model_validate(given, context=self._mask)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise Problem(f"{where:.60}: {first['msg'][0].lower()}{first['msg'][1:]}") from None
        return model.model_dump(exclude_none=True)


@cache
def _model(fields: str, kinds: Any = None) -> type[BaseModel]:
    types = _TYPES | {"kind": kinds}
    if "mentions" in fields:
        types["mentions"] = list[_model("entity name type context")]  # type: ignore[misc]
        types["relationships"] = list[_model("source target type context")]  # type: ignore[misc]
    if "outline?" in fields:
        types["written"] = _model("through branch? title? goal? done? dropped? left? topics?")
        types["outline"] = _model("active branch? asked? last_asked? closing? journal? files?")
    declared: Json = {}
    for name in fields.split():
        type_ = types.get(name.rstrip("?"), _Text)
        declared[name.rstrip("?")] = (type_ | None, None) if name.endswith("?") else (type_, ...)
    return create_model("Record", __config__=ConfigDict(strict=True, extra="forbid"), **declared)


def _check_memory(id_: str, home: Json) -> None:
    if not re.fullmatch(r"[\w-]+", id_):
        raise Problem(f"{id_!r:.40} is no memory's id")
    if (home["scope"] == "global") == ("project_id" in home):
        raise Problem("a memory has a project_id unless its scope is global")
