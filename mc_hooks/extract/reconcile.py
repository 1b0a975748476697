"""Windows that ran together could not see each other's memories. This compares the related ones."""

from mc_hooks.base.records import Memory
from mc_hooks.extract import learn, prompt, reply, schema
from mc_hooks.extract.excerpt import listing
from mc_hooks.llm.protocol import Request
from mc_hooks.recall import relevance
from mc_hooks.store import memories
from mc_hooks.store.connection import Database

GROUP_SIZE = 80
_NEAREST = 4


def groups(db: Database, waiting: list[Memory]) -> list[list[Memory]]:
    """Each waiting memory with its nearest others, in groups that hold one project's memories."""
    found: dict[str | None, list[dict[str, Memory]]] = {}
    for memory in (m for m in waiting if m.status == "current" and m.verified):
        siblings = {
            sibling.id
            for evidence in memories.evidence_of(db, memory.id)
            for sibling in memories.from_window(db, evidence.window or "")
        }
        rows = relevance.related(db, memory.project_id, memory.content)
        ids = [row["id"] for row in rows if row["id"] not in siblings][:_NEAREST]
        if near := [other for id_ in ids if (other := memories.get(db, id_))]:
            batches = found.setdefault(memory.project_id, [{}])
            if len(batches[-1]) >= GROUP_SIZE:
                batches.append({})
            batches[-1] |= {each.id: each for each in (memory, *near)}
    return [sorted(b.values(), key=lambda m: m.ts) for batches in found.values() for b in batches]


def request(group: list[Memory]) -> Request:
    text = f"{prompt.bundled('reconcile.md')}\n\n{prompt.sections(known=listing(group))}"
    return Request(text, schema.for_request())


def apply(db: Database, group: list[Memory], answer: str) -> None:
    """Note the rivals that a reply names. Their event times then decide between them."""
    living = [memory for memory in group if memories.get(db, memory.id)]
    for _, item in learn.items_of(reply.parse_extraction(answer) or {}):
        others = learn.replaced_ids(item, living)
        meant = {m.id for m in memories.saying(db, item["content"])}
        for memory in (m for m in living if m.id in meant or m.content in item["content"]):
            for other in others if memory not in others else ():
                memories.add_rival(db, memory.id, other.id)
