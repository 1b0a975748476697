"""The names and limits of sources, for code that cannot wait for the parsers to load."""

from mc_hooks.base.records import TRANSCRIPT

CONNECTORS = {
    "memory": ("key",),
    "webhook": ("key", "labels", "project"),
    "git": ("path", "key", "labels"),
    "reference": ("path", "key", "labels", "project"),
}
"""Each connector, and what its `config` may hold."""
FIRINGS = "trigger"
"""The source of the observations that record a trigger's firing."""
RESERVED = (TRANSCRIPT, "log", "journal", FIRINGS)
MAX_COUNT = 1000
"""The most events that a trigger can count."""
MAX_CHARS = 100_000
