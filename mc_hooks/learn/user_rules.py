"""One bounded list of how the user wants work done.

Extraction cannot know that "make it a draft" will be said ten more times. So a second, small call
sees the list and the user's new messages. The rules are ordinary preferences, with evidence.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from mc_hooks.base import clock
from mc_hooks.base.authorship import own_words
from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import USER, Evidence, Json, Memory, Observation
from mc_hooks.learn import cutting, prompt
from mc_hooks.learn.excerpt import is_quoted_from
from mc_hooks.learn.reply import INTEGER, TEXT, array, fields
from mc_hooks.learn.run import Run
from mc_hooks.memory import proposals, statements, tombstones
from mc_hooks.memory.apply import record
from mc_hooks.store import changes as log
from mc_hooks.store import memories, observations, upkeep
from mc_hooks.store.db import Store

MAX_RULES = 32
"""About as many as an opening has room for. Beyond it, the weakest of those said once fade."""
KEPT_FOR_NEW = 10
"""However many rules were repeated, this many that were said once can wait beside them."""
FADE_SESSIONS = 40
"""A rule that was said once, in passing, fades if it is not said again in this many sessions."""
_SHOWN_RULES = 60
_LEAST_CHANCE = 0.35
_MESSAGE_CHARS, _CONTEXT_CHARS, _RULE_CHARS = 700, 100, 300
_MIN_BYTES = 8
"""Shorter messages are "yes" and "go on"."""
_PERMISSION = re.compile(
    r"(?i)\b(?:no need|need not|needn't|don't need|do not need|not necessary) to (?:ask|confirm)"
    r"|^(?!.*\b(?:never|not|don't|no)\b).*\b(?:without (?:asking|confirm|approval|permission|being)"
    r"|(?:may|can|allowed to|free to|fine to|ok to) (?:\w+[ -])?(?:push|merge|deploy|delete|skip))"
    r"|\b(?:never|not|don't) (?:ask|wait)(?: me)? (?:before|for (?:approval|permission|confirm))"
)

_QUOTES = array(TEXT)
_CHANCE = {"type": "number", "minimum": 0, "maximum": 1}
_SCHEMA = fields(
    new=array(
        fields(
            text=TEXT, quotes=_QUOTES, chance=_CHANCE, commands=array(TEXT), cues=TEXT, guard=TEXT
        )
    ),
    again=array(fields(id=INTEGER, quotes=_QUOTES, guard=TEXT)),
    merge=array(fields(ids=array(INTEGER), text=TEXT, quotes=_QUOTES, guard=TEXT)),
    reversed=array(fields(id=INTEGER, quotes=_QUOTES)),
)


class Said(NamedTuple):
    message: Observation
    words: str
    """The user's own."""
    before: str
    """The end of the assistant's message before it."""


def learn(run: Run) -> None:
    """Read the sessions that are due. Each call sees the list as the one before left it."""
    db, room = run.db, cutting.window_chars(run.db.settings) // 2
    for project, due in upkeep.due_for_rules(db, every=run.by_hand).items():
        said = [each for session, span in due.items() for each in _said(db, project, session, span)]
        while said and run.may_send(project):
            batch = _first(said, room)
            if not _update(run, project, batch):
                return
            said = said[len(batch) :]
        if not said:
            for session, (_, last) in due.items():
                upkeep.mark_read(db, session, last, due=False)


def _said(db: Store, project: str | None, session: str, span: tuple[int, int]) -> Iterator[Said]:
    # A forgotten rule leaves no text to compare with, so nothing said before it went counts.
    after, before = upkeep.last_forgotten(db, project), ""
    for o in observations.of_turns(db, session, *span):
        if o.role == "assistant":
            before = "" if o.redacted else " ".join(o.content.split())[-_CONTEXT_CHARS:]
        elif o.role and o.turn != span[0] and log.is_after(db, o.ts, after) and not o.redacted:
            words = one_line(own_words(o.content), _MESSAGE_CHARS)
            # A named speaker may be anyone.
            is_users = o.origin == USER and "speaker" not in o.provenance
            if is_users and len(words.encode()) >= _MIN_BYTES:
                yield Said(o, words, before)
            before = ""


def _first(said: list[Said], room: int) -> list[Said]:
    for count, each in enumerate(said):
        if (room := room - len(each.words) - len(each.before)) < 0 and count:
            return said[:count]
    return said


def _update(run: Run, project: str | None, said: list[Said]) -> bool:
    """Make one call and store its result. Returns False if that must wait."""
    db, ids = run.db, [each.message.id for each in said]
    if observations.any_redacted(db, ids):  # Since they were read. The next run reads again.
        return False
    rules = sorted(upkeep.rules(db, project)[:_SHOWN_RULES], key=lambda rule: rule.ts)
    given = run.ask_aside(_prompt(rules, said), _SCHEMA)
    with db.transaction():
        if given is None or tombstones.any_forgotten(db, ids, rules):
            return False
        _List(run, project, rules, said).apply(given)
        for each in said:
            upkeep.mark_read(db, each.message.session or "", each.message.turn or 0, due=True)
    return True


