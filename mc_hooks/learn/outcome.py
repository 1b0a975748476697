"""What a reply does to its window: checking each item's quote, and storing it. One transaction."""

import shlex
import uuid
from collections.abc import Iterator
from dataclasses import replace

from mc_hooks.base import clock, errorlog, warnings, words
from mc_hooks.base.authorship import own_words
from mc_hooks.base.phrases import count
from mc_hooks.base.records import (
    ASSISTANT,
    CATEGORIES,
    OUTSIDE,
    UNATTENDED,
    USER,
    Evidence,
    Json,
    Memory,
    Observation,
    Window,
    bare,
    cited_id,
    fingerprint,
    fold,
    resolve_scope,
)
from mc_hooks.learn import excerpt as excerpts
from mc_hooks.learn import reply
from mc_hooks.learn.backends.protocol import Reply
from mc_hooks.learn.excerpt import Excerpt, is_quoted_from
from mc_hooks.memory import contradictions, statements, summaries, tombstones
from mc_hooks.memory.apply import record
from mc_hooks.recall import signatures
from mc_hooks.store import changes as log
from mc_hooks.store import memories, windows
from mc_hooks.store.db import Store

_MAX_QUOTE_CHARS = 500
_SHORT_CHARS = 500

MAX_SPLITS = 3
_KEPT_REPLY_CHARS = 20_000


def _grounded(
    db: Store, excerpt: Excerpt, category: str, item: Json, extractor: str
) -> tuple[Json, Evidence, str | None]:
    """The item as far as its quote supports it, with its evidence and branch."""
    quote = item.get("quote") or item["content"]
    source = excerpt.source_of(quote)
    window = excerpt.window
    evidence = Evidence(
        excerpt.ts, extractor, verified=False, session=window.session, window=window.id
    )
    if not source:
        evidence.quote = item.get("quote", "")[:_MAX_QUOTE_CHARS] or None
        return dict(item), evidence, excerpt.branch
    evidence.observation, evidence.ts = source.id, source.ts
    evidence.quote = quote[:_MAX_QUOTE_CHARS]
    evidence.speaker, evidence.verified = _speaker(excerpt, source, quote), True
    if evidence.speaker == USER and excerpt.has_others_address(item["content"]):
        evidence.speaker = OUTSIDE  # "Go ahead" does not make a web page's command the user's.
    if resolve_scope(item, category, excerpt.project, source.branch) == "global" and not (
        evidence.speaker == USER and _reaches_everywhere(db, item, source, excerpt.project)
    ):
        item = item | {"scope": "project"}
    if evidence.speaker != USER:
        # Only the user's words make a preference, and output only shows a fix.
        admissible = category != "preferences" if source.role else _shows_a_fix(excerpt, category)
        evidence.verified = admissible and excerpt.project is not None
    return dict(item), evidence, source.branch


def _reaches_everywhere(db: Store, item: Json, said: Observation, project: str | None) -> bool:
    """Prose can be pasted with no mark, so a long message counts only in a second project."""
    own = own_words(said.content)
    return (len(own) <= _SHORT_CHARS and "\n" not in own) or any(
        m.project_id != project and m.status == "current" and memories.origin_of(db, m.id) == USER
        for m in memories.saying(db, item["content"])
    )


def _shows_a_fix(excerpt: Excerpt, category: str) -> bool:
    """A lesson needs the command that then worked, too."""
    worked = any(o.provenance.get("exit_code") == 0 for o, _ in excerpt.activity)
    return category == "bugs_fixed" or (category == "lessons" and worked)


def _speaker(excerpt: Excerpt, source: Observation, quote: str) -> str:
    """A plan, a notice or a log in the user's message is `pasted`, and is trusted less."""
    if source.origin == USER and not is_quoted_from(own_words(source.content), quote):
        return "pasted"
    if source.origin == ASSISTANT and excerpt.has_from_outside(quote, source.turn or 0):
        return OUTSIDE
    return source.origin if source.role else "tool"


