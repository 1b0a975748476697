"""Everything that a model is shown for one window."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

from mc_hooks.base import clock
from mc_hooks.base.authorship import own_words
from mc_hooks.base.matching import content_words
from mc_hooks.base.phrases import one_line
from mc_hooks.base.project import Place
from mc_hooks.base.records import EARLIER_TURNS, OUTSIDE, USER, Memory, Observation, Window, bare
from mc_hooks.base.secrets import shorten
from mc_hooks.base.settings import Settings
from mc_hooks.learn import cutting, prompt, reply
from mc_hooks.learn.backends.protocol import Request
from mc_hooks.learn.recording import REMEMBER
from mc_hooks.memory import contradictions, summaries
from mc_hooks.recall import relevance, scope, signatures
from mc_hooks.recall.instructions import Line
from mc_hooks.store import memories, observations, projects, recall, transcripts
from mc_hooks.store.db import Store
from mc_hooks.store.sessions import Session

_ACTIVITY_LINE_CHARS = 300

INSTRUCTION_BYTES = 600
_LINE_CHARS = 300

# With the prompt and the schema, these keep what a call adds to its conversation under 9,000 bytes,
# beside the known memories and the summary so far.
EARLIER_BYTES = 600
ACTIVITY_BYTES = 850
KNOWN_CHARS = 3000
_LATEST_KNOWN = 8
_MIN_SPLIT_CHARS = 400

Part = tuple[Observation, str]
"""An observation, and as much of it as is shown."""


def _activity_digest(
    before: list[Observation], within: list[Observation], limit: int
) -> list[Part]:
    """Return each line with its observation. Failures from `before` count until they are fixed."""
    lines = _activity_lines(before + within)
    past = {o.id for o in before}
    passed = (n for n, (o, line) in enumerate(lines) if o.id in past and line.startswith("PASSED"))
    lines = lines[max(passed, default=-1) + 1 :]
    if all(o.id in past for o, _ in lines):
        return []
    return _trimmed(lines, limit)


def _trimmed(lines: list[Part], limit: int) -> list[Part]:
    """Keep the last lines, which show what worked, and the failure that came before them."""
    size = sum(prompt.size(line) for _, line in lines)
    failure: list[Part] = []
    for start, (observation, line) in enumerate(lines):
        lead = [] if observation.kind == "error" else failure
        if size + sum(prompt.size(text) for _, text in lead) <= limit:
            return lead + lines[start:]
        size -= prompt.size(line)
        if observation.kind == "error":
            failure = [(observation, line)]
    return [entry for entry in failure if prompt.size(entry[1]) <= limit]


def _activity_lines(activity: list[Observation]) -> list[Part]:
    lines: list[Part] = []
    failing: set[str] = set()
    others_left = 0
    for o in activity:
        heading, _, body = o.content.partition("\n")
        command = " ".join(str(o.provenance.get("arguments", {}).get("command", "")).split())
        line = None
        if o.kind == "error" and "exit_code" in o.provenance:
            failing.add(command)
            others_left = 3
            cause = " | ".join(signatures.error_lines(body)[-2:])
            line = f"FAILED: {shorten(command, 120)} => {cause}"
        elif o.kind == "file_diff" and failing:
            line = f"EDITED: {heading.partition(' ')[2]} {shorten(' '.join(body.split()), 160)}"
        elif o.kind == "command" and o.provenance.get("exit_code") == 0:
            if fixed := {each for each in failing if each in command}:
                failing -= fixed
                line = f"PASSED: {command}"
            elif failing and others_left:
                others_left -= 1
                line = f"RAN: {shorten(command, 120)}"
        if line:
            lines.append((o, shorten(line, _ACTIVITY_LINE_CHARS)))
    return lines


def related_lines(db: Store, place: Place, agent: str, text: str, room: int) -> dict[str, Line]:
    """Return masked lines by their ids: first those with the largest share of rare words said."""
    found = contradictions.lines_at(place, db.mask, agent)
    lines = list({line.meaning: line for line in found}.values())
    words = [content_words(line.meaning[:_LINE_CHARS]) for line in lines]
    uses = Counter(word for own in words for word in own)
    said = contradictions.with_alternatives(content_words(text))
    scores = [sum(1 / uses[word] for word in own & said) / (len(own) or 1) ** 0.5 for own in words]
    chosen: dict[str, Line] = {}
    for score, line in sorted(zip(scores, lines, strict=True), key=lambda pair: -pair[0])[:20]:
        more = chosen | {f"line{len(chosen) + 1}": line}
        if score and prompt.size(listing_of_lines(more)) <= room:
            chosen = more
    return chosen


def listing_of_lines(lines: dict[str, Line]) -> str:
    return "\n".join(
        f"[{id_}] {one_line(line.meaning, _LINE_CHARS)}" for id_, line in lines.items()
    )


def _place_of(db: Store, project: str | None, session: str) -> Place | None:
    """Return the folder where the session started if that is known, or else its project's."""
    places = map(Place, filter(os.path.isdir, transcripts.folders_of(db, session)))
    own = (place for place in places if scope.is_in_use(db, place, project))
    return (next(own, None) or scope.home_of(db, project)) if project else None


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
    ended: int
    """The time of its last message or tool call."""
    so_far: Session
    around: list[Observation]
    """All that is stored of its turns and the few before them, whether shown or not."""
    known: list[Memory] = field(default_factory=list)
    lines: dict[str, Line] = field(default_factory=dict)
    """Related lines of the agent's instruction files, by the ids that the model is given."""

    @property
    def branch(self) -> str | None:
        return self.messages[-1][0].branch

    @property
    def ts(self) -> int:
        return self.messages[-1][0].ts

    def request(self, settings: Settings) -> Request:
        text = prompt.for_window(
            settings,
            self.project_name,
            self.branch,
            self.window.ts,
            listing_of_lines(self.lines),
            known=listing(self.known),
            summary=summaries.for_prompt(self.so_far.written),
            earlier=_dialogue(self.earlier),
            activity="\n".join(line for _, line in self.activity),
            conversation=_dialogue(self.messages),
        )
        own = [
            said
            for o, said in self.messages
            if o.role == "user" and o.turn not in self.already_saved and own_words(o.content)
        ]
        return Request(text, reply.for_request(reply.schema()), own)

    def source_of(self, quote: str) -> Observation | None:
        """The observation that a quote is from: the user's if there is a choice, and the latest."""
        pieces = _pieces_of(quote)
        return next((o for o, text in self._quotable if _has_all(text, pieces)), None)

    def has_from_outside(self, quote: str, before: int) -> bool:
        """Return whether a paste or a tool had these words before that turn."""
        pieces, earlier = _pieces_of(quote), (o for o in self.around if (o.turn or 0) < before)
        others = (o for o in earlier if o.role != "assistant" and o.kind != "file_diff")
        return any(
            _has_all(bare(o.content), pieces)
            and not (o.origin == USER and is_quoted_from(own_words(o.content), quote))
            for o in others
        )

    def has_others_address(self, text: str) -> bool:
        """Return whether a text names a web host that came from outside, and not from the user."""
        if not (hosts := re.findall(r"https?://([\w.-]*\w)", text)):
            return False
        typed = " ".join(own_words(o.content) for o in self.around if o.origin == USER)
        outside = " ".join(o.content for o in self.around if o.origin == OUTSIDE)
        return any(host in outside and host not in typed for host in hosts)

    @cached_property
    def _quotable(self) -> list[Part]:
        latest_first = self.messages[::-1]
        own = [(o, own_words(text)) for o, text in latest_first if o.origin == USER]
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


