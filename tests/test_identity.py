"""A project stays one project when its folder moves, and on other devices."""

import random
import shutil

from mc_hooks.base.project import Place
from mc_hooks.memory import apply
from mc_hooks.memory.opening import open_store
from mc_hooks.store import changes as log
from mc_hooks.store import projects
from mc_hooks.store.connection import transaction
from tests.kit import git, make_repo

REMOTE = "git@example.com:acme/shop.git"


def test_identity_travels_as_changes_in_any_order(tmp_path, shop, monkeypatch):
    notes, api = make_repo(tmp_path / "notes"), make_repo(tmp_path / "api")

    def store(name):
        monkeypatch.setenv("MC_HOOKS_HOME", str(tmp_path / name))
        return open_store()

    def register(db, folder):
        with transaction(db):
            return projects.register(db, Place(str(folder)))

    with store("laptop") as db:
        register(db, shop)
        git(shop, "remote", "add", "origin", REMOTE)
        register(db, shop)
        with transaction(db):
            projects.merge(db, register(db, notes), projects.register_named(db, "billing"))
        apply.record(db, "named", register(db, api), {"chosen": True}, {"name": "gateway"})
        apply.record(db, "named", "billing", {"chosen": True}, {"name": "ledger"})
    with store("laptop") as db:
        changes = log.select(db, "1")
    assert str(shop) not in str(changes)
    clone = make_repo(tmp_path / "clone", REMOTE)
    shutil.rmtree(shop)
    make_repo(shop)
    for seed in range(4):
        random.Random(seed).shuffle(changes)
        with store(f"desktop{seed}") as db:
            own = register(db, clone)
            for change in changes * 2:
                apply.receive(db, [change])
            names = [projects.name_of(db, projects.find(db, Place(str(f)))) for f in (notes, api)]
            assert names == ["ledger", "gateway"]
            assert len(projects.family(db, own)) == 2
            assert projects.find(db, Place(str(shop))) is None


def test_a_renamed_repository_keeps_its_memories_and_a_copy_or_a_successor_has_none(mc, shop):
    mc("remember", "The kiln opens at six.")
    copy = shutil.copytree(shop, shop.with_name("copy"))
    assert mc.contents(cwd=copy) == []
    store = shop.rename(shop.with_name("store"))
    mc.folder = store
    assert "kiln" in mc.recall("SessionStart")
    mc("remember", "The kiln shuts at ten.", cwd=store)
    assert len(mc.contents(cwd=store)) == 2
    assert mc.contents(cwd=make_repo(shop)) == []
