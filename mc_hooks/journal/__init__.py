"""What agents, people and programs write on purpose. Each write is masked, then committed."""

from mc_hooks.journal.admission import NotStored
from mc_hooks.journal.capsules import close_capsule, open_capsule, show_capsule
from mc_hooks.journal.events import observe
from mc_hooks.journal.notes import log
from mc_hooks.journal.remember import remember

__all__ = [
    "NotStored",
    "close_capsule",
    "log",
    "observe",
    "open_capsule",
    "remember",
    "show_capsule",
]
