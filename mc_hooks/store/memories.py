"""Memories, their evidence, and which of two rival statements is current.

Nothing is overwritten: a memory's status follows from event times, so the order in which
statements arrive makes no difference. Call the writers in a transaction.
"""

import sqlite3
from collections.abc import Iterable
from dataclasses import replace

from mc_hooks.base.records import REDACTED, SCOPES, Evidence, Memory, fingerprint
from mc_hooks.store import recall
from mc_hooks.store.connection import Database, column
from mc_hooks.store.rows import insert, values_of

COLUMNS = "m.*, (SELECT name FROM projects WHERE id = m.project_id) AS project"
_REFERENCES = (
    ("evidence", "memory"),
    ("rivals", "claimant"),
    ("rivals", "other"),
    ("fixes", "memory"),
    ("memory_entities", "memory"),
    ("unreconciled", "memory"),
    ("pins", "id"),
)


def from_row(row: sqlite3.Row) -> Memory:
    memory = Memory(**{name: row[name] for name in Memory.__slots__})
    memory.verified = bool(memory.verified)
    return memory


def select(db: Database, condition: str, *parameters: object) -> list[Memory]:
    rows = db.execute(f"SELECT {COLUMNS} FROM memories m WHERE {condition}", parameters)
    return [from_row(row) for row in rows]


def get(db: Database, id_: str) -> Memory | None:
    return next(iter(select(db, "id = ?", id_)), None)


def saying(db: Database, content: str) -> list[Memory]:
    """The memories with this text in any scope, forgotten ones included."""
    return select(db, "fingerprint = ?", fingerprint(content))


def twin(db: Database, memory: Memory) -> Memory | None:
    """Another living memory with the same text in the same scope."""
    same = """fingerprint = ? AND id != ? AND status != 'forgotten'
        AND +project_id IS ? AND branch IS ?"""
    given = fingerprint(memory.content), memory.id, memory.project_id, memory.branch
    return next(iter(select(db, same, *given)), None)


def add(db: Database, memory: Memory, evidence: Evidence) -> Memory:
    """Store a statement. A repeat adds evidence to the memory that is there."""
    if existing := twin(db, memory):
        return confirm(db, existing, evidence, memory)
    create(db, memory)
    return confirm(db, memory, evidence)


def create(db: Database, memory: Memory, known_fingerprint: str | None = None) -> None:
    """The bare row and its index entry. A tombstone brings its own fingerprint."""
    row = values_of(memory, without=("project",))
    row["fingerprint"] = known_fingerprint or fingerprint(memory.content)
    if insert(db, "memories", row) and memory.status != "forgotten":
        _index(db, memory.id)


def confirm(
    db: Database, memory: Memory, evidence: Evidence, repeat: Memory | None = None
) -> Memory:
    insert(db, "evidence", {"memory": memory.id, **values_of(evidence)})
    if repeat and evidence.verified:
        db.execute(
            """UPDATE memories SET importance = max(importance, ?), confidence = max(confidence, ?)
            WHERE id = ? AND edited IS NULL""",
            (repeat.importance, repeat.confidence, memory.id),
        )
    settle(db, [memory.id])
    return get(db, memory.id) or memory


def update(db: Database, memory: Memory) -> None:
    """Write back what a person can change."""
    _index(db, memory.id, remove=True)
    db.execute(
        """UPDATE memories SET content = :content, fingerprint = :fingerprint, category = :category,
            importance = :importance, confidence = :confidence, edited = :edited, closed = :closed,
            cues = :cues, guard = :guard WHERE id = :id""",
        values_of(memory) | {"fingerprint": fingerprint(memory.content)},
    )
    _index(db, memory.id)
    settle(db, [memory.id])


def move(db: Database, memory: Memory, scope: str, project: str | None, branch: str | None) -> None:
    """Change its scope. It takes in any memory there that says the same."""
    memory.scope, memory.project_id, memory.branch = scope, project, branch
    sql = "UPDATE memories SET scope = ?, project_id = ?, branch = ? WHERE id = ?"
    db.execute(sql, (scope, project, branch, memory.id))
    if memory.status != "forgotten" and (same := twin(db, memory)):
        absorb(db, *((same, memory) if same.edited and not memory.edited else (memory, same)))
    settle(db, [memory.id])


def absorb(db: Database, kept: Memory, gone: Memory) -> None:
    for table, name in _REFERENCES:
        db.execute(f"UPDATE OR IGNORE {table} SET {name} = ? WHERE {name} = ?", (kept.id, gone.id))
    db.execute("DELETE FROM rivals WHERE claimant = ?1 AND other = ?1", (kept.id,))
    delete(db, gone.id)
    settle(db, [kept.id])


def delete(db: Database, id_: str) -> None:
    """Remove it without a trace. This is for replaced results: `forget` leaves a tombstone."""
    affected = rival_ids(db, id_)
    _index(db, id_, remove=True)
    for table, name in (*_REFERENCES, ("memories", "id")):
        db.execute(f"DELETE FROM {table} WHERE {name} = ?", (id_,))
    settle(db, affected)


def bury(db: Database, id_: str, when: int) -> None:
    """Leave a tombstone. It keeps its rivals, so that what it replaced stays replaced."""
    _index(db, id_, remove=True)
    db.execute(
        """UPDATE memories SET status = 'forgotten', content = ?, cues = '', closed = ?
        WHERE id = ? AND status != 'forgotten'""",
        (REDACTED, when, id_),
    )
    db.execute("UPDATE evidence SET quote = NULL WHERE memory = ?", (id_,))
    for table, name in _REFERENCES:
        if table not in ("evidence", "rivals"):
            db.execute(f"DELETE FROM {table} WHERE {name} = ?", (id_,))


