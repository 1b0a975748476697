"""Everything that a model is shown for one window."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from mc_hooks.base import clock
from mc_hooks.base.authorship import own_words
from mc_hooks.base.records import EARLIER_TURNS, Memory, Observation, Window, bare
from mc_hooks.capture import cutting
from mc_hooks.capture.convert import REMEMBER
from mc_hooks.extract import activity, instructions, prompt, schema, summary
from mc_hooks.llm.protocol import Request
from mc_hooks.recall import relevance
from mc_hooks.recall.instructions import Line
from mc_hooks.store import memories, observations, projects, recall
from mc_hooks.store.connection import Database

# With the prompt and the schema, these keep what a call adds to its conversation under 9,000 bytes,
# beside the known memories and the summary so far.
EARLIER_BYTES = 600
ACTIVITY_BYTES = 850
KNOWN_CHARS = 4000
_LATEST_KNOWN = 8
_MIN_SPLIT_CHARS = 400

Part = tuple[Observation, str]
"""An observation, and as much of it as is shown."""


@dataclass
class Excerpt:
    window: Window
    messages: list[Part]
    earlier: list[Part]
    activity: list[Part]
    already_saved: set[int | None]
    """The user's turns that the agent answered by calling `remember` itself."""
    project: str | None
    project_name: str | None
    known: list[Memory]
    ended: int
    """The time of its last message or tool call."""
    so_far: summary.SoFar
    lines: dict[str, Line] = field(default_factory=dict)
    """Related lines of the agent's instruction files, by the ids that the model is given."""

    @property
    def branch(self) -> str | None:
        return self.messages[-1][0].branch

    @property
    def ts(self) -> int:
        return self.messages[-1][0].ts

    def request(self) -> Request:
        text = prompt.build_extraction_prompt(
            _dialogue(self.messages),
            project=self.project_name,
            branch=self.branch,
            ts=self.window.ts,
            known=listing(self.known),
            summary=self.so_far.text,
            instruction_lines=instructions.listing(self.lines),
            earlier=_dialogue(self.earlier),
            activity="\n".join(line for _, line in self.activity),
        )
        own = [
            said
            for o, said in self.messages
            if o.role == "user" and o.turn not in self.already_saved and own_words(o.content)
        ]
        return Request(text, schema.for_request(schema.schema()), own)

    def source_of(self, quote: str) -> Observation | None:
        """The observation that a quote is from: the user's if there is a choice, and the latest."""
        pieces = _pieces_of(quote)
        return next((o for o, text in self._quotable if _has_all(text, pieces)), None)

    @cached_property
    def _quotable(self) -> list[Part]:
        latest_first = self.messages[::-1]
        own = [(o, own_words(text)) for o, text in latest_first if o.role == "user"]
        parts = (*own, *latest_first, *reversed(self.earlier), *self.activity)
        return [(o, bare(text)) for o, text in parts]


def is_quoted_from(text: str, quote: str) -> bool:
    return _has_all(bare(text), _pieces_of(quote))


def _pieces_of(quote: str) -> list[str]:
    """A model may leave out the middle of a quote."""
    quote = re.sub(r"^(?:USER|ASSISTANT):", "", quote)
    return [piece for part in re.split(r"\.\.\.|…", quote) if (piece := bare(part))]


def _has_all(text: str, pieces: list[str]) -> bool:
    return len("".join(pieces)) > 1 and all(piece in text for piece in pieces)


def load(db: Database, window: Window) -> Excerpt | None:
    """The window without its known memories, or None if all of its conversation was forgotten."""
    first = window.first_turn
    found = observations.of_turns(db, window.session, first - EARLIER_TURNS, window.last_turn)
    messages: list[Part] = []
    earlier: list[Part] = []
    saved: set[int | None] = set()
    asked = None
    for o in (o for o in found if not o.redacted):
        asked = o.turn if o.role == "user" else asked
        if o.kind == "tool_call" and o.content == REMEMBER:
            saved.add(asked)
        elif o.role and (o.turn or 0) < first:
            earlier.append((o, o.content))
        elif o.role:
            start = window.first_offset if o.turn == first else 0
            earlier.append((o, o.content[:start]))
            messages.append(
                (o, o.content[start : window.last_offset if o.turn == window.last_turn else None])
            )
    if not messages:
        return None
    tools = [o for o in found if not o.role and not o.redacted]
    before = [o for o in tools if (o.turn or 0) < first - 1]
    share = cutting.window_chars() // 6  # A small context has less room for everything.
    project = projects.canonical(db, messages[0][0].repo)
    ended = max(o.ts for o in found)
    return Excerpt(
        window=window,
        messages=messages,
        earlier=_ending(earlier, min(EARLIER_BYTES, share)),
        activity=activity.digest(before, tools[len(before) :], min(ACTIVITY_BYTES, share)),
        already_saved=saved,
        project=project,
        project_name=projects.name_of(db, project),
        known=[],
        ended=ended,
        so_far=summary.before(db, window, ended),
    )


