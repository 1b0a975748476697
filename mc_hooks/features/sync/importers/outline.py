"""The paragraphs and list items of a note, each with the words that it stands under.

Apart from its heading "Never do", the item "Force-push to main" would be an order.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from mc_hooks.recall.instructions import NEGATIONS

_BULLET = r"(?:[-*+]|\d+[.)])[ \t]+"
_LINE = r"(?:```(?s:.{0,10000}?)^```|.*\S)[ \t]*"
"""A line that is not blank, or a whole block of code."""
_BLOCK = re.compile(
    rf"^(?P<marks>#+) (?P<heading>.*)|^(?P<underlined>\w.*)\n(?P<line>===+|---+)[ \t]*$"
    rf"|^(?P<bullet>{_BULLET})?(?P<text>{_LINE}(?:\n(?!{_BULLET}|#+ )(?:\n+(?=[ \t]))?{_LINE})*)",
    re.MULTILINE,
)
_BOLD = re.compile(r"\*\*[^*\n]*[^*\n.!]\*\*:?")
_LONGEST_LEAD = 150
_POINTS_ON = re.compile(r"\b(?:these|following|below)\b", re.IGNORECASE)


class Entry(NamedTuple):
    text: str
    end: int
    headings: list[str]
    leads: list[str]
    """The words that introduce it, and any that introduce those."""

    @property
    def context(self) -> str:
        return ": ".join(part.strip("*_:. ") for part in [*self.headings, *self.leads] if part)


def entries(note: str) -> Iterator[Entry]:
    headings: dict[int, str] = {}
    outer, lead, is_waiting = "", "", False
    for block, following in pairwise([*_BLOCK.finditer(note), None]):
        assert block
        if level := _level(block):
            text, outer, lead = (block["heading"] or block["underlined"] or "").strip(), "", ""
            headings = {at: above for at, above in headings.items() if at < level}
            if following and not 0 < _level(following) <= level:
                words = set(re.findall(r"[\w']+", text.lower().replace("’", "'")))
                is_files_title = level == 1 and "memory" in words and not words & NEGATIONS
                headings |= {} if is_files_title else {level: text}
                continue
            if len(text.split()) < 3:  # With nothing under it, a longer heading is the note.
                continue
        else:
            text = block["text"].strip()
        last = re.split(r"\n|(?<=[.!?]) ", text)[-1]
        is_bold, is_before_list = (
            _BOLD.fullmatch(block[0].strip()),
            following and following["bullet"],
        )
        is_lead = (following and not _level(following)) and (
            is_bold
            or last.rstrip("*_").endswith(":")
            or (is_before_list and not block["bullet"] and _introduces(last))
        )
        if is_lead and last == text and len(text) <= _LONGEST_LEAD:
            # A lead straight above another stands over all that follows, as a heading does.
            outer, lead = f"{outer} {lead}" if is_waiting else "" if is_bold else outer, text
            is_waiting = True
            continue
        yield Entry(text, block.end(), list(headings.values()), [outer, lead])
        lead = last if is_lead else lead if block["bullet"] and is_before_list else ""
        is_waiting = False


def _level(block: re.Match[str]) -> int:
    return len(block["marks"] or "") or {"=": 1, "-": 2}.get((block["line"] or " ")[0], 0)


def _introduces(sentence: str) -> bool:
    """Whether the words above a list lead into it. A finished sentence stands by itself."""
    words = sentence.rstrip("*_")
    is_open = _POINTS_ON.search(words) or not words.endswith((".", "!", "?"))
    return bool(is_open and re.search(r"\w", words))
