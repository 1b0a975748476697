"""What recall reads. Memories are plain rows here, because dataclasses would slow the hooks."""

import sqlite3

from mc_hooks.base import words
from mc_hooks.store import pins
from mc_hooks.store.connection import Database, has_table
from mc_hooks.store.projects import FAMILY
from mc_hooks.store.visibility import NOT_BEING_FORGOTTEN, OF_PROJECT, SEEN_MEMORY, TRUSTED, View

Row = sqlite3.Row

_MOST = 500
"""An opening has room for about thirty memories, so this many of a kind are enough to rank."""


def seen(db: Database, view: View, rows: list[Row]) -> list[Row]:
    """Those of these memories that are in the view. The queries below only narrow to a project."""
    numbers = ", ".join(str(row["seq"]) for row in rows)
    sql = f"SELECT seq FROM memories m WHERE seq IN ({numbers}) AND {SEEN_MEMORY}"
    if has_table(db, "changes"):
        sql += f" AND {NOT_BEING_FORGOTTEN}"
    visible = {seq for (seq,) in db.execute(sql, view.parameters())}
    return [row for row in rows if row["seq"] in visible]


def count_seen(db: Database, view: View, limit: int) -> int:
    """How many memories may be recalled in the view, counting no further than `limit`."""
    each = f"SELECT 1 FROM memories m WHERE {TRUSTED} AND {SEEN_MEMORY} AND m.project_id"
    sql = f"SELECT count(*) FROM ({each} = :project UNION ALL {each} IS NULL LIMIT {limit})"
    return int(db.execute(sql, view.parameters()).fetchone()[0])


def standing(db: Database, project: str | None) -> list[Row]:
    """What may open a session: what is important or was repeated, preferences and commitments.

    Other global memories must have an importance of 8, because they would open every project.
    An importance of 1 is for notes that only a search or a prompt should bring.
    """
    best = f" ORDER BY m.importance DESC, m.ts DESC LIMIT {_MOST}"
    conditions = [
        f"m.project_id = :project AND m.importance > 1 {best}",
        f"m.project_id IS NULL AND m.importance >= 8 {best}",
        f"m.confirmations > 1 AND {OF_PROJECT} ORDER BY m.confirmations DESC LIMIT {_MOST}",
        *(
            f"m.project_id IS {whose} AND m.category = '{category}' {best}"
            for whose in (":project", "NULL")
            for category in ("preferences", "commitments")
        ),
    ]
    rows = [row for condition in conditions for row in _rows(db, condition, project=project)]
    if len(rows) >= _MOST and any(field(row, "author") for row in rows[:_MOST]):
        # Teammates must not crowd the user out.
        rows += _rows(db, f"+m.author IS NULL AND {conditions[0]}", project=project)
    return list({row["seq"]: row for row in rows}.values())


def tied_to(db: Database, project: str | None, keys: list[int]) -> list[Row]:
    tied = f"SELECT DISTINCT memory FROM ties WHERE key IN ({', '.join(map(str, keys))})"
    source = f"({tied}) t CROSS JOIN memories m ON m.id = t.memory"
    return _rows(db, f"{OF_PROJECT} LIMIT {_MOST}", source, project=project)


def guarded(db: Database, project: str | None) -> list[Row]:
    source = "memories m INDEXED BY memories_guarded"
    return _rows(db, f"m.guard != '' AND {OF_PROJECT}", source, project=project)


def by_id(db: Database, id_: str) -> Row | None:
    """The memory in any state, unless it was deleted."""
    row: Row | None = db.execute("SELECT * FROM memories WHERE id = ?", (id_,)).fetchone()
    return row


def latest(db: Database, project: str | None, limit: int) -> list[Row]:
    whose = f"m.project_id IS :project ORDER BY m.ts DESC LIMIT {limit}"
    return _rows(db, whose, project=project)


def pinned_memories(db: Database, project: str | None) -> list[Row]:
    source = f"{pins.ACTIVE} p CROSS JOIN memories m ON m.id = p.id"
    return _rows(db, OF_PROJECT, source, project=project)


def pinned_observations(db: Database, project: str | None) -> list[Row]:
    sql = f"""SELECT id, ts, content, 'observation' AS category FROM observations
        WHERE id IN {pins.ACTIVE} AND NOT redacted AND (repo IS NULL OR repo IN {FAMILY})"""
    return db.execute(sql, {"project": project}).fetchall()


def fixes(db: Database, project: str | None, signature: str) -> list[Row]:
    source = "fixes f CROSS JOIN memories m ON m.id = f.memory"
    condition = f"f.signature = :signature AND {OF_PROJECT} ORDER BY m.ts DESC LIMIT 5"
    return _rows(db, condition, source, project=project, signature=signature)


def matching(db: Database, project: str | None, groups: list[list[str]], limit: int) -> list[Row]:
    """The best memories that have all the words of any one group."""
    query = " OR ".join(f"({' '.join(map(words.phrase, group))})" for group in groups)
    source = f"""(
        SELECT m.seq FROM memory_text t CROSS JOIN memories m ON m.seq = t.rowid
        WHERE memory_text MATCH :query AND {OF_PROJECT} AND m.status = 'current'
        ORDER BY bm25(memory_text) LIMIT {limit}
    ) best CROSS JOIN memories m ON m.seq = best.seq"""
    return _rows(db, "1", source, project=project, query=query) if groups else []


def field(row: Row, name: str) -> str | None:
    """A column that an observation's row lacks, and so does a store that is not migrated yet."""
    return row[name] if name in row.keys() else None  # noqa: SIM118 (`in` looks at a row's values.)


def searchable(memory: Row) -> str:
    """A memory's words in the index."""
    return words.searchable(f"{memory['content']} {memory['cues']}")


def indexed(memory: Row) -> str:
    """What the index is given: the text, and a term by which a search narrows to the project."""
    return f"{searchable(memory)} {project_term(memory['project_id'])}"


def project_term(project: str | None) -> str:
    """It starts with a private-use character, which no term of a question has."""
    return f"\ue000{(project or '').encode().hex()}0"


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
    sql = f"SELECT m.* FROM {source} WHERE {TRUSTED} AND {condition}"
    return db.execute(sql, given).fetchall()
