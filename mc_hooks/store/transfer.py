"""The rows that travel between stores, and the scratch store that an import is read into."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager

from mc_hooks.base.records import OWNER, Json, Observation
from mc_hooks.store import observations
from mc_hooks.store.db import Store
from mc_hooks.store.schema import empty_database

# The columns that travel. An export's format is these names, so a change needs a new version.
COLUMNS = {
    "projects": "id name canonical",
    "project_keys": "key project stamp",
    "capsules": "id opened intent summary project agent closed",
    "observations": "id kind content ts source provenance session repo agent user task capsule key"
    " labels role branch turn redacted",
    "windows": "id session first_turn first_offset last_turn last_offset chars ts state extractor",
    "memories": "id category content fingerprint scope project_id branch importance confidence ts"
    " status verified confirmations edited closed cues commands paths guard wording_of retired",
    "evidence": "memory ts extractor verified observation quote speaker session window",
    "rivals": "claimant other",
    "fixes": "signature memory observation",
    "pins": "id until",
    "aliases": "alias entity",
    "mentions": "entity origin name type context project ts",
    "relationships": "source target type origin context project",
    "memory_entities": "entity memory",
    "changes": "id kind subject ts clock device author data words",
}
_OF_TEAMMATES = "(SELECT id FROM memories WHERE author IS NOT NULL)"
_VIEWS = {
    # What teammates have shared is theirs to take back, so it goes no further.
    "changes": f"(SELECT * FROM changes WHERE kind != 'extracted' AND author = '{OWNER}')",
    "memories": "(SELECT * FROM memories WHERE +author IS NULL)",
    "evidence": f"(SELECT * FROM evidence WHERE memory NOT IN {_OF_TEAMMATES})",
    "rivals": f"(SELECT * FROM rivals WHERE claimant NOT IN {_OF_TEAMMATES})",
    # A path says which project it is only where there is no remote to say so.
    "project_keys": """(SELECT * FROM project_keys WHERE key NOT LIKE 'dir:%'
        OR project NOT IN (SELECT project FROM project_keys WHERE key LIKE 'remote:%'))""",
    # A window that waits for a second extraction travels as done, so nobody pays for it twice.
    "windows": """(SELECT id, session, first_turn, first_offset, last_turn, last_offset, chars, ts,
        iif(again AND state = 'pending', 'done', state) AS state, extractor FROM windows)""",
}
_SUBJECTS = {
    "redacted": "SELECT id FROM observations WHERE redacted",
    "described": "SELECT id FROM capsules",
    "mentioned": "SELECT origin AS id FROM mentions UNION SELECT origin FROM relationships",
    "stated": "SELECT id FROM memories WHERE wording_of IS NULL ORDER BY seq",
    "pinned": "SELECT id FROM pins WHERE id NOT IN (SELECT subject FROM memories JOIN changes"
    " ON subject = memories.id)",
}


@contextmanager
def snapshot(db: Store) -> Iterator[None]:
    """Every read sees one moment, and no writer waits."""
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()


@contextmanager
def staging() -> Iterator[Store]:
    """An empty store in a nameless file. Nobody searches it, so it indexes no text."""
    with closing(empty_database()) as db:
        for index in ("observation_text", "memory_text"):
            db.executescript(f"DROP TABLE {index}; CREATE TABLE {index} ({index}, rowid, text)")
        yield db


def fields(db: Store, table: str) -> str:
    """Return the columns that travel, with `?` after those that need no value."""
    return " ".join(
        each["name"] + ("" if each["pk"] or (each["notnull"] and not each["dflt_value"]) else "?")
        for each in db.execute(f"PRAGMA table_info({table})")
        if each["name"] in COLUMNS[table].split()
    )


def unlogged(db: Store, kind: str) -> list[str]:
    """Return the subjects whose rows lack the change of this kind that would explain them."""
    sql = f"""SELECT DISTINCT id FROM ({_SUBJECTS[kind]}) x
        WHERE NOT EXISTS (SELECT 1 FROM changes WHERE subject = x.id AND kind = ?)"""
    return db.column(sql, kind)


def rows(db: Store, table: str, **equal: object) -> Iterator[Json]:
    order = {"observations": "seq", "changes": "seq", "evidence": "memory, ts"}.get(table)
    matching = " AND ".join(["1", *(f"{name} IS :{name}" for name in equal)])
    sql = f"""SELECT {", ".join(COLUMNS[table].split())} FROM {_VIEWS.get(table, table)}
        WHERE {matching} {f"ORDER BY {order}" if order else ""}"""
    for found in map(dict, db.execute(sql, equal)):
        if table == "observations":
            found["provenance"] = json.dumps(observations.unpacked(db, found))
        yield found


def sessions(db: Store) -> list[str]:
    """Those that were read from transcripts, in the order of their capture."""
    sql = """SELECT session FROM observations WHERE session IS NOT NULL AND turn IS NOT NULL
        GROUP BY 1 ORDER BY min(seq)"""
    return db.column(sql)


def said(db: Store, session: str | None) -> Iterator[Observation]:
    """What was read from a session's transcript, or for None, what was read from none."""
    which = "? IS session OR turn IS NULL" if session is None else "session = ? AND turn NOT NULL"
    found = db.execute(f"SELECT * FROM observations WHERE {which} ORDER BY seq", (session,))
    return observations.from_rows(db, found)


def messages(db: Store, session: str) -> dict[str, tuple[int, int]]:
    """The turn and length of each of a session's messages, by id."""
    sql = """SELECT id, turn, length(content) FROM observations
        WHERE session = ? AND turn IS NOT NULL AND role IS NOT NULL"""
    return {id_: (turn, size) for id_, turn, size in db.execute(sql, (session,))}


def counts(db: Store, among: Json | None = None) -> Json:
    """Count the rows. With `among`, only rows from before that count can count as forgotten."""
    sql = """SELECT (SELECT ifnull(max(seq), 0) FROM observations) AS observations,
        (SELECT count(*) FROM memories) AS memories,
        (SELECT ifnull(max(seq), 0) FROM memories) AS last,
        (SELECT count(*) FROM observations WHERE redacted AND seq <= :observations)
        + (SELECT count(*) FROM memories WHERE status = 'forgotten' AND seq <= :last)
        AS forgotten"""
    return dict(db.execute(sql, among or {"observations": 1 << 62, "last": 1 << 62}).fetchone())
