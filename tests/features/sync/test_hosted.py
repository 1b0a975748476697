"""A team on a server as providers run it: PostgreSQL 16 or later, and no superuser for us."""

import shutil
import subprocess
from pathlib import Path

import psycopg
import pytest

from mc_hooks.base.errors import Problem
from mc_hooks.features.sync import postgres
from tests.kit import OUTSIDE, needs
from tests.machines import Machine
from tests.postgres import (
    NEW,
    needs_new_postgres,
    needs_pgbouncer,
    needs_postgres,
    run_sql,
    running,
)

pytestmark = needs_new_postgres

QUEUE = "The job queue lives in PostgreSQL."
PORT = "Staging listens on port 8080."


@pytest.fixture(scope="module")
def hosted():
    with running(programs=NEW) as server:
        server.root = server.url("memory", "root")
        yield server


@pytest.fixture
def admin(hosted, mc):
    mc("team", "init", url := hosted.database())
    return url


@pytest.fixture
def add(mc):
    return lambda name, admin, *more: mc.json("team", "add", name, "--admin", admin, *more)["url"]


@pytest.fixture
def ana(tmp_path):
    machine = Machine(tmp_path / "ana")
    machine.remember(QUEUE)
    return machine


def role_of(url):
    return postgres.parts_of(url)["user"]


def logs_in(url):
    try:
        return bool(run_sql(url, "SELECT 1"))
    except psycopg.OperationalError:
        return False


def readable(url):
    return len(run_sql(url, "SELECT body FROM mc_hooks.memories"))


def test_renewing_and_removing_end_the_login_and_its_connections(admin, add, mc):
    url = add("ana", admin)
    for command in ("add", "remove"):
        with psycopg.connect(url, autocommit=True) as still_open:
            result = mc.json("team", command, "ana", "--admin", admin)
            with pytest.raises(psycopg.OperationalError):
                still_open.execute("SELECT pg_sleep(5)")
        assert not logs_in(url)
        url = result.get("url")
    assert run_sql(admin, "SELECT count(*) FROM mc_hooks.members") == [(0,)]
    assert "no member" in mc("team", "remove", "ana", "--admin", admin, code=1).stderr


def test_a_role_that_owns_something_loses_its_login_too(hosted, admin, add, mc):
    url = add("ana", admin)
    run_sql(hosted.root, f"CREATE SCHEMA AUTHORIZATION {role_of(url)}")
    mc("team", "remove", "ana", "--admin", admin)
    assert not logs_in(url)


def test_removal_fails_until_a_login_that_is_not_ours_has_ended(hosted, admin, add, ana, mc):
    ana("team", "join", url := add("ana", admin), "--yes")
    run_sql(hosted.root, f"REVOKE {role_of(url)} FROM admin")
    assert readable(url) == 1
    for _ in range(2):
        said = mc("team", "remove", "ana", "--admin", admin, code=1).stderr
        assert "can still log in" in said
    assert readable(url) == 0
    assert "were removed" in ana("sync", code=1).stderr
    run_sql(hosted.root, said[said.index("DROP ROLE") :])
    mc("team", "remove", "ana", "--admin", admin)
    assert not logs_in(url)


def test_a_member_whose_role_is_not_ours_is_renewed_with_another(hosted, admin, add, ana, mc):
    ana("team", "join", old := add("ana", admin), "--yes")
    run_sql(hosted.root, f"REVOKE {role_of(old)} FROM admin")
    renewal = mc("team", "add", "ana", "--admin", admin)
    assert f"DROP ROLE {role_of(old)}" in renewal.stderr
    ana("team", "join", new := renewal.stdout.split("'")[-2], "--yes")
    assert (readable(old), readable(new)) == (0, 1)
    assert role_of(old) in mc("team", "remove", "ana", "--admin", admin, code=1).stderr
    run_sql(hosted.root, f"GRANT {role_of(old)} TO admin WITH ADMIN OPTION")
    mc("team", "remove", "ana", "--admin", admin)
    assert (logs_in(old), logs_in(new)) == (False, False)


def test_too_many_connections_are_not_taken_for_a_removal(admin, add, ana):
    ana("team", "join", url := add("ana", admin), "--yes")
    run_sql(admin, f"ALTER ROLE {role_of(url)} CONNECTION LIMIT 0")
    said = ana("sync", code=1).stderr
    assert "too many connections" in said
    assert "next sync tries again" in said


