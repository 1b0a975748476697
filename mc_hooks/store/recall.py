"""Who may see what, and what recall reads.

Memories are plain rows here, because dataclasses would slow the hooks.
"""

import _sqlite3 as sqlite3

from mc_hooks.base import words
from mc_hooks.store.db import Store
from mc_hooks.store.projects import FAMILY

_APPLIES = "({0}.branch IS NULL OR instr(:branches, ' ' || {0}.branch || ' '))"
_HAS_AN_EXCEPTION = f"""EXISTS (
    SELECT 1 FROM memories x
    WHERE x.id IN (SELECT claimant FROM rivals WHERE other = m.id
                   UNION ALL SELECT other FROM rivals WHERE claimant = m.id)
    AND +x.project_id = :project AND +x.status = 'current' AND x.verified AND {_APPLIES.format("x")}
    AND (m.project_id IS NULL OR m.branch IS NULL AND x.branch IS NOT NULL))"""

OF_PROJECT = "(+m.project_id IS NULL OR +m.project_id = :project)"
"""SQL for the memories `m` that are global or the project's, on any branch."""
SEEN_MEMORY = f"""(:everything OR {OF_PROJECT}
    AND ({_APPLIES.format("m")} OR m.category = 'bugs_fixed')
    AND (:history OR NOT {_HAS_AN_EXCEPTION}))"""
"""SQL for the memories `m` in a view.

A fixed bug is seen on every branch. A memory is not seen where a narrower one contradicts it.
"""
SEEN_OBSERVATION = f"(:everything OR o.repo IS NULL OR o.repo IN {FAMILY})"
"""SQL for the observations `o` in a view."""
TRUSTED = "m.status = 'current' AND m.verified"
"""SQL for the memories `m` that an agent may be given without asking."""
NOT_BEING_FORGOTTEN = """m.id NOT IN (
    SELECT subject FROM changes WHERE NOT applied AND kind = 'forgotten'
    UNION SELECT memory FROM evidence WHERE session IN (SELECT id FROM cutoffs WHERE NOT finished)
) AND ifnull(m.project_id, '') NOT IN (SELECT id FROM cutoffs WHERE NOT finished)"""
"""SQL for the hooks, which cannot finish a `forget` that is under way or was killed."""

Row = sqlite3.Row

_MOST = 500
"""An opening has room for about thirty memories, so this many of a kind are enough to rank."""

STAMP = "m.fingerprint || m.ts || m.project_id || ifnull(m.branch, '')"
OWN_CHECK = f"c.memory = m.id AND c.stamp = {STAMP} AND m.status = 'current'"
CHECK_COLUMNS = ", ".join(
    f"(SELECT {name} FROM checks c WHERE {OWN_CHECK}) AS {name}" for name in ("stale", "renamed")
)
"""SQL for what was found about the memory `m`."""
STALE = f"""m.id IN (SELECT memory FROM checks WHERE stale IS NOT NULL)
    AND EXISTS (SELECT 1 FROM checks c WHERE {OWN_CHECK})"""
"""SQL for the memories `m` that are stale."""

PINNED = (
    "(SELECT id FROM pins WHERE until IS NULL OR until > (julianday('now') - 2440587.5) * 864e5)"
)
"""SQL for the ids that are pinned now."""


class View:
    """One project and branch plus what is global, or else everything.

    `landed` names branches whose memories are the project's, although they have not moved yet.
    This is no dataclass, because that import would slow the hooks.
    """

    def __init__(
        self,
        project: str | None = None,
        branch: str | None = None,
        everything: bool = False,
        landed: tuple[str, ...] = (),
    ) -> None:
        self.project = project
        self.branch = branch
        self.everything = everything
        self.landed = landed

    def parameters(self) -> dict[str, object]:
        """What the SQL above needs. A query for history sets `history` itself."""
        return {
            "project": self.project,
            "branches": f" {' '.join([self.branch or '', *self.landed])} ",
            "everything": self.everything,
            "history": False,
        }


EVERYTHING = View(everything=True)

_TO_HAND_OVER = """project = ?1 AND active >= ?2 AND session != ?3
    AND NOT EXISTS (SELECT 1 FROM capsules WHERE id = s.session AND origin = 'unattended')"""


