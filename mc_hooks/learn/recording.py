"""Storing a file's events as masked observations, in batches, with their windows."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial

from mc_hooks.base import authorship, off, remotes, slash, switch
from mc_hooks.base.matching import content_words
from mc_hooks.base.project import Place, branch_or_none, recorded
from mc_hooks.base.records import TRANSCRIPT, UNATTENDED, USER, Json, Observation, stable_id
from mc_hooks.base.secrets import Masker, given_in_answer, shorten, storable
from mc_hooks.learn import cutting, origins
from mc_hooks.learn.formats.events import Event, Message, ToolUse
from mc_hooks.memory import forget
from mc_hooks.recall.injected import Context
from mc_hooks.store import changes as log
from mc_hooks.store import (
    erase,
    memories,
    observations,
    projects,
    sessions,
    transcripts,
    upkeep,
    windows,
)
from mc_hooks.store.db import Store
from mc_hooks.store.sessions import Capsule
from mc_hooks.store.transcripts import Progress

COMMAND_CHARS = 500
OUTPUT_CHARS = 300
ERROR_CHARS = 1500
DIFF_CHARS = 600
ARGUMENT_CHARS = 200
MAX_ARGUMENTS = 12

_OUR_TOOL = re.compile(r"mcp__.{0,40}mc[-_]hooks__")
_OUR_COMMAND = re.compile(r"(?:^|[;&|(]|\brun|\buvx)\s{0,4}(?:[\w./~-]{1,200}/)?mc-hooks ([a-z]+)")
REMEMBER = "mc-hooks remember"
"""The content of an observation of an agent's call to `remember`."""

_ANSWERED = re.compile(r"^\(Asked: (.{0,2000}?)\) (.*)", re.MULTILINE)
_INJECTED = authorship.named("mc-hooks-memory")
_ESCAPED_TAG = re.compile(r"&lt;(/?mc-hooks-memory)&gt;")
_LINE_ID = re.compile(rb'"uuid": ?"([\w-]{1,100})"')

_NAME_THEIR_BRANCH = ("claude-code", "plain")

BATCH_SIZE = 2000
BATCH_CHARS = 2_000_000
_CORRECTS = re.compile(
    r"^(?:no|nope|nein|non)[,.!:]|^(?:please )?(?:don['’]?t|do not|never|always|stop)\b"
    r"|\b(?:that|this|it)(?:['’]?s| is) (?:wrong|incorrect|not (?:true|right|correct))"
    r"|\bI (?:already )?(?:told you|said)\b|\bforget that\b",
    re.IGNORECASE,
)
_OBJECTS = re.compile(
    r"^(?:no|nope|nein|non)\b|\b(?:wrong|incorrect|outdated|out of date|no longer|any ?more"
    r"|not (?:true|right|correct)|actually|instead|falsch|stimmt nicht)\b|不对|違",
    re.IGNORECASE,
)
_ASKS_TO_REMEMBER = re.compile(
    r"\bremember\b|don['’]?t forget|keep in mind|from now on|make a note"
    r"|merk(?:e)? dir|记住|覚えて",
    re.IGNORECASE,
)

Wanted = Callable[[int, Place | None], bool]
"""Whether to take an event, given its time and its session's place."""


def convert(event: Event, mask: Masker) -> Iterator[tuple[str, str, Json]]:
    """The kind, content and provenance of each observation."""
    if isinstance(event, Message):
        is_our_command = event.role == "user" and slash.is_ours(event.text)
        if not is_our_command and (text := mask.text(event.text.strip()).strip()):
            named = {"speaker": mask.text(event.speaker, ARGUMENT_CHARS)} if event.speaker else {}
            scripted = {"origin": UNATTENDED} if event.unattended and event.role == "user" else {}
            yield "message", text, {"role": event.role} | named | scripted
    elif isinstance(event, ToolUse):
        yield from _tool_use(event, mask)


