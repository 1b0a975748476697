"""The tables that recall derives: ties, word counts and demand. Call the writers in a transaction.

Hooks never migrate, so the readers also answer for a store that has none of these tables yet.
"""

from mc_hooks.store.connection import Database, column, has_table
from mc_hooks.store.projects import FAMILY


def exists(db: Database) -> bool:
    return has_table(db, "demand")


def word_counts(db: Database, project: str | None, words: list[int]) -> tuple[int, dict[int, int]]:
    """How many of the project's prompts were studied, and how many have each of these words."""
    sql = "SELECT prompts FROM studies WHERE project = ?"
    if not exists(db) or not (study := db.execute(sql, (project,)).fetchone()):
        return 0, {}
    sql = f"""SELECT word, prompts FROM prompt_words
        WHERE project = ? AND word IN ({", ".join(map(str, words))})"""
    return study[0], dict(db.execute(sql, (project,)).fetchall())


def sessions_by_memory(db: Database, project: str | None) -> dict[str, int]:
    sql = "SELECT memory, sessions FROM demand WHERE project = ?"
    return dict(db.execute(sql, (project,)).fetchall()) if exists(db) else {}


def tied_but_gone(db: Database) -> list[str]:
    """The memories that still have ties, although they were forgotten or deleted."""
    sql = """SELECT DISTINCT memory FROM ties WHERE NOT EXISTS (
        SELECT 1 FROM memories WHERE id = memory AND status != 'forgotten')"""
    return column(db, sql)


def set_ties(db: Database, memory: str, keys: set[int]) -> None:
    db.execute("DELETE FROM ties WHERE memory = ?", (memory,))
    db.executemany("INSERT INTO ties VALUES (?, ?)", [(key, memory) for key in keys])


def tie_keys(db: Database) -> list[int]:
    return [key for (key,) in db.execute("SELECT DISTINCT key FROM ties")]


def guard_patterns(db: Database) -> list[str]:
    sql = "SELECT DISTINCT guard FROM memories WHERE guard != '' AND +status = 'current'"
    return column(db, sql)


def files_edited_for(db: Database, memory: str) -> list[str]:
    """The files that were edited between a prompt and the reply that the memory quotes."""
    sql = """SELECT DISTINCT json_extract(o.provenance, '$.paths[0]') AS path
        FROM evidence e CROSS JOIN observations said ON said.id = e.observation
        CROSS JOIN observations o ON o.session = said.session AND o.turn < said.turn AND o.turn >= (
            SELECT max(turn) FROM observations
            WHERE session = said.session AND turn <= said.turn AND +role = 'user')
        WHERE e.memory = ? AND o.kind = 'file_diff' AND NOT o.redacted AND path IS NOT NULL"""
    return column(db, sql, memory)


def new_prompts(db: Database, after: int, until: int) -> dict[str, int]:
    """How many each project has among these observations."""
    sql = """SELECT p.canonical, count(*)
        FROM observations o NOT INDEXED CROSS JOIN projects p ON p.id = o.repo
        WHERE o.seq > ? AND o.seq <= ? AND o.role = 'user' GROUP BY 1"""
    return dict(db.execute(sql, (after, until)).fetchall())


def forgotten_prompts(db: Database) -> dict[str, int]:
    sql = """SELECT p.canonical, count(*) FROM observations o CROSS JOIN projects p ON p.id = o.repo
        WHERE o.role = 'user' AND o.redacted GROUP BY 1"""
    return dict(db.execute(sql).fetchall())


def latest_prompts(db: Database, project: str, limit: int) -> list[tuple[str, str]]:
    """The session and text of each."""
    sql = f"""SELECT session, content FROM observations
        WHERE role = 'user' AND repo IN {FAMILY} AND NOT redacted ORDER BY ts DESC LIMIT :limit"""
    return db.execute(sql, {"project": project, "limit": limit}).fetchall()


def latest_commands(db: Database, session: str, limit: int) -> list[str]:
    sql = """SELECT json_extract(provenance, '$.arguments.command') AS line FROM observations
        WHERE session = ? AND kind = 'command' AND NOT redacted AND typeof(line) = 'text'
        ORDER BY turn DESC LIMIT ?"""
    return column(db, sql, session, limit)


def note_changes(db: Database, project: str | None, *, prompts: int = 0, memories: int = 0) -> None:
    """Count these against the project's study. Global memories count against every study."""
    if project:
        db.execute("INSERT OR IGNORE INTO studies VALUES (?, 0, 0, 0)", (project,))
    db.execute(
        """UPDATE studies SET changed = changed + 1.0 * ?2 / max(1, prompts)
            + 1.0 * ?3 / max(1, memories) WHERE ?1 IS NULL OR project = ?1""",
        (project, prompts, memories),
    )


def share_changed(db: Database, project: str) -> float:
    sql = "SELECT total(changed) FROM studies WHERE project = ?"
    return float(db.execute(sql, (project,)).fetchone()[0])


def save_study(
    db: Database,
    project: str,
    *,
    prompts: int,
    memories: int,
    words: list[tuple[int, int]],
    sessions: dict[str, int],
) -> None:
    merged_away = "SELECT id FROM projects WHERE id != canonical"
    for table in ("studies", "prompt_words", "demand"):
        sql = f"DELETE FROM {table} WHERE project IN (SELECT ? UNION {merged_away})"
        db.execute(sql, (project,))
    db.execute("INSERT INTO studies VALUES (?, ?, ?, 0)", (project, prompts, memories))
    db.executemany("INSERT INTO prompt_words VALUES (?, ?, ?)", [(project, *w) for w in words])
    db.executemany("INSERT INTO demand VALUES (?, ?, ?)", [(project, *s) for s in sessions.items()])
