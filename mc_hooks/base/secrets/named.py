"""Values that stand beside a secret's name, in code, settings, markup, commands and prose."""

import re
from collections.abc import Iterator

from mc_hooks.base.secrets.names import Kind, is_secret, kind_of
from mc_hooks.base.secrets.values import QUOTED, VALUE, Span, pattern, value_span

_SPACE = r"[ \t]{0,40}+"
_NEXT_LINE = rf"{_SPACE}(?:\r?\n\+?{_SPACE}){{1,2}}+"
_GAP = r"(?:\s|(?<=\n)\+){0,60}+"
_QUOTE = r"""\\{0,3}["'`]"""
_NAME_END = rf"(?:{_QUOTE}|\[\d{{0,4}}\]|\]|\*\*| \([\w ]{{1,30}}\)| \d\d?(?=:)| \{{ get; set; \}}){{0,3}}+"
_TYPE = r"(?:(?:: ?[\w&][\w&\[\].|?<>' ]{0,30}| string)(?= = ))?"
_SIGN = r"(?P<sign>:=|=>|[=!]==?|=|<-|:-|:(?!:)|：)(?:\*\*(?= ))?"
_STRING = rf"(?={_QUOTE}|[bN@]{_QUOTE})"

# What can lie between a name and its value. After these, the value is plainly the name's.
_ASSIGNMENTS = (
    rf"{_NAME_END}{_TYPE}{_SPACE}{_SIGN}{_SPACE}(?:[&!]\w{{1,30}} )?(?![\[(]\s*{_QUOTE})",
    rf"(?:{_QUOTE}| [\w:]{{1,20}}=\"[^\"\n]{{0,100}}\")?>{_GAP}(?=[^<\n]{{1,4096}}+\s{{0,40}}(?:</|$))",
    # A name, and then a field that holds the value.
    rf"(?:{_QUOTE}|</\w{{1,10}}>)?,?(?: name=\"\w{{1,30}}\"| \{{[^{{}}]{{0,120}}?)?{_GAP}(?:{_QUOTE})?"
    rf"(?:(?:(?:Parameter)?[Vv]alue|default|content)(?:{_QUOTE})?{_SPACE}[:=]{_SPACE}|<(?:value|string)>)",
    rf"[\"']?\)?\]? (?:\|\||\?\?|or) {_STRING}",
)
# After these, it may be something else.
_NEARBY = (
    rf"{_NAME_END}{_SPACE}[:=]{_SPACE}(?:(?:new )?[\w:.]{{0,40}}[(\[])?{_GAP}{_STRING}",
    rf"{_NAME_END}:(?:\*\*)?{_NEXT_LINE}(?:```\w{{0,10}}{_NEXT_LINE})?(?=[^\s:]++\r?(?:\n|$))",
    rf"(?:{_QUOTE},|\(){_GAP}{_STRING}",
    rf"{_NAME_END} (?:(?:for|of|on|to) (?:[\w.-]{{1,30}} ){{1,4}}?)?(?:is now|is|was|are|to|[-–—|]):? {_SPACE}",
    rf"{_NAME_END} (?:for|of) [\w .-]{{1,60}}+: ",
    rf"{_NAME_END}[ \t]{_SPACE}",
)

_CODE = (
    r"[&*!]?[A-Za-z_][\w.:?>-]*+[(\[{<](?:.*[)\]},;:(>\[]|[a-z_.]*+|[\"'].*)|[\[(].*"
    r"|[&*]?[A-Za-z_]++(?:(?:\??\.|->|::)[A-Za-z_]\w*+)++!?[,;.)\]}]*+|await|new|lambda|func|function"
)
# What comes before a name that takes its value after a space: an option, a directive or SQL.
_DIRECTIVE = (
    r"(?:(?:^|\s)--?|(?:ENV|#define|setenv|setx|set(?: -\w+)?|WITH|ENCRYPTED) "
    r"|machine \S+\s+login \S+\s+)\Z"
)


def named_values(text: str, lowered: str, hint: str) -> Iterator[Span]:
    """The secrets after each name that has the hint in it."""
    position, search = 0, pattern(hint + r"(?:[\w-]|\.\w|(?<=y) code){0,40}+").search
    while found := search(lowered, position):
        position = found.end()
        before = text[max(0, found.start() - 60) : found.start()]
        start = found.start() - len(before) + len(before.rstrip(_NAME_CHARACTERS))
        if kind := kind_of(text[start:position]):
            for span in _values_after(text, start, position, kind):
                position = span[1]
                yield span


_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_LINKS = [(link + VALUE, link in _ASSIGNMENTS) for link in _ASSIGNMENTS + _NEARBY]


def _values_after(text: str, start: int, end: int, kind: Kind) -> Iterator[Span]:
    name, before = text[start:end], text[max(0, start - 80) : start]
    if text.startswith("PASS:", start):  # A test's result.
        return
    for link, assigned in _LINKS:
        if not (match := pattern(link).match(text, end)):
            continue
        span = value_span(match)
        value = text[slice(*span)]
        if match["bare"] and _is_code(name, value, match):
            continue
        if assigned:
            assigned = not _is_prose(name, before, match)
        else:
            assigned = _is_argument(name, before, text[end : span[0]], kind)
        if is_secret(kind, value, assigned=assigned):
            yield span
            while match := pattern(rf"{_QUOTE}(?:,|\s\+)?{_GAP}{QUOTED}").match(text, span[1]):
                span = match.span("quoted")  # The next of a list, or of strings that are joined.
                if not is_secret(Kind.UNCLEAR, match["quoted"], assigned=False):
                    break
                yield span
            return


def _is_code(name: str, value: str, match: re.Match[str]) -> bool:
    """An expression or a variable, which only says where the secret comes from."""
    if pattern(_CODE).fullmatch(match["bare"]):
        return not is_secret(Kind.UNCLEAR, value, assigned=False) or "(" in value
    if not pattern(r"[&*]?[A-Za-z_]+").fullmatch(value) or is_secret(
        Kind.UNCLEAR, value, assigned=False
    ):
        return False
    in_expression = match["bare"][-1] in ",)}" or match.groupdict().get("sign") in (":=", "==", "!=")
    return not name.isupper() and (in_expression or (not value.islower() or "_" in value) and bool(kind_of(value)))


def _is_prose(name: str, before: str, match: re.Match[str]) -> bool:
    """Such as "the token: it expires", or the word that follows an empty `API_KEY=`."""
    sign, text = match.groupdict().get("sign"), match.string
    if sign == "=":
        return text[match.end("sign")] == " " and text[match.start("sign") - 1] != " "
    if sign != ":":
        return False
    if name.lower() in ("token", "pass") and pattern(r"\w \Z").search(before):
        return True
    return bool(match["bare"] and pattern(r" [^\s#}-]").match(text, match.end()))


def _is_argument(name: str, before: str, link: str, kind: Kind) -> bool:
    """Whether the value is given to a setter, an option or a directive."""
    if link.endswith(("'", '"')) and kind is Kind.PASSWORD:
        return link.lstrip("\"'")[0] in "( " and "[" not in link or name.isupper()
    if not link.isspace():
        return False
    return name.startswith("-") and not before[-1:].isalnum() or bool(pattern(_DIRECTIVE).search(before))
