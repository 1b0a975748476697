"""The vault's tables: what changed, which note lists which memory, and each note's name.

They hold no memory's text, except in titles and summaries. Call the writers in a transaction.
"""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Literal, NamedTuple

from mc_hooks.base.records import EDITED, Memory, fold
from mc_hooks.store import memories
from mc_hooks.store.changes import Cursor
from mc_hooks.store.db import EACH, Store, each

PAGE_LINES = 100
"""A full note goes on in another, so that adding a line never costs more than this many."""

FOLDERS = {"session": "observations", "entity": "entities", "reflection": "reflections"}

Need = Literal["naming", "writing"]

# The wording that an edit replaced was a mistake, not history.
_SHOWN = "m.verified AND m.status != 'forgotten' AND m.wording_of IS NULL AND m.author IS NULL"
_NOTE = "n.id, n.kind, n.subject, n.folder, n.page, n.name, n.title, n.tag"
_STALE = "UPDATE vault_notes SET needs = 'naming' WHERE"


class Topic(NamedTuple):
    """What a note is about."""

    kind: str
    """`session`, `day` (what was remembered outside any), `entity`, `digest` or `reflection`."""
    subject: str
    """For those kinds: a session's id, a date and a project, a key, a project, or a week."""
    folder: str


@dataclass(slots=True)
class Note:
    id: int
    kind: str
    subject: str
    folder: str
    page: int
    name: str
    title: str
    tag: str
    """An entity's type."""

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}.md"


@dataclass(slots=True)
class Reflection:
    week: str
    since: int
    until: int
    basis: str | None
    summary: str | None = None
    """It is empty if the model's reply was of no use."""


def is_behind(db: Store, root: str) -> bool:
    if (cursor := Cursor(db, "vault")).change < cursor.last_change:
        return True
    sql = """SELECT EXISTS (SELECT 1 FROM vault_notes WHERE needs IS NOT NULL)
        OR NOT EXISTS (SELECT 1 FROM vault_roots WHERE path = ? AND current AND NOT untidy)"""
    return bool(db.value(sql, root))


def begin(db: Store, root: str) -> bool:
    """Make `root` the vault, untidy until this run ends well. Returns whether it was so before."""
    if roots(db)[:1] != [root]:
        db.execute("UPDATE vault_roots SET current = 0")
        db.execute("REPLACE INTO vault_roots VALUES (?, 1, 1)", (root,))
        change_everything(db)
    return not db.execute("UPDATE vault_roots SET untidy = 1 WHERE current AND NOT untidy").rowcount


def set_tidy(db: Store) -> None:
    db.execute("UPDATE vault_roots SET untidy = 0 WHERE current")


def roots(db: Store) -> list[str]:
    """The current one first."""
    return db.column("SELECT path FROM vault_roots ORDER BY current DESC")


def change_everything(db: Store) -> None:
    Cursor(db, "vault").restart()
    db.execute(f"{_STALE} 1")


def touch(db: Store, subject: str) -> None:
    """Mark the notes of a session, window or observation, and of the entities it names or named."""
    sql = f"""{_STALE} id IN (SELECT note FROM vault_origins WHERE origin = ?1)
        OR kind = 'session' AND subject IN (SELECT ?1
            UNION SELECT session FROM windows WHERE id = ?1
            UNION SELECT session FROM observations WHERE id = ?1)"""
    db.execute(sql, (subject,))
    db.delete("vault_origins", "origin", subject)
    for key in db.column("SELECT entity FROM mentions WHERE origin = ?", subject):
        note = _page(db, Topic("entity", key, FOLDERS["entity"]), 1)
        db.insert("vault_origins", {"origin": subject, "note": note})


def said_in(db: Store, session: str) -> list[str]:
    return db.column("SELECT DISTINCT memory FROM evidence WHERE session = ?", session)


def touch_project(db: Store, project: str) -> list[str]:
    """Have the notes that may show a project's name looked at again. Returns its memories."""
    canonical = "(SELECT canonical FROM projects WHERE id = ?1)"
    own = f"SELECT id FROM memories WHERE project_id = {canonical}"
    sql = f"""{_STALE} id IN (SELECT note FROM vault_lines WHERE memory IN ({own}))
        OR subject IN (SELECT id FROM capsules WHERE project = {canonical})"""
    db.execute(sql, (project,))
    return db.column(own, project)


def of_merged_entities(db: Store) -> tuple[list[str], list[str]]:
    """Mark the notes of merged entities. Returns the memories and origins that name one."""
    ever = "(SELECT value FROM changes, json_each(words) WHERE kind = 'aliased')"
    db.execute(f"{_STALE} kind = 'entity' AND subject IN {ever}")
    merged = f"entity IN {ever}"
    named = db.column(f"SELECT memory FROM memory_entities WHERE {merged}")
    return named, db.column(f"SELECT origin FROM mentions WHERE {merged}")


