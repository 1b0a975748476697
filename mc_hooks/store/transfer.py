"""The rows that travel between stores, and the scratch store that an import is read into."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from mc_hooks.base.records import Json, Memory, Observation
from mc_hooks.store import memories, observations
from mc_hooks.store.connection import Database, connect
from mc_hooks.store.database import MIGRATIONS, migrate

# The columns that travel. An export's format is these names, so a change needs a new version.
COLUMNS = {
    "projects": "id name canonical",
    "project_keys": "key project stamp",
    "capsules": "id opened intent summary project agent closed",
    "observations": "id kind content ts source provenance session repo agent user task capsule key"
    " labels role branch turn redacted",
    "windows": "id session first_turn first_offset last_turn last_offset chars ts state extractor",
    "memories": "id category content fingerprint scope project_id branch importance confidence ts"
    " status verified confirmations edited closed cues",
    "evidence": "memory ts extractor verified observation quote speaker session window",
    "rivals": "claimant other",
    "fixes": "signature memory observation",
    "pins": "id until",
    "aliases": "alias entity",
    "mentions": "entity origin name type context project ts",
    "relationships": "source target type origin context project",
    "memory_entities": "entity memory",
}
_VIEWS = {
    # A path says which project it is only where there is no remote to say so.
    "project_keys": """(SELECT * FROM project_keys WHERE key NOT LIKE 'dir:%'
        OR project NOT IN (SELECT project FROM project_keys WHERE key LIKE 'remote:%'))""",
    # One that waits to be extracted again has been paid for.
    "windows": """(SELECT id, session, first_turn, first_offset, last_turn, last_offset, chars, ts,
        iif(again AND state = 'pending', 'done', state) AS state, extractor FROM windows)""",
}


@contextmanager
def snapshot(db: Database) -> Iterator[None]:
    """Every read sees one moment, and no writer waits."""
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()


@contextmanager
def staging() -> Iterator[Database]:
    """An empty store in a nameless file. Nobody searches it, so it indexes no text."""
    with closing(connect("")) as db:
        migrate(db, MIGRATIONS)
        for index in ("observation_text", "memory_text"):
            db.executescript(f"DROP TABLE {index}; CREATE TABLE {index} ({index}, rowid, text)")
        yield db


def shape(db: Database, table: str) -> dict[str, tuple[str, bool]]:
    """The type of each column that travels, and whether it must have a value."""
    return {
        column["name"]: (column["type"], bool(column["notnull"] or column["pk"]))
        for column in db.execute(f"PRAGMA table_info({table})")
        if column["name"] in COLUMNS[table].split()
    }


def rows(db: Database, table: str, **equal: object) -> Iterator[Json]:
    order = "ORDER BY seq" if table == "observations" else ""
    sql = f"""SELECT {", ".join(COLUMNS[table].split())} FROM {_VIEWS.get(table, table)}
        WHERE {_matching(equal)} {order}"""
    return map(dict, db.execute(sql, equal))


def row(db: Database, table: str, **equal: object) -> Json | None:
    return next(iter(list(rows(db, table, **equal))), None)


def remove(db: Database, table: str, **equal: object) -> None:
    db.execute(f"DELETE FROM {table} WHERE {_matching(equal)}", equal)


def overwrite(db: Database, table: str, values: Json) -> None:
    changes = ", ".join(f"{name} = :{name}" for name in values if name != "id")
    db.execute(f"UPDATE {table} SET {changes} WHERE id = :id", values)


def has(db: Database, table: str, **equal: object) -> bool:
    return bool(db.execute(f"SELECT 1 FROM {table} WHERE {_matching(equal)}", equal).fetchone())


def sessions(db: Database) -> Iterator[str]:
    """Those that were read from transcripts, in the order of their capture."""
    sql = """SELECT session FROM observations WHERE session IS NOT NULL AND turn IS NOT NULL
        GROUP BY 1 ORDER BY min(seq)"""
    return (session for (session,) in db.execute(sql))


def said(db: Database, session: str | None) -> Iterator[Observation]:
    """What was read from a session's transcript, or for None, what was read from none."""
    which = (
        "session = ? AND turn IS NOT NULL"
        if session is not None
        else "? IS session OR turn IS NULL"
    )
    found = db.execute(f"SELECT * FROM observations WHERE {which} ORDER BY seq", (session,))
    return map(observations.from_row, found)


def saying(db: Database, tombstone: Json) -> list[Memory]:
    """The living memories with its id or its text."""
    same = "(id = ? OR fingerprint = ?) AND status != 'forgotten'"
    return memories.select(db, same, tombstone["id"], tombstone["fingerprint"])


def messages(db: Database, session: str) -> dict[str, tuple[int, int]]:
    """The turn and length of each of a session's messages, by id."""
    sql = """SELECT id, turn, length(content) FROM observations
        WHERE session = ? AND turn IS NOT NULL AND role IS NOT NULL"""
    return {id_: (turn, size) for id_, turn, size in db.execute(sql, (session,))}


def twins(db: Database) -> list[list[str]]:
    """The ids of living memories that say the same in the same scope."""
    sql = """SELECT group_concat(id) FROM memories WHERE status != 'forgotten'
        GROUP BY fingerprint, project_id, branch HAVING count(*) > 1"""
    return [ids.split(",") for (ids,) in db.execute(sql)]


def counts(db: Database) -> dict[str, int]:
    sql = """SELECT (SELECT count(*) FROM observations) AS observations,
        (SELECT count(*) FROM memories) AS memories"""
    return dict(db.execute(sql).fetchone())


def _matching(equal: Json) -> str:
    return " AND ".join(["1", *(f"{name} IS :{name}" for name in equal)])
