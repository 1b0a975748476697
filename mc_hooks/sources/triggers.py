"""The check that follows every write. With no trigger declared, it imports next to nothing."""

import os

from mc_hooks.base import errorlog, paths
from mc_hooks.store.connection import Database


def evaluate(db: Database) -> None:
    """Call it outside any transaction. It never fails, for the write before it has succeeded."""
    try:
        with open(paths.home("sources.yaml"), "rb") as file:
            declared = b"trigger" in file.read(1 << 20).replace(b"\0", b"").lower()
            saved = os.fstat(file.fileno()).st_mtime_ns // 1_000_000
        if declared:
            from mc_hooks.sources import firing

            firing.run(db, saved)
    except FileNotFoundError:
        pass
    except Exception as error:
        errorlog.record_once(f"triggers did not run: {errorlog.explain(error)}")
