"""Masking what is already stored, after the rules or `secret-patterns` have changed."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice
from typing import Any

from mc_hooks.base import warnings
from mc_hooks.base.locks import lock
from mc_hooks.base.matching import words_in
from mc_hooks.base.phrases import one_line
from mc_hooks.base.records import (
    OF_PROJECTS,
    TRANSCRIPT,
    WITH_TEXT,
    Change,
    Json,
    Observation,
    fingerprint,
)
from mc_hooks.base.secrets import MASK, Masker
from mc_hooks.base.secrets.repeats import (
    Repeats,
    as_in_parts,
    differences,
    is_distinctive,
    masked_spans,
    secrets_in,
    with_their_leads,
    without,
)
from mc_hooks.memory import apply, cleanup
from mc_hooks.memory.summaries import rebuild as rebuild_summary
from mc_hooks.store import changes as log
from mc_hooks.store import erase, memories, observations, projects, sessions, windows
from mc_hooks.store.db import Store
from mc_hooks.store.erase import Text

KINDS = ("observations", "memories", "notes", "replies", "logs")
_OWN_TEXTS = ("content", "labels", "key", "agent", "user", "task")
_QUOTES = ("asked", "last_asked", "closing", "journal")
_BATCH = 200
_EXAMPLES = 10
_CONTEXT_CHARS = 40
_RANDOM_CHARS = 16
_FEW_SESSIONS = 5
"""A value that is shorter than `_RANDOM_CHARS` and is in more sessions may be a name, too."""


@dataclass
class Report:
    counts: dict[str, int]
    """How many records of each kind have something to mask."""
    examples: list[Json]
    """Some of them, as they are after masking."""
    still_in: list[str] = field(default_factory=list)
    """Files that may hold a secret, and that only the user may change."""


def preview(db: Store) -> Report:
    return _report(_plan(db)[0])


def mask(db: Store, elsewhere: Mapping[str, set[str]] | None = None) -> Report:
    """If this is interrupted, running it again does the rest.

    `elsewhere` takes the place of the rules: it has what another machine masked, by record.
    """
    # An extraction in flight would write its window back with the old offsets.
    with cleanup.exclusive(), lock("history"), lock("worker"):
        edits, secrets = _plan(db, elsewhere)
        report = _report(edits)
        if edits:
            warnings.put(warnings.MASKING, "masking was interrupted", "run `mc-hooks mask` again")
            _write(db, edits)
            apply.catch_up(db)
            report.still_in = cleanup.finish(db, secrets)
        warnings.clear(warnings.MASKING)
    return report


def _plan(
    db: Store, elsewhere: Mapping[str, set[str]] | None = None
) -> tuple[list[tuple[Text, Any]], list[str]]:
    """Each record that changes, with its new text; and the secrets that are masked everywhere."""

    def masked(record: Text) -> Any:
        if elsewhere is None:
            return _masked(db, db.mask, record)
        return without(elsewhere.get(record.id, ()), record.text)

    found = {
        (record.kind, record.id): (record, after)
        for record in _records(db)
        if (after := masked(record)) != record.text
    }
    values = {each for record, after in found.values() for each in secrets_in(record.text, after)}
    ids = {o.repo for o in erase.all_observations(db)} if values else ()
    folders = [f.lower() for id_ in ids for f in projects.folders(db, projects.canonical(db, id_))]
    values = {value for value in values if not any(value.lower() in each for each in folders)}
    secrets = [
        value
        for value in filter(is_distinctive, values)
        if len(value) >= _RANDOM_CHARS or erase.sessions_with(db, value) <= _FEW_SESSIONS
    ]
    # Without the other machine's rules, a plain word is known as a secret by what leads up to it.
    pairs = [(record.text, after) for record, after in found.values() if elsewhere]
    repeats = Repeats(secrets, {k: v for pair in pairs for k, v in with_their_leads(*pair).items()})
    others = (r for r in (_records(db) if found else ()) if (r.kind, r.id) not in found)
    edits = [(r, after) for r in others if (after := repeats.json(r.text)) != r.text]
    # These go last: after an interruption, only they can tell which repeats are secrets.
    return edits + [(record, repeats.json(after)) for record, after in found.values()], secrets


def _masked(db: Store, masker: Masker, record: Text) -> Any:
    """The rules read the parts that capture read. In a join, neighbours would pass for secrets."""
    if record.kind == "observations":
        return _masked_observation(masker, record.text)
    if record.outline_of:
        outline = _masked_outline(db, masker, record.outline_of, record.text["outline"])
        return masker.json(record.text | {"outline": None}) | {"outline": outline}
    return masker.json(record.text)


def _masked_observation(masker: Masker, text: Json) -> Json:
    heading, body = text["content"]
    after = {name: masker.json(value) for name, value in text.items() if name != "content"}
    heading = as_in_parts(heading, differences(text["provenance"], after["provenance"]))
    content = [heading, masker.text(body)]
    return {name: content if name == "content" else after[name] for name in text}


def _heading_and_body(o: Observation) -> list[str]:
    """A tool call's text begins with a join of the arguments that its provenance holds."""
    arguments = o.provenance.get("arguments")
    if o.source != TRANSCRIPT or not isinstance(arguments, dict):
        return ["", o.content]
    if o.kind == "tool_call":
        return [o.content, ""]
    command = re.escape(f"$ {arguments.get('command')}".rstrip())
    heading = re.match(rf"(?:{command}.*(?:\nexit code \S+)?|.*)\n?", o.content)
    end = heading.end() if heading else 0
    return [o.content[:end], o.content[end:]]


