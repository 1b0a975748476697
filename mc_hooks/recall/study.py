"""Updating what recall derives: ties, the tool index, and statistics on each project's prompts."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable

from mc_hooks.base import authorship, errorlog
from mc_hooks.recall import relevance, shell, ties, toolindex
from mc_hooks.store import changes, recall
from mc_hooks.store.db import Store
from mc_hooks.store.recall import Row

PROMPTS = 1000
"""A study reads this many of the latest prompts, so its cost does not grow with the store."""
COMMANDS_A_SESSION = 100
OUTDATED = 0.03
"""A project is studied again when this share of its prompts or memories has changed."""
CALLED_FOR = 0.55
"""A past prompt called for a memory if it matches this well. A wrong count costs little."""
_BATCH = 1000


def advance(db: Store) -> None:
    """Catch up with new changes and prompts. Call it outside any transaction."""
    touched = retie(db) | _follow_prompts(db)
    for project in touched:
        if recall.share_changed(db, project) >= OUTDATED:
            _study(db, project)


def retie(db: Store, moved: Iterable[str] = ()) -> set[str]:
    """Tie anew the memories that have changed or whose files have, and return their projects."""
    cursor = changes.Cursor(db, "ties")
    changed = cursor.changed()
    ids = list({subject for _, subject in changed})  # Those that are no memory's are passed over.
    ids += moved
    if any(kind in ("forgotten", "redacted") for kind, _ in changed):
        ids += recall.tied_but_gone(db)
    if not ids and os.path.exists(toolindex.path()):
        return set()
    projects: Counter[str | None] = Counter()
    for start in range(0, len(ids), _BATCH):  # In batches, so that no other writer waits long.
        with db.transaction():
            for id_ in ids[start : start + _BATCH]:
                memory = recall.by_id(db, id_)
                recall.set_ties(db, id_, _keys(db, memory) if memory else set())
                projects.update([memory["project_id"]] if memory else [])
    with db.transaction():
        for project, count in projects.items():
            recall.note_changes(db, project, memories=count)
        toolindex.save(recall.tie_keys(db), [ties.guard(*row) for row in recall.guards(db)])
        cursor.move()
    return set(filter(None, projects))


def _keys(db: Store, memory: Row) -> set[int]:
    """One memory that cannot be tied must not keep the others, and all guards, out of the index."""
    try:
        return ties.keys(db, memory)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        errorlog.record_once(error, f"{memory['id']} is tied to no command or file: ")
        return set()


def _follow_prompts(db: Store) -> set[str]:
    """Count new and forgotten prompts against their projects' studies, and return the projects."""
    cursor, forgotten = changes.Cursor(db, "prompts"), recall.forgotten_prompts(db)
    forgotten_before = json.loads(db.state("recall-forgotten") or "{}")
    counts = recall.new_prompts(db, cursor.observation, cursor.last_observation)
    if not counts and forgotten == forgotten_before and not cursor.lags:
        return set()
    # One forgotten prompt outdates a study at once, because its words must not count any more.
    counts |= {p: PROMPTS for p, count in forgotten.items() if count != forgotten_before.get(p)}
    with db.transaction():
        for project, count in counts.items():
            recall.note_changes(db, project, prompts=count)
        cursor.move()
        db.set_state("recall-forgotten", json.dumps(forgotten))
    return set(counts)


def _study(db: Store, project: str) -> None:
    """Count the words of the latest prompts, and the sessions that called for each memory."""
    said = recall.latest_prompts(db, project, PROMPTS)
    spelt = [
        relevance.words_of(authorship.own_words(text), relevance.MAX_PROMPT_WORDS)
        for _, text in said
    ]
    distinct = list({word for words in spelt for word in words})
    stem_of = {w: s[0] for w, s in zip(distinct, recall.stems(db, distinct), strict=True) if s}
    prompts = [
        (session, {stem_of[word] for word in words if word in stem_of})
        for (session, _), words in zip(said, spelt, strict=True)
        if words
    ]
    used = Counter(stem for _, stems in prompts for stem in stems)
    memories, size = recall.standing(db, project) if prompts else [], recall.size(db)
    distinctive = {stem for word, stem in stem_of.items() if not relevance.is_everyday(word, stem)}
    weight_of = {
        stem: relevance.weight(
            stem not in distinctive, (recall.frequency(db, stem), size), (count, len(prompts))
        )
        for stem, count in (used.items() if memories else ())
    }
    calls = _calls_by_prompts(db, memories, prompts, weight_of) if memories else set()
    calls |= _calls_by_commands(db, memories, {session for session, _ in prompts})
    # A word that was used once weighs nearly the same as a new one, and is better not kept.
    repeated = {toolindex.hashed(stem): count for stem, count in used.items() if count > 1}
    demand = Counter(id_ for id_, _ in calls)
    with db.transaction():
        recall.save_study(db, project, (len(prompts), len(memories)), repeated, demand)


def _calls_by_prompts(
    db: Store,
    memories: list[Row],
    prompts: list[tuple[str, set[str]]],
    weight_of: dict[str, float],
) -> set[tuple[str, str]]:
    """Return (memory, session) wherever the memory was one of a prompt's two best matches."""
    having = defaultdict(list)
    for at, said in enumerate(recall.stems(db, list(map(recall.searchable, memories)))):
        for stem in set(said):
            having[stem].append(at)
    calls, strongest = set(), max(memories, key=lambda row: relevance.strength(row, 1, 1))
    for session, stems in prompts:
        shared: defaultdict[int, float] = defaultdict(float)
        for stem in sorted(stems):
            for at in having.get(stem, ()):
                shared[at] += weight_of[stem]
        asked = sum(weight_of[stem] for stem in sorted(stems))
        least = CALLED_FOR / relevance.strength(strongest, 1, asked)  # Most share too little.
        enough = ((n, weight) for n, weight in shared.items() if weight >= least)
        ranked = sorted((relevance.strength(memories[n], w, asked), n) for n, w in enough)
        calls |= {(memories[n]["id"], session) for each, n in ranked[-2:] if each >= CALLED_FOR}
    return calls


def _calls_by_commands(db: Store, memories: list[Row], sessions: set[str]) -> set[tuple[str, str]]:
    """Return (memory, session) wherever the session ran a command that the memory is tied to."""
    tied = defaultdict(list)
    for memory in memories:
        for name in ties.commands(memory):
            tied[name].append(memory["id"])
    return {
        (id_, session)
        for session in (sessions if tied else ())
        for line in set(recall.latest_commands(db, session, COMMANDS_A_SESSION))
        for name in shell.names(line[:200])
        for id_ in tied.get(name, ())
    }
