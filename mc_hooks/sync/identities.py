"""Making two stores agree on which projects, and which entities, are one and the same."""

from mc_hooks.store import graph, projects, transfer
from mc_hooks.store.connection import Database
from mc_hooks.store.rows import insert


def agree(db: Database, theirs: Database) -> None:
    _learn_projects(db, theirs)
    for key in sorted(transfer.rows(theirs, "project_keys"), key=lambda key: key["key"]):
        project = projects.canonical(db, key["project"]) or ""
        if held := transfer.row(db, "project_keys", key=key["key"]):
            projects.merge(db, project, held["project"])
        else:
            insert(db, "project_keys", key | {"project": project})
    _learn_projects(theirs, db)
    _merge_entities(db, theirs)


def _learn_projects(db: Database, other: Database) -> None:
    known = sorted(transfer.rows(other, "projects"), key=lambda project: project["id"])
    for project in known:
        insert(db, "projects", project | {"canonical": project["id"]})
    for project in known:
        one, two = (projects.canonical(db, project[name]) or "" for name in ("id", "canonical"))
        projects.merge(db, one, two)


def _merge_entities(*stores: Database) -> None:
    links = [(a["alias"], a["entity"]) for db in stores for a in transfer.rows(db, "aliases")]
    groups: dict[str, frozenset[str]] = {}
    for link in links:
        group = frozenset(link).union(*(groups.get(name, ()) for name in link))
        groups |= dict.fromkeys(group, group)
    aliases, targets = {alias for alias, _ in links}, {entity for _, entity in links}
    for group in set(groups.values()):
        # The two sides may have merged the same names in opposite directions.
        kept = min(group - aliases or group & targets)
        for db in stores:
            transfer.remove(db, "aliases", alias=kept)
            for name in sorted(group):
                if graph.key_of(db, name) != kept:
                    graph.merge(db, name, kept)
