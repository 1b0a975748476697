"""The exceptions that users see."""


class Problem(Exception):
    """Something that the user can put right. The message names the cause."""


class Missing(Problem):
    """What was asked for by its name or id does not exist."""


class Damaged(Problem):
    """The database was damaged. That has been dealt with, so the work can be tried again."""


class ShutOut(Problem):
    """A team's hub answers but refuses the member, so waiting does not help."""


class Reindexed(Damaged):
    """Only indexes were damaged, and nothing was lost."""


class NotStored(Problem):
    """The input is fine, but the user has asked for it not to be kept."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"nothing was stored: {cause}")
