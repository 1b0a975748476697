"""The exceptions that users see."""


class Problem(Exception):
    """Something that the user can put right. The message names the cause."""


class Damaged(Problem):
    """The database was damaged. That has been dealt with, so the work can be tried again."""


class Reindexed(Damaged):
    """Only indexes were damaged, and nothing was lost."""