def latest_summaries(
    db: Store, project: str, branch: str | None, since: int, without: str
) -> list[Row]:
    """Return the latest sessions on a branch, newest first, other than the session `without`."""
    sql = f"""SELECT * FROM summaries s WHERE {_TO_HAND_OVER} AND branch IS ?4
        ORDER BY active DESC, seq DESC LIMIT 10"""
    return db.execute(sql, (project, since, without, branch)).fetchall()


def recent_summaries(db: Store, project: str, since: int, without: str) -> list[Row]:
    """The same on any branch, each with the `opening` of its first prompt."""
    sql = f"""SELECT *, (SELECT substr(content, 1, 300) FROM observations o
            WHERE o.session = s.session AND turn <= 3 AND +role = 'user' AND NOT redacted
            ORDER BY turn LIMIT 1) AS opening
        FROM summaries s WHERE {_TO_HAND_OVER} ORDER BY active DESC LIMIT 100"""
    return db.execute(sql, (project, since, without)).fetchall()


def summary_of(db: Store, session: str) -> Row | None:
    sql = "SELECT * FROM summaries WHERE session = ?"
    found: Row | None = db.execute(sql, (session,)).fetchone()
    return found


def word_counts(db: Store, project: str | None, words: list[int]) -> tuple[int, dict[int, int]]:
    """How many of the project's prompts were studied, and how many have each of these words."""
    sql = "SELECT prompts FROM studies WHERE project = ?"
    if not (study := db.execute(sql, (project,)).fetchone()):
        return 0, {}
    sql = f"""SELECT word, prompts FROM prompt_words
        WHERE project = ? AND word IN ({", ".join(map(str, words))})"""
    return study[0], dict(db.execute(sql, (project,)).fetchall())


def sessions_by_memory(db: Store, project: str | None) -> dict[str, int]:
    sql = "SELECT memory, sessions FROM demand WHERE project = ?"
    return dict(db.execute(sql, (project,)).fetchall())


def tied_but_gone(db: Store) -> list[str]:
    """The memories that still have ties, although they were forgotten or deleted."""
    sql = """SELECT DISTINCT memory FROM ties WHERE NOT EXISTS (
        SELECT 1 FROM memories WHERE id = memory AND status != 'forgotten')"""
    return db.column(sql)


def set_ties(db: Store, memory: str, keys: set[int]) -> None:
    db.execute("DELETE FROM ties WHERE memory = ?", (memory,))
    db.executemany("INSERT INTO ties VALUES (?, ?)", [(key, memory) for key in keys])


def tie_keys(db: Store) -> list[int]:
    return [key for (key,) in db.execute("SELECT DISTINCT key FROM ties")]


def guards(db: Store) -> list[Row]:
    sql = "SELECT guard, paths FROM memories WHERE guard != '' AND +status = 'current'"
    return db.execute(sql).fetchall()


def files_edited_for(db: Store, memory: str) -> list[str]:
    """The files that were edited between a prompt and the reply that the memory quotes."""
    sql = """SELECT DISTINCT json_extract(o.provenance, '$.paths[0]') AS path
        FROM evidence e CROSS JOIN observations said ON said.id = e.observation
        CROSS JOIN observations o ON o.session = said.session AND o.turn < said.turn AND o.turn >= (
            SELECT max(turn) FROM observations
            WHERE session = said.session AND turn <= said.turn AND +role = 'user')
        WHERE e.memory = ? AND o.kind = 'file_diff' AND NOT o.redacted AND path IS NOT NULL"""
    return db.column(sql, memory)


def new_prompts(db: Store, after: int, until: int) -> dict[str, int]:
    """How many each project has among these observations."""
    sql = """SELECT p.canonical, count(*)
        FROM observations o NOT INDEXED CROSS JOIN projects p ON p.id = o.repo
        WHERE o.seq > ? AND o.seq <= ? AND o.role = 'user' GROUP BY 1"""
    return dict(db.execute(sql, (after, until)).fetchall())


def forgotten_prompts(db: Store) -> dict[str, int]:
    sql = """SELECT p.canonical, count(*) FROM observations o CROSS JOIN projects p ON p.id = o.repo
        WHERE o.role = 'user' AND o.redacted GROUP BY 1"""
    return dict(db.execute(sql).fetchall())


