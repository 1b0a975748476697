"""The queries behind timelines and triggers. Each walks an index, newest first, up to a limit."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice

from mc_hooks.base.records import ENTITY_TYPES, TRANSCRIPT, Memory, Observation, fold
from mc_hooks.store import graph, memories, observations
from mc_hooks.store.db import EACH, Store, each
from mc_hooks.store.recall import SEEN_MEMORY, SEEN_OBSERVATION, View

END_OF_TIME = 2**62
_OF_SOURCE = f"source = ? AND source != '{TRANSCRIPT}'"  # The index is used only with both.
_MANY = 2000
"""Fewer of an entity's memories are sorted. From here on, walking all by time is faster."""


@dataclass(frozen=True)
class LabelFilter:
    """One label of a selector."""

    names: tuple[str, ...]
    """The label names that count. If there is none, any does."""
    values: tuple[str, ...]
    """The entity's key, then the names that were merged into it."""

    deciding: str = ""
    """What has a label of this name with another value is another's, whatever its other labels."""

    def is_in(self, labels: Mapping[str, str]) -> bool:
        folded = {fold(name): fold(value) for name, value in labels.items()}
        names = ("", self.deciding) if self.deciding and self.deciding in folded else self.names
        return any(folded.get(name) in self.values for name in names or folded)


def label_filter(db: Store, name: str, value: str) -> LabelFilter:
    """A bare name, on either side, goes with any label that has its value."""
    key = graph.key_of(db, value)
    merged = graph.aliases_of(db, key)
    across = ENTITY_TYPES if merged and name in ENTITY_TYPES else ()  # A merge may join two types.
    return LabelFilter((name, "", *across) if name else (), (key, *merged), name)


def labelled(
    db: Store, labels: list[LabelFilter], view: View, *, span: tuple[int, int], limit: int
) -> list[Observation]:
    """The newest observations with all of the labels: up to `limit` for each name of an entity."""

    @cache  # Most events have the same labels as many others.
    def fits(stored: str) -> bool:
        return all(label.is_in(json.loads(stored)) for label in labels)

    sql = f"""SELECT o.* FROM labels l CROSS JOIN observations o ON o.seq = l.observation
        WHERE l.value = :value AND l.ts BETWEEN :since AND :until AND {SEEN_OBSERVATION}
        GROUP BY l.ts, l.observation ORDER BY l.ts DESC, l.observation DESC"""
    rarest = min(labels, key=lambda label: _roughly(db, "labels", "value", label.values))
    given = view.parameters() | {"since": span[0], "until": span[1]}
    found: dict[str, Observation] = {}
    for value in rarest.values:
        rows = (row for row in db.execute(sql, given | {"value": value}) if fits(row["labels"]))
        found |= {o.id: o for o in observations.from_rows(db, islice(rows, limit))}
    return list(found.values())


def naming(
    db: Store, entity: LabelFilter, view: View, *, span: tuple[int, int], limit: int
) -> list[Memory]:
    """An entity's newest memories, except those whose observation has the entity's label."""
    given = view.parameters() | {"since": span[0], "until": span[1], "limit": limit}
    given |= {"key": entity.values[0], "values": each(entity.values)}
    tables = (
        "memories m INDEXED BY memories_by_time CROSS JOIN memory_entities n"
        if _roughly(db, "memory_entities", "entity", entity.values) == _MANY
        else "memory_entities n CROSS JOIN memories m"
    )
    # Without the unary plus, SQLite reads every label since then instead of looking one up.
    sql = f"""SELECT {memories.COLUMNS} FROM {tables}
        WHERE n.entity = :key AND n.memory = m.id AND m.id != '' AND m.ts BETWEEN :since AND :until
        AND m.status != 'forgotten' AND {SEEN_MEMORY} AND NOT EXISTS (
            SELECT 1 FROM evidence e CROSS JOIN observations o CROSS JOIN labels l
            WHERE e.memory = n.memory AND o.id = e.observation AND {SEEN_OBSERVATION}
            AND l.value IN (SELECT value FROM json_each(:values))
            AND l.ts = o.ts AND l.observation = o.seq AND +o.ts >= :since)
        ORDER BY m.ts DESC, m.id DESC LIMIT :limit"""
    return [memories.from_row(row) for row in db.execute(sql, given)]


def made_from(db: Store, said: list[Observation]) -> dict[str, Memory]:
    """The memory that each remembered observation became, as the user last edited it."""
    sql = f"""SELECT e.observation, {memories.COLUMNS}
        FROM evidence e CROSS JOIN memories m ON m.id = e.memory
        WHERE e.observation IN {EACH} AND m.status != 'forgotten'
        ORDER BY m.edited, m.status = 'current'"""
    rows = db.execute(sql, (each(o.id for o in said),))
    return {row["observation"]: memories.from_row(row) for row in rows}


def recent(db: Store, source: str, before: tuple[int, int], limit: int) -> list[Observation]:
    """`before` is a time and a row number."""
    newest = f"""{_OF_SOURCE} AND (ts, seq) < (?, ?) AND NOT redacted
        ORDER BY ts DESC, seq DESC LIMIT ?"""
    return observations.select(db, newest, source, *before, limit)


def arrived(db: Store, source: str, *, after: int, since: int) -> Iterator[Observation]:
    """A source's events past row `after` that are dated from `since`, in the order they came."""
    # Unary plus picks the index: rows are few after the last look, and times few after `since`.
    span = f"{_OF_SOURCE} AND +seq > ?" if since else "+source = ? AND seq > ?"
    sql = f"SELECT * FROM observations WHERE {span} AND ts >= ? AND NOT redacted ORDER BY +seq"
    return observations.from_rows(db, db.execute(sql, (source, after, since)))


def _roughly(db: Store, table: str, name: str, values: tuple[str, ...]) -> int:
    """How many rows have one of the values. Counting stops at `_MANY`."""
    sql = f"SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {name} IN {EACH} LIMIT ?)"
    return int(db.value(sql, each(values), _MANY))
