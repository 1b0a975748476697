"""The size of the database, with and without tool activity."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import public
from benchmarks.rig import Figure, seconds


def measure() -> Iterator[Figure]:
    home = Path.home()
    history = home / ".claude" / "projects"
    inputs = {
        "A team's 273 sessions": public.team(history / "-work-cli", home / "cli"),
        "100 MB of public transcripts": public.repeated(history / "real.jsonl", 100),
    }
    for name, path in inputs.items():
        os.environ["MC_HOOKS_HOME"] = str(home / path.stem)
        store = home / path.stem / "memory.db"
        seconds("mc-hooks", "extract", "--capture-only", path)
        yield f"{name}: the database, in MB", store.stat().st_size / 1e6, ""
        yield f"{name}: its conversation, in MB", _conversation_bytes(store) / 1e6, ""
        seconds("mc-hooks", "extract")
        seconds("mc-hooks", "drain", MC_HOOKS_KEEP_ACTIVITY_DAYS="1")
        yield f"{name}: without old activity, in MB", store.stat().st_size / 1e6, ""


def _conversation_bytes(store: Path) -> float:
    sql = "SELECT total(length(CAST(content AS BLOB))) FROM observations WHERE kind = 'message'"
    with closing(sqlite3.connect(store)) as db:
        return float(db.execute(sql).fetchone()[0])