def _tool_use(call: ToolUse, mask: Masker) -> Iterator[tuple[str, str, Json]]:
    name = storable(call.name[:ARGUMENT_CHARS])
    about: Json = {"tool": name}
    if subcommand := _our_subcommand(call):
        # Its arguments are stored already, and its results are memories.
        outcome = " (failed)" if call.failed else ""
        yield "tool_call", f"mc-hooks {subcommand}{outcome}", about
        return
    if paths := [mask.text(path, COMMAND_CHARS) for path in call.paths[:MAX_ARGUMENTS]]:
        about["paths"] = paths
    if call.command is not None:
        subject = mask.text(call.command, COMMAND_CHARS)
        about |= {"arguments": {"command": subject}, "exit_code": call.exit_code}
        ending = [] if call.exit_code is None else [f"exit code {call.exit_code}"]
        output = [] if call.failed else [mask.text(call.output, OUTPUT_CHARS)]
        yield "command", "\n".join([f"$ {subject}", *ending, *output]).strip(), about
    elif call.diff is not None:
        subject = " ".join([name, *paths])
        # The diff holds the long arguments.
        short = {name: value for name, value in call.arguments.items() if value in call.paths}
        about["arguments"] = _arguments(short, mask)
        if not call.failed:
            yield "file_diff", f"{subject}\n{mask.text(call.diff, DIFF_CHARS)}", about
    else:
        about["arguments"] = _arguments(call.arguments, mask)
        # A flag's value, such as that of `replace_all`, says nothing without its name.
        values = [str(each) for each in about["arguments"].values() if not isinstance(each, bool)]
        subject = shorten(" ".join([name, *values]), COMMAND_CHARS)
        yield "tool_call", subject, about
    if call.failed:
        heading = shorten(" ".join(subject.split()), ARGUMENT_CHARS)
        yield "error", f"{heading}\n{mask.text(call.output, ERROR_CHARS)}".strip(), about


def _arguments(given: Json, mask: Masker) -> Json:
    masked = mask.json(dict(list(given.items())[:MAX_ARGUMENTS]), ARGUMENT_CHARS)
    flat = {
        key[:ARGUMENT_CHARS]: str(value) if isinstance(value, dict | list) else value
        for key, value in masked.items()
    }
    # Each is masked in the form in which it is stored, which is how `mask` will read it.
    return flat if flat == masked else dict(mask.json(flat, ARGUMENT_CHARS))


def _our_subcommand(call: ToolUse) -> str | None:
    if tool := _OUR_TOOL.match(call.name):
        return storable(call.name[tool.end() :][:40])
    found = "mc-hooks " in (call.command or "") and _OUR_COMMAND.search(call.command or "")
    return found[1] if found else None


def _not_injected(text: str) -> str:
    """Recalled memories must not be learned again, wherever an agent saved them."""
    if "mc-hooks-memory" not in text:
        return text
    return authorship.without(_INJECTED, _ESCAPED_TAG.sub(r"<\1>", text))


def _ruled_out(db: Store, path: str, first: Event) -> Iterator[tuple[frozenset[str], int]]:
    """The lines of each switched-off session that a new one copies, and until when it was off."""
    if not (marked := off.marked()) or not first.uuid or sessions.get(db, first.session):
        return
    folder, own = os.path.split(path)
    for session in marked - {own.removesuffix(".jsonl")}:
        copies = os.path.join(folder, f"{session}.jsonl"), off.lines_of(session)
        other = next(filter(os.path.isfile, copies), None)
        if other and first.uuid in (ids := _line_ids(other, os.path.getsize(other))):
            yield ids, off.until(session)


@lru_cache(maxsize=1000)
def _line_ids(path: str, _size: int) -> frozenset[str]:
    with open(path, "rb") as file:
        return frozenset(id_.decode() for line in file for id_ in _LINE_ID.findall(line))


def _corrects(db: Store, session: str, own: str) -> bool:
    """Return whether the user corrects the agent, or objects in a recalled memory's words."""
    if _CORRECTS.search(own):
        return True
    if not _OBJECTS.search(own):
        return False
    said = content_words(own)
    given = filter(None, map(partial(memories.get, db), Context(session).holds()))
    is_short = len(said) < 4  # As in "No, that is wrong."
    return any(is_short or len(said & content_words(each.content)) > 1 for each in given)


