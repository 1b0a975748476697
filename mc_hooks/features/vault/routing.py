"""Which folder a memory is filed in, besides its session's note."""

import re
from dataclasses import dataclass

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import fold
from mc_hooks.features.vault import markdown
from mc_hooks.store.db import Store

CRITICAL, NOTABLE = 8, 4
FOLDERS = {
    "decisions": "decisions",
    "preferences": "preferences",
    "commitments": "commitments",
    "lessons": "lessons",
    "procedures": "lessons",
    "bugs_fixed": "lessons",
}
_MAX_DEPTH = 6
_REPEATED_REPEAT = re.compile(r"\((?:\?:)?(?:\\?.|\[[^\]]*\])[*+](?:\\?.[?*])?\)[*+{]")

Route = tuple[str, str]
"""A pattern and a folder."""


@dataclass(slots=True)
class Destination:
    folder: str | None
    reason: str
    route: str | None = None


def tier(importance: int) -> int:
    """0 is routine, 1 notable and 2 critical."""
    return (importance >= NOTABLE) + (importance >= CRITICAL)


def destination(
    routes: list[Route], text: str, category: str | None, importance: int
) -> Destination:
    if importance < NOTABLE:
        return Destination(None, f"importance {importance} is routine")
    for pattern, folder in routes:
        if _matches(pattern, text):
            return Destination(folder, f"the newest route that matches is {pattern}", pattern)
    if not category:
        folders = ", ".join(f"{folder}/" for folder in dict.fromkeys(FOLDERS.values()))
        return Destination(None, f"no route matches, so its category decides ({folders})")
    where = "go there" if category in FOLDERS else "have no folder"
    return Destination(FOLDERS.get(category), f"no route matches, and {category} {where}")


def _expression(pattern: str) -> str | None:
    found = re.fullmatch(r"/(.*)/i?", pattern, re.DOTALL)
    return found[1] if found else None


def _matches(pattern: str, text: str) -> bool:
    if expression := _expression(pattern):
        return bool(re.search(expression, text, re.IGNORECASE))
    return fold(pattern) in fold(text)


def checked_pattern(db: Store, pattern: str) -> str:
    expression = _expression(pattern)
    if not pattern or expression == "":
        raise Problem("a route needs some text, or a /regular expression/, to look for")
    if db.mask.text(pattern) != pattern:
        raise Problem("that pattern looks like a secret. Secrets are masked, so it cannot match.")
    try:
        re.compile(expression or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise Problem(f"{pattern} is not a valid regular expression: {error}") from None
    if _REPEATED_REPEAT.search(expression or ""):
        raise Problem(f"{pattern} repeats a repetition, as in (a+)+, which can take hours to match")
    return pattern


def checked_folder(folder: str) -> str:
    parts = folder.removeprefix("./").removesuffix("/").split("/")
    if len(parts) > _MAX_DEPTH or not all(
        part and part == markdown.file_name(part) for part in parts
    ):
        raise Problem(
            f"{folder!r} is not a folder inside the vault that every system can make. Give one "
            f"such as people/clients: up to {_MAX_DEPTH} short names of letters, digits, spaces "
            "and . + _ - &"
        )
    return "/".join(parts)
