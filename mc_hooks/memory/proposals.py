"""The guards that a model proposes. A proposal holds nothing until the user makes it the guard."""

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import REDACTED, Memory
from mc_hooks.base.secrets import MASK
from mc_hooks.memory.apply import record
from mc_hooks.recall import guards
from mc_hooks.store import changes, memories
from mc_hooks.store.db import Store

_MAX_CHARS = 200


def propose(db: Store, rule: Memory, text: str) -> None:
    """Keep a proposal that could work, unless the user has decided on this rule's guard before."""
    try:
        text = guards.checked(text)
    except Problem:
        return
    has_gap = REDACTED in text.lower() or MASK in text  # No command would match it.
    is_usable = 0 < len(text) <= _MAX_CHARS and text.isprintable() and not has_gap
    is_decided = memories.history(db, rule.id, "guarded")
    if is_usable and not is_decided and of(db, [rule]).get(rule.id) != text:
        record(db, "cued", rule.id, words={"guard": text})


def of(db: Store, among: list[Memory]) -> dict[str, str]:
    """Return the open proposal of each of these memories that has one."""
    rules = {m.id for m in among if m.category == "preferences" and not (m.author or m.guard)}
    found = {}
    for change in changes.about(db, rules):
        if change.kind == "cued" and "guard" in change.words:
            found[change.subject] = change.words["guard"]
        elif change.kind == "guarded":
            found.pop(change.subject, None)
    return found
