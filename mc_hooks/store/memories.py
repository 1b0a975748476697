"""The tables that memories are read from. Only `memory.apply` writes them."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from mc_hooks.base.records import (
    OUTSIDE,
    OWNER,
    REMEMBERED,
    USER,
    Change,
    Evidence,
    Kind,
    Memory,
    fingerprint,
    fold,
)
from mc_hooks.store import changes, graph, recall
from mc_hooks.store.db import EACH, Store, each, values_of

COLUMNS = (
    f"m.*, (SELECT name FROM projects WHERE id = m.project_id) AS project, {recall.CHECK_COLUMNS}"
)
_ROWS = {"evidence": "memory", "rivals": "claimant", "fixes": "memory", "memory_entities": "memory"}


@dataclass(slots=True)
class Entry:
    """One wording of a memory, with its rows in the other tables."""

    memory: Memory
    fingerprint: str
    evidence: list[Evidence]
    claims: set[str] = field(default_factory=set)
    """The memories that it was said to replace."""
    entities: set[str] = field(default_factory=set)
    fixes: dict[str, str] = field(default_factory=dict)
    """The observation of each error that it fixes, by the error's signature."""


def from_row(row: sqlite3.Row) -> Memory:
    memory = Memory(**{name: row[name] for name in Memory.__slots__})
    memory.verified, memory.once = bool(memory.verified), bool(memory.once)
    return memory


def select(db: Store, condition: str, *parameters: object) -> list[Memory]:
    rows = db.execute(f"SELECT {COLUMNS} FROM memories m WHERE {condition}", parameters)
    return [from_row(row) for row in rows]


def get(db: Store, id_: str) -> Memory | None:
    return next(iter(select(db, "id = ?", id_)), None)


def get_all(db: Store, ids: Iterable[str]) -> list[Memory]:
    """Return those that exist, in the order given."""
    return [memory for id_ in ids if (memory := get(db, id_))]


def main_id(db: Store, id_: str) -> str:
    """Return the id of the memory that this one was merged into, or is an earlier wording of."""
    return db.value("SELECT memory FROM memory_ids WHERE id = ?", id_) or id_


def all_ids(db: Store, id_: str) -> set[str]:
    """Return every id that this memory or one of its wordings has had."""
    sql = """SELECT id FROM memory_ids
        WHERE memory = ifnull((SELECT memory FROM memory_ids WHERE id = ?1), ?1)"""
    return {id_, *db.column(sql, id_)}


def history(db: Store, id_: str, kind: Kind | None = None) -> list[Change]:
    """Return a memory's changes, under any of its ids."""
    return changes.about(db, all_ids(db, id_), kind)


def wordings(db: Store, id_: str) -> list[Memory]:
    """Return the memory, and then what it said before it was edited."""
    return select(db, f"id IN {EACH} ORDER BY wording_of, ts", each(all_ids(db, id_)))


def saying(db: Store, content: str) -> list[Memory]:
    """Return the user's memories with this text in any scope, forgotten ones included."""
    return with_fingerprint(db, fingerprint(content))


def with_fingerprint(db: Store, fingerprint_: str) -> list[Memory]:
    return select(db, "fingerprint = ? AND author IS NULL", fingerprint_)


def fingerprint_of(db: Store, id_: str) -> str:
    return db.column("SELECT fingerprint FROM memories WHERE id = ?", id_)[0]


def evidence_of(db: Store, id_: str) -> list[Evidence]:
    columns = ", ".join(Evidence.__slots__)
    rows = db.execute(f"SELECT {columns} FROM evidence WHERE memory = ? ORDER BY ts", (id_,))
    return [replace(Evidence(**row), verified=bool(row["verified"])) for row in rows]


def origin_of(db: Store, id_: str) -> str:
    """Return who first said it. Only the user, by saying or wording it, makes it theirs."""
    evidence = evidence_of(db, id_)
    edited = max((each.ts for each in evidence if each.is_edit), default=0)
    if any(each.origin == USER and each.ts >= edited for each in evidence):
        return USER
    return next((each.origin for each in evidence if each.origin != USER), OUTSIDE)


