"""Events that other programs send: logs, deploys, alerts."""

import io
import json
import os
import re

from mc_hooks.base import clock, files, keys, off, plain
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import ENTITY_TYPES, KINDS, Json, Observation, stable_id
from mc_hooks.base.secrets import MAX_DEPTH, Masker
from mc_hooks.features.sources import declared, triggers
from mc_hooks.features.sources.schema import Source
from mc_hooks.store import observations, projects
from mc_hooks.store.db import Store

MAX_BYTES = 8 * 1024 * 1024
MAX_EVENTS = 10_000
MAX_CHARS = 16_000
"""A longer text is truncated in the middle."""
MAX_EXTRA_BYTES = 64 * 1024

_NOT_SPACE = re.compile(r"\S")


def parse_body(data: bytes) -> list[Json]:
    """One event, a list of events, or JSON Lines."""
    if len(data) > MAX_BYTES:
        raise Problem(f"the body is over the limit of {MAX_BYTES:,} bytes")
    try:
        text = files.open_text(io.BytesIO(data)).read()
    except UnicodeDecodeError as error:
        raise Problem(f"the body is not UTF-8 text (byte {error.start})") from None
    decoder, events, end = json.JSONDecoder(), [], 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
            batch = value if isinstance(value, list) else [value]
            events += batch
            _check_shape(batch, len(events))
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise Problem(f"bad JSON at {place}: {error.msg}") from None
        except (Problem, ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            line = text.count("\n", 0, start.start()) + 1
            raise Problem(f"line {line}: {cause}") from None
    if not text.strip():
        raise Problem('the body is empty; an event looks like {"content": "deployed 1.4"}')
    return events


def ingest(db: Store, source_name: str, events: list[Json]) -> Json:
    """Store all of the events, or none if one is wrong."""
    source = declared.named(source_name, "webhook")
    project = source.config.project
    if off.disabled():
        raise Problem("nothing was stored: MC_HOOKS_DISABLE is set")
    if project and projects.is_named_off(db, project):
        raise Problem(f"nothing was stored: the project {project} is switched off")
    _check_shape(events, len(events))
    masker, prepared = db.mask, []
    for number, event in enumerate(events, 1):
        try:
            prepared.append(observation_of(source, event, masker))
        except Problem as problem:
            raise Problem(f"event {number}: {problem}") from None
    triggers.advance(db)  # A trigger that was just declared starts from here.
    with db.transaction():
        repo = projects.register_named(db, project) if project else None
        for observation in prepared:
            observation.repo = repo
        added = observations.add(db, *prepared)
    triggers.advance(db)
    repeats = len(prepared) - len(added)
    return {"ok": True, "source": source.name, "ingested": len(added), "duplicates": repeats}


def observation_of(source: Source, event: Json, masker: Masker) -> Observation:
    """An event's own `id` makes it the same observation however often it is sent."""
    extras = dict(event)
    content, given_ts = extras.pop("content", None), extras.pop("ts", None)
    if not isinstance(content, str) or not content.strip():
        raise Problem("`content` has to be text, and not empty")
    if (ts := clock.now() if given_ts is None else clock.parse(given_ts)) is None:
        raise Problem("`ts` is not an ISO time, epoch seconds or epoch milliseconds")
    labels = _labels(source, extras.pop("key", None), extras.pop("labels", None), masker)
    kind = extras.pop("kind") if extras.get("kind") in KINDS else "message"
    _check_size(extras)
    own_id = extras.get("id")
    return Observation(
        id=stable_id(source.name, os.urandom(16).hex() if own_id in (None, "") else str(own_id)),
        kind=kind,
        content=masker.text(content, MAX_CHARS),
        ts=ts,
        source=source.name,
        provenance=masker.json(extras, MAX_CHARS),
        key=keys.key_of(dict([keys.main_label(labels)])),
        labels=labels,
    )


def _labels(source: Source, key: object, labels: object, masker: Masker) -> dict[str, str]:
    """Return an event's labels. The source's key is added unless they name an entity."""
    if key is not None and not isinstance(key, str):
        raise Problem("`key` has to be text, such as service=checkout")
    own = (keys.labels_of(key) if key else {}) | keys.checked({} if labels is None else labels)
    found = source.config.labels | own
    named = key or any(name in ENTITY_TYPES for name in own)
    if not found or (source.config.key and not named):
        found = keys.labels_of(source.key) | found
    return keys.checked(masker.json(found))


def _check_shape(events: list[Json], total: int) -> None:
    if total > MAX_EVENTS:
        raise Problem(f"one call takes at most {MAX_EVENTS:,} events")
    if not all(isinstance(event, dict) for event in events):
        raise Problem('an event is an object, such as {"content": "deployed 1.4"}')


def _check_size(extras: Json) -> None:
    if plain.cut(extras, containers=MAX_BYTES)[1]:
        raise Problem(f"it is nested more than {MAX_DEPTH} levels deep")
    try:
        size = len(json.dumps(extras, allow_nan=False))
    except ValueError:
        raise Problem("it has a number that JSON cannot hold, such as NaN") from None
    if size > MAX_EXTRA_BYTES:
        raise Problem(f"its other keys are over the limit of {MAX_EXTRA_BYTES:,} bytes")
