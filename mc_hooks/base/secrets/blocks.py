"""What can run over any number of lines: private text, private keys, YAML blocks and tables."""

import re
from collections.abc import Iterator

from mc_hooks.base.secrets.names import Kind, is_secret, kind_of
from mc_hooks.base.secrets.values import Span, looks, pattern

_KEY_EDGE = r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = "[A-Za-z0-9+/=]"
# Full lines may have headers, quotes or line numbers between them. Short ones stand alone.
_KEY_LINES = (
    rf"(?:(?s:.){{0,120}}?(?<!{_BASE64}){_BASE64}{{40,}}+)*+"
    rf"(?:(?:\r?\n|\\n)[ \t]*+{_BASE64}++(?=[\r\n\\\"]|\Z))*+"
)
_MENTIONED = r"""[`"']?[.,]?(?: [A-Za-z][a-z]{0,12}){2} """

_OPENER = r""":(?: ++[|>][-+\d]{0,2}[ \t]*+\r?\n|\r?\n(?=\+?[ \t]*+- ))"""
# A list's dash and a diff's sign count as indentation.
_LINE = r"(?P<indent>[ \t+-]*+)(?P<content>[^\r\n]*+)\r?\n?"


def without_private(text: str) -> str:
    """A block that is never closed runs to the end of the text."""
    kept, position, depth = [], 0, 0
    for tag in pattern(r"(?i)<(/?)private\s{0,8}>").finditer(text):
        if not depth:
            kept.append(text[position : tag.start()])
        depth = max(0, depth - 1) if tag[1] else depth + 1
        position = tag.end()
    return "".join(kept) + ("" if depth else text[position:])


def blocks(text: str) -> list[Span]:
    spans = list(_private_keys(text)) if "PRIVATE KEY" in text else []
    if "\n" in text:
        spans += _yaml_blocks(text)
        if "kind: Secret" in text:
            spans += _kubernetes_secrets(text)
        if "Private-Lines: " in text:  # PuTTY
            keys = pattern(rf"Private-Lines: \d++((?:\s++{_BASE64}++(?!\S))++)").finditer(text)
            spans += [key.span(1) for key in keys]
        if "|" in text and "\n|" in text:
            spans += _table_columns(text)
    return spans


def _private_keys(text: str) -> Iterator[Span]:
    """A key may have lost its first or its last line. An edge without a key is only a mention."""
    edges = list(pattern(_KEY_EDGE).finditer(text))
    for before, edge, after in zip([None, *edges], edges, [*edges[1:], None], strict=False):
        if edge[1] == "END":
            above = text[before.end() if before else 0 : edge.start()]
            if length := _key_length(above[::-1]):
                yield edge.start() - length, edge.end()
            continue
        below = text[edge.end() : after.start() if after else None]
        if length := _key_length(below):
            yield edge.start(), after.end() if after and after[1] == "END" else edge.end() + length


def _key_length(text: str) -> int:
    lines = pattern(_KEY_LINES).match(text)
    return lines.end() if lines and not pattern(_MENTIONED).match(text) else 0


def _yaml_blocks(text: str) -> Iterator[Span]:
    position = 0
    while opener := pattern(_OPENER).search(text, position):
        position = opener.end()
        key = text[text.rfind("\n", 0, opener.start()) + 1 : opener.start()]
        if not (kind := kind_of(key[-100:].rpartition(" ")[2])):
            continue
        lines = list(_lines_below(text, key, position))
        if opener[0].startswith(": ") and kind is not Kind.UNCLEAR:
            if lines and looks(lines[0]["content"]):
                yield lines[0].start() + _margin(lines[0]), lines[-1].end("content")
        else:
            for line in lines:
                if is_secret(kind, line["content"], assigned=False):
                    yield line.span("content")
        if lines and opener[0].startswith(": "):
            position = lines[-1].end()


def _margin(line: re.Match[str]) -> int:
    return len(line["indent"].rstrip("+-"))


def _lines_below(text: str, key: str, position: int) -> Iterator[re.Match[str]]:
    """The lines from `position` on that are indented more than the line `key`."""
    depth = len(key) - len(key.lstrip(" \t+-"))
    for line in pattern(_LINE).finditer(text, position):
        if line["content"]:
            if len(line["indent"]) <= depth:
                return
            yield line


def _kubernetes_secrets(text: str) -> Iterator[Span]:
    """Every value under `data`, whatever its name."""
    for document in pattern(r"(?s).+?(?:\n\+?---|\Z)").finditer(text):
        if not pattern(r"kind: Secret\b").search(document[0]):
            continue
        position = document.start()
        opener = pattern(r"(?m)^([ +-]*+)(?:data|stringData):\r?\n")
        while data := opener.search(text, position, document.end()):
            position = data.end()
            for line in _lines_below(text, data[1], position):
                position = line.end()
                value = line["content"].split(": ", 1)[-1]
                if looks(value.strip("\"'")):
                    yield line.end("content") - len(value), line.end("content")


def _table_columns(text: str) -> Iterator[Span]:
    """The cells of a Markdown table that are under a heading such as Password."""
    for table in pattern(r"\|\r?\n\|[ :|-]++\r?\n((?:\|.*+\n?)++)").finditer(text):
        headings = text[text.rfind("\n", 0, table.start()) + 1 : table.start()].split("|")[1:]
        kinds = [kind_of(heading.strip()) for heading in headings]
        for row in pattern(r".++").finditer(text, *table.span(1)):
            cells = pattern(r"\|[ `]*+([^\s|`]*+)[^|]*+").finditer(text, *row.span())
            for kind, cell in zip(kinds, cells, strict=False):
                if kind and is_secret(kind, cell[1], assigned=False):
                    yield cell.span(1)
