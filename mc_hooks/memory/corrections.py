"""The user's corrections: edit, move, retire and pin a memory, and merge or rename a project."""

import os
from dataclasses import replace

from mc_hooks.base import clock, warnings
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import one_line
from mc_hooks.base.project import Place
from mc_hooks.base.records import (
    BY_HAND,
    REMEMBERED,
    SCOPES,
    Change,
    Evidence,
    Memory,
    Observation,
    cited_id,
    fingerprint,
)
from mc_hooks.memory import statements
from mc_hooks.memory.apply import apply, catch_up, record
from mc_hooks.recall import guards
from mc_hooks.store import changes as log
from mc_hooks.store import memories, news, observations, projects, sessions
from mc_hooks.store.db import Store

MAX_CHARS = 2000
MAX_NAME_CHARS = 100
_UNDOABLE = (*BY_HAND, "pinned", "unpinned", "closed", "retired", "replaced", "redated")


def find(db: Store, id_: str, *, exact: bool = False) -> Memory | Observation:
    """Return the memory or observation with this id, which may be short or from before a merge."""
    wanted = cited_id(id_).encode("utf-8", "replace").decode()
    memory = memories.get(db, wanted) or memories.get(db, memories.main_id(db, wanted))
    if found := memory or observations.get(db, wanted):
        return found
    if (summary := sessions.summary(db, wanted)) and summary.session != wanted:
        return summary.as_observation()
    if len(fitting := [] if exact else news.ids_starting_with(db, wanted)) > 1:
        raise Problem(f"several ids start with {wanted}: {', '.join(fitting[:5])}")
    if fitting:
        return find(db, fitting[0])
    raise Problem(f"there is no memory or observation with the id {id_!r}")


def living(db: Store, id_: str) -> Memory:
    """Return a memory that can be changed, or say why it cannot."""
    memory = find(db, id_)
    if not isinstance(memory, Memory):
        raise Problem(f"{memory.id} is an observation, which can be forgotten but not changed")
    if memory.status == "forgotten":
        raise Problem(f"{memory.id} is forgotten")
    if memory.wording_of:
        raise Problem(f"{memory.id} is an earlier wording. Change {memory.wording_of} instead.")
    return memory


def edit(
    db: Store,
    id_: str,
    *,
    content: str | None = None,
    scope: str | None = None,
    project: str | None = None,
    importance: int | None = None,
    guard: str | None = None,
    place: Place | None = None,
    by_user: bool = True,
) -> Memory:
    """Change the given fields and no others. `place` is where a narrower scope applies."""
    with db.transaction():
        memory, changes = living(db, id_), []
        if not by_user:
            check_agent_may_change(memory, guard is not None, scope == "global")
        if memory.author:
            if content is None or scope or project or importance or guard is not None:
                raise Problem(
                    f"{memory.id} is {memory.author}'s. You can state a rival with --content, "
                    "or hide it with `mc-hooks retire`."
                )
            return _state_rival(db, memory, content, by_user)
        if content is not None:
            changes += _rewording(db, memory, content, by_user)
        if importance and (importance != memory.importance or not memory.verified):
            changes.append(log.new(db, "weighted", memory.id, {"importance": importance}))
        if guard is not None:
            if db.mask.text(guard) != guard:
                raise Problem("that guard holds a secret. Put * in the secret's place.")
            words = {"guard": guards.checked(guard)}
            changes.append(log.new(db, "guarded", memory.id, words=words))
        if scope or project:
            scope = scope or "project"
            changes += _move(db, memory, scope, *_home_for(db, memory, scope, project, place))
        apply(db, changes)
        for claim in (change for change in changes if change.kind == "replaced"):
            one, other = living(db, claim.subject), living(db, claim.data["other"])
            for heir, old in ((one, other), (other, one)):
                if old.superseded_by == heir.id:
                    inherit(db, heir, old, by_user=by_user)
        return living(db, memories.main_id(db, memory.id))


def settle(db: Store, winner: Memory, loser: Memory) -> str:
    """The user says that one of two memories holds. Returns the id of their own that says so."""
    with db.transaction():
        if winner.author or not winner.verified or winner.ts <= loser.ts:
            winner = edit(db, winner.id, content=winner.content)  # That counts as saying it now.
        statements.replace(db, winner.id, loser.id)
        inherit(db, winner, loser)
        return winner.id


def inherit(db: Store, heir: Memory, old: Memory, *, by_user: bool = True) -> None:
    """What replaces a memory on purpose takes its pin, and its guard unless it has one."""
    if old.guard and not by_user:
        check_agent_may_change(old, sets_guard=True, makes_global=False)
    last = {change.kind: change for change in memories.history(db, old.id)}
    if old.guard and not heir.guard:
        record(db, "guarded", heir.id, last["guarded"].data, last["guarded"].words)
    if old.id in (pinned := memories.pinned(db)) and heir.id not in pinned:
        record(db, "pinned", heir.id, last["pinned"].data)


