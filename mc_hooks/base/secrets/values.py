"""What a value looks like: generated, chosen by a person, or only standing for a secret."""

import re
from enum import IntEnum
from functools import cache

Span = tuple[int, int]

REACH = 300
"""Outside a block, what marks a value as secret is at most this far above the value's line."""

pattern = cache(re.compile)
"""Patterns are compiled on first use, because hooks import this package and rarely mask."""


class Looks(IntEnum):
    """The less clearly a name says secret, the more its value has to look like one."""

    STAND_IN = 0
    PLAIN = 1
    CHOSEN = 2
    GENERATED = 3


QUOTED = (
    r"""(?:[bruNL@]|)(?P<quote>\"{3}|'{3}|\\{0,3}["']|[`“])"""
    r"""(?:(?<=\"{3}|'{3})\s{1,40}+)?"""
    r"(?P<quoted>(?:(?!(?P=quote))(?:[^\\\n“”]|\\.))++)"
)
BARE = r"""(?P<bare>(?:[^\s"'`&;<\\]++|[&;](?![\w ]{1,30}=|\s)|<(?!/)|\\(?![nr"'])|["'](?=\w))++)"""
VALUE = f"(?P<value>{QUOTED}|{BARE})"

_STAND_IN = (
    r"\W*+|\[mas.*|\[….*|\$[({].*|\$[A-Z_][A-Z_0-9]*+|\$[a-z_:]++|\$(?:env:)?[A-Za-z_]++|\$\d"
    r"|[#%]?\{(?:\{.*|\D*+|.*\})|<[^>]*+>?|%\w++%|%(?:\(\w++\))?[sqvd]|.{0,12}(?:\.\.\.|…|\*\*\*)|!\w++"
    r"|(?i:[\w-]{0,12}x{4,}+|(?:[a-z]{1,6}[_-])?(?:your[_ -][a-z_ -]*+|test[_-]key)"
    r"|\[?(?:redacted|hidden|filtered)\]?|(?:secret)?str|string|int|bool|boolean|bytes|text|any|none|null|nil"
    r"|undefined|true|false|yes|no|required|optional|include|omit|same-origin|inherit|read|write)"
    r"|(?:/[a-z_.][\w.-]*+)++/?|https?://[^@]*+"
)
_PATH = r"(?:~|\.\.?|[A-Z]:|/(?:[a-z]{3,}+|Users|Volumes))[/\\]"
"""How a path begins. Its folders may have random names."""
_TECHNICAL = (
    r"(?i)(?:sha|md|base|oauth|utf|argon|pbkdf|aes|rsa|[hre]s|u?int|v)-?\d.*|.*\.[a-z]{2,4}"
)
_PIECE = r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++"
_WORD = r"(?i)(?=.*[aeiouy])(?!.*(?:[^aeiouy]{5}|q[^u]|[jvz][^aeiouy]))[a-z]{3,}"


def looks(value: str) -> Looks:
    if pattern(_PATH).match(value):
        return Looks.STAND_IN
    if is_generated(value) and value[0] not in "$<{[" and "://" not in value:
        return Looks.GENERATED
    if pattern(_STAND_IN).fullmatch(value):
        return Looks.STAND_IN
    mixed = bool(pattern(r"(?=.*\d|.*[!@#$%^&*]\w)(?=.*[A-Za-z]{2})\S{6,}").fullmatch(value))
    mixed = mixed or (value.isalpha() and len(pieces(value[:64])) > 4 and is_generated(value, 10))
    return Looks.CHOSEN if mixed and not pattern(_TECHNICAL).fullmatch(value) else Looks.PLAIN


def is_generated(value: str, shortest: int = 16) -> bool:
    """Long, and not mostly made of words that can be pronounced."""
    if len(value) < shortest or " " in value or not pattern(r"[A-Za-z0-9]{8}").search(value):
        return False
    parts = pieces(value[:64])
    letters = sum(len(part) for part in parts if part.isalpha())
    in_words = sum(len(part) for part in parts if pattern(_WORD).fullmatch(part))
    return letters >= 4 and len(parts) >= 3 and in_words < 0.65 * sum(map(len, parts))


def pieces(name: str) -> list[str]:
    """The words and numbers of a name in any style, such as `dbPassword2` or `DB_PASSWORD`."""
    return pattern(_PIECE).findall(name)


def value_span(match: re.Match[str]) -> Span:
    """Where a VALUE lies, without its quotes or the punctuation that follows it."""
    if match["quoted"]:
        return match.span("quoted")
    start = match.start("bare")
    return start, start + len(match["bare"].rstrip(",;.)]}>"))
