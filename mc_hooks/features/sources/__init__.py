"""Sources of events, and the timelines of the entities that they are about."""

from mc_hooks.base import files, paths

FILE, LAST_GOOD = "sources.yaml", "sources.last-good"
MAX_CHARS = 100_000


def may_declare(word: bytes) -> bool:
    """Look for a word in what may be in force, without the parsers, which are slow to import."""
    return any(word in files.names_in(paths.home(name)) for name in (FILE, LAST_GOOD))