def test_the_servers_log_has_no_password(hosted, admin, add):
    run_sql(hosted.root, "ALTER ROLE admin SET log_statement = 'all'")
    url = add("ana", admin)
    log = (hosted.folder / "log").read_text()
    assert f'"{role_of(url)}" PASSWORD' in log
    assert postgres.parts_of(url)["password"] not in log


@needs(shutil.which("cc", path=OUTSIDE["PATH"]), "a C compiler")
def test_a_server_that_refuses_hashed_passwords_gets_plain_ones(hosted, admin, add, ana):
    headers = hosted.tool("pg_config", "--includedir-server").strip()
    source, module = Path(__file__).with_name("plain_passwords.c"), hosted.folder / "plain.so"
    (
        hosted.folder / "xlocale.h"
    ).touch()  # conda-forge's headers want it, and glibc has dropped it.
    command = ["cc", "-shared", "-fPIC", "-I", headers, "-I", hosted.folder, "-o", module, source]
    subprocess.run(command, env=OUTSIDE, check=True)
    run_sql(hosted.root, f"ALTER ROLE admin SET session_preload_libraries = '{module}'")
    try:
        with pytest.raises(psycopg.InternalError, match="only plaintext"):
            run_sql(admin, f"CREATE ROLE hashed PASSWORD 'md5{'0' * 32}'")
        first, renewed = add("ana", admin), add("ana", admin)
    finally:
        run_sql(hosted.root, "ALTER ROLE admin RESET session_preload_libraries")
    assert not logs_in(first)
    ana("team", "join", renewed, "--yes")


@needs_pgbouncer
def test_a_team_works_through_a_transaction_pooler(hosted, add, ana, mc, tmp_path):
    hosted.database()
    ben = Machine(tmp_path / "ben")
    with hosted.pooled() as admin:
        mc("team", "init", admin)
        ana("team", "join", url := add("ana", admin), "--yes")
        ben("team", "join", add("ben", admin), "--yes")
        assert ben.contents() == [QUEUE]
        assert run_sql(url, "SHOW statement_timeout") == [("0",)]
        mc("team", "remove", "ana", "--admin", admin)
        assert not logs_in(url)
        assert "were removed" in ana("sync", code=1).stderr


@needs_pgbouncer
def test_a_statement_that_waits_too_long_is_cancelled(hosted, monkeypatch):
    monkeypatch.setattr(postgres, "_STATEMENT_SECONDS", 1)
    with hosted.pooled() as url, pytest.raises(Problem, match="too long"):  # noqa: SIM117
        with postgres.connect(url) as hub:
            hub.execute("SELECT pg_sleep(60)")


@needs_pgbouncer
def test_members_keep_what_a_shared_pooler_adds_to_a_login(hosted, admin, add, ana):
    """Supabase's wants `ROLE.PROJECT`. This one is set up for one such login at a time."""
    target = "user=admin password=admin-secret"
    with hosted.pooled(target, **{"admin.shop": "admin-secret"}) as pooled:
        member = postgres.parts_of(add("ana.b", pooled.replace("admin:", "admin.shop:")))
    [(role,)] = run_sql(admin, "SELECT role FROM mc_hooks.members")
    login, password = member["user"], member["password"]
    assert login == f"{role}.shop"
    with hosted.pooled(f"user={role} password={password}", **{login: password}) as pooled:
        ana("team", "join", pooled.replace("admin:admin-secret", f"{login}:{password}"), "--yes")


@needs_postgres
def test_a_team_moves_to_another_server_without_its_roles(server, hosted, add, ana, mc, tmp_path):
    mc("team", "init", old := server.database())
    ana("team", "join", add("ana", old), "--yes")
    add("gone", old)
    add("narrow", old, "--project", "example.com/other")
    dump = server.tool("pg_dump", "--no-owner", "--no-acl", "--schema", "mc_hooks", old)
    hosted.restore(new := hosted.database(), dump)
    mc("team", "init", new)
    mc("team", "remove", "gone", "--admin", new)
    ben = Machine(tmp_path / "ben")
    assert "may not join" in ben("team", "join", add("narrow", new), "--yes", code=1).stderr
    ben("team", "join", add("ben", new), "--yes")
    assert ben.contents() == [QUEUE]
    ana("edit", ana.id_of(QUEUE), "--content", PORT)
    ana("team", "join", add("ana", new), "--yes")
    ben("sync")
    assert ben.contents() == [PORT]