def latest_prompts(db: Store, project: str, limit: int) -> list[tuple[str, str]]:
    """The session and text of each."""
    sql = f"""SELECT session, content FROM observations
        WHERE role = 'user' AND repo IN {FAMILY} AND NOT redacted ORDER BY ts DESC LIMIT :limit"""
    return db.execute(sql, {"project": project, "limit": limit}).fetchall()


def latest_commands(db: Store, session: str, limit: int) -> list[str]:
    sql = """SELECT json_extract(provenance, '$.arguments.command') AS line FROM observations
        WHERE session = ? AND kind = 'command' AND NOT redacted AND typeof(line) = 'text'
        ORDER BY turn DESC LIMIT ?"""
    return db.column(sql, session, limit)


def note_changes(db: Store, project: str | None, *, prompts: int = 0, memories: int = 0) -> None:
    """Count these against the project's study. Global memories count against every study."""
    if project:
        db.execute("INSERT OR IGNORE INTO studies VALUES (?, 0, 0, 0)", (project,))
    db.execute(
        """UPDATE studies SET changed = changed + 1.0 * ?2 / max(1, prompts)
            + 1.0 * ?3 / max(1, memories) WHERE ?1 IS NULL OR project = ?1""",
        (project, prompts, memories),
    )


def share_changed(db: Store, project: str) -> float:
    return float(db.value("SELECT total(changed) FROM studies WHERE project = ?", project))


def save_study(
    db: Store, project: str, size: tuple[int, int], words: dict[int, int], sessions: dict[str, int]
) -> None:
    """`size` is how many prompts and memories were studied."""
    merged_away = "SELECT id FROM projects WHERE id != canonical"
    for table in ("studies", "prompt_words", "demand"):
        sql = f"DELETE FROM {table} WHERE project IN (SELECT ? UNION {merged_away})"
        db.execute(sql, (project,))
    db.execute("INSERT INTO studies VALUES (?, ?, ?, 0)", (project, *size))
    for table, counts in (("prompt_words", words.items()), ("demand", sessions.items())):
        db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", [(project, *c) for c in counts])


def seen(db: Store, view: View, rows: list[Row]) -> list[Row]:
    """Those of these memories that are in the view. The queries below only narrow to a project."""
    numbers = ", ".join(str(row["seq"]) for row in rows)
    sql = f"""SELECT seq FROM memories m
        WHERE seq IN ({numbers}) AND {SEEN_MEMORY} AND {NOT_BEING_FORGOTTEN}"""
    visible = {seq for (seq,) in db.execute(sql, view.parameters())}
    return [row for row in rows if row["seq"] in visible]


def count_seen(db: Store, view: View, limit: int) -> int:
    """How many memories may be recalled in the view, counting no further than `limit`."""
    each = f"SELECT 1 FROM memories m WHERE {TRUSTED} AND {SEEN_MEMORY} AND m.project_id"
    sql = f"SELECT count(*) FROM ({each} = :project UNION ALL {each} IS NULL LIMIT {limit})"
    return int(db.value(sql, **view.parameters()))


def standing(db: Store, project: str | None) -> list[Row]:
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
    if len(rows) >= _MOST and any(row["author"] for row in rows[:_MOST]):
        # Teammates must not crowd the user out.
        rows += _rows(db, f"+m.author IS NULL AND {conditions[0]}", project=project)
    return list({row["seq"]: row for row in rows}.values())


def tied_to(db: Store, project: str | None, keys: list[int]) -> list[Row]:
    tied = f"SELECT DISTINCT memory FROM ties WHERE key IN ({', '.join(map(str, keys))})"
    source = f"({tied}) t CROSS JOIN memories m ON m.id = t.memory"
    return _rows(db, f"{OF_PROJECT} LIMIT {_MOST}", source, project=project)


def with_ids(db: Store, project: str | None, ids: set[str]) -> list[Row]:
    condition = f"m.id = :id AND {OF_PROJECT}"
    return [row for id_ in sorted(ids) for row in _rows(db, condition, project=project, id=id_)]


def guarded(db: Store, project: str | None) -> list[Row]:
    source = "memories m INDEXED BY memories_guarded"
    return _rows(db, f"m.guard != '' AND {OF_PROJECT}", source, project=project)


def by_id(db: Store, id_: str) -> Row | None:
    """The memory in any state, unless it was deleted."""
    row: Row | None = db.execute("SELECT * FROM memories WHERE id = ?", (id_,)).fetchone()
    return row