def drop_summaries(db: Store, memory: str) -> None:
    """A reflection may say a memory in other words, so its summary goes when those words do."""
    db.execute(
        """UPDATE vault_reflections SET basis = NULL, summary = NULL WHERE week IN (
        SELECT subject FROM vault_lines JOIN vault_notes ON id = note WHERE memory = ?)""",
        (memory,),
    )


def shown(db: Store, id_: str | None) -> Memory | None:
    """The memory, unless it has no place in the vault."""
    return next(iter(memories.select(db, f"id = ? AND {_SHOWN}", id_)), None)


def occasions(db: Store, memory: Memory) -> list[tuple[str | None, int]]:
    """Return when it was said, and in which session, if any. An edit is no occasion."""
    sql = f"""SELECT c.id, e.ts FROM evidence e LEFT JOIN capsules c ON c.id = e.session
        WHERE memory = ? AND extractor != '{EDITED}' AND (verified OR ?) ORDER BY e.ts"""
    return [(session, ts) for session, ts in db.execute(sql, (memory.id, memory.edited))]


def place(db: Store, memory: str, topics: list[Topic]) -> None:
    """List a memory under just these topics. If there are any, it stays in its reflections too."""
    standing = _notes(db, "id IN (SELECT note FROM vault_lines WHERE memory = ?)", memory)
    missing = dict.fromkeys(topics)
    for note in standing:
        topic = Topic(note.kind, note.subject, note.folder)
        if topic not in missing and not (topics and note.kind == "reflection"):
            db.execute("DELETE FROM vault_lines WHERE note = ? AND memory = ?", (note.id, memory))
        missing.pop(topic, None)
    ids = [note.id for note in standing]
    for topic in missing:
        ids.append(_page_with_room(db, topic))
        db.execute("INSERT INTO vault_lines (note, memory) VALUES (?, ?)", (ids[-1], memory))
    db.execute(f"{_STALE} id IN {EACH}", (each(ids),))


def needing(db: Store, need: Need, limit: int = -1) -> list[Note]:
    return _notes(db, "needs = ? ORDER BY id LIMIT ?", need, limit)


def set_need(db: Store, notes: Iterable[Note], need: Need | None) -> None:
    db.execute(
        f"UPDATE vault_notes SET needs = ? WHERE id IN {EACH}", (need, each(n.id for n in notes))
    )


def is_taken(db: Store, name: str, by_other_than: Note) -> bool:
    return bool(_notes(db, "folded_name = ? AND id != ?", fold(name), by_other_than.id))


def rename(db: Store, note: Note) -> None:
    sql = "UPDATE vault_notes SET (name, folded_name, title, tag) = (?, ?, ?, ?) WHERE id = ?"
    db.execute(sql, (note.name, fold(note.name) or None, note.title, note.tag, note.id))
    _rewrite_links_to(db, note)


def drop(db: Store, note: Note) -> None:
    _rewrite_links_to(db, note)
    db.execute("DELETE FROM vault_lines WHERE note = ?", (note.id,))
    db.execute("DELETE FROM vault_notes WHERE id = ?", (note.id,))


def all_notes(db: Store) -> list[Note]:
    return _notes(db, "name != ''")


def first_page(db: Store, kind: str, subject: str) -> Note | None:
    named = "kind = ? AND subject = ? AND name != '' ORDER BY page LIMIT 1"
    return next(iter(_notes(db, named, kind, subject)), None)


def is_empty(db: Store, note: Note) -> bool:
    return not db.column("SELECT memory FROM vault_lines WHERE note = ? LIMIT 1", note.id)


def lines(db: Store, note: Note) -> list[tuple[Memory, str | None]]:
    """Its memories, each with its section if it was given one."""
    sql = f"""SELECT {memories.COLUMNS}, section
        FROM vault_lines l CROSS JOIN memories m ON m.id = l.memory
        WHERE note = ? AND {_SHOWN} ORDER BY iif(section IS NULL, m.seq, l.rowid)"""
    return [(memories.from_row(row), row["section"]) for row in db.execute(sql, (note.id,))]


def linked(db: Store, ids: Iterable[str]) -> dict[str, list[Note]]:
    """The notes that these memories' lines can link to."""
    sql = f"""SELECT memory, {_NOTE} FROM vault_lines CROSS JOIN vault_notes n ON n.id = note
        WHERE memory IN {EACH} AND kind IN ('session', 'day', 'entity') AND name != ''
        ORDER BY name"""
    found: dict[str, list[Note]] = {}
    for memory, *note in db.execute(sql, (each(ids),)):
        found.setdefault(memory, []).append(Note(*note))
    return found