def _masked_outline(db: Store, masker: Masker, session: str, outline: Json) -> Json:
    """It quotes its session. The rules judge only those words whose source is not in this store."""
    sources = observations.select(db, "session = ?", session)
    said = [o.content for o in sources if o.role or o.source != TRANSCRIPT]
    parts = [(text, after) for text in said if (after := masker.text(text)) != text]

    def masked(quote: str) -> str:
        quote = as_in_parts(quote, parts)
        for found in secrets_in(quote, masker.text(quote)):
            if not any(set(words_in(found)) <= set(words_in(text)) for text in said):
                quote = as_in_parts(quote, [(f"{found}\n", f"{MASK}\n")])
        return quote

    return {
        name: masked(value) if name in _QUOTES else masker.json(value)
        for name, value in outline.items()
    }


def _records(db: Store) -> Iterator[Text]:
    for holder in db.holders:
        yield from holder.texts(db)
    for id_, reply in erase.kept_replies(db):
        yield Text("replies", id_, reply, partial(erase.replace_reply, db, id_, reply))
    for change in erase.all_changes(db):
        if change.kind not in OF_PROJECTS:
            is_note = change.kind in ("mentioned", "described", "aliased", "extracted")
            save = partial(_save_change, db, change)
            kind = "notes" if is_note else "memories"
            session = change.subject if change.words.get("outline") else None
            yield Text(kind, change.id, change.words, save, session)
    for o in erase.all_observations(db):
        # These two say where it came from, and are never masked.
        origin = ("file", "uuid") if o.source == TRANSCRIPT else ()
        own = {name: getattr(o, name) for name in _OWN_TEXTS} | {"content": _heading_and_body(o)}
        own["provenance"] = {k: v for k, v in o.provenance.items() if k not in origin}
        kept = {k: v for k, v in o.provenance.items() if k in origin}
        yield Text("observations", o.id, own, partial(_save_observation, db, o, kept))


def _write(db: Store, edits: list[tuple[Text, Any]]) -> None:
    # From here on, whoever opens the store next also clears the old bytes out of every file.
    erase.add(db, erase.ANYWHERE)
    for is_file, group in groupby(edits, lambda edit: edit[0].kind == "logs"):
        if is_file:
            for record, after in group:
                record.save(after)
            continue
        with db.transaction() as work:
            while batch := list(islice(group, _BATCH)):
                with erase.observations_unguarded(db):
                    for record, after in batch:
                        record.save(after)
                work.let_others_write()