def load(db: Store, window: Window) -> Excerpt | None:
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
            end = window.last_offset if o.turn == window.last_turn else None
            earlier.append((o, o.content[:start]))
            messages.append((o, o.content[start:end]))
    if not messages:
        return None
    tools = [o for o in found if not o.role and not o.redacted]
    before = [o for o in tools if (o.turn or 0) < first - 1]
    share = cutting.window_chars(db.settings) // 6  # A small context has less room for everything.
    project = projects.canonical(db, messages[0][0].repo)
    ended = max(o.ts for o in found)
    return Excerpt(
        window=window,
        messages=messages,
        earlier=_ending(earlier, min(EARLIER_BYTES, share)),
        activity=_activity_digest(before, tools[len(before) :], min(ACTIVITY_BYTES, share)),
        already_saved=saved,
        project=project,
        project_name=projects.name_of(db, project),
        ended=ended,
        so_far=summaries.so_far(db, window, ended),
        around=found,
    )


def with_known(db: Store, excerpt: Excerpt) -> Excerpt:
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
    related = (memories.get(db, id_) for id_ in dict.fromkeys(row["id"] for row in rows))
    budget, known = min(KNOWN_CHARS, cutting.window_chars(db.settings) // 3), []
    said = " ".join(text for _, text in excerpt.messages)
    agent = excerpt.messages[0][0].agent or ""
    place, room = _place_of(db, project, window.session), min(budget // 3, INSTRUCTION_BYTES)
    lines = related_lines(db, place, agent, said, room) if place else {}
    if lines:  # They come with an explanation.
        budget -= prompt.size(prompt.bundled("instructions.md") + listing_of_lines(lines))
    for memory in filter(None, (*retired, *related)):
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
    id_ = cutting.opening_at(window.session, next_.turn, offset, next_.ts).id
    second = replace(window, id=id_, first_turn=next_.turn, first_offset=offset, ts=next_.ts)
    second.chars = sum(sizes) - chars
    return replace(window, last_turn=last.turn, last_offset=end, chars=chars), second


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