def relationships_from(db: Store, session: str) -> list[tuple[str, str, str]]:
    sql = """SELECT DISTINCT source, type, target FROM relationships
        WHERE origin IN (SELECT id FROM windows WHERE session = ?) ORDER BY 1, 2, 3"""
    return db.execute(sql, (session,)).fetchall()


def relationships_of(db: Store, key: str) -> list[tuple[str, str, str, str]]:
    """Each with its context."""
    sql = """SELECT source, type, target, max(context) FROM relationships
        WHERE source = ?1 OR target = ?1 GROUP BY 1, 2, 3"""
    return [tuple(row) for row in db.execute(sql, (key,))]


def has_forgotten(db: Store, session: str) -> bool:
    sql = """SELECT EXISTS (SELECT 1 FROM observations WHERE session = ?1 AND redacted)
        OR EXISTS (SELECT 1 FROM evidence JOIN memories ON id = memory
            WHERE session = ?1 AND status = 'forgotten')"""
    return bool(db.value(sql, session))


def routes(db: Store) -> list[tuple[str, str]]:
    """Patterns and folders, newest first."""
    sql = "SELECT pattern, folder FROM vault_routes ORDER BY seq DESC"
    return [tuple(row) for row in db.execute(sql)]


def set_route(db: Store, pattern: str, folder: str | None) -> None:
    db.execute("DELETE FROM vault_routes WHERE pattern = ?", (pattern,))
    if folder:
        db.execute("INSERT INTO vault_routes (pattern, folder) VALUES (?, ?)", (pattern, folder))
    change_everything(db)


def to_reflect_on(db: Store, since: int) -> list[Memory]:
    """What was said or closed since then, and every open commitment. The most important first."""
    recent = "ts >= ?1 OR closed >= ?1 OR category = 'commitments' AND status = 'current'"
    return memories.select(db, f"({recent}) AND {_SHOWN} ORDER BY importance DESC, seq", since)


def reflection(db: Store, week: str) -> Reflection | None:
    row = db.execute("SELECT * FROM vault_reflections WHERE week = ?", (week,)).fetchone()
    return Reflection(**row) if row else None


def save_reflection(db: Store, record: Reflection, sections: dict[str, str]) -> None:
    """`sections` has the section of each memory, in the order of the lines."""
    note = _page(db, Topic("reflection", record.week, FOLDERS["reflection"]), 1)
    db.execute("REPLACE INTO vault_reflections VALUES (?, ?, ?, ?, ?)", astuple(record))
    db.execute("DELETE FROM vault_lines WHERE note = ?", (note,))
    db.executemany(
        "INSERT INTO vault_lines VALUES (?, ?, ?)", [(note, *line) for line in sections.items()]
    )


def _notes(db: Store, condition: str, *parameters: object) -> list[Note]:
    rows = db.execute(f"SELECT {_NOTE} FROM vault_notes n WHERE {condition}", parameters)
    return [Note(*row) for row in rows]


def _page(db: Store, topic: Topic, page: int) -> int:
    sql = """INSERT INTO vault_notes (kind, subject, folder, page) VALUES (?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET needs = 'naming' RETURNING id"""
    return int(db.column(sql, *topic, page)[0])


def _page_with_room(db: Store, topic: Topic) -> int:
    sql = """SELECT page + ((SELECT count(*) FROM vault_lines WHERE note = id) >= ?)
        FROM vault_notes WHERE (kind, subject, folder) = (?, ?, ?) ORDER BY page DESC LIMIT 1"""
    return _page(db, topic, db.value(sql, PAGE_LINES, *topic) or 1)


def _rewrite_links_to(db: Store, note: Note) -> None:
    """Mark the notes that share a memory with it, a rival of one, or a relationship."""
    sql = """WITH own AS (SELECT memory FROM vault_lines WHERE note = :id),
        related AS (SELECT * FROM relationships WHERE source = :subject OR target = :subject)
        UPDATE vault_notes SET needs = 'writing' WHERE +needs IS NULL AND id IN (
            SELECT note FROM vault_lines WHERE memory IN (
                SELECT memory FROM own
                UNION SELECT other FROM rivals WHERE claimant IN own
                UNION SELECT claimant FROM rivals WHERE other IN own)
            UNION SELECT id FROM vault_notes WHERE kind = 'entity'
                AND subject IN (SELECT source FROM related UNION SELECT target FROM related)
            UNION SELECT id FROM vault_notes WHERE kind = 'session'
                AND subject IN (SELECT session FROM related JOIN windows ON id = origin))"""
    if note.kind in ("session", "day", "entity"):
        db.execute(sql, {"id": note.id, "subject": note.subject})
    if note.kind == "entity" and note.page == 1:
        db.execute(f"{_STALE} kind = 'entity' AND subject = ? AND page > 1", (note.subject,))