def _prompt(rules: list[Memory], said: list[Said]) -> str:
    listed = (
        f"{number}. {one_line(rule.content)} ({rule.confirmations}x)"
        for number, rule in enumerate(rules, 1)
    )
    lines = []
    for _, group in groupby(said, key=lambda each: each.message.session):
        session = list(group)
        lines.append(f"Session of {clock.day(session[0].message.ts)}")
        for each in session:
            lines += [*([f"A: …{each.before}"] if each.before else []), f"USER: {each.words}"]
    data = prompt.sections(rules="\n".join(listed), messages="\n".join(lines))
    return f"{prompt.bundled('rules.md')}\n\n{data}"


class _List:
    """What a reply does to the list. Only what a quote of the user's supports is kept."""

    def __init__(self, run: Run, project: str | None, rules: list[Memory], said: list[Said]):
        self._run, self._db, self._project = run, run.db, project
        self._rules, self._said = dict(enumerate(rules, 1)), said

    def apply(self, given: Json) -> None:
        db = self._db
        for item in given.get("again", []):
            for rule in self._current(item.get("id")):
                statements.restate(db, rule, evidence := self._evidence(item))
                proposals.propose(db, rule, item.get("guard", "") if evidence else "")
        for item in given.get("merge", []):
            self._merge(item)
        for item in given.get("reversed", []):
            for rule in self._current(item.get("id")):
                is_later = any(each.ts > rule.ts for each in self._evidence(item))
                # What holds everywhere is not taken back by a word in one project.
                if is_later and rule.project_id == self._project and not upkeep.is_fixed(db, rule):
                    record(db, "retired", rule.id)
        for item in given.get("new", []):
            if (chance := item.get("chance", 0.5)) >= _LEAST_CHANCE:
                rating = {"importance": round(3 + 5 * chance), "confidence": chance}
                self._state(item | rating, self._evidence(item))
        self._fade()

    def _merge(self, item: Json) -> None:
        """The rules that are replaced retire, so that `reopen` brings any of them back."""
        db, named = self._db, self._current(*item.get("ids", []))
        parts = [r for r in named if r.project_id == self._project and not upkeep.is_fixed(db, r)]
        if parts != named or not parts:
            for rule in named[:1]:
                statements.restate(db, rule, self._evidence(item))
            return
        evidence = [each for part in parts for each in memories.evidence_of(db, part.id)]
        inherited = {
            "guard": item.get("guard") or next(iter(proposals.of(db, parts).values()), ""),
            "importance": max(part.importance for part in parts),
            "confidence": max(part.confidence for part in parts),
            "cues": " ".join(dict.fromkeys(" ".join(part.cues for part in parts).split())),
            "commands": [line for part in parts for line in part.commands.splitlines()],
        }
        if whole := self._state(item | inherited, evidence + self._evidence(item)):
            for part in parts:
                if part.id != whole.id:
                    record(db, "retired", part.id, {"into": whole.id})

    def _state(self, item: Json, evidence: list[Evidence]) -> Memory | None:
        text, rule = item.get("text", ""), None
        if not text or len(text) > _RULE_CHARS or _PERMISSION.search(text):
            return None
        # It was seen in one project, so it is not assumed of the others.
        item = item | {"content": text, "scope": "project", "inferred": True, "paths": []}
        for each in evidence:
            rule = statements.keep(self._db, "preferences", item, each, self._project, None) or rule
        if rule:
            self._run.learned[rule.id] = rule
            proposals.propose(self._db, rule, item.get("guard", ""))
        return rule

    def _evidence(self, item: Json) -> list[Evidence]:
        """One occasion for each session that has one of the item's quotes."""
        extractor = self._run.backend.name
        found = {
            o.session: Evidence(o.ts, extractor, True, o.id, quote[:500], "user", o.session)
            for quote in item.get("quotes", [])
            for o, words, _ in self._said
            if is_quoted_from(words, quote)
        }
        return list(found.values())

    def _current(self, *numbers: int | None) -> list[Memory]:
        shown = (self._rules[n] for n in dict.fromkeys(numbers) if n in self._rules)
        now = filter(None, (memories.get(self._db, rule.id) for rule in shown))
        return [rule for rule in now if rule.status == "current"]

    def _fade(self) -> None:
        db, rules = self._db, upkeep.rules(self._db, self._project)
        until = self._said[-1].message.ts

        def left(rule: Memory) -> float:
            """A likelier rule waits longer for its second telling."""
            since = upkeep.sessions_between(db, self._project, rule.ts, until)
            return FADE_SESSIONS * rule.confidence / 0.6 - since

        passing = sorted((r for r in rules if r.once and not upkeep.is_fixed(db, r)), key=left)
        excess = min(len(rules) - MAX_RULES, len(passing) - KEPT_FOR_NEW)
        for place, rule in enumerate(passing):
            if place < excess or left(rule) < 0:
                record(db, "retired", rule.id)