def check_agent_may_change(memory: Memory, sets_guard: bool, makes_global: bool) -> None:
    what = (
        "set a guard or change a memory that has one"
        if sets_guard or memory.guard
        else "make or change a global memory"
    )
    if sets_guard or memory.guard or makes_global or memory.scope == "global":
        raise Problem(f"only the user can {what}, with `mc-hooks edit` in a terminal of their own")


def close(db: Store, id_: str) -> Memory:
    """Mark a commitment as done."""
    memory = living(db, id_)
    if memory.category != "commitments":
        raise Problem(f"{memory.id} is one of the {memory.category}, not a commitment")
    if memory.author:
        raise Problem(f"{memory.id} is {memory.author}'s. `mc-hooks retire` hides it from you.")
    if memory.status != "done":
        record(db, "closed", memory.id)
    return living(db, memory.id)


def retire(db: Store, id_: str, *, by_user: bool = True) -> Memory:
    """Stop recalling a memory, until it is reopened or the user says it again."""
    memory = living(db, id_)
    if memory.guard and not by_user:
        raise Problem(f"{memory.id} has a guard, so only the user can retire it")
    if not memory.retired:
        record(db, "retired", memory.id)
    return living(db, memory.id)


def reopen(db: Store, id_: str) -> Memory:
    """Bring a memory back. Whatever had replaced it stays too."""
    memory = living(db, id_)
    if memory.status == "current":
        raise Problem(f"{memory.id} is not done, retired or superseded")
    if memory.author and not memory.retired:
        raise Problem(f"{memory.id} is {memory.author}'s, and {memory.superseded_by} stands for it")
    record(db, "reopened", memory.id)
    return living(db, memory.id)


def pin(db: Store, id_: str, ttl: int | None = None) -> Memory | Observation:
    """Put an item first in search and in a session's opening, for `ttl` ms or for good."""
    item = find(db, id_)
    if item.redacted if isinstance(item, Observation) else item.status == "forgotten":
        raise Problem(f"{item.id} is forgotten")
    if isinstance(item, Memory) and item.status != "current":
        raise Problem(f"{item.id} is {item.status}, so it is never recalled")
    if isinstance(item, Memory) and not item.verified:
        raise Problem(
            f"{item.id} is unverified, so it is never recalled. Confirm it with `mc-hooks edit`."
        )
    if ttl or not memories.is_pinned_for_good(db, item.id):
        record(db, "pinned", item.id, {"until": clock.now() + ttl} if ttl else {})
    return item


def unpin(db: Store, id_: str) -> bool:
    """Returns whether it was pinned."""
    item = find(db, id_)
    if was_pinned := item.id in memories.pinned(db):
        record(db, "unpinned", item.id)
    return was_pinned


def can_undo(changes: list[Change]) -> bool:
    return bool(changes) and all(change.kind in _UNDOABLE for change in changes)


def undo(db: Store, changes: list[Change]) -> None:
    """Let these changes count for nothing. Whatever was done since then stands."""
    if not can_undo(changes):
        raise Problem("that cannot be undone")
    counting = {change.id for change in log.about(db, (each.subject for each in changes))}
    for change in (each for each in changes if each.id in counting):
        for subject in filter(None, (change.subject, change.data.get("other"))):
            record(db, "undone", subject, {"change": change.id})


def _state_rival(db: Store, theirs: Memory, content: str, by_user: bool) -> Memory:
    item = {"content": _wording(db, content), "scope": "project", "importance": theirs.importance}
    evidence = Evidence(clock.now(), REMEMBERED, speaker="user" if by_user else "assistant")
    own = statements.keep(db, theirs.category, item, evidence, theirs.project_id, None)
    assert own  # No tombstone holds back what is saved on purpose.
    if fingerprint(own.content) != fingerprint(theirs.content):
        statements.replace(db, own.id, theirs.id)
    return own


def _wording(db: Store, content: str) -> str:
    content = db.mask.text(content).strip()
    if not 0 < len(content) <= MAX_CHARS:
        raise Problem(
            f"a memory needs 1 to {MAX_CHARS:,} characters; `mc-hooks retire` removes one"
        )
    return content


def _rewording(db: Store, memory: Memory, content: str, by_user: bool) -> list[Change]:
    """Another memory with the new text is a rival while both say it, so the edit can be undone."""
    content, ids = _wording(db, content), memories.all_ids(db, memory.id)
    text, seen = {"fingerprint": fingerprint(content)}, log.about(db, ids, "reworded")
    data = text | {"affirms": memory.status == "current", "seen": [each.id for each in seen]}
    if memory.verified and fingerprint(content) == fingerprint(memory.content):
        data["speaker"] = memories.origin_of(db, memory.id)  # To keep it is not to have said it.
    elif not by_user:
        data["speaker"] = "assistant"
    ts = max(clock.now(), memory.ts + 1)
    edited = log.new(db, "reworded", memory.id, data, {"content": content}, ts=ts)
    claims = (
        log.new(db, "replaced", memory.id, text | {"other": twin})
        for twin in _saying_in(db, memory, content, (memory.project_id, memory.branch))
        if twin not in ids
    )
    return [edited, *(replace(claim, clock=edited.clock + 1) for claim in claims)]