def with_known(db: Database, excerpt: Excerpt) -> Excerpt:
    """Add the memories and instructions that the conversation may repeat or contradict."""
    project, window = excerpt.project, excerpt.window
    rows = relevance.related(db, project, _dialogue(excerpt.earlier + excerpt.messages))
    # A change of mind need not share a word with what it changes.
    for whose in (project, None):
        rows += recall.latest(db, whose, _LATEST_KNOWN)
    # A model leaves out what is known, so a second extraction must not be shown the first.
    own = memories.from_window(db, window.id) if window.again else []
    retired = [old for memory in own for old in memories.replaced_by(db, memory.id)]
    hidden = {memory.id for memory in own if not memory.edited}
    related = filter(
        None, (memories.get(db, id_) for id_ in dict.fromkeys(row["id"] for row in rows))
    )
    budget, known = min(KNOWN_CHARS, cutting.window_chars() // 3), []
    lines = instructions.related(db, project, excerpt.messages, budget // 3)
    budget -= instructions.size(lines)
    for memory in (*retired, *related):
        fits = memory.branch in (None, excerpt.branch) and (size := len(listing([memory]))) < budget
        if fits and memory.id not in hidden:
            hidden.add(memory.id)
            known.append(memory)
            budget -= size + 1
    return replace(excerpt, known=known, lines=lines)


def listing(known: list[Memory]) -> str:
    return "\n".join(
        f"[{m.id}] {' '.join(m.content.split())} ({m.scope}, {clock.day(m.ts)})" for m in known
    )


def halves(excerpt: Excerpt) -> tuple[Window, Window] | None:
    """The window in two, between messages if it has several. None if it is too small to split."""
    window, messages = excerpt.window, excerpt.messages
    sizes = [len(text) for _, text in messages]
    if len(messages) > 1:
        total = sum(sizes)
        count = min(range(1, len(messages)), key=lambda n: abs(2 * sum(sizes[:n]) - total))
        last, next_ = messages[count - 1][0], messages[count][0]
        chars, end, offset = sum(sizes[:count]), len(last.content), 0
    elif sizes[0] >= _MIN_SPLIT_CHARS:
        last = next_ = messages[0][0]
        chars = cutting.pieces(messages[0][1], sizes[0] * 3 // 5)[0][1]
        offset = end = chars + (window.first_offset if last.turn == window.first_turn else 0)
    else:
        return None
    assert last.turn and next_.turn
    second = cutting.opening_at(window.session, next_.turn, offset, next_.ts)
    return (
        replace(window, last_turn=last.turn, last_offset=end, chars=chars),
        replace(
            window,
            id=second.id,
            first_turn=next_.turn,
            first_offset=offset,
            ts=next_.ts,
            chars=sum(sizes) - chars,
        ),
    )


def _dialogue(parts: list[Part]) -> str:
    def named(o: Observation, text: str) -> str:
        return f"({o.provenance['speaker']}) {text}" if "speaker" in o.provenance else text

    return prompt.dialogue((o.role or "", named(o, text)) for o, text in parts)


def _ending(parts: list[Part], limit: int) -> list[Part]:
    kept: list[Part] = []
    for o, text in reversed(parts):
        if text and limit > 0:
            end = text[-limit:]
            while end and prompt.size(end) > limit:
                end = end[len(end) // 10 + 1 :]
            kept.insert(0, (o, text if end == text else "…" + end.split(" ", 1)[-1]))
            limit -= prompt.size(text) if end == text else limit
    return kept
