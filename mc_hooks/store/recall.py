"""What recall reads. Memories are plain rows here, because dataclasses would slow the hooks."""

import sqlite3

from mc_hooks.base import words
from mc_hooks.store import pins
from mc_hooks.store.connection import Database
from mc_hooks.store.projects import FAMILY

Row = sqlite3.Row

# `exception_on` names the branches on which a narrower rival applies: '' is all of them.
_RECALLABLE = """
    SELECT m.*, (
        SELECT group_concat(ifnull(x.branch, ''), ' ') FROM memories x
        WHERE x.id IN (SELECT claimant FROM rivals WHERE other = m.id
                       UNION ALL SELECT other FROM rivals WHERE claimant = m.id)
        AND +x.project_id = :project AND +x.status = 'current' AND x.verified
        AND (m.project_id IS NULL OR m.branch IS NULL AND x.branch IS NOT NULL)
    ) AS exception_on FROM {source}
    WHERE m.status = 'current' AND m.verified AND {condition}"""
_OURS = "(+m.project_id IS NULL OR +m.project_id = :project)"


def most_important(db: Database, project: str | None, categories: str, *, own: bool) -> list[Row]:
    """The project's `own` memories in these categories, or else the global ones."""
    whose = "m.project_id = :project" if own else "m.project_id IS NULL"
    best = " AND instr(:categories, m.category) ORDER BY m.importance DESC, m.ts DESC LIMIT 500"
    return _rows(db, whose + best, project=project, categories=categories)


def latest(db: Database, project: str | None, limit: int) -> list[Row]:
    whose = f"m.project_id IS :project ORDER BY m.ts DESC LIMIT {limit}"
    return _rows(db, whose, project=project)


def pinned_memories(db: Database, project: str | None) -> list[Row]:
    source = f"{pins.ACTIVE} p CROSS JOIN memories m ON m.id = p.id"
    return _rows(db, _OURS, source, project=project)


def pinned_observations(db: Database, project: str | None) -> list[Row]:
    sql = f"""SELECT id, ts, content FROM observations
        WHERE id IN {pins.ACTIVE} AND NOT redacted AND (repo IS NULL OR repo IN {FAMILY})"""
    return db.execute(sql, {"project": project}).fetchall()


def fixes(db: Database, project: str | None, signature: str) -> list[Row]:
    source = "fixes f CROSS JOIN memories m ON m.id = f.memory"
    condition = f"f.signature = :signature AND {_OURS} ORDER BY m.ts DESC LIMIT 5"
    return _rows(db, condition, source, project=project, signature=signature)


def matching(db: Database, project: str | None, groups: list[list[str]], limit: int) -> list[Row]:
    """The best memories that have all the words of any one group."""
    query = " OR ".join(f"({' '.join(map(words.phrase, group))})" for group in groups)
    source = f"""(
        SELECT m.seq FROM memory_text t CROSS JOIN memories m ON m.seq = t.rowid
        WHERE memory_text MATCH :query AND {_OURS} AND m.status = 'current'
        ORDER BY bm25(memory_text) LIMIT {limit}
    ) best CROSS JOIN memories m ON m.seq = best.seq"""
    return _rows(db, "1", source, project=project, query=query) if groups else []


def searchable(memory: Row) -> str:
    """A memory's text in the index."""
    return words.searchable(f"{memory['content']} {memory['cues']}")


def stems(db: Database, texts: list[str]) -> list[list[str]]:
    """Each text's words as the index has them. Only SQLite knows its own stemmer."""
    db.execute(
        f"""CREATE VIRTUAL TABLE IF NOT EXISTS temp.sample
        USING fts5 (text, content = '', tokenize = "{words.TOKENIZER}")"""
    )
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.stems USING fts5vocab (sample, 'instance')")
    found: list[list[str]] = [[] for _ in texts]
    db.execute("SAVEPOINT sample")
    try:
        db.executemany("INSERT INTO sample (rowid, text) VALUES (?, ?)", enumerate(texts))
        for index, stem in db.execute(
            "SELECT doc, term FROM stems ORDER BY doc, offset"
        ).fetchall():
            found[index].append(stem)
    finally:
        db.execute("ROLLBACK TO sample")
        db.execute("RELEASE sample")
    return found


def frequency(db: Database, stem: str) -> int:
    """How many memories have this stem."""
    row = db.execute("SELECT doc FROM memory_terms WHERE term = ?", (stem,)).fetchone()
    return row[0] if row else 0


def size(db: Database) -> int:
    return int(db.execute("SELECT ifnull(max(seq), 0) FROM memories").fetchone()[0])


def _rows(db: Database, condition: str, source: str = "memories m", **given: object) -> list[Row]:
    return db.execute(_RECALLABLE.format(source=source, condition=condition), given).fetchall()
