"""Real PostgreSQL servers and poolers of our own, on loopback and on a socket in their folder."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg

from tests.kit import OUTSIDE, needs

_DEBIAN = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
_INITDB = shutil.which("initdb", path=os.pathsep.join([OUTSIDE["PATH"], *_DEBIAN]))
needs_postgres = needs(_INITDB, "PostgreSQL's initdb")
NEW = OUTSIDE.get("NEW_POSTGRES")
needs_new_postgres = needs(
    NEW, "NEW_POSTGRES, the folder with the programs of PostgreSQL 16 or later"
)
_PGBOUNCER = shutil.which("pgbouncer", path=os.pathsep.join([OUTSIDE["PATH"], "/usr/sbin"]))
needs_pgbouncer = needs(_PGBOUNCER, "pgbouncer")
_USER = "nobody" if os.geteuid() == 0 else None  # Neither runs as root.


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Server:
    """With `durable`, commits wait for the disk, as they do in earnest."""

    def __init__(self, folder, durable, programs):
        self.folder, self._durable, self.port = folder, durable, _free_port()
        self._programs = Path(programs or Path(_INITDB).resolve().parent)

    def tool(self, name, *arguments, stdin=None):
        return subprocess.run(
            [self._programs / name, *map(str, arguments)],
            user=_USER,
            env={"PATH": os.defpath, "LANG": "C.UTF-8"},
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            check=True,
            timeout=120,
        ).stdout

    def start(self):
        given = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync={self._durable}"
        self.tool("pg_ctl", "start", "-D", "data", "-l", "log", "-o", given)

    def stop(self):
        self.tool("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def url(self, database, user="admin", by_socket=False):
        host = quote(str(self.folder), safe="") if by_socket else "127.0.0.1"
        return f"postgresql://{user}:admin-secret@{host}:{self.port}/{database}"

    def database(self, by_socket=False):
        """Empty the database, and give its URL. Its owner may make roles, but is no superuser."""
        run_sql(self.url("memory"), "DROP SCHEMA IF EXISTS mc_hooks, mc_hooks_of_admin CASCADE")
        return self.url("memory", by_socket=by_socket)

    def dump(self, url):
        return self.tool("pg_dump", "--clean", "--if-exists", url)

    def restore(self, url, dump):
        self.tool("psql", "-v", "ON_ERROR_STOP=1", url, stdin=dump)

    @contextmanager
    def pooled(self, target="", **logins):
        """Give the URL of `memory` through pgbouncer in transaction mode, which calls it `pool`.

        The pooler asks the server for passwords, except those of `logins`.
        """
        port, logins = _free_port(), {"root": "admin-secret"} | logins
        (self.folder / "logins").write_text("".join(f'"{a}" "{b}"\n' for a, b in logins.items()))
        (self.folder / "pooler.ini").write_text(
            f"[databases]\npool = host=127.0.0.1 port={self.port} dbname=memory {target}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
            "auth_type = scram-sha-256\nauth_file = logins\nauth_user = root\n"
        )
        with subprocess.Popen(
            [_PGBOUNCER, "pooler.ini"], user=_USER, cwd=self.folder, stderr=subprocess.PIPE
        ) as pooler:
            try:
                assert any(b"process up" in line for line in pooler.stderr)
                threading.Thread(target=pooler.stderr.read).start()
                yield self.url("pool").replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()


@contextmanager
def running(durable=False, programs=None):
    with tempfile.TemporaryDirectory(prefix="pg", dir="/tmp") as name:  # A socket's path is short.
        server = Server(folder := Path(name), durable, programs)
        (folder / "password").write_text("admin-secret")
        (folder / "password").chmod(0o644)
        if _USER:
            shutil.chown(folder, _USER)
        server.tool(
            "initdb", "-N", "-U", "root", "-A", "scram-sha-256", "--pwfile=password", "data"
        )
        server.start()
        try:
            role = "CREATE ROLE admin LOGIN CREATEROLE PASSWORD 'admin-secret'"
            run_sql(server.url("postgres", "root"), role)
            run_sql(server.url("postgres", "root"), "CREATE DATABASE memory OWNER admin")
            yield server
        finally:
            server.stop()


def run_sql(url, statement, *parameters):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else cursor.rowcount
