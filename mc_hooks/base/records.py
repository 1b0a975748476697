"""The data classes: observations, memories, windows, and the changes that the log keeps."""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any, Literal

from mc_hooks.base.errors import Problem

Json = dict[str, Any]

KINDS = (
    "tool_call", "command", "file_diff", "error", "message",
    "node_start", "node_output", "node_error", "node_end",
)  # fmt: skip
CATEGORIES = (
    "facts", "preferences", "decisions", "procedures",
    "bugs_fixed", "lessons", "commitments", "milestones",
)  # fmt: skip
ENTITY_TYPES = ("person", "project", "tool", "service", "concept", "org")
SCOPES = ("global", "project", "branch")
STATUSES = ("current", "superseded", "done", "retired", "forgotten")
DECISIONS = {
    "guard": "Enforce this guard",
    "unguard": "Have no guard, and keep the memory",
    "keep": "It holds as it is",
    "replace": "It holds, and the other memory does not",
    "yield": "The other memory holds, and this one does not",
    "edit": "Reword it",
    "retire": "It is wrong or useless: stop recalling it",
    "forget": "It is private: erase it for good",
}
"""What each decision of `review` means."""
EDITED, REMEMBERED = "edit", "remember"
"""The extractors of the user's own wording, and of what was saved on purpose."""
USER, ASSISTANT, OUTSIDE, UNATTENDED = "user", "assistant", "outside", "unattended"
"""Who said it. Outside text is a tool's output, a paste, an import or a teammate's memory."""
REDACTED = "[redacted]"
TRANSCRIPT = "transcript"
"""The source of captured observations."""
JOURNAL, SUMMARY = "journal", "summary"
"""The sources of what an agent journalled, and of a session's summary."""
EARLIER_TURNS = 4
"""A model is shown this many turns before a window, so forgetting must reach as far."""
WITH_TEXT = ("stated", "reworded")
OF_PROJECTS = ("named", "located", "joined")
BY_HAND = ("reworded", "rescoped", "weighted", "guarded")
OWNER = "owner"
"""The author of what the store's own user and their agents did."""
OF_TEAMMATE = "team:"
"""What stands before a teammate's name in `author`, so that no name passes for the owner."""


def known_kind(kind: str) -> str:
    if kind not in KINDS:
        raise Problem(f"{kind!r} is not a kind of observation. They are: {', '.join(KINDS)}")
    return kind


@dataclass(slots=True)
class Observation:
    """An immutable record of something that happened. Its text is already masked."""

    id: str
    kind: str
    content: str
    ts: int
    source: str
    provenance: Json = field(default_factory=dict)
    session: str | None = None
    repo: str | None = None
    agent: str | None = None
    user: str | None = None
    task: str | None = None
    capsule: str | None = None
    key: str | None = None
    """The entity key that it was filed under: `service=checkout`, or a bare name."""
    labels: dict[str, str] = field(default_factory=dict)
    role: str | None = None
    """Who spoke, for conversation: `user` or `assistant`."""
    branch: str | None = None
    turn: int | None = None
    """A transcript message's place in its session. Tool activity shares the turn before it."""
    redacted: bool = False
    seq: int = 0
    """The row's number in this store. It means nothing elsewhere."""

    @property
    def origin(self) -> str:
        """Capture notes it in the provenance of a message whose role does not tell it."""
        return str(self.provenance.get("origin", self.role)) if self.role else OUTSIDE

    def to_json(self) -> Json:
        scope_ids = {
            "sessionId": self.session,
            "repoId": self.repo,
            "agentId": self.agent,
            "userId": self.user,
            "taskId": self.task,
        }
        extras = {"capsule": self.capsule, "key": self.key, "labels": self.labels}
        return {
            "id": self.id,
            "type": "observation",
            "kind": self.kind,
            "content": self.content,
            "provenance": self.provenance,
            "ts": self.ts,
            "scopeIds": {name: value for name, value in scope_ids.items() if value},
            "redacted": self.redacted,
            "source": self.source,
        } | {name: value for name, value in extras.items() if value}


@dataclass(slots=True)
class Memory:
    """A statement distilled from observations."""

    id: str
    category: str
    content: str
    scope: str
    project_id: str | None = None
    branch: str | None = None
    importance: int = 5
    confidence: float = 0.8
    ts: int = 0
    """When it was last stated. This, not the order of import, decides what is current."""
    status: str = "current"
    """One of STATUSES. A commitment can be `done`, and a dropped branch's memory is `retired`."""
    verified: bool = True
    confirmations: int = 1
    superseded_by: str | None = None
    edited: int | None = None
    closed: int | None = None
    project: str | None = None
    """The project's name, for display."""
    cues: str = ""
    """Other words that a prompt may have when this matters. They are searched, never injected."""
    commands: str = ""
    """The commands that the model tied it to, one on each line."""
    paths: str = ""
    """The files and folders that the model tied it to, one on each line."""
    guard: str = ""
    """What the user has asked to be held, as `recall.guards.Guard` reads it."""
    wording_of: str | None = None
    """The memory that had this text before the user edited it."""
    retired: int | None = None
    stale: str | None = None
    """Why it no longer fits this machine's checkout, such as a file that is gone."""
    renamed: str | None = None
    """What the files that it names are called now."""
    author: str | None = None
    """The teammate whose memory it is. It is None for the user's own."""
    authors: str = ""
    """Every member who holds this text, between spaces, if a teammate is among them."""
    once: bool = False
    """It is a rule that a model read into a single remark."""
    tied: bool = False
    """A model has said which commands and files it concerns, even if those are none."""
    covered: str = ""
    """A line of an instruction file that says it in other words."""

    def to_json(self) -> Json:
        fields = {name: getattr(self, name) for name in self.__slots__ if name != "tied"}
        return {"type": "memory"} | fields | {"authors": self.authors.split()}