def evidence_of(db: Database, id_: str) -> list[Evidence]:
    columns = ", ".join(Evidence.__slots__)
    rows = db.execute(f"SELECT {columns} FROM evidence WHERE memory = ? ORDER BY ts", (id_,))
    return [replace(Evidence(**row), verified=bool(row["verified"])) for row in rows]


def from_window(db: Database, window: str) -> list[Memory]:
    return select(db, "id IN (SELECT memory FROM evidence WHERE window = ?)", window)


def quoting(db: Database, observation: str) -> list[Memory]:
    return select(db, "id IN (SELECT memory FROM evidence WHERE observation = ?)", observation)


def withdraw_evidence(db: Database, id_: str, window: str) -> None:
    db.execute("DELETE FROM evidence WHERE memory = ? AND window = ?", (id_, window))


def add_rival(db: Database, claimant: str, other: str) -> None:
    if claimant != other:
        db.execute("INSERT OR IGNORE INTO rivals VALUES (?, ?)", (claimant, other))
        settle(db, [claimant])


def inherit_rivals(db: Database, heir: str, of: str) -> None:
    rows = db.execute("SELECT * FROM rivals WHERE claimant = ?1 OR other = ?1", (of,)).fetchall()
    for pair in rows:
        add_rival(db, *(heir if id_ == of else id_ for id_ in pair))


def rival_ids(db: Database, id_: str) -> list[str]:
    sql = """SELECT other FROM rivals WHERE claimant = ?1
        UNION SELECT claimant FROM rivals WHERE other = ?1"""
    return column(db, sql, id_)


def replaced_by(db: Database, id_: str) -> list[Memory]:
    """The memories that this one retired."""
    rivals = (get(db, rival) for rival in rival_ids(db, id_))
    return [rival for rival in rivals if rival and rival.superseded_by == id_]


def settle(db: Database, ids: Iterable[str]) -> None:
    """Work out again what follows from these memories' evidence and rivals."""
    affected = set()
    for id_ in ids:
        db.execute(
            """UPDATE memories SET (ts, verified, confirmations) = (
                SELECT coalesce(max(e.ts) FILTER (WHERE e.verified), max(e.ts), memories.ts),
                    total(e.verified) > 0 OR memories.edited IS NOT NULL, max(1, total(e.verified))
                FROM evidence e WHERE memory = ?1) WHERE id = ?1""",
            (id_,),
        )
        affected |= {id_, *rival_ids(db, id_)}
    for memory in filter(None, (get(db, id_) for id_ in affected)):
        if memory.status != "forgotten":
            successor = _successor(db, memory)
            done = memory.closed is not None and memory.closed >= memory.ts
            status = "superseded" if successor else "done" if done else "current"
            sql = "UPDATE memories SET status = ?, superseded_by = ? WHERE id = ?"
            db.execute(sql, (status, successor, memory.id))


def _successor(db: Database, memory: Memory) -> str | None:
    claimants = column(db, "SELECT claimant FROM rivals WHERE other = ?", memory.id)
    claimed = column(db, "SELECT other FROM rivals WHERE claimant = ?", memory.id)
    later = []
    for rival in filter(None, (get(db, id_) for id_ in {*claimants, *claimed})):
        claims = rival.id in claimants
        wins_tie = claims and (rival.id not in claimed or rival.id > memory.id)
        same_scope = (rival.project_id, rival.branch) == (memory.project_id, memory.branch)
        # A narrower statement is an exception: it hides the wider one only where it applies.
        wider = SCOPES.index(rival.scope) < SCOPES.index(memory.scope)
        covers = same_scope or (claims and wider and rival.project_id in (None, memory.project_id))
        if rival.verified and covers and (rival.ts, wins_tie) > (memory.ts, False):
            later.append((rival.ts, rival.id))
    return min(later)[1] if later else None


def _index(db: Database, id_: str, *, remove: bool = False) -> None:
    sql = "SELECT seq, content, cues FROM memories WHERE id = ? AND status != 'forgotten'"
    for row in db.execute(sql, (id_,)).fetchall():
        db.execute(
            "INSERT INTO memory_text (memory_text, rowid, text) VALUES (?, ?, ?)",
            ("delete" if remove else None, row["seq"], recall.searchable(row)),
        )


def add_fix(db: Database, id_: str, observation: str, signatures: Iterable[str]) -> None:
    rows = [(signature, id_, observation) for signature in signatures]
    db.executemany("INSERT OR IGNORE INTO fixes VALUES (?, ?, ?)", rows)


def mark_unreconciled(db: Database, ids: Iterable[str], *, settled: bool = False) -> None:
    sql = (
        "DELETE FROM unreconciled WHERE memory = ?"
        if settled
        else "REPLACE INTO unreconciled VALUES (?)"
    )
    db.executemany(sql, [(id_,) for id_ in ids])


def unreconciled(db: Database) -> list[Memory]:
    return select(db, "id IN (SELECT memory FROM unreconciled) ORDER BY project_id, ts")


def branches(db: Database) -> list[tuple[str, str]]:
    """Each project and branch that has memories of its own."""
    return db.execute(
        "SELECT DISTINCT project_id, branch FROM memories WHERE branch IS NOT NULL"
    ).fetchall()


def of_branch(db: Database, project: str, branch: str) -> list[Memory]:
    return select(db, "project_id = ? AND branch = ?", project, branch)
