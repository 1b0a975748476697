"""What a memory is, given its changes in the order of their clocks.

Each field follows its own kind of change, so changes to different fields never undo each other.
The result depends only on which changes there are, never on the order in which they arrived.
"""

from dataclasses import replace

from mc_hooks.base.records import (
    BY_HAND,
    EDITED,
    REDACTED,
    WITH_TEXT,
    Change,
    Evidence,
    Json,
    Memory,
    stable_id,
)
from mc_hooks.store.memories import Entry


def replay(id_: str, changes: list[Change]) -> tuple[list[Entry], Change | None]:
    """Work out a memory, its earlier wordings and its pin, once forgotten words are erased."""
    changes = _redated(changes)
    said = [c for c in changes if c.kind in WITH_TEXT and not is_retracted(c, changes)]
    living = [change for change in said if "content" in change.words]
    forgotten = [change.ts for change in changes if change.kind == "forgotten"]
    stated = [change for change in changes if change.kind == "stated"]
    if not stated:  # The subject is an observation, or its statement is yet to arrive.
        return [], _pin(changes)
    if not (living or (said and forgotten)):  # Every statement was retracted.
        return [], None
    current = _latest_wording(living or said)
    memory = _with_fields(id_, stated, changes)
    main = _entry(memory, current, said, living or said)
    claims = (change.data for change in changes if change.kind == "replaced")
    main.claims = {c["other"] for c in claims if c.get("fingerprint") in (None, main.fingerprint)}
    main.claims.update(stated[0].data.get("rivals", ()))
    main.entities = {name for change in living for name in change.words.get("entities", [])}
    for change in changes:
        for signature in change.words.get("signatures", []):
            main.fixes[signature] = change.data.get("observation", "")
    entries = [main, *_earlier_wordings(main, said)]
    for entry in entries:
        if entry.memory.content == REDACTED and forgotten:
            entry.memory.status, entry.memory.closed = "forgotten", max(forgotten)
    return entries, _pin(changes) if living else None


def is_retracted(change: Change, changes: list[Change]) -> bool:
    return change.kind == "stated" and any(
        other.kind == "retracted"
        and other.data["window"] == change.data.get("window")
        and change.clock < other.data["before"]
        for other in changes
    )


def lost_edits(changes: list[Change]) -> list[Change]:
    """Return each other device's last edit, if the latest edit overwrote it without seeing it."""
    edits = [change for change in changes if change.kind == "reworded" and change.words]
    if not edits or "seen" not in (last := edits[-1]).data:
        return []
    return [
        edit
        for edit in {each.device: each for each in edits}.values()
        if edit.id not in last.data["seen"] and edit.data["fingerprint"] != last.data["fingerprint"]
    ]


def evidence_in(change: Change) -> Evidence:
    if change.kind == "reworded":
        return Evidence(change.ts, EDITED, speaker=change.data.get("speaker", "user"))
    given = {name: change.data[name] for name in Evidence.__slots__ if name in change.data}
    return Evidence(ts=change.ts, quote=change.words.get("quote"), **given)


def _redated(changes: list[Change]) -> list[Change]:
    dated, latest = [], None
    for change in reversed(changes):
        dated.append(change if latest is None else replace(change, ts=min(change.ts, latest)))
        latest = dated[-1].ts if change.kind == "redated" else latest
    return dated[::-1]


def _latest_wording(said: list[Change]) -> Change:
    """An edit always changes the text. Saying an earlier wording again, later, changes it back."""
    current, last_said = said[0], said[0].ts
    for change in said:
        is_other_text = change.data["fingerprint"] != current.data["fingerprint"]
        if change.kind == "reworded":
            current, last_said = change, change.ts
        elif change.data["verified"] and change.ts > last_said:
            current, last_said = change if is_other_text else current, change.ts
    return current


