"""Windows that ran together could not see each other's memories. This compares the related ones."""

from collections import Counter, defaultdict

from mc_hooks.base import errorlog, words
from mc_hooks.base.records import Memory
from mc_hooks.learn import cutting, outcome, prompt, reply
from mc_hooks.learn.backends.protocol import Request
from mc_hooks.learn.excerpt import listing
from mc_hooks.memory import statements
from mc_hooks.store import memories
from mc_hooks.store.db import Store

_NEAREST = 4
_MOST_COMPARED = 200
"""How many others one memory is compared with, so that the work grows linearly."""
_STEM_CHARS = 5


def groups(db: Store, waiting: list[Memory]) -> list[list[Memory]]:
    """Related memories from different windows, in groups that each fit one call.

    A group holds one project's memories and global ones. No memory of a project is sent twice.
    """
    current = [memory for memory in waiting if memory.status == "current" and memory.verified]
    windows = {m.id: {each.window for each in memories.evidence_of(db, m.id)} for m in current}
    found: list[list[Memory]] = []
    for project in dict.fromkeys(memory.project_id for memory in current):
        pool = [memory for memory in current if memory.project_id in (project, None)]
        pairs = _related_pairs(pool, windows, project)
        found += [
            sorted(group, key=lambda m: m.ts)
            for group in _pack(pool, pairs, cutting.window_chars(db.settings))
        ]
    return found


def _related_pairs(
    pool: list[Memory], windows: dict[str, set[str | None]], project: str | None
) -> list[tuple[int, int]]:
    """Each of the project's memories with its nearest others, as positions, the closest first."""
    stems = [
        {term[:_STEM_CHARS] for term in words.terms(f"{memory.content} {memory.cues}")}
        for memory in pool
    ]
    holders = defaultdict(list)
    for position, own in enumerate(stems):
        for stem in own:
            holders[stem].append(position)
    scored = []
    for position, memory in enumerate(pool):
        if memory.project_id != project:
            continue
        shared: Counter[int] = Counter()
        for stem in sorted(stems[position], key=lambda stem: (len(holders[stem]), stem)):
            if len(shared) < _MOST_COMPARED:  # The rarest words come first, and count most.
                weight = len(pool) // len(holders[stem])
                shared.update(dict.fromkeys(holders[stem][:_MOST_COMPARED], weight))
        unseen = [
            (-weight, position, other)
            for other, weight in shared.most_common()
            if windows[memory.id].isdisjoint(windows[pool[other].id])
        ]
        scored += unseen[:_NEAREST]
    return [(one, other) for _, one, other in sorted(scored)]


def _pack(pool: list[Memory], pairs: list[tuple[int, int]], room: int) -> list[list[Memory]]:
    """Join the pairs into clusters as far as a call has room, then fill calls with the clusters."""
    sizes = [len(listing([memory])) for memory in pool]

    def fit(*clusters: list[int]) -> bool:
        return sum(sizes[each] for cluster in clusters for each in cluster) <= room

    cluster_of = [[position] for position in range(len(pool))]
    for one, other in pairs:
        kept, joining = cluster_of[one], cluster_of[other]
        if kept is not joining and fit(kept, joining):
            kept += joining
            for position in joining:
                cluster_of[position] = kept
    calls: list[list[int]] = []
    for cluster in {id(each): each for each in cluster_of if len(each) > 1}.values():
        if not calls or not fit(calls[-1], cluster):
            calls.append([])
        calls[-1] += cluster
    return [[pool[position] for position in call] for call in calls]


def request(group: list[Memory]) -> Request:
    text = f"{prompt.bundled('reconcile.md')}\n\n{prompt.sections(known=listing(group))}"
    return Request(text, reply.for_request())


def apply(db: Store, group: list[Memory], answer: str) -> None:
    """Note the rivals that a reply names. Their event times then decide between them."""
    living = [memory for memory in group if memories.get(db, memory.id)]
    if (extraction := reply.parse_extraction(answer)) is None:
        errorlog.record("a reply that compares new memories was unreadable, so all stay current")
    for _, item in outcome.items_of(extraction or {}):
        others = outcome.replaced_ids(item, living)
        meant = {m.id for m in memories.saying(db, item["content"])}
        for memory in (m for m in living if m.id in meant or m.content in item["content"]):
            for other in others if memory not in others else ():
                statements.replace(db, memory.id, other.id)
