"""The shapes of the results that `--json`, MCP, the HTTP API and `Client` all give."""

from typing import NotRequired, TypedDict

from mc_hooks.base.records import Json

MAX_LIMIT = 10_000
"""The most items that a timeline or a list of events has."""


class Observed(TypedDict):
    ok: bool
    event_id: str
    content_hash: str


class Remembered(TypedDict):
    ok: bool
    source: str
    ingested: int
    id: str
    memory_id: str
    key: str
    scope: str
    note: NotRequired[str]
    replaced: NotRequired[str]
    contradicts: NotRequired[list[Json]]


class Timeline(TypedDict):
    key: str
    entity: Json
    items: list[Json]
    truncated: bool
    references: list[Json]
    warnings: list[str]
