"""The one exception that users see."""


class Problem(Exception):
    """Something that the user can put right. The message names the cause."""
