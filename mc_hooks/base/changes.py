"""A change: one write to a memory, an entity or a session's notes, as the log keeps it."""

from dataclasses import dataclass
from typing import Literal

from mc_hooks.base.records import Json

Kind = Literal[
    # The subject is a memory.
    "stated",  # Someone said it. This is the memory's evidence for one occasion.
    "reworded",
    "rescoped",
    "weighted",
    "guarded",
    "pinned",  # These two also take an observation.
    "unpinned",
    "closed",
    "reopened",
    "replaced",  # It contradicts `other`, and whichever was said later is current.
    "retracted",  # A new extraction of `window` took back the earlier one.
    "redated",  # It was dated in the future, and counts as said at this change's time.
    "diagnosed",  # It is the fix of an error.
    "landed",  # Its branch was merged.
    "dropped",  # Its branch was deleted without a merge.
    "restored",  # That branch is there again.
    "merged",  # It and `into` are one memory.
    "shared",  # The user gave it to the team of `project`, or kept it back.
    "unshared",
    "withdrawn",  # A teammate took it back.
    "forgotten",
    # The subject is something else.
    "redacted",  # An observation, or what a model wrote about a window.
    "mentioned",  # The entities and relationships in a window or an observation.
    "aliased",  # Two entities are one.
    "described",  # A session or a capsule.
    "named",  # A project got this name from its folder, or it was `chosen` by a user.
    "located",  # A project is known by a key: its remote, a bare name, or a folder's path.
    "joined",  # Two projects are one.
    "extracted",  # A reply on its way to the daily log. It never leaves this store.
]
WITH_TEXT = ("stated", "reworded")
OF_PROJECTS = ("named", "located", "joined")
BY_HAND = ("reworded", "rescoped", "weighted", "guarded")
OWNER = "owner"
"""The author of what the store's own user and their agents did."""
OF_TEAMMATE = "team:"
"""What stands before a teammate's name in `author`, so that no name passes for the owner."""


@dataclass(slots=True)
class Change:
    id: str
    kind: Kind
    subject: str
    ts: int
    """When it happened, by a clock that may be wrong."""
    clock: int
    """A hybrid logical clock: about the time in microseconds, but past every change seen before."""
    device: str
    author: str
    data: Json
    """Ids, numbers and hashes. They stay for good."""
    words: Json
    """Whatever came from people's text. Forgetting erases it."""

    @property
    def teammate(self) -> str | None:
        return None if self.author == OWNER else self.author.removeprefix(OF_TEAMMATE)
