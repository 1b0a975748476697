"""Checking memories against their repositories. The result is this machine's, so it is no change.

A memory is stale when something that it names left the trunk after it was said, and is not back.
"""

import json
import os
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from mc_hooks.base.git import GitFailed
from mc_hooks.base.locks import lock
from mc_hooks.base.project import Place
from mc_hooks.base.records import WITH_TEXT, stable_id
from mc_hooks.base.secrets import Masker
from mc_hooks.features.review import departures
from mc_hooks.features.review.departures import Departure, History, last_moves
from mc_hooks.recall import scope, study
from mc_hooks.store import changes as log
from mc_hooks.store import memories
from mc_hooks.store.db import Store
from mc_hooks.store.recall import OWN_CHECK, STAMP, Row

_TO_CHECK = f"""SELECT m.id, m.content, m.paths, m.ts, m.edited, m.branch, {STAMP} AS stamp,
        c.departures, c.stale, c.renamed
    FROM memories m LEFT JOIN checks c ON {OWN_CHECK}
    WHERE m.project_id = :project AND m.status = 'current' AND m.category != 'milestones'
    AND (:has_moved OR c.memory IS NULL)"""
"""A project's memories with their last check. `departures` is NULL if there is none."""
_SAVE = f"""REPLACE INTO checks SELECT id, ?2, ?3, ?4, ?5 FROM memories m
    WHERE id = ?1 AND {STAMP} = ?2 AND status = 'current'"""
"""It saves nothing if the memory was changed or forgotten while git was being asked."""


class _Check:
    def __init__(self, db: Store, memory: Row) -> None:
        self.memory = memory
        self.said: int = _last_said(db, memory) if memory["edited"] else memory["ts"]
        self.is_new = memory["departures"] is None
        # Each name that has left: in full as it was, and as it is now if it was renamed.
        self.departed: dict[str, tuple[str, str | None]] = json.loads(memory["departures"] or "{}")
        self.stale: str | None = None
        self.renamed: str | None = None

    @cached_property
    def named(self) -> dict[str, str]:
        """Each name and its spelling. A file that the model tied it to counts if it is alone."""
        content, tied = self.memory["content"], self.memory["paths"].splitlines()
        is_subject = len(tied) == 1 and os.path.basename(tied[0].rstrip("/")) not in content
        subject = {departures.file(tied[0]): tied[0]} if is_subject else {}
        return subject | departures.in_text(content)


def _last_said(db: Store, memory: Row) -> int:
    """To reword a memory does not vouch for what it names. To keep its text as it is does."""
    times, text = [], None
    for change in log.about(db, memories.all_ids(db, memory["id"])):
        if change.kind in WITH_TEXT:
            if change.kind == "stated" or change.data["fingerprint"] == text:
                times.append(change.ts)
            text = change.data["fingerprint"]
    return int(min(memory["ts"], max(times, default=memory["ts"])))


def advance(db: Store) -> None:
    """Check new memories, and all of a project's if its repository has moved."""
    with lock("staleness"):
        for project in projects(db):
            if places := [place for place in scope.checkouts(db, project) if place.git]:
                latest = max(places, key=lambda place: max(last_moves(place), default=0))
                with suppress(GitFailed):
                    _follow_project(db, project, latest)


def projects(db: Store) -> list[str]:
    """Return those that have a current memory."""
    sql = """SELECT id FROM projects p
        WHERE EXISTS (SELECT 1 FROM memories WHERE project_id = p.id AND status = 'current')"""
    return db.column(sql)


def vouch(db: Store, id_: str) -> None:
    """Count nothing that has left the repository so far against this memory."""
    sql = f"""REPLACE INTO checks SELECT id, {STAMP}, '{{}}', NULL, NULL FROM memories m
        WHERE id = ? AND project_id IS NOT NULL"""
    db.execute(sql, (id_,))


def _follow_project(db: Store, project: str, place: Place) -> None:
    name, moves = f"checked {project}", last_moves(place)
    cursor = log.Cursor(db, name)
    basis, tips = json.loads(db.state(name) or "[null, {}]")
    has_moved = basis != stable_id(place.git, str(moves)) or _is_a_file_back(db, project, place)
    if not has_moved and cursor.change == cursor.last_change:
        return
    rows = db.execute(_TO_CHECK, {"project": project, "has_moved": has_moved}).fetchall()
    found = [_Check(db, row) for row in rows]
    by_branch: defaultdict[str, list[_Check]] = defaultdict(list)
    for check in found:
        by_branch[check.memory["branch"] or ""].append(check)
    history = History(place)
    for branch, own in by_branch.items():
        tip = history.tip(branch)
        _trace(history, own, tip, tips.get(branch, tip))
        _judge(history, [check for check in own if check.departed], tip, db.mask)
        tips[branch] = tip if has_moved else tips.get(branch, tip)
    with db.transaction() as work:
        for check in found:
            row, result = check.memory, (json.dumps(check.departed), check.stale, check.renamed)
            if result != (row["departures"], row["stale"], row["renamed"]):
                db.execute(_SAVE, (row["id"], row["stamp"], *result))
                work.let_others_write()
        db.set_state(name, json.dumps([stable_id(place.git, str(moves)), tips]))
        cursor.move()
    if moved := [check.memory["id"] for check in found if check.renamed != check.memory["renamed"]]:
        study.retie(db, moved)