def latest(db: Store, project: str | None, limit: int) -> list[Row]:
    whose = f"m.project_id IS :project ORDER BY m.ts DESC LIMIT {limit}"
    return _rows(db, whose, project=project)


def pinned_memories(db: Store, project: str | None) -> list[Row]:
    source = f"{PINNED} p CROSS JOIN memories m ON m.id = p.id"
    return _rows(db, OF_PROJECT, source, project=project)


def pinned_observations(db: Store, project: str | None) -> list[Row]:
    """They have the columns of a memory that recall reads."""
    sql = f"""SELECT id, ts, content, 'observation' AS category,
        NULL AS author, '' AS authors, 0 AS once, '' AS covered FROM observations
        WHERE id IN {PINNED} AND NOT redacted AND (repo IS NULL OR repo IN {FAMILY})"""
    return db.execute(sql, {"project": project}).fetchall()


def fixes(db: Store, project: str | None, signature: str) -> list[Row]:
    source = "fixes f CROSS JOIN memories m ON m.id = f.memory"
    condition = f"f.signature = :signature AND {OF_PROJECT} ORDER BY m.ts DESC LIMIT 5"
    return _rows(db, condition, source, project=project, signature=signature)


def matching(db: Store, project: str | None, groups: list[list[str]], limit: int) -> list[Row]:
    """The best memories that have all the words of any one group."""
    query = " OR ".join(f"({' '.join(map(words.phrase, group))})" for group in groups)
    source = f"""(
        SELECT m.seq FROM memory_text t CROSS JOIN memories m ON m.seq = t.rowid
        WHERE memory_text MATCH :query AND {OF_PROJECT} AND m.status = 'current'
        ORDER BY bm25(memory_text) LIMIT {limit}
    ) best CROSS JOIN memories m ON m.seq = best.seq"""
    return _rows(db, "1", source, project=project, query=query) if groups else []


def searchable(memory: Row) -> str:
    """A memory's words in the index."""
    return words.searchable(f"{memory['content']} {memory['cues']}")


def indexed(memory: Row) -> str:
    """What the index is given: the text, and a term by which a search narrows to the project."""
    return f"{searchable(memory)} {project_term(memory['project_id'])}"


def project_term(project: str | None) -> str:
    """It starts with a private-use character, which no term of a question has."""
    return f"\ue000{(project or '').encode().hex()}0"


def stems(db: Store, texts: list[str]) -> list[list[str]]:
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
        for index, stem in db.execute("SELECT doc, term FROM stems ORDER BY doc, offset"):
            found[index].append(stem)
    finally:
        db.execute("ROLLBACK TO sample")
        db.execute("RELEASE sample")
    return found


def frequency(db: Store, stem: str) -> int:
    """How many memories have this stem."""
    return db.value("SELECT doc FROM memory_terms WHERE term = ?", stem) or 0


def size(db: Store) -> int:
    return int(db.value("SELECT ifnull(max(seq), 0) FROM memories"))


def _rows(db: Store, condition: str, source: str = "memories m", **given: object) -> list[Row]:
    sql = f"SELECT m.* FROM {source} WHERE {TRUSTED} AND {condition}"
    return db.execute(sql, given).fetchall()


def findings(db: Store, rows: list[Row]) -> dict[str, tuple[str | None, str | None]]:
    """Return `stale` and `renamed` for those of these memories that have either."""
    numbers = ", ".join(str(row["seq"]) for row in rows if row["category"] != "observation")
    if not numbers:
        return {}
    sql = f"""SELECT m.id, stale, renamed FROM memories m CROSS JOIN checks c ON {OWN_CHECK}
        WHERE m.seq IN ({numbers}) AND ifnull(stale, renamed) IS NOT NULL"""
    return {id_: (stale, renamed) for id_, stale, renamed in db.execute(sql)}


def new_paths(db: Store, id_: str) -> list[str]:
    """Return where the renamed files of a memory are now."""
    sql = f"""SELECT substr(json_extract(value, '$[1]'), length('file ') + 1) AS became
        FROM memories m JOIN checks c ON {OWN_CHECK}, json_each(departures)
        WHERE m.id = ? AND became IS NOT NULL"""
    return db.column(sql, id_)