def filed_under(db: Store, id_: str, *, merged: bool = True) -> set[str]:
    """Return the entities under whose keys it was saved on purpose, after any merges or before."""
    said = history(db, id_, "stated")
    saved = (change.words for change in said if change.data["extractor"] == REMEMBERED)
    names = (name for words in saved for name in words.get("entities", []))
    return {graph.key_of(db, name) if merged else fold(name) for name in names}


def are_apart(db: Store, one: str, other: str, *, merged: bool = True) -> bool:
    """Notes on different entities are neither duplicates nor rivals, whatever their words."""
    own, theirs = filed_under(db, one, merged=merged), filed_under(db, other, merged=merged)
    return bool(own and theirs) and own.isdisjoint(theirs)


def from_window(db: Store, window: str) -> list[Memory]:
    """Return those that reading the window again could give, so none whose message is forgotten."""
    readable = """id IN (SELECT memory FROM evidence e WHERE window = ?
        AND NOT EXISTS (SELECT 1 FROM observations WHERE id = e.observation AND redacted))"""
    return select(db, readable, window)


def quoting(db: Store, observation: str) -> list[Memory]:
    return select(db, "id IN (SELECT memory FROM evidence WHERE observation = ?)", observation)


def with_words_from(db: Store, origin: str) -> list[str]:
    """Return the memories that keep words from this observation, window or change."""
    sql = """SELECT memory FROM evidence WHERE observation = ?1
        UNION SELECT memory FROM evidence WHERE window = ?1 AND +observation IS NULL
        UNION SELECT memory FROM fixes WHERE observation = ?1
        UNION SELECT subject FROM changes WHERE id = ?1"""
    return db.column(sql, origin)


def rival_pairs(db: Store, id_: str) -> list[tuple[str, str]]:
    """Return each claimant and the memory that it claims to replace, where one is this memory."""
    sql = "SELECT claimant, other FROM rivals WHERE claimant = ?1 OR other = ?1"
    return list(map(tuple, db.execute(sql, (id_,))))


def rival_ids(db: Store, id_: str) -> set[str]:
    return {each_ for pair in rival_pairs(db, id_) for each_ in pair} - {id_}


def replaced_by(db: Store, id_: str) -> list[Memory]:
    """Return the memories that this one superseded."""
    return select(db, f"id IN {EACH} AND superseded_by = ?", each(rival_ids(db, id_)), id_)


def branches(db: Store) -> list[tuple[str, str]]:
    """Return each project and branch that has memories of its own."""
    sql = """SELECT DISTINCT project_id, branch FROM memories
        WHERE branch IS NOT NULL AND status != 'forgotten'"""
    return db.execute(sql).fetchall()


def of_branch(db: Store, project: str, branch: str) -> list[Memory]:
    own = "project_id = ? AND branch = ? AND wording_of IS NULL AND +status != 'forgotten'"
    return select(db, own, project, branch)


def of_joined_projects(db: Store) -> list[str]:
    """Return the memories whose project has become part of another."""
    sql = """SELECT id FROM memories
        WHERE project_id IN (SELECT id FROM projects WHERE id != canonical)"""
    return db.column(sql)


def save(db: Store, main: str, ids: set[str], entries: list[Entry]) -> list[str]:
    """Put these entries in place of whatever the tables hold under a memory's ids.

    Returns the fingerprints of the texts that went and of those that came.
    """
    ids = ids | {entry.memory.id for entry in entries}
    listed = (each(ids),)
    rows = db.execute(f"SELECT * FROM memories WHERE id IN {EACH}", listed)
    before = {row["id"]: row for row in rows}
    for id_, row in before.items():
        _index(db, row, remove=True)
        for table, name in (*_ROWS.items(), ("memories", "id")):
            db.delete(table, name, id_)
    if len(ids) > 1:
        db.executemany("REPLACE INTO memory_ids VALUES (?, ?)", [(id_, main) for id_ in ids])
        db.execute(f"UPDATE OR REPLACE rivals SET other = ? WHERE other IN {EACH}", (main, *listed))
    unused = max([recall.size(db), *(row["seq"] for row in before.values())])
    for number, entry in enumerate(entries, unused + 1):
        id_ = entry.memory.id
        _insert(db, entry, before[id_]["seq"] if id_ in before else number)
    return [*(row["fingerprint"] for row in before.values()), *(e.fingerprint for e in entries)]


