"""An entity's timeline with its reference documents, and a source's recent events."""

import os
import re
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from mc_hooks.base import clock, errorlog, files, keys, validation
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import ENTITY_TYPES, Json, Observation
from mc_hooks.base.results import MAX_LIMIT, Timeline
from mc_hooks.base.secrets import Masker
from mc_hooks.features.sources import commits, declared, schema, tables
from mc_hooks.features.sources.schema import FIRINGS, Source
from mc_hooks.features.sources.tables import LabelFilter
from mc_hooks.store import graph, observations, projects
from mc_hooks.store.db import Store
from mc_hooks.store.recall import View

SUFFIXES = (".md", ".markdown", ".txt", ".rst")
MAX_DOCUMENTS = 500
MAX_BYTES = 1024 * 1024
MAX_CHARS = 20_000
"""A longer document is shown without its middle."""

_FRONT_MATTER = re.compile(r"---\n(?:.*?\n)??(?=---$)", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^# +(.{1,200})", re.MULTILINE)


@dataclass
class Document:
    source: str
    path: Path
    ts: int
    labels: dict[str, str]
    text: str

    def to_json(self) -> Json:
        masker = Masker()
        content = masker.text(self.text, MAX_CHARS)
        heading, labels = _HEADING.search(content), masker.json(self.labels)
        return {
            "type": "reference",
            "source": self.source,
            "title": heading[1] if heading else masker.text(self.path.stem),
            "path": masker.text(str(self.path)),
            "ts": self.ts,
            "key": keys.key_of(labels),
            "labels": labels,
            "content": content,
        }


def documents(source: Source) -> tuple[list[Document], list[str]]:
    """The source's file, or the documents in its folder; and what could not be read."""
    root = Path(source.path)
    inside = (
        Path(folder, name)
        for folder, _, names in os.walk(root)
        for name in names
        if name.lower().endswith(SUFFIXES) and not name.startswith(".")
    )
    listed = sorted(islice(inside, MAX_DOCUMENTS + 1)) if os.path.isdir(root) else [root]
    found, faults = [], []
    if len(listed) > MAX_DOCUMENTS:
        faults.append(f"only {MAX_DOCUMENTS} of the documents in {root} are read")
    for path in listed[:MAX_DOCUMENTS]:
        try:
            found.append(_read(source, path))
        except (Problem, OSError) as error:
            faults.append(errorlog.explain(error))
    return found, [f"source {source.name}: {fault}" for fault in faults]


def _read(source: Source, path: Path) -> Document:
    status = path.stat()
    if status.st_size > MAX_BYTES or not path.is_file():
        raise Problem(f"{path} is not a file of up to {MAX_BYTES:,} bytes")
    text = files.decode(path.read_bytes(), path).replace("\r\n", "\n").replace("\r", "\n")
    labels = keys.labels_of(source.key) if source.config.key else {}
    labels |= source.config.labels
    if front := _FRONT_MATTER.match(text):
        text = text[front.end() :].removeprefix("---").lstrip("\n")
        labels |= schema.parse(str(path), front[0], schema.FRONT_MATTER).labels
    return Document(
        source.name, path, status.st_mtime_ns // 1_000_000, labels or {"": path.stem}, text
    )


def read(
    db: Store,
    selector: dict[str, str] | str,
    view: View,
    *,
    window: int | None = None,
    until: int | None = None,
    limit: int = 200,
    read_only: bool = False,
    of_type: str = "",
) -> Timeline:
    """The newest `limit` items of the last `window` ms, oldest first, and the documents.

    An item has `id`, `type` (`observation`, `memory` or `trigger`), `ts`, `source` and `content`.
    With `until`, later items are left out. New commits are stored first, unless `read_only`.
    A bare name goes with any label, unless a label says that the event is another's `of_type`.
    """
    labels = keys.labels_of(selector) if isinstance(selector, str) else keys.checked(selector)
    if not labels:
        raise Problem('a selector needs a label, such as {"service": "checkout"}')
    validation.whole("a limit", limit, MAX_LIMIT)
    faults = [] if read_only else commits.advance(db)
    kind, name = keys.main_label(labels)
    wanted = [tables.label_filter(db, *label) for label in ({kind: name} | labels).items()]
    wanted[0] = replace(wanted[0], deciding=kind or of_type)
    known = graph.profile(db, wanted[0].values[0], view, kind)
    typed = kind in ENTITY_TYPES
    namesake = known and typed and known.type not in (*wanted[0].names, "unknown")
    if known and not namesake:
        name = known.name
    span = clock.now() - window if window else 0, tables.END_OF_TIME if until is None else until
    said = tables.labelled(db, wanted, view, span=span, limit=limit + 1)
    items = _described(db, sorted(said, key=lambda o: o.seq))
    if not namesake:
        named = tables.naming(db, wanted[0], view, span=span, limit=limit + 1)
        items += [memory.to_json() | {"source": "memory"} for memory in reversed(named)]
    items.sort(key=lambda item: item["ts"])
    documents, unreadable = _references(db, wanted, view)
    return {
        "key": keys.key_of(labels),
        "entity": {"name": name, "type": kind if typed else known.type if known else "unknown"},
        "items": items[-limit:],
        "truncated": len(items) > limit,
        "references": documents,
        "warnings": faults + unreadable,
    }


def recent_events(
    db: Store, source_name: str, *, limit: int = 50, before: str | int | None = None
) -> list[Json]:
    """Newest first. For the next page, `before` is the last event's `id`; a time works too."""
    source = declared.named(source_name)
    validation.whole("a limit", limit, MAX_LIMIT)
    if source.connector == "reference":
        found = [] if before else documents(source)[0]
        return [each.to_json() for each in sorted(found, key=lambda each: -each.ts)[:limit]]
    if source.connector == "git":
        commits.advance(db)
    said = tables.recent(db, source.name, _position(db, before), limit)
    return _described(db, said)


def faults(db: Store) -> list[str]:
    """What is wrong with the repositories and documents that the sources name."""
    libraries = [source for source in declared.in_force() if source.connector == "reference"]
    return commits.advance(db) + [f for source in libraries for f in documents(source)[1]]


def _position(db: Store, before: str | int | None) -> tuple[int, int]:
    if before is None:
        return tables.END_OF_TIME, 0
    if event := observations.get(db, str(before)):
        return event.ts, event.seq
    if (ts := clock.parse(before)) is None:
        raise Problem(f"{before!r:.80} is neither an event's id nor a time")
    return ts, 0


def _described(db: Store, said: list[Observation]) -> list[Json]:
    """What was remembered is one item: the observation, in its memory's present words."""
    made = tables.made_from(db, said)
    items: list[Json] = [each.to_json() | {"key": each.key, "labels": each.labels} for each in said]
    for item in items:
        if item["source"] == FIRINGS:
            item["type"] = "trigger"
        if memory := made.get(item["id"]):
            item |= {"memory": memory.id, "category": memory.category, "status": memory.status}
            item |= {"stale": memory.stale, "renamed": memory.renamed}
            if memory.edited:
                item["content"] = memory.content
    return items


def _references(db: Store, wanted: list[LabelFilter], view: View) -> tuple[list[Json], list[str]]:
    """A document belongs to the entity, unless another of its labels contradicts the selector."""
    found, unreadable = [], []
    for source in declared.in_force():
        project = source.config.project
        if source.connector == "reference" and (
            view.everything
            or not project
            or (view.project and projects.find_named(db, project) == view.project)
        ):
            readable, trouble = documents(source)
            unreadable += trouble
            found += [
                each.to_json()
                for each in readable
                if wanted[0].is_in(each.labels)
                and all(
                    w.is_in(each.labels) for w in wanted if w.names and w.names[0] in each.labels
                )
            ]
    return found, unreadable
