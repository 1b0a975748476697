"""Getting forgotten text out of the notes around the memories, and out of every file.

What is left to do stays in the database until all of it is done, so any later run can finish it.
"""

import shutil
from collections.abc import Callable

from filelock import BaseFileLock

from mc_hooks import copies
from mc_hooks.base import paths
from mc_hooks.base.locks import lock
from mc_hooks.base.matching import Phrases, is_distinct
from mc_hooks.base.records import CATEGORIES, Json
from mc_hooks.features import dailylog
from mc_hooks.features.review import tables
from mc_hooks.features.vault import update
from mc_hooks.memory.apply import receive
from mc_hooks.memory.echoes import Fact
from mc_hooks.memory.summaries import refresh as refresh_summaries
from mc_hooks.store import changes as log
from mc_hooks.store import erase, graph, memories, sessions, windows
from mc_hooks.store import sessions as capsules
from mc_hooks.store import sessions as summaries
from mc_hooks.store.db import Store

_MAX_RETOLD = 50
"""Up to this many facts are also looked for in other words, which costs a pass for each."""

Holds = Callable[[str], bool]


def exclusive() -> BaseFileLock:
    """Return the lock for forgetting. It keeps other processes from finishing the same work."""
    return lock("erase", reentrant=True)


def finish(db: Store) -> list[str]:
    """Clear what is left to clear. Returns the user's own files that still hold the text."""
    with exclusive():
        if not erase.is_unfinished(db):
            return []
        texts, origins, mark = erase.unfinished(db)
        phrases = Phrases(filter(is_distinct, texts))
        facts = [Fact(db, text) for text in texts] if len(texts) <= _MAX_RETOLD else []

        def holds(text: str) -> bool:
            return phrases.are_in(text) or any(fact.is_retold_in(text) for fact in facts)

        _scrub_entities(db, origins, holds, facts)
        sessions = summaries.sessions_of(db, origins)
        _scrub_capsules(db, sessions, holds, facts)
        refresh_summaries(db)
        tables.prune(db)
        replies = (id_ for id_, reply in erase.kept_replies(db) if holds(reply or ""))
        erase.drop_replies(db, [*origins, *replies, *_replies_with_a_summary(db, sessions)])
        later, _, last = erase.unfinished(db)
        copies.refresh(db)
        dailylog.rewrite(lambda entry: _scrubbed(db, entry, origins, holds))
        files = update.erase(db, Phrases(texts))
        shutil.rmtree(paths.home("backups"), ignore_errors=True)
        # Scrubbing adds erasures, which are done too. If another process added a text, they wait.
        erase.compact(db, last if later == texts else mark)
    return files


def _scrub_entities(db: Store, origins: set[str], holds: Holds, facts: list[Fact]) -> None:
    """Erase the mentions and relationships that hold the text, or come from where it was said.

    An entity that a memory still names stays, without its context.
    """

    def is_about_a_fact(entity: str, context: str) -> bool:
        named = (fact for fact in facts if not fact.words.isdisjoint(entity.split()))
        return any(fact.may_be_in(context or entity) for fact in named)

    def is_spoilt(entity: str, context: str) -> bool:
        return bool(context and holds(context)) or is_about_a_fact(entity, context)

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


def _scrub_capsules(db: Store, sessions: set[str], holds: Holds, facts: list[Fact]) -> None:
    """A model may paraphrase, so all that it wrote about these sessions goes, whatever it says."""
    spoilt = set(sessions)
    for id_, note in summaries.noted(db):
        texts = [_text_in(value) for name, value in note.items() if name != "branch"]
        is_written = "through" in note
        if any(holds(t) or (is_written and any(f.is_named_in(t) for f in facts)) for t in texts):
            spoilt.add(id_)
    own = dict(capsules.with_words(db))
    changes = []
    for id_ in sorted(spoilt | own.keys()):
        words = own.get(id_, {})
        kept = {name: text for name, text in words.items() if not holds(text)}
        if id_ in sessions and not capsules.is_opened_by_hand(id_):
            kept.pop("intent", None)  # The agent's own title for the session.
        if id_ in sessions and _was_forgotten_itself(db, id_):
            kept = {}
        if (kept != words or id_ in spoilt) and capsules.get(db, id_):
            changes.append(log.note(db, "described", id_, words=kept, scrubs=True))
    receive(db, changes)


def _was_forgotten_itself(db: Store, session: str) -> bool:
    """Return whether the summary's own id was forgotten, which takes a hand-written one too."""
    capsule = sessions.get(db, session)
    written_at = capsule and (capsule.closed or capsule.opened)
    return bool(written_at and written_at <= sessions.forgotten_until(db, session))


def _replies_with_a_summary(db: Store, sessions: set[str]) -> list[str]:
    return [w.id for w in windows.matching(db, sessions=sessions) if "summary" in (w.reply or "")]


def _scrubbed(db: Store, entry: Json, origins: set[str], holds: Holds) -> Json:
    """Return a daily log record without the text. An affected window keeps only its memories."""
    extraction = entry.get("extraction")
    affected = entry.get("window") in origins
    if not isinstance(extraction, dict) or not (affected or holds(_text_in(extraction))):
        return entry

    def cleared(name: str, item: object) -> list[object]:
        content = item.get("content") if isinstance(item, dict) else item
        if not (affected or holds(_text_in(item))):
            return [item]
        same = (
            memories.saying(db, content) if name in CATEGORIES and isinstance(content, str) else []
        )
        if all(memory.status == "forgotten" for memory in same):
            return []
        if not isinstance(item, dict):
            return [item]
        return [{key: value for key, value in item.items() if key not in ("quote", "entities")}]

    kept = {
        name: [each for item in value for each in cleared(name, item)]
        if isinstance(value, list)
        else value
        for name, value in extraction.items()
        if isinstance(value, list) or not (affected or holds(_text_in(value)))
    }
    return entry | {"extraction": kept}


def _text_in(value: object) -> str:
    if isinstance(value, dict | list):
        return " ".join(map(_text_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""