def _save_change(db: Store, before: Change, words: Json) -> None:
    [change] = log.select(db, "id = ?", before.id)
    change.words = {name: value for name, value in words.items() if name in change.words}
    if change.words.get("guard") != before.words.get("guard"):
        change.words = {}  # With a mask in it, the pattern would hold other commands.
    spared = []
    if change.kind in WITH_TEXT and "content" in change.words:
        old, new = change.data["fingerprint"], fingerprint(change.words["content"])
        change.data["fingerprint"] = new
        source = change.data.get("observation") or change.data.get("window") or ""
        spared = [c for c in log.about(db, [source], "redacted") if old in c.data.get("spared", ())]
        for redaction in spared:
            redaction.data["spared"] = sorted({*redaction.data["spared"], new})
    log.rewrite(db, [change, *spared])
    erase.apply_again(db, [change.id])


def _save_observation(db: Store, before: Observation, origin: Json, text: Json) -> None:
    if observations.get(db, before.id) != before:  # It was redacted or removed meanwhile.
        return
    whole = {"content": "".join(text["content"]), "provenance": origin | text["provenance"]}
    after = replace(before, **text | whole)
    observations.rewrite(db, before, after)
    if before.role:
        _move_windows(db, before, after.content)
    if before.kind == "error":
        _drop_signatures(db, after)
    # A session's note and summary quote its observations.
    described = log.about(db, filter(None, [before.session, before.capsule]), "described")
    erase.apply_again(db, [change.id for change in described[:1]])
    if not described and (session := sessions.session_of(db, after)):  # A journal has no note.
        rebuild_summary(db, session)


def _drop_signatures(db: Store, error: Observation) -> None:
    """A signature is the bare words of an error's line, in which no rule can find a secret."""
    left = set(words_in(error.content))
    fixes = memories.with_words_from(db, error.id)
    for change in (each for id_ in fixes for each in memories.history(db, id_, "diagnosed")):
        if change.data["observation"] == error.id and (known := change.words.get("signatures")):
            change.words = {"signatures": [s for s in known if left.issuperset(words_in(s))]}
            log.rewrite(db, [change])
            erase.apply_again(db, [change.id])


def _move_windows(db: Store, message: Observation, masked: str) -> None:
    """Windows begin and end at offsets in a message, and must go on covering the same words."""
    spans, size = masked_spans(message.content, masked), len(message.content)

    def moved(offset: int) -> int:
        shift = sum(len(MASK) - (min(end, offset) - at) for at, end in spans if at < offset)
        return len(masked) if offset >= size else min(offset + shift, len(masked))

    for window in windows.over(db, message, ahead=0):
        start = window.first_offset if window.first_turn == message.turn else 0
        end = window.last_offset if window.last_turn == message.turn else size
        window.chars += (moved(end) - moved(start)) - (end - start)
        if window.first_turn == message.turn:
            window.first_offset = moved(start)
        if window.last_turn == message.turn:
            window.last_offset = moved(end)
        windows.save(db, window)


def _report(edits: list[tuple[Text, Any]]) -> Report:
    counts = Counter(record.kind for record, _ in edits)
    examples: dict[str, Json] = {}
    for record, after in reversed(edits):
        if len(examples) < _EXAMPLES:
            old, new = next(differences(record.text, after))
            at = next((start for start, end in masked_spans(old, new) if old[start:end] != MASK), 0)
            shown = new[max(0, at - _CONTEXT_CHARS) : at + len(MASK) + _CONTEXT_CHARS]
            examples.setdefault(shown, {"kind": record.kind, "text": one_line(shown, 200)})
    return Report({kind: counts[kind] for kind in KINDS}, list(examples.values()))
