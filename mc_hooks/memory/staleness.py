"""Checking memories against their repositories. The result is this machine's, so it is no change.

A memory is stale when something that it names left the trunk after it was said, and is not back.
"""

import json
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from mc_hooks.base import names
from mc_hooks.base.checkout import GitFailed
from mc_hooks.base.departures import Departure, History, last_moves
from mc_hooks.base.locks import lock
from mc_hooks.base.project import Place
from mc_hooks.base.records import stable_id
from mc_hooks.base.secrets import Masker
from mc_hooks.recall import scope, study
from mc_hooks.store import changes as log
from mc_hooks.store import checks, state
from mc_hooks.store.connection import Database, transaction
from mc_hooks.store.recall import Row


@dataclass
class _Check:
    memory: Row
    named: dict[str, str]
    """Each name, and how the memory spells it."""
    departed: dict[str, tuple[str, str | None]]
    """Each name that has left: in full as it was, and as it is now if it was renamed."""


def follow(db: Database) -> None:
    """Check new memories, and all of a project's if its repository has moved."""
    with lock("staleness"):
        for project in checks.projects(db):
            if places := [place for place in scope.checkouts(db, project) if place.git]:
                latest = max(places, key=lambda place: max(last_moves(place), default=0))
                with suppress(GitFailed):
                    _follow_project(db, project, latest)


def _follow_project(db: Database, project: str, place: Place) -> None:
    name, position, moves = f"checked {project}", log.position(db), last_moves(place)
    basis, checked_to, tips = json.loads(state.get(db, name) or "[null, null, {}]")
    has_moved = basis != stable_id(place.git, str(moves)) or _is_a_file_back(db, project, place)
    if not has_moved and checked_to == position:
        return
    by_branch: defaultdict[str | None, list[_Check]] = defaultdict(list)
    found: list[tuple[_Check, str | None, str | None]] = []
    for row in checks.to_check(db, project, only_new=not has_moved):
        check = _Check(row, _named_by(row), json.loads(row["departures"] or "{}"))
        if check.named:
            by_branch[row["branch"]].append(check)
        else:
            found.append((check, None, None))
    history = History(place)
    for branch, own in by_branch.items():
        tip = history.tip(branch)
        _trace(history, own, tip, tips.get(branch or ""))
        found += _judge(history, own, tip)
        tips[branch or ""] = tip if has_moved else tips.get(branch or "", tip)
    with transaction(db) as work:
        for check, stale, renamed in found:
            row, departed = check.memory, json.dumps(check.departed)
            if (row["departures"], row["stale"], row["renamed"]) != (departed, stale, renamed):
                checks.save(db, row, departed, stale, renamed)
                work.let_others_write()
        state.put(db, name, json.dumps([stable_id(place.git, str(moves)), position, tips]))
    if moved := [c.memory["id"] for c, _, renamed in found if renamed != c.memory["renamed"]]:
        study.retie(db, moved)


def _is_a_file_back(db: Database, project: str, place: Place) -> bool:
    """A file that is put back counts before it is committed."""
    departed = (json.loads(each).values() for each in checks.departures(db, project))
    gone = (was for each in departed for was, now in each if not now and was.startswith("file"))
    return any(os.path.isfile(os.path.join(place.root, names.word_of(was))) for was in gone)


def _named_by(memory: Row) -> dict[str, str]:
    """Of the files that the model tied it to, only a single one is surely its subject."""
    tied = memory["paths"].splitlines()
    subject = {names.file(tied[0]): tied[0]} if len(tied) == 1 else {}
    in_text = names.in_text(memory["content"])
    return (
        in_text if subject and os.path.basename(tied[0]) in memory["content"] else subject | in_text
    )


def _trace(history: History, own: list[_Check], tip: str, before: str | None) -> None:
    """Follow checked memories through the new commits, and others through those since their day."""
    new = [check for check in own if check.memory["departures"] is None]
    if (known := [c for c in own if c.memory["departures"] is not None]) and before != tip:
        try:
            _note(known, history.departures(tip, after=before or tip), by_date=False)
        except GitFailed:  # The commit was pruned, or is another clone's.
            new = own
    with suppress(GitFailed):  # A history that is too slow to read is not tried again.
        if new:
            since = max(0, min(check.memory["ts"] for check in new))
            _note(new, history.departures(tip, since=since), by_date=True)


def _note(own: list[_Check], departures: list[Departure], *, by_date: bool) -> None:
    waiting: defaultdict[str, list[tuple[_Check, str]]] = defaultdict(list)
    for check in own:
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
                if (by_date and left.ts < check.memory["ts"]) or name != ending != now:
                    continue
                check.departed[name] = (left.name if name == ending else was, left.became)
                if left.became:
                    waiting[left.became].append((check, name))


def _endings(name: str) -> list[str]:
    """A memory may name a file by the end of its path."""
    parts = names.word_of(name).split("/")
    return [name, *(names.file("/".join(parts[start:])) for start in range(1, len(parts)))]


def _judge(
    history: History, own: list[_Check], tip: str
) -> list[tuple[_Check, str | None, str | None]]:
    """Return each check with why its memory is stale, and what was renamed."""
    left = {was for check in own for was, _ in check.departed.values()}
    if not left:
        return [(check, None, None) for check in own]
    files = {name for name in left if name.startswith("file")}
    on_branch = set(map(names.file, history.paths(tip)))
    endings = {ending for name in on_branch for ending in _endings(name)}
    in_code = history.mentioned(left - files, tip)
    local = history.mentioned(left - files - in_code, "HEAD")
    local |= set(map(names.file, history.are_local(set(map(names.word_of, files - on_branch)))))
    mask, results = Masker(), []
    for check in own:
        gone, renamed = [], []
        for name, (was, now) in list(check.departed.items()):
            is_ambiguous = name in endings and (name != was or not (now or "/" in name))
            if was in on_branch or was in in_code or is_ambiguous or _is_task_file(name, endings):
                del check.departed[name]
            elif was in local or name not in check.named:
                continue
            elif now in on_branch:
                renamed.append(f"{check.named[name]} was renamed to {names.word_of(now or '')}")
            else:
                gone.append(f"{check.named[name]} is gone from the repository")
        stale, moved = (mask.text("; ".join(each[:3])) or None for each in (gone, renamed))
        results.append((check, stale, moved))
    return results


def _is_task_file(name: str, endings: set[str]) -> bool:
    """mise also runs the files in a folder of tasks."""
    task = names.word_of(name).replace(":", "/")
    folders = ("mise-tasks", ".mise-tasks", "tasks") if name.startswith("script mise") else ()
    return any(names.file(f"{folder}/{task}") in endings for folder in folders)
