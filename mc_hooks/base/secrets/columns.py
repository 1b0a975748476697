"""The cells under a heading such as `password`, in CSV and in the tables that programs print."""

import re
from collections.abc import Iterator

from mc_hooks.base.secrets.names import Kind, is_secret, kind_of
from mc_hooks.base.secrets.values import Span, pattern

HINTS = {"pass", "pw", "secret", "token", "key"}
_SEPARATORS = (",", ";", "\t", "|", "│", "  ")
_LONGEST_HEADING = 2000
_HEADING = r"""["']?(?:[^\W\d][\w .#/()-]{0,40}+|#)["']?|"""
_RULE = r"[-+=|:─┼├┤ \t]++\r?"


def column_values(text: str, lowered: str, hint: str) -> Iterator[Span]:
    """The secrets below each line of headings that has the hint in it."""
    # In `lowered`, a line of a drawn box is a question mark.
    search = pattern(hint + r"""\w{0,20}+["']?(?:  | ?[,;\t|?\r\n])""").search
    position = 0
    while (found := search(lowered, position)) and (end := text.find("\n", found.start())) > 0:
        start, position = text.rfind("\n", 0, found.start()) + 1, end
        if end - start > _LONGEST_HEADING:
            continue
        for separator in filter(text[start:end].strip().__contains__, _SEPARATORS):
            kinds = _kinds(text[start:end], separator)
            for row, cells in _rows(text, end + 1, separator, len(kinds)) if any(kinds) else ():
                position = row.end()
                # Code puts a space after a comma, so there the value has to look like a secret.
                is_csv = separator in ",;" and " " not in text[start:end] and bool(cells[-1][0])
                for kind, (value, at) in zip(kinds, cells, strict=True):
                    if kind and is_secret(kind, value, assigned=is_csv):
                        yield at, at + len(value)
            if position > end:
                break


def may_run_through(text: str, position: int) -> bool:
    """Whether the line that starts at this position may be a row under a secret's heading."""
    above = text[text.rfind("\n", 0, position - 1) + 1 : position].strip()
    line = text[position : text.find("\n", position)].strip()
    if not any(each in line and (each in above or "-+" in above) for each in _SEPARATORS):
        return False
    lowered = text.encode("ascii", "replace").lower().decode()
    return any(any(column_values(text, lowered, hint)) for hint in HINTS if hint in lowered)


def _kinds(line: str, separator: str) -> list[Kind | None]:
    """What each column holds, if the line is made of headings."""
    names = [name for name, _ in _cells(line, 0, len(line), separator)]
    if sum(map(bool, names)) < 2 or not all(map(pattern(_HEADING).fullmatch, names)):
        return []
    if separator == "  ":  # Aligned settings and fields start with a name, and have no headings.
        names[0] = ""
    return [kind_of(name) if name.count(" ") < 3 else None for name in names]


def _rows(
    text: str, position: int, separator: str, width: int
) -> Iterator[tuple[re.Match[str], list[tuple[str, int]]]]:
    for row in pattern(r"(.*+)\n?").finditer(text, position):
        if not pattern(_RULE).fullmatch(row[1]):
            if len(cells := _cells(text, *row.span(1), separator)) != width:
                return
            yield row, cells


def _cells(text: str, start: int, end: int, separator: str) -> list[tuple[str, int]]:
    """Each cell of a line, without its quotes and padding, and where it starts."""
    cell = pattern(rf'( *+)(?:"((?:[^"]|"")*+)")?+(.*?)({re.escape(separator)}|\Z)')
    cells = []
    while match := cell.match(text, start, end):
        group = 2 if match[2] else 3
        cells.append((match[group].rstrip(), match.start(group)))
        if not match[4]:
            break
        start = match.end()
    return cells
