"""The lines of the agent's instruction files that a conversation may repeat or contradict."""

from collections import Counter

from mc_hooks.base.matching import content_words
from mc_hooks.base.phrases import one_line
from mc_hooks.base.project import Place
from mc_hooks.extract import prompt
from mc_hooks.memory import conflicts
from mc_hooks.recall.instructions import Line

MAX_BYTES = 1200
_LINE_CHARS = 300


def related(place: Place, agent: str, conversation: str, room: int) -> dict[str, Line]:
    """Return masked lines by their ids: first those with the largest share of rare words said."""
    lines = list({line.meaning: line for line in conflicts.lines_at(place, agent)}.values())
    words = [content_words(line.meaning[:_LINE_CHARS]) for line in lines]
    uses = Counter(word for own in words for word in own)
    said = conflicts.with_alternatives(content_words(conversation))
    scores = [sum(1 / uses[word] for word in own & said) / (len(own) or 1) ** 0.5 for own in words]
    chosen: dict[str, Line] = {}
    for score, line in sorted(zip(scores, lines, strict=True), key=lambda pair: -pair[0])[:20]:
        more = chosen | {f"line{len(chosen) + 1}": line}
        if score and prompt.size(listing(more)) <= min(room, MAX_BYTES):
            chosen = more
    return chosen


def listing(lines: dict[str, Line]) -> str:
    return "\n".join(f"[{id_}] {one_line(line.meaning, _LINE_CHARS)}" for id_, line in lines.items())