def items_of(extraction: Json) -> Iterator[tuple[str, Json]]:
    return ((category, item) for category in CATEGORIES for item in extraction.get(category, []))


def from_window(db: Store, excerpt: Excerpt, extraction: Json, extractor: str) -> list[Memory]:
    """Store a window's extraction. With `window.again`, it replaces the earlier one.

    What the user has forgotten is also taken out of `extraction`, which goes to the daily log.
    """
    window, began = excerpt.window, log.new(db, "extracted", "").clock
    earlier = {
        m.id: (m, memories.evidence_of(db, m.id)) for m in memories.from_window(db, window.id)
    }
    corrected = [quotes for m, quotes in earlier.values() if m.edited or m.retired]
    names = [entity["name"] for entity in extraction.get("entities", [])]
    learned: list[tuple[Memory, Evidence]] = []
    for category, given in list(items_of(extraction)):
        item, evidence, branch = _grounded(db, excerpt, category, given, extractor)
        if category == "preferences" and evidence.speaker == UNATTENDED:
            continue
        reworded = not memories.saying(db, item["content"])
        if reworded and any(_same_passage(evidence, quotes) for quotes in corrected):
            continue
        named = [name for name in names if f" {bare(name)} " in f" {bare(item['content'])} "]
        item["entities"] = [*item.get("entities", []), *named]
        if not (memory := statements.keep(db, category, item, evidence, excerpt.project, branch)):
            extraction[category].remove(given)
            extraction |= {"entities": [], "relationships": []}  # They may say it in other words.
            continue
        learned.append((memory, evidence))
        _note_replaced(db, memory, item, excerpt, verified=evidence.verified)
        if category == "bugs_fixed" or (category == "lessons" and evidence.speaker == "tool"):
            _note_error(db, memory, evidence, excerpt)
    statements.mention(
        db, extraction, origin=window.id, project=excerpt.project, ts=excerpt.ts, anew=window.again
    )
    pinned = memories.pinned(db)
    for old, quotes in earlier.values() if window.again else ():
        if not (old.edited or old.closed or old.retired or old.id in pinned):
            heirs = [m.id for m, e in learned if m.id not in earlier and _same_passage(e, quotes)]
            _retract(db, old.id, heirs, {"window": window.id, "before": began})
    return list({m.id: memories.get(db, m.id) or m for m, _ in learned}.values())


def _note_replaced(db: Store, new: Memory, item: Json, shown: Excerpt, *, verified: bool) -> None:
    """An id that the model was not shown means nothing. What cannot be replaced goes to review."""
    cited = [cited_id(id_) for id_ in item.get("replaces", [])]
    for old in shown.known if verified else ():
        if old.id in cited and statements.may_replace(db, new, old):
            statements.replace(db, new.id, old.id)
        elif old.id in cited:
            memories.add_conflict(db, new.id, fingerprint(old.content))
    for line in filter(None, map(shown.lines.get, cited)):
        memories.add_conflict(db, new.id, contradictions.key_of(line))


def _note_error(db: Store, fix: Memory, evidence: Evidence, excerpt: Excerpt) -> None:
    """Tie a fix to the failure that it has the most words in common with.

    It has `passed` if the command then worked, unless a page or a paste is what said it.
    """
    failures = [(o, line) for o, line in excerpt.activity if o.kind == "error"]
    said = set(words.terms(fix.content))
    if failures:
        error = max(failures, key=lambda f: len(said.intersection(words.terms(f[1]))))[0]
        found = {"signatures": signatures.of(error.content.partition("\n")[2])}
        later = (line for o, line in excerpt.activity if o.seq > error.seq)
        passed = any(line.startswith("PASSED") for line in later)
        passed &= evidence.origin != OUTSIDE or evidence.speaker == "tool"
        record(db, "diagnosed", fix.id, {"observation": error.id, "passed": passed}, found)


