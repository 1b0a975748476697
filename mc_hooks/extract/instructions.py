"""The lines of the agent's instruction files that a conversation may repeat or contradict."""

import os
from collections import Counter

from mc_hooks.base.matching import content_words
from mc_hooks.base.phrases import one_line
from mc_hooks.base.project import Place
from mc_hooks.base.records import Json, Memory, Observation, cited_id
from mc_hooks.extract import prompt
from mc_hooks.memory import conflicts
from mc_hooks.recall import scope
from mc_hooks.recall.instructions import Line
from mc_hooks.store import checks, transcripts
from mc_hooks.store.connection import Database

MAX_BYTES = 1200
_LINE_CHARS = 300


def related(
    db: Database, project: str | None, messages: list[tuple[Observation, str]], room: int
) -> dict[str, Line]:
    """Return masked lines by their ids: first those with the largest share of rare words said."""
    first, conversation = messages[0][0], " ".join(text for _, text in messages)
    if not (place := _place_of(db, project, first.session or "")):
        return {}
    agent = first.agent or ""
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


def note_conflicts(db: Database, memory: Memory, item: Json, shown: dict[str, Line]) -> None:
    """Put it up for review if an item contradicts a line that the model was shown."""
    for id_ in item.get("replaces", []):
        if line := shown.get(cited_id(id_)):
            checks.add_conflict(db, memory.id, conflicts.key_of(line))


def size(lines: dict[str, Line]) -> int:
    """Return what they add to a prompt, with their explanation."""
    return prompt.size(prompt.bundled("instructions.md") + listing(lines)) if lines else 0


def listing(lines: dict[str, Line]) -> str:
    return "\n".join(
        f"[{id_}] {one_line(line.meaning, _LINE_CHARS)}" for id_, line in lines.items()
    )


def _place_of(db: Database, project: str | None, session: str) -> Place | None:
    """Return the folder where the session started if that is known, or else its project's."""
    places = map(Place, filter(os.path.isdir, transcripts.folders_of(db, session)))
    own = (place for place in places if scope.is_in_use(db, place, project))
    return (next(own, None) or scope.home_of(db, project)) if project else None
