"""The git connector: a repository's commits and tags, as events."""

from mc_hooks.base import errorlog, git
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import Json
from mc_hooks.features.sources import declared, triggers, webhooks
from mc_hooks.features.sources.schema import Source
from mc_hooks.store import observations, projects
from mc_hooks.store.db import Store

MAX_COMMITS = 5000
"""One reading takes this many of the newest, and as many tags."""

_TAG = "%(refname:strip=2)%00%(objectname)%00%(creatordate:unix)%00%(contents:subject)%00"


def advance(db: Store) -> list[str]:
    """Store what is new in every git source, and return what went wrong."""
    faults = []
    for source in declared.in_force():
        try:
            if source.connector == "git" and _store_new(db, source):
                triggers.advance(db)
        except Problem as problem:
            faults.append(f"source {source.name}: {problem}")
            errorlog.record_once(faults[-1])
    return faults


def _store_new(db: Store, source: Source) -> bool:
    if projects.is_off(db, place := Place(source.path)):
        return False
    mark = f"git:{source.name}"
    tips = git.text(source.path, "rev-parse", "--branches", "--tags").split()
    known = (db.state(mark) or "").split()
    if tips == known:
        return False
    filed = source.model_copy(deep=True)
    filed.config.key = source.config.key or f"project={place.name}"
    events = _commits(source, tips, known) + _tags(source)
    prepared = [webhooks.observation_of(filed, event, db.mask) for event in events]
    with db.transaction():
        repo = projects.register(db, place)
        for observation in prepared:
            observation.repo = repo
        db.set_state(mark, " ".join(tips))
        return bool(observations.add(db, *prepared))


def _commits(source: Source, tips: list[str], known: list[str]) -> list[Json]:
    revisions = "".join(f"{each}\n" for each in [*tips, *(f"^{tip}" for tip in known)])
    options = "-z", "--reverse", f"--max-count={MAX_COMMITS}", "--format=%H%x00%ct%x00%an%x00%B"
    plain = "--encoding=UTF-8", "--ignore-missing", "--stdin", "--"
    log = git.text(source.path, "log", *options, *plain, given=revisions) if tips else ""
    return [
        {"id": sha, "ts": ts or 0, "content": f"Commit {sha[:8]}: {text.strip()}"}
        | {"event": "commit", "author": author}
        for sha, ts, author, text in _records(log)
    ]


def _tags(source: Source) -> list[Json]:
    options = f"--format={_TAG}", "--sort=-creatordate", f"--count={MAX_COMMITS}"
    listed = git.text(source.path, "for-each-ref", *options, "refs/tags").replace("\0\n", "\0")
    return [
        {"id": f"{tag}@{sha}", "ts": ts or 0, "content": f"Tag {tag}: {text}"}
        | {"event": "tag", "tag": tag}
        for tag, sha, ts, text in _records(listed)
    ]


def _records(output: str) -> list[list[str]]:
    fields = output.split("\0")[:-1]
    return [fields[at : at + 4] for at in range(0, len(fields) - 3, 4)]