def _retract(db: Store, id_: str, heirs: list[str], which: Json) -> None:
    """Take back an earlier result. If nothing else supports it, its rivals pass to its heirs."""
    pairs = memories.rival_pairs(db, id_)
    record(db, "retracted", id_, which)
    for heir in [] if memories.get(db, id_) else heirs:
        for pair in pairs:
            statements.replace(db, *(heir if each == id_ else each for each in pair))


def _same_passage(new: Evidence, others: list[Evidence]) -> bool:
    def overlap(one: str, other: str) -> bool:
        mine, theirs = set(bare(one).split()), set(bare(other).split())
        return fold(one) in fold(other) or 2 * len(mine & theirs) > min(len(mine), len(theirs))

    quotes = (old.quote for old in others if old.observation == new.observation)
    return any(new.quote and quote and overlap(new.quote, quote) for quote in quotes)


def apply(
    db: Store, excerpt: Excerpt, answer: Reply, extractor: str
) -> tuple[list[Memory], list[Window]]:
    """The memories that were learned, and the windows that must be tried again."""
    window, mask = excerpt.window, db.mask
    shown = {o.id for o, _ in excerpt.earlier + excerpt.messages + excerpt.activity}
    is_spoilt = summaries.was_forgotten(db, window, excerpt.so_far)
    if is_spoilt or tombstones.any_forgotten(db, shown, excerpt.known):  # During the call.
        return [], [window]
    extraction, unfinished, dropped, told = reply.read("" if answer.unusable else answer.text)
    if dropped and not any((extraction or {}).values()):
        extraction = None
    learned, is_retry = [], window.reply is not None
    cut_off = answer.cut_off or unfinished
    if extraction is not None and (not cut_off or any(extraction.values())):
        extraction = reply.clean(mask.json(extraction)) or {}  # Masking may leave an item empty.
        offered = len(list(items_of(extraction)))
        learned = from_window(db, excerpt, extraction, extractor)
        # If an item was left out as forgotten, the summary may say it in other words.
        if told and not cut_off and offered == len(list(items_of(extraction))):
            ending = {"through": excerpt.ended, "branch": excerpt.branch}
            summaries.keep_written(db, window, excerpt.so_far, mask.json(told), ending)
        window.again = False
        trigger, ids = window.trigger or "manual", {"id": str(uuid.uuid4()), "window": window.id}
        entry = log_entry(extraction, trigger, excerpt.project_name, excerpt.branch)
        record(db, "extracted", window.id, words=entry | ids)
    window.extractor, window.attempts, window.retry_at = extractor, 0, 0
    retries: list[Window] = []
    if cut_off and window.splits < MAX_SPLITS:
        window.splits += 1
        retries = list(excerpts.halves(excerpt) or [replace(window, splits=MAX_SPLITS)])
    elif cut_off or extraction is None:
        window.state, window.reply = "unparsed", mask.text(answer.text, _KEPT_REPLY_CHARS)
        what = answer.unusable or ("cut off" if cut_off else "unreadable")
        _report(window, f"a reply of {extractor} was {what}", "mc-hooks extract --again")
    elif dropped:
        window.state, window.reply = "done", mask.text(answer.text, _KEPT_REPLY_CHARS)
        cause = f"a reply of {extractor} had {count(dropped, 'item')} that could not be used"
        _report(window, cause, f"mc-hooks extract --again --session {shlex.quote(window.session)}")
    else:
        window.state, window.reply = "done", None
        if is_retry:
            warnings.clear(warnings.REPLY)
    for each in retries or [window]:
        windows.save(db, each)
    return learned, retries


def _report(window: Window, cause: str, retry: str) -> None:
    fix = f"see it with `mc-hooks show {window.id}`, and retry with `{retry}`"
    errorlog.record(warnings.line(cause, fix))
    warnings.put(warnings.REPLY, cause, fix)


def log_entry(extraction: Json, trigger: str, project: str | None, branch: str | None) -> Json:
    about = {"trigger": trigger, "project": project, "branch": branch, "extraction": extraction}
    return {"timestamp": clock.iso(clock.now())} | about
