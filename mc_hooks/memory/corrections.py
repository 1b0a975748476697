"""The user's corrections to a memory: edit, move, close and pin. No extraction undoes them."""

from mc_hooks.base import clock
from mc_hooks.base.changes import Change
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import (
    REMEMBERED,
    SCOPES,
    Evidence,
    Memory,
    Observation,
    cited_id,
    fingerprint,
)
from mc_hooks.base.secrets import Masker
from mc_hooks.memory import statements
from mc_hooks.memory.apply import apply, record
from mc_hooks.store import capsules, memories, observations, pins, projects, summaries
from mc_hooks.store import changes as log
from mc_hooks.store.connection import Database, transaction

MAX_CHARS = 2000


def find(db: Database, id_: str) -> Memory | Observation:
    """Return the memory or observation that has this id, or had it before a merge."""
    wanted = cited_id(id_).encode("utf-8", "replace").decode()
    memory = memories.get(db, wanted) or memories.get(db, memories.main_id(db, wanted))
    if found := memory or observations.get(db, wanted):
        return found
    if (summary := summaries.get(db, wanted)) and summary.session != wanted:
        return summary.as_observation()
    raise Problem(f"there is no memory or observation with the id {id_!r}")


def living(db: Database, id_: str) -> Memory:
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
    db: Database,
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
    with transaction(db):
        memory, changes = living(db, id_), []
        if not by_user:
            check_agent_may_change(memory, guard is not None, scope == "global")
        if memory.author:
            if content is None or scope or project or importance or guard is not None:
                raise Problem(
                    f"{memory.id} is {memory.author}'s. You can state a rival with --content, "
                    "or hide it with `mc-hooks forget`."
                )
            return _state_rival(db, memory, content, by_user)
        if content is not None:
            changes.append(_rewording(db, memory, content, by_user))
        if importance and (importance != memory.importance or not memory.verified):
            changes.append(log.new(db, "weighted", memory.id, {"importance": importance}))
        if guard is not None:
            words = {"guard": Masker().text(guard).strip()}
            changes.append(log.new(db, "guarded", memory.id, words=words))
        if scope or project:
            scope = scope or "project"
            changes += _move(db, memory, scope, *_home_for(db, memory, scope, project, place))
        apply(db, changes)
        return living(db, memories.main_id(db, memory.id))


def check_agent_may_change(memory: Memory, sets_guard: bool, makes_global: bool) -> None:
    what = (
        "set a guard or change a memory that has one"
        if sets_guard or memory.guard
        else "make or change a global memory"
    )
    if sets_guard or memory.guard or makes_global or memory.scope == "global":
        raise Problem(f"only the user can {what}, with `mc-hooks edit` in a terminal of their own")


def close(db: Database, id_: str) -> Memory:
    """Mark a commitment as done."""
    memory = living(db, id_)
    if memory.category != "commitments":
        raise Problem(f"{memory.id} is one of the {memory.category}, not a commitment")
    if memory.author:
        raise Problem(f"{memory.id} is {memory.author}'s. `mc-hooks forget` hides it from you.")
    record(db, "closed", memory.id)
    return living(db, memory.id)


def reopen(db: Database, id_: str) -> Memory:
    memory = living(db, id_)
    if not memory.closed:
        raise Problem(f"{memory.id} is not a commitment that is done")
    record(db, "reopened", memory.id)
    return living(db, memory.id)


def pin(db: Database, id_: str, ttl: int | None = None) -> Memory | Observation:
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
    record(db, "pinned", item.id, {"until": clock.now() + ttl} if ttl else {})
    return item


def unpin(db: Database, id_: str) -> bool:
    """Returns whether it was pinned."""
    item = find(db, id_)
    if was_pinned := item.id in pins.active(db):
        record(db, "unpinned", item.id)
    return was_pinned


def _state_rival(db: Database, theirs: Memory, content: str, by_user: bool) -> Memory:
    item = {"content": _wording(content), "scope": "project", "importance": theirs.importance}
    evidence = Evidence(clock.now(), REMEMBERED, speaker="user" if by_user else "assistant")
    own = statements.keep(db, theirs.category, item, evidence, theirs.project_id, None)
    assert own  # No tombstone holds back what is saved on purpose.
    if fingerprint(own.content) != fingerprint(theirs.content):
        statements.replace(db, own.id, theirs.id)
    return own


def _wording(content: str) -> str:
    content = Masker().text(content).strip()
    if not 0 < len(content) <= MAX_CHARS:
        raise Problem(
            f"a memory needs 1 to {MAX_CHARS:,} characters; `mc-hooks forget` removes one"
        )
    return content


def _rewording(db: Database, memory: Memory, content: str, by_user: bool) -> Change:
    content = _wording(content)
    data = {"fingerprint": fingerprint(content), "affirms": memory.status == "current"}
    data |= {} if by_user else {"speaker": "assistant"}
    ts = max(clock.now(), memory.ts + 1)
    return log.new(db, "reworded", memory.id, data, {"content": content}, ts=ts)


def _move(
    db: Database, memory: Memory, scope: str, project: str | None, branch: str | None
) -> list[Change]:
    stays = (project, branch) == (memory.project_id, memory.branch)
    if stays and memory.verified and not memory.retired:
        return []
    home = {"scope": scope, "project_id": project, "branch": branch}
    changes = [log.new(db, "rescoped", memory.id, {k: v for k, v in home.items() if v})]
    # A memory that says the same there becomes a rival, not a part, so that the move can be undone.
    for wording in [] if stays else memories.wordings(db, memory.id):
        for other in memories.saying(db, wording.content):
            is_there = (other.project_id, other.branch) == (project, branch)
            if is_there and other.status != "forgotten":
                pair = [memory.id, other.wording_of or other.id]
                narrows = SCOPES.index(memory.scope) < SCOPES.index(scope)
                claimant, replaced = pair[::-1] if narrows else pair
                changes.append(log.new(db, "replaced", claimant, {"other": replaced}))
    return changes


def _home_for(
    db: Database, memory: Memory, scope: str, project: str | None, place: Place | None
) -> tuple[str | None, str | None]:
    """Return the project and branch for a scope. If none is given, the memory's last one counts."""
    if scope == "global":
        if project:
            raise Problem("a global memory belongs to no project")
        return None, None
    past = [change.data for change in reversed(log.about(db, memories.all_ids(db, memory.id)))]
    former = [data["project_id"] for data in past if "project_id" in data]
    former += [capsules.project_of(db, data.get("session", "")) for data in past]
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