def _insert(db: Store, entry: Entry, seq: int) -> None:
    id_ = entry.memory.id
    row = values_of(entry.memory, without=("project", "stale", "renamed"))
    db.insert("memories", row | {"seq": seq, "fingerprint": entry.fingerprint})
    _index(db, db.execute("SELECT * FROM memories WHERE seq = ?", (seq,)).fetchone())
    for evidence in entry.evidence:
        db.insert("evidence", {"memory": id_, **values_of(evidence)})
    for other in entry.claims:
        db.execute("INSERT INTO rivals VALUES (?, ?)", (id_, other))
    for entity in entry.entities:
        db.execute("INSERT INTO memory_entities VALUES (?, ?)", (entity, id_))
    for signature, observation in entry.fixes.items():
        db.execute("INSERT INTO fixes VALUES (?, ?, ?)", (signature, id_, observation))


def _index(db: Store, row: sqlite3.Row, *, remove: bool = False) -> None:
    if row["status"] != "forgotten":
        db.index("memory_text", [(row["seq"], recall.indexed(row))], remove=remove)


def is_pinned_for_good(db: Store, id_: str) -> bool:
    return bool(db.value("SELECT 1 FROM pins WHERE id = ? AND until IS NULL", id_))


def pinned(db: Store) -> set[str]:
    return set(db.column(f"SELECT * FROM {recall.PINNED}"))


def of_teammates(db: Store, project: str) -> list[Memory]:
    return select(db, "project_id = ? AND author IS NOT NULL", project)


def teammates_counts(db: Store, project: str | None) -> dict[str, int]:
    sql = """SELECT author, count(*) FROM memories WHERE project_id = ? AND author IS NOT NULL
        GROUP BY 1"""
    return dict(db.execute(sql, (project,)).fetchall())


def shared_texts(db: Store, fingerprints: Iterable[str], ids: Iterable[str]) -> list[str]:
    """Return those of these texts, and of these memories' texts, that a teammate has or had."""
    sql = f"""SELECT DISTINCT fingerprint FROM memories WHERE authors != '' AND fingerprint IN (
        SELECT * FROM {EACH} UNION ALL SELECT fingerprint FROM memories WHERE id IN {EACH})"""
    return db.column(sql, each(fingerprints), each(ids))


def with_text(db: Store, fingerprint: str) -> list[Memory]:
    """Return everyone's memories with this text, in an order on which all devices agree."""
    condition = "fingerprint = ? AND +status != 'forgotten' ORDER BY ts, author, id"
    return select(db, condition, fingerprint)


def drop_earlier_versions(db: Store, latest: Change) -> None:
    """A teammate's memory is only its latest version. The user's own changes to it stay."""
    sql = f"DELETE FROM changes WHERE subject = ? AND id != ? AND author != '{OWNER}'"
    db.execute(sql, (latest.subject, latest.id))


def disputed(db: Store) -> list[tuple[str, str]]:
    """Return each claimant and the memory that it contradicts, where one is a teammate's."""
    sql = """SELECT claimant, other FROM rivals
        CROSS JOIN memories a ON a.id = claimant CROSS JOIN memories b ON b.id = other
        WHERE a.author IS NOT b.author AND a.fingerprint != b.fingerprint"""
    return db.execute(sql).fetchall()


def may_be_shared(db: Store, project: str) -> list[str]:
    """Return the ids of the user's memories in a project, and of their global ones."""
    sql = """SELECT id FROM memories WHERE (project_id = ? OR project_id IS NULL)
        AND author IS NULL AND wording_of IS NULL ORDER BY seq"""
    return db.column(sql, project)


def add_conflict(db: Store, id_: str, other: str, *, dismissed: bool = False) -> None:
    sql = """INSERT INTO conflicts SELECT id, fingerprint, ?2, ?3 FROM memories WHERE id = ?1
        ON CONFLICT DO UPDATE SET dismissed = max(dismissed, ?3)"""
    db.execute(sql, (id_, other, dismissed))