class SessionWriter:
    """Writes the events of one file."""

    def __init__(
        self, db: Store, file: Progress, agent: str, *, held: bool, wanted: Wanted | None
    ) -> None:
        self._db, self._path, self._agent = db, file.path, agent
        self._folder, self._held, self._wanted = file.folder, held, wanted
        self._mask = db.mask
        self._trusts_headless = db.settings.is_on("trust-headless")
        self._replies: dict[str, str] = {}
        self._answered: tuple[str, ...] = ()
        self._starts: dict[str, tuple[Place | None, str | None]] = {}
        self._batch: defaultdict[str, list[Observation]] = defaultdict(list)
        self._asked: set[str] = set()
        self._off_until = cache(off.until)
        self._is_off = cache(lambda folder: bool(folder) and projects.is_off(db, recorded(folder)))
        self._folder_off_until = cache(switch.off_until)
        self._branches = cache(Place.branches_in_time)
        self._barred: set[str] = set()
        self._aliases: dict[str, str] = {}
        self._parents: list[tuple[frozenset[str], int]] = []
        self.found = False
        self.added = 0
        self.held_back: list[tuple[str, str]] = []
        self.left_out = False
        """Whether `wanted` refused anything, or a session was held back."""

    def write(self, events: Iterable[Event], undated: int) -> None:
        """An event without a time gets that of the one before it, or else `undated`."""
        count = chars = 0
        try:
            for event in events:
                if not self.found:
                    self.found, self._parents = True, [*_ruled_out(self._db, self._path, event)]
                if self._parents and self._is_copied(event):
                    continue
                undated = event.ts or undated
                for observation in self._observe(event, undated):
                    self._batch[event.session].append(observation)
                    count, chars = count + 1, chars + len(observation.content)
                if count >= BATCH_SIZE or chars >= BATCH_CHARS:
                    self._flush()
                    count = chars = 0
        finally:  # What came before a broken part of the file is good.
            self._flush()
        if self._asked:
            with self._db.transaction():
                windows.make_due(self._db, self._asked, "stop")

    def _is_copied(self, event: Event) -> bool:
        """The copy is off as long as its original, because what it says may repeat that."""
        ends = [end for ids, end in self._parents if event.uuid in ids and (event.ts or 0) <= end]
        if ends and event.ts:  # The note outlasts the other transcript, and covers later forks.
            off.mark_until(event.session, off.FOR_EVER if off.FOR_EVER in ends else event.ts)
        return bool(ends)

    def _observe(self, event: Event, ts: int) -> list[Observation]:
        event.session = storable(event.session)
        place = self._start_of(event)
        if ts <= self._off_until(event.session) or event.session in self._barred:
            return []
        if self._is_off(event.folder) or (place and ts <= self._folder_off_until(place.folder)):
            return []
        if self._wanted and not self._wanted(ts, place):
            self.left_out = True
            return []
        event.unattended &= not self._trusts_headless
        if isinstance(event, Message):
            event.text = _not_injected(event.text)
            self._mask_answer(event)
        elif isinstance(event, ToolUse):
            event.output = _not_injected(event.output)
        origin = {"file": storable(self._path), "uuid": storable(event.uuid or event.id)}
        default = place.default_branch if place else ""
        branch = branch_or_none(self._branch_of(event, place), default)
        if event.alias:
            id_, alias = (stable_id(self._agent, x, "message") for x in (event.id, event.alias))
            self._aliases[id_] = alias
        return [
            Observation(
                id=stable_id(self._agent, event.id, kind),
                kind=kind,
                content=content,
                ts=ts,
                source=TRANSCRIPT,
                provenance=origin | about,
                session=event.session,
                agent=self._agent,
                role=about.get("role"),
                branch=branch and storable(branch),
            )
            for kind, content, about in convert(event, self._mask)
        ]

    def _branch_of(self, event: Event, place: Place | None) -> str | None:
        """Most agents note the branch once or never, so the checkout's own log says more."""
        if self._agent in _NAME_THEIR_BRANCH or not (place and event.folder and event.ts):
            return event.branch
        branches = self._branches(place)
        # A checkout that was never on the session's branch is not the one in which it ran.
        if event.branch and all(event.branch != name for _, name in branches):
            return event.branch
        return next(name for left, name in branches if event.ts < left) or event.branch

    def _mask_answer(self, message: Message) -> None:
        """A password that was asked for has no name beside it, here or where it is then used."""
        if message.role == "assistant":
            self._replies[message.session] = message.text
            return
        if message.session not in self._replies:
            stored = sessions.messages(
                self._db, message.session, "assistant", -1, newest_first=True
            )
            self._replies[message.session] = next((o.content for o in stored), "")
        answers = [(self._replies[message.session], message.text.strip())]
        for question, answer in answers + _ANSWERED.findall(message.text):
            if secret := given_in_answer(question, answer):
                self._answered += (secret,)
                self._mask = Masker(self._db.settings, self._answered)

    def _start_of(self, event: Event) -> Place | None:
        """Where the session started. Later folders are only where its commands went."""
        place, title = self._starts.get(event.session, (None, None))
        if not place and (folder := self._folder or event.folder):
            place = recorded(storable(folder))
            place.remote = place.remote or remotes.name_of(event.remote or "")
            if not projects.find(self._db, place):
                place = place.as_removed_worktree(event.branch)
            if projects.is_off(self._db, place) or (
                event.unattended and origins.is_a_tools_own(place)
            ):
                self._barred.add(event.session)
            elif held := projects.why_held_back(self._db, place):
                self.held_back.append(held)
                self._barred.add(event.session)
                self.left_out = True
        self._starts[event.session] = place, title or event.title
        return place

    def _flush(self) -> None:
        batch, self._batch = self._batch, defaultdict(list)
        if batch:
            with self._db.transaction():
                for session, found in batch.items():
                    self._store(session, found)

    def _unstored(self, found: list[Observation]) -> list[Observation]:
        """Those that are new, except what an earlier read missed in a part that is forgotten."""
        ids = [(o.id, self._aliases.get(o.id, o.id)) for o in found]
        stored = observations.known(self._db, {id_ for pair in ids for id_ in pair})
        new: list[Observation] = []
        following = None
        for observation, pair in zip(reversed(found), reversed(ids), strict=True):
            if not stored.isdisjoint(pair):
                following = pair
            elif not (following and observations.any_redacted(self._db, following)):
                new.append(observation)
        return list({o.id: o for o in reversed(new)}.values())

    def _store(self, session: str, found: list[Observation]) -> None:
        db = self._db
        transcripts.link(db, storable(self._path), session)
        if not (new := self._unstored(found)):
            return
        place, title = self._starts[session]
        capsule = sessions.get(db, session) or Capsule(session, new[0].ts)
        if place and not capsule.turns and capsule.agent not in (None, self._agent):
            capsule.project = None  # It was imported from a tool that knew only a name.
        if place and not (capsule.project and not self._folder):
            project = projects.register(db, place)  # Also notes a remote that it has gained.
            projects.note_repository(db, session, place)
            capsule.project = projects.canonical(db, capsule.project) or project
        forgotten_until = erase.cutoff(db, session, capsule.project)
        if not (new := [o for o in new if log.is_after(db, o.ts, forgotten_until)]):
            return
        capsule.agent = self._agent
        if title and not capsule.intent and not sessions.read(db, session).times_scrubbed:
            capsule.intent = self._mask.text(title, 200)
        for observation in new:
            origins.decide(capsule, observation)
            capsule.turns += observation.role is not None
            observation.turn, observation.repo = capsule.turns, capsule.project
            if observation.origin != USER or self._held:
                continue
            if _corrects(db, session, own := authorship.own_words(observation.content)):
                self._asked.add(session)
                upkeep.await_rules(db, session, due=True)
            elif _ASKS_TO_REMEMBER.search(own):
                self._asked.add(session)
        sessions.save(db, capsule)
        forget.keep_out(db, new)
        self.added += len(observations.add(db, *new))
        cutting.extend(db, session, [o for o in new if o.role], held=self._held)