def _saying_in(
    db: Store, memory: Memory, content: str, home: tuple[str | None, str | None]
) -> list[str]:
    """Return the memories of one project and branch that it would duplicate with this text."""
    return [
        other.wording_of or other.id
        for other in memories.saying(db, content)
        if (other.project_id, other.branch) == home and other.status != "forgotten"
        if not memories.are_apart(db, memory.id, other.id)
    ]


def _move(
    db: Store, memory: Memory, scope: str, project: str | None, branch: str | None
) -> list[Change]:
    stays = (project, branch) == (memory.project_id, memory.branch)
    if stays and memory.verified and not memory.retired:
        return []
    home = {"scope": scope, "project_id": project, "branch": branch}
    changes = [log.new(db, "rescoped", memory.id, {k: v for k, v in home.items() if v})]
    # A memory that says the same there becomes a rival, not a part, so that the move can be undone.
    for wording in [] if stays else memories.wordings(db, memory.id):
        for other in _saying_in(db, memory, wording.content, (project, branch)):
            narrows = SCOPES.index(memory.scope) < SCOPES.index(scope)
            claimant, replaced = (other, memory.id) if narrows else (memory.id, other)
            changes.append(log.new(db, "replaced", claimant, {"other": replaced}))
    return changes


def _home_for(
    db: Store, memory: Memory, scope: str, project: str | None, place: Place | None
) -> tuple[str | None, str | None]:
    """Return the project and branch for a scope. If none is given, the memory's last one counts."""
    if scope == "global":
        if project:
            raise Problem("a global memory belongs to no project")
        return None, None
    past = [change.data for change in reversed(memories.history(db, memory.id))]
    former = [data["project_id"] for data in past if "project_id" in data]
    former += [sessions.project_of(db, data.get("session", "")) for data in past]
    origin = projects.canonical(db, next(filter(None, former), None))
    is_known = place and (place.git or projects.find(db, place) or not origin)
    project = (
        project
        or memory.project_id
        or (projects.register(db, place) if place and is_known else origin)
    )
    if not project:
        raise Problem(f"{memory.id} came from no project. Name one with `mc-hooks edit --project`.")
    if scope == "project":
        return project, None
    here = place.branch if place and projects.find(db, place) == project else None
    branches = (data.get("branch") for data in past if "scope" in data)
    if not (branch := memory.branch or here or next(filter(None, branches), None)):
        raise Problem("branch scope needs a branch: run `mc-hooks edit` on one, in that project")
    return project, branch


def _project_meant(db: Store, given: str) -> str:
    """The project with this id, name or folder. A folder need not have been seen yet."""
    if found := projects.find_named(db, given):
        return found
    folder = os.path.expanduser(given)
    if given and (os.path.isdir(folder) or projects.why_held_back(db, Place(folder))):
        return projects.register(db, Place(folder))
    raise Problem(
        f"{given!r} is not the folder, id or name of exactly one project. "
        "`mc-hooks projects` lists them."
    )


def merge_projects(db: Store, one: str, into: str) -> str:
    """Make `one` part of `into`, whose name stays. Returns the id of the whole."""
    with db.transaction():
        gone, kept = _project_meant(db, one), _project_meant(db, into)
        if (gone := projects.canonical(db, gone) or gone) == kept:
            raise Problem(f"{one} and {into} are one project already")
        record(db, "named", kept, {"chosen": True}, {"name": projects.name_of(db, kept)})
        whole = projects.merge(db, kept, gone)
    catch_up(db)
    warnings.clear(warnings.HELD)
    return whole


def rename_project(db: Store, given: str, name: str) -> str:
    """Returns the project's id. Its earlier names still find it, until another project has one."""
    if len(name) > MAX_NAME_CHARS:
        raise Problem(f"a project's name has at most {MAX_NAME_CHARS} characters")
    name = one_line(db.mask.text(name), MAX_NAME_CHARS)
    if not name or not name.isprintable() or projects.is_path(name):
        raise Problem(f"{name!r} is no name: give plain text that does not look like a path")
    with db.transaction():
        project = _project_meant(db, given)
        if any(row["name"] == name and row["id"] != project for row in projects.overview(db)):
            raise Problem(
                f"another project is called {name}. `mc-hooks projects merge` joins them."
            )
        record(db, "named", project, {"chosen": True}, {"name": name})
    return project
