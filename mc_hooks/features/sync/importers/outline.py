"""The paragraphs and list items of a note, each with the words that it stands under.

Apart from its heading "Never do", the item "Force-push to main" would be an order.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_BULLET = r"(?:[-*+]|\d+[.)])[ \t]+"
_LINE = r"(?:```(?s:.{0,10000}?)^```|.*\S)[ \t]*"
"""A line that is not blank, or a whole block of code."""
_BLOCK = re.compile(
    rf"^(?P<marks>#+) (?P<heading>.*)|^(?P<underlined>\w.*)\n(?P<line>===+|---+)[ \t]*$"
    rf"|^(?P<bullet>{_BULLET})?(?P<text>{_LINE}(?:\n(?!{_BULLET}|#+ ){_LINE})*)",
    re.MULTILINE,
)


class Entry(NamedTuple):
    text: str
    end: int
    headings: list[str]
    lead: str
    """The sentence that introduces its list."""

    @property
    def context(self) -> str:
        return ": ".join(part.strip("*_:. ") for part in [*self.headings, self.lead] if part)


def entries(note: str) -> Iterator[Entry]:
    headings: dict[int, str] = {}
    lead = ""
    for block, following in pairwise([*_BLOCK.finditer(note), None]):
        assert block
        if level := _level(block):
            text, lead = (block["heading"] or block["underlined"] or "").strip(), ""
            headings = {at: above for at, above in headings.items() if at < level}
            if following and not 0 < _level(following) <= level:
                is_files_title = level == 1 and re.search(r"(?i)\bmemory\b", text)
                headings |= {} if is_files_title else {level: text}
                continue
            if len(text.split()) < 3:  # With nothing under it, a longer heading is the note.
                continue
        else:
            text = block["text"].strip()
            lead = lead if block["bullet"] or block[0][0].isspace() else ""
        last = re.split(r"\n|(?<=[.!?]) ", text)[-1]
        is_lead = following and following["bullet"] and not block["bullet"] and _introduces(last)
        if not (is_lead and last == text):
            yield Entry(text, block.end(), list(headings.values()), lead)
        lead = last if is_lead else lead


def _level(block: re.Match[str]) -> int:
    return len(block["marks"] or "") or {"=": 1, "-": 2}.get((block["line"] or " ")[0], 0)


def _introduces(sentence: str) -> bool:
    """Whether the words above a list lead into it. A finished sentence stands by itself."""
    words = sentence.rstrip("*_")
    return bool(re.search(r"\w", words)) and not words.endswith((".", "!", "?"))
