"""The tickets that a branch's name or a message refers to, such as `shop-221` or `#104`."""

import re

_IN_TEXT = r"(?<![\w-])([A-Za-z]{2,10}-\d+)(?!\w|\.\d)|(?:(?<!\w)#|/pull/|/issues/)(\d\d+)\b"
_IN_BRANCH = r"(?:^|/|(?=[A-Z]{2})(?<![A-Z]))([A-Za-z]{2,10}-\d+)(?![\d.a-z])|(?:^|/)(\d\d+)-[a-z]"
_STANDARDS = ("utf", "sha", "iso", "rfc", "aes", "gpt", "pep")
"""These are written like tickets, and unrelated work shares them."""


def in_text(text: str) -> set[str]:
    is_possible = any(map(str.isdigit, text))  # Compiling the pattern would slow every prompt.
    return _found(_IN_TEXT, text) if is_possible else set()


def in_branch(branch: str | None) -> set[str]:
    """A ticket starts a part of the name, or is in capitals: `improve-search-2` has none."""
    return _found(_IN_BRANCH, branch) if branch and any(map(str.isdigit, branch)) else set()


def _found(pattern: str, text: str) -> set[str]:
    names = ((key or number).lower() for key, number in re.findall(pattern, text))
    return {name for name in names if name.partition("-")[0] not in _STANDARDS}
