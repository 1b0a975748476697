"""Machine text that sits between tags inside what someone said."""

import re


def named(names: str) -> re.Pattern[str]:
    """The opening tags whose names match this pattern."""
    return re.compile(rf"<({names})(?: [^<>]{{0,300}})?>")


def without(opening: re.Pattern[str], text: str) -> str:
    """The text without those elements, in linear time."""
    kept, position, unclosed = [], 0, set()
    for tag in opening.finditer(text):
        if tag.start() < position or tag[1] in unclosed:
            continue
        if (end := text.find(f"</{tag[1]}>", tag.end())) < 0:
            unclosed.add(tag[1])  # Someone is talking about the tag.
            continue
        kept.append(text[position : tag.start()])
        position = end + len(tag[1]) + 3
    return "".join([*kept, text[position:]]).strip()