def _with_fields(id_: str, stated: list[Change], changes: list[Change]) -> Memory:
    """Return the memory with every field that does not depend on its wording."""
    first = stated[0].data
    rated = [change.data for change in stated if change.data["verified"]] or [first]
    memory = Memory(
        id=id_,
        category=first["category"],
        content=REDACTED,
        scope=first["scope"],
        project_id=first.get("project_id"),
        branch=first.get("branch"),
        importance=max(each["importance"] for each in rated),
        confidence=max(each["confidence"] for each in rated),
        author=stated[0].teammate,
        authors=stated[0].teammate or "",
    )
    text, dropped = first["fingerprint"], None
    for change in changes:
        data, words = change.data, change.words
        memory.edited = change.ts if change.kind in BY_HAND else memory.edited
        match change.kind:
            case "stated":
                if data["fingerprint"] == text or change.ts > (memory.edited or 0):
                    _cue(memory, words)
                if data["verified"] and change.ts > (memory.closed or dropped or change.ts):
                    memory.closed = dropped = None
                is_users = data["verified"] and data.get("speaker") == "user"
                if is_users and change.ts > (memory.retired or change.ts):
                    memory.retired = None
            case "reworded":
                memory.confidence = 1.0
                if data["fingerprint"] != text:  # Its cues serve until a model has seen it again.
                    memory.commands = memory.paths = memory.covered = ""
                    memory.tied, text = False, data["fingerprint"]
            case "cued":
                _cue(memory, words)
            case "rescoped":
                memory.scope, dropped = data["scope"], None
                memory.project_id, memory.branch = data.get("project_id"), data.get("branch")
            case "landed" if data["branch"] == memory.branch:
                memory.scope, memory.branch, dropped = "project", None, None
            case "dropped" | "restored" if data["branch"] == memory.branch:
                dropped = change.ts if change.kind == "dropped" else None
            case "weighted":
                memory.importance = data["importance"]
            case "guarded":
                memory.guard = words.get("guard", "")
            case "closed":
                memory.closed = change.ts
            case "retired":
                memory.retired = change.ts
            case "reopened":
                memory.closed = memory.retired = dropped = None
    memory.retired = memory.retired or dropped
    memory.once = all(change.data.get("inferred") for change in stated) and not memory.edited
    return memory


def _cue(memory: Memory, words: Json) -> None:
    """Paths narrow a guard, so no model's word changes them while there is one."""
    for name in ("cues", "commands", "covered", *(() if memory.guard else ("paths",))):
        setattr(memory, name, words.get(name) or getattr(memory, name))
    memory.tied |= "commands" in words


def _entry(memory: Memory, wording: Change, said: list[Change], dating: list[Change]) -> Entry:
    """Return the memory with this wording. `said` is its evidence, and `dating` gives its time."""
    fingerprint = wording.data["fingerprint"]
    occasions: dict[object, Evidence] = {}
    for evidence in sorted(map(evidence_in, said), key=lambda e: (not e.verified, not e.quote)):
        occasions.setdefault(evidence.observation or evidence.window or evidence.ts, evidence)
    # Fixing the text of a memory that was replaced does not say that it holds again.
    counted = [c.ts for c in dating if c.data.get("verified", c.data.get("affirms"))]
    confirmations = sum(evidence.verified for evidence in occasions.values())
    memory = replace(
        memory,
        content=wording.words.get("content", REDACTED),
        once=memory.once and confirmations < 2,
        ts=max(counted or [c.ts for c in dating if c.kind == "stated"] or [wording.ts]),
        verified=bool(confirmations or memory.edited),
        confirmations=max(1, confirmations),
    )
    return Entry(memory, fingerprint, list(occasions.values()))


def _earlier_wordings(main: Entry, said: list[Change]) -> list[Entry]:
    by_text: dict[str, list[Change]] = {}
    for change in said:
        by_text.setdefault(change.data["fingerprint"], []).append(change)
    del by_text[main.fingerprint]
    entries: list[Entry] = []
    for own in by_text.values():
        taken = {main.memory.id, *(entry.memory.id for entry in entries)}
        named = (c.data["as"] for c in own if c.data.get("as", main.memory.id) not in taken)
        memory = replace(
            main.memory,
            id=next(named, "m" + stable_id(own[0].id)[-12:]),
            status="superseded",
            superseded_by=main.memory.id,
            wording_of=main.memory.id,
            edited=None,
            closed=None,
            guard="",
            cues="",
        )
        wording = next((change for change in reversed(own) if "content" in change.words), own[0])
        entry = _entry(memory, wording, own, own)
        entry.evidence = [replace(evidence, window=None) for evidence in entry.evidence]
        entries.append(entry)
    return entries


def _pin(changes: list[Change]) -> Change | None:
    ending = ("unpinned", "forgotten", "redacted")
    marks = [c for c in changes if c.kind in ("pinned", *ending) and "wording" not in c.data]
    return marks[-1] if marks and marks[-1].kind == "pinned" else None