def _is_a_file_back(db: Store, project: str, place: Place) -> bool:
    """A file that is put back counts before it is committed."""
    sql = f"""SELECT departures, stale FROM checks c INDEXED BY checks_stale CROSS JOIN memories m
        WHERE stale IS NOT NULL AND {OWN_CHECK} AND m.project_id = ?"""
    return any(
        os.path.isfile(os.path.join(place.folder, departures.word_of(was)))
        for departed, reason in db.execute(sql, (project,))
        for name, (was, _) in json.loads(departed).items()
        if name.startswith("file") and f"{departures.word_of(name)} is gone" in reason
    )


def _trace(history: History, own: list[_Check], tip: str, before: str) -> None:
    """Note what left in the new commits or, for an unchecked memory, since it was said."""
    new = [check for check in own if check.is_new]
    if before != tip and (known := [check for check in own if not check.is_new]):
        try:
            _note(known, history.departures(tip, after=before), by_date=False)
        except GitFailed:  # The commit was pruned, or is another clone's.
            new = own
    if new := [check for check in new if check.named]:
        since = max(0, min(check.said for check in new))
        with suppress(GitFailed):  # A history that is too slow to read is not tried again.
            _note(new, history.departures(tip, since=since), by_date=True)


def _note(own: list[_Check], departures: list[Departure], *, by_date: bool) -> None:
    waiting: defaultdict[str, list[tuple[_Check, str]]] = defaultdict(list)
    for check in own if departures else ():
        for name in check.named:
            waiting[name].append((check, name))
            if name in check.departed and (now := check.departed[name][1]):
                waiting[now].append((check, name))
    # A name that left several times counts where it left last.
    last = {each.name: each for each in departures}
    for left in (each for each in departures if last[each.name] is each):
        for ending in _endings(left.name):
            for check, name in list(waiting.get(ending, ())):
                was, now = check.departed.get(name, (left.name, None))
                if (by_date and left.ts < check.said) or name != ending != now:
                    continue
                check.departed[name] = (left.name if name == ending else was, left.became)
                if left.became:
                    waiting[left.became].append((check, name))


def _endings(name: str) -> list[str]:
    """A memory may name a file by the end of its path."""
    parts = departures.word_of(name).split("/")
    return [name, *(departures.file("/".join(parts[start:])) for start in range(1, len(parts)))]


def _judge(history: History, own: list[_Check], tip: str, mask: Masker) -> None:
    """Say of each memory what is gone and what was renamed, and drop the names that are back."""
    if not (left := {was for check in own for was, _ in check.departed.values()}):
        return
    files = {name for name in left if name.startswith("file")}
    on_branch = set(map(departures.file, history.paths(tip)))
    endings = {ending for name in on_branch for ending in _endings(name)}
    in_code = history.mentioned(left - files, tip)
    local = history.mentioned(left - files - in_code, "HEAD")
    missing = set(map(departures.word_of, files - on_branch))
    local |= set(map(departures.file, history.are_local(missing)))
    for check in own:
        gone, renamed = [], []
        for name, (was, now) in list(check.departed.items()):
            is_ambiguous = name in endings and (name != was or not (now or "/" in name))
            if was in on_branch or was in in_code or is_ambiguous or _is_task_file(name, endings):
                del check.departed[name]
            elif was in local or name not in check.named:
                continue
            elif now and now in on_branch:
                renamed.append(f"{check.named[name]} was renamed to {departures.word_of(now)}")
            else:
                gone.append(f"{check.named[name]} is gone from the repository")
        check.stale = mask.text("; ".join(gone[:3])) or None
        check.renamed = mask.text("; ".join(renamed[:3])) or None


def _is_task_file(name: str, endings: set[str]) -> bool:
    """mise also runs the files in a folder of tasks."""
    task = departures.word_of(name).replace(":", "/")
    folders = ("mise-tasks", ".mise-tasks", "tasks") if name.startswith("script mise") else ()
    return any(departures.file(f"{folder}/{task}") in endings for folder in folders)