def caveats(item: Json) -> list[str]:
    """Return what a reader should know before relying on a memory, given as JSON."""
    found = [
        item.get("status") != "current" and item.get("status"),
        item.get("verified") is False and "unverified",
        item.get("once") and "said once",
        item.get("authors") and f"from {', '.join(item['authors'])}",
        item.get("stale") and f"stale: {item['stale']}",
        item.get("renamed"),
    ]
    return [each for each in found if each]


@dataclass(slots=True)
class Evidence:
    """One occasion on which a memory was stated."""

    ts: int
    extractor: str
    verified: bool = True
    observation: str | None = None
    quote: str | None = None
    speaker: str | None = None
    session: str | None = None
    window: str | None = None

    @property
    def is_edit(self) -> bool:
        return self.extractor == EDITED

    @property
    def origin(self) -> str:
        """What is unknown is outside text, as is an import, which no message here supports."""
        has_source = self.observation or self.extractor in (EDITED, REMEMBERED)
        is_known = has_source and self.speaker in (USER, ASSISTANT, UNATTENDED)
        return str(self.speaker) if is_known else OUTSIDE


@dataclass(slots=True)
class Window:
    """A part of one session's conversation. It may start and end inside a message."""

    id: str
    session: str
    first_turn: int
    first_offset: int
    last_turn: int
    last_offset: int
    chars: int
    ts: int
    state: str = "pending"
    """`pending`, `done` or `unparsed`."""
    trigger: str | None = None
    """Why it is due. While this is None the window is open, and new conversation joins it."""
    held: bool = False
    """History that hooks must leave alone, because nobody has agreed to pay for it."""
    again: bool = False
    splits: int = 0
    attempts: int = 0
    retry_at: int = 0
    extractor: str | None = None
    reply: str | None = None


def resolve_scope(item: Json, category: str, project: str | None, branch: str | None) -> str:
    """Return the item's scope, or else its category's. With no branch or project it is wider."""
    if not project:
        return "global"
    default = {"preferences": "global", "facts": "branch", "bugs_fixed": "branch"}.get(
        category, "project"
    )
    scope: str = item["scope"] if item.get("scope") in SCOPES else default
    return "project" if scope == "branch" and not branch else scope


def fold(text: str) -> str:
    """Text without its differences of case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def bare(text: str) -> str:
    """Return only the words, because models tidy up punctuation and Markdown as they copy."""
    return " ".join(re.findall(r"[^\W_]+", fold(text)))


def fingerprint(content: str) -> str:
    """Return a hash that duplicates share. It is all that remains of a forgotten memory's text."""
    return _sha256(fold(content).rstrip(".!。 ").encode())[:32]


def stable_id(*parts: str) -> str:
    """Return a UUID that is the same for the same parts on every machine."""
    h = _sha256("\0".join(parts).encode("utf-8", "replace"))
    return f"{h[:8]}-{h[8:12]}-8{h[13:16]}-a{h[17:20]}-{h[20:32]}"


def cited_id(text: str) -> str:
    """Return an id as it is stored. People and models copy it with its brackets, or in capitals."""
    return text.strip("[] ").lower()


def short_id(prefix: str) -> str:
    """A random id that is short enough to type, and for a model to copy."""
    return prefix + os.urandom(6).hex()


Kind = Literal[
    # The subject is a memory.
    "stated",  # Someone said it. This is the memory's evidence for one occasion.
    "reworded",
    "rescoped",
    "weighted",
    "guarded",
    "pinned",  # These two also take an observation.
    "unpinned",
    "closed",
    "retired",  # It is wrong, useless or faded, or has gone `into` another memory.
    "reopened",
    "cued",  # A model gave it cues, ties or a proposed guard, or found it in an instruction file.
    "replaced",  # It contradicts `other`, and whichever was said later is current.
    "retracted",  # A new extraction of `window` took back the earlier one.
    "redated",  # It was dated in the future, and counts as said at this change's time.
    "diagnosed",  # It is the fix of an error.
    "landed",  # Its branch was merged.
    "dropped",  # Its branch was deleted without a merge.
    "restored",  # That branch is there again.
    "merged",  # It and `into` are one memory.
    "shared",  # The user gave it to the team of `project`, or kept it back.
    "unshared",
    "undone",  # The user took back the `change`, which no longer counts.
    "withdrawn",  # A teammate took it back.
    "forgotten",
    # The subject is something else.
    "redacted",  # An observation, or what a model wrote about a window.
    "mentioned",  # The entities and relationships in a window or an observation.
    "aliased",  # Two entities are one. A name that is its own alias stands apart again.
    "described",  # A session or a capsule.
    "named",  # A project got this name from its folder, or it was `chosen` by a user.
    "located",  # A project is known by a key: its remote, a bare name, or a folder's path.
    "joined",  # Two projects are one.
    "extracted",  # A reply on its way to the daily log. It never leaves this store.
]


@dataclass(slots=True)
class Change:
    id: str
    kind: Kind
    subject: str
    ts: int
    """When it happened, by a clock that may be wrong."""
    clock: int
    """A hybrid logical clock: about the time in microseconds, but past every change seen before."""
    device: str
    author: str
    data: Json
    """Ids, numbers and hashes. They stay for good."""
    words: Json
    """Whatever came from people's text. Forgetting erases it."""

    @property
    def teammate(self) -> str | None:
        return None if self.author == OWNER else self.author.removeprefix(OF_TEAMMATE)


def _sha256(data: bytes) -> str:
    import hashlib  # It loads OpenSSL, which a command that only reads can do without.

    return hashlib.sha256(data).hexdigest()
