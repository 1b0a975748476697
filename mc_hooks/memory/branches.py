"""A merged branch's memories become the project's, and those of a dropped branch retire."""

import json
import re
from contextlib import suppress
from functools import cached_property

from mc_hooks.base import git
from mc_hooks.base.git import GitFailed
from mc_hooks.base.project import Place
from mc_hooks.base.records import stable_id
from mc_hooks.memory.apply import receive
from mc_hooks.store import changes as log
from mc_hooks.store import memories, projects
from mc_hooks.store.db import Store

_MERGED_SHARE, _DROPPED_SHARE = 0.9, 0.3
"""Of a branch's changed lines, the share that the trunk has gained. Resolving conflicts changes a
few, and other work may happen to make a few of the same changes."""


class Checkout:
    """A repository on this machine. Its methods raise GitFailed where git cannot tell."""

    def __init__(self, place: Place) -> None:
        self._place = place
        listed = self._git("for-each-ref", "--format=%(refname) %(objectname)")
        self.refs = dict(line.split(" ") for line in listed.split("\n")[:-1])
        self.trunks = sorted({self.refs[ref] for ref in place.trunk_refs() if ref in self.refs})

    def last_commit(self, branch: str, seen: str | None) -> str | None:
        """Return where the branch's own work ended. `seen` is the answer from an earlier look."""
        if tip := self.refs.get(f"refs/heads/{branch}"):
            if tip == seen or not self._is_on_trunk(tip):
                return tip
            # Git calls a branch with no commits of its own merged, although its work has not begun.
            reasons = self._git(
                "log", "--walk-reflogs", "--format=%gs", f"refs/heads/{branch}", "--"
            )
            return tip if seen or re.search("^commit", reasons, re.MULTILINE) else None
        left_at = self._commits_made.get(branch)
        if seen and left_at and seen != left_at and self._contains(seen, left_at):
            return seen  # The work went on in a worktree that is gone.
        return left_at or seen

    def fate(self, branch: str, tip: str) -> str | None:
        """Return `landed` or `dropped`, or None while it is alive or if that cannot be told."""
        if not self.trunks:
            return None
        share = max(self._share_in(trunk, tip) for trunk in self.trunks)
        if share >= _MERGED_SHARE:
            return "landed"
        is_kept = self._git(
            "for-each-ref", "--count=1", f"--contains={tip}", "refs/heads", "refs/remotes"
        )
        is_kept = is_kept or self.refs.get(f"refs/heads/{branch}", "")
        return "dropped" if share <= _DROPPED_SHARE and not is_kept else None

    @cached_property
    def _commits_made(self) -> dict[str, str]:
        """Where each branch that was committed to here stood when it was last left."""
        entries = self._git("log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--").split("\n")
        tips, before, worked, has_commits = {}, "", set(), False
        for commit, _, reason in (entry.partition(" ") for entry in reversed(entries)):
            if moved := re.match(r"checkout: moving from ([^ ]+) to ", reason):
                if has_commits or moved[1] in worked:
                    worked.add(moved[1])
                    tips[moved[1]] = before
                has_commits = False
            has_commits |= reason.startswith("commit")
            before = commit
        return tips

    def _share_in(self, trunk: str, tip: str) -> float:
        """Comparing lines finds merges that were squashed or rebased, whose commits are new."""
        base = self._git("merge-base", trunk, tip).strip()
        if base == tip:
            return 1
        plain = ("--unified=0", "--no-renames", "--full-index")
        if not (own := _changed_lines(self._git("diff", *plain, base, tip))):
            return 0
        names = self._git("diff", "--name-only", "--no-renames", "-z", base, tip).split("\0")
        paths = [f":(literal){name}" for name in names[:-1]] if len(names) < 500 else []
        gained = self._git("log", "--patch", "--format=", *plain, f"{base}..{trunk}", "--", *paths)
        return len(own & _changed_lines(gained)) / len(own)

    def _is_on_trunk(self, commit: str) -> bool:
        return any(self._contains(trunk, commit) for trunk in self.trunks)

    def _contains(self, later: str, commit: str) -> bool:
        return not self._git("rev-list", "--max-count=1", commit, f"^{later}", "--")

    def _git(self, *arguments: str) -> str:
        return git.text(self._place.git, *arguments)


def _changed_lines(patch: str) -> set[tuple[str, str]]:
    """Return each file and changed line. A file with no such line counts by its new content."""
    found = set()
    for part in re.split(r"^diff --git ", patch, flags=re.MULTILINE)[1:]:
        name, _, rest = part.partition("\n")
        lines = re.findall(r"^[+-].*\w.*", rest.partition("\n@@")[2], re.MULTILINE)
        found |= {(name, line) for line in lines or re.findall(r"\.\.(\w{40,})", rest)}
    return found


def advance(db: Store) -> None:
    """Look at what became of each branch that has memories."""
    by_project: dict[str, list[str]] = {}
    for project, branch in memories.branches(db):
        by_project.setdefault(project, []).append(branch)
    for project, names in by_project.items():
        places = [place for place in map(Place, projects.folders(db, project)) if place.git]
        checkouts = {}
        for place in {place.git: place for place in places}.values():
            with suppress(GitFailed):
                checkouts[place.git] = Checkout(place)
        for branch in names:
            fates = {_fate(db, checkout, at, branch) for at, checkout in checkouts.items()}
            if any(place.branch == branch for place in places):
                fates &= {"restored"}  # Work on it goes on.
            _move_memories(db, project, branch, fates)


def _fate(db: Store, checkout: Checkout, git_folder: str, branch: str) -> str | None:
    """Git is asked again only when the branch or the trunk has moved."""
    name = f"branch {stable_id(git_folder)} {branch}"
    tip, basis, fate = json.loads(db.state(name) or "[null, null, null]")
    own = [commit for ref, commit in checkout.refs.items() if ref.endswith(f"/{branch}")]
    if basis != (now := stable_id(*own, "", *checkout.trunks)):
        was_dropped = fate == "dropped"
        try:
            tip = checkout.last_commit(branch, tip)
            fate = (checkout.fate(branch, tip) or "alive") if tip else "alive" if own else None
        except GitFailed:  # Git has pruned the commits, say.
            fate = None
        db.set_state(name, json.dumps([tip, now, fate]))
        if was_dropped and fate == "alive":
            return "restored"
    return str(fate) if fate else None


def _move_memories(db: Store, project: str, branch: str, fates: set[str | None]) -> None:
    own = memories.of_branch(db, project, branch) if fates - {"alive", None} else []
    if "landed" in fates:
        changes = [log.new(db, "landed", memory.id, {"branch": branch}) for memory in own]
    elif "restored" in fates:
        changes = [log.new(db, "restored", m.id, {"branch": branch}) for m in own if m.retired]
    else:
        retiring = [memory for memory in own if not memory.retired and "alive" not in fates]
        changes = [log.new(db, "dropped", memory.id, {"branch": branch}) for memory in retiring]
    if changes:
        receive(db, changes)
