"""A real PostgreSQL server of our own, on loopback and on a socket in its folder."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg

from tests.kit import OUTSIDE, needs

_DEBIAN = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
_INITDB = shutil.which("initdb", path=os.pathsep.join([OUTSIDE["PATH"], *_DEBIAN]))
needs_postgres = needs(_INITDB, "PostgreSQL's initdb")


class Server:
    """With `durable`, commits wait for the disk, as they do in earnest."""

    def __init__(self, folder, durable):
        self.folder, self._durable = folder, durable
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def tool(self, name, *arguments, stdin=None):
        return subprocess.run(
            [Path(_INITDB).resolve().with_name(name), *map(str, arguments)],
            user="nobody" if os.geteuid() == 0 else None,  # The server refuses to run as root.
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
def running(durable=False):
    with tempfile.TemporaryDirectory(prefix="pg", dir="/tmp") as name:  # A socket's path is short.
        server = Server(folder := Path(name), durable)
        (folder / "password").write_text("admin-secret")
        (folder / "password").chmod(0o644)
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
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
