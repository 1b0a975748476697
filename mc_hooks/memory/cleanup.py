"""Getting forgotten text out of the notes around the memories, and out of every file.

What is left to do stays in the database until all of it is done, so any later run can finish it.
"""

from collections.abc import Callable, Sequence

from filelock import BaseFileLock

from mc_hooks.base.locks import lock
from mc_hooks.base.matching import Phrases, content_words, is_distinct, is_retold, text_in
from mc_hooks.base.records import Json
from mc_hooks.memory.apply import receive
from mc_hooks.memory.summaries import advance as advance_summaries
from mc_hooks.store import changes as log
from mc_hooks.store import compacting, erase, graph, sessions, windows
from mc_hooks.store.db import Store
from mc_hooks.store.erase import Erasure

_MAX_RETOLD = 50
"""Up to this many facts are also looked for in other words, which costs a pass for each."""

Holds = Callable[[str], bool]


def exclusive() -> BaseFileLock:
    """Return the lock for forgetting. It keeps other processes from finishing the same work."""
    return lock("erase", reentrant=True)


def finish(db: Store, secrets: Sequence[str] = ()) -> list[str]:
    """Clear what is left to clear. Returns the user's own files that still hold the text."""
    with exclusive():
        if not erase.is_unfinished(db):
            return []
        if secrets:
            erase.add(db, erase.ANYWHERE)
        texts, origins, mark = erase.unfinished(db)
        since = 0 if erase.ANYWHERE in origins else erase.first_stored(db, origins)
        holds, spoken_in = recogniser(texts), sessions.sessions_of(db, origins)
        _scrub_entities(db, origins, holds)
        _scrub_capsules(db, spoken_in, texts)
        advance_summaries(db)
        replies = [id_ for id_, reply in erase.kept_replies(db) if holds(reply)]
        erase.drop_replies(db, replies + [w.id for w in windows.matching(db, sessions=spoken_in)])
        later, _, last = erase.unfinished(db)
        files = _clear_holders(db, Erasure([*texts, *secrets], origins, holds, since))
        # Scrubbing adds erasures, which are done too. If another process added a text, they wait.
        compacting.compact(db, last if later == texts else mark)
    return files


def recogniser(texts: list[str]) -> Holds:
    """Return a test for a model's by-products, which are cheap to lose and may use other words."""
    phrases = Phrases(filter(is_distinct, texts))
    facts = [content_words(text) for text in texts] if len(texts) <= _MAX_RETOLD else []

    def holds(text: str) -> bool:
        words = content_words(text) if facts else set()
        return phrases.are_in(text) or any(is_retold(fact, words) for fact in facts)

    return holds if texts else lambda _: False


def sessions_quoting(db: Store, texts: list[str]) -> set[str]:
    """Return the sessions whose summary or title has one of these texts word for word."""
    phrases = Phrases(filter(is_distinct, texts))
    notes = sessions.notes(db) if texts else []
    return {note.subject for note in notes if phrases.are_in(text_in(note.words))}


def _clear_holders(db: Store, erasure: Erasure) -> list[str]:
    """One that fails stops no other, and leaves the erasure to be finished later."""
    files, failures = [], []
    for holder in db.holders:
        try:
            files += holder.erase(db, erasure)
        except Exception as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return files


def _scrub_entities(db: Store, origins: set[str], holds: Holds) -> None:
    """Erase the mentions and relationships that hold the text, or come from where it was said.

    An entity that a memory still names stays, without its context.
    """

    def is_spoilt(entity: str, context: str) -> bool:
        return holds(f"{entity} {context}")

    spoilt = {origin for origin, *note in erase.entity_notes(db) if is_spoilt(*note)}
    changes = []
    for origin in origins | spoilt:
        before = graph.of_origin(db, origin)
        words: Json = {"mentions": [], "relationships": []}
        for each in before["mentions"]:
            if origin not in origins and not is_spoilt(each["entity"], each["context"]):
                words["mentions"].append(each)
            elif graph.is_named_by_a_memory(db, each["entity"]):
                words["mentions"].append(each | {"context": ""})
        kept = {each["entity"] for each in words["mentions"]} if origin not in origins else set()
        words["relationships"] = [
            link
            for link in before["relationships"]
            if {link["source"], link["target"]} <= kept
            and not is_spoilt(link["source"], link["context"])
        ]
        is_window = origin in origins and windows.get(db, origin)
        if is_window:
            changes.append(log.new(db, "redacted", origin))
        if is_window or words != before:
            changes.append(log.note(db, "mentioned", origin, words=words, scrubs=True))
    receive(db, changes)


def _scrub_capsules(db: Store, spoken_in: set[str], texts: list[str]) -> None:
    """A model may paraphrase, so all that it wrote about these sessions goes, whatever it says."""
    phrases, changes = Phrases(filter(is_distinct, texts)), []
    for id_ in sorted(spoken_in | sessions_quoting(db, texts)):
        if not (capsule := sessions.get(db, id_)):
            continue
        _, own = sessions.parts_of(capsule)
        kept = {name: text for name, text in own.items() if text and not phrases.are_in(text)}
        if id_ in spoken_in:
            if not sessions.is_opened_by_hand(id_):
                kept.pop("intent", None)  # The agent's own title for the session.
            # To forget the summary by its own id takes a hand-written one too.
            if (capsule.closed or capsule.opened) <= sessions.forgotten_until(db, id_):
                kept = {}
        changes.append(log.note(db, "described", id_, words=kept, scrubs=True))
    receive(db, changes)
